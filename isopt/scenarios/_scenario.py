"""One scenario: from the user's Pyomo model to a matrix."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import Block, Constraint, Objective, Suffix, Var
from pyomo.core.base.component import ActiveComponent
from pyomo.gdp import Disjunct

from isopt.core import Bools, IsoptError, some
from isopt.solvers import ParametricProgram, linear_rows, linear_terms, one_at_a_time

Build = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True, eq=False)
class Scenario:
    """A scenario as a linear program that minimises. Its first columns are the shared variables.

    Attributes
    ----------
    shared, is_integer
        The name of each shared variable, such as "size[solar]", and whether it must be whole.
    sense
        1 if the user's model minimises, and -1 if it maximises: its objective is `sense * (costs @ z + constant)`.
    """

    label: Hashable
    program: ParametricProgram
    constant: float
    shared: tuple[str, ...]
    is_integer: Bools
    sense: int

    def __str__(self) -> str:
        return f"scenario {quoted(self.label)}"


def quoted(label: Hashable) -> str:
    """A scenario's label as a message shows it."""
    return repr(label) if isinstance(label, str) else str(label)


def listed(labels: Sequence[Hashable], most: int = 12) -> str:
    """Some scenarios' labels as a message shows them."""
    return some(labels, most, quoted)


@one_at_a_time
def build_scenario(build: Build, shared: Sequence[str], label: Hashable, rows: pd.DataFrame) -> Scenario:
    """Call the user's builder, and read its model."""
    model = built_model(build, label, rows)
    try:
        return read_model(model, shared, label)[0]
    except ValueError as error:  # Pyomo raises it too, as for a parameter that has no value.
        raise IsoptError(f"In scenario {quoted(label)}: {_first_line(error)}.") from None


def built_model(build: Build, label: Hashable, rows: pd.DataFrame) -> Any:
    """The concrete model that the builder returns for these rows."""
    try:
        model = build(rows.copy())
    except Exception as error:
        cause = f"{type(error).__name__}: {_first_line(error)}"
        raise IsoptError(f"build fails on scenario {quoted(label)} ({cause}): mend it, or those rows.") from error
    if not (isinstance(model, Block) and model.is_constructed()):
        found = "None" if model is None else f"an object of type {type(model).__name__}"
        raise IsoptError(f"build returns {found} for scenario {quoted(label)}: return a Pyomo ConcreteModel.")
    return model


def read_model(model: Any, shared: Sequence[str], label: Hashable) -> tuple[Scenario, list[Any]]:
    """The model as a scenario, and the Pyomo variable of each of its columns."""
    _refuse_other_constraints(model)
    decided_first = _shared_variables(model, shared)
    objective = _only_objective(model)
    terms = linear_terms(objective.expr, objective)
    constraints = list(model.component_data_objects(Constraint, active=True))
    rows = linear_rows(constraints, first=[*decided_first.values(), *terms.linear_vars])
    _refuse_discrete(rows.variables, len(decided_first))

    sense = int(objective.sense)
    cost_of = dict(zip(map(id, terms.linear_vars), terms.linear_coefs, strict=True))
    costs = sense * np.array([cost_of.get(id(variable), 0.0) for variable in rows.variables], dtype=float)
    bounds = [(variable.value, variable.value) if variable.fixed else variable.bounds for variable in rows.variables]
    lower = np.array([-np.inf if least is None else least for least, _ in bounds], dtype=float)
    upper = np.array([np.inf if most is None else most for _, most in bounds], dtype=float)
    coefficients = np.concatenate([costs, rows.matrix.data, [terms.constant]])
    if not np.isfinite(coefficients).all() or np.isnan(np.concatenate([rows.lower, rows.upper, lower, upper])).any():
        raise IsoptError("the model holds a missing (NaN) or infinite number; fill the gaps in that scenario's rows")

    program = ParametricProgram(costs, rows.matrix, rows.lower, rows.upper, lower, upper)
    is_integer = np.array([variable.is_integer() for variable in decided_first.values()])
    return Scenario(label, program, sense * terms.constant, tuple(decided_first), is_integer, sense), rows.variables


def check_alike(scenarios: Sequence[Scenario]) -> None:
    """All scenarios must agree on the sense of the objective, and on the shared variables."""
    first = scenarios[0]
    for other in scenarios:
        if other.sense != first.sense:
            raise IsoptError(f"One of {first} and {other} minimises, and the other maximises: give all one sense.")
        for having, lacking in ((first, other), (other, first)):
            if missing := set(having.shared) - set(lacking.shared):
                raise IsoptError(
                    f"The model of {lacking} lacks the shared variable {min(missing)!r}, which {having} has: "
                    "declare the same shared variables in all."
                )
        if (differs := other.is_integer != first.is_integer).any():
            name = first.shared[differs.argmax()]
            raise IsoptError(f"{name!r} is integer in only one of {first} and {other}: give it one domain in all.")


def _shared_variables(model: Any, shared: Sequence[str]) -> dict[str, Any]:
    """The shared variables by name. They are sorted, since scenarios may declare them in different orders."""
    variables = {}
    for name in shared:
        component = model.find_component(name)
        if getattr(component, "ctype", None) is not Var:
            declared = ", ".join(repr(variable.name) for variable in model.component_objects(Var)) or "none"
            raise IsoptError(f"the model has no Var {name!r} (it has {declared}); declare it, or correct shared")
        for variable in component.values() if component.is_indexed() else [component]:
            variables[variable.name] = variable
    if not variables:
        raise IsoptError("the shared variables have no members; index them by a set that is not empty")
    return dict(sorted(variables.items()))


def _only_objective(model: Any) -> Any:
    objectives = list(model.component_data_objects(Objective, active=True))
    if len(objectives) != 1:
        raise IsoptError(f"the model has {len(objectives) or 'no'} active objectives; give it exactly one objective")
    return objectives[0]


def _refuse_other_constraints(model: Any) -> None:
    """Special ordered sets, disjunctions and the like are not rows of a matrix, and must not be silently left out."""
    for component in model.component_objects(active=True):
        kind = component.ctype
        is_readable = issubclass(kind, Block | Constraint | Objective | Suffix) and kind is not Disjunct
        if isinstance(component, ActiveComponent) and not is_readable:
            raise IsoptError(f"{component.name!r} is a {kind.__name__}; rewrite it as linear constraints")


def _refuse_discrete(variables: Sequence[Any], n_shared: int) -> None:
    for position, variable in enumerate(variables):
        if variable.is_continuous():
            continue
        if position >= n_shared:
            raise IsoptError(
                f"{variable.name!r} is integer but not shared, and costs have slopes only if the second stage is "
                "continuous; relax it, or name it in shared"
            )
        if not variable.is_integer():
            raise IsoptError(f"the domain of {variable.name!r} has gaps; make it an interval of reals or of integers")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
