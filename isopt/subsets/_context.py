"""What a pricer sees when the columns are subsets of the training rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyomo.core import ConcreteModel

from isopt.colgen import Driver, MasterSolution, PricingContext
from isopt.core import Floats, Ints
from isopt.subsets._problem import SubsetProblem
from isopt.subsets._search import Search


@dataclass
class Trace:
    """What a pricer may say of its work, for the `Round`."""

    ranks: Floats | None = None  # for each row, on [0, 1]
    weights: Floats | None = None  # for each row: their sum over a column estimates its reduced cost
    constant: float = 0.0  # added to that sum
    column_size: int | None = None
    cuts: int = 0
    price_out: ConcreteModel | None = None


class SubsetContext(PricingContext):
    """A `PricingContext` with more.

    Attributes
    ----------
    n_rows, budget
        The number of training rows, and the most that the returned column may have.
    incumbent
        The rows of the best column so far that may be returned. It is empty when there is none.
    search
        The `Search`, with the labels, `row_data` and the last round's columns.
    trace
        Fill it in to show ranks, estimates or a price-out model in the `Round`.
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
        """What each row must buy, in the score's units: what the raw duals charge for it, and the fee."""
        return self.problem.master.row_prices(self.duals) + self.problem.master.fee

    @cached_property
    def prices_within_budget(self) -> Floats:
        """`row_prices` for a search that keeps to the budget itself, and so owes nothing for that constraint.

        Its dual would favour columns that are best mixed with larger ones, and only a single column is returned.
        """
        master = self.problem.master
        if "within_budget" not in master.formulation.search_only:
            return self.row_prices
        return master.row_prices(self.duals | {"within_budget": np.zeros(1)}) + master.fee
