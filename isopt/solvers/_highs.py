"""HiGHS, given each Pyomo instance as one matrix.

Pyomo's own HiGHS interface is built for re-solving, and takes several times longer to load these small models
than HiGHS takes to solve them.
"""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import highspy
import numpy as np
from pyomo.core import ConcreteModel, Constraint, Objective, maximize

from isopt.core import SolverError
from isopt.solvers._lock import one_at_a_time
from isopt.solvers._matrix import LinearRows, limits, linear_rows, linear_terms
from isopt.solvers._protocol import Outcome, Proof, proof_of

_INTERIOR_POINT_FROM = 50_000  # non-zeros; large packing programs are too degenerate for the simplex method
_Status = highspy.HighsModelStatus


@dataclass(frozen=True)
class Highs:
    options: Mapping[str, Any] = field(default_factory=dict)
    log: bool = False

    @one_at_a_time
    def solve(self, instance: ConcreteModel, time_limit: float | None = None) -> Outcome:
        constraints = list(instance.component_data_objects(Constraint, active=True))
        [objective] = instance.component_data_objects(Objective, active=True)
        terms = linear_terms(objective.expr, objective)
        rows = linear_rows(constraints, first=terms.linear_vars)
        if not rows.variables:
            return "optimal" if (rows.lower <= 1e-9).all() and (rows.upper >= -1e-9).all() else "infeasible"
        integers = np.flatnonzero([variable.is_integer() for variable in rows.variables]).astype(np.int32)
        highs = self._configured(time_limit, "ipm" if rows.matrix.nnz > _INTERIOR_POINT_FROM else "choose")
        highs.passModel(_relaxation(rows, terms.linear_coefs, objective.sense == maximize))
        highs.run()
        relaxed = np.array(highs.getSolution().col_value)[integers]
        # The price-out problem's relaxation is integral until it has cuts or the user's constraints.
        is_fractional = highs.getModelStatus() == _Status.kOptimal and (abs(relaxed - relaxed.round()) > 1e-9).any()
        is_interrupted = False
        if is_fractional:
            highs.changeColsIntegrality(len(integers), integers, np.ones(len(integers), np.uint8))
            self._set(highs, {"solver": "choose"})  # a method for linear programs would drop the integers
            highs.clearSolver()
            if (proof := proof_of(instance)) is None:
                highs.run()
            else:
                is_interrupted = self._prove(highs, proof)
        outcome = _outcome(highs, may_be_feasible=is_fractional)
        solution = highs.getSolution()
        if outcome in ("optimal", "feasible"):
            for variable, value in zip(rows.variables, solution.col_value, strict=True):
                variable.set_value(value, skip_validation=True)
            if instance.component("dual") is not None:
                instance.dual.update(zip(constraints, solution.row_dual, strict=True))
        if is_interrupted:
            raise KeyboardInterrupt
        return outcome

    def _prove(self, highs: highspy.Highs, proof: Proof) -> bool:
        """A long search runs in a thread, so that Ctrl-C can end it and keep its results. Says whether it did."""
        self._set(highs, {"presolve": self.options.get("presolve", "on")})
        self._set(highs, {"mip_rel_gap": max(proof.gap, highs.getOptions().mip_rel_gap)})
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

    def _configured(self, time_limit: float | None, method: str) -> highspy.Highs:
        highs = highspy.Highs()
        highs.setOptionValue("log_to_console", False)
        if self.log:
            highs.cbLogging.subscribe(lambda event: print(event.message, end="", file=sys.stderr))
        defaults = {"output_flag": self.log, "mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "presolve": "off"}
        self._set(highs, defaults | {"solver": method} | dict(self.options))
        if time_limit is not None:
            self._set(highs, {"time_limit": min(float(time_limit), highs.getOptions().time_limit)})
        return highs

    @staticmethod
    def _set(highs: highspy.Highs, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
                raise SolverError(f"HiGHS rejects the option {name} = {value!r}: check it in the HiGHS manual.")


def _relaxation(rows: LinearRows, costs: tuple[float, ...], maximising: bool) -> highspy.HighsLp:
    program = highspy.HighsLp()
    program.num_row_, program.num_col_ = rows.matrix.shape
    program.sense_ = highspy.ObjSense.kMaximize if maximising else highspy.ObjSense.kMinimize
    program.col_cost_ = np.pad(np.array(costs, dtype=float), (0, len(rows.variables) - len(costs)))
    program.col_lower_, program.col_upper_ = np.array([limits(*x.bounds) for x in rows.variables], dtype=float).T
    program.row_lower_, program.row_upper_ = np.array([rows.lower, rows.upper], dtype=float)
    matrix = program.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_, matrix.index_, matrix.value_ = rows.matrix.indptr, rows.matrix.indices, rows.matrix.data
    return program


def _outcome(highs: highspy.Highs, may_be_feasible: bool) -> Outcome:
    status = highs.getModelStatus()
    if status == _Status.kOptimal:
        return "optimal"
    if status == _Status.kInfeasible:
        return "infeasible"
    if status in (_Status.kTimeLimit, _Status.kIterationLimit, _Status.kSolutionLimit, _Status.kInterrupt):
        found = highs.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible
        return "feasible" if found and may_be_feasible else "unfinished"
    raise SolverError(f"HiGHS ended with '{highs.modelStatusToString(status)}': check the formulation.")
