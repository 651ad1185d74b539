"""Probabilities and costs on the two-class tables of the real-table suite.

python -m benchmarks.probabilities [--only quality|speed] [--splits 3] [--jobs 1]

Run the speed part on an otherwise idle machine.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, get_scorer, log_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import SUITE, SUITE_ROWS, UNTUNED, load, split
from benchmarks.records import markdown, publish, run_missing, stored
from isopt import ColumnGenerationSelector, score_columns
from isopt.classifiers._calibration import calibrate
from isopt.classifiers._least_cost import inner_model
from isopt.data._splits import sample_rows
from isopt.data._training import TrainingSet
from isopt.teacher._synthetic import Features

KEPT = 200
COST_RATIO = 5
PEERS = {
    "naive-bayes": GaussianNB,
    "logistic": LogisticRegression,
    "tree": DecisionTreeClassifier,
    "knn": lambda: KNeighborsClassifier(3),
}
METRICS = ("neg_log_loss", "neg_brier_score", "roc_auc", "average_precision")
TIMED_ROWS = 80
TIMED_COLUMNS = (1_000, 10_000)  # nearest neighbours first rank all pairs of rows, which many columns repay
PEER_COLUMNS = 15


class Trial:
    """One split of one table, with a stratified random sample of as many rows as may be kept."""

    def __init__(self, table: str, seed: int) -> None:
        self.X, self.X_test, self.y, self.y_test = split(table, seed, SUITE_ROWS)
        self.data = TrainingSet.of(self.X, self.y)
        self.seed = seed
        self.random_rows = sample_rows(self.data.labels, KEPT, np.random.default_rng(seed))

    def select(self, classifier: str, **settings: Any) -> ColumnGenerationSelector:
        selector = ColumnGenerationSelector(classifier, max_size=KEPT, guard=False, random_state=self.seed, **settings)
        return selector.fit(self.X, self.y)

    def rivals(self, estimator: Any) -> tuple[Any, Any]:
        """The estimator on all rows, and on the random ones."""
        on_random = clone(estimator).fit(self.X.iloc[self.random_rows], self.y.iloc[self.random_rows])
        return clone(estimator).fit(self.X, self.y), on_random

    def log_loss(self, model: Any) -> float:
        return log_loss(self.y_test, model.predict_proba(self.X_test))

    def auc(self, model: Any) -> float:
        return 100 * roc_auc_score(self.y_test, model.predict_proba(self.X_test)[:, 1])

    def cost(self, predicted: np.ndarray, costs: np.ndarray) -> float:
        return (confusion_matrix(self.y_test, predicted) * costs).sum() / len(predicted)


def log_loss_line(trial: Trial) -> dict:
    selected = trial.select("logistic", metric="neg_log_loss").estimator_
    on_all, on_random = trial.rivals(selected)
    return {
        "all rows": trial.log_loss(on_all),
        "selected / all": trial.log_loss(selected) / trial.log_loss(on_all),
        "random / all": trial.log_loss(on_random) / trial.log_loss(on_all),
        "AUC, selected - all": trial.auc(selected) - trial.auc(on_all),
    }


def cost_line(trial: Trial, classifier: str) -> dict:
    rare = trial.data.class_counts.argmin()
    costs = 1 - np.eye(2)
    costs[rare] *= COST_RATIO
    selected = trial.select(classifier, costs=costs).estimator_

    def at_the_threshold(model: Any) -> float:
        is_rare = model.predict_proba(trial.X_test)[:, rare] > 1 / (1 + COST_RATIO)
        return trial.cost(model.classes_[np.where(is_rare, rare, 1 - rare)], costs)

    of_all, of_random = map(at_the_threshold, trial.rivals(inner_model(selected)))
    of_constant = min(trial.cost(np.full(len(trial.y_test), label), costs) for label in trial.data.classes)
    return {
        "all rows": of_all,
        "selected / all": trial.cost(selected.predict(trial.X_test), costs) / of_all,
        "random / all": of_random / of_all,
        "one class / all": of_constant / of_all,
    }


def calibration_line(trial: Trial, classifier: str) -> dict:
    selector = trial.select(classifier)
    on_all, on_random = trial.rivals(selector.estimator_)
    probabilities = selector.calibrated_.predict_proba(trial.X_test)
    return {
        "all rows": trial.log_loss(on_all),
        "selected": trial.log_loss(selector.estimator_),
        "selected, calibrated": trial.log_loss(selector.calibrated_),
        "random, calibrated": trial.log_loss(calibrate(on_random, trial.data, trial.random_rows)),
        "zeros and ones": float(np.isin(probabilities, [0, 1]).sum()),
    }


def measure(table: str, seed: int) -> list[dict]:
    trial = Trial(table, seed)
    with warnings.catch_warnings(action="ignore"):  # of levels that only test rows have
        lines = {("log loss", "logistic"): log_loss_line(trial)}
        lines |= {("cost", classifier): cost_line(trial, classifier) for classifier in PEERS}
        lines |= {("calibration", classifier): calibration_line(trial, classifier) for classifier in ("tree", "knn")}
    name = table + " †" * (table in UNTUNED)
    return [{"part": part, "classifier": learner, "table": name} | line for (part, learner), line in lines.items()]


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def peer_loop(classifier: str, metric: str, features: np.ndarray, labels: np.ndarray, columns: list) -> None:
    scorer = get_scorer(metric)
    with warnings.catch_warnings(action="ignore"):
        for rows in columns:
            scorer(PEERS[classifier]().fit(features[rows], labels[rows]), features, labels)


def measure_speed(table: str) -> list[dict]:
    X, _, y, _ = split(table, 0, SUITE_ROWS)
    features = Features(X).of(X)
    labels = TrainingSet.of(X, y).labels
    rng = np.random.default_rng(0)
    columns = [np.sort(rng.choice(len(X), TIMED_ROWS, replace=False)) for _ in range(max(TIMED_COLUMNS))]
    records = []
    for classifier, metric in product(PEERS, METRICS):
        score_columns(classifier, X, y, columns[:200], metric=metric)  # loads the compiled code
        peer = seconds(peer_loop, classifier, metric, features, labels, columns[:PEER_COLUMNS]) / PEER_COLUMNS
        for count in TIMED_COLUMNS if classifier == "knn" else TIMED_COLUMNS[:1]:
            ours = seconds(score_columns, classifier, X, y, columns[:count], metric=metric) / count
            records.append({"classifier": classifier, "columns": count, "metric": metric, "times faster": peer / ours})
    return records


def quality_paragraphs(runs: pd.DataFrame) -> list[str]:
    def means(part: str, by: str) -> pd.DataFrame:
        lines = runs[runs["part"] == part].dropna(axis=1)
        return lines.groupby(by, sort=False).mean(numeric_only=True)

    by_table = means("log loss", "table")
    by_table.loc["mean"] = by_table.mean()
    n_splits = (runs["part"] == "log loss").sum() // runs["table"].nunique()
    return [
        f"Test figures, as means over {runs['table'].nunique()} tables and {n_splits} split(s) of each, with at most "
        f"{SUITE_ROWS:,} training rows, `max_size={KEPT}` and the guard off. Random rows are {KEPT} stratified ones. "
        "No default was tuned on a table marked †.",
        '## Log loss\n\nLogistic regression with `metric="neg_log_loss"`.',
        markdown(by_table, 3),
        f"## Costs\n\nMissing the rarer class costs {COST_RATIO}, and a false alarm 1. The models on all rows and on "
        f"random rows predict it above a probability of 1/{1 + COST_RATIO}.",
        markdown(means("cost", "classifier"), 3),
        "## Calibration\n\nLog loss after selection by the default metric. The last column counts the probabilities "
        "of `calibrated_` that are 0 or 1.",
        markdown(means("calibration", "classifier"), 3),
    ]


def speed_paragraphs(runs: pd.DataFrame) -> list[str]:
    ratios = runs.groupby(["classifier", "columns", "metric"], sort=False)["times faster"]
    cells = ratios.agg(lambda found: f"{found.median():.0f} ({found.min():.0f})")
    return [
        f"## Speed\n\nHow many times faster than a loop of scikit-learn's fit and scorer `score_columns` is, on "
        f"columns of {TIMED_ROWS} rows and one thread: the median over the tables, and the least. "
        "isopt's time includes encoding the table, and scikit-learn gets encoded arrays.",
        markdown(cells.unstack()[list(METRICS)]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["quality", "speed"])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    tables = [name for name in SUITE if load(name)[1].nunique() == 2]
    if options.only != "speed":
        run_missing("probabilities", measure, product(tables, range(options.splits)), options.jobs)
    if options.only != "quality":
        run_missing("probabilities-speed", measure_speed, product(tables))
    paragraphs = ["# Probabilities and costs", "`python -m benchmarks.probabilities`."]
    for name, describe in {"probabilities": quality_paragraphs, "probabilities-speed": speed_paragraphs}.items():
        if len(runs := stored(name)):
            paragraphs += describe(runs)
    publish("probabilities", *paragraphs)


if __name__ == "__main__":
    main()
