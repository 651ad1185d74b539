"""Naive Bayes on many columns."""

import numpy as np

from isopt.classifiers._base import UNUSABLE, KernelData, without_absent_rows
from isopt.classifiers._naive_bayes.model import (
    Model,
    Queries,
    Smoothing,
    Training,
    empty_model,
    fit,
    log_joint,
    query_rows,
    training_rows,
)
from isopt.classifiers._softmax import write_softmax
from isopt.core import Floats, Ints, compiled
from isopt.data import Columns

_BLOCK = 1024  # queries predicted at a time, to stay in the processor's cache


class NaiveBayesKernel:
    def __init__(self, data: KernelData, smoothing: Smoothing) -> None:
        self._training = training_rows(data.values, data.labels, data.weights, data.n_levels)
        self._queries = query_rows(data.queries, data.n_levels)
        self._n_classes = data.n_classes
        self._weights = data.weights
        self._smoothing = smoothing

    def predict(self, columns: Columns) -> Ints:
        columns = without_absent_rows(columns, self._weights)
        model = empty_model(self._training, self._n_classes)
        return _predict(self._training, self._queries, self._smoothing, model, columns.starts, columns.rows)

    def probabilities(self, columns: Columns) -> Floats:
        columns = without_absent_rows(columns, self._weights)
        model = empty_model(self._training, self._n_classes)
        return _probabilities(self._training, self._queries, self._smoothing, model, columns.starts, columns.rows)


@compiled
def _predict(
    training: Training, queries: Queries, smoothing: Smoothing, model: Model, starts: Ints, rows: Ints
) -> Ints:
    n_queries = queries.numbers.shape[1]
    predictions = np.empty((len(starts) - 1, n_queries), np.int16)
    density = np.empty(_BLOCK)
    best = np.empty(_BLOCK)
    winner = np.empty(_BLOCK)
    for column in range(len(predictions)):
        members = rows[starts[column] : starts[column + 1]]
        if not len(members) or not fit(training, members, smoothing, model):
            predictions[column] = UNUSABLE
            continue
        present = np.flatnonzero(model.members)
        for first in range(0, n_queries, _BLOCK):
            count = min(_BLOCK, n_queries - first)
            log_joint(model, present[0], queries, first, best[:count])
            for i in range(count):
                winner[i] = present[0]
            for label in present[1:]:
                log_joint(model, label, queries, first, density[:count])
                for i in range(count):
                    winner[i] += (label - winner[i]) * (density[i] > best[i])
                    best[i] = max(density[i], best[i])
            out = predictions[column, first:]
            for i in range(count):
                out[i] = np.int32(winner[i])
    return predictions


@compiled
def _probabilities(
    training: Training, queries: Queries, smoothing: Smoothing, model: Model, starts: Ints, rows: Ints
) -> Floats:
    n_classes = len(model.members)
    n_queries = queries.numbers.shape[1]
    probabilities = np.empty((len(starts) - 1, n_classes, n_queries))
    scores = np.zeros((n_classes, _BLOCK))
    for column, out in enumerate(probabilities):
        members = rows[starts[column] : starts[column + 1]]
        if not len(members) or not fit(training, members, smoothing, model):
            out[:] = np.nan
            continue
        present = np.flatnonzero(model.members).astype(np.int32)
        if len(present) < n_classes:
            out[:] = 0.0
        for first in range(0, n_queries, _BLOCK):
            count = min(_BLOCK, n_queries - first)
            for line in range(len(present)):
                log_joint(model, np.int64(present[line]), queries, first, scores[line, :count])
            write_softmax(scores, present, out, first, count)
    return probabilities
