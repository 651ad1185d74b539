"""Represent the groups in the column `group` of row_data equally, give or take d rows.

sum_{i in g} a_i - sum_{i in h} a_i <= d    for each two groups g and h
"""

from typing import Any

import pyomo.environ as pyo

from isopt.models import PriceOut, price_out_problem


def equal_groups(slack: int = 0) -> PriceOut:
    model = price_out_problem().model
    model.group = pyo.Param(model.instances, within=pyo.Any)
    model.groups = pyo.Set(initialize=lambda m: list(dict.fromkeys(m.group.values())))
    model.kept = pyo.Expression(model.groups, rule=lambda m, g: sum(m.a[i] for i in m.instances if m.group[i] == g))

    @model.Constraint(model.groups, model.groups)
    def balanced(m: Any, g: Any, h: Any) -> Any:
        return m.kept[g] - m.kept[h] <= slack if g != h else pyo.Constraint.Skip

    return PriceOut(model)


price_out = equal_groups()
