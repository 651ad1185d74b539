from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from isopt import ColumnGenerationSelector, IsoptError, score_columns
from isopt.classifiers import NaiveBayes
from isopt.data._encoding import Schema, take_rows
from isopt.data._frames import like, to_pandas
from isopt.data._splits import folds
from isopt.data._training import TrainingSet

pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

QUICK = {"guard": False, "max_rounds": 2, "max_size": 12, "random_state": 0}
KINDS = pytest.mark.parametrize("kind", [pl.DataFrame, pa.table], ids=["polars", "arrow"])


def cells():
    rng = np.random.default_rng(0)
    return {
        "size": (rng.normal(size=60) + np.arange(60) % 2).tolist(),
        "depth": [None, *rng.normal(size=59).tolist()],
        "count": [*range(59), None],
        "glaze": ["matt", "gloss", None] * 20,
        "fired": [True, False, None, True] * 15,
    }


LABELS = ["gas", "wood"] * 30


@KINDS
def test_a_foreign_frame_keeps_the_rows_that_pandas_does_and_comes_back_as_it_was(kind):
    X, facts = kind(cells()), kind({"y": LABELS, "group": np.arange(60) // 2})
    selector = ColumnGenerationSelector(**QUICK)
    expected = selector.fit(pd.DataFrame(cells()).astype({"count": "Int64"}), LABELS, groups=np.arange(60) // 2)
    expected = expected.sample_indices_.tolist()
    kept, labels = selector.fit_resample(X, facts["y"], groups=facts["group"], row_data=facts)
    assert selector.sample_indices_.tolist() == expected
    assert (type(kept), kept.schema, type(labels)) == (type(X), X.schema, type(facts["y"]))
    assert to_pandas(kept)["size"].tolist() == [cells()["size"][row] for row in expected]
    assert selector.estimator_.schema_.names == tuple(cells())


@KINDS
def test_a_date_is_refused_by_its_columns_name(kind):
    with pytest.raises(IsoptError, match="'day' holds date"):
        NaiveBayes().fit(kind({"day": [date(2020, 1, 1 + i % 9) for i in range(60)]}), LABELS)


def test_a_users_estimator_gets_its_own_kind_of_frame_for_synthetic_rows_too():
    seen = set()

    class Watching(LogisticRegression):
        def predict(self, X):
            seen.add((type(X), len(X) > 60))
            return super().predict(X)

    ColumnGenerationSelector(Watching(), **QUICK).fit(pl.DataFrame(cells()).select("size"), LABELS)
    assert {kind for kind, _ in seen} == {pl.DataFrame} and (pl.DataFrame, True) in seen
    by_name = make_pipeline(make_column_transformer(("passthrough", ["size"])), LogisticRegression())
    assert score_columns(by_name, pl.DataFrame(cells()), LABELS, [range(20)])[0] > 0.5


def test_rows_go_back_into_the_types_that_they_came_from():
    price = [Decimal("1.25"), None, Decimal("3.50")] * 20
    frame = pl.DataFrame(cells() | {"price": price}).with_columns(
        pl.col("glaze").cast(pl.Enum(["matt", "gloss"])), pl.col("size").cast(pl.Float32), blank=None
    )
    table = pa.table(cells() | {"price": price, "shelf": pa.array([10, 20] * 30).dictionary_encode()})
    rows = np.arange(60)[::-3]
    for X in (frame, table):
        assert like(X, to_pandas(X).iloc[rows]).equals(take_rows(X, rows))
    assert Schema.of(table).levels[-2:] == (None, (10, 20))


def test_a_lazy_frame_is_refused_for_what_it_is():
    with pytest.raises(IsoptError, match="collect"):
        TrainingSet.of(pl.LazyFrame(cells()), LABELS)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("family", [sparse.coo_array, sparse.coo_matrix])
def test_any_sparse_kind_scores_as_its_dense_copy_does(family, layout):
    rng = np.random.default_rng(0)
    X = family((np.ones(150), (rng.integers(60, size=150), rng.integers(5, size=150)))).asformat(layout)
    for learner in ("knn", DecisionTreeClassifier()):
        assert score_columns(learner, X, LABELS, [range(30)]) == score_columns(
            learner, X.toarray(), LABELS, [range(30)]
        )
    assert type(take_rows(X, np.arange(5))) is type(X)


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.eye(3)[[0, 1, 2, 0]], "one-hot"),
        (pd.get_dummies(list("abca")), "one-hot"),
        ([[1, 1], [0, 1], [0, 0], [1, 0]], "multi-label"),
        (pd.DataFrame({"a": list("abab"), "b": range(4)}), "2 columns"),
        (pl.DataFrame({"a": range(4), "b": range(4)}), "2 columns"),
        (pd.Series([[2], [2, 5], [5], [2]]), "multi-label"),
        ([(2,), (2, 5), (5,), (2,)], "multi-label"),
        (pd.Series([(2,), (2, 5), (5,), (2,)]), "multi-label"),
        (np.ma.masked_array([0, 1, 0, 1], [0, 0, 0, 1]), "missing"),
        ([np.ones((2, 2)), np.ones((2, 3))] * 2, "unequal shapes"),
        ([{1}, {2}, {1}, {2}], "multi-label"),
        (pl.Series([[2], [2, 5], [5], [2]]), "multi-label"),
        (np.zeros((4, 2, 2)), "3 dimensions"),
        ([[0, 1, 0, 1]], "one row"),
        (sparse.csr_array(np.eye(4)), "sparse"),
        ("kiln", "single value 'kiln'"),
        (dict.fromkeys(range(4)), "is a dict"),
        (iter(range(4)), "iterator"),
        (np.array([1j, 2, 1, 2]), "complex"),
        ([0, 1, np.inf, 1], "infinite"),
        (pd.array([0, 1, None, 1]), "missing"),
        ([0, 1, pd.NA, 1], "missing"),
        ([0, 1, 0], "y has 3"),
        ([], "y has 0"),
    ],
)
def test_a_target_of_the_wrong_shape_is_named_for_what_it_is(y, message, numeric):
    with pytest.raises(IsoptError, match=message):
        TrainingSet.of(np.eye(4), y, numeric=numeric)


@pytest.mark.parametrize(("y", "message"), [(list("abab"), "text"), (pd.date_range("2020", periods=4), "dates")])
def test_a_regressors_target_must_be_numbers(y, message):
    with pytest.raises(IsoptError, match=message):
        TrainingSet.of(np.eye(4), y, numeric=True)


@pytest.mark.parametrize("as_array", [False, True])
def test_a_nominal_column_stays_nominal_in_a_part_where_it_is_blank(as_array):
    X = pd.DataFrame({"note": pd.Series([None, None, None, "cracked"], dtype=object), "size": range(4)})
    part = TrainingSet.of(X.to_numpy() if as_array else X, [0, 1, 0, 1]).take(np.arange(3))
    assert part.schema.n_levels.tolist() == [1, 0]


def test_folds_of_numbers_share_their_spread_whatever_their_units():
    y = np.random.default_rng(0).lognormal(size=300)
    splits, rescaled = (folds(numbers, None, 3, np.random.default_rng(0)) for numbers in (y, 1e6 * y + 3))
    assert [np.count_nonzero(y[held_out] > np.quantile(y, 0.9)) for _, held_out in splits] == [10, 10, 10]
    assert np.array_equal(splits[0][0], rescaled[0][0])


def test_a_constant_target_is_refused_even_if_rows_of_no_weight_differ():
    with pytest.raises(IsoptError, match="constant"):
        TrainingSet.of(np.eye(3), [2.5, 2.5, 7], sample_weight=[1, 1, 0], numeric=True).require_two_classes()


@pytest.mark.parametrize(
    ("X", "message"), [([[1, 2], [1]] * 2, "differ in length"), (sparse.coo_array(np.arange(4)), "rows and")]
)
def test_a_table_that_is_no_rectangle_is_refused(X, message):
    with pytest.raises(IsoptError, match=message):
        TrainingSet.of(X, [0, 1, 0, 1])
