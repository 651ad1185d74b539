"""Ridge regression for mixed tables."""

from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers._base import TableRegressor
from isopt.classifiers._design import training_rows
from isopt.classifiers._linear import kernel
from isopt.classifiers._terms import attribute_parts, intercepts_at_zero, query_rows, scores_of, term_names
from isopt.core import Data, Floats, IsoptError
from isopt.data import Schema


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
        """`coef_` with a row per numeric attribute or `name=level`, in one column called `coefficient`."""
        check_is_fitted(self)
        return pd.DataFrame({"coefficient": self.coef_}, index=term_names(self.schema_))

    def contributions(self, X: Data) -> Floats:
        """What each attribute adds to the prediction, as rows x 1 x (attributes, then a constant).

        The sums are `predict`. A missing value adds 0, and so does a number at its mean.
        """
        values = self._encode(X)
        parts = np.empty((len(values), 1, values.shape[1] + 1))
        parts[:, :, :-1] = attribute_parts(self.linear_model_, values, self.schema_.n_levels)
        parts[:, :, -1] = self.linear_model_.intercepts
        return parts

    def _check_parameters(self) -> None:
        alpha_of(self)

    def _fit(self, values: Floats, labels: Floats, weights: Floats | None) -> Self:
        training = training_rows(values, weights, self.schema_.n_levels)
        rows = np.arange(len(values), dtype=np.int32)
        self.linear_model_ = kernel.fit(training, np.array(labels, float), rows, alpha_of(self))
        self.coef_ = self.linear_model_.coefficients[0, :-1].copy()
        self.intercept_ = float(intercepts_at_zero(self.linear_model_, self.schema_.n_levels)[0])
        return self

    def _predict(self, values: Floats) -> Floats:
        return scores_of(self.linear_model_, query_rows(values, self.schema_.n_levels))[0]


def alpha_of(estimator: Linear) -> float:
    """The penalty as the kernel takes it. Raises if it is outside its range."""
    if not (isinstance(estimator.alpha, Real) and 0 < float(estimator.alpha) < np.inf):
        raise IsoptError("Linear needs alpha to be a finite number above 0.")
    return float(estimator.alpha)
