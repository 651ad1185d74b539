"""Kordos's experiment, with column generation beside it: python -m benchmarks.fronts [--jobs 2] [--report-only]

Each run leaves a record under benchmarks/runs/fronts, and runs that have one are skipped. Folds go in order
over all datasets, so a run that is cut short still covers them all.
"""

from __future__ import annotations

import argparse
import time
from functools import cache, cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from benchmarks import datasets
from benchmarks.fronts_report import CLASSIFIERS, FOLDS, SHARES, write_report
from benchmarks.records import run_missing
from isopt.classifiers import KNearest
from isopt.core._clock import Clock
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.pareto._ensemble import DropEnsemble
from isopt.pareto._front import HeldOutRows
from isopt.pareto._neighbor_count import k_by_leave_one_out, k_for_small_subsets
from isopt.pareto._nsga2 import Evolution
from isopt.pareto._sweep import Sweep
from isopt.pareto._task import Task, random_columns
from isopt.scoring import Learner, Objective, Reference, get_metric, make_reference
from isopt.selection import Settings, make_objective

ACCURACY = get_metric("accuracy")
RANDOM_DRAWS = 5
UNTIL_TIME_IS_UP = Evolution(generations=10**9)

Record = dict[str, Any]


class ProcessClock(Clock):
    """Counts CPU seconds, so that other work on the machine takes no time from a search."""

    def __init__(self, limit: float | None = None) -> None:
        super().__init__(limit)
        self._start = time.process_time()

    @property
    def elapsed(self) -> float:
        return time.process_time() - self._start


class Fold:
    """One fold of one dataset, with what its runs share. The methods run as `pareto_front` runs them."""

    def __init__(self, name: str, fold: int) -> None:
        X, y = datasets.load(name)
        train, test = list(KFold(FOLDS, shuffle=True, random_state=0).split(X))[fold]
        self.name, self.fold = name, fold
        self.data, self.y_test = TrainingSet.of(X.iloc[train], y.iloc[train]), y.iloc[test].to_numpy()
        self.test = HeldOutRows(X.iloc[test], self.y_test, "accuracy")

    @cached_property
    def teacher(self) -> tuple[Reference, float]:
        """NSGA-II's teacher's reference rows and their cost, which is charged in full to every run that uses them."""
        clock = ProcessClock()
        reference = make_reference(Learner("tree", self.data, self.fold), "teacher", None, None, self.rng())
        return reference, clock.elapsed

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.fold)

    def learner(self, classifier: str, for_small_subsets: bool) -> Learner:
        if classifier != "knn":
            return Learner(classifier, self.data, self.fold)
        if for_small_subsets:
            k = k_for_small_subsets(
                Objective(Learner("knn", self.data, self.fold), ACCURACY, self.teacher[0]), self.rng()
            )
        else:
            k = k_by_leave_one_out(self.data, ACCURACY, self.rng())
        return Learner(KNearest(k), self.data, self.fold)

    def sweep(self, classifier: str, method: Sweep) -> Record:
        clock = ProcessClock()
        defaults = {"preset": "guided", "metric": "accuracy"}
        settings = Settings.of(defaults | {"classifier": classifier, "random_state": self.fold})
        objective = make_objective(self.data, settings, clock, self.rng())
        if classifier == "knn":
            k = k_for_small_subsets(objective, self.rng())
            objective = objective.for_learner(Learner(KNearest(k), self.data, self.fold))
        return self._record(method, objective, clock)

    def search(self, classifier: str, method: Any, *, taught: bool, seconds: float | None = None) -> Record:
        reference, charged = self.teacher if taught else (None, 0.0)
        clock = ProcessClock(seconds and seconds - charged)
        learner = self.learner(classifier, taught)
        if reference is None:
            basis = "leave-one-out" if classifier == "knn" else "training"
            reference = make_reference(learner, basis, None, None, self.rng())
        return self._record(method, Objective(learner, ACCURACY, reference), clock, charged)

    def _record(self, method: Any, objective: Objective, clock: Clock, charged: float = 0.0) -> Record:
        points, _ = method.run(Task(objective, len(self.data), self.fold, clock))
        times = {"seconds": charged + clock.elapsed}
        learner = objective.learner
        columns = Columns.of((point.sample_indices for point in points), len(self.data))
        scores, tested = np.array([point.score for point in points]), self.test.of_columns(learner, columns)
        majority = float(np.mean(self.y_test == self.data.classes[self.data.class_counts.argmax()]))
        counts = np.searchsorted(columns.sizes, self.budgets(), side="right")
        at_budgets = [tested[scores[:count].argmax()] if count else majority for count in counts]
        curve = {"sizes": columns.sizes.tolist(), "search": scores.tolist(), "test": tested.tolist()}
        return times | curve | {"at_budgets": at_budgets, "k": getattr(learner.estimator, "n_neighbors", None)}

    def budgets(self) -> list[int]:
        return [len(self.data) * percent // 100 for percent in SHARES]

    def all_rows(self, classifier: str) -> Record:
        return {"at_budgets": [self.test.of_all_rows(self.learner(classifier, False))] * len(SHARES)}

    def random_rows(self, classifier: str) -> Record:
        columns = random_columns(len(self.data), np.repeat(self.budgets(), RANDOM_DRAWS), self.rng())
        tested = self.test.of_columns(self.learner(classifier, True), columns)
        return {"at_budgets": tested.reshape(len(SHARES), -1).mean(axis=1).tolist()}

    def run(self, classifier: str) -> list[Record]:
        sweep = self.sweep(classifier, Sweep())
        runs = {
            "column-generation": sweep,
            "nsga2": self.search(classifier, UNTIL_TIME_IS_UP, taught=False, seconds=sweep["seconds"]),
            "nsga2-teacher": self.search(classifier, UNTIL_TIME_IS_UP, taught=True, seconds=sweep["seconds"]),
            "random": self.random_rows(classifier),
            "all-rows": self.all_rows(classifier),
        }
        if classifier == "knn":
            runs["drop-ensemble"] = self.search(classifier, DropEnsemble(), taught=False)
        if classifier == "knn" and self.fold == 0:  # for time against rows: the paper's 20 to 200 generations
            generations = round(np.interp(np.log(len(self.data)), np.log([300, 17_000]), [20, 200]))
            runs["nsga2-paper"] = self.search(classifier, Evolution(generations=generations), taught=False)
        facts = {"dataset": self.name, "fold": self.fold, "classifier": classifier, "n_rows": len(self.data)}
        return [facts | {"method": method} | record for method, record in runs.items()]


@cache
def warm_up() -> None:
    """Load the compiled kernels and the solver once per process, so that no run is charged for them."""
    fold = Fold("bupa", 0)
    for classifier in CLASSIFIERS:
        fold.sweep(classifier, Sweep(max_rounds=1))
        fold.search(classifier, Evolution(generations=3), taught=True)
    fold.search("knn", Evolution(generations=1), taught=False)
    fold.search("knn", DropEnsemble(n_members=1), taught=False)


def measure(name: str, number: int) -> list[Record]:
    warm_up()
    fold = Fold(name, number)
    return [record for classifier in CLASSIFIERS for record in fold.run(classifier)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1), help="how many to run")
    parser.add_argument("--datasets", nargs="+", default=datasets.KORDOS, choices=datasets.KORDOS)
    parser.add_argument("--report-only", action="store_true")
    arguments = parser.parse_args()
    if not arguments.report_only:
        cases = [(name, fold) for fold in range(arguments.folds) for name in arguments.datasets]
        run_missing("fronts", measure, cases, arguments.jobs)
    write_report(arguments.datasets)


if __name__ == "__main__":
    from benchmarks import fronts  # workers import this copy by name; __main__'s caches cannot be pickled

    fronts.main()
