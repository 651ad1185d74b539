"""The workflows of the dissertation's two case studies, on public clinical tables that stand in for its cohorts.

python -m benchmarks.case_studies --jobs 2
python -m benchmarks.case_studies --file my-seer-export.csv --target "Vital status" --metric class_balance_accuracy
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split

from benchmarks.datasets import load, split
from benchmarks.records import markdown, publish, run_missing, stored
from isopt import ColumnGenerationSelector, read_table
from isopt.metrics import class_balance_accuracy
from isopt.scoring import get_metric
from isopt.teacher._synthetic import Features

SKEWED = ("seer-breast", "thoracic-surgery")
STUDIES = {"rotterdam": "accuracy"} | dict.fromkeys(SKEWED, "class_balance_accuracy")


def measure(dataset: str, seed: int) -> list[dict]:
    """Class balance accuracy on the test rows, for selection and for the two usual remedies for skew."""
    X, X_test, y, y_test = split(dataset, seed)
    selector = ColumnGenerationSelector("logistic", metric="class_balance_accuracy", random_state=seed).fit(X, y)
    features, plain = Features(X), LogisticRegression(max_iter=1000)
    remedies = {
        "class weights": clone(plain).set_params(class_weight="balanced"),
        "tuned threshold": TunedThresholdClassifierCV(plain, scoring=make_scorer(class_balance_accuracy)),
    }
    predictions = {
        "all rows": clone(selector.estimator_).fit(X, y).predict(X_test),
        "selected": selector.estimator_.predict(X_test),
        **{name: model.fit(features.of(X), y).predict(features.of(X_test)) for name, model in remedies.items()},
    }
    scores = {name: 100 * class_balance_accuracy(y_test, predicted) for name, predicted in predictions.items()}
    return [{"dataset": dataset, "seed": seed, **scores, "kept %": 100 * len(selector.sample_indices_) / len(X)}]


def study(name: str, X: pd.DataFrame, y: pd.Series, metric: str, jobs: int) -> list[str]:
    """One split, as in the dissertation: scores, confusion matrices and odds ratios, before and after."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=1 / 3, random_state=0)
    selectors = {
        preset: ColumnGenerationSelector("logistic", preset=preset, metric=metric, n_jobs=jobs, random_state=0).fit(
            X, y
        )
        for preset in ("guided", "bennette")
    }
    models = {"all rows": clone(selectors["guided"].estimator_).fit(X, y)}
    models |= {preset: selector.estimator_ for preset, selector in selectors.items()}
    predictions = {key: model.predict(X_test) for key, model in models.items()}
    scores = pd.DataFrame(
        {
            "rows": [len(X), *(len(selector.sample_indices_) for selector in selectors.values())],
            "test score": [
                100 * get_metric(metric).of_labels(np.asarray(y_test), labels) for labels in predictions.values()
            ],
        },
        pd.Index(models, name="trained on"),
    )
    confusion = pd.concat({key: pd.crosstab(np.asarray(y_test), labels) for key, labels in predictions.items()})
    confusion = confusion.fillna(0).astype(int).add_prefix("predicted ").rename_axis(["trained on", "actual"])
    odds = pd.concat({key: model.odds_ratios() for key, model in models.items()}, axis=1)
    odds.columns = [f"{key}: {label}" for key, label in odds.columns]
    return [
        f"## {name}, {metric.replace('_', ' ')}, split 0",
        *(markdown(scores), markdown(confusion)),
        "Odds ratios. Those from selected rows describe that model, and are no estimates for the population.",
        markdown(odds.rename_axis("attribute"), digits=2),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--file", help="run the workflow on this table instead, and only print it")
    parser.add_argument("--target")
    parser.add_argument("--metric", default="accuracy")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.file:
        table = read_table(options.file, target=options.target)
        print(*study(options.file, table.X, table.y, options.metric, options.jobs), sep="\n\n")
        return
    run_missing("case_studies", measure, [(name, s) for s in range(options.splits) for name in SKEWED], options.jobs)
    runs = stored("case_studies")
    means = runs.drop(columns="seed").groupby("dataset").mean()
    means.loc["mean"] = means.mean()
    publish(
        "case_studies",
        "# Clinical case studies",
        "`python -m benchmarks.case_studies`. These public tables stand in for the dissertation's SEER cohorts.",
        f"## Test class balance accuracy of logistic regression, mean of {runs.seed.nunique()} splits",
        markdown(means),
        *(part for name, metric in STUDIES.items() for part in study(name, *load(name), metric, options.jobs)),
    )


if __name__ == "__main__":
    main()
