"""A compact problem as Pyomo instances, with whatever the user added to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Objective, maximize, minimize, quicksum, value

from isopt.core import Floats, Ints, IsoptError
from isopt.exact._compact import CompactProblem, Cut, values_of
from isopt.models import Compact, instantiate
from isopt.solvers import Solver
from isopt.subsets import SOLVER_SECONDS


class Program:
    """`constraints` builds a price-out instance, if the rows must satisfy one."""

    def __init__(
        self,
        problem: CompactProblem,
        formulation: Compact,
        constraints: Callable[[], ConcreteModel] | None,
        solver: Solver,
        is_extended: bool = False,
    ) -> None:
        self.problem = problem
        self.solver = solver
        self.is_extended = is_extended  # whether the model may have further terms and constraints
        self.is_custom = is_extended or constraints is not None
        self._formulation = formulation
        self._constraints = constraints

    def instance(self, cuts: Collection[Cut]) -> ConcreteModel:
        data = self.problem.data
        classes = data.classes.tolist() or ["all"]  # a numeric target is one class
        shared = {
            "instances": range(len(data)),
            "classes": classes,
            "rows_of": {name: np.flatnonzero(data.strata == label).tolist() for label, name in enumerate(classes)},
            "k": self.problem.k,
        }
        instance = instantiate(self._formulation.model, shared | self.problem.model_data(cuts), data.row_data)
        objectives = list(instance.component_data_objects(Objective, active=True))
        if len(objectives) != 1 or objectives[0].sense != minimize:
            raise IsoptError("A compact model needs exactly one active objective, and must minimise it.")
        if self._constraints is not None:
            instance.price_out = self._constraints()
            instance.same_rows = Constraint(instance.instances, rule=lambda m, i: m.a[i] - m.price_out.a[i] == 0)
        return instance

    def objective(self, rows: Ints) -> float:
        """Infinite if these rows break a constraint. The user's own variables take their best values."""
        own = self.problem.objective(rows) if 0 < len(rows) <= self.problem.k else math.inf
        if own == math.inf or not self.is_custom:
            return own
        kept = self.problem.neighbours.mask(rows)
        instance = self.instance(self.problem.cuts_at(kept.astype(float), None) if self.is_extended else [])
        instance.these_rows = Constraint(instance.instances, rule=lambda m, i: m.a[i] == int(kept[i]))
        if self.solver.solve(instance, SOLVER_SECONDS) not in ("optimal", "feasible"):
            return math.inf
        return value(objective_in(instance)) if self.is_extended else own

    def nearest_feasible(self, gains: Floats, seconds: float | None) -> Ints:
        """The rows of greatest gain that satisfy the user's constraints, or none."""
        instance = self.instance([])
        objective_in(instance).deactivate()
        gain = quicksum(gain * instance.a[i] for i, gain in enumerate(gains.tolist()))
        instance.nearness = Objective(expr=gain, sense=maximize)
        self.solver.solve(instance, seconds)
        return np.flatnonzero(values_of(instance.a) > 0.5)


def objective_in(instance: ConcreteModel) -> Any:
    return next(instance.component_data_objects(Objective, active=True))
