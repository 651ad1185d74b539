"""Logistic regression for mixed tables. The estimator and its kernel run the same compiled loops."""

from __future__ import annotations

import warnings
from numbers import Integral, Real
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers._estimator import TableClassifier
from isopt.classifiers._interfaces import UNUSABLE, KernelData, without_absent_rows
from isopt.classifiers.linear._design import (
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
    term_names,
    tiled_queries,
)
from isopt.classifiers.linear._lbfgs import PenalisedLoss, minimise
from isopt.classifiers.simd import (
    STEP,
    TILE,
    fill,
    greater,
    load,
    padded,
    probabilities_of,
    store,
    where,
    write_softmax,
)
from isopt.core import Data, Floats, Ints, IsoptError, allocation_free, compiled, for_batch, inner
from isopt.data import Columns, Schema

_CACHED_LINES = 96  # so many attributes of tiles stay in the first-level cache


class Logistic(TableClassifier):
    """L2-penalised logistic regression: binomial for two classes, multinomial for more.

    Numeric attributes are mean-imputed and standardised on the rows given to `fit`. Nominal ones are one-hot
    encoded, with all zeros for a missing value or an unseen level. The intercept is not penalised.

    Parameters
    ----------
    C
        The inverse of the penalty's strength, as in scikit-learn's `LogisticRegression`.
    tol
        Fitting stops when the penalised loss, summed over the rows, is estimated to be this near its minimum.
    max_iter
        The most steps that the optimiser takes.
    schema
        Attribute kinds and levels. By default they are read from the rows given to `fit`.

    Attributes
    ----------
    coef_
        Coefficients per original unit, with an entry for each numeric attribute and each level, in the order
        of `coefficients()`. Two classes have one line, for `classes_[1]`; otherwise each class has a line.
    intercept_
        Each line's score when every numeric attribute is 0 and no level is set.
    n_iter_
        The steps taken.
    """

    def __init__(
        self, C: float = 1.0, *, tol: float = 1e-8, max_iter: int = 1000, schema: Schema | None = None
    ) -> None:
        self.C = C
        self.tol = tol
        self.max_iter = max_iter
        self.schema = schema

    def coefficients(self) -> pd.DataFrame:
        """Return `coef_` with a row per numeric attribute or `name=level`, and a column per class.

        With two classes the one column is the change in the log odds of `classes_[1]` against `classes_[0]`.
        With more, each row sums to 0, and the difference of two columns is the change in the log odds of
        the one class against the other.
        """
        check_is_fitted(self)
        return pd.DataFrame(self.coef_.T, index=term_names(self.schema_), columns=self.classes_[-len(self.coef_) :])

    def odds_ratios(self) -> pd.DataFrame:
        """Return the factor by which each term multiplies the odds of a class against `classes_[0]`.

        There is a column for every class but the first. All else being equal, a numeric attribute's ratio
        is for a rise of one original unit. A level's ratio compares a row that has the level with one whose
        value is missing: to compare two levels, divide their ratios. The penalty shrinks ratios towards 1.
        """
        terms = self.coefficients().index
        with np.errstate(over="ignore"):
            ratios = np.exp(self.linear_model_.coefficients[:, :-1].T)
        return pd.DataFrame(ratios, index=terms, columns=self.classes_[1:])

    def contributions(self, X: Data) -> Floats:
        """Return what each attribute adds to each class's score, as rows x classes x (attributes, then a constant).

        The softmax of the sums is `predict_proba`, and the difference of two classes' sums is their log odds.
        Each entry is measured from the mean over the classes. A missing value adds 0.
        """
        values = self._encode(X)
        parts = np.zeros((len(values), len(self.classes_), values.shape[1] + 1))
        parts[:, 1:, :-1] = attribute_contributions(self.linear_model_, values, self.schema_.n_levels)
        parts[:, 1:, -1] = self.linear_model_.intercepts
        return parts - parts.mean(axis=1, keepdims=True)

    def _check_parameters(self) -> None:
        logistic_settings(self)

    def _fit(self, values: Floats, labels: Ints, weights: Floats | None) -> Self:
        training = linear_rows(values, weights, self.schema_.n_levels)
        target = ClassLabels(labels, len(self.classes_))
        model = fit_logistic(training, target, np.arange(len(values), dtype=np.int32), logistic_settings(self))
        self.linear_model_ = model.lines
        self.n_iter_ = max(model.n_steps, 1)
        if model.n_steps == self.max_iter:
            message = f"Logistic did not converge in {self.max_iter} steps: raise max_iter, or lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        intercepts = intercepts_at_zero(self.linear_model_, self.schema_.n_levels)
        lines = np.column_stack([self.linear_model_.coefficients[:, :-1], intercepts])
        if len(self.classes_) != 2:
            lines = np.vstack([np.zeros(lines.shape[1]), lines])
            lines -= lines.mean(axis=0)
        self.coef_ = lines[:, :-1]
        self.intercept_ = lines[:, -1]
        return self

    def _scores(self, values: Floats) -> Floats:
        lines = scores_of(self.linear_model_, tiled_queries(values, self.schema_.n_levels))
        return np.vstack([np.zeros(len(values)), lines])

    def _predict(self, values: Floats) -> Ints:
        return self._scores(values).argmax(axis=0)

    def _probabilities(self, values: Floats) -> Floats:
        return probabilities_of(self._scores(values))


def logistic_settings(estimator: Logistic) -> LogisticSettings:
    """Return the parameters as the kernel takes them. Raise IsoptError for one outside its range."""
    if not all(isinstance(value, Real) and 0 < float(value) < np.inf for value in (estimator.C, estimator.tol)):
        raise IsoptError("Logistic needs C and tol to be finite numbers above 0.")
    if not isinstance(estimator.max_iter, Integral) or estimator.max_iter < 1:
        raise IsoptError("Logistic needs max_iter to be a whole number of at least 1.")
    return LogisticSettings(float(estimator.C), float(estimator.tol), int(estimator.max_iter))


class LogisticSettings(NamedTuple):
    C: float
    tolerance: float
    max_steps: int


class ClassLabels(NamedTuple):
    labels: Ints
    n_classes: int


class LogisticModel(NamedTuple):
    classes: Ints  # those present
    lines: LinearModel  # a line for each but the first, whose score is 0
    n_steps: int


class LogisticKernel:
    """Fits logistic regression on many columns, and predicts the queries from each."""

    def __init__(self, estimator: Logistic, data: KernelData) -> None:
        self._training = linear_rows(data.values, data.weights, data.n_levels)
        self._target = ClassLabels(data.labels, int(data.n_classes))
        self._queries = tiled_queries(data.queries, data.n_levels)
        self._weights = data.weights
        self._settings = logistic_settings(estimator)

    def predict(self, columns: Columns) -> Ints:
        columns = without_absent_rows(columns, self._weights)
        return _predict(self._training, self._target, self._queries, self._settings, columns.starts, columns.rows)

    def probabilities(self, columns: Columns) -> Floats:
        columns = without_absent_rows(columns, self._weights)
        loop = for_batch(_probabilities, len(columns))
        return loop(self._training, self._target, self._queries, self._settings, columns.starts, columns.rows)


@allocation_free
def ridge_of(settings: LogisticSettings, n_classes: int) -> float:
    """Return the penalty's strength. Two classes share one line of weights, which is then penalised twice as much."""
    return (2.0 if n_classes == 2 else 1.0) / settings.C


@inner
def fit_logistic(training: LinearRows, target: ClassLabels, rows: Ints, settings: LogisticSettings) -> LogisticModel:
    """Fit the model on these training rows, for the classes that they have."""
    classes, labels, is_weighted = _labels_of(target, training.weights, rows)
    design, scaling = design_of(training, rows)
    weights: Floats = np.zeros((0, design.width))
    n_steps = 0
    if len(classes) > 1:
        problem = PenalisedLoss(design, labels, is_weighted, len(classes), ridge_of(settings, len(classes)))
        weights, n_steps = minimise(problem, settings.tolerance, settings.max_steps)
    return LogisticModel(classes, in_original_units(training, scaling, weights), n_steps)


@compiled
def _labels_of(target: ClassLabels, weights: Floats, rows: Ints) -> tuple[Ints, Floats, bool]:
    """Return these rows' classes, each row's position among them (padded with -1), and whether a weight is not 1."""
    position = np.zeros(target.n_classes)
    classes = np.zeros(target.n_classes, np.int32)
    count = 0
    is_weighted = False
    for row in rows:
        is_weighted |= weights[row] != 1
        position[target.labels[row]] = 1
    for label in range(target.n_classes):
        if position[label]:
            position[label] = count
            classes[count] = label
            count += 1
    labels = np.zeros(padded(len(rows), STEP))
    for i in range(len(labels)):
        labels[i] = position[target.labels[rows[i]]] if i < len(rows) else -1
    return classes[:count], labels, is_weighted


@compiled
def _predict(
    training: LinearRows,
    target: ClassLabels,
    queries: TiledQueries,
    settings: LogisticSettings,
    starts: Ints,
    rows: Ints,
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
        classes, lines, _ = fit_logistic(training, target, rows[starts[column] : starts[column + 1]], settings)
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
    training: LinearRows,
    target: ClassLabels,
    queries: TiledQueries,
    settings: LogisticSettings,
    starts: Ints,
    rows: Ints,
) -> Floats:
    n_tiles = len(queries.tiles)
    stride = max(_CACHED_LINES // len(queries.n_levels), 1)
    probabilities = np.empty((len(starts) - 1, target.n_classes, queries.n_rows))
    scores = np.empty((target.n_classes, stride * TILE))
    for column, out in enumerate(probabilities):
        if starts[column] == starts[column + 1]:
            out[:] = np.nan
            continue
        classes, lines, _ = fit_logistic(training, target, rows[starts[column] : starts[column + 1]], settings)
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
