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


def compile_seconds(classifier: str) -> float:
    """The first call in a new process with an empty cache, less the second call."""
    program = (
        "import time, sklearn.datasets as d; from isopt import score_columns; X, y = d.load_iris(return_X_y=True)\n"
        f"t = [(score_columns({classifier!r}, X, y, [range(0, 150, 2)]), time.perf_counter())[1] if k else "
        "time.perf_counter() for k in range(3)]; print(2 * t[1] - t[0] - t[2])"
    )
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, "-c", program], env=environment))


def main() -> None:
    X, y = load("credit")
    for classifier in PEERS:  # load the compiled code
        ColumnGenerationSelector(classifier, max_rounds=1, guard=False).fit(X, y)
    with threadpool_limits(1):
        runs = pd.DataFrame([record for dataset in BENNETTE for record in measure(dataset)])
    medians = runs.groupby("classifier", sort=False).median()
    medians["first call compiles for, s"] = [compile_seconds(classifier) for classifier in medians.index]
    publish(
        "speed",
        "# Speed",
        f"`python -m benchmarks.speed`. Medians over the 12 datasets, one thread each, warm. A column has "
        f"{COLUMN_ROWS} rows and is scored on the training split. isopt's time is `score_columns` on {COLUMNS:,} "
        "columns of the raw table, encoding included; scikit-learn's is a fit-and-score loop on ready-encoded "
        "arrays; Weka's is taken inside a warm JVM. A default run includes the guard, and a forest has 100 trees.",
        markdown(medians),
    )


if __name__ == "__main__":
    main()
