"""Plain scikit-learn estimators that select inside `fit`."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from isopt.classifiers import class_probabilities
from isopt.core import Array, Data, Floats, IsoptError
from isopt.data import TrainingSet, as_in_training, check_selector, fill_requests, weights_argument
from isopt.deploy import Model
from isopt.scoring import Learner, classifier_of, is_numeric
from isopt.selection._fitted import Fitted, name_of, ready_members
from isopt.selection._selector import ColumnGenerationSelector


def _learner_has(method: str) -> Callable[[_SelectedModel], bool]:
    def check(model: _SelectedModel) -> bool:
        fitted = getattr(model, "estimator_", None)
        learner = classifier_of(model.selector or ColumnGenerationSelector()) if fitted is None else fitted
        return method == "predict_proba" if isinstance(learner, str) else hasattr(learner, method)

    return check


class _SelectedModel(MetaEstimatorMixin, BaseEstimator):
    _default_learner: str

    def __init__(self, selector: Any = None) -> None:
        self.selector = selector

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        groups: Data = None,
        row_data: pd.DataFrame | None = None,
    ) -> Self:
        """Select rows, and fit the learner on them."""
        selector = self._unfitted_selector()
        data = TrainingSet.of(X, y, sample_weight=sample_weight, numeric=is_regressor(self))
        selector.fit(X, y, groups=groups, row_data=row_data, **weights_argument(sample_weight))
        self.selector_ = selector
        rows = selector.sample_indices_
        self.estimator_: Any = getattr(selector, "estimator_", None)
        if self.estimator_ is None:
            self.estimator_ = Learner(classifier_of(selector), data, seed=0).fit(rows)
        self._fitted = None  # what the selector does not hold itself
        if not hasattr(selector, "to_model"):
            self._fitted = Fitted(data, rows, self.estimator_, target=name_of(y))
        if not data.is_numeric:
            self.classes_ = data.classes
        validate_data(self, X, skip_check_array=True)
        return self

    def predict(self, X: Data) -> Array:
        """The prediction for each row."""
        check_is_fitted(self)
        return self.estimator_.predict(as_in_training(X))

    def to_model(self, *, reading: dict[str, Any] | None = None, row_ids: Data = None) -> Model:
        """The model that `save_model` writes."""
        check_is_fitted(self)
        return (self._fitted or self.selector_).to_model(reading=reading, row_ids=row_ids)

    def save_model(
        self, path: str | PathLike[str], *, reading: dict[str, Any] | None = None, row_ids: Data = None
    ) -> None:
        """Write the model as JSON, as the selector's `save_model` does."""
        self.to_model(reading=reading, row_ids=row_ids).save_model(path)

    def get_metadata_routing(self) -> Any:
        """What `fit` requests: its own requests, and where it makes none, the selector's."""
        routing = super().get_metadata_routing()
        if self.selector is not None:
            fill_requests(routing.fit, self.selector.get_metadata_routing().fit)
        return routing

    def __dir__(self) -> list[str]:
        return ready_members(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        of_selector = get_tags(self.selector or ColumnGenerationSelector()).input_tags
        tags.input_tags.allow_nan = of_selector.allow_nan
        tags.input_tags.sparse = of_selector.sparse
        tags.input_tags.positive_only = of_selector.positive_only
        return tags

    def _unfitted_selector(self) -> Any:
        if self.selector is None:
            return ColumnGenerationSelector(self._default_learner)
        check_selector(self.selector)
        if is_numeric(classifier_of(self.selector)) != is_regressor(self):
            target, other = ("classes", "Classifier") if is_regressor(self) else ("numbers", "Regressor")
            raise IsoptError(f"This selector's learner predicts {target}: wrap it in Selected{other}.")
        return clone(self.selector)


class SelectedClassifier(ClassifierMixin, _SelectedModel):
    """Selects rows within `fit`, so that cross-validation never lets test rows reach the selection.

    Parameters
    ----------
    selector
        Any isopt selector; by default `ColumnGenerationSelector()`. DROP and ENN are followed by kNN.

    Attributes
    ----------
    selector_, estimator_
        The fitted selector, and the classifier fitted on the kept rows.
    classes_
        Every training class, kept or not.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from isopt import ColumnGenerationSelector, SelectedClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SelectedClassifier(ColumnGenerationSelector(guard=False, random_state=0))
    >>> bool(cross_val_score(model, X, y, cv=2).mean() > 0.9)
    True
    """

    _default_learner = "naive-bayes"

    @property
    def calibrated_(self) -> Any:
        """The classifier with its probabilities corrected on all training rows."""
        check_is_fitted(self)
        return self.selector_.calibrated_ if self._fitted is None else self._fitted.calibrated

    @available_if(_learner_has("predict_proba"))
    def predict_proba(self, X: Data) -> Floats:
        """The class probabilities, in the order of `classes_`. A class with no kept row has probability 0."""
        check_is_fitted(self)
        return class_probabilities(self.estimator_, as_in_training(X), self.classes_)

    @available_if(_learner_has("predict_proba"))
    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @available_if(_learner_has("decision_function"))
    def decision_function(self, X: Data) -> Floats:
        """The decision function of `estimator_`, which knows only the classes of the kept rows."""
        check_is_fitted(self)
        return self.estimator_.decision_function(as_in_training(X))


class SelectedRegressor(RegressorMixin, _SelectedModel):
    """`SelectedClassifier` for a numeric target.

    Parameters
    ----------
    selector
        A selector whose learner is a regressor; by default `ColumnGenerationSelector("linear")`.

    Attributes
    ----------
    selector_, estimator_
        The fitted selector, and the regressor fitted on the kept rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from isopt import ColumnGenerationSelector, SelectedRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> selector = ColumnGenerationSelector("linear", max_size=30, guard=False, random_state=0)
    >>> SelectedRegressor(selector).fit(X[:300], y[:300]).predict(X[300:]).shape
    (142,)
    """

    _default_learner = "linear"
