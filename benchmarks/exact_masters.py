"""The two masters whose duals weight the rows, beside reweighting the rows by hand. A part of benchmarks.exact."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import split
from benchmarks.records import markdown
from isopt import ColumnGenerationSelector
from isopt.classifiers import Logistic
from models.committee import committee
from models.worst_group import worst_group

SEEDS = (0, 1)
ROWS = 1_000
MEMBER_SIZE = 30
ROUNDS = 15
GROUP_SIZE = 100
GROUP_ROWS = 4_000


def cases() -> list[tuple]:
    return [(seed,) for seed in SEEDS]


def measure_committee(seed: int) -> list[dict]:
    X, X_test, y, y_test = split("magic", seed, ROWS)

    def selected(**settings: Any) -> ColumnGenerationSelector:
        return ColumnGenerationSelector("logistic", guard=False, random_state=seed, **settings).fit(X, y)

    voting = selected(master=committee(), max_size=MEMBER_SIZE, max_rounds=ROUNDS, score_on="training").committee_
    n_rows = len(np.unique(np.concatenate(voting.sample_indices_)))
    boosted = AdaBoostClassifier(LogisticRegression(C=len(X)), n_estimators=ROUNDS, random_state=seed)
    scaled = make_pipeline(StandardScaler(), boosted).fit(X, y)
    fitted = {
        "all rows": (Logistic().fit(X, y), 1, len(X)),
        "all rows, reweighted by AdaBoost": (scaled, len(boosted), len(X)),
        "one selection, of a member's size": (selected(max_size=MEMBER_SIZE).estimator_, 1, MEMBER_SIZE),
        "one selection, of the committee's size": (selected(max_size=n_rows).estimator_, 1, n_rows),
        "committee": (voting, len(voting), n_rows),
    }
    return [
        {"method": method, "test accuracy": 100 * model.score(X_test, y_test), "models": count, "most rows": size}
        for method, (model, count, size) in fitted.items()
    ]


def page_committee(runs: pd.DataFrame) -> list[str]:
    method = (
        f"Logistic regression on {ROWS:,} rows of magic, as means of {len(SEEDS)} splits. The committee of "
        f"models/committee.py has {ROUNDS} rounds, members of at most {MEMBER_SIZE} rows, and scores on the training "
        "labels. AdaBoost has as many rounds."
    )
    return [method, markdown(runs.groupby("method", sort=False).mean())]


def measure_groups(seed: int) -> list[dict]:
    X, X_test, y, y_test = split("adult", seed, GROUP_ROWS)
    group = X.sex + y
    balanced = (len(X) / group.nunique() / group.map(group.value_counts())).to_numpy()

    def selected(weights: Any = None, **settings: Any) -> Any:
        selector = ColumnGenerationSelector("logistic", max_size=GROUP_SIZE, guard=False, random_state=seed, **settings)
        return selector.fit(X, y, row_data=pd.DataFrame({"group": group}), sample_weight=weights).estimator_

    fitted = {
        "all rows": Logistic().fit(X, y),
        "all rows, groups weighted equally": Logistic().fit(X, y, sample_weight=balanced),
        "selection": selected(),
        "selection, groups weighted equally": selected(balanced, score_on="training"),
        "worst-group master": selected(master=worst_group(), score_on="training"),
    }
    lines = []
    for method, model in fitted.items():
        right = 100.0 * (model.predict(X_test) == y_test)
        worst = right.groupby(X_test.sex + y_test).mean().min()
        lines.append({"method": method, "worst group's test accuracy": worst, "test accuracy": right.mean()})
    return lines


def page_groups(runs: pd.DataFrame) -> list[str]:
    method = (
        f"Logistic regression on {GROUP_ROWS:,} rows of adult, as means of {len(SEEDS)} splits. The four groups are "
        f"each sex with each class. Selections have at most {GROUP_SIZE} rows, and the last two score on the training "
        "labels."
    )
    return [method, markdown(runs.groupby("method", sort=False).mean())]
