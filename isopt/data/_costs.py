"""What each kind of error costs."""

from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Array, IsoptError


def check_costs(costs: Any, classes: Array) -> pd.DataFrame:
    """The costs as floats, true class by predicted class, labelled by the sorted classes. None stays None.

    A DataFrame may name further classes, so the whole table's costs also serve a part of its rows.
    """
    if costs is None:
        return None
    if not len(classes):
        raise IsoptError("costs have no meaning for a numeric target: leave them out, or use a classifier.")
    if isinstance(costs, pd.DataFrame) and not _is_unlabelled(costs, classes):
        classes = _labels(costs, classes)
        costs = costs.reindex(index=classes, columns=classes)
    matrix = _numbers(costs, classes)
    if len(classes) > 1 and not (matrix - np.diag(matrix)[:, None] > 0).any():
        raise IsoptError("In these costs no error is dearer than a correct prediction: give costs, not gains.")
    if (rewarded := np.flatnonzero(matrix.min(axis=1) < np.diag(matrix))).size:
        raise IsoptError(
            f"In these costs an error on class {classes.tolist()[rewarded[0]]!r} is cheaper than a correct prediction: "
            "put the true classes in the rows and the predicted ones in the columns, in the same order."
        )
    return pd.DataFrame(matrix, classes, classes)


def equal_costs(classes: Array) -> pd.DataFrame:
    return pd.DataFrame(1 - np.eye(len(classes)), classes, classes)


def _is_unlabelled(costs: pd.DataFrame, classes: Array) -> bool:
    is_numbered = all(isinstance(axis, pd.RangeIndex) for axis in costs.axes)
    return is_numbered and not set(classes.tolist()) <= set(costs.index)


def _labels(costs: pd.DataFrame, classes: Array) -> Array:
    """The sorted classes that the frame names."""
    for name, axis in zip(("row", "column"), costs.axes, strict=True):
        named = set(axis)
        if lacking := [label for label in classes.tolist() if label not in named]:
            raise IsoptError(f"costs has no {name} for class {lacking[0]!r}: label rows and columns by the classes.")
    if costs.index.has_duplicates or costs.columns.has_duplicates or set(costs.index) != set(costs.columns):
        raise IsoptError("The rows and columns of costs name different classes, or one twice: name each once in both.")
    if len(costs) == len(classes):
        return classes
    try:
        return costs.index.sort_values().to_numpy()
    except TypeError:
        raise IsoptError("The labels of costs mix text with other types: label it by the classes alone.") from None


def _numbers(costs: Any, classes: Array) -> Array:
    order = ", ".join(map(repr, classes[:8].tolist())) + (", ..." if len(classes) > 8 else "")
    malformed = IsoptError(
        f"costs must be a {len(classes)} x {len(classes)} matrix of numbers: give true class by predicted class, "
        f"in the order {order}."
    )
    try:
        matrix = np.array(costs, dtype=float)
    except (TypeError, ValueError):
        raise malformed from None
    if matrix.shape != (len(classes), len(classes)):
        raise malformed
    if not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise IsoptError("costs has a missing, infinite or negative entry: give finite numbers of at least 0.")
    return matrix
