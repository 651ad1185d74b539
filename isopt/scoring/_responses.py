"""What a metric reads of a model. Queries lie along the last axis, and a batch has a line for each model.

labels          int16 class positions; -1 stands for no prediction
probabilities   classes x queries
rankings        like probabilities, but from `decision_function` where a model has one, as scikit-learn prefers
numbers         a regressor's predictions
model           for a scorer that wants the model itself: each query's `Applied`, and its row there
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from isopt.classifiers import UNUSABLE, class_probabilities
from isopt.core import Array, Bools, Data, Floats

Response = Literal["labels", "probabilities", "rankings", "numbers", "model"]

METHODS: dict[Response, tuple[str, ...]] = {  # an estimator needs one of them
    "labels": ("predict",),
    "probabilities": ("predict_proba",),
    "rankings": ("decision_function", "predict_proba"),
    "numbers": ("predict",),
    "model": ("predict",),
}
LOWEST_RANK = -1e300  # of a class that the model has not seen
_CASE = np.dtype([("applied", object), ("row", np.int64)])


@dataclass(frozen=True, eq=False)
class Applied:
    """A fitted model, and the rows on which it is judged."""

    model: Any
    X: Data


def response_of(fitted: Any, X: Data, classes: Array, response: Response) -> Array:
    """One line. `classes` are sorted, and include the model's."""
    if response == "model":
        return cases(Applied(fitted, X))
    if response == "numbers":
        return np.ravel(fitted.predict(X)).astype(float)
    if response == "labels":
        return pd.Index(classes).get_indexer(np.ravel(fitted.predict(X))).astype(np.int16)
    if response == "rankings" and hasattr(fitted, "decision_function"):
        return _decisions(fitted, X, classes)
    return np.ascontiguousarray(class_probabilities(fitted, X, classes).T)


def cases(applied: Applied) -> Array:
    line = np.empty(np.shape(applied.X)[0], _CASE)
    line["applied"] = applied
    line["row"] = np.arange(len(line))
    return line


def unusable_batch(response: Response, n_lines: int, n_classes: int, n_queries: int) -> Array:
    """A batch in which no model could be fitted, to be filled in."""
    if response == "model":
        return np.empty((n_lines, n_queries), _CASE)
    if response == "labels":
        return np.full((n_lines, n_queries), UNUSABLE, np.int16)
    return np.full((n_lines, n_queries) if response == "numbers" else (n_lines, n_classes, n_queries), np.nan)


def are_usable(batch: Array) -> Bools:
    """A line that is unusable is so throughout."""
    first = batch.reshape(len(batch), -1)[:, 0]
    if batch.dtype == _CASE:
        return pd.notna(first["applied"])
    return ~np.isnan(first) if batch.dtype.kind == "f" else first != UNUSABLE


def _decisions(fitted: Any, X: Data, classes: Array) -> Floats:
    found = np.asarray(fitted.decision_function(X), dtype=float)
    decisions = np.full((len(classes), len(found)), LOWEST_RANK)
    decisions[np.searchsorted(classes, fitted.classes_)] = [-found, found] if found.ndim == 1 else found.T
    return decisions
