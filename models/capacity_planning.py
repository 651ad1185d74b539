"""How much solar, wind, gas and battery to build, when each day of weather and demand is a scenario.

    min  sum_k C_k size_k + 365 sum_t (F gas_t + V unserved_t)                  the cost of a year of such days
    s.t. sun_t size_solar + wind_t size_wind + gas_t + discharge_t - charge_t + unserved_t >= demand_t
         gas_t <= size_gas
         charge_t + discharge_t <= size_inverter
         stored_t = stored_(t-1) + E charge_t - discharge_t / E                 the day ends as it began
         stored_t <= size_battery
         all variables >= 0

The sizes are decided first, and are shared by all days. To write a year of made-up days, and choose eight of them:

python models/capacity_planning.py > days.csv
isopt scenarios days.csv --model models/capacity_planning.py --groups day --max-size 8
"""

from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo

YEARLY_COST = {"solar": 38_000, "wind": 105_000, "gas": 70_000, "inverter": 12_000, "battery": 11_000}  # per MW or MWh
FUEL_COST, UNSERVED_COST = 130, 3_000  # per MWh
EFFICIENCY = 0.95

shared = ["size"]


def build(day: pd.DataFrame) -> pyo.ConcreteModel:
    """The model of one day, which has a row for each hour, with the columns sun, wind and demand."""
    sun, wind, demand = day["sun"].tolist(), day["wind"].tolist(), day["demand"].tolist()
    model = pyo.ConcreteModel()
    model.hours = pyo.RangeSet(0, len(day) - 1)
    model.size = pyo.Var(list(YEARLY_COST), domain=pyo.NonNegativeReals)
    model.gas = pyo.Var(model.hours, domain=pyo.NonNegativeReals)
    model.charge = pyo.Var(model.hours, domain=pyo.NonNegativeReals)
    model.discharge = pyo.Var(model.hours, domain=pyo.NonNegativeReals)
    model.stored = pyo.Var(model.hours, domain=pyo.NonNegativeReals)
    model.unserved = pyo.Var(model.hours, domain=pyo.NonNegativeReals)

    @model.Objective()
    def yearly_cost(m: Any) -> Any:
        running = sum(FUEL_COST * m.gas[t] + UNSERVED_COST * m.unserved[t] for t in m.hours)
        return sum(cost * m.size[k] for k, cost in YEARLY_COST.items()) + 365 * running

    @model.Constraint(model.hours)
    def demand_is_met(m: Any, t: int) -> Any:
        renewable = sun[t] * m.size["solar"] + wind[t] * m.size["wind"]
        return renewable + m.gas[t] + m.discharge[t] - m.charge[t] + m.unserved[t] >= demand[t]

    @model.Constraint(model.hours)
    def within_the_gas_plant(m: Any, t: int) -> Any:
        return m.gas[t] <= m.size["gas"]

    @model.Constraint(model.hours)
    def within_the_inverter(m: Any, t: int) -> Any:
        return m.charge[t] + m.discharge[t] <= m.size["inverter"]

    @model.Constraint(model.hours)
    def storage_balance(m: Any, t: int) -> Any:
        return m.stored[t] == m.stored[m.hours.prevw(t)] + EFFICIENCY * m.charge[t] - m.discharge[t] / EFFICIENCY

    @model.Constraint(model.hours)
    def within_the_battery(m: Any, t: int) -> Any:
        return m.stored[t] <= m.size["battery"]

    return model


def example_table(n_days: int = 365, seed: int = 0) -> pd.DataFrame:
    """Made-up hours: sun and wind as shares of what is built, and demand in MW."""
    rng = np.random.default_rng(seed)
    day, hour = np.divmod(np.arange(24 * n_days), 24)
    winter = np.cos(2 * np.pi * day / min(n_days, 365))
    daylight = np.maximum(np.sin(np.pi * (hour - 6) / 12) - 0.2 * winter, 0) * (abs(hour - 12) < 8)
    sun = 0.8 * daylight * rng.beta(3, 1.5, n_days)[day]
    speed = np.interp(day + hour / 24, np.arange(n_days + 1), rng.weibull(2, n_days + 1)) * (1 + 0.15 * winter)
    wind = np.minimum(0.35 * (speed + rng.normal(0, 0.05, len(day))) ** 2, 1)
    demand = (100 + 15 * winter + 25 * np.sin(np.pi * (hour - 9) / 12)) * rng.lognormal(0, 0.08, n_days)[day]
    return pd.DataFrame({"day": day + 1, "hour": hour, "sun": sun, "wind": wind, "demand": demand}).round(3)


if __name__ == "__main__":
    print(example_table().to_csv(index=False), end="")
