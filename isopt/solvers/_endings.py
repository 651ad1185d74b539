"""How each solver says that it has ended, and what bound it has proven.

Pyomo's own summary is no safe guide. It calls some limits errors, calls a solution within a gap optimal, and gives
that solution's value as its bound.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from pyomo.environ import TerminationCondition

LIMIT = TerminationCondition.maxEvaluations  # stands for any limit of a solver's own


class Ending:
    """A finished solve, as Pyomo reports it. A subclass corrects that for one solver."""

    gap_option: str | None = None  # the native option for a relative gap, if the bound is then reported truly

    def __init__(self, solver: Any, results: Any, options: Mapping[str, Any], is_maximum: bool) -> None:
        self.solver = solver
        self.results = results
        self.options = options
        self.is_maximum = is_maximum

    def condition(self) -> TerminationCondition:
        return self.results.solver.termination_condition

    def bound(self, objective: float | None) -> float | None:
        """The proven bound of an integer program, given the objective of the solution if that was called optimal."""
        reported = self.results.problem.upper_bound if self.is_maximum else self.results.problem.lower_bound
        is_reported = isinstance(reported, float | int) and math.isfinite(reported)
        return reported if objective is not None and is_reported else None


class Cbc(Ending):
    def condition(self) -> TerminationCondition:
        condition = super().condition()
        return LIMIT if condition == TerminationCondition.other else condition  # the limit on solutions

    def bound(self, objective: float | None) -> float | None:
        """CBC's log does not always tell that a gap ended the search, so all that its options allow is given up."""
        increment = self._option("inc")
        if objective is not None:
            ratio = self._option("ratio")
            relative = abs(objective) * ratio / (1 - ratio) if ratio < 1 else math.inf
            allowed = max(relative, self._option("allow"), increment)
            return objective + allowed if self.is_maximum else objective - allowed
        bound = self.results.problem.lower_bound
        if self.is_maximum or bound is None or not -math.inf < bound < (self.results.problem.upper_bound or math.inf):
            return None
        return bound - increment - 1e-3 - 1e-7 * abs(bound)  # the log rounds it

    def _option(self, start: str) -> float:
        """CBC takes the start of a name for the name, and the last value that it is given."""
        values = [value for name, value in self.options.items() if name.lower().lstrip("-").startswith(start)]
        return float(values[-1]) if values else 0.0


class Glpk(Ending):
    def condition(self) -> TerminationCondition:
        """The presolver leaves infeasible and unbounded programs alike "undefined", and only the log tells which."""
        log = private_member(self.solver, "_log")
        if re.search("NO (PRIMAL |INTEGER )?FEASIBLE SOLUTION", log):
            return TerminationCondition.infeasible
        if re.search("NO DUAL FEASIBLE SOLUTION|UNBOUNDED", log):
            return TerminationCondition.infeasibleOrUnbounded
        return super().condition()


class Cplex(Ending):
    gap_option = "mip_tolerances_mipgap"
    _LIMITS = (10, 11, 12, 21, 22, 25, 104, 105, 106, 107, 108, 111, 112, 131, 132)
    _INTERRUPTED = (13, 113, 114)

    def condition(self) -> TerminationCondition:
        status = native_model(self.solver).solution.get_status()
        if status in self._INTERRUPTED:  # it takes Ctrl-C for itself
            raise KeyboardInterrupt
        return LIMIT if status in self._LIMITS else super().condition()

    def bound(self, objective: float | None) -> float | None:
        model = native_model(self.solver)
        if not model.get_problem_type() or not model.solution.is_primal_feasible():
            return None
        return model.solution.MIP.get_best_objective()


class Gurobi(Ending):
    gap_option = "MIPGap"
    _LIMITS = (6, 7, 8, 9, 10, 15, 16, 17)
    _INTERRUPTED = 11

    def condition(self) -> TerminationCondition:
        status = native_model(self.solver).Status
        if status == self._INTERRUPTED:  # it takes Ctrl-C for itself
            raise KeyboardInterrupt
        return LIMIT if status in self._LIMITS else super().condition()

    def bound(self, objective: float | None) -> float | None:
        return getattr(native_model(self.solver), "ObjBound", None)


ENDINGS: dict[str, type[Ending]] = {"cbc": Cbc, "glpk": Glpk, "cplex_direct": Cplex, "gurobi_direct": Gurobi}


def native_model(solver: Any) -> Any:
    return private_member(solver, "_solver_model")


def private_member(solver: Any, name: str) -> Any:
    """Pyomo offers no public way to a solver's log, to its own model, or to that model's variables."""
    return getattr(solver, name)
