"""Spend at most B on labels, where the column `cost` of row_data gives each row's cost.

sum_i cost_i a_i <= B
"""

from typing import Any

from pyomo.environ import NonNegativeReals, Param

from isopt.models import PriceOut, price_out_problem


def labelling_budget(budget: float) -> PriceOut:
    model = price_out_problem().model
    model.cost = Param(model.instances, within=NonNegativeReals)

    @model.Constraint()
    def within_budget(m: Any) -> Any:
        return sum(m.cost[i] * m.a[i] for i in m.instances) <= budget

    return PriceOut(model)


price_out = labelling_budget(100)
