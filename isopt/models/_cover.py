"""Cover: Bien and Tibshirani's (2011) prize-collecting set cover.

A kept row j is the centre of a ball, which holds the rows nearer to it than the radius. Balls should hold the rows of
their own class and few others. A fee of 1/n for each of them makes the smallest of equal covers the best.

    min  sum_i w_i uncovered_i + sum_j (fee + strays_j) a_j
    s.t. uncovered_i + sum_{j of i's class: i in ball j} a_j >= 1    for each row i
         1 <= sum_j a_j <= k
         a binary, uncovered >= 0

Here strays_j is the weight of the other classes' rows in ball j.
"""

from typing import Any

from pyomo.core import Any as Anything
from pyomo.core import NonNegativeReals, Param, Var, quicksum

from isopt.models._formulations import Compact
from isopt.models._kept_rows import kept_rows_model


def cover() -> Compact:
    """The model of covering each class with balls, to extend."""
    model = kept_rows_model("cover")
    model.row_weight = Param(model.instances)
    model.covering = Param(model.instances, within=Anything)  # the rows of its class whose balls hold each row
    model.strays = Param(model.instances)
    model.fee = Param()

    model.uncovered = Var(model.instances, domain=NonNegativeReals)

    @model.Objective()
    def total_cost(m: Any) -> Any:
        return quicksum(m.row_weight[i] * m.uncovered[i] + (m.fee + m.strays[i]) * m.a[i] for i in m.instances)

    @model.Constraint(model.instances)
    def covered(m: Any, i: int) -> Any:
        return m.uncovered[i] + quicksum(m.a[j] for j in m.covering[i]) >= 1

    return Compact(model, "cover")
