"""The only code that talks to a solver."""

from isopt.solvers._catalogue import HOW_TO_INSTALL, get_solver, is_installed
from isopt.solvers._checked import CheckedSolve, natural_sizes, power_of_two, solve_checked
from isopt.solvers._export import write_model
from isopt.solvers._growing import GrowingProgram, growing_program
from isopt.solvers._matrix import ConstraintRows, MatrixForm, MatrixModel, linear_rows, linear_terms
from isopt.solvers._parametric import Basis, ParametricProgram, typical_size
from isopt.solvers._protocol import Outcome, Proof, Solver, UnboundedError, one_at_a_time
from isopt.solvers._pyomo import PyomoSolver
from isopt.solvers._repeated import RepeatedProgram
from isopt.solvers._writing import WritingSolver

__all__ = ["Outcome", "Proof", "PyomoSolver", "Solver", "WritingSolver", "get_solver"]
