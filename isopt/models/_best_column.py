"""The best-column master: Bennette's RMP2, equations (25)-(27), or (7)-(9) with binary x.

max  sum_j c_j x_j
s.t. sum_j x_j <= 1    (dual pi: the best score so far)
     x >= 0
"""

from typing import Any

import numpy as np
from pyomo.core import quicksum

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
