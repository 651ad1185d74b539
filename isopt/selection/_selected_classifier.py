"""A plain scikit-learn classifier that selects inside `fit`."""

from __future__ import annotations

from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from isopt._types import Array, Data, Floats
from isopt.classifiers import KNearest
from isopt.data._training import TrainingSet
from isopt.scoring._learner import Learner, class_probabilities
from isopt.selection._selector import ColumnGenerationSelector


def _has_probabilities(model: SelectedClassifier) -> bool:
    classifier = getattr(model.selector, "classifier", "built-in")
    return isinstance(classifier, str) or hasattr(classifier, "predict_proba")


class SelectedClassifier(ClassifierMixin, BaseEstimator):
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
    """

    def __init__(self, selector: Any = None) -> None:
        self.selector = selector

    def fit(self, X: Data, y: Data, *, groups: Data = None, row_data: pd.DataFrame | None = None) -> Self:
        """Select rows, and fit the classifier on them."""
        data = TrainingSet.of(X, y)
        selector = ColumnGenerationSelector() if self.selector is None else clone(self.selector)
        self.selector_ = selector.fit(X, data.y, groups=groups, row_data=row_data)
        if hasattr(selector, "estimator_"):
            self.estimator_ = selector.estimator_
        else:
            learner = Learner(KNearest(selector.n_neighbors), data, seed=0)
            self.estimator_ = learner.fit(selector.sample_indices_)
        self.classes_ = data.classes
        validate_data(self, X, skip_check_array=True)
        return self

    def predict(self, X: Data) -> Array:
        """The predicted class of each row."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Data) -> Floats:
        """Probabilities in the order of `classes_`. A class with no kept row has probability 0."""
        check_is_fitted(self)
        return class_probabilities(self.estimator_, X, self.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
