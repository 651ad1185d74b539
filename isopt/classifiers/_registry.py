"""The built-in learners."""

from typing import Any

from isopt.classifiers import _linear, _logistic, _naive_bayes, _nearest, _tree
from isopt.classifiers._kind import LearnerKind

_KINDS = (
    _naive_bayes.KIND,
    _logistic.KIND,
    _tree.KIND,
    _nearest.KIND,
    _linear.KIND,
    _nearest.REGRESSOR_KIND,
)
LEARNERS = {kind.name: kind for kind in _KINDS}


def kind_of(estimator: Any) -> LearnerKind | None:
    """The built-in learner that this estimator is, or derives from."""
    return next((kind for kind in _KINDS if isinstance(estimator, kind.estimator)), None)


def is_built_in(estimator: Any) -> bool:
    """A subclass is not: it may predict otherwise than the kernel does."""
    return any(type(estimator) is kind.estimator for kind in _KINDS)


def uses_neighbors(estimator: Any) -> bool:
    kind = kind_of(estimator)
    return kind is not None and kind.uses_neighbors
