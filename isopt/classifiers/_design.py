"""The design matrix of a linear model on a column's own rows: numbers standardised, and levels as zeros and ones."""

from typing import NamedTuple

import numpy as np

from isopt.classifiers._lanes import fill, greater, greatest_of, load, multiply_add, or_else, store, sum_of
from isopt.classifiers._rounding import is_constant
from isopt.classifiers._softmax import STEP, padded
from isopt.classifiers._terms import LinearModel, first_terms
from isopt.core import Floats, Ints, compiled

MAX_BLOCK = 256  # with more dense features than this, the solvers' preconditioner is diagonal
_MAX_DENSE_LEVELS = 16  # an attribute with more levels in the column is not expanded into zeros and ones
_MAX_DENSE_CELLS = 2**24  # nor is one that would take the design matrix past this size


class Training(NamedTuple):
    values: Floats
    weights: Floats
    n_levels: Ints
    first_term: Ints


class Design(NamedTuple):
    """Rows are padded to a multiple of STEP, and dense features to a multiple of 4, with zeros."""

    dense: Floats  # features x rows; the first is the intercept's 1
    sparse: Ints  # attributes x rows (not padded): the one feature that is 1, or -1 for none
    row_weights: Floats
    width: int  # of a line of weights: the dense features, then the sparse ones, padded


class Scaling(NamedTuple):
    """The way back from a design's features to the table's terms."""

    feature_of: Ints  # per term; 0 for a level that the rows lack
    means: Floats  # per attribute
    units: Floats  # per attribute: 1 / deviation, 0 for a constant, and 1 for levels


def training_rows(values: Floats, weights: Floats | None, n_levels: Ints) -> Training:
    weights = np.ones(len(values)) if weights is None else weights
    return Training(np.ascontiguousarray(values), weights, n_levels, first_terms(n_levels))


@compiled
def design_of(training: Training, rows: Ints) -> tuple[Design, Scaling]:
    n_levels = training.n_levels
    first_term = training.first_term
    feature_of, n_dense, n_features, is_sparse, n_sparse = _assign_features(training, rows)
    dense = np.zeros((n_dense, padded(len(rows), STEP)))
    sparse = np.empty((n_sparse, len(rows)), np.int32)
    means = np.zeros(len(n_levels))
    units = np.zeros(len(n_levels))
    row_weights = np.zeros(dense.shape[1])
    for i in range(len(rows)):
        dense[0, i] = 1.0
        row_weights[i] = training.weights[rows[i]]
    n_sparse = 0
    for j in range(len(n_levels)):
        if not n_levels[j]:
            line = dense[feature_of[first_term[j]]]
            for i in range(len(line)):
                line[i] = training.values[rows[i], j] if i < len(rows) else np.nan
            means[j], units[j] = standardise(line, row_weights)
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
    return Design(dense, sparse, row_weights, padded(n_features, STEP)), Scaling(feature_of, means, units)


@compiled
def in_original_units(training: Training, scaling: Scaling, weights: Floats) -> LinearModel:
    """The model that has these lines of weights for the design's features."""
    intercepts = np.zeros(len(weights))
    coefficients = np.zeros((len(weights), len(scaling.feature_of) + 1))
    for line in range(len(weights)):
        intercepts[line] = weights[line, 0]
        for j in range(len(training.n_levels)):
            for term in range(training.first_term[j], training.first_term[j + 1]):
                if scaling.feature_of[term]:
                    coefficients[line, term] = weights[line, scaling.feature_of[term]] * scaling.units[j]
    return LinearModel(scaling.means, intercepts, coefficients)


@compiled
def _assign_features(training: Training, rows: Ints) -> tuple[Ints, int, int, Ints, int]:
    """Number the numeric attributes and the levels that occur, dense ones first. Absent levels get 0.

    Returns each term's feature, the numbers of dense and of all features, which attributes are sparse, and
    how many.
    """
    n_levels = training.n_levels
    first_term = training.first_term
    feature_of = np.zeros(first_term[-1], np.int32)
    is_sparse = np.zeros(len(n_levels), np.int32)
    room = min(MAX_BLOCK, _MAX_DENSE_CELLS // len(rows)) - 1
    for j in range(len(n_levels)):
        if not n_levels[j]:
            feature_of[first_term[j]] = 1
            room -= 1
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
                is_sparse[j] = 1
                n_sparse += 1
            else:
                room -= present
    n_features = n_dense = 1
    for sparse in range(2):
        for j in range(len(n_levels)):
            for term in range(first_term[j], first_term[j + 1]):
                if is_sparse[j] == sparse and feature_of[term]:
                    feature_of[term] = n_features
                    n_features += 1
        if not sparse:
            n_features = n_dense = padded(n_features, 4)
    return feature_of, n_dense, n_features, is_sparse, n_sparse


@compiled
def standardise(line: Floats, weights: Floats) -> tuple[float, float]:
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
    if reach > 1e-300 and not is_constant(pivot, pivot + reach):
        for i in range(0, len(line), STEP):
            offset = or_else(load(line, i, STEP) - mean, 0.0) * (1 / reach)  # its square cannot overflow
            squares = multiply_add(offset * load(weights, i, STEP), offset, squares)
        unit = 1 / (reach * np.sqrt(sum_of(squares) / sum_of(everything)))
    for i in range(0, len(line), STEP):
        store(line, i, or_else((load(line, i, STEP) - mean) * unit, 0.0))
    return mean, unit
