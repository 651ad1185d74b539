"""Pricing: from the master's duals to columns that may improve it, and to bounds on the full master."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from isopt.colgen._master import MasterSolution
from isopt.core import Bools, Floats

if TYPE_CHECKING:
    from isopt.colgen._driver import Driver


@dataclass(frozen=True, eq=False)
class Bound:
    """A value that the full master cannot beat, and the duals that prove it."""

    value: float
    duals: dict[str, Floats]
    dual_objective: float  # the duals times the master's right-hand sides


def _smoothed(duals: dict[str, Floats], centre: dict[str, Floats], weight: float) -> dict[str, Floats]:
    """Wentges's rule: the point that lies `weight` of the way from the master's duals to the centre."""
    return {name: weight * centre.get(name, values) + (1 - weight) * values for name, values in duals.items()}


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
        The master's raw duals by constraint name, each with an entry per index. If the driver smooths them,
        `is_smoothed` is true, and `solution` has the master's own.
    dual_objective
        Those duals times the master's right-hand sides.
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
        A pricer that can prove a bound on the full master's objective sets this, or calls `prove`.
    """

    def __init__(self, driver: Driver, solution: MasterSolution) -> None:
        self.duals = solution.duals
        self.dual_objective = solution.objective
        weight = driver.centre_weight
        self.is_smoothed = weight > 0
        if driver.bound is not None and self.is_smoothed:
            self.duals = _smoothed(solution.duals, driver.bound.duals, weight)
            self.dual_objective = weight * driver.bound.dual_objective + (1 - weight) * solution.objective
        self.solution = solution
        self.columns = driver.store.columns
        self.scores = driver.store.scores
        self.problem = driver.problem
        self.branching = driver.problem.branching
        self.age = driver.age
        self.rng = driver.rng
        self.clock = driver.clock
        self.bound: float | None = None

    def prove(self, best_reduced_cost: float, most_columns: float) -> None:
        """Set the Lagrangian bound, given that no column's reduced cost beats this one.

        `most_columns` limits the sum of x in an optimum, each unit of which gains at most that reduced cost.
        """
        is_improving = self.problem.sign * best_reduced_cost > 0
        self.bound = self.dual_objective + (most_columns * best_reduced_cost if is_improving else 0.0)

    def score(self, columns: Any) -> Floats:
        """The true scores, with NaN for a column that cannot be used."""
        return self.problem.objective.score(columns, self.clock)

    def feasible(self, columns: Any) -> Bools:
        """Which columns may enter the master."""
        return self.problem.feasibility.admits(columns)

    def reduced_costs(self, columns: Any) -> Floats:
        """The true reduced costs under this round's duals."""
        return self.problem.master.reduced_costs(columns, self.score(columns), self.duals)
