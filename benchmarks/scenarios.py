"""Scenarios for planning models: the true cost of each method's plan, and the time beside the whole problem's.

python -m benchmarks.scenarios costs [MODEL ...]
python -m benchmarks.scenarios times [METHOD:DAYS ...]
python -m benchmarks.scenarios report
"""

import itertools
import math
import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from unittest import mock

import highspy
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.planning_models import BATTERY, CASES, Case
from benchmarks.records import markdown, publish, run_missing, stored
from isopt.core import Clock
from isopt.scenarios import ScenarioSelector
from isopt.scenarios._cuts import BendersCuts
from isopt.scenarios._pricing import ScenarioPricer
from isopt.scenarios._scenario import Scenario, build_scenario
from isopt.scenarios._small_model import Selection, small_model
from isopt.solvers import get_solver, solve_checked
from isopt.solvers._highs import relaxation

SIZE = {"battery": 8, "firm": 8, "farmer": 8, "assembly": 10, "depots": 10, "grid": 10}
SEEDS = {"battery": 3, "firm": 3, "farmer": 3, "assembly": 3, "depots": 1, "grid": 1}
WHOLE_SECONDS = 200
LARGE_DAYS = 2_400
TIMED = [("selection", LARGE_DAYS // 10), ("selection", LARGE_DAYS), ("default", LARGE_DAYS)]

Weighted = tuple[list[Scenario], np.ndarray]


def scenarios_of(case: Case, table: pd.DataFrame) -> list[Scenario]:
    return [build_scenario(case.build, case.shared, *each) for each in table.groupby(case.groups[: len(table)])]


def plan_of(scenarios: list[Scenario], weights: np.ndarray) -> np.ndarray:
    model = small_model(scenarios, Selection.of(np.arange(len(scenarios)), weights))
    return solve_checked(get_solver("highs"), model, Clock()).x[: len(scenarios[0].shared)]


def whole_problem(scenarios: list[Scenario], method: str, seconds: float = math.inf) -> tuple[float, float]:
    """The least mean cost that HiGHS finds from one matrix, and its bound. All other options are its defaults."""
    model = small_model(scenarios, Selection.of(np.arange(len(scenarios)), np.ones(len(scenarios))))
    integers = np.flatnonzero(model.is_integer)
    highs = highspy.Highs()
    options = {"output_flag": False, "time_limit": float(seconds), "mip_rel_gap": 0.0}
    for name, value in (options | ({} if method == "default" or len(integers) else {"solver": method})).items():
        highs.setOptionValue(name, value)
    highs.passModel(relaxation(model, constant=np.mean([scenario.constant for scenario in scenarios])))
    highs.changeColsIntegrality(len(integers), integers, np.ones(len(integers), np.uint8))
    highs.run()
    info = highs.getInfo()
    if len(integers):
        return info.objective_function_value, info.mip_dual_bound
    is_solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return (info.objective_function_value,) * 2 if is_solved else (math.inf, -math.inf)


def distances_of(case: Case) -> np.ndarray:
    """Between the scenarios' data, with each column standardised."""
    values = ((case.table - case.table.mean()) / case.table.std()).to_numpy().reshape(case.groups[-1] + 1, -1)
    return cdist(values, values)


def fast_forward(distances: np.ndarray, size: int) -> list[int]:
    """Heitsch and Römisch's selection: add the scenario that most lessens the distances to the nearest kept one."""
    kept, nearest = [], np.full(len(distances), np.inf)
    for _ in range(size):
        kept.append(int(np.minimum(distances, nearest[:, None]).sum(axis=0).argmin()))
        nearest = np.minimum(nearest, distances[:, kept[-1]])
    return kept


def tsam_settings(case: Case, size: int) -> Iterator[Weighted]:
    """Typical periods under each setting. Most are made-up periods, not real ones."""
    import tsam

    peaks = [name for name in case.table if name.startswith("demand")]
    table = case.table.set_axis(pd.date_range("2030-01-01", periods=len(case.table), freq="h"))
    methods = ["hierarchical", tsam.KMeans(random_state=0)]
    shapes = ["medoid", "mean", "distribution", "distribution_minmax"]
    for method, shape, kept_peaks in itertools.product(methods, shapes, [[], peaks] if peaks else [[]]):
        with warnings.catch_warnings(action="ignore"):
            result = tsam.aggregate(
                table,
                size - len(kept_peaks),
                period_duration=case.length,
                cluster=tsam.ClusterConfig(method=method, representation=shape),
                extremes=tsam.ExtremeConfig(method="new_cluster", max_value=kept_peaks) if kept_peaks else None,
            )
        periods = result.cluster_representatives[list(table)]
        weights = np.array([result.cluster_counts[number] for number in periods.index.unique(0)], float)
        yield scenarios_of(case, periods.reset_index(drop=True)), weights


def benders(scenarios: list[Scenario], start: np.ndarray, passes: int, is_plain: bool) -> tuple[float, float]:
    """The best cost and bound after so many passes: with one cut a pass, or with isopt's grouped cuts and steps."""
    probabilities = np.full(len(scenarios), 1 / len(scenarios))
    pricer = ScenarioPricer(scenarios, probabilities, None)
    cuts = BendersCuts(scenarios, np.ones(1) if is_plain else probabilities)
    plans, bound = [start], -math.inf
    for _ in range(passes):
        priced = pricer.price(plans.pop(0), Clock())
        means = {name: getattr(priced, name).mean(axis=0, keepdims=True) for name in ("costs", "intercepts", "slopes")}
        cuts.add(replace(priced, **means) if is_plain else priced)
        if not plans:
            latest, plan = cuts.lower_bound(get_solver("highs"), Clock(), 1e-4)
            bound, plans = max(bound, latest), [plan] if is_plain else cuts.steps_towards(plan)
    return cuts.best.cost, bound


def measure(name: str, part: str | int) -> list[dict]:
    """`part` is a seed of isopt's, "whole" or "rivals". Costs are minimised, so a profit is negative."""
    case, size = CASES[name](), SIZE[name]
    if isinstance(part, int):
        selector = ScenarioSelector(case.build, shared=case.shared, max_size=size, random_state=part)
        with mock.patch.object(ScenarioPricer, "price", autospec=True, side_effect=ScenarioPricer.price) as price:
            proof = selector.fit(case.table, case.groups).certificate_
        sense = scenarios_of(case, case.table[: case.length])[0].sense
        facts = {"passes": price.call_count, "scenarios": len(selector.scenarios_), "variables": len(selector.plan_)}
        return [
            {"model": name, "method": "isopt", "cost": sense * proof.objective, "bound": sense * proof.bound} | facts
        ]

    scenarios = scenarios_of(case, case.table)
    if part == "whole":
        cost, bound = whole_problem(scenarios, "default", WHOLE_SECONDS if scenarios[0].is_integer.any() else math.inf)
        return [{"model": name, "method": "whole problem", "cost": cost, "bound": bound}]

    import kmedoids

    distances, rng = distances_of(case), np.random.default_rng(0)
    pricer = ScenarioPricer(scenarios, np.full(len(scenarios), 1 / len(scenarios)), None)

    def clustered(kept: list[int]) -> Weighted:
        return [scenarios[at] for at in kept], np.bincount(distances[:, kept].argmin(axis=1), minlength=size)

    draws = [rng.choice(len(scenarios), size, replace=False) for _ in range(5)]
    choices = {
        "random": [([scenarios[at] for at in draw], np.ones(size)) for draw in draws],
        "k-medoids": [clustered(list(kmedoids.fasterpam(distances, size, random_state=0, n_cpu=1).medoids))],
        "fast forward": [clustered(fast_forward(distances, size))],
        "tsam": list(tsam_settings(case, size)),
    }
    plans = {method: [plan_of(*choice) for choice in found] for method, found in choices.items()}
    costs = {method: [pricer.price(plan, Clock()).cost for plan in found] for method, found in plans.items()}
    costs["tsam"] = [min(costs["tsam"])]
    lines = [{"method": method, "cost": cost} for method, found in costs.items() for cost in found]
    passes = math.ceil(stored("scenarios").query("model == @name").passes.median())
    for method, is_plain in (("plain Benders", True), ("grouped Benders", False)):
        cost, bound = benders(scenarios, plans["random"][0], passes, is_plain)
        lines.append({"method": method, "cost": cost, "bound": bound})
    return [{"model": name} | line for line in lines]


def timed(method: str, n_days: int) -> list[dict]:
    """Run in a process of its own, so that the peak of memory is this method's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return [{"method": method, "days": n_days} | pool.submit(_timed, method, n_days).result()]


def _timed(method: str, n_days: int) -> dict:
    case = Case(BATTERY["build"], ["size"], BATTERY["example_table"](n_days), 24)
    start = time.perf_counter()
    if method == "selection":
        selector = ScenarioSelector(case.build, shared=case.shared, max_size=8, random_state=0)
        proof = selector.fit(case.table, case.groups).certificate_
        cost, bound = proof.objective, proof.bound
    else:
        cost, bound = whole_problem(scenarios_of(case, case.table), method, 350)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": time.perf_counter() - start, "peak MB": megabytes, "cost": cost, "bound": bound}


def percent(share: float, infinite: str) -> str:
    return infinite if math.isinf(share) else f"{max(100 * share, 0):.3f}"


def report() -> None:
    runs = stored("scenarios")
    best = runs.groupby("model").cost.transform("min")
    runs = runs.assign(extra=(runs.cost - best) / abs(best), below=(best - runs.bound) / abs(best))
    assert not (runs.below < -1e-6).any(), "A bound is false."
    models = [name for name in CASES if name in set(runs.model)]
    ours = runs[runs.method == "isopt"].groupby("model")
    methods = [
        "isopt",
        "random",
        "k-medoids",
        "fast forward",
        "tsam",
        "plain Benders",
        "grouped Benders",
        "whole problem",
    ]

    def medians(column: str) -> pd.DataFrame:
        return runs.groupby(["method", "model"])[column].median().unstack().loc[methods, models].dropna(how="all")

    extra = medians("extra")
    extra.loc["isopt, worst seed"] = ours.extra.max()
    facts = ours[["scenarios", "variables", "passes"]].median().assign(kept=SIZE, seeds=SEEDS).loc[models]
    times = stored("scenario-times").sort_values(["days", "seconds"]).set_index(["method", "days"])
    names = {"selection": "isopt, 8 days", "default": "whole, HiGHS's defaults", "ipm": "whole, interior point"}
    optimum = times.cost.groupby("days").transform("min").where(times.index.get_level_values("days") == LARGE_DAYS)
    times["extra cost, %"] = (times.cost / optimum - 1).map(lambda share: percent(share, "unfinished"), "ignore")
    times["proven gap, %"] = (1 - times.bound / times.cost).map(lambda share: percent(share, ""), "ignore")
    publish(
        "scenarios",
        "# Scenarios for planning models",
        "The models are in benchmarks/planning_models.py. isopt ran at its defaults but for `max_size`. A pass prices "
        "one plan in all scenarios. The search was tuned on all models but `firm` and `farmer`.",
        markdown(facts.round().astype(int).T.rename_axis("")),
        "## Extra true cost of the plan, in percent of the best known",
        "isopt is the median of its seeds, and random that of five draws. tsam is its best by true cost of 8 settings, "
        "or of 16 where there are peaks of demand to keep. Both kinds of Benders had as many passes as isopt, and its "
        "trust region: plain adds one cut a pass, and grouped is isopt's own master without any choice of scenarios. "
        "They give a plan, but no scenarios. An empty cell was not measured.",
        markdown(extra.map(percent, "ignore", infinite="infeasible")),
        "## Distance of the bound from the best known cost, in percent",
        markdown(medians("below").map(percent, "ignore", infinite="none")),
        "## Time and memory",
        "The battery model on made-up days, in one process. Each time includes building every day's Pyomo model. The "
        "whole problem went to HiGHS as one matrix, without a joined Pyomo model, and had at most 350 s.",
        markdown(times.drop(columns=["cost", "bound"]).rename(index=names)),
    )


if __name__ == "__main__":
    command, *chosen = sys.argv[1:]
    if command == "costs":
        parts = [(name, part) for name in chosen or CASES for part in (*range(SEEDS[name]), "rivals", "whole")]
        run_missing("scenarios", measure, parts)
    elif command == "times":
        pairs = [(method, int(days)) for method, days in (word.split(":") for word in chosen)]
        run_missing("scenario-times", timed, pairs or TIMED)
    else:
        report()
