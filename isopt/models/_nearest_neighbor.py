"""Nearest-neighbor: at most k rows on which one nearest neighbour makes the fewest errors (Carrizosa et al., 2007).

A row's friends are the rows of its class, itself included, and its enemies are the others. It is wrong if a kept enemy
is nearer than every kept friend.

    min  sum_i w_i wrong_i + sum_i price_i a_i
    s.t. wrong_i >= a_j - sum_{friends l nearer to i than j is} a_l    for each row i and enemy j
         wrong_i >= 1 - sum_{friends l} a_l                            for each row i
         1 <= sum_i a_i <= k
         a binary, wrong >= 0

The prices are 0 in a selection. With a master's duals as prices, this is an exact pricing problem. On all but small
tables, only the pairs (i, j) that a solution has violated are written.
"""

from typing import Any

from pyomo.core import Any as Anything
from pyomo.core import NonNegativeReals, Param, Set, Var, quicksum

from isopt.models._formulations import Compact
from isopt.models._kept_rows import kept_rows_model


def nearest_neighbor() -> Compact:
    """The model of the fewest training errors, to extend. `wrong[i]` is 1 for a row that is misclassified."""
    model = kept_rows_model("nearest_neighbor")
    model.row_weight = Param(model.instances)
    model.row_price = Param(model.instances)
    model.cuts = Set(dimen=2)
    model.nearer_friends = Param(model.cuts, within=Anything)
    model.class_of = Param(model.instances, within=Anything)

    model.wrong = Var(model.instances, domain=NonNegativeReals)
    model.class_size = Var(model.classes, domain=NonNegativeReals)

    @model.Objective()
    def errors(m: Any) -> Any:
        return quicksum(m.row_weight[i] * m.wrong[i] + m.row_price[i] * m.a[i] for i in m.instances)

    @model.Constraint(model.cuts)
    def enemy_comes_first(m: Any, i: int, j: int) -> Any:
        return m.wrong[i] + quicksum(m.a[friend] for friend in m.nearer_friends[i, j]) - m.a[j] >= 0

    @model.Constraint(model.classes)
    def class_is_counted(m: Any, c: Any) -> Any:
        return m.class_size[c] == quicksum(m.a[i] for i in m.rows_of[c])

    @model.Constraint(model.instances)
    def has_no_friend(m: Any, i: int) -> Any:
        return m.wrong[i] + m.class_size[m.class_of[i]] >= 1

    return Compact(model, "nearest-neighbor")
