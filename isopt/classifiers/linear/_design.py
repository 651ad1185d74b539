"""From a table to the design matrix of a linear model, and from the fitted model back to the table's rows.

A model has a *term* for each numeric attribute and for each level of a nominal one. The design matrix of a column has a
*feature* for each term that occurs in its rows, with numbers standardised on those rows and levels as zeros and ones.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers._rounding import is_constant
from isopt.classifiers.simd import (
    STEP,
    TILE,
    Position,
    Vector,
    fill,
    greater,
    greatest_of,
    load,
    look_up,
    multiply_add,
    or_else,
    padded,
    store,
    sum_of,
    tiled,
    where,
)
from isopt.core import Bools, Floats, Ints, allocation_free, compiled, in_place, inner
from isopt.data import Schema

MAX_BLOCK = 256  # with more dense features than this, the solvers' preconditioner is diagonal
_MAX_DENSE_LEVELS = 16  # an attribute with more levels in the column is not expanded into zeros and ones
_MAX_DENSE_CELLS = 2**24  # nor is one that would take the design matrix past this size

_MAX_COMPARED_LEVELS = 4  # up to here, comparing with every level is quicker than looking one up


class LinearRows(NamedTuple):
    """The encoded training rows, with the position of each attribute's first term."""

    values: Floats
    weights: Floats
    n_levels: Ints
    first_term: Ints


class Design(NamedTuple):
    """A design matrix. Its rows are padded with zeros to a multiple of STEP, and its dense features to one of 4."""

    dense: Floats  # features x rows; the first is the intercept's 1
    sparse: Ints  # attributes x rows (not padded): the one feature that is 1, or -1 for none
    row_weights: Floats
    width: int  # of a line of weights: the dense features, then the sparse ones, padded


class Scaling(NamedTuple):
    """What is needed to express weights on a design's features in the table's terms and units."""

    feature_of: Ints  # per term; 0 for a level that the rows lack
    means: Floats  # per attribute
    units: Floats  # per attribute: 1 / deviation, 0 for a constant, and 1 for levels


def linear_rows(values: Floats, weights: Floats | None, n_levels: Ints) -> LinearRows:
    weights = np.ones(len(values)) if weights is None else weights
    return LinearRows(np.ascontiguousarray(values), weights, n_levels, first_terms(n_levels))


@compiled
def design_of(training: LinearRows, rows: Ints) -> tuple[Design, Scaling]:
    """Build the design matrix of these training rows."""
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
def in_original_units(training: LinearRows, scaling: Scaling, weights: Floats) -> LinearModel:
    """Turn lines of weights on a design's features into a model of the table's own values."""
    intercepts = np.zeros(len(weights))
    coefficients = np.zeros((len(weights), len(scaling.feature_of) + 1))
    for line in range(len(weights)):
        intercepts[line] = weights[line, 0]
        for j in range(len(training.n_levels)):
            for term in range(training.first_term[j], training.first_term[j + 1]):
                if scaling.feature_of[term]:
                    coefficients[line, term] = weights[line, scaling.feature_of[term]] * scaling.units[j]
    return LinearModel(scaling.means, intercepts, coefficients)


@inner
def _assign_features(training: LinearRows, rows: Ints) -> tuple[Ints, int, int, Ints, int]:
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


@allocation_free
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


class LinearModel(NamedTuple):
    """One or more linear functions of a row, with a line of coefficients for each."""

    means: Floats  # per attribute
    intercepts: Floats  # at the means
    coefficients: Floats  # per original unit or level, then a 0 for missing levels


class TiledQueries(NamedTuple):
    """The rows to predict, in tiles for SIMD."""

    tiles: Floats
    n_rows: int
    has_missing: Bools  # per attribute
    n_levels: Ints
    first_term: Ints


def tiled_queries(values: Floats, n_levels: Ints) -> TiledQueries:
    return TiledQueries(tiled(values), len(values), np.isnan(values).sum(axis=0) > 0, n_levels, first_terms(n_levels))


def first_terms(n_levels: Ints) -> Ints:
    """Return the position of each attribute's first term, followed by the number of terms."""
    return np.concatenate([[0], np.cumsum(np.maximum(n_levels, 1))])


def term_names(schema: Schema) -> list[str]:
    names = []
    for name, levels in zip(schema.names, schema.levels, strict=True):
        names += [f"{name}={level}" for level in levels] if levels else [name]
    return names


def intercepts_at_zero(model: LinearModel, n_levels: Ints) -> Floats:
    """Return each line's score when every numeric attribute is 0 and no level is set."""
    return model.intercepts - model.coefficients[:, first_terms(n_levels)[:-1]] @ model.means


def attribute_contributions(model: LinearModel, values: Floats, n_levels: Ints) -> Floats:
    """Return what each attribute adds to each line of coefficients, as rows x lines x attributes.

    A missing value adds 0.
    """
    nominal = n_levels > 0
    missing = np.isnan(values)
    terms = first_terms(n_levels)[:-1] + np.where(nominal & ~missing, values, 0).astype(int)
    amounts = np.where(missing, 0.0, np.where(nominal, 1.0, values - model.means))
    return (model.coefficients[:, terms] * amounts).transpose(1, 0, 2)


def scores_of(model: LinearModel, queries: TiledQueries) -> Floats:
    """Return the model's scores as lines x queries."""
    scores = np.empty((len(model.intercepts), len(queries.tiles) * TILE))
    for line in range(len(scores)):
        score_line(model, line, queries, 0, len(queries.tiles), scores[line])
    return scores[:, : queries.n_rows]


@in_place
def score_line(
    model: LinearModel, line: Position, queries: TiledQueries, first: Position, last: int, out: Floats
) -> None:
    """Fill `out` with one line's scores for the tiles of queries from `first` up to `last`."""
    tiles, _, has_missing, n_levels, first_term = queries
    coefficients = model.coefficients
    means = model.means
    for tile in range(first, last):
        score: Vector = fill(model.intercepts[line], TILE)
        for j in range(len(n_levels)):
            values = load(tiles, (tile, j, 0), TILE)
            term = np.uint64(first_term[j])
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
