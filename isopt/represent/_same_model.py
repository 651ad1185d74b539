"""The totals that decide a built-in learner's model. Weighted rows that meet them give the very same model.

Naive Bayes is a function of each class's counts, sums and sums of squares. Logistic and ridge regression are convex,
so their optimum is wherever the rows' gradients add up to minus the penalty's. Rows that keep this sum at the optimum
of all rows have the same optimum, if they also keep the means and variances by which the attributes are standardised.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from isopt.classifiers import Linear, Logistic, NaiveBayes
from isopt.core import Floats, Ints, IsoptError
from isopt.data import fit_weighted
from isopt.represent._totals import Priority, Statistics
from isopt.scoring import Learner

_TIGHT_TOLERANCE = 1e-13  # the gradients are taken at the true optimum, and not where a usual fit stops


def check_learner(estimator: Any) -> None:
    if type(estimator) not in (Logistic, NaiveBayes, Linear):
        raise IsoptError(
            f"No few totals decide the model of {type(estimator).__name__}, so weighted rows cannot give the same one: "
            "use 'logistic', 'naive-bayes' or 'linear', or select rows for it with ColumnGenerationSelector."
        )


def model_statistics(learner: Learner) -> Statistics:
    """Each statistic is one of a row's factors (its class, or its residuals) times one of its terms."""
    data = learner.data
    n_levels = learner.estimator.schema.n_levels
    weights = np.ones(len(data)) if data.weights is None else data.weights
    numbers = learner.values[:, n_levels == 0]
    is_known = ~np.isnan(numbers)
    means = weights @ np.nan_to_num(numbers) / np.maximum(weights @ is_known, 1e-300)
    deviations = np.where(is_known, numbers - means, 0)
    codes = learner.values[:, n_levels > 0]

    def terms(rows: Ints) -> list[Floats]:
        levels = (codes[rows, j, None] == np.arange(count) for j, count in enumerate(n_levels[n_levels > 0]))
        return [np.ones((len(rows), 1)), deviations[rows], *levels]

    of_rows: Callable[[Ints], Floats]
    if isinstance(learner.estimator, NaiveBayes):
        is_of_class = data.labels[:, None] == np.arange(len(data.classes))
        gaps = ~is_known[:, ~is_known.all(axis=0)]

        def of_rows(rows: Ints) -> Floats:
            return _products(is_of_class[rows], [*terms(rows), deviations[rows] ** 2, gaps[rows]])
    else:
        residuals = _residuals(learner)

        def of_rows(rows: Ints) -> Floats:
            return np.hstack([deviations[rows], deviations[rows] ** 2, _products(residuals[rows], terms(rows))])

    names = [f"total {number}" for number in range(of_rows(np.arange(1)).shape[1])]
    return Statistics("the model", names, Priority.MODEL, lambda units: of_rows(units.positions))


def largest_change(learner: Learner, estimator: Any) -> float:
    """Between the model of all rows and this one: in a probability, or as a share of the target's deviation."""
    data = learner.data
    if data.is_numeric:
        return float(abs(estimator.predict(data.X) - learner.on_all_rows.predict(data.X)).max() / data.y.std())
    if len(estimator.classes_) < len(learner.on_all_rows.classes_):
        return 1.0
    return float(abs(estimator.predict_proba(data.X) - learner.on_all_rows.predict_proba(data.X)).max())


def _residuals(learner: Learner) -> Floats:
    """The derivatives of each row's loss by its scores. The first class's follows from the others'."""
    data = learner.data
    if data.is_numeric:
        return (learner.on_all_rows.predict(data.X) - data.y)[:, None]
    model = fit_weighted(clone(learner.estimator).set_params(tol=_TIGHT_TOLERANCE), data.X, data.y, data.weights)
    return (model.predict_proba(data.X) - (data.y[:, None] == model.classes_))[:, 1:]


def _products(factors: Floats, terms: list[Floats]) -> Floats:
    return (factors[:, :, None] * np.hstack(terms)[:, None, :]).reshape(len(factors), -1)
