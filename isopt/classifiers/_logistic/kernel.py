"""Logistic regression on a column's own rows. The estimator and the batch run these same loops."""

from typing import NamedTuple

import numpy as np

from isopt._compiled import compiled
from isopt._types import Bools, Floats, Ints
from isopt.classifiers._base import UNUSABLE, KernelData, without_absent_rows
from isopt.classifiers._lanes import (
    TILE,
    Vector,
    fill,
    greater,
    greatest_of,
    load,
    look_up,
    multiply_add,
    or_else,
    store,
    sum_of,
    tiled,
    where,
)
from isopt.classifiers._logistic.solver import MAX_BLOCK, Problem, minimise
from isopt.classifiers._softmax import STEP, padded, write_softmax
from isopt.classifiers._terms import first_terms
from isopt.data._columns import Columns

_MAX_DENSE_LEVELS = 16  # an attribute with more levels in the column is not expanded into zeros and ones
_MAX_DENSE_CELLS = 2**24  # nor is one that would take the design matrix past this size
_MAX_COMPARED_LEVELS = 4  # up to here, comparing with every level is quicker than looking one up


class Settings(NamedTuple):
    C: float
    tolerance: float
    max_steps: int


class Training(NamedTuple):
    values: Floats
    labels: Ints
    weights: Floats
    n_classes: int
    n_levels: Ints
    first_term: Ints  # where each attribute's terms start in a line of coefficients, then their number


class Queries(NamedTuple):
    tiles: Floats
    has_missing: Bools  # per attribute
    n_levels: Ints
    first_term: Ints


class Model(NamedTuple):
    """Scores relative to the first class present, with a line for each other class present."""

    classes: Ints
    means: Floats  # per attribute
    intercepts: Floats  # at the means
    coefficients: Floats  # per original unit or level, then a 0 for missing levels
    n_steps: int


class LogisticKernel:
    def __init__(self, data: KernelData, settings: Settings) -> None:
        self._training = training_rows(data.values, data.labels, data.weights, data.n_classes, data.n_levels)
        self._queries = query_rows(data.queries, data.n_levels)
        self._n_queries = len(data.queries)
        self._weights = data.weights
        self._settings = settings

    def predict(self, columns: Columns) -> Ints:
        columns = without_absent_rows(columns, self._weights)
        predictions = np.empty((len(columns), self._n_queries), np.int16)
        _predict(self._training, self._queries, self._settings, columns.starts, columns.rows, predictions)
        return predictions

    def probabilities(self, columns: Columns) -> Floats:
        columns = without_absent_rows(columns, self._weights)
        probabilities = np.empty((len(columns), self._training.n_classes, self._n_queries))
        _probabilities(self._training, self._queries, self._settings, columns.starts, columns.rows, probabilities)
        return probabilities


def training_rows(values: Floats, labels: Ints, weights: Floats | None, n_classes: int, n_levels: Ints) -> Training:
    weights = np.ones(len(labels)) if weights is None else weights
    return Training(np.ascontiguousarray(values), labels, weights, int(n_classes), n_levels, first_terms(n_levels))


def query_rows(values: Floats, n_levels: Ints) -> Queries:
    return Queries(tiled(values), np.isnan(values).sum(axis=0) > 0, n_levels, first_terms(n_levels))


@compiled
def fit(training: Training, rows: Ints, settings: Settings) -> Model:
    n_levels, first_term = training.n_levels, training.first_term
    classes, labels = _classes_present(training, rows)
    feature_of, n_dense, n_features, is_sparse, n_sparse = _assign_features(training, rows)
    dense, sparse = np.zeros((n_dense, len(labels))), np.empty((n_sparse, len(rows)), np.int32)
    means, units = np.zeros(len(n_levels)), np.zeros(len(n_levels))
    row_weights = np.zeros(len(labels))
    is_weighted = False
    for i in range(len(rows)):
        dense[0, i] = 1.0
        row_weights[i] = training.weights[rows[i]]
        is_weighted |= row_weights[i] != 1
    n_sparse = 0
    for j in range(len(n_levels)):
        if not n_levels[j]:
            line = dense[feature_of[first_term[j]]]
            for i in range(len(line)):
                line[i] = training.values[rows[i], j] if i < len(rows) else np.nan
            means[j], units[j] = _standardise(line, row_weights)
            continue
        units[j] = 1.0
        for i in range(len(rows)):
            level = training.values[rows[i], j]
            feature = -1 if np.isnan(level) else feature_of[first_term[j] + int(level)]
            if is_sparse[j]:
                sparse[n_sparse, i] = feature
            elif feature >= 0:
                dense[feature, i] = 1.0
        n_sparse += is_sparse[j]

    n_lines = len(classes) - 1
    intercepts, coefficients, n_steps = np.zeros(n_lines), np.zeros((n_lines, len(feature_of) + 1)), 0
    if n_lines:
        # Two classes share one line of weights, whose penalty is twice that of the symmetric form.
        ridge = (2.0 if n_lines == 1 else 1.0) / settings.C
        problem = Problem(
            dense, sparse, labels, row_weights, is_weighted, len(classes), padded(n_features, STEP), ridge
        )
        weights, n_steps = minimise(problem, settings.tolerance, settings.max_steps)
        for c in range(n_lines):
            intercepts[c] = weights[c, 0]
            for j in range(len(n_levels)):
                for term in range(first_term[j], first_term[j + 1]):
                    if feature_of[term]:
                        coefficients[c, term] = weights[c, feature_of[term]] * units[j]
    return Model(classes, means, intercepts, coefficients, n_steps)


@compiled
def _classes_present(training: Training, rows: Ints) -> tuple[Ints, Floats]:
    """The classes of these rows, and each row's position among them, padded with -1."""
    position, classes, count = np.zeros(training.n_classes), np.empty(training.n_classes, np.int32), 0
    for row in rows:
        position[training.labels[row]] = 1
    for label in range(training.n_classes):
        if position[label]:
            position[label], classes[count] = count, label
            count += 1
    labels = np.empty(padded(len(rows), STEP))
    for i in range(len(labels)):
        labels[i] = position[training.labels[rows[i]]] if i < len(rows) else -1
    return classes[:count], labels


@compiled
def _assign_features(training: Training, rows: Ints) -> tuple[Ints, int, int, Ints, int]:
    """Number the numeric attributes and the levels that occur, dense ones first. Absent levels get 0.

    Returns each term's feature, the numbers of dense and of all features, which attributes are sparse, and
    how many.
    """
    n_levels, first_term = training.n_levels, training.first_term
    feature_of, is_sparse = np.zeros(first_term[-1], np.int32), np.zeros(len(n_levels), np.int32)
    room = min(MAX_BLOCK, _MAX_DENSE_CELLS // len(rows)) - 1
    for j in range(len(n_levels)):
        if not n_levels[j]:
            feature_of[first_term[j]], room = 1, room - 1
    n_sparse = 0
    for j in range(len(n_levels)):
        if n_levels[j]:
            for row in rows:
                if not np.isnan(training.values[row, j]):
                    feature_of[first_term[j] + int(training.values[row, j])] = 1
            present = 0
            for term in range(first_term[j], first_term[j + 1]):
                present += feature_of[term]
            if present > min(_MAX_DENSE_LEVELS, room):
                is_sparse[j], n_sparse = 1, n_sparse + 1
            else:
                room -= present
    n_features = n_dense = 1
    for sparse in range(2):
        for j in range(len(n_levels)):
            for term in range(first_term[j], first_term[j + 1]):
                if is_sparse[j] == sparse and feature_of[term]:
                    feature_of[term], n_features = n_features, n_features + 1
        if not sparse:
            n_features = n_dense = padded(n_features, 4)
    return feature_of, n_dense, n_features, is_sparse, n_sparse


@compiled
def _standardise(line: Floats, weights: Floats) -> tuple[float, float]:
    """Impute, centre and scale in place. Returns the mean and 1 / deviation, which is 0 for a constant."""
    pivot = 0.0  # sums are taken about one of the values, so that a constant has a deviation of exactly 0
    for value in line:
        if not np.isnan(value):
            pivot = value
            break
    total = known = everything = spread = squares = fill(0.0, STEP)
    for i in range(0, len(line), STEP):
        offset = load(line, i, STEP) - pivot
        weight = load(weights, i, STEP)
        total += or_else(offset, 0.0) * weight
        known += or_else(offset * 0.0 + weight, 0.0)
        everything += weight
        spread = greater(greater(offset, 0.0 - offset), spread)
    mean = pivot + sum_of(total) / max(sum_of(known), 1e-300)
    reach = greatest_of(spread)
    unit = 0.0
    if reach > 1e-300:
        for i in range(0, len(line), STEP):
            offset = or_else(load(line, i, STEP) - mean, 0.0) * (1 / reach)  # its square cannot overflow
            squares = multiply_add(offset * load(weights, i, STEP), offset, squares)
        unit = 1 / (reach * np.sqrt(sum_of(squares) / sum_of(everything)))
    for i in range(0, len(line), STEP):
        store(line, i, or_else((load(line, i, STEP) - mean) * unit, 0.0))
    return mean, unit


@compiled
def score_line(model: Model, line: int, queries: Queries, first: int, last: int, out: Floats) -> None:
    """Fill `out` with one class's scores for the tiles of queries from `first` up to `last`."""
    tiles, has_missing, n_levels, first_term = queries
    coefficients, means = model.coefficients, model.means
    for tile in range(first, last):
        score: Vector = fill(model.intercepts[line], TILE)
        for j in range(len(n_levels)):
            values, term = load(tiles, (tile, j, 0), TILE), np.uint64(first_term[j])
            if n_levels[j] > _MAX_COMPARED_LEVELS:
                terms = or_else(values + term, coefficients.shape[1] - 1)
                score += look_up(coefficients, (line, 0), terms)
            elif n_levels[j]:
                for level in range(np.uint64(n_levels[j])):
                    score += where(values == level, fill(coefficients[line, term + level], TILE), 0.0)
            elif has_missing[j]:
                score = multiply_add(or_else(values - means[j], 0.0), coefficients[line, term], score)
            else:
                score = multiply_add(values - means[j], coefficients[line, term], score)
        store(out, (tile - first) * TILE, score)


@compiled
def _predict(
    training: Training, queries: Queries, settings: Settings, starts: Ints, rows: Ints, predictions: Ints
) -> None:
    n_tiles, n_queries = len(queries.tiles), predictions.shape[1]
    stride = max(96 // len(queries.n_levels), 1)  # tiles that stay in the first-level cache
    scores, best, winner = np.empty(stride * TILE), np.empty(stride * TILE), np.empty(n_tiles * TILE)
    for column in range(len(predictions)):
        if starts[column] == starts[column + 1]:
            predictions[column] = UNUSABLE
            continue
        model = fit(training, rows[starts[column] : starts[column + 1]], settings)
        classes = model.classes
        for first in range(0, n_tiles, stride):
            last = min(first + stride, n_tiles)
            for i in range(0, (last - first) * TILE, STEP):
                store(best, i, fill(0.0, STEP))
                store(winner, first * TILE + i, fill(float(classes[0]), STEP))
            for line in range(len(classes) - 1):
                score_line(model, line, queries, first, last, scores)
                for i in range(0, (last - first) * TILE, STEP):
                    score, top, at = load(scores, i, STEP), load(best, i, STEP), first * TILE + i
                    store(winner, at, where(score > top, classes[line + 1], load(winner, at, STEP)))
                    store(best, i, greater(score, top))
        for i in range(n_queries):
            predictions[column, i] = np.int32(winner[i])


@compiled
def _probabilities(
    training: Training, queries: Queries, settings: Settings, starts: Ints, rows: Ints, probabilities: Floats
) -> None:
    n_tiles = len(queries.tiles)
    stride = max(96 // len(queries.n_levels), 1)  # tiles that stay in the first-level cache
    scores = np.empty((training.n_classes, stride * TILE))
    for column, out in enumerate(probabilities):
        if starts[column] == starts[column + 1]:
            out[:] = np.nan
            continue
        model = fit(training, rows[starts[column] : starts[column + 1]], settings)
        if len(model.classes) < len(out):
            out[:] = 0.0
        for first in range(0, n_tiles, stride):
            last = min(first + stride, n_tiles)
            scores[0] = 0.0
            for line in range(len(model.classes) - 1):
                score_line(model, line, queries, first, last, scores[line + 1])
            count = min(last * TILE, out.shape[1]) - first * TILE
            write_softmax(scores, model.classes, out, first * TILE, count)
