"""Small random Pyomo models with blocks, each with the optimum of its compact model, which SciPy finds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from scipy.optimize import Bounds, LinearConstraint, milp


class RandomCase(NamedTuple):
    model: pyo.ConcreteModel
    optimum: float | None  # None if the model is infeasible
    unscaled: Callable[[Any], Any]  # from the model's objective to the minimised one whose optimum that is
    row_scale: float


def random_rows(rng: np.random.Generator, point: np.ndarray, n_rows: int, may_be_infeasible: bool = False) -> tuple:
    """Rows of every kind that the point meets: their coefficients, and their lower and upper limits."""
    matrix = rng.integers(-3, 7, (n_rows, len(point))) * (rng.random((n_rows, len(point))) < 0.8)
    activity = matrix @ point + may_be_infeasible * rng.integers(-9, 10, n_rows)
    kinds = rng.choice(["at most", "at least", "equal", "ranged"], n_rows)
    lower, upper = (activity + sign * rng.integers(0, 4, n_rows) * (kinds != "equal") for sign in (-1, 1))
    return matrix, np.where(kinds == "at most", -np.inf, lower), np.where(kinds == "at least", np.inf, upper)


def random_part(rng: np.random.Generator, n_variables: int, n_rows: int) -> dict:
    lower = rng.choice([0, 0, 0, -2, 1], n_variables)
    upper = lower + rng.choice([1, 1, 2, 4], n_variables)
    is_integer = rng.random(n_variables) < rng.choice([1, 1, 0.6, 0])
    rows = random_rows(rng, point := rng.integers(lower, upper + 1), n_rows)
    costs = rng.integers(-9, 10, n_variables)
    return {"bounds": (lower, upper), "is_integer": is_integer, "point": point, "rows": rows, "costs": costs}


def random_case(seed: int) -> RandomCase:
    """The last part holds the master's own variables."""
    rng = np.random.default_rng(seed)
    kinds = [random_part(rng, rng.integers(1, 5), rng.choice([0, 1, 1, 2])) for _ in range(rng.integers(1, 5))]
    kinds.append(random_part(rng, rng.integers(0, 3), 0))
    which = [k for k in range(len(kinds) - 1) for _ in range(rng.choice([1, 1, 1, 3]))] + [len(kinds) - 1]
    parts = [kinds[k] for k in which]
    noise = rng.random() < 0.3
    for kind in kinds:
        kind["costs"] = kind["costs"] + noise * rng.random(len(kind["costs"]))
    first = np.cumsum([0, *(len(kind["point"]) for kind in kinds)])
    shared = np.concatenate([np.arange(first[k], first[k + 1]) for k in which])  # copies have the same coefficients
    totals = np.bincount(shared, np.concatenate([part["point"] for part in parts]), first[-1])
    linking, *linking_limits = random_rows(rng, totals, rng.integers(0, 4), may_be_infeasible=rng.random() < 0.2)
    direction = rng.choice([1, -1])
    scale = rng.choice([1, 1, 1e-9, 0.37, 1e12])
    constant = scale * rng.choice([0, -50, 1e4])
    row_scale = rng.choice([1, 1, 1e-6, 1e6])

    model = pyo.ConcreteModel()
    model.part = pyo.Block(range(len(parts)))  # the last one stays empty
    variables, compact_rows = [], [LinearConstraint(linking[:, shared], *linking_limits)]

    def constrain(home: pyo.Block, x: list, matrix: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        home.rows = pyo.ConstraintList()
        for row, *limits in zip(row_scale * matrix, row_scale * lower, row_scale * upper, strict=True):
            if len(x):
                body = pyo.quicksum(float(a) * v for a, v in zip(row, x, strict=True)) + 0 * x[0]
                home.rows.add((float(limits[0]), body, float(limits[1])))

    for number, part in enumerate(parts):
        home = model.part[number] if number < len(parts) - 1 else model
        home.inner = pyo.Block()
        home.inner.x = pyo.Var(range(len(part["point"])))
        x = list(home.inner.x.values())
        for j, variable in enumerate(x):
            variable.domain = pyo.Integers if part["is_integer"][j] else pyo.Reals
            variable.bounds = [int(side[j]) for side in part["bounds"]]
        constrain(home.inner, x, *part["rows"])
        after = len(shared) - len(variables) - len(x)
        compact_rows.append(
            LinearConstraint(np.pad(part["rows"][0], [(0, 0), (len(variables), after)]), *part["rows"][1:])
        )
        variables += x
    constrain(model, variables, linking[:, shared], *linking_limits)
    costs = np.concatenate([part["costs"] for part in parts])
    lower, upper = np.hstack([part["bounds"] for part in parts])
    if rng.random() < 0.3 and len(variables) > 3:
        lower[0] = upper[0] = parts[0]["point"][0]
        variables[0].fix(int(lower[0]))
    total = constant + sum(float(direction * scale * cost) * v for cost, v in zip(costs, variables, strict=True))
    model.total = pyo.Objective(expr=total, sense=pyo.minimize if direction > 0 else pyo.maximize)

    is_integer = np.concatenate([part["is_integer"] for part in parts])
    options = {"mip_rel_gap": 0, "presolve": False}
    best = milp(costs, constraints=compact_rows, integrality=is_integer, bounds=Bounds(lower, upper), options=options)
    return RandomCase(model, best.fun, lambda objective: direction * (objective - constant) / scale, row_scale)
