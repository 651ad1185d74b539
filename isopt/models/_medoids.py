"""Medoids (the p-median problem): at most k rows, with the least sum of each row's distance to its nearest one.

The master. A column j is a centre with the rows C_j that it serves, at the cost c_j of their distances to it.

    min  sum_j c_j x_j
    s.t. sum_{j: i in C_j} x_j     >= 1    for each row i                           (dual u_i)
         sum_j x_j                 <= k                                             (dual mu)
         sum_{j: centre is l} x_j  >= 1    for each centre l that a branch opened
         x >= 0

Pricing is exact: centre l takes the rows with d_il < u_i, and is worth v_l = sum_i min(d_il - u_i, 0). For any u,
sum u plus the k least v is a lower bound.

The compact model, which takes a user's constraints. Row i lies at least r from its medoid, less what the kept rows
within r make up. Only the radii that a solution has violated are written (Benders' cuts).

    min  sum_i reach_i
    s.t. reach_i >= r - sum_{l: d_il < r} (r - d_il) a_l    for each row i and radius r = d_ij
         1 <= sum_i a_i <= k
         a binary, reach >= 0
"""

from typing import Any

from pyomo.core import AbstractModel, Constraint, NonNegativeReals, Param, Set, Var, quicksum
from pyomo.core import Any as Anything

from isopt.models._formulations import Compact
from isopt.models._kept_rows import kept_rows_model


def medoids_master() -> AbstractModel:
    """Choose clusters that serve every row. It is the restricted master of column generation for medoids."""
    model = AbstractModel(name="medoids_master")
    model.instances = Set()
    model.columns = Set()
    model.cost = Param(model.columns)
    model.serving = Set(model.instances)  # the columns that hold each row
    model.k = Param()
    model.open = Set()
    model.centred_on = Set(model.open)

    model.x = Var(model.columns, domain=NonNegativeReals)

    @model.Objective()
    def total_distance(m: Any) -> Any:
        return quicksum(m.cost[j] * m.x[j] for j in m.columns)

    @model.Constraint(model.instances)
    def served(m: Any, i: int) -> Any:
        return quicksum(m.x[j] for j in m.serving[i]) >= 1

    @model.Constraint()
    def at_most_k(m: Any) -> Any:
        return quicksum(m.x.values()) <= m.k

    @model.Constraint(model.instances)
    def opened(m: Any, centre: int) -> Any:
        return quicksum(m.x[j] for j in m.centred_on[centre]) >= 1 if centre in m.open else Constraint.Skip

    return model


def medoids() -> Compact:
    """The compact model of medoids, to extend. `reach[i]` is row i's weighted distance to its medoid."""
    model = kept_rows_model("medoids")
    model.cuts = Set(dimen=2)
    model.radius = Param(model.cuts)
    model.nearer = Param(model.cuts, within=Anything)  # the rows within the radius, each with its distance

    model.reach = Var(model.instances, domain=NonNegativeReals)

    @model.Objective()
    def total_distance(m: Any) -> Any:
        return quicksum(m.reach.values())

    @model.Constraint(model.cuts)
    def reaches_a_medoid(m: Any, i: int, j: int) -> Any:
        r = m.radius[i, j]
        return m.reach[i] + quicksum((r - distance) * m.a[row] for row, distance in m.nearer[i, j]) >= r

    return Compact(model, "medoids")
