"""`decompose` beside HiGHS on the same compact Pyomo models: python -m benchmarks.decomposition [--seconds N]

It reports times, and needs an idle machine. It can be stopped and resumed: with `--seconds`, it starts no run that
could end after that many. Writes benchmarks/results/decomposition.md once every run is stored.
"""

import argparse
import math
import runpy
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from scipy.spatial.distance import cdist

from benchmarks.datasets import DATA
from benchmarks.random_blocks import random_case
from benchmarks.records import markdown, publish, run_missing, stored
from isopt.colgen import decompose
from isopt.core import Clock, InfeasibleError
from isopt.solvers import HOW_TO_INSTALL, MatrixModel, get_solver, solve_checked

SECONDS = 60
ASSIGNMENT = ("c0515_1", "c0525_1", "c0824_1", "c0840_1", "c1030_1", "c1050_1", "c05100", "c20100")
MEDIANS = ("pmedcap01", "pmedcap03", "pmedcap05", "pmedcap07", "pmedcap09")
CUTTING = ("uniform-120", "uniform-250", "triplets-60", "triplets-120")
SEEDS = range(100, 110)
SEEDS_FOR_HIGHS = SEEDS[:1]  # it mostly runs to its time limit
RANDOM_SEEDS = range(1_000, 1_030)
DECOMPOSE, HIGHS = "decompose", "HiGHS"


def _example(name: str) -> Callable[..., pyo.ConcreteModel]:
    return runpy.run_path(str(Path(__file__).parents[1] / "models" / f"{name}.py"))[name]


def or_library_assignment(name: str) -> pyo.ConcreteModel:
    n_agents, n_jobs, *numbers = map(int, (DATA / "assignment" / f"{name}.txt").read_text().split())
    cost, use = np.reshape(numbers[:-n_agents], (2, n_agents, n_jobs))
    return _example("generalised_assignment")(cost, use, numbers[-n_agents:])


def or_library_medians(name: str) -> pyo.ConcreteModel:
    """A distance is Euclidean, and rounded down."""
    _, sizes, *lines = (DATA / "capacitated" / f"{name}.txt").read_text().splitlines()
    _, k, capacity = map(int, sizes.split())
    points = np.loadtxt(lines)
    return _example("capacitated_medoids")(np.floor(cdist(points[:, 1:3], points[:, 1:3])), points[:, 3], k, capacity)


def generated_cutting_stock(family: str, seed: int) -> pyo.ConcreteModel:
    """Falkenauer's (1996) two kinds: uniform widths, and triplets that fill their rolls exactly."""
    kind, n_items = family.split("-")
    rng = np.random.default_rng(seed)
    if kind == "uniform":
        widths, length = rng.integers(20, 101, int(n_items)), 150
    else:
        first = rng.integers(380, 491, int(n_items) // 3)
        second = rng.integers(250, (1000 - first) // 2 + 1)
        widths, length = np.concatenate([first, second, 1000 - first - second]), 1000
    return _example("cutting_stock")(Counter(widths.tolist()), length)


def measure(family: str, instance: str | int, method: str) -> list[dict]:
    """The time includes reading the Pyomo model, but not building it."""
    if family in CUTTING:
        model = generated_cutting_stock(family, int(instance))
    else:
        model = (or_library_assignment if family == "assignment" else or_library_medians)(str(instance))
    start = time.perf_counter()
    if method == DECOMPOSE:
        [blocks] = model.component_objects(pyo.Block, descend_into=False)
        certificate = decompose(model, blocks).solve(SECONDS, verbose=False)
        objective, bound = certificate.objective, certificate.bound
    else:
        form = MatrixModel.of(model).form
        solved = solve_checked(get_solver("highs"), form, Clock(SECONDS))
        objective = math.inf if solved.x is None else form.costs @ solved.x
        bound = np.ceil(solved.bound - 1e-6)
    seconds = time.perf_counter() - start
    case = {"family": family, "instance": instance, "method": method}
    return [case | {"objective": objective, "bound": bound, "seconds": seconds}]


def check_random_models(solver: str) -> list[dict]:
    """Every third model is priced by the solver alone."""
    lines = []
    for seed in RANDOM_SEEDS:
        model, optimum, unscaled, _ = random_case(seed)
        decomposition = decompose(model, model.part, solver=solver, pricer=None if seed % 3 else "solver")
        try:
            certificate = decomposition.solve(SECONDS, verbose=False)
        except InfeasibleError:
            is_right, is_false = optimum is None, optimum is not None
        else:
            best = math.inf if optimum is None else optimum
            is_right = certificate.is_optimal and abs(unscaled(certificate.objective) - best) < 1e-4
            is_false = unscaled(certificate.history.bound).max() > best + 1e-4
        lines.append({"solver": solver, "models": 1, "proven right": int(is_right), "false bounds": int(is_false)})
    return lines


def cases() -> list[tuple]:
    published = [("assignment", name) for name in ASSIGNMENT] + [("capacitated", name) for name in MEDIANS]
    listed = [(family, seed, DECOMPOSE) for family in CUTTING for seed in SEEDS]
    listed += [(*case, method) for case in published for method in (DECOMPOSE, HIGHS)]
    return listed + [(family, seed, HIGHS) for seed in SEEDS_FOR_HIGHS for family in CUTTING]


def _side_by_side(runs: pd.DataFrame) -> pd.DataFrame:
    ours, theirs = (runs[runs.method == method].set_index("name") for method in (DECOMPOSE, HIGHS))
    ours = ours.loc[theirs.index]
    table = {}
    for method, run in {DECOMPOSE: ours, HIGHS: theirs}.items():
        table[f"{method}: best"] = run.objective.map(lambda value: f"{value:.0f}" if value < math.inf else "none")
        table[f"{method}: bound"] = run.bound.map("{:.0f}".format)
        table[f"{method}: seconds"] = run.seconds
    at_least = np.where(theirs.objective > theirs.bound, "over ", "")
    table["HiGHS's time over decompose's"] = at_least + (theirs.seconds / ours.seconds).map("{:.1f}".format)
    return pd.DataFrame(table).rename_axis("instance")


def page(runs: pd.DataFrame, checks: pd.DataFrame) -> list[str]:
    is_cutting = runs.family.isin(CUTTING)
    runs = runs.assign(name=np.where(is_cutting, runs.family + ", seed " + runs.instance.astype(str), runs.instance))
    paragraphs = [
        "# Decomposition beside HiGHS",
        "Made by `python -m benchmarks.decomposition`. Both get the same Pyomo model from `models/`, with default "
        f"settings, a gap of 0 and {SECONDS} seconds, one after the other on an idle machine. The times include "
        "reading the model, and leave out isopt's one-time compiling. A best value that equals its bound is proven.",
    ]
    for family, title in {"assignment": "Generalised assignment", "capacitated": "Capacitated p-median"}.items():
        table = _side_by_side(runs[runs.family == family])
        table.insert(0, "published optimum", pd.read_csv(DATA / family / "optima.csv", index_col="name").optimum)
        paragraphs += [f"## {title}", "The instances are OR-Library's.", markdown(table, 2)]

    ours = runs[is_cutting & (runs.method == DECOMPOSE)]
    by_family = ours.assign(over=ours.objective - ours.bound, is_proven=ours.objective == ours.bound).groupby("family")
    summary = {
        "instances": by_family.size(),
        "proven": by_family.is_proven.sum(),
        "most rolls over the bound": by_family.over.max().astype(int),
        "median seconds": by_family.seconds.median(),
        "most seconds": by_family.seconds.max(),
    }
    return [
        *paragraphs,
        "## Cutting stock",
        "Uniform widths of 20 to 100 go into rolls of 150. Triplets of 250 to 499 fill rolls of 1,000 exactly. The "
        "number is that of the pieces. No default was tuned on these seeds. With `decompose`:",
        markdown(pd.DataFrame(summary).loc[list(CUTTING)], 2),
        "Beside HiGHS, on the first of each. The model has a block for each roll that cutting one width to a roll "
        "would take, and nothing that breaks their symmetry.",
        markdown(_side_by_side(runs[is_cutting]), 2),
        "## Small random models",
        "They are maximised or minimised, with equalities, ranges, general integers, continuous and fixed variables, "
        "identical blocks, constants, and costs scaled by 1e-9 to 1e12. A model is proven right if the certificate "
        "proves the optimum that SciPy finds for the compact model, or if both find it infeasible.",
        markdown(checks.groupby("solver").sum()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float)
    clock = Clock(parser.parse_args().seconds)
    measure("assignment", ASSIGNMENT[0], DECOMPOSE)  # so that no run pays for compiling
    for case in cases():
        if clock.remaining > SECONDS + 1:
            run_missing("decomposition", measure, [case])
    if clock.remaining > SECONDS:
        run_missing("decomposition-random", check_random_models, [(solver,) for solver in HOW_TO_INSTALL])
        if len(runs := stored("decomposition")) == len(cases()):
            publish("decomposition", *page(runs, stored("decomposition-random")))


if __name__ == "__main__":
    main()
