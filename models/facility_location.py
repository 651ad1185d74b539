"""Which depots to open before the towns' demands are known. Each row of demands is a scenario.

    min  sum_i F_i open_i + sum_ij c_ij ship_ij + P sum_j short_j
    s.t. sum_i ship_ij + short_j = demand_j    for each town j
         sum_j ship_ij <= K_i open_i           for each depot i
         open binary, ship, short >= 0

To write 400 made-up scenarios, and choose ten of them:

python models/facility_location.py > demands.csv
isopt scenarios demands.csv --model models/facility_location.py --max-size 10
"""

from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo

DEPOTS, TOWNS = range(12), range(25)
SHORTAGE_COST = 40  # per unit

_rng = np.random.default_rng(1)
DEPOT_PLACES, TOWN_PLACES = _rng.random((len(DEPOTS), 2)), _rng.random((len(TOWNS), 2))
SHIPPING_COST = 10 * np.linalg.norm(DEPOT_PLACES[:, None] - TOWN_PLACES, axis=2)  # per unit
CAPACITY = _rng.uniform(80, 220, len(DEPOTS))
OPENING_COST = 100 + CAPACITY * _rng.uniform(2, 3, len(DEPOTS))

shared = ["open"]


def build(rows: pd.DataFrame) -> pyo.ConcreteModel:
    """The model of one scenario, which is one row with the columns town_0, town_1 and so on."""
    row = rows.iloc[0]
    model = pyo.ConcreteModel()
    model.open = pyo.Var(DEPOTS, domain=pyo.Binary)
    model.ship = pyo.Var(DEPOTS, TOWNS, domain=pyo.NonNegativeReals)
    model.short = pyo.Var(TOWNS, domain=pyo.NonNegativeReals)

    @model.Objective()
    def total_cost(m: Any) -> Any:
        opening = sum(OPENING_COST[i] * m.open[i] for i in DEPOTS)
        shipping = sum(SHIPPING_COST[i, j] * m.ship[i, j] for i in DEPOTS for j in TOWNS)
        return opening + shipping + SHORTAGE_COST * sum(m.short.values())

    @model.Constraint(TOWNS)
    def demand_is_met(m: Any, j: int) -> Any:
        return sum(m.ship[i, j] for i in DEPOTS) + m.short[j] == row[f"town_{j}"]

    @model.Constraint(DEPOTS)
    def within_capacity(m: Any, i: int) -> Any:
        return sum(m.ship[i, j] for j in TOWNS) <= CAPACITY[i] * m.open[i]

    return model


def example_table(n_scenarios: int = 400, seed: int = 0) -> pd.DataFrame:
    """Made-up demands, which rise and fall together, from east to west, and in each town by itself."""
    rng = np.random.default_rng(seed)
    overall, eastward = rng.normal(0, [[0.3], [0.6]], (2, n_scenarios))[:, :, None]
    own = rng.normal(0, 0.3, (n_scenarios, len(TOWNS)))
    demands = 20 * np.exp(overall + eastward * (TOWN_PLACES[:, 0] - 0.5) + own)
    return pd.DataFrame(demands.round(1), columns=[f"town_{j}" for j in TOWNS])


if __name__ == "__main__":
    print(example_table().to_csv(index=False), end="")
