"""Filling an abstract model with a round's data and the user's per-row facts."""

from typing import Any

import pandas as pd
from pyomo.common.log import LoggingIntercept
from pyomo.core import AbstractModel, ConcreteModel, Param

from isopt._errors import IsoptError
from isopt._pyomo_lock import one_at_a_time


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
            if row_data[name].isna().any():
                raise IsoptError(f"The column {name!r} of row_data has missing values: fill them in.")
            filled[name] = dict(enumerate(row_data[name].tolist()))
        elif parameter._rule is None and parameter.default() is Param.NoValue:  # noqa: SLF001
            raise IsoptError(f"The formulation needs {name!r} for each row: pass row_data with such a column.")
    try:
        with LoggingIntercept(module="pyomo.core"):  # it would log the error before raising it
            return model.create_instance({None: filled})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise IsoptError(f"The model {model.name} cannot be built ({cause}): mend the formulation.") from error
