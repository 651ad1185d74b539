"""What a fitted selector offers: weights, costs, calibration, row values and saved models."""

import pickle

import numpy as np
import pyomo.environ as pyo
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.model_selection import KFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import estimator_html_repr

from isopt import DropSelector, IsoptError, SelectedClassifier, evaluate, score_columns
from isopt.classifiers import NaiveBayes
from isopt.deploy import load_model
from isopt.models import PriceOut, price_out_problem
from isopt.selection._fitted import Fitted
from tests.selection.support import blobs, by_ranks, quick, unguarded

WEIGHTS = np.random.default_rng(0).integers(0, 4, 120).astype(float)


@pytest.mark.parametrize("classifier", ["naive-bayes", "logistic", "tree", "knn"])
def test_under_weights_and_costs_a_clone_fitted_on_the_kept_rows_is_the_same_model(mixed, classifier):
    X, y = mixed
    costs = np.array([[0, 1, 1], [1, 0, 1], [5, 5, 0]])
    selector = unguarded(classifier, costs=costs, max_size=20)
    X_kept, y_kept = selector.fit_resample(X, y, sample_weight=WEIGHTS)
    predicted = clone(selector.estimator_).fit(X_kept, y_kept, sample_weight=selector.sample_weight_).predict(X)
    assert np.array_equal(predicted, selector.estimator_.predict(X))
    paid = costs[tuple(np.searchsorted(np.unique(y), labels) for labels in (y, predicted))]
    assert -selector.result_.training_score == pytest.approx(np.average(paid, weights=WEIGHTS))


def test_evaluate_weights_the_fits_and_the_test_scores(mixed):
    X, X_test, y, y_test, weights, test_weights = train_test_split(*mixed, WEIGHTS, test_size=1 / 3, random_state=0)
    predicted = NaiveBayes().fit(X, y, sample_weight=weights).predict(X_test)
    found = evaluate(unguarded(), *mixed, sample_weight=WEIGHTS, n_splits=1).to_frame()
    assert found["test_all_rows"][0] == pytest.approx(accuracy_score(y_test, predicted, sample_weight=test_weights))


def test_drop_leaves_out_rows_of_weight_zero(mixed):
    X, y = mixed
    present = np.flatnonzero(WEIGHTS)
    selector = DropSelector().fit(X, y, sample_weight=WEIGHTS)
    expected = present[DropSelector().fit(X.iloc[present], y.iloc[present]).sample_indices_]
    assert np.array_equal(selector.sample_indices_, expected)
    assert np.array_equal(selector.sample_weight_, WEIGHTS[expected])


def test_calibration_stands_apart_from_the_estimator(mixed):
    selector = unguarded("tree", max_size=15).fit(*mixed)
    corrected = selector.calibrated_.predict_proba(mixed[0])
    assert ((corrected > 0) & (corrected < 1)).all()
    assert (selector.estimator_.predict_proba(mixed[0]) == 0).any()
    assert selector.sample_weight_ is None


@pytest.mark.parametrize("classifier", ["knn", "tree", GaussianNB()], ids=str)
def test_row_values_equal_refits_where_they_are_exact(classifier):
    X, y = blobs(45, gap=0.8)
    selector = by_ranks(classifier, max_size=12, min_per_class=3).fit(X, y)
    kept = np.isin(np.arange(45), selector.sample_indices_)
    changes = score_columns(classifier, X, y, kept ^ np.eye(45, dtype=bool)) - selector.result_.search_score
    assert selector.row_values_ == pytest.approx(np.where(kept, -changes, changes), abs=1e-5)


def test_lazy_attributes_outlive_a_pickle_and_an_edit_of_the_table():
    X, y = blobs()
    X = X.to_numpy(copy=True)
    expected = unguarded("knn", max_size=9).fit(X.copy(), y)
    selector = clone(expected).fit(X, y)
    X[:] = 0
    stored = pickle.dumps(selector)
    assert len(stored) < 10 * X.nbytes
    assert np.array_equal(pickle.loads(stored).row_values_, expected.row_values_)
    with pytest.raises(NotFittedError):
        _ = clone(selector).calibrated_


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frames_go_through_the_guard_and_the_studies_as_pandas_does(library):
    X, y = blobs()
    other = getattr(pytest.importorskip(library), "DataFrame" if library == "polars" else "table")(X.to_dict("list"))
    selector = quick("knn", cv=KFold(2), max_size=9)
    expected = clone(selector).fit(X, y)
    assert selector.fit(other, y).result_.guard == expected.result_.guard
    assert np.array_equal(selector.row_values_, expected.row_values_)
    selector.set_params(guard=False)
    assert evaluate(selector, other, y).change == evaluate(selector, X, y).change


def test_showing_a_selector_in_a_notebook_computes_nothing(monkeypatch):
    model = SelectedClassifier(unguarded()).fit(*blobs())
    monkeypatch.setattr(Fitted, "data", property(lambda self: pytest.fail("the table was read")))
    assert all("ColumnGenerationSelector" in estimator_html_repr(shown) for shown in (model, model.selector_))


def test_a_new_fit_forgets_the_lazy_attributes():
    selector = unguarded("knn")
    assert [len(selector.fit(*blobs(n_rows)).row_values_) for n_rows in (30, 45)] == [30, 45]


@pytest.mark.parametrize(
    "model", [unguarded("tree"), SelectedClassifier(unguarded()), SelectedClassifier(DropSelector())]
)
def test_a_saved_model_predicts_as_the_selectors(mixed, tmp_path, model):
    X, y = mixed
    model.fit(X, y).save_model(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(X), model.estimator_.predict(X))
    assert loaded.predict_proba(X) == pytest.approx(model.calibrated_.predict_proba(X))
    assert loaded.target_ == "fruit"


def test_a_users_estimator_gets_a_pointer_to_how_to_store_it(tmp_path):
    with pytest.raises(IsoptError, match="joblib"):
        by_ranks(GaussianNB()).fit(*blobs()).save_model(tmp_path / "model.json")


def test_a_constraint_that_forbids_a_class_binds_and_costs_that_class():
    X, y = blobs(gap=20)
    model = price_out_problem().model
    model.banned = pyo.Constraint(rule=lambda m: sum(m.a[i] for i in m.instances if i % 3 == 0) <= 0)
    model.roomy = pyo.Constraint(rule=lambda m: sum(m.a[i] for i in m.instances) <= 50)
    selector = unguarded("knn", score_on="training", price_out=PriceOut(model), min_per_class=0, max_size=9).fit(X, y)
    assert selector.result_.binding_constraints == ("banned",)
    assert selector.constraint_costs_["cost"].to_dict() == pytest.approx({"banned": 1 / 3, "roomy": 0})
    assert unguarded().fit(X, y).constraint_costs_.empty
