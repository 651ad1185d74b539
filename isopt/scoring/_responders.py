"""The responses of many columns' models: from one pass of a kernel, or from one fit per column."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from isopt.classifiers import UNUSABLE, least_cost
from isopt.core import Array, Data, Floats, Ints, compiled
from isopt.data import Columns, Target, fit_weighted, take_rows
from isopt.scoring._responses import Response, response_of, unusable_batch


class Responder(Protocol):
    """Picklable, and safe to call from several threads."""

    @property
    def kernel(self) -> Any: ...

    def respond(self, columns: Columns, wanted: Sequence[Response]) -> list[Array]:
        """For non-empty columns, a batch of each response."""


@dataclass(frozen=True)
class FromKernel:
    kernel: Any
    costs: Floats | None = None  # by which the kernel decides

    def respond(self, columns: Columns, wanted: Sequence[Response]) -> list[Array]:
        if set(wanted) <= {"labels", "numbers"}:
            return [self.kernel.predict(columns)] * len(wanted)
        probabilities = self.kernel.probabilities(columns)
        return [self._labels(probabilities) if response == "labels" else probabilities for response in wanted]

    def _labels(self, probabilities: Floats) -> Ints:
        return _most_probable(probabilities) if self.costs is None else least_cost(probabilities, self.costs)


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
        """Raises ValueError if the model is degenerate."""
        X = take_rows(self.X, rows)
        fitted = fit_weighted(clone(self.estimator), X, self.target.y_of(rows), take_rows(self.weights, rows))
        lines = [response_of(fitted, self.queries, self.target.classes, response) for response in wanted]
        numbers = [line for line in lines if line.dtype.kind == "f"]
        if not numbers and hasattr(fitted, "predict_proba"):  # labels alone would hide probabilities of NaN
            numbers = [fitted.predict_proba(take_rows(X, np.arange(1)))]
        if not all(np.isfinite(line).all() for line in numbers):
            raise ValueError("The model is degenerate.")
        return lines


@compiled
def _most_probable(probabilities: Floats) -> Ints:
    """The first largest class."""
    n_columns, n_classes, n_queries = probabilities.shape
    chosen = np.full((n_columns, n_queries), UNUSABLE, np.int16)  # NaN is never largest
    most = np.empty(n_queries)
    for j in range(n_columns):
        most[:] = 0.0
        for label in range(n_classes):
            for i in range(n_queries):
                chosen[j, i] = label if probabilities[j, label, i] > most[i] else chosen[j, i]
                most[i] = max(most[i], probabilities[j, label, i])
    return chosen
