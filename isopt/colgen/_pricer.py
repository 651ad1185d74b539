"""Pricing: from the master's duals to columns that may improve it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

from isopt._types import Bools, Floats
from isopt.colgen._master import MasterSolution

if TYPE_CHECKING:
    from isopt.colgen._driver import Driver


class Pricer(Protocol):
    """Where new columns come from."""

    def price(self, context: Any) -> Iterable[Any]:
        """Yield batches of promising columns, given a `PricingContext`.

        The driver drops repeats and infeasible columns, scores the rest, and admits those that truly improve.
        Each batch is recorded as it comes, so an interruption loses nothing.
        """


class PricingContext:
    """What a pricer sees in one round.

    Attributes
    ----------
    duals
        The master's raw duals by constraint name, each with an entry per index.
    solution
        The whole `MasterSolution`.
    columns, scores
        The restricted master's columns.
    problem, branching
        The `Problem`, and its branching decisions.
    age
        The rounds that this problem has had before.
    rng
        The seeded source of all randomness.
    clock
        `clock.check()` ends the round when the run must stop, and `clock.remaining` is in seconds.
    bound
        A pricer that can prove a bound on the full master's objective sets this.
    """

    def __init__(self, driver: Driver, solution: MasterSolution) -> None:
        self.duals = solution.duals
        self.solution = solution
        self.columns = driver.store.columns
        self.scores = driver.store.scores
        self.problem = driver.problem
        self.branching = driver.problem.branching
        self.age = driver.age
        self.rng = driver.rng
        self.clock = driver.clock
        self.bound: float | None = None

    def score(self, columns: Any) -> Floats:
        """The true scores, with NaN for a column that cannot be used."""
        return self.problem.objective.score(columns, self.clock)

    def feasible(self, columns: Any) -> Bools:
        """Which columns may enter the master."""
        return self.problem.feasibility.admits(columns)

    def reduced_costs(self, columns: Any) -> Floats:
        """The true reduced costs under this round's duals."""
        return self.problem.master.reduced_costs(columns, self.score(columns), self.duals)
