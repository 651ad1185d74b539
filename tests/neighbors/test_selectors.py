from itertools import islice

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import EditedNearestNeighbours
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import minmax_scale

from isopt.classifiers import KNearest
from isopt.core._errors import IsoptError
from isopt.neighbors import DropSelector, EditedNeighborsSelector, _drop
from tests.classifiers.literal_neighbors import orderings, random_table, squared_distances, vote

pytestmark = pytest.mark.filterwarnings("ignore:.*kept no row")
VARIANTS = ["ENN", 1, 2, 3, 4, 5]


def selector(variant, k=3):
    return EditedNeighborsSelector(k) if variant == "ENN" else DropSelector(variant, k)


def literal_selection(distances, y, variant, k):
    """The definitions, with every neighbourhood found afresh."""
    everyone, order = range(len(y)), orderings(distances)
    kept = set(everyone)

    def neighbours(row, without=None):
        return list(islice((other for other in order[row] if other in kept and other not in (row, without)), k))

    def right(row, without=None):
        return vote(neighbours(row, without), y) == y[row]

    def visit(row):
        associates = [other for other in (kept if variant == 1 else everyone) if row in neighbours(other)]
        if len(kept) > 1 and sum(right(other, row) - 1 * right(other) for other in associates) >= 0:
            kept.remove(row)

    def enemy_distance(row):
        return min((distances[row, other] for other in kept if y[other] != y[row]), default=np.inf)

    def sweep(sign):
        before = len(kept)
        for row in sorted(kept, key=lambda row: (sign * enemy_distance(row), row)):
            visit(row)
        return len(kept) < before

    if variant in ("ENN", 3):
        kept = {row for row in everyone if right(row)} or {len(y) - 1}
    for row in everyone:
        if variant == 1 or (variant == 4 and not right(row)):
            visit(row)
    if variant in (2, 3, 4):
        sweep(-1)
    if variant == 5:
        sweep(+1)
        while sweep(-1):
            pass
    return sorted(kept)


@pytest.mark.parametrize("seed", range(60))
def test_every_variant_equals_its_literal_definition(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, y = random_table(rng, [rng.integers(1, 9), rng.integers(9, 40), rng.integers(40, 80)][seed % 3])
    distances, k = squared_distances(X), rng.choice([1, 2, 3, 3, 5, 9])
    if seed % 2:  # search again at almost every removal
        monkeypatch.setattr(_drop, "_SPARE_NEIGHBOURS", 1)
    for variant in VARIANTS:
        expected = literal_selection(distances, y, variant, k)
        assert selector(variant, k).fit(X, y).sample_indices_.tolist() == expected, variant


def test_editing_agrees_with_imbalanced_learn():
    rng = np.random.default_rng(0)
    X = minmax_scale(rng.normal(size=(300, 4)))
    y = X[:, 0] + rng.normal(0, 0.1, 300) > 0.5
    peer = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode")
    peer.fit_resample(X, y.astype(int))
    assert EditedNeighborsSelector().fit(X, y).sample_indices_.tolist() == sorted(peer.sample_indices_)


def test_a_bag_uses_its_own_rows_and_attributes_and_the_whole_ranges():
    rng = np.random.default_rng(0)
    values, labels = rng.integers(20, size=(60, 3)).astype(float), rng.integers(2, size=60)
    values[0, 0], rows = 100, np.arange(1, 60, 2)
    distances = squared_distances(pd.DataFrame(values[:, [0, 2]]))[np.ix_(rows, rows)]
    kept = _drop.select_rows(values, labels, np.zeros(3, int), 5, 3, rows=rows[::-1], attributes=[2, 0])
    assert kept.tolist() == rows[literal_selection(distances, labels[rows], 5, 3)].tolist()


@pytest.mark.parametrize("variant", VARIANTS)
def test_duplicate_rows_and_tables_smaller_than_k_keep_something(variant):
    for y in [0], [0, 1], [0] * 70, [0, 1] * 35:
        expected = literal_selection(np.zeros((len(y), len(y))), y, variant, 7)
        assert selector(variant, 7).fit(np.ones((len(y), 2)), y).sample_indices_.tolist() == expected != []


def test_the_kept_rows_come_back_as_the_same_kind_of_object(mixed):
    X, y = mixed
    drop = DropSelector()
    X_kept, y_kept = drop.fit_resample(X, y)
    pd.testing.assert_frame_equal(X_kept, X.iloc[drop.sample_indices_])
    pd.testing.assert_series_equal(y_kept, y.iloc[drop.sample_indices_])
    X_kept, y_kept = drop.fit_resample(sparse.csc_array(X[["weight"]]), y.tolist())
    assert X_kept.format == "csc" and y_kept == y.iloc[drop.sample_indices_].tolist()


def test_a_pipeline_learns_from_the_kept_rows(mixed):
    assert cross_val_score(make_pipeline(DropSelector(), KNearest()), *mixed, cv=3).mean() > 0.6


def test_a_class_that_disappears_is_named():
    with pytest.warns(UserWarning, match="kept no row.*'rare'"):
        EditedNeighborsSelector().fit(np.arange(7.0)[:, None], ["common"] * 6 + ["rare"])


@pytest.mark.parametrize("faulty", [DropSelector(0), DropSelector("3"), DropSelector(3, 0), selector("ENN", 1.5)])
def test_bad_parameters_are_refused(faulty, mixed):
    with pytest.raises(IsoptError):
        faulty.fit(*mixed)
