"""Capacitated medoids (p-median): k centres serve all points, each within a capacity. Each possible centre is a block.

    min  sum_ci distance_ci serves_ci
    s.t. sum_c serves_ci = 1                               for each point i     (links the centres)
         sum_c open_c = k                                                       (links the centres)
         sum_i demand_i serves_ci <= capacity * open_c     for each centre c    (a knapsack with a switch)
         open and serves binary, every demand positive

python models/capacitated_medoids.py
"""

import numpy as np
import pyomo.environ as pyo
from scipy.spatial.distance import cdist

from isopt.colgen import decompose


def capacitated_medoids(distance: np.ndarray, demand: np.ndarray, k: int, capacity: int) -> pyo.ConcreteModel:
    model = pyo.ConcreteModel(name="capacitated_medoids")
    points = range(len(demand))

    @model.Block(points)
    def centre(b: pyo.Block, c: int) -> None:
        b.open = pyo.Var(domain=pyo.Binary)
        b.serves = pyo.Var(points, domain=pyo.Binary)
        b.fits = pyo.Constraint(expr=sum(demand[i] * b.serves[i] for i in points) <= capacity * b.open)

    model.served_once = pyo.Constraint(points, rule=lambda m, i: sum(m.centre[c].serves[i] for c in points) == 1)
    model.k_centres = pyo.Constraint(expr=sum(model.centre[c].open for c in points) == k)
    model.total = pyo.Objective(expr=sum(distance[c][i] * model.centre[c].serves[i] for c in points for i in points))
    return model


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    places = rng.random((20, 2))
    model = capacitated_medoids(cdist(places, places), rng.integers(1, 10, 20), k=3, capacity=40)
    print(decompose(model, blocks=model.centre).solve().summary())
