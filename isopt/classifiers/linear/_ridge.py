"""Ridge regression for mixed tables. The estimator and its kernel run the same compiled loops."""

from __future__ import annotations

from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers._estimator import TableRegressor
from isopt.classifiers._interfaces import KernelData, without_absent_rows
from isopt.classifiers.linear._algebra import (
    add_rows,
    build_preconditioner,
    combine,
    dot,
    empty_preconditioner,
    precondition,
    score_rows,
)
from isopt.classifiers.linear._design import (
    Design,
    LinearModel,
    LinearRows,
    TiledQueries,
    attribute_contributions,
    design_of,
    in_original_units,
    intercepts_at_zero,
    linear_rows,
    score_line,
    scores_of,
    standardise,
    term_names,
    tiled_queries,
)
from isopt.classifiers.simd import TILE
from isopt.core import Data, Floats, Ints, IsoptError, compiled
from isopt.data import Columns, Schema

_TOLERANCE = 1e-22  # the loss still to be shed at the end, as a share of that at the start
_MAX_STEPS = 10_000


class Linear(TableRegressor):
    """Ridge regression: least squares with an L2 penalty.

    Numeric attributes are mean-imputed and standardised on the rows given to `fit`. Nominal ones are one-hot
    encoded, with all zeros for a missing value or an unseen level. The intercept is not penalised.

    Parameters
    ----------
    alpha
        The penalty's strength, as in scikit-learn's `Ridge`.
    schema
        Attribute kinds and levels. By default they are read from the rows given to `fit`.

    Attributes
    ----------
    coef_
        Coefficients per original unit, with an entry for each numeric attribute and each level, in the order
        of `coefficients()`.
    intercept_
        The prediction when every numeric attribute is 0 and no level is set.
    """

    def __init__(self, alpha: float = 1.0, *, schema: Schema | None = None) -> None:
        self.alpha = alpha
        self.schema = schema

    def coefficients(self) -> pd.DataFrame:
        """Return `coef_` with a row per numeric attribute or `name=level`, in a column `coefficient`."""
        check_is_fitted(self)
        return pd.DataFrame({"coefficient": self.coef_}, index=term_names(self.schema_))

    def contributions(self, X: Data) -> Floats:
        """Return what each attribute adds to the prediction, as rows x 1 x (attributes, then a constant).

        The sums are `predict`. A missing value adds 0, and so does a number at its mean.
        """
        values = self._encode(X)
        parts = np.empty((len(values), 1, values.shape[1] + 1))
        parts[:, :, :-1] = attribute_contributions(self.linear_model_, values, self.schema_.n_levels)
        parts[:, :, -1] = self.linear_model_.intercepts
        return parts

    def _check_parameters(self) -> None:
        ridge_alpha(self)

    def _fit(self, values: Floats, labels: Floats, weights: Floats | None) -> Self:
        training = linear_rows(values, weights, self.schema_.n_levels)
        rows = np.arange(len(values), dtype=np.int32)
        self.linear_model_ = fit_ridge(training, np.array(labels, float), rows, ridge_alpha(self))
        self.coef_ = self.linear_model_.coefficients[0, :-1].copy()
        self.intercept_ = float(intercepts_at_zero(self.linear_model_, self.schema_.n_levels)[0])
        return self

    def _predict(self, values: Floats) -> Floats:
        return scores_of(self.linear_model_, tiled_queries(values, self.schema_.n_levels))[0]


def ridge_alpha(estimator: Linear) -> float:
    """Return the penalty as the kernel takes it. Raise IsoptError if it is outside its range."""
    if not (isinstance(estimator.alpha, Real) and 0 < float(estimator.alpha) < np.inf):
        raise IsoptError("Linear needs alpha to be a finite number above 0.")
    return float(estimator.alpha)


class LinearKernel:
    """Fits ridge regression on many columns, and predicts the queries from each."""

    def __init__(self, estimator: Linear, data: KernelData) -> None:
        self._training = linear_rows(data.values, data.weights, data.n_levels)
        self._targets = np.array(data.labels, float)
        self._queries = tiled_queries(data.queries, data.n_levels)
        self._weights = data.weights
        self._alpha = ridge_alpha(estimator)

    def predict(self, columns: Columns) -> Floats:
        columns = without_absent_rows(columns, self._weights)
        return _predict(self._training, self._targets, self._queries, self._alpha, columns.starts, columns.rows)


@compiled
def fit_ridge(training: LinearRows, targets: Floats, rows: Ints, alpha: float) -> LinearModel:
    """Fit the model on these training rows."""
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
    """Solve the normal equations by conjugate gradients, which takes one step unless the table is wide."""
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
def _predict(
    training: LinearRows, targets: Floats, queries: TiledQueries, alpha: float, starts: Ints, rows: Ints
) -> Floats:
    predictions = np.empty((len(starts) - 1, queries.n_rows))
    scores = np.empty(len(queries.tiles) * TILE)
    for column, out in enumerate(predictions):
        if starts[column] == starts[column + 1]:
            out[:] = np.nan
            continue
        model = fit_ridge(training, targets, rows[starts[column] : starts[column + 1]], alpha)
        score_line(model, np.int64(0), queries, np.int64(0), len(queries.tiles), scores)
        for i in range(queries.n_rows):
            out[i] = scores[i]
    return predictions
