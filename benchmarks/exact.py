"""The exact formulations and the worked masters: python -m benchmarks.exact [--only PART ...] [--jobs N]

The parts p-median, compact, large and constrained report times, and need an idle machine. Reach and accuracy have time
limits too.
With `--only page`, nothing is run. Writes benchmarks/results/exact.md, and keeps the section of a part without records.
"""

import argparse
import re
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from runpy import run_path
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import BuildAction

from benchmarks import exact_masters, p_median
from benchmarks.datasets import split
from benchmarks.records import RESULTS, markdown, publish, run_missing, stored
from isopt import ColumnGenerationSelector
from isopt.classifiers import KNearest, distance_matrix
from isopt.colgen import Driver, Stopping
from isopt.data._training import TrainingSet
from isopt.exact import ExactSelector
from isopt.models import Compact, PriceOut, medoids

SECONDS = 60
LARGE_TABLES = ("letter", "dry-bean")
CONSTRAINED = (  # a table, its constraints, and the number of medoids
    ("dry-bean", "must-keep", 20),
    ("dry-bean", "quotas", 50),
    ("adult", "quotas", 20),
    ("letter", "budget", 50),
)
CONSTRAINED_SECONDS = 30
SMOOTHED = ("pmed5", "pmed3", "pmed1")  # a plain run on a larger one takes many minutes
ROUND_CAP = 3  # plain rounds, as a multiple of the smoothed ones
REACH_ROUNDS = 2_000
ACCURACY_TABLES = ("diabetes", "ecoli", "ionosphere", "wisconsin")
ACCURACY_SECONDS = 2
ACCURACY_SIZE = 20


def _compile() -> None:
    ExactSelector(max_size=3, random_state=0).fit(np.random.default_rng(0).random((40, 2)))


def _medoids(name: str, **settings: object) -> ExactSelector:
    size = int(p_median.optima().medians[name])
    return ExactSelector(max_size=size, distance="precomputed", random_state=0, **settings)


def measure_p_median(name: str) -> list[dict]:
    _compile()
    found = _medoids(name, time_limit=SECONDS).fit(p_median.distances(name)).certificate_
    nodes = found.history.node.max()
    return [{"name": name, "objective": found.objective, "bound": found.bound, "tree": nodes, "s": found.seconds}]


def measure_compact(name: str) -> list[dict]:
    costs = p_median.distances(name)
    start = time.perf_counter()
    objective, bound = p_median.compact_mip(costs, p_median.optima().medians[name], SECONDS)
    return [{"name": name, "objective": objective, "bound": bound, "s": time.perf_counter() - start}]


def _against_optima(runs: pd.DataFrame) -> list[str]:
    table = p_median.optima().join(runs.set_index("name").replace(np.inf, np.nan), how="inner")
    found = table.objective.round() == table.optimum
    below = 100 * (1 - table.bound / table.optimum)
    validity = "Every bound is valid" if below.min() >= 0 else "Some bound is NOT valid"
    shown = table.round({"objective": 0}).astype({"objective": "Int64", "bound": "Int64"})
    return [
        f"The published optimum is found on {found.sum()} of {len(table)}, and proven on "
        f"{(found & (below == 0)).sum()}. {validity}, and the weakest lies {below.max():.2f}% below the optimum.",
        markdown(shown.rename(columns={"tree": "nodes of the tree", "s": "seconds"})),
    ]


def page_p_median(runs: pd.DataFrame) -> list[str]:
    return [f"`ExactSelector` on HiGHS, with {SECONDS} s and one thread for each instance.", *_against_optima(runs)]


def page_compact(runs: pd.DataFrame) -> list[str]:
    method = (
        f"The textbook's model, with a variable for each pair of rows, given to HiGHS as a ready matrix for {SECONDS} "
        "s. An empty objective means that it found no solution."
    )
    return [method, *_against_optima(runs)]


def measure_large(name: str) -> list[dict]:
    import kmedoids

    _compile()
    X, _, y, _ = split(name, 0, 5_000)
    found = ExactSelector(max_size=50, time_limit=SECONDS, random_state=0).fit(X).certificate_
    data = TrainingSet.of(X, y)
    distances = distance_matrix(data.values, data.schema.n_levels)
    start = time.perf_counter()
    rivals = [kmedoids.fasterpam(distances, 50, random_state=seed, n_cpu=1).medoids for seed in range(3)]
    seconds = time.perf_counter() - start
    best = min(distances[:, medoids].min(axis=1).sum() for medoids in rivals)
    figures = {"objective": found.objective, "bound": found.bound, "gap, %": 100 * found.gap, "seconds": found.seconds}
    return [{"table": name, **figures, "best of 3 FasterPAM runs": best, "their seconds": seconds}]


def page_large(runs: pd.DataFrame) -> list[str]:
    return [f"50 medoids of 5,000 rows under HEOM, with {SECONDS} s.", markdown(runs.set_index("table"), 2)]


def _constraints(kind: str, y: pd.Series, k: int) -> tuple[PriceOut, pd.DataFrame]:
    """One of the examples in models/, with its row data."""
    examples = Path(__file__).parents[1] / "models"
    rng = np.random.default_rng(0)
    facts = pd.DataFrame({"must_keep": rng.permutation(len(y)) < 3, "cost": rng.lognormal(0, 1, len(y))})
    if kind == "must-keep":
        return run_path(str(examples / "forced_rows.py"))["price_out"], facts
    if kind == "quotas":
        return run_path(str(examples / "class_quotas.py"))["class_quotas"]({}, (k // y.nunique(), None)), facts
    return run_path(str(examples / "labelling_budget.py"))["labelling_budget"](0.4 * k), facts


def _compact_medoids() -> Compact:
    """An objective with a constant is left to the compact model. This one is too small to show in any figure."""
    formulation = medoids()

    def add_constant(instance: Any) -> None:
        instance.total_distance.expr += 1e-9

    formulation.model.add_constant = BuildAction(rule=add_constant)
    return formulation


def measure_constrained(name: str, kind: str, k: int, method: str) -> list[dict]:
    _compile()
    X, _, y, _ = split(name, 0, 3_000)
    price_out, facts = _constraints(kind, y, k)
    selector = ExactSelector(_compact_medoids() if method == "compact MIP" else "medoids", max_size=k, gap=0.01)
    selector.set_params(price_out=price_out, time_limit=CONSTRAINED_SECONDS, random_state=0)
    found = selector.fit(X, y, row_data=facts).certificate_
    figures = {"objective": found.objective, "bound": found.bound, "gap, %": 100 * found.gap, "seconds": found.seconds}
    return [{"table": name, "constraints": kind, "medoids": k, "method": method, **figures}]


def page_constrained(runs: pd.DataFrame) -> list[str]:
    method = (
        f"3,000 rows under HEOM, until a gap of 1% or {CONSTRAINED_SECONDS} s. Three random rows must be kept, or each "
        "class has at least its equal share of the medoids, or the medoids' log-normal costs may average 0.4 of the "
        "median. The compact MIP is the one that takes variables of your own, on HiGHS."
    )
    return [method, markdown(runs.set_index(["table", "constraints", "medoids", "method"]), 2)]


def _rounds(name: str, smoothing: float, heuristics: bool, most: int) -> tuple[int, float]:
    """The rounds at the root until the master is within 0.1% of the bound, and the gap that is left."""
    tree = _medoids(name, heuristics=heuristics, time_limit=None).start(p_median.distances(name)).tree
    root = tree.driver
    driver = Driver(root.problem, root.store, root.pricer, Stopping(most, gap=1e-3), smoothing=smoothing)
    tree.brancher.prepare(driver)
    return sum(1 for _ in driver), driver.gap


def measure_smoothing(name: str) -> list[dict]:
    smoothed, _ = _rounds(name, 0.9, heuristics=False, most=10_000)
    plain, gap = _rounds(name, 0.0, heuristics=False, most=ROUND_CAP * smoothed)
    warm, _ = _rounds(name, 0.9, heuristics=True, most=10_000)
    return [{"name": name, "plain": plain, "gap": gap, "smoothed": smoothed, "warm": warm}]


def page_smoothing(runs: pd.DataFrame) -> list[str]:
    runs = runs.set_index("name")
    over = np.where(runs.gap > 1e-3, "over ", "")
    table = {
        "plain": over + runs.plain.map("{:,}".format),
        "its gap then, %": 100 * runs.gap,
        "smoothed by 0.9": runs.smoothed,
        "plain / smoothed": over + (runs.plain / runs.smoothed).map("{:.1f}".format),
        "smoothed, after subgradient steps": runs.warm,
    }
    method = (
        "Rounds at the root until the master is within 0.1% of the bound, from random medoids. A plain run is stopped "
        f"at {ROUND_CAP} times the smoothed run's rounds."
    )
    return [method, markdown(pd.DataFrame(table))]


def measure_reach(master: str, n_rows: int) -> list[dict]:
    X, _, y, _ = split("diabetes", 0, n_rows)
    settings = {"master": master, "max_size": None if master == "packing" else 3, "n_initial": 20, "restarts": 0}
    selector = ColumnGenerationSelector(KNearest(1), preset="bennette", random_state=0, **settings)
    *_, heuristic = selector.start(X, y)
    selector.set_params(pricer="nearest-neighbor", max_rounds=REACH_ROUNDS, time_limit=SECONDS)
    run = selector.start(X, y)
    rounds = list(run)
    is_proven = run.stop_reason == "no-improving-column"
    figures = {"ranks": heuristic.master_objective, "exact": rounds[-1].master_objective if rounds else np.nan}
    return [
        {"master": master, "rows": n_rows, **figures, "rounds": len(rounds), "proven": "yes" if is_proven else "no"}
    ]


def page_reach(runs: pd.DataFrame) -> list[str]:
    method = (
        f"The master's objective for one nearest neighbour on the first rows of diabetes, with {SECONDS} s on HiGHS, "
        'from the dissertation\'s ranks and from `pricer="nearest-neighbor"`. The best-column master has '
        "`max_size=3`, and the packing master no limit. The seconds are by the clock, so a busy machine proves less."
    )
    return [method, markdown(runs.set_index(["master", "rows"]).sort_index(), 3)]


def measure_accuracy(name: str, seed: int) -> list[dict]:
    X, X_test, y, y_test = split(name, seed)
    exact = {"time_limit": ACCURACY_SECONDS, "random_state": seed}
    selectors = {
        "medoids": ExactSelector("medoids", max_size=ACCURACY_SIZE, **exact),
        "cover": ExactSelector("cover", max_size=ACCURACY_SIZE, **exact),
        "nearest-neighbor": ExactSelector("nearest-neighbor", max_size=ACCURACY_SIZE, **exact),
        "consistent": ExactSelector("consistent", **exact),
        "default selector": ColumnGenerationSelector(KNearest(1), max_size=ACCURACY_SIZE, random_state=seed),
    }
    random = np.random.default_rng(seed).choice(len(X), ACCURACY_SIZE, replace=False)
    fitted = {method: (each.fit(X, y).estimator_, len(each.sample_indices_)) for method, each in selectors.items()}
    fitted["random rows"] = (KNearest(1).fit(X.iloc[random], y.iloc[random]), ACCURACY_SIZE)
    fitted["all rows"] = (KNearest(1).fit(X, y), len(X))
    return [
        {"table": name, "method": method, "accuracy": 100 * model.score(X_test, y_test), "rows": size}
        for method, (model, size) in fitted.items()
    ]


def page_accuracy(runs: pd.DataFrame) -> list[str]:
    table = runs.pivot_table("accuracy", "method", "table", sort=False)
    table = table.assign(mean=table.mean(axis=1), rows=runs.groupby("method").rows.mean())
    method = (
        f"Test accuracy of one nearest neighbour on at most {ACCURACY_SIZE} rows, but for the consistent subset. "
        f"Means of two splits. Each exact search has {ACCURACY_SECONDS} s, so these are its best rows, proven or not."
    )
    return [method, markdown(table)]


def _instances() -> list[tuple]:
    return [(name,) for name in p_median.optima().index]


Part = tuple[str, Callable[..., list[dict]], Callable[[], list[tuple]], Callable[[pd.DataFrame], list[str]]]
PARTS: dict[str, Part] = {
    "p-median": ("OR-Library's p-median instances", measure_p_median, _instances, page_p_median),
    "compact": ("The compact MIP on the same instances", measure_compact, _instances, page_compact),
    "large": ("Medoids of a real table", measure_large, lambda: list(zip(LARGE_TABLES)), page_large),
    "constrained": (
        "Medoids under constraints",
        measure_constrained,
        lambda: [(*case, method) for method in ("branch-and-price", "compact MIP") for case in CONSTRAINED],
        page_constrained,
    ),
    "smoothing": ("Smoothing", measure_smoothing, lambda: list(zip(SMOOTHED)), page_smoothing),
    "reach": (
        "How far exact pricing reaches",
        measure_reach,
        lambda: list(product(("best-column", "packing"), (24, 48, 96))),
        page_reach,
    ),
    "accuracy": ("Held-out accuracy", measure_accuracy, lambda: list(product(ACCURACY_TABLES, (0, 1))), page_accuracy),
    "committee": ("A committee", exact_masters.measure_committee, exact_masters.cases, exact_masters.page_committee),
    "groups": ("The worst group", exact_masters.measure_groups, exact_masters.cases, exact_masters.page_groups),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "page"], default=list(PARTS))
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    path = RESULTS / "exact.md"
    published = dict(
        re.findall(r"^## (.*?)\n\n(.*?)\n*(?=^## |\Z)", path.read_text() if path.exists() else "", re.M | re.S)
    )

    paragraphs = ["# Exact formulations", "Made by `python -m benchmarks.exact`."]
    for name, (title, measure, cases, page) in PARTS.items():
        if name in arguments.only:
            run_missing(f"exact-{name}", measure, cases(), arguments.jobs)
        if len(runs := stored(f"exact-{name}")):
            paragraphs += [f"## {title}", *page(runs)]
        elif title in published:
            paragraphs += [f"## {title}", published[title]]
    publish("exact", *paragraphs)


if __name__ == "__main__":
    main()
