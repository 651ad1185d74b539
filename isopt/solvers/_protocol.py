"""What isopt asks of a solver."""

from typing import Literal, Protocol

from pyomo.core import ConcreteModel

# "feasible" and "unfinished" mean that a limit struck, with and without a solution in hand.
Outcome = Literal["optimal", "feasible", "infeasible", "unfinished"]


class Solver(Protocol):
    """Anything that solves a Pyomo instance in place."""

    def solve(self, instance: ConcreteModel, time_limit: float | None = None) -> Outcome:
        """Solve a linear or mixed-integer instance. Load the solution, and the duals if it has a `dual` suffix."""
