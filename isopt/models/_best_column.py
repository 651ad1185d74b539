"""The two masters that choose one column.

The best-column master is Bennette's RMP2, equations (25)-(27), or (7)-(9) with binary x.

max  sum_j c_j x_j
s.t. sum_j x_j <= 1    (dual pi: the best score so far)
     x >= 0

The budget master adds a limit on the size, and a fee f for each row:

max  sum_j (c_j - f |S_j|) x_j
s.t. sum_j x_j       <= 1    (dual pi)
     sum_j |S_j| x_j <= B    (dual mu: the score that one more row buys)
     x >= 0
"""

from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core import Param, PositiveReals, quicksum

from isopt.models._formulations import Master
from isopt.models._master import master_model


def best_column_master(*, members: bool = True) -> Master:
    """Choose one column. `members` is as in `master_model`."""
    model = master_model("best_column", members=members)

    @model.Constraint()
    def one_column(m: Any) -> Any:
        return quicksum(m.x[j] for j in m.columns) <= 1

    return Master(
        model,
        coefficients=lambda columns, row_data: {"one_column": np.ones(len(columns))},
        search_only=("one_column",),
        permanent_cuts=True,
    )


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
