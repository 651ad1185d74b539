"""A model of the kept rows, with its probabilities corrected on all training rows.

The kept rows are chosen to teach, not to be typical, so the class shares in a leaf or a vote are not the true risks.
Trees and nearest neighbours predict from *cells*, which are leaves or kept rows: their correction counts the training
rows in each cell. For other classifiers it rescales the log probabilities, as Platt's scaling does.
"""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers._estimator import UnseenLevelWarning
from isopt.classifiers._least_cost import costs_of, inner_model
from isopt.classifiers._registry import is_built_in, kind_of
from isopt.core import Array, Data, Floats, Ints
from isopt.data import TrainingSet, fit_weighted, take_rows

_PRIOR_ROWS = 4.0  # a cell's rate is pulled towards that of similar cells with the force of this many rows
_CHUNK = 50_000
_MOST_CELLS = 400_000  # rows x classes from which the few terms of a correction are fitted
_MOST_PAIRS = 300_000_000  # of a training row and a kept row, whose distance a kNN's correction measures
_FEWEST_ROWS = 5_000  # that either limit leaves
_FLOOR = 1e-9  # the least corrected probability


class CalibratedClassifier(ClassifierMixin, BaseEstimator):
    """Keeps a fitted classifier's structure, and corrects its probabilities. None of them is 0 or 1.

    Parameters
    ----------
    estimator
        The classifier.
    costs
        True class by predicted class. `predict` then gives the class of least expected cost.

    Attributes
    ----------
    estimator_
        The fitted classifier.
    classes_
        Every training class, whether or not the classifier has seen it.
    cell_counts_, cell_probabilities_
        Cells x classes: the weight of the training rows in each leaf of a tree, or around each row of a kNN, and
        their smoothed rates. None for other classifiers.
    slopes_, intercepts_
        For other classifiers: a class of probability p gets the score `intercept + slopes[0] * log(p) -
        slopes[1] * log(1 - log(p))`, and the scores' softmax is the corrected probability. Otherwise None.
    """

    def __init__(self, estimator: Any, costs: Floats | None = None) -> None:
        self.estimator = estimator
        self.costs = costs

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit a clone of the classifier on these rows, and correct it on them. A selector's comes fitted."""
        data = TrainingSet.of(X, y, sample_weight=sample_weight)
        fitted = fit_weighted(clone(self.estimator), X, data.y, data.weights)
        return self.set_state(fitted, data.classes, _correction(fitted, data, np.arange(len(data))))

    def set_state(self, fitted: Any, classes: Array, state: dict[str, Floats]) -> Self:
        """Take a fitted classifier and a correction that `get_state` gave."""
        self.estimator_ = fitted
        self.classes_ = classes
        self.cell_counts_: Any = state.get("cell_counts")
        self.cell_probabilities_: Any = state.get("cell_probabilities")
        self.slopes_: Any = state.get("slopes")
        self.intercepts_: Any = state.get("intercepts")
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))
        return self

    def get_state(self) -> dict[str, Floats]:
        """Return the correction, as plain arrays."""
        if self.slopes_ is None:
            return {"cell_counts": self.cell_counts_, "cell_probabilities": self.cell_probabilities_}
        return {"slopes": self.slopes_, "intercepts": self.intercepts_}

    def predict_proba(self, X: Data) -> Floats:
        """Return the corrected probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        if self.slopes_ is None:
            return _cells(self.estimator_, X) @ self.cell_probabilities_
        scores = _terms(self.estimator_, X, self.classes_) @ self.slopes_ + self.intercepts_
        return _FLOOR + (1 - _FLOOR * len(self.classes_)) * special.softmax(scores, axis=1)

    def predict(self, X: Data) -> Array:
        """Return the likeliest or the least costly class by the corrected probabilities.

        It may not be the classifier's.
        """
        probabilities = self.predict_proba(X)
        losses = -probabilities if self.costs is None else probabilities @ np.asarray(self.costs)
        return self.classes_[losses.argmin(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def calibrate(model: Any, data: TrainingSet, rows: Ints, costs: Floats | None = None) -> CalibratedClassifier:
    """Correct a model, which was fitted on these `rows` of `data`, on all of `data`. Costs default to the model's."""
    costs = costs_among(model, data.classes) if costs is None else costs
    model = inner_model(model)
    with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
        correction = _correction(model, data, rows)
    return CalibratedClassifier(model, costs).set_state(model, data.classes, correction)


def costs_among(model: Any, classes: Array) -> Floats | None:
    """Return the part of a model's cost matrix that is about these classes, if it has one."""
    if (costs := costs_of(model)) is None:
        return None
    known = costs.index.get_indexer(classes)
    return costs.to_numpy(dtype=float)[np.ix_(known, known)]


def _correction(model: Any, data: TrainingSet, rows: Ints) -> dict[str, Floats]:
    """Fit the correction that suits this model, as the arrays that `set_state` takes."""
    kind = kind_of(model)
    weights = np.ones(len(data)) if data.weights is None else data.weights
    if kind is not None and kind.cells is not None and is_built_in(model):
        return _smoothed_rates(model, data, weights, rows, kind.uses_neighbors)
    may_have_memorised = not is_built_in(model) and 2 * len(rows) > len(data)
    return _softmax_correction(model, data, weights, may_sharpen=not may_have_memorised)


def _cells(model: Any, X: Data) -> Any:
    """Return a sparse matrix of each row's shares in the model's cells."""
    kind = kind_of(model)
    assert kind is not None and kind.cells is not None
    return kind.cells(model, X)


def _smoothed_rates(
    model: Any, data: TrainingSet, weights: Floats, rows: Ints, uses_neighbors: bool
) -> dict[str, Floats]:
    """Return each cell's class counts, and its rates pulled towards those of all cells of the same class."""
    counted = _sample(weights, max(_MOST_PAIRS // len(rows), _FEWEST_ROWS) if uses_neighbors else len(data))
    is_kept = np.isin(counted, rows)
    of_others = _counts(model, data, weights, counted[~is_kept])
    counts = of_others + _counts(model, data, weights, counted[is_kept])
    n_classes = len(data.classes)
    pooled = np.zeros((n_classes, n_classes))
    if uses_neighbors:
        stands_for = data.labels[rows]
        np.add.at(pooled, stands_for, of_others + _counts_among_neighbours(model, data, weights, rows, counted))
    else:
        stands_for = pd.Index(data.classes).get_indexer(model.leaves()["prediction"])
        np.add.at(pooled, stands_for, counts)
    one_row = weights[weights > 0].mean()
    overall = _smoothed(counts.sum(axis=0), np.full(n_classes, 1 / n_classes), one_row)
    priors = _smoothed(pooled, overall, one_row)[stands_for]
    return {"cell_counts": counts, "cell_probabilities": _smoothed(counts, priors, _PRIOR_ROWS * one_row)}


def _counts(model: Any, data: TrainingSet, weights: Floats, rows: Ints) -> Any:
    """Return the weight of these rows as cells x classes, or 0 if there are no rows."""
    counts = 0.0
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        indicators = data.labels[chunk, None] == np.arange(len(data.classes))
        counts += _cells(model, take_rows(data.X, chunk)).T @ (weights[chunk, None] * indicators)
    return counts


def _sample(weights: Floats, most: int) -> Ints:
    """Return the rows of weight above 0, or a fixed random sample of them if they are more than `most`."""
    rows = np.flatnonzero(weights)
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _counts_among_neighbours(model: Any, data: TrainingSet, weights: Floats, rows: Ints, counted: Ints) -> Floats:
    """Count a kNN's own rows. None is its own neighbour, which would make every cell look pure."""
    counts = np.zeros((len(rows), len(data.classes)))
    fitted = rows[model.fitted_rows()[0]]
    chosen = np.flatnonzero(np.isin(fitted, counted))
    if len(fitted) > 1 and len(chosen):
        neighbours = model._nearest_others(chosen, model.n_neighbors)[1]  # noqa: SLF001
        own = fitted[chosen, None]
        np.add.at(counts, (neighbours, data.labels[own]), weights[own] / neighbours.shape[1])
    return counts


def _smoothed(counts: Floats, prior: Floats, force: float) -> Floats:
    """Turn counts into rates, as if `force` more rows with the `prior` rates had been counted."""
    rates = (counts + force * prior) / (counts.sum(axis=-1, keepdims=True) + force)
    return _FLOOR + (1 - _FLOOR * rates.shape[-1]) * rates


def _terms(model: Any, X: Data, classes: Array) -> Floats:
    """Return rows x classes x 2: the log probability, and a damped form of it. Both are 0 for an unseen class."""
    logs = _log_probabilities(model, X)
    terms = np.zeros((len(logs), len(classes), 2))
    terms[:, pd.Index(classes).get_indexer(model.classes_)] = np.stack([logs, -np.log1p(-logs)], axis=2)
    return terms


def _log_probabilities(model: Any, X: Data) -> Floats:
    """Derive log probabilities from what the classifier offers: probabilities, scores, or only its choice."""
    n_classes = len(model.classes_)
    if hasattr(model, "predict_proba"):
        probabilities = np.asarray(model.predict_proba(X), dtype=float)[:, :n_classes]
        return np.log(np.clip(np.nan_to_num(probabilities, nan=1 / n_classes), 1e-300, 1))
    if hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(X), dtype=float)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        if scores.shape[1] == n_classes:  # not so for one score per pair of classes
            return special.log_softmax(scores, axis=1)
    is_chosen = np.ravel(model.predict(X))[:, None] == np.asarray(model.classes_)
    return np.where(is_chosen, 0.0, -2.0)


def _softmax_correction(model: Any, data: TrainingSet, weights: Floats, may_sharpen: bool) -> dict[str, Floats]:
    """Find the slopes and intercepts of least log loss, with a slight pull towards changing nothing."""
    n_classes = len(data.classes)
    rows = _sample(weights, max(_MOST_CELLS // n_classes, _FEWEST_ROWS))
    terms = _terms(model, take_rows(data.X, rows), data.classes)
    weights = weights[rows] / weights[rows].mean()
    doubt = 1 / (len(rows) + 2)  # as in Platt's scaling, so that separable classes leave the slopes finite
    targets = (1 - doubt) * (data.labels[rows, None] == np.arange(n_classes)) + doubt / n_classes
    spreads = np.maximum(terms.std(axis=(0, 1)), 1.0)
    units = np.concatenate([spreads, np.ones(n_classes)])  # the optimiser works on parameters of like effect
    unchanged = np.concatenate([[1.0, 0.0], np.zeros(n_classes)])

    def loss_and_gradient(scaled: Floats) -> tuple[float, Floats]:
        parameters = scaled / units
        logs = special.log_softmax(terms @ parameters[:2] + parameters[2:], axis=1)
        residuals = weights[:, None] * (np.exp(logs) - targets)
        change = parameters - unchanged
        loss = change @ change / 4 - weights @ (targets * logs).sum(axis=1)
        gradient = change / 2 + np.concatenate([np.tensordot(residuals, terms, 2), residuals.sum(axis=0)])
        return loss, gradient / units

    slope_bounds = [(0, None), (0, None)] if may_sharpen else [(0, spreads[0]), (0, 0)]
    bounds = [*slope_bounds, *[(None, None)] * n_classes]
    start = np.concatenate([[1.0, 0.0], np.zeros(n_classes)])
    found = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-7).x / units
    return {"slopes": found[:2], "intercepts": found[2:]}
