import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale

from isopt.classifiers import LEARNERS, KernelData, KNearest, distance_matrix, distance_named
from isopt.classifiers.nearest import _finder, _space
from isopt.core._errors import IsoptError
from isopt.data._columns import Columns
from isopt.data._encoding import Schema
from tests.classifiers.literal_neighbors import random_table, squared_distances


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [5, 100])
def test_euclidean_and_cosine_neighbours_are_those_of_scikit_learn(distance, width):
    rng = np.random.default_rng(0)
    X, queries = np.split(rng.normal(size=(1200, width)) * rng.random(width) + 0.3, [1100])
    expected = NearestNeighbors(n_neighbors=4, metric=distance).fit(X).kneighbors(queries)
    found = KNearest(4, distance=distance).fit(X, np.arange(1100) % 2).kneighbors(queries)
    assert (found[1] == expected[1]).all() and found[0] == pytest.approx(expected[0], rel=1e-7)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_the_matrix_is_that_of_scikit_learn_with_a_row_of_zeros_too(distance):
    X = np.random.default_rng(0).normal(size=(40, 6))
    X[3] = 0
    expected = pairwise_distances(X, X.copy(), metric=distance)
    assert distance_matrix(X, np.zeros(6, int), distance) == pytest.approx(expected, abs=1e-7)


def test_the_heom_matrix_follows_the_definition():
    X, _ = random_table(np.random.default_rng(0), 45)
    schema = Schema.of(X)
    expected = np.array(squared_distances(X), dtype=float)
    assert distance_matrix(schema.encode(X), schema.n_levels) ** 2 == pytest.approx(expected)


def test_nan_heom_is_scikit_learns_nan_euclidean_on_scaled_numbers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 5)) * [1, 2, 3, 4, 5]
    X[:, 1:][rng.random((40, 4)) < 0.3] = np.nan
    expected = pairwise_distances(minmax_scale(X), metric="nan_euclidean")
    assert distance_matrix(X, np.zeros(5, int), "nan-heom") == pytest.approx(expected, abs=1e-7)


def test_nan_heom_skips_a_missing_level_and_puts_rows_that_share_nothing_farthest():
    X = pd.DataFrame({"level": ["a", "c", None, "b"], "number": [0.0, 1.0, 0.5, np.nan]})
    schema = Schema.of(X)
    squares = distance_matrix(schema.encode(X), schema.n_levels, "nan-heom") ** 2
    assert squares == pytest.approx(np.array([[0, 2, 0.5, 2], [2, 0, 0.5, 2], [0.5, 0.5, 0, 2], [2, 2, 2, 0]]))


@pytest.mark.parametrize("distance", ["heom", "euclidean", "cosine"])
@pytest.mark.parametrize("table", ["fractions", "ties", "far from zero", "near copies", "huge", "tiny"])
def test_matrix_products_give_the_very_keys_of_the_plain_sums(distance, table, monkeypatch):
    rng = np.random.default_rng(0)
    X = {
        "fractions": rng.random((150, 40)),
        "ties": rng.integers(2, size=(150, 40)) / 10,
        "far from zero": rng.random((150, 40)) + 1e9 * (rng.random((150, 1)) < 0.5),
        "near copies": rng.random((5, 40)).repeat(30, axis=0) + 1e-9 * rng.random((150, 40)),
        "huge": rng.random((150, 40)) * 10.0 ** rng.integers(-200, 200, (150, 1)),
        "tiny": rng.random((150, 40)) * 1e-22,
    }[table]

    def all_routes():
        between = _space.KeySpace(*distance_named(distance).prepare(X, X[:70], np.zeros(40, int)), np.arange(70) - 1)
        [(_, lines)] = between.sorted_keys(150)
        return np.hstack([between.keys(np.arange(150))[:, :70].T, between.least_keys(np.arange(90), 5), lines[:, :150]])

    by_products = all_routes()
    monkeypatch.setattr(_space, "_WIDE", 1000)
    assert (by_products == all_routes()).all()


@pytest.mark.parametrize("distance", ["nan-heom", "euclidean", "cosine"])
@pytest.mark.parametrize("limits", [(), ("_MAX_RANKS",), ("_MAX_RANKS", "_MAX_LISTED")])
def test_the_kernel_predicts_as_the_estimator_under_every_distance(distance, limits, monkeypatch):
    monkeypatch.setattr(_finder, "_ORDERING_COST", -np.inf)
    for name in ("_NEGLIGIBLE", *limits):
        monkeypatch.setattr(_finder, name, 0)
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(80, 40)) / 7, np.arange(80, dtype=np.int32) % 3
    if distance == "nan-heom":
        X[40:][rng.random((40, 40)) < 0.2] = np.nan
    model = KNearest(distance=distance)
    model.set_params(**LEARNERS["knn"].from_whole_table(model, Schema.of(X), X))
    columns = Columns.of([range(3), range(30), range(20, 80)], 80)
    found = LEARNERS["knn"].kernel(model, KernelData(X, y, 3, np.zeros(40, int), X)).probabilities(columns)
    for rows, shares in zip(columns, found, strict=True):
        assert (model.fit(X[rows], y[rows]).predict_proba(X) == shares.T).all()


@pytest.mark.parametrize(
    ("distance", "column", "message"),
    [
        ("manhattan", [1.0, 2.0], "distance"),
        ("cosine", ["a", "b"], "'size' is nominal"),
        ("euclidean", [1.0, np.nan], "'size' has a missing value"),
    ],
)
def test_what_a_distance_cannot_measure_is_refused_by_name(distance, column, message):
    with pytest.raises(IsoptError, match=message):
        KNearest(distance=distance).fit(pd.DataFrame({"age": [1, 2], "size": column}), [0, 1])
