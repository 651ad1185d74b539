"""The price-out problem: Bennette's (32) and (33), with no-good cuts and a floor for each class.

    max  sum_i (r_i - pi_i) a_i
    s.t. 1 <= sum_i a_i <= G
         sum_{i in class c} a_i >= floor_c                          for each class c
         sum_{i in S} (1 - a_i) + sum_{i not in S} a_i >= 1         for each cut column S
         sum_{i in A} (1 - a_i) + sum_{i not in A} a_i <= D         if there is an anchor column A
         a binary

The ranks r stand in for the classifier's score, for which no formula is known, so the optimum is a proposal.
Where they are the rows' marginal values at a column A, they hold only near it: hence the bound D on the changes.
"""

from typing import Any

from pyomo.core import AbstractModel, Binary, Constraint, Param, Set, Var, maximize, quicksum

from isopt.models._formulations import PriceOut

OWN_CONSTRAINTS = ("at_most_G_rows", "not_empty", "class_floor", "no_good", "near_anchor")


def price_out_problem() -> PriceOut:
    """Choose the rows of a new column."""
    model = AbstractModel(name="price_out")
    model.instances = Set()
    model.rank = Param(model.instances)
    model.price = Param(model.instances, initialize=0)
    model.G = Param()
    model.classes = Set()
    model.rows_of = Set(model.classes)
    model.floor = Param(model.classes, initialize=0)
    model.cuts = Set()
    model.cut_rows = Set(model.cuts)
    model.anchor_rows = Set()
    model.max_changes = Param(default=0)

    model.a = Var(model.instances, domain=Binary)

    @model.Objective(sense=maximize)
    def estimated_reduced_cost(m: Any) -> Any:
        return quicksum((m.rank[i] - m.price[i]) * m.a[i] for i in m.instances)

    @model.Constraint()
    def at_most_G_rows(m: Any) -> Any:
        return quicksum(m.a.values()) <= m.G

    @model.Constraint()
    def not_empty(m: Any) -> Any:
        return quicksum(m.a.values()) >= 1

    @model.Constraint(model.classes)
    def class_floor(m: Any, c: Any) -> Any:
        return quicksum(m.a[i] for i in m.rows_of[c]) >= m.floor[c] if m.floor[c] else Constraint.Skip

    @model.Constraint(model.cuts)
    def no_good(m: Any, k: int) -> Any:
        return quicksum(1 - m.a[i] if i in m.cut_rows[k] else m.a[i] for i in m.instances) >= 1

    @model.Constraint()
    def near_anchor(m: Any) -> Any:
        if not m.max_changes.value:
            return Constraint.Skip
        return quicksum(1 - m.a[i] if i in m.anchor_rows else m.a[i] for i in m.instances) <= m.max_changes

    return PriceOut(model)
