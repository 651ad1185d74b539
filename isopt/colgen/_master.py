"""Solving a master over the known columns, and pricing any column with its duals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Objective, Suffix, value

from isopt.core import Clock, Floats, InfeasibleError, IsoptError, SolverError, Stopped
from isopt.solvers import Solver, linear_terms, power_of_two


class UnfinishedMasterError(SolverError):
    """A limit of the solver's own stopped it, so that the master has no duals."""


@dataclass(frozen=True)
class MasterSolution:
    """The optimum of a restricted master."""

    objective: float
    primal: Floats  # x, for each known column
    duals: dict[str, Floats]  # by constraint name, with an entry for each index
    instance: ConcreteModel = field(repr=False)
    unit: float = field(default=1.0, repr=False)  # the cost that the solver saw as 1, which sets its tolerances

    def has_duals_of(self, other: MasterSolution) -> bool:
        """Whether the two have the same duals, but for rounding."""
        return all(np.allclose(duals, other.duals[name], rtol=0, atol=1e-9) for name, duals in self.duals.items())


class RestrictedMaster(ABC):
    """A linear program over the known columns. A subclass builds it, and gives any column's coefficients in it."""

    admit_all = True  # whether every improving column of a round enters, or only the best

    def __init__(self, solver: Solver) -> None:
        self.solver = solver

    @abstractmethod
    def instance(self, columns: Any, scores: Floats) -> ConcreteModel:
        """The program, in which `x[j]` is the share of the column at position j."""

    @abstractmethod
    def coefficients(self, columns: Any) -> Mapping[str, Any]:
        """By constraint name, a dense or sparse matrix with a line per column and an entry per index."""

    def solve(self, columns: Any, scores: Floats, clock: Clock) -> MasterSolution:
        """The optimum and its duals."""
        instance = self.instance(columns, scores)
        instance.dual = Suffix(direction=Suffix.IMPORT)
        objective = objective_of(instance)
        costs = objective.expr
        unit = _unit_of_cost(linear_terms(costs, objective).linear_coefs)
        objective.expr = costs if unit == 1 else costs / unit
        outcome = self.solver.solve(instance, clock.solver_limit())
        objective.expr = costs
        if outcome == "infeasible":
            raise InfeasibleError("The master is infeasible on the initial columns: relax it or give it other ones.")
        if outcome != "optimal":  # the duals of an unfinished program mean nothing
            if clock.remaining > 1:
                raise UnfinishedMasterError("The solver stopped before the master was solved: lift its limits.")
            clock.reason = "time-limit"
            raise Stopped
        if not len(instance.dual):
            raise SolverError("The solver gave no duals for the master: use one that does, such as 'highs'.")
        duals = {
            component.name: unit * np.array([instance.dual.get(row, 0.0) for row in rows_of(component)])
            for component in instance.component_objects(Constraint, active=True)
        }
        primal = np.zeros(len(columns))
        primal[list(instance.x)] = [share.value or 0.0 for share in instance.x.values()]
        return MasterSolution(value(objective), primal, duals, instance, unit)

    def reduced_costs(self, columns: Any, scores: Floats, duals: Mapping[str, Floats]) -> Floats:
        """Score minus coefficients times duals: the one formula for every master."""
        return scores - self.charges(columns, duals)

    def charges(self, columns: Any, duals: Mapping[str, Floats]) -> Floats:
        """Each column's coefficients times the duals."""
        charges = np.zeros(len(columns))
        if len(columns):
            for name, matrix in self.coefficients(columns).items():
                charges += matrix @ duals[name]
        return charges


def _unit_of_cost(costs: Sequence[float]) -> float:
    """A solver's tolerances are absolute, so costs that are tiny or huge are divided by this. Usually it is 1."""
    sizes = np.abs([cost for cost in costs if cost])
    if not len(sizes):
        return 1.0
    usual = max(np.quantile(sizes, 0.25, method="lower"), 1e-9 * sizes.max())
    return 1.0 if 1e-2 <= usual <= 1e4 else power_of_two(usual)


def objective_of(instance: ConcreteModel) -> Objective:
    """The instance's one active objective."""
    objectives = list(instance.component_data_objects(Objective, active=True))
    if len(objectives) != 1:
        raise IsoptError("A master needs exactly one active objective: deactivate total_score if you replace it.")
    return objectives[0]


def rows_of(component: Constraint) -> list[Any]:
    """A constraint's row for each of its indices, with None where it was skipped."""
    return [component[index] if index in component else None for index in component.index_set()]  # noqa: SIM401
