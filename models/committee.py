"""A committee of small models (LPBoost, Demiriz et al., 2002). It comes back as the selector's `committee_`.

    max  rho - 1/(nu n) sum_r slack_r
    s.t. rho - slack_r - sum_j credit_rj x_j <= 0    for each reference row r    (dual w_r)
         sum_j x_j = 1
         x, slack >= 0

credit_rj is 1 if column j's model gets row r right, so the sum is the share of the vote for r's class. The objective
is that share's mean over the hardest nu of the n rows. A column's reduced cost is its accuracy under the weights w,
less a constant. `max_size` bounds each member, and `max_rounds` how many are found.

Set nu a little under twice a single model's error rate. Far above that, one model does as well as any vote.
"""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from isopt.models import Master, Reweighting, master_model


def committee(nu: float = 0.4) -> Master:
    model = master_model("committee", members=False)
    model.parts = pyo.Set()
    model.credit = pyo.Param(model.parts, within=pyo.Any)
    model.rho = pyo.Var()
    model.slack = pyo.Var(model.parts, domain=pyo.NonNegativeReals)
    model.del_component(model.total_score)

    @model.Objective(sense=pyo.maximize)
    def soft_margin(m: Any) -> Any:
        return m.rho - pyo.quicksum(m.slack[r] / (nu * len(m.parts)) for r in m.parts)

    @model.Constraint(model.parts)
    def margin(m: Any, r: int) -> Any:
        return m.rho - m.slack[r] - pyo.quicksum(credit * m.x[j] for j, credit in m.credit[r].items()) <= 0

    @model.Constraint()
    def one_vote(m: Any) -> Any:
        return pyo.quicksum(m.x.values()) == 1

    return Master(
        model,
        coefficients=lambda columns, row_data: {"one_vote": np.ones(len(columns))},
        search_only=("margin", "one_vote"),
        admit_all=False,
        reweighting=Reweighting("margin", parts=lambda row_data, y: np.arange(len(y)), is_committee=True),
    )


master = committee()
