"""`isopt demo`."""

import sys

import isopt
from isopt.cli._options import Json

_DEMO_SPLITS = 5


def demo(as_json: Json = False) -> None:
    """See what selection does on a real table. It needs no file and no network."""
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    if not as_json:
        print(f"Wisconsin breast cancer, as shipped with scikit-learn: {len(X)} rows, {X.shape[1]} attributes.")
        print("In each split, isopt selects among the training rows and never sees the test rows.\n", flush=True)
    selector = isopt.ColumnGenerationSelector("naive-bayes", guard=False)  # the splits here do the guard's job
    found = isopt.evaluate(selector, X, y, n_splits=_DEMO_SPLITS, verbose=sys.stderr.isatty())
    next_step = "On a table of your own: isopt select table.csv --output kept.csv --report report.html"
    print(found.to_json() if as_json else f"{found.summary()}\n\n{next_step}")
