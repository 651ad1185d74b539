"""Any solver that Pyomo's SolverFactory knows."""

import io
import math
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pyomo.common.log import LoggingIntercept
from pyomo.core import ConcreteModel, Objective, maximize, value
from pyomo.environ import SolverFactory, SolverStatus, TerminationCondition

from isopt.core import Bools, SolverError
from isopt.solvers._endings import ENDINGS, Ending, native_model, private_member
from isopt.solvers._protocol import Outcome, UnboundedError, one_at_a_time, proof_of

_LICENCE_ERRORS = (10010, 1016)  # Gurobi's and CPLEX's codes for a model above the free licence's size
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
        """Whether Pyomo finds this solver."""
        with LoggingIntercept(module="pyomo"):
            return bool(SolverFactory(self.name).available(exception_flag=False))

    @one_at_a_time
    def solve(self, instance: ConcreteModel, time_limit: float | None = None) -> Outcome:
        """Solve, and load the solution and any duals into the instance."""
        return self._run(self._new_solver(), instance, time_limit, {})

    def _new_solver(self) -> Any:
        with LoggingIntercept(module="pyomo"):
            return SolverFactory(self.name)

    def _run(self, solver: Any, instance: ConcreteModel, time_limit: float | None, extra: dict[str, Any]) -> Outcome:
        kind = ENDINGS.get(self.name, Ending)
        proof = proof_of(instance)
        options = {**self.options, **extra}
        if proof and proof.gap and kind.gap_option:
            options[kind.gap_option] = proof.gap
        seconds = float(options.get(self.time_option or "", math.inf))
        if time_limit is not None and self.time_option:
            seconds = options[self.time_option] = max(math.ceil(min(time_limit, seconds)), 1)
        start = time.monotonic()
        try:
            with self._plain_errors():
                results = solver.solve(instance, load_solutions=False, options=options, tee=self.log)
        except TimeoutError:
            return "unfinished"

        objective = next(instance.component_data_objects(Objective, active=True))
        ending = kind(solver, results, options, objective.sense == maximize)
        outcome = self._outcome(ending, instance, time_limit)
        if outcome == "infeasible" and time.monotonic() - start >= seconds:  # CBC says so when its time runs out
            return "unfinished"
        if outcome in ("optimal", "feasible"):
            results.solver.status = SolverStatus.ok  # or Pyomo would refuse a solution that some limits cut short
            with LoggingIntercept(module="pyomo.core"):
                instance.solutions.load_from(results)
        if proof is not None and outcome != "infeasible":
            proof.bound = ending.bound(value(objective, exception=False) if outcome == "optimal" else None)
        return outcome

    def _outcome(self, ending: Ending, instance: ConcreteModel, time_limit: float | None) -> Outcome:
        condition = ending.condition()
        if condition == TerminationCondition.optimal:
            return "optimal"
        if condition == TerminationCondition.infeasible:
            return "infeasible"
        if condition in (TerminationCondition.unbounded, TerminationCondition.infeasibleOrUnbounded):
            return self._infeasible_or_unbounded(instance, time_limit)
        if condition not in _LIMITED:
            raise SolverError(f"The solver {self.name} ended with '{condition}': check the formulation and options.")
        has_values = len(ending.results.solution) and len(ending.results.solution(0).variable)
        return "feasible" if has_values and condition != TerminationCondition.intermediateNonInteger else "unfinished"

    def _infeasible_or_unbounded(self, instance: ConcreteModel, time_limit: float | None) -> Outcome:
        """A presolver cannot tell the two apart. Without its objective, an unbounded program has a solution."""
        if next(instance.component_data_objects(Objective, active=True)).expr.is_constant():
            return "infeasible"
        without_objective = instance.clone()
        next(without_objective.component_data_objects(Objective, active=True)).expr = 0
        outcome = self.solve(without_objective, time_limit)
        if outcome in ("optimal", "feasible"):
            raise UnboundedError(f"The solver {self.name}")
        return outcome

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


class GurobiWithPool(PyomoSolver):
    """Gurobi, which can also list the best solutions of an integer program."""

    @one_at_a_time
    def solution_pool(
        self, instance: ConcreteModel, binaries: Sequence[Any], count: int, time_limit: float | None
    ) -> Bools:
        """The values of `binaries` in the `count` best solutions, best first."""
        solver = self._new_solver()
        outcome = self._run(solver, instance, time_limit, {"PoolSearchMode": 2, "PoolSolutions": count})
        if outcome not in ("optimal", "feasible"):
            return np.zeros((0, len(binaries)), bool)
        model = native_model(solver)
        native = [private_member(solver, "_pyomo_var_to_solver_var_map")[variable] for variable in binaries]
        solutions = []
        for number in range(model.SolCount):
            model.setParam("SolutionNumber", number)
            solutions.append(model.getAttr("Xn", native))
        return np.array(solutions) > 0.5
