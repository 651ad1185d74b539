"""The budget master: the best-column master with a price on size.

max  sum_j (c_j - f |S_j|) x_j
s.t. sum_j x_j       <= 1    (dual pi)
     sum_j |S_j| x_j <= B    (dual mu: the score that one more row buys)
     x >= 0
"""

from dataclasses import replace
from typing import Any

from pyomo.core import Param, PositiveReals, quicksum

from isopt.models._best_column import best_column_master
from isopt.models._formulations import Master


def budget_master(*, members: bool = True) -> Master:
    """Choose one column within a budget of rows. `members` is as in `master_model`."""
    master = best_column_master(members=members)
    model = master.model
    model.name = "budget"
    model.budget = Param(within=PositiveReals)

    @model.Constraint()
    def within_budget(m: Any) -> Any:
        return quicksum(m.size[j] * m.x[j] for j in m.columns) <= m.budget

    master = master.with_coefficients(lambda columns, row_data: {"within_budget": columns.sizes})
    return replace(master, search_only=("one_column", "within_budget"))  # `max_size` binds the final union
