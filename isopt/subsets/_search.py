"""A search over subsets of rows, as its steps see it."""

from __future__ import annotations

from typing import cast

import numpy as np

from isopt.colgen import Driver
from isopt.core import Floats, Ints
from isopt.data import Columns
from isopt.subsets._archive import SubsetStore
from isopt.subsets._problem import Incumbent, SubsetProblem


class Search:
    """What initial columns, rankings and combinations work with: a view of the driver.

    Attributes
    ----------
    n_rows, labels, row_data
        The number of training rows, each row's class as a position among the sorted classes (0 for a
        numeric target), and the user's facts about each row.
    columns, scores
        The restricted master's columns.
    checked, checked_scores
        The usable columns of the last pool, admitted or not; at first, the initial columns.
    n_initial
        How many initial columns the user asked for, or None.
    rng, clock, problem
        As in `PricingContext`.
    """

    def __init__(self, driver: Driver, n_initial: int | None = None) -> None:
        self._driver = driver
        self._store = cast(SubsetStore, driver.store)
        data = self.problem.objective.data
        self.n_rows = len(data)
        self.labels = data.strata
        self.row_data = data.row_data
        self.n_initial = n_initial
        self.rng = driver.rng
        self.clock = driver.clock

    @property
    def problem(self) -> SubsetProblem:
        return cast(SubsetProblem, self._driver.problem)

    @property
    def columns(self) -> Columns:
        return self._store.columns

    @property
    def scores(self) -> Floats:
        return self._store.scores

    @property
    def checked(self) -> Columns:
        return self._store.checked

    @property
    def checked_scores(self) -> Floats:
        return self._store.checked_scores

    def score(self, columns: Columns) -> Floats:
        """Each column's score, from the real classifier; NaN where it cannot be fitted. Nothing is scored twice."""
        return self.problem.objective.score(columns, self.clock)

    def allows(self, rows: Ints) -> bool:
        """Whether these rows may be the final selection."""
        return self.problem.feasibility.allow_selection(rows)

    def best(self) -> Incumbent | None:
        """The `rows` and `score` of the best column seen that may be returned."""
        return self.problem.best(self._store)

    def best_of_each_size(self) -> tuple[Columns, Floats]:
        """Of all feasible columns seen, smallest first, with their scores."""
        entries = self._store.archive.by_size()
        return Columns.of((rows for rows, _ in entries), self.n_rows), np.array([score for _, score in entries])

    def remember(self, columns: Columns) -> None:
        """Count the feasible ones of these columns as seen, so that the best may be returned."""
        self._driver.remember(columns.take(self.problem.feasibility.allow(columns)))
