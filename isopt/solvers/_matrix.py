"""Linear Pyomo expressions as a sparse matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.repn import generate_standard_repn
from scipy import sparse

from isopt.core import Floats, IsoptError


@dataclass(frozen=True)
class LinearRows:
    """`lower <= matrix @ variables <= upper`. Fixed variables count as constants."""

    matrix: sparse.csr_array
    lower: Floats
    upper: Floats
    variables: list[Any]


def linear_rows(constraints: Sequence[Any], first: Iterable[Any] = ()) -> LinearRows:
    """The constraints over the variables `first`, followed by any others that occur in them."""
    variables = {id(variable): variable for variable in first}
    positions = {key: position for position, key in enumerate(variables)}
    values: list[float] = []
    indices: list[int] = []
    starts, bounds = [0], np.empty((2, len(constraints)))
    for number, constraint in enumerate(constraints):
        terms = linear_terms(constraint.body, constraint)
        for variable in terms.linear_vars:
            variables[id(variable)] = variable
            indices.append(positions.setdefault(id(variable), len(positions)))
        values.extend(terms.linear_coefs)
        starts.append(len(values))
        bounds[:, number] = np.subtract(limits(constraint.lb, constraint.ub), terms.constant)
    shape = len(constraints), len(variables)
    matrix = sparse.csr_array((np.array(values, dtype=float), np.array(indices, dtype=int), starts), shape=shape)
    return LinearRows(matrix, bounds[0], bounds[1], list(variables.values()))


def linear_terms(expression: Any, owner: Any) -> Any:
    terms = generate_standard_repn(expression, quadratic=False)
    if not terms.is_linear():
        raise IsoptError(f"{owner.name!r} is not linear: rewrite it with linear terms and, if needed, new variables.")
    return terms


def limits(lower: float | None, upper: float | None) -> tuple[float, float]:
    return -np.inf if lower is None else lower, np.inf if upper is None else upper
