"""A guarded run's choice between the search's rows, more rows, and all rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from isopt.core import Clock, InfeasibleError, Ints
from isopt.data import Columns
from isopt.selection._guard import GUARD_UNFINISHED, Guard, Unchecked, search_to_end
from isopt.selection._settings import Settings
from isopt.subsets import Search, SubsetProblem
from isopt.validation import GuardReport

_LOWER_FEE = 0.2  # of the second search, as a share of the first's

NOT_COMPARED = "the run ended before any selection was compared with them"
_SCORES_LOWER = "no selection was found that scores as well as all rows"


@dataclass(frozen=True)
class Choice:
    rows: Ints
    guard: GuardReport | None = None
    unchecked_because: str | None = None
    kept_all_because: str | None = None
    rejected_size: int | None = None  # of the selection that these rows replace


def may_keep_all(problem: SubsetProblem) -> bool:
    """Not if a constraint forbids it, or if terms of the user's own in the master decide the rows."""
    everything = np.arange(problem.n_rows)
    if problem.master.has_terms or not problem.feasibility.allow_selection(everything):
        return False
    return problem.master.permits(Columns.of([everything], problem.n_rows), problem.n_rows)


def why_nothing_smaller(search: Search) -> str:
    """Why the search itself returned all rows."""
    usable, _ = search.best_of_each_size()
    if search.problem.objective.n_unusable and not (usable.sizes < search.n_rows).any():
        return "the learner could not be fitted or scored on any smaller selection that was tried"
    return "no smaller selection scored better"


@dataclass(frozen=True)
class Chooser:
    """Rows stand if they are no worse than all rows, net of the fee, in the search and then in cross-validation."""

    search: Search
    guard: Guard
    settings: Settings
    clock: Clock
    all_rows_score: float  # the search score; NaN where it is not known
    may_keep_all: bool

    def choose(self, rows: Ints) -> Choice:
        shortfall = self._shortfall(rows)
        if shortfall > 0:
            return self._larger_than(rows, shortfall) or self._judged(rows, self.settings.row_fee)
        choice = self._judged(rows, self.settings.row_fee)
        if choice.guard is not None and choice.guard.shows_harm:
            return self._larger_than(rows, -choice.guard.high - choice.guard.allowance) or choice
        return choice

    def _larger_than(self, rows: Ints, shortfall: float) -> Choice | None:
        """The selection at a lower fee, if it is larger and stands, or if it is the most that may be kept."""
        problem = self.search.problem
        if not problem.master.fee or self.clock.reason is not None:
            return None
        # Each further row buys less than the fee, or the first search would have kept it: about half, on average.
        if self.may_keep_all and shortfall > problem.master.fee / 2 * (problem.master.budget - len(rows)):
            return None
        row_fee = _LOWER_FEE * problem.master.fee
        more = rows
        with self.clock.stoppable():
            try:
                more = search_to_end(problem.objective, replace(self.settings, row_fee=row_fee), self.clock)
            except InfeasibleError:
                return None
        self.search.remember(Columns.of([more], problem.n_rows))
        if len(more) <= len(rows) or (self.may_keep_all and self._shortfall(more) > 0):
            return None
        choice = self._judged(more, row_fee)
        if choice.kept_all_because or self.clock.reason is not None:
            return None
        return replace(choice, rejected_size=len(rows))

    def _judged(self, rows: Ints, row_fee: float | None) -> Choice:
        """These rows with the guard's estimate for them, or else all rows with the estimate that they replace."""
        problem = self.search.problem
        held_out = None
        unchecked_because: str | None = GUARD_UNFINISHED
        try:
            with self.clock.stoppable():
                held_out = self.guard.cross_validate(row_fee, problem.allowance(len(rows)))
                unchecked_because = None
        except Unchecked as reason:
            unchecked_because = str(reason)
        kept_all_because = self._reason_to_keep_all(rows, held_out.report if held_out else None)
        report = held_out.with_baseline(bool(kept_all_because)) if held_out else None
        kept = np.arange(problem.n_rows) if kept_all_because else rows
        return Choice(kept, report, unchecked_because, kept_all_because)

    def _reason_to_keep_all(self, rows: Ints, report: GuardReport | None) -> str | None:
        if len(rows) == self.search.n_rows:
            return why_nothing_smaller(self.search)
        if not self.may_keep_all:
            return None
        if report is not None and report.shows_harm:
            return "selection did worse than all rows in cross-validation"
        return _SCORES_LOWER if self._shortfall(rows) > 0 else None

    def _shortfall(self, rows: Ints) -> float:
        """Of the search score against all rows'. The fee excuses none in a run that had no time to check it."""
        problem = self.search.problem
        allowance = problem.allowance(len(rows)) if self.clock.reason is None else 0.0
        return self.all_rows_score - problem.objective.plain_score_rows(rows) - allowance
