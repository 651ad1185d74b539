"""The only code that talks to a solver."""

from isopt.solvers._catalogue import get_solver
from isopt.solvers._protocol import Outcome, Proof, Solver
from isopt.solvers._pyomo import PyomoSolver

__all__ = ["Outcome", "Proof", "PyomoSolver", "Solver", "get_solver"]
