"""Ridge regression."""

from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._linear.estimator import Linear, alpha_of
from isopt.classifiers._linear.kernel import LinearKernel
from isopt.classifiers._linear.marginals import SmoothLinear
from isopt.classifiers._smooth.marginals import SmoothMarginals

KIND: LearnerKind = LearnerKind(
    name="linear",
    estimator=Linear,
    check=alpha_of,
    kernel=lambda estimator, data: LinearKernel(data, alpha_of(estimator)),
    marginals=lambda estimator, data, criterion: SmoothMarginals(
        SmoothLinear(data, alpha_of(estimator)), data, criterion
    ),
    loss="squared",
    coefficients=lambda estimator: estimator.coefficients(),
    contributions=lambda estimator, X: estimator.contributions(X),
)
