"""scikit-learn classifiers and regressors for mixed tables with missing values, each beside a batched kernel."""

from isopt.classifiers._base import UNUSABLE, Kernel, KernelData, UnseenLevelWarning
from isopt.classifiers._calibration import CalibratedClassifier, calibrate, costs_among
from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._least_cost import (
    CostRule,
    LeastCostClassifier,
    LeastCostKernel,
    class_probabilities,
    cost_rule,
    costs_of,
    inner_model,
    least_cost,
)
from isopt.classifiers._linear.estimator import Linear
from isopt.classifiers._logistic.estimator import Logistic
from isopt.classifiers._marginals import Criterion, LocalSearch, Loss, Marginals, Terms
from isopt.classifiers._naive_bayes.estimator import NaiveBayes
from isopt.classifiers._naive_bayes.kernel import NaiveBayesKernel, Smoothing
from isopt.classifiers._nearest.distances import DISTANCES, distance_matrix, distance_named
from isopt.classifiers._nearest.estimator import KNearest, KNearestRegressor, check_n_neighbors
from isopt.classifiers._registry import LEARNERS, is_built_in, kind_of, uses_neighbors
from isopt.classifiers._rounding import is_constant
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
