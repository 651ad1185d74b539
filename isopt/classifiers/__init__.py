"""scikit-learn classifiers and regressors for mixed tables with missing values, and the way to add your own.

Each learner has a *kernel*, which fits it on many subsets of the rows at once. The local searches, in
`isopt.pricing.local_search`, reuse the kernels' loops through `linear`, `naive_bayes`, `nearest`, `tree` and `simd`.

In these modules a *row* is always a row of the user's table, and a *line* is a row of any other array.
"""

from isopt.classifiers._calibration import CalibratedClassifier, calibrate, costs_among
from isopt.classifiers._estimator import UnseenLevelWarning
from isopt.classifiers._interfaces import (
    UNUSABLE,
    Criterion,
    Kernel,
    KernelData,
    LocalSearch,
    Loss,
    MoveGains,
    SearchTask,
)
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
from isopt.classifiers._registry import (
    LEARNERS,
    LearnerKind,
    fast_kind_of,
    is_built_in,
    kind_of,
    register_learner,
    uses_neighbors,
)
from isopt.classifiers._rounding import is_constant
from isopt.classifiers.linear import Linear, Logistic
from isopt.classifiers.naive_bayes import NaiveBayes
from isopt.classifiers.nearest import DISTANCES, KNearest, KNearestRegressor, distance_matrix, distance_named
from isopt.classifiers.tree import C45Tree

__all__ = [
    "C45Tree",
    "Criterion",
    "KNearest",
    "KNearestRegressor",
    "Kernel",
    "KernelData",
    "LeastCostClassifier",
    "Linear",
    "LocalSearch",
    "Logistic",
    "NaiveBayes",
    "UnseenLevelWarning",
    "register_learner",
]
