"""How little `update` changes a model, and how well it follows a real change, beside a refit and a fresh search.

python -m benchmarks.updating
"""

import argparse
import warnings
from itertools import chain

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor

import isopt
from benchmarks.datasets import split
from benchmarks.records import markdown, publish, run_missing, stored
from isopt.classifiers import UnseenLevelWarning
from isopt.deploy import Model
from isopt.updating import update

CLASSIFIERS = ("naive-bayes", "logistic", "tree", "knn")
REGRESSORS = ("linear", "knn-regressor")
TUNING = {CLASSIFIERS: ("credit-scoring", "steel-plates", "diabetes", "magic"), REGRESSORS: ("concrete", "abalone")}
UNTUNED = {
    CLASSIFIERS: ("phoneme", "students-dropout", "bank-marketing", "dry-bean", "wisconsin"),
    REGRESSORS: ("airfoil", "california"),
}
MOST_ROWS = 3_300
N_VETOED = 5
N_INSISTED = 2
SEED = 1
REGION = 0.2  # of the rows


def selected(learner: str, X: pd.DataFrame, y: pd.Series, seed: int) -> Model:
    return isopt.ColumnGenerationSelector(learner, guard=False, random_state=seed).fit(X, y).to_model()


def on_all_rows(model: Model, X: pd.DataFrame, y: pd.Series) -> BaseEstimator:
    return clone(model.estimator_).set_params(schema=None).fit(X, y)


def with_a_region_changed(tables: list, rng: np.random.Generator, numeric: bool) -> list[pd.Series]:
    """The targets, with those at one end of a random attribute moved to the next class or by two deviations."""
    (X, y), _ = tables
    name = rng.choice(
        [
            name
            for name in X.select_dtypes("number")
            if X[name].nunique() >= 10 and X[name].value_counts(normalize=True).max() < 0.5
        ]
    )
    sign = rng.choice([-1, 1])
    edge = (sign * X[name]).quantile(1 - REGION)
    classes = np.unique(y)
    following = dict(zip(classes, np.roll(classes, -1), strict=True))
    return [
        own.mask(sign * rows[name] >= edge, own + 2 * y.std() if numeric else own.map(following).fillna(own))
        for rows, own in tables
    ]


def measure(dataset: str, learner: str, seed: int) -> list[dict]:
    X, X_test, y, y_test = split(dataset, seed, MOST_ROWS)
    numeric = learner in REGRESSORS
    y, y_test = (y.astype(float), y_test.astype(float)) if numeric else (y, y_test)
    n_old = round(len(X) / 1.1)
    old = selected(learner, X[:n_old], y[:n_old], seed)
    old_ids = old.kept_rows_.index
    rng = np.random.default_rng(seed)
    drop = rng.choice(old_ids, min(N_VETOED, len(old_ids)), replace=False)
    keep = rng.choice(X.index.difference(old_ids), N_INSISTED, replace=False)
    edited = old_ids.difference(drop).union(keep)
    changed, changed_test = with_a_region_changed([(X, y), (X_test, y_test)], rng, numeric)

    def line(
        setting: str, method: str, before: BaseEstimator, after: BaseEstimator, ids: pd.Index | None, truth: pd.Series
    ) -> dict:
        first, second = before.predict(X_test), after.predict(X_test)
        moved = np.sqrt(np.mean((first - second) ** 2)) / y.std() if is_regressor(old) else np.mean(first != second)
        return {
            **{"dataset": dataset, "learner": learner, "setting": setting, "method": method, "old rows": len(old_ids)},
            "survive": None if ids is None else 100 * old_ids.isin(ids).mean(),
            "growth": None if ids is None else 100 * (len(ids) / len(old_ids) - 1),
            "changed": 100 * moved,
            "gain": 100 * (after.score(X_test, truth) - before.score(X_test, truth)),
        }

    old_on_all = on_all_rows(old, X[:n_old], y[:n_old])
    lines = [line("edits", "edits alone", old, clone(old.estimator_).fit(X.loc[edited], y[edited]), edited, y_test)]
    for setting, today, truth, edits in (
        ("edits", y, y_test, {"drop": drop, "keep": keep}),
        ("change", changed, changed_test, {}),
    ):
        updated = update(old, X, today, **edits, n_folds=0, random_state=seed)
        fresh = selected(learner, X, today, seed + 1)
        lines += [
            line(setting, "update", old, updated, updated.kept_rows_.index, truth),
            line(setting, "fresh search", old, fresh, fresh.kept_rows_.index, truth),
            line(setting, "refit on all rows", old_on_all, on_all_rows(old, X, today), None, truth),
        ]
    return lines


def cases(tables: dict) -> list[tuple]:
    return [(name, learner, SEED) for learners, names in tables.items() for name in names for learner in learners]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    warnings.simplefilter("ignore", UnseenLevelWarning)  # Test rows have some.
    run_missing("updating", measure, cases(UNTUNED) + cases(TUNING), parser.parse_args().jobs)
    runs = stored("updating")
    untuned = [name for names in UNTUNED.values() for name in names]
    runs["tables"] = np.where(runs["dataset"].isin(untuned), "kept out of tuning", "used in tuning")
    runs["target"] = np.where(runs["learner"].isin(REGRESSORS), "numbers", "classes")
    figures = ["survive", "growth", "changed", "gain"]
    edits, change = (runs[runs["setting"] == setting] for setting in ("edits", "change"))
    updates = edits[edits["method"] == "update"]
    gains = change.pivot_table("gain", ["tables", "learner"], "method")
    gains["update, as % of fresh"] = 100 * gains["update"] / gains["fresh search"]
    gains["survive the update"] = change[change["method"] == "update"].groupby(["tables", "learner"])["survive"].mean()
    publish(
        "updating",
        "# Updating a model",
        f"One split of each table, with at most {MOST_ROWS:,} training rows. The old model is a default selection "
        "without the guard, on ten elevenths of them. `update` runs at its default setting, and a fresh search has "
        "another seed. The refit compares the learner on all old rows with the learner on all of today's. Kept out of "
        f"tuning: {', '.join(untuned)}. Used in tuning, on another split: {', '.join(chain(*TUNING.values()))}.",
        "Figures are means in percent. `survive` is the share of the old rows that stay, vetoed ones counting as lost, "
        "and `growth` the change in size. `changed` is the share of test decisions that change, or for numbers the "
        "root mean square change, as a share of the target's deviation. `gain` is in points of test accuracy or R².",
        f"## A tenth more rows, {N_VETOED} vetoes and {N_INSISTED} insisted rows",
        markdown(edits.groupby(["target", "tables", "method"])[figures].mean()),
        "The updates alone, by learner:",
        markdown(updates.groupby(["tables", "learner"])[["old rows", *figures]].mean()),
        "## A tenth more rows, and a region whose targets have changed",
        "In the top or bottom fifth of a random numeric attribute, training and test rows move to the next class, or "
        "up by two standard deviations. The table gives the gain over the model from before the change.",
        markdown(gains),
    )


if __name__ == "__main__":
    main()
