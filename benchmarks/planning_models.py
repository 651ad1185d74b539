"""Two-stage planning models with their tables, for benchmarks/scenarios.py."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo

from benchmarks.datasets import DATA

BATTERY = runpy.run_path(str(Path(__file__).parents[1] / "models" / "capacity_planning.py"))
DEPOTS = runpy.run_path(str(Path(__file__).parents[1] / "models" / "facility_location.py"))
POSITIVE = {"domain": pyo.NonNegativeReals}


@dataclass(frozen=True)
class Case:
    """A model and its table. Each scenario is `length` consecutive rows, and every column is data."""

    build: Callable[[pd.DataFrame], pyo.ConcreteModel]
    shared: list[str]
    table: pd.DataFrame
    length: int = 1

    @property
    def groups(self) -> np.ndarray:
        return np.arange(len(self.table)) // self.length


def hourly_year() -> pd.DataFrame:
    """The real year's sun and wind as shares of what is built, and its demand."""
    year = pd.read_csv(DATA / "stand-in" / "hourly-year.csv.gz")
    wind = np.clip((1.5 * year.Wind - 3) / 9, 0, 1) ** 2  # The wind at a hub is stronger than at the ground.
    return pd.DataFrame({"sun": year.GHI / 1000, "wind": wind, "demand": year.Load})


def battery() -> Case:
    """Five capacities with a daily battery, on the real year."""
    return Case(BATTERY["build"], ["size"], hourly_year(), 24)


def firm() -> Case:
    """Four capacities that must meet all demand of the real year, so that most plans leave some days infeasible."""
    yearly_cost = {"sun": 38_000, "wind": 105_000, "base": 260_000, "peak": 60_000}
    fuel_cost = {"base": 45, "peak": 150}

    def build(day: pd.DataFrame) -> pyo.ConcreteModel:
        sun, wind, demand = day.sun.tolist(), day.wind.tolist(), day.demand.tolist()
        m, hours = pyo.ConcreteModel(), range(len(day))
        m.size, m.run = pyo.Var(list(yearly_cost), **POSITIVE), pyo.Var(list(fuel_cost), hours, **POSITIVE)
        m.rules = pyo.ConstraintList()
        for t in hours:
            m.rules.add(sun[t] * m.size["sun"] + wind[t] * m.size["wind"] + sum(m.run[:, t]) >= demand[t])
            for k in fuel_cost:
                m.rules.add(m.run[k, t] <= m.size[k])
        fuel = sum(fuel_cost[k] * m.run[k, t] for k, t in m.run)
        m.cost = pyo.Objective(expr=sum(yearly_cost[k] * m.size[k] for k in m.size) + 365 * fuel)
        return m

    return Case(build, ["size"], hourly_year(), 24)


def depots() -> Case:
    """Twelve depots to open or not, for 400 demands."""
    return Case(DEPOTS["build"], ["open"], DEPOTS["example_table"]())


def farmer() -> Case:
    """Birge and Louveaux's farmer, who maximises the profit of three crops, with 500 made-up yields and prices."""
    rng = np.random.default_rng(0)
    yields = [2.5, 3, 20] * np.exp(rng.normal(0, 0.15, (500, 1)) + rng.normal(0, 0.12, (500, 3)))
    table = pd.DataFrame(yields, columns=["wheat", "corn", "beets"]).assign(price=rng.lognormal(0, 0.15, 500))

    def build(rows: pd.DataFrame) -> pyo.ConcreteModel:
        row, m = rows.iloc[0], pyo.ConcreteModel()
        m.acres = pyo.Var(["wheat", "corn", "beets"], **POSITIVE)
        m.buy, m.sell = pyo.Var(["wheat", "corn"], **POSITIVE), pyo.Var(["wheat", "corn", "beets"], **POSITIVE)
        m.land = pyo.Constraint(expr=sum(m.acres.values()) <= 500)
        m.wheat = pyo.Constraint(expr=row.wheat * m.acres["wheat"] + m.buy["wheat"] - m.sell["wheat"] >= 200)
        m.corn = pyo.Constraint(expr=row.corn * m.acres["corn"] + m.buy["corn"] - m.sell["corn"] >= 240)
        m.quota = pyo.Var(bounds=(0, 6000))
        m.beets = pyo.Constraint(expr=m.quota + m.sell["beets"] <= row.beets * m.acres["beets"])
        grain = 170 * m.sell["wheat"] + 150 * m.sell["corn"] - 238 * m.buy["wheat"] - 210 * m.buy["corn"]
        planting = 150 * m.acres["wheat"] + 230 * m.acres["corn"] + 260 * m.acres["beets"]
        profit = row.price * grain + 36 * m.quota + 10 * m.sell["beets"] - planting
        m.profit = pyo.Objective(expr=profit, sense=pyo.maximize)
        return m

    return Case(build, ["acres"], table)


def assembly(n_parts: int = 12, n_products: int = 20, n_scenarios: int = 500) -> Case:
    """Parts to stock before the demand for the products that are assembled from them is known. It maximises."""
    rng = np.random.default_rng(0)
    needs = rng.integers(1, 4, (n_parts, n_products)) * (rng.random((n_parts, n_products)) < 0.3)
    part_cost = rng.uniform(2, 10, n_parts)
    price = part_cost @ needs * rng.uniform(1.4, 2.6, n_products)
    demands = 100 * np.exp(rng.normal(0, 0.25, (n_scenarios, 1)) + rng.normal(0, 0.4, (n_scenarios, n_products)))

    def build(rows: pd.DataFrame) -> pyo.ConcreteModel:
        demand, m = rows.to_numpy()[0], pyo.ConcreteModel()
        m.stock = pyo.Var(range(n_parts), **POSITIVE)
        m.sell = pyo.Var(range(n_products), bounds=lambda m, j: (0, demand[j]))
        m.parts = pyo.ConstraintList()
        for i in m.stock:
            m.parts.add(sum(needs[i, j] * m.sell[j] for j in needs[i].nonzero()[0]) <= m.stock[i])
        profit = sum(price[j] * m.sell[j] for j in m.sell) - sum(part_cost[i] * m.stock[i] for i in m.stock)
        m.profit = pyo.Objective(expr=profit, sense=pyo.maximize)
        return m

    return Case(build, ["stock"], pd.DataFrame(demands).add_prefix("product_"))


def grid(n_days: int = 365, n_zones: int = 3) -> Case:
    """Zones in a ring, each with the battery model's five capacities and a line to the next, on made-up days."""
    zones = [BATTERY["example_table"](n_days, seed)[["sun", "wind", "demand"]] for seed in range(n_zones)]
    richness = np.random.default_rng(0).uniform(0.7, 1.2, (n_zones, 3))
    table = pd.concat([(zones[z] * richness[z]).add_suffix(f"_{z}") for z in range(n_zones)], axis=1)
    yearly_cost, efficiency = BATTERY["YEARLY_COST"] | {"line": 25_000}, BATTERY["EFFICIENCY"]

    def build(day: pd.DataFrame) -> pyo.ConcreteModel:
        data = day.to_numpy().reshape(len(day), n_zones, 3).tolist()
        m, places, hours = pyo.ConcreteModel(), range(n_zones), range(len(day))
        m.size = pyo.Var(places, list(yearly_cost), **POSITIVE)
        m.gas, m.charge, m.discharge, m.stored, m.unserved = (pyo.Var(places, hours, **POSITIVE) for _ in range(5))
        m.flow = pyo.Var(places, hours)
        m.rules = pyo.ConstraintList()
        for z, t in m.flow:
            sun, wind, demand = data[t][z]
            supply = sun * m.size[z, "solar"] + wind * m.size[z, "wind"] + m.gas[z, t] + m.unserved[z, t]
            imports = m.flow[(z - 1) % n_zones, t] - m.flow[z, t]
            m.rules.add(supply + imports + m.discharge[z, t] - m.charge[z, t] >= demand)
            m.rules.add(m.gas[z, t] <= m.size[z, "gas"])
            m.rules.add(m.charge[z, t] + m.discharge[z, t] <= m.size[z, "inverter"])
            inflow = efficiency * m.charge[z, t] - m.discharge[z, t] / efficiency
            m.rules.add(m.stored[z, t] == m.stored[z, (t - 1) % len(day)] + inflow)
            m.rules.add(m.stored[z, t] <= m.size[z, "battery"])
            m.rules.add(m.flow[z, t] <= m.size[z, "line"])
            m.rules.add(-m.flow[z, t] <= m.size[z, "line"])
        running = BATTERY["FUEL_COST"] * sum(m.gas.values()) + BATTERY["UNSERVED_COST"] * sum(m.unserved.values())
        m.cost = pyo.Objective(expr=sum(yearly_cost[k] * m.size[z, k] for z, k in m.size) + 365 * running)
        return m

    return Case(build, ["size"], table, 24)


CASES = {case.__name__: case for case in (battery, firm, depots, farmer, assembly, grid)}
