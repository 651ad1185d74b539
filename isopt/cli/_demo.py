"""`isopt demo`."""

import sys
from typing import Any

import isopt
from isopt.cli._options import Json

_DEMO_SPLITS = 5
_DEMO_ROWS = 24


def demo(as_json: Json = False) -> None:
    """See what selection does on a real table. It needs no file and no network."""
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    if not as_json:
        print(f"Wisconsin breast cancer, as shipped with scikit-learn: {len(X)} rows, {X.shape[1]} attributes.")
        print(
            f"In each split, isopt keeps up to {_DEMO_ROWS} training rows and never sees the test rows.\n", flush=True
        )
    selector = isopt.ColumnGenerationSelector("naive-bayes", max_size=_DEMO_ROWS, guard=False)  # splits do its job
    found = isopt.evaluate(selector, X, y, n_splits=_DEMO_SPLITS, verbose=sys.stderr.isatty())
    if as_json:
        print(found.to_json())
        return
    print(found.summary(), end="\n\n")
    print(f"The simplest rival, naive Bayes tuned on all rows, scores {_tuned_accuracy(X, y):.1%} on the same splits.")
    print("On a table of your own: isopt select table.csv --model model.json --report report.html")


def _tuned_accuracy(X: Any, y: Any) -> float:
    from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split

    from isopt.classifiers import NaiveBayes

    splits = [train_test_split(range(len(y)), test_size=1 / 3, random_state=seed) for seed in range(_DEMO_SPLITS)]
    tuned = GridSearchCV(NaiveBayes(), {"variance_floor": [0.001, 0.01, 0.1, 0.5]}, cv=3)
    return float(cross_val_score(tuned, X, y, cv=splits).mean())
