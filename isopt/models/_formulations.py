"""The kinds of formulation. The built-in ones and the user's are the same kinds of object."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import cloudpickle
import pandas as pd
from pyomo.core import AbstractModel

from isopt.data import Columns

Coefficients = Callable[[Columns, pd.DataFrame], Mapping[str, Any]]


class _Formulation:
    """Pyomo rules are local functions, which plain pickle refuses. Solving never changes a formulation."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), cloudpickle.dumps(vars(self)))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _unpickle(kind: type, fields: bytes) -> Any:
    return kind(**cloudpickle.loads(fields))


@dataclass(frozen=True)
class Reweighting:
    """Says of a master that one constraint is on the accuracy in parts of the rows, so that its duals weight them.

    The model declares a set `parts`, and `credit = Param(parts, within=Any)`. Then `credit[g]` is a dict from each
    column to its accuracy on part g, without the zeros.

    Parameters
    ----------
    constraint
        The name of the constraint, which is indexed by `parts` and reads `... - sum_j credit[g][j] x[j] <= ...`.
    parts
        A function of `(row_data, y)` that names each training row's part.
    is_committee
        Whether the fractional optimum is the aim. It then comes back as `committee_`, beside the best-scoring column.
    """

    constraint: str
    parts: Callable[[pd.DataFrame, Any], Any]
    is_committee: bool = False


@dataclass(frozen=True, eq=False)
class Master(_Formulation):
    """A master problem: which columns to choose.

    Parameters
    ----------
    model
        An abstract model that starts from `master_model()`.
    coefficients
        A function of `(columns, row_data)` that gives any columns' coefficients in each constraint, by the
        constraint's name: a vector for a single constraint, and for an indexed one a dense or sparse matrix
        with a line per column and an entry per index. The driver prices columns with them.
    search_only
        Constraints that steer the search but do not bind the final combination of columns.
    admit_all
        Whether every improving column of a pool enters, or only the best.
    permanent_cuts
        Whether a column that failed to improve can never improve later, so that its cut may stay.
    reweighting
        A `Reweighting`, if the duals of a constraint are weights on the reference rows.
    """

    model: AbstractModel
    coefficients: Coefficients
    search_only: tuple[str, ...] = ()
    admit_all: bool = True
    permanent_cuts: bool = False
    reweighting: Reweighting | None = None

    def with_coefficients(self, more: Coefficients) -> Master:
        """This master with the coefficients of constraints that you added to its model."""

        def coefficients(columns: Columns, row_data: pd.DataFrame) -> Mapping[str, Any]:
            return {**self.coefficients(columns, row_data), **more(columns, row_data)}

        return replace(self, coefficients=coefficients, permanent_cuts=False)


@dataclass(frozen=True, eq=False)
class PriceOut(_Formulation):
    """A price-out problem: which rows to put in the next column.

    Parameters
    ----------
    model
        An abstract model that starts from `price_out_problem().model`.
    column_only
        Added constraints that bind each column but not the final selection. All others bind both.
    """

    model: AbstractModel
    column_only: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Compact(_Formulation):
    """An integer program over all rows at once, for `ExactSelector`. `model.a[i]` is 1 when row i is kept.

    Parameters
    ----------
    model
        The abstract model of `medoids()`, `cover()`, `consistent()` or `nearest_neighbor()`, with any constraints,
        variables and objective terms that you added.
    name
        Which of the four it is.
    """

    model: AbstractModel
    name: str
