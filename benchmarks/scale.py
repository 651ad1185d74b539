"""Time, memory and accuracy on large tables. Each run has a process of its own, so that its peak memory is its own.

python -m benchmarks.scale
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from benchmarks.datasets import split
from benchmarks.records import markdown, publish, run_missing, stored
from isopt import ColumnGenerationSelector
from isopt.data._encoding import take_rows

GENERATED = (10_000, 100_000, 1_000_000)
REAL = [(table, name) for table in ("adult", "letter") for name in ("naive-bayes", "logistic", "tree", "knn")]
_TEST_ROWS, _RANDOM_DRAWS = 20_000, 5
_REAL_MAX_SIZE = 1_000  # without a cap the guard may keep all rows, and leave nothing to compare


def _run(table: str | int, classifier: str) -> list[dict]:
    if isinstance(table, int):
        generated = make_classification(table + _TEST_ROWS, 20, n_informative=8, n_classes=3, random_state=0)
        X, X_test, y, y_test = train_test_split(*generated, test_size=_TEST_ROWS, random_state=0)
        del generated
    else:
        X, X_test, y, y_test = split(table, 0)
    selector = ColumnGenerationSelector(
        classifier, max_size=None if isinstance(table, int) else _REAL_MAX_SIZE, random_state=0
    )
    few = np.arange(200)
    clone(selector).set_params(max_rounds=1, guard=False).fit(
        take_rows(X, few), take_rows(y, few)
    )  # load compiled code
    start = time.perf_counter()
    selector.fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    def accuracy(rows: np.ndarray) -> float:
        return 100 * clone(selector.estimator_).fit(take_rows(X, rows), take_rows(y, rows)).score(X_test, y_test)

    rng, kept = np.random.default_rng(0), selector.sample_indices_
    random = [accuracy(np.sort(rng.choice(len(X), len(kept), replace=False))) for _ in range(_RANDOM_DRAWS)]
    return [
        {
            **{"table": "generated" if isinstance(table, int) else table, "rows": len(X), "classifier": classifier},
            **{"kept": len(kept), "seconds": seconds, "peak MB": peak},
            **{"all rows": accuracy(np.arange(len(X))), "selected": accuracy(kept), "random rows": np.mean(random)},
        }
    ]


def measure(table: str | int, classifier: str) -> list[dict]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_run, table, classifier).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("generated", "real"))
    only = parser.parse_args().only
    cases = {"generated": [(rows, "naive-bayes") for rows in GENERATED], "real": REAL}
    run_missing("scale", measure, [case for kind in cases if only in (None, kind) for case in cases[kind]])
    runs = stored("scale").set_index(["table", "rows", "classifier"]).sort_index()
    page = [
        "# Large tables",
        "`python -m benchmarks.scale`. The default preset with its guard, on one thread. Accuracy is on held-out rows, "
        f"in percent; random rows are the mean of {_RANDOM_DRAWS} draws of as many as were kept.",
    ]
    if "generated" in runs.index:
        generated = runs.loc["generated"].droplevel("classifier")
        growth = generated[["seconds", "peak MB"]].pipe(lambda cost: cost / cost.shift())
        generated[["time, times the line above", "memory, times the line above"]] = growth
        page += ["## Generated rows with 20 attributes, naive Bayes", markdown(generated)]
    real = runs.drop(index="generated", level="table", errors="ignore").drop(columns="seconds")
    publish("scale", *page, f"## Real tables, `max_size={_REAL_MAX_SIZE}`", markdown(real))


if __name__ == "__main__":
    main()
