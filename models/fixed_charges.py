"""Keep rows within a budget, where the rows of one environment share its fixed charge.

    a_i <= used_e            for each row i and its environment e
    sum_e F_e used_e <= B
    used binary

row_data has the columns `environment` and `size_in_gb`. An environment's charge F_e is the largest size among its rows,
and is paid once, however many of them are kept. With a benchmark's tasks as the rows, this is the disk that they need:

    isopt represent tasks.csv --max-size 50 --equal --constraints models/fixed_charges.py --output mini.csv
"""

from typing import Any

from pyomo.environ import Any as Anything
from pyomo.environ import Binary, NonNegativeReals, Param, Set, Var

from isopt.models import PriceOut, price_out_problem


def fixed_charges(budget: float) -> PriceOut:
    model = price_out_problem().model
    model.environment = Param(model.instances, within=Anything)
    model.size_in_gb = Param(model.instances, within=NonNegativeReals)
    model.environments = Set(initialize=lambda m: list(dict.fromkeys(m.environment.values())))

    @model.Param(model.environments)
    def charge(m: Any, e: Any) -> float:
        return max(m.size_in_gb[i] for i in m.instances if m.environment[i] == e)

    model.used = Var(model.environments, domain=Binary)

    @model.Constraint(model.instances)
    def needs_its_environment(m: Any, i: int) -> Any:
        return m.a[i] <= m.used[m.environment[i]]

    @model.Constraint()
    def within_budget(m: Any) -> Any:
        return sum(m.charge[e] * m.used[e] for e in m.environments) <= budget

    return PriceOut(model)


price_out = fixed_charges(5.5)
