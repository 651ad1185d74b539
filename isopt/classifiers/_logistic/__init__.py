"""Logistic regression."""

from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._logistic.estimator import Logistic, settings_of
from isopt.classifiers._logistic.kernel import LogisticKernel
from isopt.classifiers._logistic.marginals import SmoothLogistic
from isopt.classifiers._smooth.marginals import SmoothMarginals

KIND: LearnerKind = LearnerKind(
    name="logistic",
    estimator=Logistic,
    check=settings_of,
    kernel=lambda estimator, data: LogisticKernel(data, settings_of(estimator)),
    marginals=lambda estimator, data, criterion: SmoothMarginals(
        SmoothLogistic(data, settings_of(estimator)), data, criterion
    ),
    soundness=0.3,
    coefficients=lambda estimator: estimator.coefficients(),
    contributions=lambda estimator, X: estimator.contributions(X),
)
