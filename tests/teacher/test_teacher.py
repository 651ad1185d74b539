from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import make_friedman1, make_moons
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import LinearSVC

from isopt import IsoptError
from isopt.classifiers import Logistic
from isopt.core._clock import Clock, Stopped
from isopt.data._training import TrainingSet
from isopt.scoring._reference import teacher_reference
from isopt.teacher import Features, StackedTeacher, synthetic_rows
from isopt.teacher._synthetic import _neighbours


def test_the_teacher_learns_a_boundary_that_no_line_follows():
    (X, y), (X_test, y_test) = (make_moons(200, noise=0.15, random_state=seed) for seed in (0, 1))
    probabilities = StackedTeacher(X, y, 2, None, np.random.default_rng(0)).predict(X_test)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.mean(probabilities.argmax(axis=1) == y_test) > 0.95


def test_synthetic_rows_keep_dtypes_ranges_levels_and_codes(mixed):
    X = mixed[0].assign(code=pd.array([*range(0, 1190, 10), None], dtype="Int64"))
    rows, _ = synthetic_rows(X, Features(X), 500, np.random.default_rng(0), Clock())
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
    rows = synthetic_rows(X, Features(X), 300, rng, Clock())[0][100:]
    copies = (rows[:, None] == X).all(axis=2).any(axis=1)
    assert len(rows) > 50
    assert copies.mean() > 0.6 if rate == 1 else copies.mean() == pytest.approx(rate, abs=0.03)


def test_a_table_of_every_possible_row_gets_no_synthetic_ones():
    X = pd.DataFrame(product("abc", [True, False], [1.0, np.nan]))
    assert synthetic_rows(X, Features(X), 60, np.random.default_rng(0), Clock())[0].equals(X)


def test_a_users_teacher_supplies_the_probabilities(mixed):
    data = TrainingSet.of(*mixed)
    reference = teacher_reference(data, DummyClassifier(), 300, np.random.default_rng(0))
    assert reference.probabilities == pytest.approx(np.tile(data.class_counts / 120, (300, 1)))
    with pytest.raises(IsoptError, match="no predict_proba"):
        teacher_reference(data, LinearSVC(), 300, np.random.default_rng(0))


def test_neighbours_are_those_of_scikit_learn():
    points = np.random.default_rng(0).normal(size=(300, 4))
    expected = NearestNeighbors(n_neighbors=15).fit(points).kneighbors()[1]
    assert np.array_equal(np.sort(_neighbours(points, np.arange(300), Clock())), np.sort(expected))


def test_real_rows_get_probabilities_near_the_true_ones_whatever_their_noisy_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5))
    truth = np.where(X[:, 0] * X[:, 1] > 0, 0.8, 0.2)
    y = rng.random(1000) < truth
    found = teacher_reference(TrainingSet.of(X, y), None, 1000, rng).probabilities[:, 1]
    assert np.abs(found - truth).mean() < 0.13
    assert np.mean((found > 0.5) == (truth > 0.5)) > 0.88  # the labels themselves reach 0.8


def test_held_out_probabilities_know_nothing_of_a_rows_group():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 4)
    X = rng.normal(size=(100, 5))[groups]
    y = rng.integers(2, size=100)[groups]
    accuracies = [np.mean(StackedTeacher(X, y, 2, given, rng).held_out.argmax(axis=1) == y) for given in (None, groups)]
    assert accuracies[0] > 0.95
    assert accuracies[1] < 0.65


def test_weights_move_the_probabilities_as_repeated_rows_would():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = np.arange(600) % 2
    teacher = StackedTeacher(X, y, 2, None, rng, weights=np.where(y, 3.0, 1.0))
    assert teacher.predict(rng.normal(size=(200, 2)))[:, 1].mean() == pytest.approx(0.75, abs=0.04)


def test_a_clock_that_has_run_out_stops_the_teacher_and_the_synthetic_rows(mixed):
    X, y = make_moons(50, random_state=0)
    rng = np.random.default_rng(0)
    with pytest.raises(Stopped):
        StackedTeacher(X, y, 2, None, rng, clock=Clock(0))
    with pytest.raises(Stopped):
        synthetic_rows(mixed[0], Features(mixed[0]), 100, rng, Clock(0))


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.csc_matrix, sparse.lil_array, sparse.csr_array])
def test_every_sparse_kind_is_learnt_even_with_long_indices(kind):
    X = sparse.random_array((200, 700), density=0.01, rng=0).toarray()
    y = np.arange(200) % 2
    X[:, 650] = y
    data = TrainingSet.of(kind(X), y)
    data.X.indices = data.X.indices.astype(np.int64)
    data.X.indptr = data.X.indptr.astype(np.int64)
    assert np.array_equal(teacher_reference(data, None, 300, np.random.default_rng(0)).probabilities.argmax(axis=1), y)


def test_global_settings_of_scikit_learn_change_nothing(mixed):
    expected = teacher_reference(TrainingSet.of(*mixed), None, 300, np.random.default_rng(0))
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        found = teacher_reference(TrainingSet.of(*mixed), None, 300, np.random.default_rng(0))
    assert np.array_equal(found.probabilities, expected.probabilities)


@pytest.mark.parametrize("labels", [[0], [0, 1], [0, 0, 0], [0, 1, 2, 2]])
@pytest.mark.parametrize("step", [0.0, 1.0])
def test_tiny_and_constant_tables_get_probabilities(labels, step):
    X = step * np.arange(len(labels))[:, None]
    reference = teacher_reference(TrainingSet.of(X, labels), None, 50, np.random.default_rng(0))
    assert reference.probabilities.sum(axis=1) == pytest.approx(1)


def test_numbers_are_learnt_about_as_well_as_by_a_forest_despite_a_wild_value():
    X, y = make_friedman1(700, noise=0.5, random_state=0)
    features = Features(X).of(X)
    forest = RandomForestRegressor(30, random_state=0).fit(X[:400], y[:400])
    y[0] = 1e12
    teacher = StackedTeacher(features[:400], y[:400], 0, None, np.random.default_rng(0))
    assert np.std(teacher.predict(features[400:]) - y[400:]) < 1.2 * np.std(forest.predict(X[400:]) - y[400:])


def test_predicted_numbers_follow_the_targets_units():
    X, y = make_friedman1(150, noise=0.5, random_state=0)
    plain, converted = (StackedTeacher(X, t, 0, None, np.random.default_rng(0)) for t in (y, y * 1.8e7 + 32))
    assert converted.predict(X) == pytest.approx(plain.predict(X) * 1.8e7 + 32, rel=1e-12)


def test_a_constant_target_is_predicted_exactly():
    X, _ = make_friedman1(30, random_state=0)
    assert (StackedTeacher(X, np.full(30, 0.1), 0, None, np.random.default_rng(0)).held_out == 0.1).all()


def test_synthetic_boards_that_cannot_exist_do_not_hide_a_linear_rule(shared_data):
    """Three crosses in a line is linear among legal boards. Mixed boards are often illegal, and follow no rule."""
    table = pd.read_csv(shared_data / "column-generation" / "tic-tac-toe.csv").sample(640, random_state=0)
    X, y = table.drop(columns="class"), table["class"]
    data = TrainingSet.of(X, y)
    reference = teacher_reference(data, None, 4_000, np.random.default_rng(0))
    taught = data.classes[reference.probabilities.argmax(axis=1)]
    assert len(taught) > 2 * len(X)
    assert np.mean(Logistic(C=10).fit(X, y).predict(reference.X) == taught) > 0.95
