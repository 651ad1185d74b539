"""What a user's constraints do to a selection: which of them conflict, which bind, and what each one costs.

Every selector uses these functions. They take constraints as a mapping from the user's names to Pyomo components.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pyomo.core import AbstractModel, BuildAction, ConcreteModel, Constraint, Objective

from isopt.core import Clock, InfeasibleError
from isopt.models import Compact, Master, PriceOut
from isopt.solvers import MatrixModel, Solver, UnboundedError, linear_rows, solve_checked

TOLERANCE = 1e-7  # by which a constraint may be broken
_CONFLICT_SECONDS = 30.0  # for all the solves that narrow a conflict down
_HUGE = 1e30  # stands in for an infinite bound, which cannot be multiplied by 0


def added_constraints(instance: ConcreteModel, own: Collection[str]) -> dict[str, Constraint]:
    """An instance's active constraints by name, apart from isopt's `own`."""
    components = instance.component_objects(Constraint, active=True)
    named = {component.getname(fully_qualified=True, relative_to=instance): component for component in components}
    return {name: component for name, component in named.items() if name not in own}


def conflict_error(
    instance: ConcreteModel,
    solver: Solver,
    constraints: Mapping[str, Constraint],
    settings: Mapping[str, Constraint] | None = None,
    subject: str = "No selection",
) -> InfeasibleError:
    """The error that names an irreducible conflict in an infeasible instance, which is of no use afterwards.

    This is the deletion filter: each constraint is switched off in turn, and stays off if the rest still conflict.
    `settings` are isopt's own constraints, under labels such as "max_size=5". They are tried first, so that the user's
    constraints are blamed alone where they can be. Any other constraint stays in force. A constraint whose solve runs
    out of time stays in the conflict, which is then true but may be reducible.
    """
    replace_objective(instance, 0)
    clock = Clock(_CONFLICT_SECONDS)

    def can_spare(rows: Sequence[Any]) -> bool:
        """Switch these rows off, and on again unless the rest is still infeasible."""
        for row in rows:
            row.deactivate()
        if _is_infeasible(instance, solver, Clock(clock.solver_limit(_CONFLICT_SECONDS / 6))):
            return True
        for row in rows:
            row.activate()
        return False

    labels = [label for label, component in (settings or {}).items() if not can_spare(_active_rows(component))]
    needed = {name: component for name, component in constraints.items() if not can_spare(_active_rows(component))}
    culprits = [repr(_narrowed(name, component, can_spare)) for name, component in needed.items()] + labels
    if not culprits:
        return InfeasibleError(f"{subject} lies within the bounds of the model's variables: relax them.")
    if len(culprits) == 1:
        return InfeasibleError(f"{subject} satisfies {'the constraint ' * len(needed)}{culprits[0]}: relax it.")
    return InfeasibleError(f"{subject} satisfies the constraints {_listed(culprits)} together: relax one of them.")


def _is_infeasible(instance: ConcreteModel, solver: Solver, clock: Clock) -> bool:
    """The solve is scaled, or a constraint with tiny coefficients would be lost in the solver's tolerance."""
    model = MatrixModel.of(instance)
    outcome = solve_checked(solver, model.form, clock, model=model).outcome
    if clock.reason == "interrupted":
        raise KeyboardInterrupt
    return outcome == "infeasible"


def _narrowed(name: str, component: Constraint, can_spare: Callable[[Sequence[Any]], bool]) -> str:
    """The constraint's name, with an index if bisection finds one that keeps the conflict alive alone."""
    rows = _active_rows(component)
    while len(rows) > 1:
        first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        if can_spare(second):
            rows = first
        elif can_spare(first):
            rows = second
        else:
            return name
    return name + rows[0].local_name.removeprefix(component.local_name)


def replace_objective(instance: ConcreteModel, to_minimise: Any) -> None:
    for objective in instance.component_data_objects(Objective, active=True):
        objective.deactivate()
    instance.isopt_objective = Objective(expr=to_minimise)


class Slack(NamedTuple):
    """The least room that any index of a constraint has left, and whether some index has none for a typical row."""

    least: float
    binds: bool


def slacks_of(constraints: Mapping[str, Constraint], rows_per_variable: float = 1.0) -> dict[str, Slack]:
    """Each constraint's slack at the present values of its variables, which should not be fixed.

    An integer variable stands for one row, unless it stands for a column of `rows_per_variable` rows.
    """
    return {name: _slack(component, rows_per_variable) for name, component in constraints.items()}


def _slack(component: Constraint, rows_per_variable: float) -> Slack:
    """Whole rows rarely use a limit up, so a side binds if its slack is less than the mean coefficient of a row.

    A side that no values within the variables' bounds could break, such as `a[i] >= 0`, never binds.
    """
    rows = linear_rows(_active_rows(component))
    matrix = rows.matrix
    activity = matrix @ np.array([variable.value or 0.0 for variable in rows.variables])
    slacks = np.array([activity - rows.lower, rows.upper - activity])

    lowest = np.array([-_HUGE if variable.lb is None else variable.lb for variable in rows.variables], float)
    highest = np.array([_HUGE if variable.ub is None else variable.ub for variable in rows.variables], float)
    positive, negative = matrix.maximum(0), matrix.minimum(0)
    can_fall_short = positive @ lowest + negative @ highest < rows.lower - TOLERANCE
    can_exceed = positive @ highest + negative @ lowest > rows.upper + TOLERANCE

    is_integer = np.array([variable.is_integer() for variable in rows.variables], float)
    step = abs(matrix) @ is_integer / np.maximum((matrix != 0) @ is_integer, 1) / rows_per_variable
    is_tight = slacks < np.maximum(step * (1 - 1e-6), TOLERANCE)
    binds = (is_tight & [can_fall_short, can_exceed]).any()
    return Slack(round(float(slacks.min(initial=math.inf)), 7) + 0.0, bool(binds))  # adding 0 turns -0 into 0


def binding_constraints(slacks: Mapping[str, Slack]) -> tuple[str, ...]:
    return tuple(name for name, slack in slacks.items() if slack.binds)


def binding_sentence(names: Sequence[str]) -> str:
    """A summary's sentence on the constraints that bind, which is empty if none does."""
    if not names:
        return ""
    listed = _listed([repr(name) for name in names])
    return f"The constraint {listed} binds." if len(names) == 1 else f"The constraints {listed} bind."


class Gain(NamedTuple):
    """By how much the objective improves without a constraint, and whether both optima behind that are proven."""

    amount: float
    is_proven: bool = False


def constraint_costs(slacks: Mapping[str, Slack], gain_without: Callable[[str], Gain]) -> pd.DataFrame:
    """A selector's `constraint_costs_`, from a function that solves again without the named constraint.

    No cost is negative, since the selection in hand stays feasible. It is NaN for a constraint without which a model
    is unbounded. The columns are headed "proven" or "estimated".
    """
    gains = []
    for name in slacks:
        try:
            gains.append(gain_without(name))
        except UnboundedError:
            gains.append(Gain(math.nan))
    costs = pd.DataFrame(
        {"slack": [slack.least for slack in slacks.values()], "cost": np.maximum([gain.amount for gain in gains], 0)},
        index=pd.Index(list(slacks), name="constraint"),
    )
    return costs.rename_axis(columns="proven" if all(gain.is_proven for gain in gains) else "estimated")


def without_constraint(formulation: Any, name: str) -> Any:
    """A copy of a `PriceOut`, `Master` or `Compact` with this constraint switched off, if it has it.

    A built-in formulation's name, or None, comes back as it is.
    """
    if isinstance(formulation, AbstractModel):
        return _switched_off(formulation, name)
    if isinstance(formulation, PriceOut):
        column_only = tuple(other for other in formulation.column_only if other != name)
        return replace(formulation, model=_switched_off(formulation.model, name), column_only=column_only)
    if isinstance(formulation, Compact):
        return replace(formulation, model=_switched_off(formulation.model, name))
    if isinstance(formulation, Master) and name not in formulation.search_only:

        def coefficients(*arguments: Any) -> dict[str, Any]:
            return {other: matrix for other, matrix in formulation.coefficients(*arguments).items() if other != name}

        return replace(formulation, model=_switched_off(formulation.model, name), coefficients=coefficients)
    return formulation


def _switched_off(model: AbstractModel, name: str) -> AbstractModel:
    """The constraint is built and then deactivated, since the model's other rules may refer to it."""

    def switch_off(instance: ConcreteModel) -> None:
        if isinstance(component := instance.find_component(name), Constraint):
            component.deactivate()

    relaxed = model.clone()
    relaxed.add_component(f"isopt_without_{name}", BuildAction(rule=switch_off))
    return relaxed


def _active_rows(component: Constraint) -> list[Any]:
    return [row for row in component.values() if row.active]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
