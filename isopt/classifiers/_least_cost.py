"""Errors of unequal cost: a classifier that predicts the class of least expected cost."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers._interfaces import UNUSABLE, ClassifierKernel
from isopt.classifiers._registry import kind_of
from isopt.core import Array, Data, Floats, Ints, IsoptError, compiled
from isopt.data import Columns, check_costs, check_weights, encode_labels, equal_costs, fit_weighted

_SMOOTHING = 0.03  # as if a leaf of about 30 rows held one more, shared out among the classes


class LeastCostClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Predicts the class of least expected cost under another classifier's probabilities.

    Parameters
    ----------
    estimator : estimator
        A classifier with `predict_proba`.
    costs : matrix or DataFrame
        True class by predicted class, in the order of the sorted classes or labelled by them. Labels may name
        classes that the training rows lack. By default every error costs 1.
    class_shares : sequence, optional
        How common each of the sorted classes is. By default, its share of the training rows.
    smoothing : float, optional
        The weight of `class_shares` in the probabilities, so that a leaf or a vote without a class does not make that
        class impossible. By default 0 for built-in logistic regression and naive Bayes and for classifiers with a
        `decision_function`, and 0.03 for all others.

    Attributes
    ----------
    estimator_ : estimator
        The fitted classifier.
    classes_, costs_ : ndarray
        The sorted classes, and the matrix in their order.
    """

    def __init__(
        self, estimator: Any, costs: Any = None, class_shares: Any = None, smoothing: float | None = None
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.class_shares = class_shares
        self.smoothing = smoothing

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the classifier, which the costs do not alter."""
        present, labels = encode_labels(y)
        weights = check_weights(sample_weight, len(labels))
        costs = equal_costs(present) if self.costs is None else check_costs(self.costs, present)
        totals = pd.Series(np.bincount(labels, weights), present).reindex(costs.index, fill_value=0)
        self._rule = cost_rule(self, costs.to_numpy(), totals.to_numpy())
        self.estimator_ = fit_weighted(clone(self.estimator), X, present[labels], weights)
        self.classes_ = present if len(present) == len(costs) else costs.index.to_numpy()
        self.costs_ = self._rule.costs
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Return the probabilities from which `predict` decides, in the order of `classes_`."""
        check_is_fitted(self)
        return self._rule.smoothed(class_probabilities(self.estimator_, X, self.classes_).T).T

    def predict(self, X: Data) -> Array:
        """Return each row's class of least expected cost, the first among equals."""
        probabilities = np.ascontiguousarray(self.predict_proba(X).T)
        return self.classes_[least_cost(probabilities[None], self.costs_)[0].clip(0)]

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def inner_model(model: Any) -> Any:
    """Return the classifier inside a `LeastCostClassifier`, fitted if that is. Any other model is its own."""
    return getattr(model, "estimator_", model.estimator) if isinstance(model, LeastCostClassifier) else model


def costs_of(model: Any) -> pd.DataFrame | None:
    """Return the labelled costs by which a fitted model decides, if any."""
    if not isinstance(model, LeastCostClassifier):
        return None
    return pd.DataFrame(model.costs_, model.classes_, model.classes_) if hasattr(model, "costs_") else model.costs


def class_probabilities(fitted: Any, X: Data, classes: Array) -> Floats:
    """Return `predict_proba` with an entry for each of `classes`, even one that the model never saw."""
    found = np.asarray(fitted.predict_proba(X))
    probabilities = np.zeros((len(found), len(classes)))
    probabilities[:, np.searchsorted(classes, fitted.classes_)] = found[:, : len(fitted.classes_)]
    return probabilities


@dataclass(frozen=True)
class CostRule:
    """Turns a classifier's probabilities into decisions. The estimator and its kernel share it."""

    costs: Floats
    class_shares: Floats
    smoothing: float

    def smoothed(self, probabilities: Floats) -> Floats:
        """Mix the classes' shares into probabilities whose last axis but one runs over the classes."""
        if not self.smoothing:
            return probabilities
        return (1 - self.smoothing) * probabilities + self.smoothing * self.class_shares[:, None]

    @property
    def decision(self) -> Floats:
        """The matrix D for which raw probabilities p predict `argmax(p @ D)`."""
        return -self.smoothed(np.eye(len(self.costs))).T @ self.costs


def cost_rule(model: LeastCostClassifier, costs: Floats, class_totals: Floats) -> CostRule:
    """Check the model's parameters and fill in their defaults."""
    if not hasattr(model.estimator, "predict_proba"):
        raise IsoptError(
            f"costs need probabilities, and {type(model.estimator).__name__} has no predict_proba: use a classifier "
            "that has one, or wrap it in CalibratedClassifierCV."
        )
    smoothing = _default_smoothing(model.estimator) if model.smoothing is None else model.smoothing
    if not (isinstance(smoothing, Real) and 0 <= float(smoothing) < 1):
        raise IsoptError(f"smoothing must be a number from 0 and below 1, not {smoothing!r}.")
    shares = np.array(class_totals if model.class_shares is None else model.class_shares, dtype=float)
    if shares.shape != (len(costs),) or not ((shares >= 0).all() and 0 < shares.sum() < np.inf):
        raise IsoptError(f"class_shares needs {len(costs)} numbers of at least 0, one for each class.")
    return CostRule(np.array(costs, dtype=float, order="C"), shares / shares.sum(), float(smoothing))


def _default_smoothing(estimator: Any) -> float:
    kind = kind_of(estimator)
    counts_rows = not hasattr(estimator, "decision_function") if kind is None else kind.cells is not None
    return _SMOOTHING if counts_rows else 0.0


@dataclass(frozen=True)
class LeastCostKernel:
    """The kernel of a `LeastCostClassifier`, which wraps the kernel of the classifier inside."""

    kernel: ClassifierKernel
    rule: CostRule

    def probabilities(self, columns: Columns) -> Floats:
        return self.rule.smoothed(self.kernel.probabilities(columns))

    def predict(self, columns: Columns) -> Ints:
        return least_cost(self.probabilities(columns), self.rule.costs)


@compiled
def least_cost(probabilities: Floats, costs: Floats) -> Ints:
    """Turn probabilities, columns x classes x queries, into each query's class position of least expected cost."""
    n_columns, n_classes, n_queries = probabilities.shape
    chosen = np.full((n_columns, n_queries), UNUSABLE, np.int16)  # NaN is never least
    least = np.empty(n_queries)
    expected = np.empty(n_queries)
    for j in range(n_columns):
        least[:] = np.inf
        for predicted in range(n_classes):
            expected[:] = 0.0
            for true in range(n_classes):
                cost = costs[true, predicted]
                for i in range(n_queries):
                    expected[i] += probabilities[j, true, i] * cost
            for i in range(n_queries):
                chosen[j, i] = predicted if expected[i] < least[i] else chosen[j, i]
                least[i] = min(least[i], expected[i])
    return chosen
