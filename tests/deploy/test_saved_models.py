import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.validation import check_is_fitted

from isopt import IsoptError
from isopt.classifiers import KNearest
from isopt.deploy import explain, load_model
from tests.deploy.models import CLASSIFIERS, COSTS, LEARNERS, make_model

STORED = Path(__file__).parents[1] / "stored"


def reloaded(model, folder):
    model.save_model(folder / "model.json")
    return load_model(folder / "model.json")


@pytest.mark.parametrize("weights", [None, np.arange(120) % 4 / 2], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("learner", "costs"),
    [
        *((name, None) for name in LEARNERS),
        *((name, COSTS) for name in CLASSIFIERS),
        (KNearest(1, distance="nan-heom"), None),
    ],
)
def test_a_loaded_model_predicts_and_explains_exactly_as_the_saved_one(mixed, tmp_path, learner, costs, weights):
    X, y = mixed
    model = make_model(learner, X, y, costs, weights)
    loaded = reloaded(model, tmp_path)
    check_is_fitted(loaded)
    assert np.array_equal(loaded.predict(X), model.estimator_.predict(X))
    if is_classifier(model.estimator_):
        assert is_classifier(loaded)
        assert np.array_equal(loaded.predict_proba(X), model.calibrated_.predict_proba(X))
        assert np.array_equal(loaded.calibrated_.predict(X), model.calibrated_.predict(X))
    pd.testing.assert_frame_equal(explain(loaded, X), explain(model, X))


def test_a_loaded_model_knows_its_rows_and_how_they_were_read(mixed, tmp_path):
    X, y = mixed
    reading = {"delimiter": ";", "missing": ["?"]}
    loaded = reloaded(make_model("tree", X, y, reading=reading, row_ids=range(500, 620), target="fruit"), tmp_path)
    assert loaded.reading_ == reading
    assert loaded.kept_targets_.to_dict() == dict(zip(range(500, 620, 3), y[::3], strict=True))
    assert loaded.kept_rows_["weight"].tolist() == X["weight"][::3].tolist()
    assert loaded.kept_rows_["ripe"].tolist() == X["ripe"][::3].tolist()
    assert np.array_equal(pickle.loads(pickle.dumps(clone(loaded))).predict(X), loaded.predict(X))


@pytest.mark.parametrize(
    "pair",
    [
        [False, True],
        [1, 2],
        [1.0, 2.0],
        ["1", "2"],
        [b"a", b"b"],
        [2**60 + 1, 2**60 + 2],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        [pd.Interval(0.0, 1.5), pd.Interval(1.5, np.inf)],
    ],
    ids=repr,
)
def test_labels_and_levels_keep_their_types(tmp_path, pair):
    X = pd.DataFrame({"level": pd.Categorical(pair * 20)})
    y = pd.Series(["low", "high"] * 20 if isinstance(pair[0], pd.Interval) else pair * 20)
    model = make_model("naive-bayes", X, y)
    loaded = reloaded(model, tmp_path)
    assert loaded.predict(X).tolist() == y.tolist()
    assert loaded.predict(X).dtype == model.predict(X).dtype
    assert list(map(type, loaded.schema_.levels[0])) == list(map(type, pair))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_a_model_of_a_table_without_names_takes_such_tables(tmp_path, kind):
    X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
    model = make_model("knn", kind(X), X[:, 0] > 0)
    loaded = reloaded(model, tmp_path)
    assert np.array_equal(loaded.predict_proba(kind(X)), model.calibrated_.predict_proba(kind(X)))
    assert explain(loaded, kind(X))["prediction"].tolist() == model.predict(kind(X)).tolist()


def test_columns_are_taken_by_name_and_a_missing_one_is_named(mixed):
    X, y = mixed
    model = make_model("logistic", X, y)
    assert np.array_equal(model.predict(X.iloc[:, ::-1].assign(note="x")), model.predict(X))
    assert model.predict(X.iloc[7]).tolist() == [model.predict(X)[7]]
    with pytest.raises(IsoptError, match="lacks the column 'colour'"):
        model.predict(X.drop(columns="colour"))


def test_flags_name_unseen_levels_values_out_of_range_and_missing_values():
    X = pd.DataFrame({"age": [20, 70, 30, 40] * 5, "owner": ["yes", "no"] * 10})
    model = make_model("logistic", X, [0, 1] * 10, rows=np.array([2, 3]))
    flags = model.flags(pd.DataFrame({"age": [70, 71, np.nan], "owner": ["no", "Yes", None]}, index=[7, 8, 9]))
    assert flags.loc[7].tolist() == ["", "", "", ""]
    words = "age 71 is outside the training range of 20 to 70; owner has the unseen level 'Yes'"
    assert flags.loc[8].tolist() == ["owner", "age", "", words]
    assert flags.loc[9].tolist() == ["", "", "age, owner", "age is missing; owner is missing"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace('"C": 1.0', '"C": 2.0'), "changed after it was saved"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 99'), "upgrade isopt"),
        (lambda text: "[]", "not an isopt model"),
    ],
)
def test_a_truncated_edited_or_later_file_is_refused(mixed, tmp_path, change, cause):
    path = tmp_path / "model.json"
    make_model("logistic", *mixed).save_model(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(IsoptError, match=cause):
        load_model(path)


def test_a_model_that_its_rows_do_not_reproduce_is_refused(mixed, tmp_path):
    model = make_model("logistic", *mixed)
    model.estimator_.set_params(C=0.001)
    with pytest.raises(IsoptError, match="does not predict as it did"):
        reloaded(model, tmp_path)


def test_a_users_own_estimator_gets_a_pointer():
    with pytest.raises(IsoptError, match=r"not GaussianNB.*joblib"):
        make_model(GaussianNB(), np.arange(30.0)[:, None], [0, 1] * 15)


@pytest.mark.parametrize("version", ["model-1", "model-2"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_files_of_each_version_predict_as_when_they_were_written(learner, version):
    cases = json.loads((STORED / version / "expected.json").read_text())
    X = pd.DataFrame(cases["rows"])
    model = load_model(STORED / version / f"{learner}.json")
    assert model.predict(X).tolist() == pytest.approx(cases[learner]["predictions"])
    if is_classifier(model):
        assert model.predict_proba(X) == pytest.approx(np.array(cases[learner]["probabilities"]), abs=1e-5)


@pytest.mark.parametrize("trained", [[2021, 2022], ["2021", "2022"]])
@pytest.mark.parametrize("kind", [int, str, " {}".format])
def test_numbers_as_column_names_are_names(tmp_path, trained, kind):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=trained)
    model = reloaded(make_model("linear", X, X.iloc[:, 0]), tmp_path)
    assert np.array_equal(model.predict(X.iloc[:, ::-1].rename(columns=kind)), model.predict(X))
    with pytest.raises(IsoptError, match="lacks the column '2021'"):
        model.predict(X.set_axis([kind(2022), kind(2023)], axis=1))


def test_the_training_files_markers_are_missing_in_python_too(mixed):
    X, y = mixed
    model = make_model("logistic", X, y, reading={"missing": ["-999", "?"]})
    marked = X.fillna({"length": -999, "colour": "?"})
    pd.testing.assert_frame_equal(explain(model, marked), explain(model, X))
    assert (marked["length"] == -999).any()


@pytest.mark.parametrize("learner", CLASSIFIERS)
def test_a_model_that_is_not_recalibrated_keeps_its_own_probabilities(mixed, tmp_path, learner):
    X, y = mixed
    model = reloaded(make_model(learner, X, y, weights=np.arange(120) + 1, recalibrate=False), tmp_path)
    assert model.predict_proba(X) == pytest.approx(model.estimator_.predict_proba(X), abs=1e-8)
    assert explain(model, X)["explanation"].str.contains("not calibrated").all()


def test_a_single_precision_tree_of_version_1_opens_with_a_warning_and_reads_both_precisions_alike():
    with pytest.warns(UserWarning, match="single precision"):
        model = load_model(STORED / "model-1-corrected" / "float32-tree.json")
    X = pd.DataFrame({"dose": [0.1, 0.7, 0.9, 1.1]})
    for rows in (X, X.astype("float32"), X.astype("float32").astype(float)):
        assert model.predict(rows).tolist() == [False, False, True, True]
        assert not model.flags(rows)["out_of_range"].any()


@pytest.mark.parametrize("learner", [*CLASSIFIERS, "linear"])
def test_a_model_of_version_1_that_learnt_from_rounding_opens_with_a_warning_and_ignores_it(tmp_path, learner):
    with pytest.warns(UserWarning, match="'total', which is constant but for rounding"):
        model = load_model(STORED / "model-1-corrected" / f"rounding-{learner}.json")
    X = pd.DataFrame({"total": 1.0, "load": [0.1, 0.9]})
    assert model.predict(X.assign(total=0.9999)).tolist() == model.predict(X).tolist()
    assert model.predict(X)[0] < model.predict(X)[1] or learner == "tree"
    pd.testing.assert_frame_equal(explain(reloaded(model, tmp_path), X), explain(model, X))
