import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

from isopt import IsoptError, load_model
from isopt.classifiers import C45Tree, KNearest, KNearestRegressor
from tests.deploy.models import CLASSIFIERS, COSTS, LEARNERS, make_model


def in_database(model, X, dialect, table="new rows"):
    X = X.reset_index(drop=True).assign(place=range(len(X)))
    query = model.to_sql(table, dialect=dialect)
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as database:
            X.to_sql(table, database, index=False)
            found = pd.read_sql(query, database)
    else:
        with duckdb.connect(config={"threads": 1}) as database:
            database.from_df(X).create_view("frame")
            database.execute(f"CREATE TABLE {sqlglot.exp.to_identifier(table, quoted=True)} AS FROM frame")
            found = database.execute(query).df()
    assert list(found)[: X.shape[1]] == list(X) and found["place"].tolist() == X["place"].tolist()
    return found.iloc[:, X.shape[1] :]


def check(model, X, table="new rows"):
    for dialect in ("sqlite", "duckdb"):
        found = in_database(model, X, dialect, table)
        if hasattr(model, "classes_"):
            assert list(found) == ["prediction", *(f"probability_{label}" for label in model.classes_)]
            assert found["prediction"].tolist() == model.predict(X).tolist()
            np.testing.assert_allclose(found.iloc[:, 1:], model.predict_proba(X), atol=1e-8)
        else:
            assert list(found) == ["prediction"]
            np.testing.assert_allclose(found["prediction"], model.predict(X))


pytestmark = pytest.mark.filterwarnings("ignore::isopt.classifiers.UnseenLevelWarning")


@pytest.fixture
def strange(mixed):
    """The training rows, then a copy, a blank row, a far one, an unseen level and a padded one."""
    X = mixed[0].reset_index(drop=True).astype({"ripe": "boolean"})
    X = pd.concat([X, X[:1], X[:0].reindex([0]), X[:1].assign(length=1e4), X[1:3].assign(colour=["Red", " red "])])
    return X.reset_index(drop=True)


@pytest.mark.parametrize(
    ("learner", "costs"),
    [
        *((name, None) for name in LEARNERS),
        *((name, COSTS) for name in CLASSIFIERS),
        (KNearest(4, distance="nan-heom"), None),
    ],
)
def test_the_query_predicts_as_the_model_does(mixed, strange, learner, costs):
    check(make_model(learner, *mixed, costs, weights=None if costs is None else np.arange(120) % 4 / 2), strange)


@pytest.mark.parametrize("learner", CLASSIFIERS)
def test_calibrated_decisions_and_a_class_with_no_kept_row(mixed, strange, learner):
    rows = np.flatnonzero(mixed[1] != "pear")[::2]
    check(make_model(learner, *mixed, COSTS, rows=rows).with_calibrated_decisions(), strange)


@pytest.mark.parametrize("learner", [KNearest(2), KNearestRegressor(distance="euclidean"), KNearest(distance="cosine")])
def test_ties_in_distance_and_in_the_vote_fall_as_in_the_model(learner):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(-3, 4, size=(150, 3)) / 10, columns=list("abc"))
    check(make_model(learner, X, rng.integers(3, size=150)), X)


@pytest.mark.parametrize("learner", ["tree", "naive-bayes"])
def test_names_and_levels_stay_text(learner):
    levels = ["it's", 'a "b"', "x'); DROP TABLE t; --", "back\\", "/* 5% */"]
    X = pd.DataFrame({'say "x"; --': levels * 12, "id": ["007", "8", "1.10"] * 20, "select": np.arange(60) % 7})
    check(make_model(learner, X, ["o'k", 'n"o', "o'k", "\\", "o'k"] * 12, rows=np.arange(50)), X, table='a.b"; --')


def test_codes_match_as_numbers_or_text_and_markers_are_missing():
    X = pd.DataFrame({"ward": ["1", "2", "03"] * 20, "age": np.arange(60.0)})
    model = make_model("logistic", X, [True, False, True] * 20, rows=np.arange(20), reading={"missing": ["-999"]})
    check(model, X.assign(ward=[1, 2.0, 3, np.nan] * 15, age=[-999, 5] * 30))


def test_a_tree_of_many_leaves_and_one_of_a_single_leaf():
    X = pd.DataFrame({"town": [f"t{number % 90}" for number in range(180)]})
    y = np.arange(180) % 2
    check(make_model(C45Tree(prune=False), X, y, rows=np.arange(180)), X[:9])
    check(make_model("tree", X, y, rows=np.arange(3)), X[:9])


@pytest.mark.parametrize("learner", LEARNERS)
def test_only_the_neighbours_query_holds_a_kept_rows_values_and_other_dialects_parse(mixed, learner):
    model = make_model(learner, *mixed)
    query = model.to_sql("t", dialect="postgres")
    shown = [repr(value) in query for value in model.kept_rows_["weight"]]
    assert all(shown) if "knn" in learner else sum(shown) < len(shown) / 4  # A tree's thresholds are such values.
    assert isinstance(sqlglot.parse_one(query, read="postgres"), sqlglot.exp.Select)


def test_a_file_of_version_1_is_exported_and_an_unknown_dialect_is_named(strange):
    model = load_model(Path(__file__).parents[1] / "stored" / "model-1" / "tree.json")
    check(model, strange)
    with pytest.raises(IsoptError, match="did you mean 'postgres'"):
        model.to_sql("t", dialect="postgresql")
