"""The state of one search, as its steps see it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from isopt._clock import Clock
from isopt._types import Floats, Ints
from isopt.colgen._master import RestrictedMaster
from isopt.colgen._rules import Rules
from isopt.colgen._settings import Settings
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.scoring._archive import Archive
from isopt.scoring._learner import Learner
from isopt.scoring._reference import Reference, make_reference
from isopt.scoring._scorer import Scorer
from isopt.solvers import get_solver

_DEFAULT_BUDGET_ROWS = 2_000


class Search:
    """What initial columns, rankings and combinations work with.

    Attributes
    ----------
    n_rows, labels, row_data
        The number of training rows, each row's class as a position among the sorted classes, and the user's
        facts about each row.
    columns, scores
        The restricted master's columns.
    checked, checked_scores
        The usable columns of the last pool, admitted or not; at first, the initial columns.
    rng
        The seeded source of all randomness.
    """

    def __init__(self, data: TrainingSet, settings: Settings, clock: Clock, reference: Reference | None = None) -> None:
        data.require_two_classes()
        self.n_rows, self.labels, self.row_data = len(data), data.labels, data.row_data
        self._teacher_rng, self.rng = np.random.default_rng(settings.random_state).spawn(2)
        self._settings, self._clock = settings, clock
        self._solver = settings.solver if hasattr(settings.solver, "solve") else get_solver(settings.solver)
        self._rules = Rules(data, settings, self._solver, clock)
        self._master = RestrictedMaster(settings.master, data.row_data, self._solver)
        self._learner = Learner(settings.classifier, data, settings.random_state)
        if reference is not None:
            self._reference = reference
        self._archive = Archive()
        self._budget = self._rules.max_size
        if settings.max_size is None and self._master.has_budget:
            least = max(self._rules.floors.sum(), self._rules.required.sum(), 1)
            self._budget = int(max(min(len(data) // 2, _DEFAULT_BUDGET_ROWS), least))
        self.columns = self.checked = Columns.of([], len(data))
        self.scores: Floats = np.empty(0)
        self.checked_scores: Floats = self.scores

    @cached_property
    def _reference(self) -> Reference:
        """Made on first use, so that a wrong setting is refused before the teacher is fitted."""
        settings = self._settings
        return make_reference(
            self._learner, settings.score_on, settings.teacher, settings.max_reference_rows, self._teacher_rng
        )

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._learner, self._reference, self._settings.metric, self._settings.n_jobs, self._clock)

    def score(self, columns: Columns) -> Floats:
        """Each column's score, from the real classifier; NaN where it cannot be fitted. Nothing is scored twice."""
        return self._scorer.score(columns)

    def allows(self, rows: Ints) -> bool:
        """Whether these rows may be the final selection."""
        return self._rules.allow_selection(rows)

    def _check(self, columns: Columns) -> None:
        """Score feasible columns, and note the best of each size."""
        scores = self.score(columns)
        usable = ~np.isnan(scores)
        self.checked, self.checked_scores = columns.take(usable), scores[usable]
        self._archive.add(self.checked, self.checked_scores)

    def _admit(self, positions: Ints) -> None:
        """Move these checked columns into the restricted master."""
        self.columns = Columns.join(self.columns, self.checked.take(positions))
        self.scores = np.concatenate([self.scores, self.checked_scores[positions]])

    def _best(self) -> tuple[Ints, float] | None:
        """The best column seen that may be returned: within the budget if any is, and the smallest of equals."""
        for limit in (self._budget, self._rules.max_size):
            for rows, score in self._archive.best_first(limit):
                if self._master.permits(Columns.of([rows], self.n_rows), self._rules.max_size):
                    return rows, score
        return None
