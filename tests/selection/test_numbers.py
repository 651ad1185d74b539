import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

from isopt import (
    ColumnGenerationSelector,
    IsoptError,
    RepresentativeSelector,
    SelectedRegressor,
    SelectionResult,
    evaluate,
    tune,
)
from isopt.classifiers import Linear
from tests.selection.support import by_ranks, quick, unguarded

_RNG = np.random.default_rng(0)
X = pd.DataFrame(_RNG.normal(size=(120, 3)), columns=list("abc"))
Y = 2 * X["a"] - X["b"] + _RNG.normal(0, 0.5, 120)


@pytest.mark.parametrize("regressor", ["linear", "knn-regressor", Ridge()], ids=str)
def test_a_clone_fitted_on_the_kept_rows_is_the_same_model(regressor):
    selector = (unguarded if isinstance(regressor, str) else by_ranks)(regressor, max_size=12)
    predicted = clone(selector.fit(X, Y).estimator_).fit(*selector.fit_resample(X, Y)).predict(X)
    assert np.array_equal(predicted, selector.estimator_.predict(X))
    assert selector.result_.training_score == pytest.approx(-root_mean_squared_error(Y, predicted))
    assert not hasattr(selector, "calibrated_")


def test_the_guard_and_the_verdict_speak_in_the_targets_units():
    result = quick("linear", cv=KFold(3), max_size=12).fit(X, Y).result_
    error = root_mean_squared_error(Y, cross_val_predict(Linear(), X, Y, cv=KFold(3)))
    assert result.guard.all_rows_score == pytest.approx(-error)
    assert f" {error:.4g} " in result.summary()
    assert "held-out RMSE" in result.verdict()
    assert SelectionResult.from_json(result.to_json()).summary() == result.summary()


@pytest.mark.parametrize("regressor", ["linear", "knn-regressor"])
def test_the_targets_units_change_no_kept_row(regressor):
    selector = ColumnGenerationSelector(regressor, random_state=0)
    kept = [selector.fit(X, y).sample_indices_.tolist() for y in (Y, 1.8e6 * Y + 32, 1e-7 * Y)]
    assert kept[0] == kept[1] == kept[2]
    assert len(kept[0]) < 120


def test_a_whole_number_is_a_number_to_a_regressor():
    predicted = unguarded("linear", max_size=12).fit(X, Y.round().astype(int)).estimator_.predict(X)
    assert (predicted != predicted.round()).any()


def test_one_huge_outlier_is_left_out_and_named():
    selector = ColumnGenerationSelector("linear", random_state=0).fit(X, Y.mask(Y.index == 7, 1e6))
    assert 7 not in selector.sample_indices_
    assert root_mean_squared_error(Y, selector.estimator_.predict(X)) < Y.std() / 3
    assert "row at position 7 " in SelectionResult.from_json(selector.result_.to_json()).verdict()


def test_a_skewed_target_with_more_columns_than_kept_rows_is_learnt():
    wide = np.repeat(X.to_numpy(), 4, axis=1)
    y = np.exp(Y / 2)
    selector = ColumnGenerationSelector("linear", max_size=10, guard=False, random_state=0).fit(wide, y)
    assert selector.result_.training_score > 1.1 * selector.result_.all_rows_training_score
    assert not selector.result_.extreme_rows


def test_a_target_that_cannot_be_learnt_is_said_so_first():
    noise = np.random.default_rng(1).normal(size=120)
    verdict = quick("linear", max_size=12).fit(X, noise).result_.verdict()
    assert verdict.startswith("The model does no better than always predicting the mean")


def test_evaluate_and_tune_score_as_scikit_learn_does():
    selector = unguarded("linear", max_size=12, metric="r2")
    expected = cross_val_score(SelectedRegressor(selector), X, Y, cv=KFold(2))
    found = evaluate(selector, X, Y, cv=KFold(2), rivals=True)
    assert found.to_frame()["test_selected"].tolist() == pytest.approx(expected)
    assert (found.to_frame()[["test_svm", "test_random_forest", "test_adaboost"]] > 0.5).all(axis=None)
    assert tune(selector, X, Y, grid={"max_size": [1, 12]}, cv=KFold(2)).best_score == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("options", "y", "words"),
    [
        ({"min_per_class": 2}, Y, "min_per_class has no meaning"),
        ({"costs": [[0, 1], [1, 0]]}, Y, "costs has no meaning"),
        ({"soundness": 1}, Y, "soundness has no meaning"),
        ({"ranking": "information"}, Y, "'information' has no meaning"),
        ({"metric": "roc_auc"}, Y, "roc_auc"),
        ({}, 0 * Y, "constant"),
        ({"classifier": "tree"}, Y, "'linear'"),
    ],
)
def test_what_has_no_meaning_for_numbers_is_refused_by_name(options, y, words):
    with pytest.raises(IsoptError, match=words):
        quick("linear").set_params(**options).fit(X, y)


def test_a_selected_regressor_takes_weighted_rows_with_their_learner():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    y = X @ [1, 2] + rng.normal(size=80)
    model = SelectedRegressor(RepresentativeSelector(learner="linear", random_state=0)).fit(X, y)
    assert model.predict(X) == pytest.approx(Linear().fit(X, y).predict(X), abs=1e-5)
    with pytest.raises(IsoptError, match="no learner to fit"):
        SelectedRegressor(RepresentativeSelector(10)).fit(X, y)
