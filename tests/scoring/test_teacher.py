import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.dummy import DummyClassifier
from sklearn.svm import LinearSVC

from isopt import IsoptError
from isopt.scoring._reference import teacher_reference
from isopt.scoring._synthetic import Features, synthetic_rows
from isopt.scoring._teacher import StackedTeacher
from isopt.tables._training import TrainingSet


def test_the_teacher_learns_a_boundary_that_no_line_follows():
    (X, y), (X_test, y_test) = (make_moons(200, noise=0.15, random_state=seed) for seed in (0, 1))
    probabilities = StackedTeacher(X, y, 2, None, np.random.default_rng(0)).predict_proba(X_test)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.mean(probabilities.argmax(axis=1) == y_test) > 0.95


def test_synthetic_rows_keep_dtypes_ranges_levels_and_codes(mixed):
    X = mixed[0].assign(code=pd.array([*range(0, 1190, 10), None], dtype="Int64"))
    rows = synthetic_rows(X, Features(X), np.arange(120), 500, np.random.default_rng(0))
    assert rows.dtypes.equals(X.dtypes)
    assert rows[:120].equals(X.reset_index(drop=True))
    assert set(rows.code.dropna()) <= set(X.code.dropna())
    assert set(rows.colour.dropna()) <= set(X.colour.dropna())
    assert rows.weight.between(X.weight.min(), X.weight.max()).all()
    assert rows.weight.nunique() > 400


def test_a_users_teacher_supplies_the_probabilities(mixed):
    data = TrainingSet.of(*mixed)
    reference = teacher_reference(data, DummyClassifier(), 300, np.random.default_rng(0))
    assert reference.probabilities == pytest.approx(np.tile(data.class_counts / 120, (300, 1)))
    with pytest.raises(IsoptError, match="no predict_proba"):
        teacher_reference(data, LinearSVC(), 300, np.random.default_rng(0))
