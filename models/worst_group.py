"""The best accuracy on the worst of the groups in the column `group` of row_data.

    max  t + epsilon sum_j c_j x_j
    s.t. t - sum_j credit_gj x_j <= 0    for each group g    (dual w_g)
         sum_j x_j <= 1
         x >= 0

credit_gj is the accuracy of column j's model on group g, and the small epsilon prefers the best of equals. A column's
reduced cost is its accuracy when each group weighs w_g, less a constant. The rows that come back are the single
column with the best objective.
"""

from dataclasses import replace
from typing import Any

import pyomo.environ as pyo

from isopt.models import Master, Reweighting, best_column_master


def worst_group(epsilon: float = 0.1) -> Master:
    master = best_column_master(members=False)
    model = master.model
    model.parts = pyo.Set()
    model.credit = pyo.Param(model.parts, within=pyo.Any)
    model.t = pyo.Var()
    model.del_component(model.total_score)

    @model.Objective(sense=pyo.maximize)
    def worst_accuracy(m: Any) -> Any:
        return m.t + epsilon * pyo.quicksum(m.score[j] * m.x[j] for j in m.columns)

    @model.Constraint(model.parts)
    def no_worse(m: Any, g: int) -> Any:
        return m.t - pyo.quicksum(credit * m.x[j] for j, credit in m.credit[g].items()) <= 0

    by_group = Reweighting("no_worse", parts=lambda row_data, y: row_data["group"])
    return replace(master, reweighting=by_group, permanent_cuts=False)


master = worst_group()
