"""Consistent: the fewest rows on which one nearest neighbour classifies every training row correctly.

A row's friends are the rows of its class, itself included, and its enemies are the others.

    min  sum_i a_i
    s.t. sum_{friends l nearer to i than j is} a_l >= a_j    for each row i and enemy j
         sum_{i in class c} a_i >= 1                         for each class c
         1 <= sum_i a_i <= k
         a binary

On all but small tables, only the pairs (i, j) that a solution has violated are written.
"""

from typing import Any

from pyomo.core import Any as Anything
from pyomo.core import Param, Set, quicksum

from isopt.models._formulations import Compact
from isopt.models._kept_rows import kept_rows_model


def consistent() -> Compact:
    """The model of the smallest consistent subset, to extend."""
    model = kept_rows_model("consistent")
    model.cuts = Set(dimen=2)
    model.nearer_friends = Param(model.cuts, within=Anything)

    @model.Objective()
    def size(m: Any) -> Any:
        return quicksum(m.a.values())

    @model.Constraint(model.cuts)
    def friend_comes_first(m: Any, i: int, j: int) -> Any:
        return quicksum(m.a[friend] for friend in m.nearer_friends[i, j]) - m.a[j] >= 0

    @model.Constraint(model.classes)
    def class_is_kept(m: Any, c: Any) -> Any:
        return quicksum(m.a[i] for i in m.rows_of[c]) >= 1

    return Compact(model, "consistent")
