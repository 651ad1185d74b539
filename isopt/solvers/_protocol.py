"""What isopt asks of a solver."""

from dataclasses import dataclass
from typing import Literal, Protocol

from pyomo.core import ConcreteModel

# "feasible" and "unfinished" mean that a limit struck, with and without a solution in hand.
Outcome = Literal["optimal", "feasible", "infeasible", "unfinished"]


@dataclass
class Proof:
    """An integer program may carry one as `instance.proof`. A solver that passes over it is still correct.

    It may call a solution optimal within the relative `gap` only if it then sets `bound`, the value that it has
    proven no solution to beat. It should set that too when a limit or Ctrl-C cuts it short.
    """

    gap: float = 0.0
    bound: float | None = None


def proof_of(instance: ConcreteModel) -> Proof | None:
    proof = getattr(instance, "proof", None)
    return proof if isinstance(proof, Proof) else None


class Solver(Protocol):
    """Anything that solves a Pyomo instance in place."""

    def solve(self, instance: ConcreteModel, time_limit: float | None = None) -> Outcome:
        """Solve a linear or mixed-integer instance. Load the solution, and the duals if it has a `dual` suffix."""
