"""Ridge regression on a column's own rows. The estimator and the batch run these same loops."""

import numpy as np

from isopt.classifiers._algebra import (
    add_rows,
    build_preconditioner,
    combine,
    dot,
    empty_preconditioner,
    precondition,
    score_rows,
)
from isopt.classifiers._base import KernelData, without_absent_rows
from isopt.classifiers._design import Design, Training, design_of, in_original_units, standardise, training_rows
from isopt.classifiers._lanes import TILE
from isopt.classifiers._terms import LinearModel, Queries, query_rows, score_line
from isopt.core import Floats, Ints, compiled
from isopt.data import Columns

_TOLERANCE = 1e-22  # the loss still to be shed at the end, as a share of that at the start
_MAX_STEPS = 10_000


class LinearKernel:
    def __init__(self, data: KernelData, alpha: float) -> None:
        self._training = training_rows(data.values, data.weights, data.n_levels)
        self._targets = np.array(data.labels, float)
        self._queries = query_rows(data.queries, data.n_levels)
        self._weights = data.weights
        self._alpha = alpha

    def predict(self, columns: Columns) -> Floats:
        columns = without_absent_rows(columns, self._weights)
        return _predict(self._training, self._targets, self._queries, self._alpha, columns.starts, columns.rows)


@compiled
def fit(training: Training, targets: Floats, rows: Ints, alpha: float) -> LinearModel:
    design, scaling = design_of(training, rows)
    standard = np.empty(len(design.row_weights))  # the target is standardised too, so its units do not matter
    for i in range(len(standard)):
        standard[i] = targets[rows[i]] if i < len(rows) else np.nan
    mean, unit = standardise(standard, design.row_weights)
    weights = _solve(design, standard, alpha)
    for j in range(design.width):
        weights[0, j] = weights[0, j] / unit if unit else 0.0
    weights[0, 0] += mean
    return in_original_units(training, scaling, weights)


@compiled
def _solve(design: Design, targets: Floats, alpha: float) -> Floats:
    """Conjugate gradients on the normal equations. Unless the table is wide, the preconditioner solves them at once."""
    inverse, diagonal = empty_preconditioner(design)
    build_preconditioner(design, design.row_weights, alpha, inverse, diagonal)
    weights = np.zeros((1, design.width))
    residual = np.zeros((1, design.width))
    solved = np.zeros((1, design.width))
    direction = np.zeros((1, design.width))
    product = np.zeros((1, design.width))
    per_row = np.empty((1, len(targets)))
    for i in range(len(targets)):
        per_row[0, i] = targets[i] * design.row_weights[i]
    add_rows(design, per_row, residual)

    first_gap = 0.0
    last_gap = np.inf
    for step in range(_MAX_STEPS):
        precondition(inverse, diagonal, residual, solved)
        gap = dot(residual, solved)
        if step == 0:
            first_gap = gap
        if not gap > _TOLERANCE * max(first_gap, 1e-6):
            break
        combine(direction, solved, gap / last_gap, direction)
        last_gap = gap

        # product = (X' W X + alpha I) direction, without a penalty on the intercept
        score_rows(design, direction, per_row)
        for i in range(len(targets)):
            per_row[0, i] *= design.row_weights[i]
        for j in range(design.width):
            product[0, j] = alpha * direction[0, j] if j else 0.0
        add_rows(design, per_row, product)

        length = gap / dot(direction, product)
        combine(weights, weights, length, direction)
        combine(residual, residual, -length, product)
    return weights


@compiled
def _predict(training: Training, targets: Floats, queries: Queries, alpha: float, starts: Ints, rows: Ints) -> Floats:
    predictions = np.empty((len(starts) - 1, queries.n_rows))
    scores = np.empty(len(queries.tiles) * TILE)
    for column, out in enumerate(predictions):
        if starts[column] == starts[column + 1]:
            out[:] = np.nan
            continue
        model = fit(training, targets, rows[starts[column] : starts[column + 1]], alpha)
        score_line(model, np.int64(0), queries, np.int64(0), len(queries.tiles), scores)
        for i in range(queries.n_rows):
            out[i] = scores[i]
    return predictions
