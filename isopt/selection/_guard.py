"""The guard: cross-validate the whole procedure against training on all rows, and keep more rows if it harms."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from joblib import effective_n_jobs
from sklearn.frozen import FrozenEstimator

from isopt.core import Clock, InfeasibleError, Ints, Report
from isopt.data import Columns, TrainingSet
from isopt.scoring import Objective
from isopt.selection._assembly import make_objective, plan_search
from isopt.selection._search import run_search
from isopt.selection._settings import Settings
from isopt.subsets import Search
from isopt.validation import (
    N_FOLDS,
    Fold,
    FoldResult,
    FoldSelection,
    GuardReport,
    HeldOut,
    NoEstimate,
    compare_on_folds,
    make_folds,
    measure,
    no_estimate_on_failure,
    score_all_rows,
    with_baseline,
)

_ENOUGH_JUDGED = 900  # rows or groups, over all folds
# A default fold's share of the local search's work and of the teacher's reference rows. The other half mostly sheds
# rows, and hardly changes the held-out score.
_FOLD_EFFORT = 0.5
_FEW_QUERIES = 2_000  # reference rows, below which a fold does not save on them
_LOWER_FEE = 0.2  # the second search's fee, as a share of the first's

GUARD_UNFINISHED = "the run ended before the guard did"


@dataclass(frozen=True)
class Choice:
    """The rows that a run returns, with the guard's estimate and the reasons that `SelectionResult` passes on."""

    rows: Ints
    guard: GuardReport | None = None
    unchecked_because: str | None = None
    kept_all_because: str | None = None
    rejected_size: int | None = None  # of the selection that these rows replace


class Guard:
    """Chooses between the rows that the search found, a larger selection, and all rows.

    Rows are accepted if they are no worse than all rows, allowing for the fee that they save: first by their search
    score, and then in cross-validation. Each fold fits its own teacher and chooses its own size, so held-out rows shape
    nothing that they judge.

    `all_rows_score` is the search score of all rows, or NaN. `may_keep_all` says whether the constraints allow them.
    """

    def __init__(
        self, search: Search, settings: Settings, report: Report, all_rows_score: float, may_keep_all: bool
    ) -> None:
        self._search = search
        self._problem = search.problem
        self._objective = search.problem.objective
        self._clock = search.clock
        self._settings = settings
        self._report = report
        self._all_rows_score = all_rows_score
        self._may_keep_all = may_keep_all
        self._rng = np.random.default_rng([settings.random_state, N_FOLDS])
        self._fold_objectives: dict[Fold, Objective] = {}  # so that a second search fits no teacher again

    def choose(self, rows: Ints) -> Choice:
        """Accept these rows, or else those of a search with a lower fee, or else all rows."""
        if (shortfall := self._shortfall(rows)) > 0:
            return self._larger_than(rows, shortfall) or self._judged(rows, self._settings.row_fee)
        choice = self._judged(rows, self._settings.row_fee)
        if choice.guard is not None and choice.guard.shows_harm:
            return self._larger_than(rows, -choice.guard.high - choice.guard.allowance) or choice
        return choice

    def _shortfall(self, rows: Ints) -> float:
        """How far the search score lies below that of all rows, beyond what the fee excuses.

        The fee excuses nothing in a run that was stopped, because no cross-validation will check the loss.
        """
        allowance = self._problem.allowance(len(rows)) if self._clock.reason is None else 0.0
        return self._all_rows_score - self._objective.plain_score_rows(rows) - allowance

    def _larger_than(self, rows: Ints, shortfall: float) -> Choice | None:
        """Search again with a lower fee. Its rows count if they are more, and are accepted or the most allowed."""
        master = self._problem.master
        if not master.fee or self._clock.reason is not None:
            return None
        # Each further row buys less than the fee, or the first search would have kept it: about half, on average.
        if self._may_keep_all and shortfall > master.fee / 2 * (master.budget - len(rows)):
            return None
        row_fee = _LOWER_FEE * master.fee
        more = rows
        with self._clock.stoppable():
            try:
                more = _search_to_end(self._objective, replace(self._settings, row_fee=row_fee), self._clock)
            except InfeasibleError:
                return None
        self._search.remember(Columns.of([more], self._search.n_rows))
        if len(more) <= len(rows) or (self._may_keep_all and self._shortfall(more) > 0):
            return None
        choice = self._judged(more, row_fee)
        if choice.kept_all_because or self._clock.reason is not None:
            return None
        return replace(choice, rejected_size=len(rows))

    def _judged(self, rows: Ints, row_fee: float | None) -> Choice:
        """These rows with their held-out estimate, or else all rows with the estimate that ruled these out."""
        report = None
        unchecked_because: str | None = GUARD_UNFINISHED
        try:
            with self._clock.stoppable():
                held_out, report = self._cross_validate(row_fee, self._problem.allowance(len(rows)))
                unchecked_because = None
        except NoEstimate as reason:
            unchecked_because = str(reason)
        kept_all_because = self._reason_to_keep_all(rows, report)
        if report is not None:
            metric = self._objective.metric
            report = with_baseline(report, held_out, metric, self._rng, bool(kept_all_because), self._clock)
        kept = np.arange(self._search.n_rows) if kept_all_because else rows
        return Choice(kept, report, unchecked_because, kept_all_because)

    def _reason_to_keep_all(self, rows: Ints, report: GuardReport | None) -> str | None:
        if len(rows) == self._search.n_rows:
            return why_nothing_smaller(self._search)
        if not self._may_keep_all:
            return None
        if report is not None and report.shows_harm:
            return "selection did worse than all rows in cross-validation"
        return "no selection was found that scores as well as all rows" if self._shortfall(rows) > 0 else None

    def _cross_validate(self, row_fee: float | None, allowance: float) -> tuple[HeldOut, GuardReport]:
        """Judge selection under this fee. If the run ends meanwhile, the folds that have finished count."""
        if self._clock.reason is not None:
            raise NoEstimate(GUARD_UNFINISHED)
        table, folds = self._table_and_folds
        n_first = _enough_folds(table, folds) if self._settings.cv is None else len(folds)
        held_out = HeldOut(self._compare(folds[:n_first], row_fee))
        report = self._measure(held_out, allowance)
        if _is_close_call(report) and (more := self._compare(folds[n_first:], row_fee)):
            held_out = HeldOut([*held_out.results, *more])
            report = self._measure(held_out, allowance)
        return held_out, report

    @cached_property
    def _table_and_folds(self) -> tuple[TrainingSet, list[Fold]]:
        if isinstance(self._settings.teacher, FrozenEstimator):
            warnings.warn(
                "The guard cannot refit a frozen teacher, so its estimate is too good if the teacher learnt from these "
                "rows: check the selection on rows that the teacher never saw.",
                stacklevel=2,
            )
        return make_folds(self._objective.data, self._settings.cv, self._settings.random_state, self._rng)

    def _compare(self, folds: Sequence[Fold], row_fee: float | None) -> list[FoldResult]:
        """Built-in learners release the GIL, so their folds run in threads. Others spread each fold's columns."""
        n_jobs = effective_n_jobs(self._settings.n_jobs)
        n_threads = max(min(n_jobs, len(folds)), 1) if self._objective.learner.is_fast else 1
        jobs_per_fold = self._settings.n_jobs if n_threads == 1 else n_jobs // n_threads
        select = partial(self._select, replace(self._settings, row_fee=row_fee, n_jobs=jobs_per_fold))
        table, _ = self._table_and_folds
        metric = self._objective.metric
        with warnings.catch_warnings(action="ignore"), no_estimate_on_failure():
            return compare_on_folds(
                table, folds, select, metric, clock=self._clock, n_threads=n_threads, report=self._report
            )

    def _select(self, settings: Settings, fold: Fold) -> FoldSelection:
        whole = self._objective.data
        settings = replace(settings, random_state=fold.seed)
        effort = _FOLD_EFFORT if settings.cv is None else 1.0
        if settings.score_on == "teacher" and (limit := settings.max_reference_rows):
            settings = replace(settings, max_reference_rows=max(int(effort * limit), min(limit, _FEW_QUERIES)))
        if fold not in self._fold_objectives:
            self._fold_objectives[fold] = make_objective(whole.take(fold.training), settings, self._clock)
        objective = self._fold_objectives[fold]
        if objective.soundness:  # its scores then need that of all rows, which must keep to the time limit
            score_all_rows(objective, self._clock)
        settings = replace(settings, **settings.limits_on_fold(whole, objective.data))
        return FoldSelection(objective.learner, _search_to_end(objective, settings, self._clock, effort))

    def _measure(self, held_out: HeldOut, allowance: float) -> GuardReport:
        if not held_out.results:
            raise NoEstimate(GUARD_UNFINISHED)
        if all(len(result.rows) == len(result.training) for result in held_out.results):
            raise NoEstimate("every cross-validation fold kept all of its rows")
        metric = self._objective.metric
        report = measure(held_out, metric, self._rng, allowance, self._clock)
        if report is None:
            raise NoEstimate(f"{metric.wording.words} has no value on the held-out rows")
        return report


def why_nothing_smaller(search: Search) -> str:
    """Why the search itself returned all rows."""
    usable, _ = search.best_of_each_size()
    if search.problem.objective.n_unusable and not (usable.sizes < search.n_rows).any():
        return "the learner could not be fitted or scored on any smaller selection that was tried"
    return "no smaller selection scored better"


def _search_to_end(objective: Objective, settings: Settings, clock: Clock, effort: float = 1.0) -> Ints:
    """The rows that a whole search selects. Raises `Stopped` if it is cut short."""
    run = run_search(plan_search(objective, settings, clock, effort))
    clock.check()
    rows = run.selection()
    clock.check()
    return rows


def _enough_folds(table: TrainingSet, folds: list[Fold]) -> int:
    """Each fold costs a search, so only as many are run at first as hold out enough rows, or groups."""
    units = [len(fold.judged if table.groups is None else np.unique(table.groups[fold.judged])) for fold in folds]
    return min(int(np.searchsorted(np.cumsum(units), _ENOUGH_JUDGED)) + 1, len(folds))


def _is_close_call(report: GuardReport) -> bool:
    """Whether the loss passes half of the allowance, and does not pass all of it beyond doubt."""
    return report.change + report.allowance / 2 < 0 <= report.high + report.allowance
