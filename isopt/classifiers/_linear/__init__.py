"""Ridge regression."""

from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._linear.estimator import Linear, alpha_of
from isopt.classifiers._linear.kernel import LinearKernel

KIND = LearnerKind(
    name="linear",
    estimator=Linear,
    check=alpha_of,
    kernel=lambda estimator, data: LinearKernel(data, alpha_of(estimator)),
    loss="squared",
    coefficients=lambda estimator: estimator.coefficients(),
    contributions=lambda estimator, X: estimator.contributions(X),
)
