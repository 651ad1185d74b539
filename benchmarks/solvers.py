"""The five solvers on the same models. Writes benchmarks/results/solvers.md: python -m benchmarks.solvers"""

import math
import os
import platform
import time
from typing import Any

import numpy as np
import pandas as pd
from pyomo.environ import ConcreteModel, Objective, Suffix, value

from benchmarks.records import markdown, publish
from isopt import SolverError
from isopt.models import Master, best_column_master, budget_master, packing_master, price_out_problem
from isopt.models._data import instantiate
from isopt.solvers import Solver, get_solver
from isopt.solvers._catalogue import HOW_TO_INSTALL, is_installed
from models.labelling_budget import labelling_budget

TIME_LIMIT = 3  # seconds for one solve
REPEATS, REPEAT_BELOW = 3, 0.5  # a solve that takes under this many seconds is repeated

HEADING = f"""# Solvers

The time to solve one seeded random model, as a multiple of HiGHS's time: lower is faster. It includes handing
the model over and reading the solution back, and is the best of up to {REPEATS} solves. Every solver that
finishes reaches the same objective. "over {TIME_LIMIT} s" did not prove optimality in that time, and "licence"
is too large for the size-limited licence.

Made by `python -m benchmarks.solvers`, on {os.cpu_count()} {platform.machine()} cores."""


def master(formulation: Master, n_rows: int, n_columns: int, integer: bool = False) -> ConcreteModel:
    rng = np.random.default_rng(0)
    sizes = rng.integers(n_rows // 20, n_rows // 8, n_columns)
    data = {
        "instances": range(n_rows),
        "columns": range(n_columns),
        "members": {j: rng.choice(n_rows, size, replace=False).tolist() for j, size in enumerate(sizes)},
        "score": dict(enumerate((rng.uniform(0.6, 0.8, n_columns) + sizes / n_rows).tolist())),
        "budget": n_rows // 12,
        "integer": int(integer),
    }
    instance = instantiate(formulation.model, data, pd.DataFrame())
    if not integer:
        instance.dual = Suffix(direction=Suffix.IMPORT)
    return instance


def price_out(n_rows: int, n_cuts: int = 0, costed: bool = False) -> ConcreteModel:
    """The cuts exclude the optimum, and columns that differ from it in their last row."""
    rng, size = np.random.default_rng(0), n_rows // 10
    ranks = rng.random(n_rows)
    order = np.argsort(-ranks).tolist()
    data: dict[str, Any] = {
        "instances": range(n_rows),
        "rank": dict(enumerate(ranks.tolist())),
        "G": size,
        "cuts": range(n_cuts),
        "cut_rows": {k: [*order[: size - 1], order[size - 1 + k]] for k in range(n_cuts)},
    }
    formulation = labelling_budget(3 * size) if costed else price_out_problem()
    return instantiate(formulation.model, data, pd.DataFrame({"cost": rng.uniform(1, 10, n_rows)}))


def measure(solver: Solver, instance: ConcreteModel) -> tuple[float, float] | str:
    """The seconds and the objective, or why there are none."""
    seconds = math.inf
    for _ in range(REPEATS):
        start = time.perf_counter()
        try:
            if solver.solve(instance, TIME_LIMIT) != "optimal":
                return f"over {TIME_LIMIT} s"
        except SolverError as error:
            if "licence" in str(error):
                return "licence"
            raise
        seconds = min(seconds, time.perf_counter() - start)
        if seconds > REPEAT_BELOW:
            break
    return seconds, value(next(instance.component_data_objects(Objective)))


def compare(solvers: dict[str, Solver], instance: ConcreteModel) -> list[str]:
    """HiGHS's milliseconds, and then each solver's ratio."""
    results = {name: measure(solver, instance) for name, solver in solvers.items()}
    objectives = [result[1] for result in results.values() if not isinstance(result, str)]
    if not np.allclose(objectives, objectives[:1], rtol=1e-5):
        raise RuntimeError(f"The solvers disagree: {results}")
    if isinstance(highs := results["highs"], str):
        return [highs, *(r if isinstance(r, str) else f"{1000 * r[0]:.0f} ms" for r in results.values())]
    return [
        f"{1000 * highs[0]:.1f}",
        *(r if isinstance(r, str) else f"{r[0] / highs[0]:.2f}" for r in results.values()),
    ]


def main() -> None:
    solvers = {name: get_solver(name) for name in HOW_TO_INSTALL if is_installed(name)}
    instances = {
        "best-column LP, 500 columns": master(best_column_master(), 500, 500),
        "budget LP, 500 columns": master(budget_master(), 500, 500),
        "packing LP, 500 rows and columns": master(packing_master(), 500, 500),
        "packing integer program, 100 rows and columns": master(packing_master(), 100, 100, integer=True),
        "price-out, 500 rows": price_out(500),
        "price-out, 500 rows, 25 cuts": price_out(500, n_cuts=25),
        "price-out, 500 rows, labelling budget": price_out(500, costed=True),
        "price-out, 2,000 rows": price_out(2_000),
    }
    lines = {name: compare(solvers, instance) for name, instance in instances.items()}
    table = pd.DataFrame.from_dict(lines, orient="index", columns=["HiGHS, ms", *solvers])
    publish("solvers", HEADING, markdown(table.rename_axis("model")))


if __name__ == "__main__":
    main()
