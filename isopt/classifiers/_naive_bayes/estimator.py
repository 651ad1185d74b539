"""Naive Bayes for mixed tables."""

from numbers import Real
from typing import Self

import numpy as np

from isopt.classifiers._base import TableClassifier
from isopt.classifiers._naive_bayes.model import Smoothing, empty_model, fit, log_joints, query_rows, training_rows
from isopt.classifiers._softmax import probabilities_of
from isopt.core import Data, Floats, Ints, IsoptError
from isopt.data import Schema


class NaiveBayes(TableClassifier):
    """Normal densities for numeric attributes, and smoothed frequencies for nominal ones and the classes.

    A missing value or an unseen level leaves its attribute out for that row. So does a numeric attribute
    that is constant in the training rows.

    Parameters
    ----------
    alpha
        Added to the count of every level and class.
    variance_floor
        The least variance of a class, as a share of the attribute's variance over all classes.
    schema
        Attribute kinds and levels. By default they are read from the rows given to `fit`.
    """

    def __init__(self, *, alpha: float = 1.0, variance_floor: float = 0.01, schema: Schema | None = None) -> None:
        self.alpha = alpha
        self.variance_floor = variance_floor
        self.schema = schema

    def contributions(self, X: Data) -> Floats:
        """What each attribute adds to each class's score, as rows x classes x (attributes, then the log prior).

        The softmax of the sums is `predict_proba`, and the difference of two classes' sums is their log odds.
        Each entry is measured from the mean over the classes. A missing value adds 0.
        """
        values = self._encode(X)
        queries = query_rows(values, self.schema_.n_levels)
        model = self.densities_
        offsets = queries.numbers.T[:, None] - model.mean
        log_densities = model.log_height - model.half_precision * offsets * offsets
        is_nominal = self.schema_.n_levels > 0
        parts = np.empty((len(values), len(self.classes_), values.shape[1] + 1))
        parts[:, :, np.flatnonzero(~is_nominal)] = np.where(np.isnan(offsets), 0.0, log_densities)
        parts[:, :, np.flatnonzero(is_nominal)] = model.log_frequency[:, queries.slots].transpose(2, 0, 1)
        parts[:, :, -1] = model.log_prior
        return parts - parts.mean(axis=1, keepdims=True)

    def _check_parameters(self) -> None:
        settings_of(self)

    def _fit(self, values: Floats, labels: Ints, weights: Floats | None) -> Self:
        training = training_rows(values, labels, weights, self.schema_.n_levels)
        self.densities_ = empty_model(training, len(self.classes_))
        fit(training, np.arange(len(values), dtype=np.int32), settings_of(self), self.densities_)
        return self

    def _log_joint(self, values: Floats) -> Floats:
        return log_joints(self.densities_, query_rows(values, self.schema_.n_levels))

    def _predict(self, values: Floats) -> Ints:
        return self._log_joint(values).argmax(axis=0)

    def _probabilities(self, values: Floats) -> Floats:
        return probabilities_of(self._log_joint(values))


def settings_of(estimator: NaiveBayes) -> Smoothing:
    """The parameters as the kernel takes them. Raises for one outside its range."""
    parameters = (estimator.alpha, estimator.variance_floor)
    if not all(isinstance(value, Real) and 0 < float(value) < np.inf for value in parameters):
        raise IsoptError("NaiveBayes needs alpha and variance_floor to be finite numbers above 0.")
    return Smoothing(float(estimator.alpha), float(estimator.variance_floor), False)
