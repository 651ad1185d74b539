"""Numeric targets: 50 selected rows beside all rows and other ways to pick 50, and the time that it takes.

python -m benchmarks.regression [--only error] [--only speed]
"""

import argparse
import sys
import time
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
from kmedoids import fasterpam
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import pairwise_distances, root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.datasets import SUITE_ROWS, split
from benchmarks.records import markdown, publish, run_missing, stored
from isopt import ColumnGenerationSelector, score_columns

TABLES = ("airfoil", "auto-mpg", "california", "compactiv", "laser", "abalone", "concrete", "treasury")
UNTUNED = TABLES[-3:]
SIZE = 50
SEED = 0
RANDOM_DRAWS = 20
KONDO_ROWS = 1_000  # its selectors fit a model for each row
COLUMNS = 2_000
LOOPED_COLUMNS = 100
PEERS = {"linear": Ridge(), "knn-regressor": KNeighborsRegressor(3)}


def as_numbers(X: pd.DataFrame, X_test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Imputed, standardised and one-hot, for scikit-learn's regressors."""
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return encoder.fit_transform(X), encoder.transform(X_test)


def kondo_rows(numbers: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """The rows that each of kondo-ml's selectors scores highest, since none of them takes a size."""
    sys.modules.setdefault("kondo_ml.instance_selection._selcon", SimpleNamespace(SelconSelector=None))  # needs PyTorch
    from kondo_ml.instance_selection import LOFSelector, RegCnnSelector, RegEnnSelector

    found = {}
    for name, selector in {"RegCNN": RegCnnSelector(), "RegENN": RegEnnSelector(), "LOF": LOFSelector()}.items():
        selector.fit(numbers[:KONDO_ROWS], y[:KONDO_ROWS])
        selector.scores = np.zeros((selector.nr_of_samples, 1))  # it stores arrays there, which NumPy 2.4 refuses
        with warnings.catch_warnings(action="ignore"):
            selector.predict(numbers[:KONDO_ROWS], y[:KONDO_ROWS])
        found[name] = np.argsort(-np.ravel(selector.scores), kind="stable")[:SIZE]
    return found


def error(table: str) -> list[dict]:
    X, X_test, y, y_test = split(table, SEED, SUITE_ROWS)
    numbers, test_numbers = as_numbers(X, X_test)
    rng = np.random.default_rng(SEED)
    picked = {
        "all rows": [np.arange(len(y))],
        "random": [rng.choice(len(y), SIZE, replace=False) for _ in range(RANDOM_DRAWS)],
        "medoids": [fasterpam(pairwise_distances(numbers), SIZE, random_state=SEED, n_cpu=1).medoids],
        **{name: [rows] for name, rows in kondo_rows(numbers, y.to_numpy()).items()},
    }
    records = []
    for name, peer in PEERS.items():
        selector = ColumnGenerationSelector(name, max_size=SIZE, guard=False, random_state=SEED).fit(X, y)
        record = {"table": table, "regressor": name}
        record["isopt"] = root_mean_squared_error(y_test, selector.estimator_.predict(X_test))
        for method, draws in picked.items():
            models = (clone(peer).fit(numbers[rows], y.iloc[rows]) for rows in draws)
            record[method] = np.mean([root_mean_squared_error(y_test, model.predict(test_numbers)) for model in models])
        records.append(record)
    return records


def speed(table: str) -> list[dict]:
    X, X_test, y, y_test = split(table, SEED, SUITE_ROWS)
    numbers, _ = as_numbers(X, X_test)
    rng = np.random.default_rng(SEED)
    columns = [np.sort(rng.choice(len(y), SIZE, replace=False)) for _ in range(COLUMNS)]
    start = time.perf_counter()
    RandomForestRegressor(100, random_state=SEED).fit(numbers, y)
    forest_seconds = time.perf_counter() - start

    records = []
    for name, peer in PEERS.items():
        ColumnGenerationSelector(name, random_state=SEED).fit(X[:100], y[:100])  # loads the compiled code
        score_columns(name, X[:100], y[:100], [np.arange(first + 5) for first in range(90)])
        start = time.perf_counter()
        selector = ColumnGenerationSelector(name, random_state=SEED).fit(X, y)
        run_seconds = time.perf_counter() - start

        start = time.perf_counter()
        score_columns(name, X, y, columns)
        kernel_seconds = (time.perf_counter() - start) / COLUMNS
        start = time.perf_counter()
        for rows in columns[:LOOPED_COLUMNS]:
            root_mean_squared_error(y, clone(peer).fit(numbers[rows], y.iloc[rows]).predict(numbers))
        loop_seconds = (time.perf_counter() - start) / LOOPED_COLUMNS

        models = (selector.estimator_, clone(selector.estimator_).fit(X, y))
        kept_error, all_rows_error = (root_mean_squared_error(y_test, model.predict(X_test)) for model in models)
        records.append(
            {
                "table": table,
                "regressor": name,
                "rows kept, %": 100 * len(selector.sample_indices_) / len(y),
                "RMSE, % of all rows'": 100 * kept_error / all_rows_error,
                "time in forest fits": run_seconds / forest_seconds,
                "scoring, times faster": loop_seconds / kernel_seconds,
            }
        )
    return records


def by_table(records: pd.DataFrame, regressor: str) -> pd.DataFrame:
    return records[records["regressor"] == regressor].drop(columns="regressor").set_index("table").loc[list(TABLES)]


def with_means(table: pd.DataFrame) -> pd.DataFrame:
    means = {"mean": table.mean(), "mean, not used in tuning": table.loc[list(UNTUNED)].mean()}
    return pd.concat([table, pd.DataFrame(means).T]).rename_axis("table")


def write_report() -> None:
    paragraphs = ["# Numeric targets"]
    if len(errors := stored("regression-error")):
        linear = by_table(errors, "linear")
        nearest = by_table(errors, "knn-regressor")
        paragraphs += [
            f"One split of each table, with at most {SUITE_ROWS:,} training rows, of which {SIZE} are kept. The other "
            "ways to pick rows use scikit-learn's `Ridge()` or three neighbours, on standardised attributes. Random "
            f"rows are the mean of {RANDOM_DRAWS} draws, and medoids are FasterPAM's. RegCNN, RegENN and LOF are "
            f"kondo-ml's: they take no size, so each gives its {SIZE} best-scored of the first {KONDO_ROWS:,} rows. "
            "Its other selectors were not run.",
            "## `linear`: test RMSE over that of ridge regression on all rows",
            markdown(with_means(linear.div(linear["all rows"], axis=0).drop(columns="all rows")), digits=3),
            "## `knn-regressor`: test RMSE over that of three neighbours among random rows",
            markdown(with_means(nearest.div(nearest["random"], axis=0).drop(columns="random")), digits=3),
        ]
    if len(speeds := stored("regression-speed")):
        paragraphs += [
            "## The default run, and the speed of scoring",
            "On one thread, guard included, beside a forest of 100 trees on the same rows. Scoring is `score_columns` "
            f"on {COLUMNS:,} columns of {SIZE} rows, set-up included, against a scikit-learn loop.",
        ]
        for name in PEERS:
            paragraphs += [f"### `{name}`", markdown(with_means(by_table(speeds, name)))]
    publish("regression", *paragraphs)


def main() -> None:
    parts = {"error": error, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    for part in parser.parse_args().only or parts:
        run_missing(f"regression-{part}", parts[part], [(table,) for table in TABLES])
    write_report()


if __name__ == "__main__":
    main()
