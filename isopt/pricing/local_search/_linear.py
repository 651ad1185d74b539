"""How one row moves a penalised linear model: one Newton step from the fitted weights.

With H the Hessian of the penalised loss, a row with features x and residual r moves the weights by
`-H^-1 x r / (1 + leverage)` when it comes, and by `H^-1 x r / (1 - leverage)` when it goes. The penalty applies to
attributes that are standardised on the column's own rows, so a row also moves the weights through the variances.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from isopt.classifiers import KernelData
from isopt.classifiers.linear import (
    ClassLabels,
    Linear,
    LinearModel,
    Logistic,
    LogisticModel,
    design_of,
    fit_logistic,
    fit_ridge,
    linear_rows,
    logistic_settings,
    ridge_alpha,
    ridge_of,
    scores_of,
    tiled_queries,
)
from isopt.classifiers.simd import probabilities_of
from isopt.core import Floats, Ints
from isopt.pricing.local_search._quadratic_model import LinearFeatures, variance_changes

_MAX_EXACT = 600  # with more weights than this, the Hessian of several lines is approximated
_INTERCEPT_PENALTY = 1e-6  # as a share of the others'; it keeps the Hessian invertible
_MAX_LEVERAGE = 0.98
_SCALED_ROWS = 10_000  # from which the whole table's deviations are taken

_TOLERANCE = 1e-5  # a fit this near its optimum errs by far less than one row changes it


class RowLoss(NamedTuple):
    """Rows x lines. In a row's scores, its loss has the gradient `residuals` and the Hessian `diag(a) - b b'`."""

    residuals: Floats
    a: Floats
    b: Floats

    def bend(self, moves: Floats) -> Floats:
        """Return each row's Hessian times a move of its scores."""
        return self.a * moves - self.b * (self.b * moves).sum(axis=1, keepdims=True)


class LinearTable:
    """What all fits of a linear model on one table share."""

    def __init__(self, data: KernelData) -> None:
        self.data = data
        self.training = linear_rows(data.values, data.weights, data.n_levels)
        self.queries = tiled_queries(data.queries, data.n_levels)
        self.features = LinearFeatures(data)
        sample = np.arange(0, len(data.values), len(data.values) // _SCALED_ROWS + 1, dtype=np.int32)
        _, scaling = design_of(self.training, sample)
        self.units = scaling.units[self.features.numeric]

    def work(self, n_lines: int, n_rows: int, n_moved: int) -> float:
        """Estimate the multiplications in a few fits and a Newton step for each of `n_moved` rows."""
        n_weights = n_lines * self.features.width
        return n_weights * (500.0 * n_rows + 2.0 * n_moved * (min(n_weights, _MAX_EXACT) + 100))


class NewtonFit:
    """A linear model fitted on some rows. A subclass gives its scores, and the loss of a row."""

    lines: Ints
    scores: Floats

    def __init__(self, table: LinearTable, rows: Ints, model: LinearModel, penalty: Floats) -> None:
        """Keep the fit. `penalty`, lines x lines, is the Hessian of the penalty on one feature's weights."""
        self._table = table
        self._rows = rows
        self._model = model
        self._penalty = penalty

    def features(self, values: Floats) -> Floats:
        features = self._table.features
        return features.of(values, self._model.means[features.numeric], self._units)

    def effects(self, moved: Ints, signs: Floats, directions: Floats) -> Floats:
        features = self.features(self._table.data.values[moved])
        loss = RowLoss._make(part.astype(features.dtype) for part in self._loss_of(moved))
        weights = (signs * self._table.training.weights[moved]).astype(features.dtype)[:, None]
        steps = self._steps_through_variances(features, weights)

        residuals = loss.residuals + loss.bend(_own_scores(steps, features))
        forces = -(weights * residuals)[:, :, None] * features[:, None]
        free_steps = self._solve(forces)
        # The row's own curvature shortens its step if it comes, and lengthens it if it goes.
        moves = _own_scores(free_steps, features)
        column_curvature = -(weights * residuals * moves).sum(axis=1)
        row_curvature = (weights * moves * loss.bend(moves)).sum(axis=1)
        leverage = row_curvature / np.maximum(column_curvature, np.finfo(features.dtype).tiny)
        steps += free_steps / (1 + np.maximum(leverage, -_MAX_LEVERAGE))[:, None, None]
        return steps.reshape(len(moved), -1) @ directions.reshape(len(directions), -1).T

    def _row_loss(self, rows: Ints, scores: Floats) -> RowLoss:
        """Return the derivatives of the loss of these training rows, given their scores as rows x lines."""
        raise NotImplementedError

    def _loss_of(self, rows: Ints) -> RowLoss:
        data = self._table.data
        return self._row_loss(rows, scores_of(self._model, tiled_queries(data.values[rows], data.n_levels)).T)

    def _steps_through_variances(self, features: Floats, weights: Floats) -> Floats:
        """Return each row's effect through the penalty, which grows with a number's variance."""
        table = self._table
        numeric = table.features.numeric
        coefficients = self._model.coefficients[:, table.training.first_term[numeric]]
        standard = np.divide(coefficients, self._units, out=np.zeros(coefficients.shape), where=self._units > 0)
        forces = np.zeros((len(numeric), len(standard), table.features.width), features.dtype)
        each = np.arange(len(numeric))
        forces[each, :, each + 1] = -(self._penalty @ standard).T
        changes = variance_changes(features[:, table.features.numbers], weights, self._total_weight)
        changes /= 1 + np.maximum(changes, 0) / 2  # however great a penalty, it only takes a coefficient to 0
        return np.tensordot(changes, self._solve(forces), 1)

    @cached_property
    def _total_weight(self) -> float:
        return float(self._table.training.weights[self._rows].sum())

    @cached_property
    def _units(self) -> Floats:
        """Each number's 1 / deviation. A constant one gets the deviation that one more row would give it."""
        _, scaling = design_of(self._table.training, self._rows)
        units = scaling.units[self._table.features.numeric]
        return np.where(units > 0, units, self._table.units * np.sqrt(len(self._rows)))

    @cached_property
    def _solve(self) -> Callable[[Floats], Floats]:
        """Multiplies any number of lines x features by the inverse of the Hessian."""
        features = self.features(self._table.data.values[self._rows]).astype(float)
        weights = self._table.training.weights[self._rows]
        n_lines = len(self._penalty)
        is_exact = n_lines > 1 and n_lines * features.shape[1] <= _MAX_EXACT
        invert = _exact_inverse if is_exact else _kronecker_inverse
        return invert(features, weights, self._loss_of(self._rows), self._penalty)


def _own_scores(steps: Floats, features: Floats) -> Floats:
    """Return how far each row's step moves that row's scores."""
    return np.einsum("ilf,if->il", steps, features)


def _penalised(width: int) -> Floats:
    return np.concatenate([[_INTERCEPT_PENALTY], np.ones(width - 1)])


def _inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix by its Cholesky factor."""
    lower, _ = lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)
    return lower.T @ lower


def _gram(rows: Floats) -> Floats:
    """Return `rows.T @ rows`, nudged away from singular, since collinear features may have almost no penalty."""
    gram = rows.T @ rows
    gram.flat[:: len(gram) + 1] *= 1 + 1e-9
    return gram


def _exact_inverse(features: Floats, weights: Floats, loss: RowLoss, penalty: Floats) -> Callable[[Floats], Floats]:
    width = features.shape[1]
    rooted = features * np.sqrt(weights)[:, None]
    outer = (loss.b[:, :, None] * rooted[:, None]).reshape(len(rooted), -1)
    hessian = np.kron(penalty, np.diag(_penalised(width))) - outer.T @ outer
    for line, curvature in enumerate(loss.a.T):
        block = slice(line * width, (line + 1) * width)
        hessian[block, block] += _gram(rooted * np.sqrt(curvature)[:, None])
    inverse = _inverse(hessian).astype(np.float32)
    return lambda forces: (forces.reshape(-1, len(inverse)) @ inverse).reshape(forces.shape)


def _kronecker_inverse(features: Floats, weights: Floats, loss: RowLoss, penalty: Floats) -> Callable[[Floats], Floats]:
    """Takes the Hessian for the Kronecker product of the penalty's and `X' diag(h) X + I`, which it is for one line.

    For several lines, h is a row's whole curvature over all of them. That is a bound, so steps err on the short side.
    """
    n_rows, width = features.shape
    across_lines = np.linalg.inv(penalty)
    traces = loss.a @ np.diag(across_lines) - ((loss.b @ across_lines) * loss.b).sum(axis=1)
    rooted = features * np.sqrt(weights * np.maximum(traces, 0))[:, None]
    diagonal = _penalised(width)
    is_wide = width > 2 * n_rows
    if is_wide:  # Woodbury's identity leaves a matrix of rows x rows to invert
        scaled = rooted / diagonal
        inverse = _inverse(_gram((rooted / np.sqrt(diagonal)).T) + np.eye(n_rows))
    else:
        inverse = _inverse(_gram(rooted) + np.diag(diagonal))

    def solve(forces: Floats) -> Floats:
        lines = forces.reshape(-1, width)
        solved = lines / diagonal - lines @ scaled.T @ inverse @ scaled if is_wide else lines @ inverse
        return (across_lines @ solved.reshape(forces.shape)).astype(forces.dtype)

    return solve


class SmoothLogistic:
    """Logistic regression as a `SmoothLearner`."""

    def __init__(self, estimator: Logistic, data: KernelData) -> None:
        settings = logistic_settings(estimator)
        self._table = LinearTable(data)
        self._target = ClassLabels(data.labels, int(data.n_classes))
        self._settings = settings._replace(tolerance=max(settings.tolerance, _TOLERANCE))
        self.width = self._table.features.width

    def fit(self, rows: Ints) -> NewtonFit:
        model = fit_logistic(self._table.training, self._target, rows, self._settings)
        return _LogisticFit(self._table, rows, model, ridge_of(self._settings, len(model.classes)))

    def work(self, n_rows: int, n_moved: int) -> float:
        return self._table.work(self._target.n_classes - 1, n_rows, n_moved)


class _LogisticFit(NewtonFit):
    def __init__(self, table: LinearTable, rows: Ints, model: LogisticModel, ridge: float) -> None:
        self.lines = model.classes[1:]
        super().__init__(table, rows, model.lines, ridge * (np.eye(len(self.lines)) - 1 / len(model.classes)))
        self.scores = np.full((table.data.n_classes, len(table.data.queries)), -np.inf, np.float32)
        self.scores[model.classes[0]] = 0
        self.scores[self.lines] = scores_of(model.lines, table.queries)

    def _row_loss(self, rows: Ints, scores: Floats) -> RowLoss:
        probabilities = probabilities_of(np.vstack([np.zeros(len(rows)), scores.T]))[:, 1:]
        probabilities = np.maximum(probabilities, 1e-9)  # products of tinier numbers are slow in single precision
        is_own_class = self._table.data.labels[rows, None] == self.lines
        return RowLoss(probabilities - is_own_class, probabilities, probabilities)


class SmoothLinear:
    """Ridge regression as a `SmoothLearner`."""

    def __init__(self, estimator: Linear, data: KernelData) -> None:
        self._table = LinearTable(data)
        self._targets = np.array(data.labels, float)
        self._alpha = ridge_alpha(estimator)
        self.width = self._table.features.width

    def fit(self, rows: Ints) -> NewtonFit:
        model = fit_ridge(self._table.training, self._targets, rows, self._alpha)
        return _RidgeFit(self._table, rows, model, self._alpha)

    def work(self, n_rows: int, n_moved: int) -> float:
        return self._table.work(1, n_rows, n_moved)


class _RidgeFit(NewtonFit):
    def __init__(self, table: LinearTable, rows: Ints, model: LinearModel, alpha: float) -> None:
        super().__init__(table, rows, model, np.array([[alpha]]))
        self.lines = np.array([0])
        self.scores = scores_of(model, table.queries)

    def _row_loss(self, rows: Ints, scores: Floats) -> RowLoss:
        return RowLoss(scores - self._table.data.labels[rows, None], np.ones(scores.shape), np.zeros(scores.shape))
