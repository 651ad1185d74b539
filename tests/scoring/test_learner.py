"""Estimators that cannot be fitted on a subset of the rows in the usual way."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from isopt import IsoptError, score_columns
from isopt.data import TrainingSet
from isopt.scoring import Learner, make_reference

X, Y = load_iris(return_X_y=True)


@pytest.fixture(scope="module")
def frozen():
    return FrozenEstimator(LogisticRegression(max_iter=500).fit(X, Y))


@pytest.mark.parametrize(
    "estimator", [SVC(kernel="precomputed"), make_pipeline(KNeighborsClassifier(metric="precomputed"))]
)
def test_a_learner_of_precomputed_pairs_is_refused(estimator):
    with pytest.raises(IsoptError, match="precomputed"):
        score_columns(estimator, X @ X.T, Y, [np.arange(150)])


def test_a_frozen_learner_is_refused(frozen):
    with pytest.raises(IsoptError, match="as the teacher"):
        score_columns(frozen, X, Y, [np.arange(150)])


def test_a_frozen_teacher_gives_its_own_probabilities_of_the_tables_classes(frozen):
    learner = Learner("logistic", TrainingSet.of(X[50:], Y[50:], sample_weight=np.full(100, 2.0)), seed=0)
    reference = make_reference(learner, "teacher", frozen, 200, np.random.default_rng(0))
    expected = frozen.predict_proba(reference.X)[:, 1:]
    assert reference.probabilities == pytest.approx(expected / expected.sum(axis=1, keepdims=True), abs=1e-6)


def test_a_frozen_teacher_of_other_classes_is_refused(frozen):
    learner = Learner("logistic", TrainingSet.of(X, Y + 10), seed=0)
    with pytest.raises(IsoptError, match="none of the target's classes"):
        make_reference(learner, "teacher", frozen, 200, np.random.default_rng(0))
