"""Strong learners that learn from all rows, to hold a selection against."""

from __future__ import annotations

from typing import Any, Self

from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

from isopt.core import Data
from isopt.data import Schema


def rivals(seed: int, numeric: bool = False) -> dict[str, Any]:
    """An SVM, a random forest and AdaBoost, with scikit-learn's defaults. Each takes raw X."""
    learners = {
        "svm": TransformedTargetRegressor(SVR(), transformer=StandardScaler()) if numeric else SVC(),
        "random_forest": (RandomForestRegressor if numeric else RandomForestClassifier)(random_state=seed),
        "adaboost": (AdaBoostRegressor if numeric else AdaBoostClassifier)(random_state=seed),
    }
    return {name: make_pipeline(AsNumbers(), learner) for name, learner in learners.items()}


class AsNumbers(TransformerMixin, BaseEstimator):
    """Prepares any table for scikit-learn's learners.

    Numbers are imputed and standardised. Levels become indicators, with one for a missing value.
    """

    def fit(self, X: Data, y: Data = None) -> Self:
        self.schema_ = Schema.of(X)
        nominal = self.schema_.n_levels > 0
        numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        steps = [("numeric", numbers, ~nominal), ("nominal", OneHotEncoder(handle_unknown="ignore"), nominal)]
        with config_context(transform_output="default"):
            self.columns_ = ColumnTransformer(steps, sparse_threshold=0.05).fit(self.schema_.encode(X))
        return self

    def transform(self, X: Data) -> Data:
        with config_context(transform_output="default"):
            return self.columns_.transform(self.schema_.encode(X))
