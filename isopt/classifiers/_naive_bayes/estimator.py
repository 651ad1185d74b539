"""Naive Bayes for mixed tables."""

from typing import Self

import numpy as np
from scipy.special import softmax

from isopt._errors import IsoptError
from isopt._types import Floats, Ints
from isopt.classifiers._base import TableClassifier
from isopt.classifiers._naive_bayes import kernel
from isopt.data._encoding import Schema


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

    def _check_parameters(self) -> None:
        settings_of(self)

    def _fit(self, values: Floats, labels: Ints, weights: Floats | None) -> Self:
        training = kernel.training_rows(values, labels, self.schema_.n_levels)
        self._model = kernel.empty_model(training, len(self.classes_))
        kernel.fit(training, np.arange(len(values), dtype=np.int32), settings_of(self), self._model)
        return self

    def _log_joint(self, values: Floats) -> Floats:
        queries = kernel.query_rows(values, self.schema_.n_levels)
        log_joint = np.empty((len(self.classes_), len(values)))
        for label, line in enumerate(log_joint):
            kernel.log_joint(self._model, label, queries, 0, line)
        return log_joint.T

    def _predict(self, values: Floats) -> Ints:
        return self._log_joint(values).argmax(axis=1)

    def _probabilities(self, values: Floats) -> Floats:
        return softmax(self._log_joint(values), axis=1)


def settings_of(estimator: NaiveBayes) -> kernel.Smoothing:
    """The parameters as the kernel takes them. Raises for one outside its range."""
    if not (estimator.alpha > 0 and estimator.variance_floor > 0):
        raise IsoptError("NaiveBayes needs alpha and variance_floor above 0.")
    return kernel.Smoothing(float(estimator.alpha), float(estimator.variance_floor), False)
