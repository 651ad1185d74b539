"""Filling an abstract model with a round's data and the user's per-row facts."""

from typing import Any

import numpy as np
import pandas as pd
from pyomo.common.log import LoggingIntercept
from pyomo.core import AbstractModel, ConcreteModel, Constraint, ConstraintList, Param
from pyomo.core.base.initializer import InitializerBase

from isopt.core import InfeasibleError, IsoptError
from isopt.solvers import one_at_a_time


@one_at_a_time
def instantiate(model: AbstractModel, data: dict[str, Any], row_data: pd.DataFrame) -> ConcreteModel:
    """An instance with those entries of `data` that the model declares. A dict is indexed, the rest is not.

    Any further parameter that is indexed by `instances` alone takes the column of `row_data` with its name.
    """
    filled = {
        name: value if isinstance(value, dict) else {None: value}
        for name, value in data.items()
        if model.component(name) is not None
    }
    for parameter in model.component_objects(Param):
        name = parameter.name
        if name in filled or parameter.index_set() is not model.component("instances"):
            continue
        if name in row_data:
            rows = list(data.get("instances", range(len(row_data))))
            cells = row_data[name].iloc[rows]
            if cells.isna().any():
                raise IsoptError(f"The column {name!r} of row_data has missing values: fill them in.")
            filled[name] = dict(zip(rows, cells.tolist(), strict=True))
        elif parameter._rule is None and parameter.default() is Param.NoValue:  # noqa: SLF001
            raise IsoptError(f"The formulation needs {name!r} for each row: pass row_data with such a column.")
    try:
        with LoggingIntercept(module="pyomo.core"):  # it would log the error before raising it
            return _built(model, {None: filled})
    except InfeasibleError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise IsoptError(f"The model {model.name} cannot be built ({cause}): mend the formulation.") from error


def _built(model: AbstractModel, data: dict[None, Any]) -> ConcreteModel:
    """Pyomo refuses a rule that gives a plain True or False, as one does whose sum has no row in a fold."""
    try:
        return model.create_instance(data)
    except ValueError:
        lenient = model.clone()
        for constraint in lenient.component_objects(Constraint):
            if constraint.rule is not None and not isinstance(constraint, ConstraintList):
                constraint._rule = _LenientRule(constraint.name, constraint.rule)  # noqa: SLF001
        return lenient.create_instance(data)


class _LenientRule(InitializerBase):
    """A constraint's rule, for which True is no constraint and False cannot be met."""

    __slots__ = ("_name", "_rule")

    def __init__(self, name: str, rule: InitializerBase) -> None:
        self._name = name
        self._rule = rule

    def contains_indices(self) -> bool:
        return self._rule.contains_indices()

    def indices(self) -> Any:
        return self._rule.indices()

    def __call__(self, model: ConcreteModel, index: Any) -> Any:
        relation = self._rule(model, index)
        if not isinstance(relation, bool | np.bool_):
            return relation
        if relation:
            return Constraint.Skip
        name = self._name if index is None else f"{self._name}[{index}]"
        raise InfeasibleError(
            f"The constraint {name} cannot hold, since none of these rows takes part in it: "
            "relax it, or give more rows of the kind that it asks for."
        )
