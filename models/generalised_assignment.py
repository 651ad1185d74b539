"""Generalised assignment: give each job to one agent, within the agents' capacities. Each agent is a block.

    min  sum_aj cost_aj does_aj
    s.t. sum_a does_aj = 1                      for each job j      (links the agents)
         sum_j use_aj does_aj <= capacity_a     for each agent a    (a knapsack)
         does binary

python models/generalised_assignment.py
"""

import numpy as np
import pyomo.environ as pyo

from isopt.colgen import decompose


def generalised_assignment(cost: np.ndarray, use: np.ndarray, capacity: np.ndarray) -> pyo.ConcreteModel:
    """`cost` and `use` have a line for each agent, and an entry for each job."""
    model = pyo.ConcreteModel(name="generalised_assignment")
    agents, jobs = range(len(cost)), range(len(cost[0]))

    @model.Block(agents)
    def agent(b: pyo.Block, a: int) -> None:
        b.does = pyo.Var(jobs, domain=pyo.Binary)
        b.fits = pyo.Constraint(expr=sum(use[a][j] * b.does[j] for j in jobs) <= capacity[a])

    model.done_once = pyo.Constraint(jobs, rule=lambda m, j: sum(m.agent[a].does[j] for a in agents) == 1)
    model.total_cost = pyo.Objective(expr=sum(cost[a][j] * model.agent[a].does[j] for a in agents for j in jobs))
    return model


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    cost, use = rng.integers(10, 51, (4, 20)), rng.integers(5, 26, (4, 20))
    model = generalised_assignment(cost, use, capacity=use.sum(axis=1) // 5)
    print(decompose(model, blocks=model.agent).solve().summary())
