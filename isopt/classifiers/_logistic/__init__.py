"""Logistic regression."""

from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._logistic.estimator import Logistic, settings_of
from isopt.classifiers._logistic.kernel import LogisticKernel

KIND = LearnerKind(
    name="logistic",
    estimator=Logistic,
    check=settings_of,
    kernel=lambda estimator, data: LogisticKernel(data, settings_of(estimator)),
    coefficients=lambda estimator: estimator.coefficients(),
    contributions=lambda estimator, X: estimator.contributions(X),
)
