"""The master of weighted rows: shares x of a few rows that give the whole table's totals.

A column j is one row, or one group of rows, and f_sj is what it adds to the total s.

    min  sum_s penalty_s (under_s + over_s)
    s.t. sum_j f_sj x_j + under_s - over_s = t_s    for each total s    (dual u_s)
         x, under, over >= 0

Pricing is exact: a row's reduced cost is -sum_s u_s f_sj, so one product of the table with the duals prices all rows.
The table's own shares need no slack, so the optimum is 0. A vertex has no more rows than there are independent
totals (Carathéodory's theorem).

Calibration, as in survey sampling, takes rows that are already chosen. It moves their shares as little as it can from
preferred ones p, to meet the same totals within bounds.

    min  sum_s penalty_s (under_s + over_s) + sum_j (up_j + down_j)
    s.t. the totals, as above
         x_j = p_j + up_j - down_j    for each row j
         least <= x_j <= most,  up, down >= 0
"""

from typing import Any

from pyomo.core import AbstractModel, NonNegativeReals, Param, Set, Var, quicksum
from pyomo.core import Any as Anything
from pyomo.core.expr import LinearExpression


def totals_master() -> AbstractModel:
    """Weight rows so that they meet given totals."""
    model = AbstractModel(name="totals_master")
    model.columns = Set()
    model.totals = Set()
    model.t = Param(model.totals)
    model.f = Param(model.totals, within=Anything)  # a dict from each column to its coefficient, without the zeros
    model.penalty = Param(model.totals)

    model.x = Var(model.columns, domain=NonNegativeReals)
    model.under = Var(model.totals, domain=NonNegativeReals)
    model.over = Var(model.totals, domain=NonNegativeReals)

    @model.Objective()
    def total_error(m: Any) -> Any:
        return quicksum(m.penalty[s] * (m.under[s] + m.over[s]) for s in m.totals)

    @model.Constraint(model.totals)
    def met(m: Any, s: int) -> Any:
        kept_total = LinearExpression(linear_coefs=list(m.f[s].values()), linear_vars=[m.x[j] for j in m.f[s]])
        return kept_total + m.under[s] - m.over[s] == m.t[s]

    return model


def calibration_model() -> AbstractModel:
    """Move the shares of chosen rows as little as it takes to meet given totals within bounds."""
    model = totals_master()
    model.p = Param(model.columns)
    model.least = Param()
    model.most = Param()

    model.up = Var(model.columns, domain=NonNegativeReals)
    model.down = Var(model.columns, domain=NonNegativeReals)

    del model.total_error

    @model.Objective()
    def error_and_movement(m: Any) -> Any:
        error = quicksum(m.penalty[s] * (m.under[s] + m.over[s]) for s in m.totals)
        return error + quicksum(m.up[j] + m.down[j] for j in m.columns)

    @model.Constraint(model.columns)
    def moved(m: Any, j: int) -> Any:
        return m.x[j] == m.p[j] + m.up[j] - m.down[j]

    @model.Constraint(model.columns)
    def bounded(m: Any, j: int) -> Any:
        return m.least, m.x[j], m.most

    return model
