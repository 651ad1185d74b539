"""How well the audit finds flipped labels, beside cleanlab with gradient boosting.

python -m benchmarks.audit
"""

import argparse

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, precision_score, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.datasets import SUITE, SUITE_ROWS, UNTUNED, split
from benchmarks.records import markdown, publish, run_missing, stored
from isopt.teacher import audit

FLIPPED = 0.1


def flipped_labels(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A tenth of the rows get one of the other classes, at random."""
    n_classes = labels.max() + 1
    rows = rng.choice(len(labels), round(FLIPPED * len(labels)), replace=False)
    noisy = labels.copy()
    noisy[rows] = (labels[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
    return noisy


def measure(dataset: str, seed: int) -> list[dict]:
    X, _, y, _ = split(dataset, seed, SUITE_ROWS)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number").columns, "category"))
    labels = np.unique(y, return_inverse=True)[1]
    noisy = flipped_labels(labels, np.random.default_rng(seed))
    is_wrong = noisy != labels

    ours = audit(X, noisy, random_state=seed)
    booster = HistGradientBoostingClassifier(random_state=seed)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    probabilities = cross_val_predict(booster, X, noisy, cv=folds, method="predict_proba")
    found = {
        "isopt": (ours["label_probability"], ours["suspect"]),
        "cleanlab": (get_label_quality_scores(noisy, probabilities), find_label_issues(noisy, probabilities, n_jobs=1)),
    }
    record = {"dataset": dataset}
    for name, (trust, is_flagged) in found.items():
        record[f"average precision, {name}"] = 100 * average_precision_score(is_wrong, -trust)
        record[f"flags' precision, {name}"] = 100 * precision_score(is_wrong, is_flagged, zero_division=0)
        record[f"flags' recall, {name}"] = 100 * recall_score(is_wrong, is_flagged)
    return [record]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    run_missing("audit", measure, [(dataset, 0) for dataset in SUITE], parser.parse_args().jobs)
    table = stored("audit").set_index("dataset").loc[list(SUITE)]
    table = table[sorted(table.columns, key=lambda column: column.split(",")[0])]
    table.loc["mean"] = table.loc[list(SUITE)].mean()
    table.loc["mean, not used in tuning"] = table.loc[list(UNTUNED)].mean()
    publish(
        "audit",
        "# Finding flipped labels",
        f"One split of each table, with at most {SUITE_ROWS:,} rows, of which a tenth get another class at random. "
        "Average precision judges the order of the rows, by `label_probability` and by cleanlab's label quality. "
        "The flags are `suspect` and cleanlab's `find_label_issues`. cleanlab gets five-fold probabilities from "
        "scikit-learn's `HistGradientBoostingClassifier` with its defaults. Figures are in percent, and labels "
        "that were wrong to begin with count as false alarms.",
        markdown(table),
    )


if __name__ == "__main__":
    main()
