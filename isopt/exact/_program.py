"""A compact problem as Pyomo instances, with whatever the user added to it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Objective, minimize, quicksum

from isopt.core import Clock, Floats, Ints, IsoptError
from isopt.exact._compact import CompactProblem, Cut, values_of
from isopt.models import Compact, instantiate
from isopt.solvers import LinearModel, Solver, solve_checked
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

    def instance(self, cuts: Collection[Cut], ceiling: float | None = None) -> ConcreteModel:
        """The model with these cuts. `ceiling` is as in `CompactProblem.model_data`."""
        data = self.problem.data
        classes = data.classes.tolist() or ["all"]  # a numeric target is one class
        shared = {
            "instances": range(len(data)),
            "classes": classes,
            "rows_of": {name: np.flatnonzero(data.strata == label).tolist() for label, name in enumerate(classes)},
            "k": self.problem.k,
        }
        instance = instantiate(self._formulation.model, shared | self.problem.model_data(cuts, ceiling), data.row_data)
        objectives = list(instance.component_data_objects(Objective, active=True))
        if len(objectives) != 1 or objectives[0].sense != minimize:
            raise IsoptError("A compact model needs exactly one active objective, and must minimise it.")
        if self._constraints is not None:
            instance.price_out = self._constraints()
            instance.same_rows = Constraint(instance.instances, rule=lambda m, i: m.a[i] - m.price_out.a[i] == 0)
        return instance

    @cached_property
    def constant(self) -> float:
        """The objective's constant, which only an extended model can have."""
        return LinearModel.of(self.instance([])).constant if self.is_extended else 0.0

    def terms(self, rows: Ints) -> Floats | None:
        """The terms of the objective without its constant, or None if these rows break a constraint.

        The user's own variables take their best values, which are checked against every constraint.
        """
        if not 0 < len(rows) <= self.problem.k or np.isinf(own := self.problem.terms(rows)).any():
            return None
        if not self.is_custom:
            return own
        kept = self.problem.neighbours.mask(rows)
        instance = self.instance(self.problem.cuts_at(kept.astype(float), None) if self.is_extended else [])
        instance.these_rows = Constraint(instance.instances, rule=lambda m, i: m.a[i] == int(kept[i]))
        if not self.is_extended:
            objective_in(instance).expr = 0
        model = LinearModel.of(instance)
        x = self._solved(model, SOLVER_SECONDS)
        if x is None:
            return None
        return model.form.costs * x if self.is_extended else own

    def nearest_feasible(self, gains: Floats, seconds: float | None) -> Ints:
        """The rows of greatest gain that satisfy the user's constraints, or none."""
        instance = self.instance([])
        objective_in(instance).expr = quicksum(-gain * instance.a[i] for i, gain in enumerate(gains.tolist()))
        model = LinearModel.of(instance)
        if (x := self._solved(model, seconds)) is not None:
            model.load(x)
        return np.flatnonzero(values_of(instance.a) > 0.5)

    def _solved(self, model: LinearModel, seconds: float | None) -> Floats | None:
        """These solves have their own time, since a search that has run out must still check its rows."""
        clock = Clock(seconds)
        x = solve_checked(self.solver, model.form, clock, model=model).x
        if clock.reason == "interrupted":
            raise KeyboardInterrupt
        return x


def objective_in(instance: ConcreteModel) -> Any:
    return next(instance.component_data_objects(Objective, active=True))
