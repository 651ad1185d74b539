"""Logistic regression on a column's own rows. The estimator and the batch run these same loops."""

from typing import NamedTuple

import numpy as np

from isopt.classifiers._base import UNUSABLE, KernelData, without_absent_rows
from isopt.classifiers._design import Training, design_of, in_original_units, training_rows
from isopt.classifiers._lanes import TILE, fill, greater, load, store, where
from isopt.classifiers._logistic.solver import Problem, minimise
from isopt.classifiers._softmax import STEP, padded, write_softmax
from isopt.classifiers._terms import LinearModel, Queries, query_rows, score_line
from isopt.core import Floats, Ints, compiled
from isopt.data import Columns

_CACHED_LINES = 96  # so many attributes of tiles stay in the first-level cache


class Settings(NamedTuple):
    C: float
    tolerance: float
    max_steps: int


class Target(NamedTuple):
    labels: Ints
    n_classes: int


class Model(NamedTuple):
    classes: Ints  # those present
    lines: LinearModel  # a line for each but the first, whose score is 0
    n_steps: int


class LogisticKernel:
    def __init__(self, data: KernelData, settings: Settings) -> None:
        self._training = training_rows(data.values, data.weights, data.n_levels)
        self._target = Target(data.labels, int(data.n_classes))
        self._queries = query_rows(data.queries, data.n_levels)
        self._weights = data.weights
        self._settings = settings

    def predict(self, columns: Columns) -> Ints:
        columns = without_absent_rows(columns, self._weights)
        return _predict(self._training, self._target, self._queries, self._settings, columns.starts, columns.rows)

    def probabilities(self, columns: Columns) -> Floats:
        columns = without_absent_rows(columns, self._weights)
        return _probabilities(self._training, self._target, self._queries, self._settings, columns.starts, columns.rows)


@compiled
def ridge_of(settings: Settings, n_classes: int) -> float:
    """Two classes share one line of weights, whose penalty is twice that of the symmetric form."""
    return (2.0 if n_classes == 2 else 1.0) / settings.C


@compiled
def fit(training: Training, target: Target, rows: Ints, settings: Settings) -> Model:
    classes, labels = _classes_present(target, rows)
    design, scaling = design_of(training, rows)
    weights: Floats = np.zeros((0, design.width))
    n_steps = 0
    if len(classes) > 1:
        is_weighted = False
        for row in rows:
            is_weighted |= training.weights[row] != 1
        problem = Problem(design, labels, is_weighted, len(classes), ridge_of(settings, len(classes)))
        weights, n_steps = minimise(problem, settings.tolerance, settings.max_steps)
    return Model(classes, in_original_units(training, scaling, weights), n_steps)


@compiled
def _classes_present(target: Target, rows: Ints) -> tuple[Ints, Floats]:
    """The classes of these rows, and each row's position among them, padded with -1."""
    position = np.zeros(target.n_classes)
    classes = np.empty(target.n_classes, np.int32)
    count = 0
    for row in rows:
        position[target.labels[row]] = 1
    for label in range(target.n_classes):
        if position[label]:
            position[label] = count
            classes[count] = label
            count += 1
    labels = np.empty(padded(len(rows), STEP))
    for i in range(len(labels)):
        labels[i] = position[target.labels[rows[i]]] if i < len(rows) else -1
    return classes[:count], labels


@compiled
def _predict(
    training: Training, target: Target, queries: Queries, settings: Settings, starts: Ints, rows: Ints
) -> Ints:
    n_tiles = len(queries.tiles)
    stride = max(_CACHED_LINES // len(queries.n_levels), 1)
    predictions = np.empty((len(starts) - 1, queries.n_rows), np.int16)
    scores = np.empty(stride * TILE)
    best = np.empty(stride * TILE)
    winner = np.empty(n_tiles * TILE)
    for column in range(len(predictions)):
        if starts[column] == starts[column + 1]:
            predictions[column] = UNUSABLE
            continue
        classes, lines, _ = fit(training, target, rows[starts[column] : starts[column + 1]], settings)
        for first in range(0, n_tiles, stride):
            last = min(first + stride, n_tiles)
            for i in range(0, (last - first) * TILE, STEP):
                store(best, i, fill(0.0, STEP))
                store(winner, first * TILE + i, fill(float(classes[0]), STEP))
            for line in range(len(classes) - 1):
                score_line(lines, line, queries, first, last, scores)
                for i in range(0, (last - first) * TILE, STEP):
                    score = load(scores, i, STEP)
                    top = load(best, i, STEP)
                    at = first * TILE + i
                    store(winner, at, where(score > top, classes[line + 1], load(winner, at, STEP)))
                    store(best, i, greater(score, top))
        for i in range(queries.n_rows):
            predictions[column, i] = np.int32(winner[i])
    return predictions


@compiled
def _probabilities(
    training: Training, target: Target, queries: Queries, settings: Settings, starts: Ints, rows: Ints
) -> Floats:
    n_tiles = len(queries.tiles)
    stride = max(_CACHED_LINES // len(queries.n_levels), 1)
    probabilities = np.empty((len(starts) - 1, target.n_classes, queries.n_rows))
    scores = np.empty((target.n_classes, stride * TILE))
    for column, out in enumerate(probabilities):
        if starts[column] == starts[column + 1]:
            out[:] = np.nan
            continue
        classes, lines, _ = fit(training, target, rows[starts[column] : starts[column + 1]], settings)
        if len(classes) < target.n_classes:
            out[:] = 0.0
        for first in range(0, n_tiles, stride):
            last = min(first + stride, n_tiles)
            scores[0] = 0.0
            for line in range(len(classes) - 1):
                score_line(lines, line, queries, first, last, scores[line + 1])
            count = min(last * TILE, queries.n_rows) - first * TILE
            write_softmax(scores, classes, out, first * TILE, count)
    return probabilities
