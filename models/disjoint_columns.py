"""A master that picks at most p disjoint columns: the packing master with one more row.

    sum_j x_j <= p    (dual sigma)

A column's reduced cost becomes c_j - sum_{i in S_j} pi_i - sigma.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from isopt.models import Master, packing_master


def disjoint_columns(p: int) -> Master:
    packing = packing_master()

    @packing.model.Constraint()
    def at_most_p(m: Any) -> Any:
        return sum(m.x[j] for j in m.columns) <= p

    extended = packing.with_coefficients(lambda columns, row_data: {"at_most_p": np.ones(len(columns))})
    return replace(extended, search_only=())  # the final combination's columns must be disjoint too


master = disjoint_columns(3)
