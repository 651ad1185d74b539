"""What isopt asks of a solver, and the lock that each solve holds."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, ParamSpec, Protocol, TypeVar

from pyomo.core import ConcreteModel

from isopt.core import SolverError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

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


class UnboundedError(SolverError):
    """The objective can improve without end. Its one argument is the solver's name."""

    def __str__(self) -> str:
        return f"{self.args[0]} finds the objective unbounded: bound the variables, or check the objective's sense."


_lock = threading.RLock()


def _renew_lock() -> None:
    """A thread that held the lock at a fork does not exist in the child, and would never release it."""
    global _lock
    _lock = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_lock)


def one_at_a_time(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Let only one thread at a time build, write or solve a model.

    Pyomo's loggers, temporary files and captured output are global, and HiGHS hangs when two threads solve at once.
    """

    @functools.wraps(function)
    def locked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        with _lock:
            return function(*args, **kwargs)

    return locked
