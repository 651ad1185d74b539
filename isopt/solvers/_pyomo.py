"""Any solver that Pyomo's SolverFactory knows."""

import io
import math
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pyomo.common.log import LoggingIntercept
from pyomo.core import ConcreteModel
from pyomo.environ import SolverFactory, SolverStatus, TerminationCondition

from isopt.core import Bools, SolverError
from isopt.solvers._lock import one_at_a_time
from isopt.solvers._protocol import Outcome, proof_of

_CPLEX_LIMITS = (104, 105, 106, 108)  # statuses at a limit on solutions, nodes or time
_CPLEX_INTERRUPTED = (13, 113, 114)
_GUROBI_INTERRUPTED = 11
_LICENCE_ERRORS = (10010, 1016)  # Gurobi's and CPLEX's codes for a model above the free licence's size
_INFEASIBLE = (TerminationCondition.infeasible, TerminationCondition.infeasibleOrUnbounded)
_LIMITED = (
    TerminationCondition.maxTimeLimit,
    TerminationCondition.maxIterations,
    TerminationCondition.maxEvaluations,
    TerminationCondition.feasible,
    TerminationCondition.intermediateNonInteger,
)


@dataclass(frozen=True)
class PyomoSolver:
    """A solver by its SolverFactory name. It must give duals through the `dual` suffix to solve masters.

    Parameters
    ----------
    name
        The SolverFactory name.
    options
        The solver's native options.
    time_option
        The native option that takes a limit in whole seconds.
    log
        Whether the solver's log goes to standard error.
    """

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    time_option: str | None = None
    log: bool = False

    @one_at_a_time
    def available(self) -> bool:
        with LoggingIntercept(module="pyomo"):
            return bool(SolverFactory(self.name).available(exception_flag=False))

    @one_at_a_time
    def solve(self, instance: ConcreteModel, time_limit: float | None = None) -> Outcome:
        """Solve, and load the solution and any duals into the instance."""
        with LoggingIntercept(module="pyomo"):
            solver = SolverFactory(self.name)
        return self._run(solver, instance, time_limit, {})

    def _run(self, solver: Any, instance: ConcreteModel, time_limit: float | None, extra: dict[str, Any]) -> Outcome:
        proof = proof_of(instance)
        options = {**self.options, **extra, **(self._gap_option(proof.gap) if proof and proof.gap else {})}
        if time_limit is not None and self.time_option:
            seconds = min(time_limit, float(options.get(self.time_option, math.inf)))
            options[self.time_option] = max(math.ceil(seconds), 1)
        try:
            with self._plain_errors():
                results = solver.solve(instance, load_solutions=False, options=options, tee=self.log)
        except TimeoutError:
            return "unfinished"
        if proof is not None:
            proof.bound = self._bound(solver, results)
        ending = self._ending(solver, results)
        if ending in _INFEASIBLE or (self.name == "glpk" and ending == TerminationCondition.other):
            return "infeasible"  # GLPK calls an infeasible linear program "undefined"
        if ending != TerminationCondition.optimal:
            if ending not in _LIMITED:
                raise SolverError(f"The solver {self.name} ended with '{ending}': check the formulation and options.")
            has_values = len(results.solution) and len(results.solution(0).variable)
            if ending == TerminationCondition.intermediateNonInteger or not has_values:
                return "unfinished"
        with LoggingIntercept(module="pyomo.core"):  # it warns of each solution that a limit cut short
            instance.solutions.load_from(results)
        return "optimal" if ending == TerminationCondition.optimal else "feasible"

    def _ending(self, solver: Any, results: Any) -> Any:
        return results.solver.termination_condition

    def _gap_option(self, gap: float) -> dict[str, float]:
        return {}

    def _bound(self, solver: Any, results: Any) -> float | None:
        """Pyomo's results are no guide in general: some interfaces give the solution's own value as its bound."""
        return None

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        output, complaints = sys.stderr if self.log else io.StringIO(), io.StringIO()
        try:
            with LoggingIntercept(complaints, "pyomo.opt"), redirect_stdout(output), redirect_stderr(output):
                yield
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        except Exception as error:  # each solver's package has exceptions of its own
            if getattr(error, "errno", None) in _LICENCE_ERRORS or any(c in error.args for c in _LICENCE_ERRORS):
                raise SolverError(
                    f"This model is too large for the size-limited licence of {self.name.split('_')[0]}: "
                    "use the solver 'highs', or install a full licence."
                ) from error
            if not self.available():
                raise SolverError(f"Pyomo finds no solver {self.name!r}: install it, or use 'highs'.") from None
            last_line = complaints.getvalue().strip().rpartition("\n")[2]  # of a solver that is a program
            cause = " ".join((last_line or str(error)).split()).rstrip(".")
            raise SolverError(f"The solver {self.name} failed ({cause}): check it and its options.") from error


def _native_model(solver: Any) -> Any:
    """Pyomo offers no public way to the solver's own model, which has its status and its pool."""
    return solver._solver_model  # noqa: SLF001


class Cbc(PyomoSolver):
    def _bound(self, solver: Any, results: Any) -> float | None:
        """Of a minimum that was cut short, as read from a log that rounds it."""
        bound = results.problem.lower_bound
        is_cut_short = results.solver.termination_condition in _LIMITED
        if not is_cut_short or bound is None or not -math.inf < bound < (results.problem.upper_bound or math.inf):
            return None
        return bound - 1e-3 - 1e-7 * abs(bound)


class Cplex(PyomoSolver):
    def _gap_option(self, gap: float) -> dict[str, float]:
        return {"mip_tolerances_mipgap": gap}

    def _bound(self, solver: Any, results: Any) -> float | None:
        model = _native_model(solver)
        if not model.get_problem_type() or not model.solution.is_primal_feasible():
            return None
        return model.solution.MIP.get_best_objective()

    def _ending(self, solver: Any, results: Any) -> Any:
        if _native_model(solver).solution.get_status() in _CPLEX_INTERRUPTED:  # it takes Ctrl-C for itself
            raise KeyboardInterrupt
        if _native_model(solver).solution.get_status() in _CPLEX_LIMITS:  # Pyomo calls these errors
            results.solver.status = SolverStatus.aborted
            return TerminationCondition.maxEvaluations
        return super()._ending(solver, results)


class Gurobi(PyomoSolver):
    def _gap_option(self, gap: float) -> dict[str, float]:
        return {"MIPGap": gap}

    def _bound(self, solver: Any, results: Any) -> float | None:
        return getattr(_native_model(solver), "ObjBound", None)

    def _ending(self, solver: Any, results: Any) -> Any:
        if _native_model(solver).Status == _GUROBI_INTERRUPTED:  # it takes Ctrl-C for itself
            raise KeyboardInterrupt
        return super()._ending(solver, results)

    @one_at_a_time
    def solution_pool(
        self, instance: ConcreteModel, binaries: Sequence[Any], count: int, time_limit: float | None
    ) -> Bools:
        """The values of `binaries` in the `count` best solutions, best first."""
        solver = SolverFactory(self.name)
        outcome = self._run(solver, instance, time_limit, {"PoolSearchMode": 2, "PoolSolutions": count})
        if outcome not in ("optimal", "feasible"):
            return np.zeros((0, len(binaries)), bool)
        model = _native_model(solver)
        native = [solver._pyomo_var_to_solver_var_map[variable] for variable in binaries]  # noqa: SLF001
        solutions = []
        for number in range(model.SolCount):
            model.setParam("SolutionNumber", number)
            solutions.append(model.getAttr("Xn", native))
        return np.array(solutions) > 0.5
