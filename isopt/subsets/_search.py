"""What a user's own steps and pricers see of a search over subsets of rows, and the steps that can be replaced."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, cast

import numpy as np
from pyomo.core import ConcreteModel

from isopt.colgen import Driver, MasterSolution, PricingContext
from isopt.core import Floats, Ints
from isopt.data import Columns
from isopt.subsets._problem import SubsetProblem
from isopt.subsets._store import Incumbent, SubsetStore


class Search:
    """What initial columns, rankings and combinations work with: a view of the driver.

    Attributes
    ----------
    n_rows, labels, row_data
        The number of training rows, each row's class as a position among the sorted classes (0 for a
        numeric target), and the user's facts about each row.
    n_initial
        How many initial columns the user asked for, or None.
    rng, clock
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
        """The objective, the constraints and the master."""
        return cast(SubsetProblem, self._driver.problem)

    @property
    def columns(self) -> Columns:
        """The restricted master's columns."""
        return self._store.columns

    @property
    def scores(self) -> Floats:
        """The scores of `columns`."""
        return self._store.scores

    @property
    def checked(self) -> Columns:
        """The usable columns of the last round, admitted or not. At first they are the initial columns."""
        return self._store.checked

    @property
    def checked_scores(self) -> Floats:
        """The scores of `checked`."""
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
        """The best feasible column seen of each size, smallest first, and their scores."""
        entries = self._store.archive.by_size()
        return Columns.of((rows for rows, _ in entries), self.n_rows), np.array([score for _, score in entries])

    def remember(self, columns: Columns) -> None:
        """Count the feasible ones of these columns as seen, so that the best may be returned."""
        self._driver.remember(columns.take(self.problem.feasibility.allow(columns)))


@dataclass
class Trace:
    """What a pricer may report of its work, to be shown in the `Round`.

    Attributes
    ----------
    ranks
        How promising each row is, on [0, 1].
    weights, constant
        A number for each row and one more, such that a column's sum of weights plus the constant estimates its
        reduced cost.
    column_size
        The most rows that a column was allowed.
    cuts
        How many columns were cut off when the round began.
    price_out
        The Pyomo model that was solved, which `Round.write_models` writes.
    """

    ranks: Floats | None = None
    weights: Floats | None = None
    constant: float = 0.0
    column_size: int | None = None
    cuts: int = 0
    price_out: ConcreteModel | None = None


class SubsetContext(PricingContext):
    """What the pricer of a `ColumnGenerationSelector` sees in one round: a `PricingContext`, and the following.

    Attributes
    ----------
    n_rows
        The number of training rows.
    budget
        The most rows that the returned column may have.
    incumbent
        The rows of the best column so far that may be returned. It is empty when there is none.
    search
        The `Search`, with the labels, `row_data` and the last round's columns.
    trace
        A `Trace`. Fill it in to show ranks, estimates or a price-out model in the `Round`.
    """

    problem: SubsetProblem

    def __init__(self, driver: Driver, solution: MasterSolution) -> None:
        super().__init__(driver, solution)
        self.search = Search(driver)
        self.n_rows = self.search.n_rows
        self.budget = self.problem.master.budget
        best = self.search.best()
        self.incumbent: Ints = np.empty(0, int) if best is None else best.rows
        self.trace = Trace()

    @cached_property
    def row_prices(self) -> Floats:
        """The score that each row must add to be worth keeping: what the duals charge for it, plus the fee."""
        return self.problem.master.row_prices(self.duals) + self.problem.master.fee

    @cached_property
    def prices_within_budget(self) -> Floats:
        """`row_prices` without the budget's dual, for a pricer that keeps to the budget itself.

        That dual favours small columns that mix well with larger ones, whereas a single column is returned.
        """
        master = self.problem.master
        if "within_budget" not in master.formulation.search_only:
            return self.row_prices
        return master.row_prices(self.duals | {"within_budget": np.zeros(1)}) + master.fee


class InitialColumns(Protocol):
    """Where a search starts."""

    def build(self, search: Search) -> Columns:
        """The restricted master's first columns. Those that break a constraint are repaired afterwards."""


class Ranking(Protocol):
    """How promising each row is."""

    def rank(self, search: Search) -> Floats:
        """A number for each training row, higher for a more useful one. It is scaled to [0, 1] afterwards."""


class Combination(Protocol):
    """How the known columns become one selection."""

    def combine(self, search: Search) -> Ints:
        """The positions of the rows to keep."""
