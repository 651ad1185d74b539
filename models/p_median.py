"""The p-median problem, as in textbooks: open k centres, and serve each row from one at the least total distance.

    min  sum_ij d_ij x_ij
    s.t. sum_j x_ij = 1    for each row i
         x_ij <= a_j       for each row i and centre j
         sum_j a_j = k
         a binary, x >= 0

pyomo solve models/p_median.py models/p_median.dat --solver=glpk --summary

With `param integer := 0;` in the data it is the linear relaxation, which column generation solves too.
"""

from typing import Any

import pyomo.environ as pyo

model = pyo.AbstractModel(name="p_median")
model.instances = pyo.Set()
model.distance = pyo.Param(model.instances, model.instances)
model.k = pyo.Param()
model.integer = pyo.Param(within=pyo.Binary, default=1)

model.a = pyo.Var(model.instances, domain=lambda m, j: pyo.Binary if m.integer.value else pyo.UnitInterval)
model.x = pyo.Var(model.instances, model.instances, domain=pyo.NonNegativeReals)


@model.Objective()
def total_distance(m: Any) -> Any:
    return sum(m.distance[i, j] * m.x[i, j] for i, j in m.x)


@model.Constraint(model.instances)
def served_once(m: Any, i: int) -> Any:
    return sum(m.x[i, j] for j in m.instances) == 1


@model.Constraint(model.instances, model.instances)
def only_by_a_centre(m: Any, i: int, j: int) -> Any:
    return m.x[i, j] <= m.a[j]


@model.Constraint()
def k_centres(m: Any) -> Any:
    return sum(m.a.values()) == m.k
