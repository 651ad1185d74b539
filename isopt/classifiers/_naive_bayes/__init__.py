"""Naive Bayes."""

from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._naive_bayes.estimator import NaiveBayes, settings_of
from isopt.classifiers._naive_bayes.kernel import NaiveBayesKernel
from isopt.classifiers._naive_bayes.marginals import SmoothNaiveBayes
from isopt.classifiers._smooth.marginals import SmoothMarginals

KIND: LearnerKind = LearnerKind(
    name="naive-bayes",
    estimator=NaiveBayes,
    check=settings_of,
    kernel=lambda estimator, data: NaiveBayesKernel(data, settings_of(estimator)),
    marginals=lambda estimator, data, criterion: SmoothMarginals(
        SmoothNaiveBayes(data, settings_of(estimator)), data, criterion
    ),
    soundness=0.05,
    contributions=lambda estimator, X: estimator.contributions(X),
)
