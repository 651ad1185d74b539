"""Models on a fixed third of the rows, without a search."""

import numpy as np

from isopt.data._training import TrainingSet
from isopt.deploy import model_of
from isopt.scoring._learner import Learner, is_numeric

CLASSIFIERS = ["naive-bayes", "logistic", "tree", "knn"]
LEARNERS = [*CLASSIFIERS, "linear", "knn-regressor"]
COSTS = [[0, 1, 1], [2, 0, 1], [9, 9, 0]]


def make_model(learner, X, y, costs=None, weights=None, rows=None, **facts):
    if is_numeric(learner):
        y = np.unique(y, return_inverse=True)[1] * 1000.0 + np.arange(len(y)) / 7
    data = TrainingSet.of(X, y, sample_weight=weights, numeric=is_numeric(learner))
    rows = np.arange(0, len(y), 3) if rows is None else rows
    return model_of(Learner(learner, data, 0, costs=costs).fit(rows), data, rows, **facts)
