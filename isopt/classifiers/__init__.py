"""scikit-learn classifiers and regressors for mixed tables with missing values, each beside a batched kernel."""

from isopt.classifiers._base import UnseenLevelWarning
from isopt.classifiers._least_cost import LeastCostClassifier
from isopt.classifiers._linear.estimator import Linear
from isopt.classifiers._logistic.estimator import Logistic
from isopt.classifiers._naive_bayes.estimator import NaiveBayes
from isopt.classifiers._nearest.estimator import KNearest, KNearestRegressor
from isopt.classifiers._tree.estimator import C45Tree

__all__ = [
    "C45Tree",
    "KNearest",
    "KNearestRegressor",
    "LeastCostClassifier",
    "Linear",
    "Logistic",
    "NaiveBayes",
    "UnseenLevelWarning",
]
