from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.dummy import DummyClassifier
from sklearn.svm import LinearSVC

from isopt import IsoptError
from isopt.data._training import TrainingSet
from isopt.scoring._reference import teacher_reference
from isopt.scoring._synthetic import Features, synthetic_rows
from isopt.scoring._teacher import StackedTeacher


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


@pytest.mark.parametrize(("twins", "rate"), [(0, 0), (20, 0.4), (50, 1)])
def test_synthetic_rows_copy_training_rows_no_more_often_than_those_repeat(twins, rate):
    rng = np.random.default_rng(0)
    cells = rng.permutation(list(product(range(5), repeat=3)))
    X = np.vstack([cells[: 100 - twins], cells[:twins]])
    rows = synthetic_rows(X, Features(X), np.arange(100), 300, rng)[100:]
    copies = (rows[:, None] == X).all(axis=2).any(axis=1)
    assert len(rows) > 50
    assert copies.mean() > 0.6 if rate == 1 else copies.mean() == pytest.approx(rate, abs=0.03)


def test_a_table_of_every_possible_row_gets_no_synthetic_ones():
    X = pd.DataFrame(product("abc", [True, False], [1.0, np.nan]))
    assert synthetic_rows(X, Features(X), np.arange(12), 60, np.random.default_rng(0)).equals(X)


def test_a_users_teacher_supplies_the_probabilities(mixed):
    data = TrainingSet.of(*mixed)
    reference = teacher_reference(data, DummyClassifier(), 300, np.random.default_rng(0))
    assert reference.probabilities == pytest.approx(np.tile(data.class_counts / 120, (300, 1)))
    with pytest.raises(IsoptError, match="no predict_proba"):
        teacher_reference(data, LinearSVC(), 300, np.random.default_rng(0))
