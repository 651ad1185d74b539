"""Logistic regression for mixed tables."""

import warnings
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers._base import TableClassifier
from isopt.classifiers._design import training_rows
from isopt.classifiers._logistic import kernel
from isopt.classifiers._softmax import probabilities_of
from isopt.classifiers._terms import attribute_parts, intercepts_at_zero, query_rows, scores_of, term_names
from isopt.core import Data, Floats, Ints, IsoptError
from isopt.data import Schema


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
        """`coef_` with a row per numeric attribute or `name=level`, and a column per class.

        With two classes the one column is the change in the log odds of `classes_[1]` against `classes_[0]`.
        With more, each row sums to 0, and the difference of two columns is the change in the log odds of
        the one class against the other.
        """
        check_is_fitted(self)
        return pd.DataFrame(self.coef_.T, index=term_names(self.schema_), columns=self.classes_[-len(self.coef_) :])

    def odds_ratios(self) -> pd.DataFrame:
        """The factor by which each term multiplies the odds of a class against `classes_[0]`.

        There is a column for every class but the first. All else being equal, a numeric attribute's ratio
        is for a rise of one original unit. A level's ratio compares a row that has the level with one whose
        value is missing: to compare two levels, divide their ratios. The penalty shrinks ratios towards 1.
        """
        terms = self.coefficients().index
        with np.errstate(over="ignore"):
            ratios = np.exp(self.linear_model_.coefficients[:, :-1].T)
        return pd.DataFrame(ratios, index=terms, columns=self.classes_[1:])

    def contributions(self, X: Data) -> Floats:
        """What each attribute adds to each class's score, as rows x classes x (attributes, then a constant).

        The softmax of the sums is `predict_proba`, and the difference of two classes' sums is their log odds.
        Each entry is measured from the mean over the classes. A missing value adds 0.
        """
        values = self._encode(X)
        parts = np.zeros((len(values), len(self.classes_), values.shape[1] + 1))
        parts[:, 1:, :-1] = attribute_parts(self.linear_model_, values, self.schema_.n_levels)
        parts[:, 1:, -1] = self.linear_model_.intercepts
        return parts - parts.mean(axis=1, keepdims=True)

    def _check_parameters(self) -> None:
        settings_of(self)

    def _fit(self, values: Floats, labels: Ints, weights: Floats | None) -> Self:
        training = training_rows(values, weights, self.schema_.n_levels)
        target = kernel.Target(labels, len(self.classes_))
        model = kernel.fit(training, target, np.arange(len(values), dtype=np.int32), settings_of(self))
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
        lines = scores_of(self.linear_model_, query_rows(values, self.schema_.n_levels))
        return np.vstack([np.zeros(len(values)), lines])

    def _predict(self, values: Floats) -> Ints:
        return self._scores(values).argmax(axis=0)

    def _probabilities(self, values: Floats) -> Floats:
        return probabilities_of(self._scores(values))


def settings_of(estimator: Logistic) -> kernel.Settings:
    """The parameters as the kernel takes them. Raises for one outside its range."""
    if not all(isinstance(value, Real) and 0 < float(value) < np.inf for value in (estimator.C, estimator.tol)):
        raise IsoptError("Logistic needs C and tol to be finite numbers above 0.")
    if not isinstance(estimator.max_iter, Integral) or estimator.max_iter < 1:
        raise IsoptError("Logistic needs max_iter to be a whole number of at least 1.")
    return kernel.Settings(float(estimator.C), float(estimator.tol), int(estimator.max_iter))
