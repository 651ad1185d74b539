"""What a user can read of an exact search beside its rows: the assignment, their variables and their constraints."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from isopt.colgen import Certificate
from isopt.core import Ints
from isopt.subsets import Slack, binding_sentence

_WHOLE = 1e-6  # how near to 0 or 1 a solver's share must be to count as that


class Solution(NamedTuple):
    """Each row's medoid, and by name the values of the user's variables and the slacks of their constraints."""

    assignment: Ints
    variables: dict[str, pd.Series | float]
    slacks: dict[str, Slack]


@dataclass(frozen=True, eq=False)
class ConstrainedCertificate(Certificate):
    """A certificate whose summary also names the user's constraints that bind."""

    binding_constraints: tuple[str, ...]

    def summary(self) -> str:
        """What is proven, and which constraints bind."""
        return f"{super().summary()} {binding_sentence(self.binding_constraints)}"


def values_by_name(variables: Mapping[str, Any]) -> dict[str, pd.Series | float]:
    """A series for each indexed Pyomo variable, and a number for each single one. An unused variable is NaN."""
    values = {}
    for name, variable in variables.items():
        series = pd.Series(variable.extract_values(), dtype=float, name=name) + 0.0  # adding 0 turns -0 into 0
        values[name] = series if variable.is_indexed() else float(series.iloc[0])
    return values


def assignment_in(variables: Mapping[str, pd.Series | float], rows: Ints, kept: Ints) -> Ints | None:
    """Each row's medoid by the first of the user's variables that is an assignment, or None if none is.

    Such a variable is indexed by pairs of rows, in either order, and shares each row out wholly among the kept rows.
    A row that it splits between medoids gets -1.
    """
    for values in variables.values():
        if not isinstance(values, pd.Series) or values.index.nlevels != 2:
            continue
        used = values[values.abs() > _WHOLE]
        for level in (0, 1):
            served, medoids = used.index.get_level_values(level), used.index.get_level_values(1 - level)
            is_on_rows = set(served) == set(rows) and set(medoids) <= set(kept) <= set(values.index.unique(1 - level))
            if is_on_rows and (used > 0).all() and np.allclose(used.groupby(level=level).sum(), 1, atol=100 * _WHOLE):
                is_whole = used.to_numpy() > 1 - 100 * _WHOLE
                return pd.Series(medoids[is_whole], served[is_whole]).reindex(rows, fill_value=-1).to_numpy(np.int64)
    return None
