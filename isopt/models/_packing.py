"""The packing master: Bennette's RMP1, equations (14)-(16), or (4)-(6) with binary x.

max  sum_j c_j x_j
s.t. sum_{j: i in S_j} x_j <= 1    for each training row i    (dual pi_i)
     x >= 0
"""

from collections import defaultdict
from typing import Any

from pyomo.core import Constraint, Set, quicksum

from isopt.models._formulations import Master
from isopt.models._master import master_model


def packing_master() -> Master:
    """Choose disjoint columns."""
    model = master_model("packing")
    model.columns_with = Set(model.instances, initialize=_columns_with)

    @model.Constraint(model.instances)
    def used_at_most_once(m: Any, i: int) -> Any:
        return quicksum(m.x[j] for j in m.columns_with[i]) <= 1 if m.columns_with[i] else Constraint.Skip

    return Master(
        model,
        coefficients=lambda columns, row_data: {"used_at_most_once": columns.matrix()},
        search_only=("used_at_most_once",),
        admit_all=False,
    )


def _columns_with(m: Any) -> dict[int, list[int]]:
    holders = defaultdict(list)
    for j in m.columns:
        for i in m.members[j]:
            holders[i].append(j)
    return {i: holders[i] for i in m.instances}
