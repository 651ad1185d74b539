"""A compact problem as Pyomo instances, with whatever the user added to it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pyomo.core import ConcreteModel, Constraint, Objective, Var, minimize, quicksum

from isopt import models
from isopt.core import Clock, Floats, InfeasibleError, Ints, IsoptError
from isopt.exact._compact import CompactProblem, Cut, values_of
from isopt.solvers import MatrixModel, Solver, solve_checked
from isopt.subsets import SOLVER_SECONDS, conflict_error

FORMULATIONS = {
    "medoids": models.medoids,
    "cover": models.cover,
    "consistent": models.consistent,
    "nearest-neighbor": models.nearest_neighbor,
}


class Extension(NamedTuple):
    """The user's own version of a built-in model, and the table of facts that its parameters read."""

    formulation: models.Compact
    row_data: pd.DataFrame


class CheckedRows(NamedTuple):
    """A selection that satisfies every constraint."""

    rows: Ints
    terms: Floats  # of the objective, without its constant
    instance: ConcreteModel | None  # with the values of all variables, if the user added anything


class CompactProgram:
    """Builds the instances of one formulation, and checks selections against them.

    Parameters
    ----------
    problem, name
        The formulation's data on this table, and its name.
    solver
        For the programs that check and repair a selection.
    price_out
        A function that builds a price-out instance whose constraints the rows must satisfy. It becomes the block
        `price_out` of each instance.
    extension
        The model to use in place of the built-in one.
    """

    def __init__(
        self,
        problem: CompactProblem,
        name: str,
        solver: Solver,
        price_out: Callable[[], ConcreteModel] | None = None,
        extension: Extension | None = None,
    ) -> None:
        self.problem = problem
        self.solver = solver
        self.is_extended = extension is not None
        self.is_custom = self.is_extended or price_out is not None
        self._built_in = FORMULATIONS[name]()
        self._formulation, self._row_data = extension or (self._built_in, pd.DataFrame())
        self._price_out = price_out

    def instance(self, cuts: Collection[Cut], ceiling: float | None = None) -> ConcreteModel:
        """The model with these cuts. `ceiling` is as in `CompactProblem.model_data`."""
        problem = self.problem
        classes = problem.data.classes.tolist() or ["all"]  # a numeric target is one class
        data = {
            "instances": problem.names.tolist(),
            "classes": classes,
            "rows_of": {
                name: problem.names[problem.data.strata == label].tolist() for label, name in enumerate(classes)
            },
            "k": problem.k,
        }
        instance = models.instantiate(self._formulation.model, data | problem.model_data(cuts, ceiling), self._row_data)
        objectives = list(instance.component_data_objects(Objective, active=True))
        if len(objectives) != 1 or objectives[0].sense != minimize:
            raise IsoptError("A compact model needs exactly one active objective, and must minimise it.")
        if self._price_out is not None:
            instance.price_out = self._price_out()
            absent = [i for i in instance.price_out.a if i not in instance.a]
            instance.same_rows = Constraint(instance.instances, rule=lambda m, i: m.a[i] - m.price_out.a[i] == 0)
            instance.absent_rows = Constraint(absent, rule=lambda m, i: m.price_out.a[i] == 0)
        return instance

    @cached_property
    def constant(self) -> float:
        """The objective's constant, which only an extended model can have."""
        return MatrixModel.of(self.instance([])).constant if self.is_extended else 0.0

    def check(self, rows: Ints) -> CheckedRows | None:
        """These rows with their objective, or None if they break a constraint.

        The user's own variables take their best values. Where the objective is not the user's, they are set low.
        """
        if not 0 < len(rows) <= self.problem.k or np.isinf(terms := self.problem.terms(rows)).any():
            return None
        if not self.is_custom:
            return CheckedRows(rows, terms, None)
        kept = self.problem.neighbours.mask(rows)
        instance = self.instance(self.problem.cuts_at(kept.astype(float), None) if self.is_extended else [])
        is_kept = self.problem.by_name(kept.tolist())
        instance.these_rows = Constraint(instance.instances, rule=lambda m, i: m.a[i] == int(is_kept[i]))
        if not self.is_extended:
            own = (variable for component in self.added(instance, Var).values() for variable in component.values())
            objective_in(instance).expr = quicksum(variable for variable in own if variable.lb is not None)
        model = MatrixModel.of(instance)
        if (x := self._solve(model, SOLVER_SECONDS)[0]) is None:
            return None
        return CheckedRows(rows, model.form.costs * x if self.is_extended else terms, instance)

    def instance_at(self, rows: Ints) -> ConcreteModel:
        """An instance in which these rows are kept. Nothing is solved, so no other variable has a value."""
        instance = self.instance([])
        kept = set(self.problem.names[rows].tolist())
        for block in instance.block_data_objects():
            if block is instance or block is instance.component("price_out"):
                block.a.set_values({i: int(i in kept) for i in block.a})
        return instance

    def nearest_feasible(self, gains: Floats, seconds: float | None) -> Ints:
        """The rows of greatest gain that satisfy the user's constraints, or none if the time runs out."""
        instance = self.instance([])
        by_name = self.problem.by_name(gains.tolist())
        objective_in(instance).expr = quicksum(-gain * instance.a[i] for i, gain in by_name.items())
        x, is_infeasible = self._solve(MatrixModel.of(instance), seconds)
        if is_infeasible:
            raise self.conflict([])
        return np.empty(0, np.int64) if x is None else np.flatnonzero(values_of(instance.a) > 0.5)

    def conflict(self, cuts: Collection[Cut]) -> InfeasibleError:
        """The error that names the constraints which no selection satisfies, given that these cuts prove it."""
        instance = self.instance(cuts)
        settings = {
            f"max_size={self.problem.k}": instance.component("at_most_k"),
            "the ban on rows of weight 0": instance.component("absent_rows"),
        }
        present = {
            label: component for label, component in settings.items() if component is not None and len(component)
        }
        subject = "No consistent selection" if self._built_in.name == "consistent" else "No selection"
        return conflict_error(instance, self.solver, self.added(instance, Constraint), present, subject)

    def added(self, instance: ConcreteModel, kind: type) -> dict[str, Any]:
        """The constraints or variables that the user added, by name.

        If both of the user's models have a name, then the price-out model's gets the prefix "price_out.".
        """
        own = {*self._built_in.model.component_map(), "same_rows", "absent_rows", "these_rows"}
        own |= {f"price_out.{name}" for name in ("a", *models.OWN_CONSTRAINTS)}
        found = {part.name: part for part in instance.component_objects(kind, active=True) if part.name not in own}
        short_names = {name: name.removeprefix("price_out.") for name in found}
        return {name if short in found else short: found[name] for name, short in short_names.items()}

    def _solve(self, model: MatrixModel, seconds: float | None) -> tuple[Floats | None, bool]:
        """Load a solution, and give it with whether there can be none.

        These solves have their own time, since a search that has run out must still check its rows.
        """
        clock = Clock(seconds)
        solved = solve_checked(self.solver, model.form, clock, model=model)
        if clock.reason == "interrupted":
            raise KeyboardInterrupt
        if solved.x is not None:
            model.load(solved.x)
        return solved.x, solved.outcome == "infeasible"


def objective_in(instance: ConcreteModel) -> Any:
    """The one active objective."""
    return next(instance.component_data_objects(Objective, active=True))
