"""scikit-learn classifiers for mixed tables with missing values, each beside a batched kernel."""

from isopt.classifiers._naive_bayes import NaiveBayes

__all__ = ["NaiveBayes"]
