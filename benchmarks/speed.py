"""Speed, side by side in one run. Run it on an otherwise idle machine.

python -m benchmarks.speed
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks import weka
from benchmarks.datasets import BENNETTE, load, split
from benchmarks.records import markdown, publish
from isopt import ColumnGenerationSelector, score_columns
from isopt.teacher._synthetic import Features

PEERS = {
    "naive-bayes": GaussianNB,
    "tree": DecisionTreeClassifier,
    "logistic": LogisticRegression,
    "knn": lambda: KNeighborsClassifier(3),
}
COLUMN_ROWS, COLUMNS, PEER_COLUMNS = 80, 2_000, 40
GROWING_JOBS = [  # classifier, columns, classes
    *(("naive-bayes", n_columns, 2) for n_columns in (125, 500, 2_000)),
    *(("logistic", 20, n_classes) for n_classes in (12, 50, 200)),
]


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def _peer_loop(classifier: str, features: np.ndarray, labels: np.ndarray, columns: list[np.ndarray]) -> None:
    with warnings.catch_warnings(action="ignore"):
        for rows in columns:
            PEERS[classifier]().fit(features[rows], labels[rows]).score(features, labels)


def measure(dataset: str) -> list[dict]:
    """isopt's times include encoding the table and setting the kernel up. scikit-learn gets encoded arrays."""
    X, _, y, _ = split(dataset, 0)
    features, labels, rng = Features(X).of(X), pd.factorize(y)[0], np.random.default_rng(0)
    columns = [np.sort(rng.choice(len(X), COLUMN_ROWS, replace=False)) for _ in range(COLUMNS)]
    forest = np.median([seconds(RandomForestClassifier(100).fit, features, labels) for _ in range(3)])
    records = []
    for classifier in PEERS:
        ours = min(seconds(score_columns, classifier, X, y, columns) for _ in range(2)) / COLUMNS
        peer = seconds(_peer_loop, classifier, features, labels, columns[:PEER_COLUMNS]) / PEER_COLUMNS
        run = seconds(ColumnGenerationSelector(classifier, random_state=0).fit, X, y)
        record = {
            "classifier": classifier,
            "isopt, µs a column": 1e6 * ours,
            "times faster than scikit-learn": peer / ours,
        }
        if classifier != "knn" and weka.available():
            microseconds = weka.microseconds_per_column(classifier, X, y, columns[:200], seconds=0.5)
            record["times faster than Weka"] = microseconds / (1e6 * ours)
        records.append(record | {"default run, s": run, "default run, in forest fits": run / forest})
    return records


def first_runs() -> pd.DataFrame:
    """Time a whole `isopt select` on 400 rows with an empty cache, and then again."""
    X, _, y, _ = split("magic", 0, 6_000)
    forest = np.median([seconds(RandomForestClassifier(100).fit, X, y) for _ in range(3)])
    times = {}
    for classifier in PEERS:
        with tempfile.TemporaryDirectory() as folder:
            pd.concat(load("credit"), axis=1).sample(400, random_state=0).to_csv(f"{folder}/table.csv", index=False)
            command = [sys.executable, "-m", "isopt", "select", f"{folder}/table.csv", "--target", "class"]
            options = {"env": os.environ | {"NUMBA_CACHE_DIR": folder}, "capture_output": True, "check": True}
            times[classifier] = [
                seconds(subprocess.run, [*command, "--classifier", classifier], **options) for _ in range(2)
            ]
    table = pd.DataFrame(times, index=["first run, s", "second run, s"]).T.rename_axis("classifier")
    return table.assign(**{"first run, in forest fits": table["first run, s"] / forest})


def growth() -> pd.DataFrame:
    records = []
    for classifier, n_columns, n_classes in GROWING_JOBS:
        X, y = make_classification(
            2_000, n_columns, n_informative=15, n_classes=n_classes, n_clusters_per_class=1, class_sep=2, random_state=0
        )
        run = seconds(ColumnGenerationSelector(classifier, random_state=0).fit, X, y)
        forest = seconds(RandomForestClassifier(100).fit, X, y)
        records.append((classifier, n_columns, n_classes, run, run / forest))
    names = ["classifier", "columns", "classes", "default run, s", "in forest fits"]
    return pd.DataFrame(records, columns=names).set_index(names[:3])


def main() -> None:
    X, y = load("credit")
    for classifier in PEERS:  # load the compiled code
        ColumnGenerationSelector(classifier, max_rounds=1, guard=False).fit(X, y)
    with threadpool_limits(1):
        runs = pd.DataFrame([record for dataset in BENNETTE for record in measure(dataset)])
        first, growing = first_runs(), growth()
    publish(
        "speed",
        "# Speed",
        f"`python -m benchmarks.speed`. Medians over the 12 datasets, one thread each, warm. A column has "
        f"{COLUMN_ROWS} rows and is scored on the training split. isopt's time is `score_columns` on {COLUMNS:,} "
        "columns of the raw table, encoding included; scikit-learn's is a fit-and-score loop on ready-encoded "
        "arrays; Weka's is taken inside a warm JVM. A default run includes the guard, and a forest has 100 trees.",
        markdown(runs.groupby("classifier", sort=False).median()),
        "## The first run",
        "`isopt select` on 400 rows of credit, from the start of the process to its end. The first run compiles, and "
        "the second finds that code on disk. The forest is fitted on 6,000 rows of magic.",
        markdown(first),
        "## Many columns or classes",
        "Made-up tables of 2,000 rows, with 15 informative columns.",
        markdown(growing),
    )


if __name__ == "__main__":
    main()
