"""The default selector on thirteen real tables, beside the simplest rivals.

python -m benchmarks.suite [--only PART ...] [--jobs 2]

The part `default` is timed: run it with one job on an idle machine.
"""

import argparse
import time
import warnings
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import SUITE, SUITE_ROWS, split
from benchmarks.records import run_missing, stored
from benchmarks.simple_rivals import RowPickers, tuned
from benchmarks.suite_report import CLASSIFIERS, NEAREST_CASES, write_report
from isopt import ColumnGenerationSelector
from isopt.classifiers import C45Tree, KNearest, Logistic, NaiveBayes

ESTIMATORS = dict(zip(CLASSIFIERS, (NaiveBayes(), Logistic(), C45Tree(), KNearest()), strict=True))
_RANDOM_DRAWS = 5
_OPTIMAL_DEPTH = 3
_OPTIMAL_SECONDS = 10

Record = dict[str, Any]


class Split:
    def __init__(self, table: str, most_rows: int | None = SUITE_ROWS) -> None:
        self.table = table
        self.X, self.X_test, self.y, self.y_test = split(table, 0, most_rows)
        self.classes = np.unique(self.y)

    def figures(self, fitted: Any, prefix: str = "") -> Record:
        """Accuracy and AUC in percent, and log loss, on the test rows. AUC is each class against the rest."""
        probabilities = np.zeros((len(self.y_test), len(self.classes)))
        probabilities[:, np.searchsorted(self.classes, fitted.classes_)] = fitted.predict_proba(self.X_test)
        return {
            f"{prefix}accuracy": 100 * fitted.score(self.X_test, self.y_test),
            f"{prefix}auc": 100 * roc_auc_score(self.y_test.to_numpy()[:, None] == self.classes, probabilities),
            f"{prefix}log_loss": log_loss(self.y_test, probabilities, labels=self.classes),
        }

    def accuracy(self, estimator: Any, rows: np.ndarray) -> float:
        return 100 * clone(estimator).fit(self.X.iloc[rows], self.y.iloc[rows]).score(self.X_test, self.y_test)

    def select(self, classifier: Any, seed: int = 0, **settings: Any) -> ColumnGenerationSelector:
        return ColumnGenerationSelector(classifier, random_state=seed, **settings).fit(self.X, self.y)

    def record(self, selector: ColumnGenerationSelector) -> Record:
        on_all_rows = clone(selector.estimator_).fit(self.X, self.y)
        sizes = {"table": self.table, "rows": len(self.X), "kept": len(selector.sample_indices_)}
        return sizes | self.figures(selector.estimator_) | self.figures(on_all_rows, "all_")

    def rivals(self, estimator: Any, size: int, pickers: RowPickers) -> Record:
        """The accuracy of as many rows, picked in other ways."""
        if size == len(self.X):
            return dict.fromkeys(("random", "medoids", "facilities"), self.accuracy(estimator, np.arange(size)))
        random = [self.accuracy(estimator, pickers.random(size, seed)) for seed in range(_RANDOM_DRAWS)]
        return {
            "random": np.mean(random),
            "medoids": self.accuracy(estimator, pickers.medoids(size)),
            "facilities": self.accuracy(estimator, pickers.facilities(size)),
        }

    def as_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The training and test rows as scikit-learn's trees take them."""
        encoder = make_column_transformer(
            (SimpleImputer(), make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        )
        return encoder.fit_transform(self.X), encoder.transform(self.X_test)


@cache
def _load_compiled_code() -> None:
    for classifier in CLASSIFIERS:
        Split("credit-scoring", 600).select(classifier)


def default(table: str) -> list[Record]:
    _load_compiled_code()
    data = Split(table)
    numbers, _ = data.as_numbers()
    start = time.perf_counter()
    RandomForestClassifier(100, random_state=0).fit(numbers, data.y)
    forest_seconds = time.perf_counter() - start
    records = []
    for classifier in CLASSIFIERS:
        start = time.perf_counter()
        selector = data.select(classifier)
        seconds = time.perf_counter() - start
        times = {"seconds": seconds, "forest_fits": seconds / forest_seconds}
        records.append({"classifier": classifier} | data.record(selector) | times)
    return records


def rivals(table: str) -> list[Record]:
    """At the sizes that `default` kept."""
    data = Split(table)
    sizes = stored("suite-default").query("table == @table").set_index("classifier")["kept"]
    pickers = RowPickers(data.X, data.y, int(sizes[sizes < len(data.X)].max() if sizes.min() < len(data.X) else 1))
    records = []
    for name, estimator in ESTIMATORS.items():
        frozen = data.select(estimator, score_on="training", guard=False, max_rounds=0).estimator_  # as on kept rows
        best = 100 * tuned(name, estimator, data.X, data.y).score(data.X_test, data.y_test)
        picked = data.rivals(frozen, int(sizes[name]), pickers)
        records.append({"table": table, "classifier": name, "tuned": best} | picked)
    return records


def nearest(table: str, size: int) -> list[Record]:
    data = Split(table, most_rows=None)
    selector = data.select(KNearest(1), max_size=size, guard=False)
    picked = data.rivals(selector.estimator_, size, RowPickers(data.X, data.y, size))
    return [{"size": size} | data.record(selector) | picked]


def logistic(table: str) -> list[Record]:
    data = Split(table)
    selector = data.select("logistic", max_size=50, metric="neg_log_loss", guard=False)
    random = RowPickers(data.X, data.y, 50).random(50, seed=0)
    on_random = clone(selector.estimator_).fit(data.X.iloc[random], data.y.iloc[random])
    return [{"classes": len(data.classes)} | data.record(selector) | data.figures(on_random, "random_")]


def tree(table: str) -> list[Record]:
    from pycontree import ConTree

    data = Split(table)
    selector = data.select("tree", max_size=500, guard=False)
    leaves = selector.estimator_.n_leaves_
    numbers, test_numbers = data.as_numbers()
    ordinary = DecisionTreeClassifier(max_leaf_nodes=max(leaves, 2), random_state=0).fit(numbers, data.y)
    optimal = ConTree(max_depth=_OPTIMAL_DEPTH, time_limit=_OPTIMAL_SECONDS)
    optimal.fit(numbers, np.searchsorted(data.classes, data.y))
    first, second = (data.select("tree", seed, max_size=200, guard=False).estimator_ for seed in (0, 1))
    size = len(selector.sample_indices_)
    return [
        data.record(selector)
        | data.rivals(selector.estimator_, size, RowPickers(data.X, data.y, size))
        | {
            "leaves": leaves,
            "ordinary": 100 * ordinary.score(test_numbers, data.y_test),
            "optimal": 100 * np.mean(data.classes[optimal.predict(test_numbers).astype(int)] == data.y_test),
            "agreement": 100 * np.mean(first.predict(data.X_test) == second.predict(data.X_test)),
        }
    ]


PARTS = {measure.__name__: measure for measure in (default, rivals, nearest, logistic, tree)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*never saw")  # test rows may hold new levels
    for name in arguments.only:
        cases = list(NEAREST_CASES) if name == "nearest" else [(table,) for table in SUITE]
        run_missing(f"suite-{name}", PARTS[name], cases, 1 if name == "default" else arguments.jobs)
    write_report()


if __name__ == "__main__":
    from benchmarks import suite  # workers import this copy by name

    suite.main()
