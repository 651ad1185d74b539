import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.preprocessing import minmax_scale

from isopt.classifiers import LEARNERS, KernelData, KNearest, KNearestRegressor, kind_of
from isopt.classifiers.nearest import _finder
from isopt.classifiers.nearest._distances import attribute_ranges, heom_of, rows_of_keys, squares_of_keys
from isopt.classifiers.nearest._space import KeySpace
from isopt.core._errors import IsoptError
from isopt.data._columns import Columns
from isopt.data._encoding import Schema
from tests.classifiers.literal_neighbors import orderings, random_table, squared_distances, vote

ORDERED = {"_ORDERING_COST": -np.inf, "_NEGLIGIBLE": 0}
ROUTES = {
    "ranks": ORDERED,
    "whole lists": ORDERED | {"_MAX_RANKS": 0},
    "short lists": ORDERED | {"_MAX_RANKS": 0, "_MAX_LIST_LENGTH": 7, "_MAX_FOUND": 2000},
    "distances": {"_ORDERING_COST": np.inf},
    "mixed": {"_MAX_RANKED_COLUMN": 4, "_MAX_LIST_LENGTH": 9, "_MAX_FOUND": 2000},
}


@pytest.mark.parametrize("seed", range(24))
def test_the_estimator_and_every_route_of_the_kernel_follow_the_definition(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    n_rows, k = [1, 5, 32, 70][seed % 4], [1, 2, 3, 4, 7, 12][seed // 4]
    X, y = random_table(rng, n_rows)
    order, schema = orderings(squared_distances(X)), Schema.of(X)
    values = schema.encode(X)
    frozen = KNearest(k, schema=schema, scales=tuple(attribute_ranges(values, schema.n_levels)))
    columns = Columns.of([rng.permutation(n_rows)[: rng.integers(1, 2 + j)] for j in range(70)], n_rows)
    uneven, nobody = rng.integers(4, size=len(columns.rows)) / 2, np.full(n_rows, -1)

    def literal(column, weights, left_out):
        part = slice(*columns.starts[column : column + 2])
        weight = dict(zip(columns[column].tolist(), weights[part].tolist(), strict=True))
        voters = [[row for row in order[i] if weight.get(row) and row != left_out[i]] for i in range(n_rows)]
        return [vote(rows[:k], y, weight) for rows in voters]

    for left_out in nobody, np.where(rng.random(n_rows) < 0.8, np.arange(n_rows), -1):
        data = KernelData(values, y.astype(np.int32), y.max() + 1, schema.n_levels, values, left_out)
        for weights in None, uneven:
            votes = np.ones(len(uneven)) if weights is None else weights
            expected = [literal(column, votes, left_out) for column in range(len(columns))]
            for route, limits in ROUTES.items():
                with monkeypatch.context() as patch:
                    for name, limit in limits.items():
                        patch.setattr(_finder, name, limit)
                    kernel = pickle.loads(pickle.dumps(kind_of(frozen).kernel(frozen, data)))
                    assert kernel.predict(columns, weights).tolist() == expected, route

    rows, weights = columns[-1], uneven + 0.5
    model = clone(frozen).fit(X.iloc[rows], y[rows], sample_weight=weights[-len(rows) :])
    assert model.predict(X).tolist() == literal(len(columns) - 1, weights, nobody)
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_kernels_give_the_estimators_shares_and_means_to_the_last_digit(route, k, weighted, monkeypatch):
    for name, limit in ROUTES[route].items():
        monkeypatch.setattr(_finder, name, limit)
    rng = np.random.default_rng(k)
    X, y = random_table(rng, 70)
    numbers, schema = rng.normal(size=70), Schema.of(X)
    values = schema.encode(X)
    weights = np.r_[1, rng.integers(4, size=69) / 2] if weighted else None
    frozen = {"schema": schema, "scales": tuple(attribute_ranges(values, schema.n_levels))}
    columns = Columns.of([[0, *rng.permutation(69)[:size] + 1] for size in (0, 2, 9, 40)], 70)
    classifier, regressor = KNearest(k, **frozen), KNearestRegressor(k, **frozen)
    data = KernelData(values, y.astype(np.int32), y.max() + 1, schema.n_levels, values, None, weights)
    kernel = kind_of(classifier).kernel(classifier, data)
    shares = kernel.probabilities(columns)
    assert (shares.argmax(axis=1) == kernel.predict(columns)).all()
    data = KernelData(values, numbers, 0, schema.n_levels, values, None, weights)
    means = LEARNERS["knn-regressor"].kernel(regressor, data).predict(columns)
    for rows, column_shares, column_means in zip(columns, shares, means, strict=True):
        own = weights[rows] if weighted else None
        classifier.fit(X.iloc[rows], y[rows], own)
        assert (classifier.predict_proba(X) == column_shares[classifier.classes_].T).all()
        assert (column_means == regressor.fit(X.iloc[rows], numbers[rows], own).predict(X)).all()


def test_the_regressor_and_kneighbors_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    X, y, queries = minmax_scale(rng.random((50, 3))), rng.normal(size=50), rng.random((20, 3))
    ours, theirs = KNearestRegressor(4).fit(X, y), KNeighborsRegressor(4).fit(X, y)
    assert ours.predict(queries) == pytest.approx(theirs.predict(queries))
    for arguments in (), (queries,), (queries, 7):
        assert np.array(ours.kneighbors(*arguments)) == pytest.approx(np.array(theirs.kneighbors(*arguments)))
    assert (ours.kneighbors(queries, return_distance=False) == theirs.kneighbors(queries)[1]).all()


def test_neighbours_and_vote_shares_count_positions_as_fit_was_given_them():
    model = KNearest(2).fit([[0], [1], [2], [9]], [0, 1, 1, 0], sample_weight=[0, 1, 3, 1])
    assert model.kneighbors([[0]], return_distance=False).tolist() == [[1, 2]]
    assert kind_of(model).cells(model, [[0]]).toarray().tolist() == [[0, 0.25, 0.75, 0]]
    assert [part.tolist() for part in model.fitted_rows()] == [[1, 2, 3], [[1], [2], [9]], [1, 1, 0]]


def test_numbers_alone_give_the_neighbours_of_scikit_learn_even_far_from_zero():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 5)) * [1, 10, 100, 1e3, 1e4], rng.integers(3, size=200)
    scaled = minmax_scale(X)
    distances, rows = NearestNeighbors(n_neighbors=6).fit(scaled).kneighbors()
    measured, found = KNearest(6).fit(X, y).kneighbors()
    assert (found == rows).all() and measured == pytest.approx(distances, rel=1e-8)
    expected = KNeighborsClassifier(5).fit(scaled, y).predict_proba(scaled)
    assert KNearest(5).fit(X + 1e9, y).predict_proba(X + 1e9) == pytest.approx(expected)


def test_a_left_out_row_leaves_a_gap_when_rows_are_few():
    values = np.array([[0.0], [2.0]])
    space = KeySpace(heom_of(values, values, np.zeros(1, int)), values, values, left_out=np.array([0, -1]))
    keys = space.least_keys(np.arange(2), 2)
    rows, distances = rows_of_keys(keys), np.sqrt(squares_of_keys(keys))
    assert rows.tolist() == [[1, -1], [1, 0]] and distances.tolist() == [[1, np.inf], [0, 1]]


@pytest.mark.filterwarnings("ignore:.*never saw")
def test_an_unseen_level_is_as_far_as_a_missing_value():
    model = KNearest(1).fit([["a", 0.0], ["b", 1.0]], ["low", "high"])
    assert model.predict([["a", 0.9], ["new", 0.9], [None, 0.9]]).tolist() == ["low", "high", "high"]


def test_a_row_of_weight_zero_neither_votes_nor_stretches_the_scale():
    model = KNearest(1).fit([[0], [1], [100]], [0, 1, 2], sample_weight=[1, 1, 0])
    assert model.predict([[100]]).tolist() == [1] and model.scales_.tolist() == [1]


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (KNearest(0), None),
        (KNearest(scales=(1.0, 2.0)), None),
        *((KNearest(), weights) for weights in ([1], [0, 0], [1, -1], [1, np.nan])),
    ],
)
def test_bad_parameters_and_weights_are_refused(model, weights):
    with pytest.raises(IsoptError):
        model.fit([[0], [1]], [0, 1], sample_weight=weights)
