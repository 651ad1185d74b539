"""The fronts' speed beside scikit-learn's, and their memory: python -m benchmarks.front_speed"""

from __future__ import annotations

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.records import markdown, publish
from isopt import DropSelector, pareto_front
from isopt.classifiers import KNearest
from isopt.core._clock import Clock
from isopt.core._types import Array, Floats
from isopt.data._training import TrainingSet
from isopt.pareto._methods import METHODS
from isopt.pareto._nsga2 import Evolution
from isopt.pareto._task import Task
from isopt.scoring import Learner, Objective, Reference, get_metric

GENERATIONS, K = 20, 3


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def scaled(name: str) -> tuple[Floats, Array]:
    """On [0, 1], where HEOM is the Euclidean distance that scikit-learn uses."""
    X, y = datasets.load(name)
    return minmax_scale(X), np.unique(y, return_inverse=True)[1]


def nsga2_seconds(name: str) -> tuple[float, float]:
    """One search with one seed, scored by the batched kernel and then by scikit-learn."""
    X, y = scaled(name)

    def by_scikit_learn(genomes: Array) -> Floats:
        fitted = (KNeighborsClassifier(min(K, rows.sum()), algorithm="brute").fit(X[rows], y[rows]) for rows in genomes)
        return np.array([np.mean(classifier.predict(X) == y) for classifier in fitted])

    def search(generations: int, fitness: Callable[[Array], Floats] | None) -> None:
        data = TrainingSet.of(X, y)
        objective = Objective(Learner(KNearest(K), data, 0), get_metric("accuracy"), Reference(data.X, data.labels))
        task = Task(objective, len(data), 0, Clock())
        Evolution(generations=generations).run(task, fitness)

    search(1, None)  # loads the compiled code
    return cpu_seconds(lambda: search(GENERATIONS, None)), cpu_seconds(lambda: search(GENERATIONS, by_scikit_learn))


def drop5_seconds(name: str) -> tuple[float, float]:
    X, y = scaled(name)
    selector, brute_force = DropSelector(5, K), KNeighborsClassifier(K, algorithm="brute")
    selector.fit(X[::100], y[::100])
    return cpu_seconds(lambda: selector.fit(X, y)), cpu_seconds(lambda: brute_force.fit(X, y).predict(X))


def peak_gigabytes(name: str, method: str) -> float:
    """The most memory that this process has held, once it has made a kNN front with the defaults. Linux only."""
    pareto_front("knn", *datasets.load(name), method=method, random_state=0)
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e9


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def main() -> None:
    with threadpool_limits(1):
        (batched, one_by_one), (drop5, brute_force) = nsga2_seconds("vehicle"), drop5_seconds("magic")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh_processes:
        peaks = {method: fresh_processes.submit(peak_gigabytes, "magic", method).result() for method in METHODS}
    faster = one_by_one / batched
    slower = drop5 / brute_force
    evolving = f"NSGA-II on vehicle, {GENERATIONS} generations, against the same search with a scikit-learn fitness"
    dropping = "DROP5 on magic, against one brute-force kNN fit and predict"
    times = [
        (evolving, batched, one_by_one, f"{faster:.1f} times faster", f"at least 10: {verdict(faster >= 10)}"),
        (dropping, drop5, brute_force, f"{slower:.1f} times as long", f"at most 20: {verdict(slower <= 20)}"),
    ]
    memory = [(method, peak, f"2: {verdict(peak <= 2)}") for method, peak in peaks.items()]
    front = "kNN front on magic (19,020 rows)"
    publish(
        "front_speed",
        "# Speed and memory of the fronts",
        f"Made by `python -m benchmarks.front_speed`. Times are CPU seconds on one thread, with k = {K}.",
        markdown(
            pd.DataFrame(times, columns=["work", "isopt", "scikit-learn", "ratio", "target"]).set_index("work"), 2
        ),
        markdown(pd.DataFrame(memory, columns=[front, "peak memory of the process, GB", "target"]).set_index(front), 2),
    )


if __name__ == "__main__":
    main()
