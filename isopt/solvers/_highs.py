"""HiGHS, given each Pyomo instance as one matrix.

Pyomo's own HiGHS interface is built for re-solving, and takes several times longer to load these small models
than HiGHS takes to solve them.
"""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import highspy
import numpy as np
from pyomo.core import ConcreteModel

from isopt.core import Floats, SolverError
from isopt.solvers._matrix import MatrixForm, MatrixModel
from isopt.solvers._protocol import Outcome, Proof, UnboundedError, one_at_a_time, proof_of

_INTERIOR_POINT_FROM = 50_000  # non-zeros; large packing programs are too degenerate for the simplex method
_SMALL = 2_000  # non-zeros, below which the following heuristic takes longer than the search that it should help
_JUMP = "mip_heuristic_run_feasibility_jump"
_Status = highspy.HighsModelStatus
_LIMITS = (
    _Status.kTimeLimit,
    _Status.kIterationLimit,
    _Status.kSolutionLimit,
    _Status.kObjectiveBound,
    _Status.kObjectiveTarget,
    _Status.kMemoryLimit,
    _Status.kInterrupt,
)


def _end_threads() -> None:
    """HiGHS keeps a pool of threads, whose size cannot change, and for which a forked child would wait forever."""
    highspy.Highs.resetGlobalScheduler(True)


if sys.platform != "win32":
    os.register_at_fork(before=_end_threads)


class HighsRun(NamedTuple):
    """What HiGHS made of a `MatrixForm`."""

    outcome: Outcome
    x: Floats | None = None
    duals: Floats | None = None
    is_interrupted: bool = False


@dataclass(frozen=True)
class Highs:
    """The solver that comes with isopt, with its native options, and whether its log goes to standard error."""

    options: Mapping[str, Any] = field(default_factory=dict)
    log: bool = False

    @one_at_a_time
    def solve(self, instance: ConcreteModel, time_limit: float | None = None) -> Outcome:
        """Solve, and load the solution and any duals into the instance."""
        model = MatrixModel.of(instance)
        form = model.form
        if not model.variables:
            return "optimal" if (form.row_lower <= 1e-9).all() and (form.row_upper >= -1e-9).all() else "infeasible"
        proof = proof_of(instance)
        run = self.run(form, time_limit, proof, model.direction, model.constant)
        if run.x is not None and run.duals is not None:
            model.load(run.x)
            if instance.component("dual") is not None:
                instance.dual.update(zip(model.constraints, run.duals.tolist(), strict=True))
        if run.is_interrupted:
            raise KeyboardInterrupt
        return run.outcome

    @one_at_a_time
    def run(
        self, form: MatrixForm, time_limit: float | None, proof: Proof | None, direction: int = 1, constant: float = 0.0
    ) -> HighsRun:
        """Solve a program without Pyomo. `direction` and `constant` are those of a `MatrixModel`."""
        highs = self.configured(time_limit, "ipm" if form.matrix.nnz > _INTERIOR_POINT_FROM else "choose")
        highs.passModel(relaxation(form, direction, constant))
        highs.run()
        integers = np.flatnonzero(form.is_integer).astype(np.int32)
        relaxed = np.array(highs.getSolution().col_value)[integers]
        is_solved = highs.getModelStatus() == _Status.kOptimal
        if proof is not None and is_solved:
            proof.bound = highs.getInfo().objective_function_value
        # The price-out problem's relaxation is integral until it has cuts or the user's constraints.
        is_fractional = is_solved and (abs(relaxed - relaxed.round()) > 1e-9).any()
        is_interrupted = False
        if is_fractional:
            highs.changeColsIntegrality(len(integers), integers, np.ones(len(integers), np.uint8))
            self._set(highs, {"solver": "choose"})  # a method for linear programs would drop the integers
            highs.clearSolver()
            if proof is None:
                highs.run()
            else:
                is_interrupted = self._prove(highs, proof)
        outcome = _outcome(highs, may_be_feasible=is_fractional)
        if outcome not in ("optimal", "feasible"):
            return HighsRun(outcome, is_interrupted=is_interrupted)
        solution = highs.getSolution()
        return HighsRun(outcome, np.array(solution.col_value), np.array(solution.row_dual), is_interrupted)

    def configured(self, time_limit: float | None, method: str) -> highspy.Highs:
        """A native solver with these options. `method` is for linear programs, unless an option names another."""
        if "threads" in self.options:
            _end_threads()
        highs = highspy.Highs()
        highs.setOptionValue("log_to_console", False)
        if self.log:
            highs.cbLogging.subscribe(lambda event: print(event.message, end="", file=sys.stderr))
        defaults = {"output_flag": self.log, "mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "presolve": "off"}
        self._set(highs, defaults | {"solver": method} | dict(self.options))
        if time_limit is not None:
            self._set(highs, {"time_limit": min(float(time_limit), highs.getOptions().time_limit)})
        return highs

    def _prove(self, highs: highspy.Highs, proof: Proof) -> bool:
        """A long search runs in a thread, so that Ctrl-C can end it and keep its results. Says whether it did."""
        self._set(highs, {"presolve": self.options.get("presolve", "on")})
        self._set(highs, {"mip_rel_gap": max(proof.gap, highs.getOptions().mip_rel_gap)})
        if highs.getNumNz() < _SMALL and _JUMP not in self.options:
            highs.setOptionValue(_JUMP, False)  # Older versions have no such heuristic, and pass over this.
        highs.HandleUserInterrupt = True
        is_interrupted = False
        highs.startSolve()
        try:
            while highs.is_solver_running():
                highs.wait(0.1)
        except KeyboardInterrupt:
            is_interrupted = True
            highs.cancelSolve()
            while highs.is_solver_running():
                with suppress(KeyboardInterrupt):
                    highs.wait(0.1)
        proof.bound = highs.getInfo().mip_dual_bound
        return is_interrupted

    @staticmethod
    def _set(highs: highspy.Highs, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
                raise SolverError(f"HiGHS rejects the option {name} = {value!r}: check it in the HiGHS manual.")


def relaxation(form: MatrixForm, direction: int = 1, constant: float = 0.0) -> highspy.HighsLp:
    """The program without its integrality, as HiGHS takes it."""
    program: Any = highspy.HighsLp()
    program.num_row_, program.num_col_ = form.matrix.shape
    program.sense_ = highspy.ObjSense.kMaximize if direction < 0 else highspy.ObjSense.kMinimize
    program.col_cost_ = direction * form.costs
    program.offset_ = constant
    program.col_lower_, program.col_upper_ = form.lower, form.upper
    program.row_lower_, program.row_upper_ = form.row_lower, form.row_upper
    matrix = program.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_, matrix.index_, matrix.value_ = form.matrix.indptr, form.matrix.indices, form.matrix.data
    return program


def _outcome(highs: highspy.Highs, may_be_feasible: bool) -> Outcome:
    """How the last run ended. Only an integer program that a limit cut short `may_be_feasible`."""
    status = highs.getModelStatus()
    if status == _Status.kOptimal:
        return "optimal"
    if status == _Status.kInfeasible:
        return "infeasible"
    if status in _LIMITS:
        found = highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible
        return "feasible" if found and may_be_feasible else "unfinished"
    if status == _Status.kUnbounded:
        raise UnboundedError("HiGHS")
    raise SolverError(f"HiGHS ended with '{highs.modelStatusToString(status)}': check the formulation.")
