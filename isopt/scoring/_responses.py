"""A *response* is what a metric reads of a model. It comes from one pass of a kernel, or from one fit per column.

Queries lie along the last axis, and a batch has a line for each model. The kinds of response are:

- labels: int16 class positions, where -1 stands for no prediction;
- probabilities: classes x queries;
- rankings: like probabilities, but from `decision_function` where a model has one, as scikit-learn prefers;
- numbers: a regressor's predictions;
- model: for a scorer that wants the model itself, each query's `Applied` and its row there.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone

from isopt.classifiers import UNUSABLE, class_probabilities, least_cost
from isopt.core import Array, Bools, Data, Floats, Ints, in_place
from isopt.data import Columns, Target, fit_weighted, take_rows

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
    """Return one fitted model's response to the rows X. `classes` are sorted, and include the model's."""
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
    """Return the response "model": for each row, the model and that row's position."""
    line = np.empty(np.shape(applied.X)[0], _CASE)
    line["applied"] = applied
    line["row"] = np.arange(len(line))
    return line


def unusable_batch(response: Response, n_lines: int, n_classes: int, n_queries: int) -> Array:
    """Return a batch in which no model could be fitted, to be filled in."""
    if response == "model":
        return np.empty((n_lines, n_queries), _CASE)
    if response == "labels":
        return np.full((n_lines, n_queries), UNUSABLE, np.int16)
    return np.full((n_lines, n_queries) if response == "numbers" else (n_lines, n_classes, n_queries), np.nan)


def are_usable(batch: Array) -> Bools:
    """Say which models of a batch could be fitted. The line of one that could not is marked throughout."""
    first = batch.reshape(len(batch), -1)[:, 0]
    if batch.dtype == _CASE:
        return pd.notna(first["applied"])
    return ~np.isnan(first) if batch.dtype.kind == "f" else first != UNUSABLE


def _decisions(fitted: Any, X: Data, classes: Array) -> Floats:
    found = np.asarray(fitted.decision_function(X), dtype=float)
    decisions = np.full((len(classes), len(found)), LOWEST_RANK)
    decisions[np.searchsorted(classes, fitted.classes_)] = [-found, found] if found.ndim == 1 else found.T
    return decisions


class Responder(Protocol):
    """Gives the responses of many columns' models. It is picklable, and safe to call from several threads."""

    @property
    def kernel(self) -> Any: ...

    def respond(self, columns: Columns, wanted: Sequence[Response]) -> list[Array]:
        """Return a batch of each wanted response, for columns that are not empty."""


@dataclass(frozen=True)
class FromKernel:
    """Derives every response from a kernel's predictions or probabilities."""

    kernel: Any
    costs: Floats | None = None  # by which the kernel decides

    def respond(self, columns: Columns, wanted: Sequence[Response]) -> list[Array]:
        if set(wanted) <= {"labels", "numbers"}:
            return [self.kernel.predict(columns)] * len(wanted)
        probabilities = self.kernel.probabilities(columns)
        return [self._labels(probabilities) if response == "labels" else probabilities for response in wanted]

    def _labels(self, probabilities: Floats) -> Ints:
        if self.costs is not None:
            return least_cost(probabilities, self.costs)
        n_columns, _, n_queries = probabilities.shape
        labels = np.empty((n_columns, n_queries), np.int16)
        _write_most_probable(probabilities, np.empty(n_queries), labels)
        return labels


@dataclass(frozen=True)
class ByFitting:
    """The kernel of last resort: fit and predict, column by column."""

    estimator: Any
    X: Data
    target: Target
    weights: Floats | None
    queries: Data

    @property
    def kernel(self) -> ByFitting:
        return self

    def predict(self, columns: Columns) -> Array:
        return self.respond(columns, ["numbers" if self.target.is_numeric else "labels"])[0]

    def probabilities(self, columns: Columns) -> Floats:
        return self.respond(columns, ["probabilities"])[0]

    def respond(self, columns: Columns, wanted: Sequence[Response]) -> list[Array]:
        shape = (len(columns), len(self.target.classes), self.queries.shape[0])
        batches = [unusable_batch(response, *shape) for response in wanted]
        with warnings.catch_warnings(action="ignore"), config_context(skip_parameter_validation=True):
            for position, rows in enumerate(columns):
                try:
                    lines = self._lines(rows, wanted)
                except (ValueError, IndexError, ZeroDivisionError):  # LDA raises IndexError on one class
                    continue
                for batch, line in zip(batches, lines, strict=True):
                    batch[position] = line
        return batches

    def _lines(self, rows: Ints, wanted: Sequence[Response]) -> list[Array]:
        """Fit on these rows, and return each wanted response. Raise ValueError if the model is degenerate."""
        X = take_rows(self.X, rows)
        fitted = fit_weighted(clone(self.estimator), X, self.target.y_of(rows), take_rows(self.weights, rows))
        lines = [response_of(fitted, self.queries, self.target.classes, response) for response in wanted]
        numbers = [line for line in lines if line.dtype.kind == "f"]
        if not numbers and hasattr(fitted, "predict_proba"):  # labels alone would hide probabilities of NaN
            numbers = [fitted.predict_proba(take_rows(X, np.arange(1)))]
        if not all(np.isfinite(line).all() for line in numbers):
            raise ValueError("The model is degenerate.")
        return lines


@in_place
def _write_most_probable(probabilities: Floats, most: Floats, chosen: Ints) -> None:
    """Find the first largest class in columns x classes x queries. `most` is room for a number per query."""
    n_columns, n_classes, n_queries = probabilities.shape
    for j in range(n_columns):
        for i in range(n_queries):
            most[i] = 0.0
            chosen[j, i] = UNUSABLE  # NaN is never largest
        for label in range(n_classes):
            for i in range(n_queries):
                chosen[j, i] = label if probabilities[j, label, i] > most[i] else chosen[j, i]
                most[i] = max(most[i], probabilities[j, label, i])
