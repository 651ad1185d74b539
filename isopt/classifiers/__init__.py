"""scikit-learn classifiers for mixed tables with missing values, each beside a batched kernel."""

from isopt.classifiers._logistic import Logistic
from isopt.classifiers._naive_bayes import NaiveBayes
from isopt.classifiers._nearest import KNearest
from isopt.classifiers._tree import C45Tree

__all__ = ["C45Tree", "KNearest", "Logistic", "NaiveBayes"]
