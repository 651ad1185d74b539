"""The conventions of scikit-learn and imbalanced-learn, beyond scikit-learn's own checks."""

import subprocess
import sys

import numpy as np
import pytest
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import parametrize_with_checks
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags

from isopt import DropSelector, EditedNeighborsSelector, IsoptError, SelectedClassifier, SelectedRegressor, evaluate
from isopt.classifiers import NaiveBayes
from tests.selection.support import blobs, by_ranks, quick, unguarded

pytestmark = pytest.mark.filterwarnings("ignore:.*kept no row", "ignore:A column-vector")


def expected_failures(selector):
    failures = {}
    if isinstance(selector, DropSelector | EditedNeighborsSelector):
        failures["check_samplers_one_label"] = "they thin a single class too"
    if isinstance(selector, DropSelector):
        failures["check_samplers_nan"] = "no row with a blank is worth keeping"
    return failures


SELECTORS = [unguarded(max_rounds=0, score_on="training", max_size=0.5), DropSelector(), EditedNeighborsSelector()]


@parametrize_with_checks(SELECTORS, expected_failed_checks=expected_failures)
def test_imbalanced_learn_conventions_hold(estimator, check):
    check(estimator)


@pytest.mark.parametrize("selector", [unguarded(max_rounds=0), DropSelector()])
def test_a_selector_is_a_sampler_for_balanced_bagging(selector):
    model = BalancedBaggingClassifier(GaussianNB(), sampler=selector, n_estimators=2, random_state=0)
    assert all(member[-1].class_count_.sum() < 60 for member in model.fit(*blobs()).estimators_)
    assert model.score(*blobs()) > 0.6


@pytest.mark.parametrize(("strategy", "spared"), [("auto", ["plum"]), ("majority", ["pear", "plum"]), ([], None)])
def test_a_class_outside_the_sampling_strategy_keeps_every_row(mixed, strategy, spared):
    expected = np.union1d(DropSelector().fit(*mixed).sample_indices_, np.flatnonzero(mixed[1].isin(spared or mixed[1])))
    assert np.array_equal(DropSelector(sampling_strategy=strategy).fit(*mixed).sample_indices_, expected)


def test_routed_weights_reach_a_selector_in_a_pipeline():
    weights = np.arange(1.0, 61)
    with config_context(enable_metadata_routing=True):
        selector = unguarded().set_fit_resample_request(sample_weight=True)
        last = GaussianNB().set_fit_request(sample_weight=False)
        pipeline = clone(make_pipeline(selector, last)).fit(*blobs(), sample_weight=weights)
    assert np.array_equal(pipeline[0].sample_weight_, weights[pipeline[0].sample_indices_])


def test_requests_work_when_isopt_is_imported_before_imbalanced_learn():
    code = """
import isopt, sklearn
sklearn.set_config(enable_metadata_routing=True)
print(isopt.DropSelector().set_fit_resample_request(groups=True).get_metadata_routing().fit_resample.requests["groups"])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


@pytest.mark.parametrize("asks", ["selector", "wrapper"])
def test_routed_metadata_reaches_the_selector_whichever_asks(asks):
    with config_context(enable_metadata_routing=True):
        model = SelectedClassifier(unguarded())
        (model.selector if asks == "selector" else model).set_fit_request(groups=True, sample_weight="weight")
        routed = {"groups": np.arange(60) // 3, "weight": np.full(60, 2.0)}
        found = cross_validate(model, *blobs(), cv=GroupKFold(2), params=routed, return_estimator=True)
    assert set(found["estimator"][0].selector_.sample_weight_) == {2.0}


def test_the_wrapper_offers_what_its_classifier_does():
    X, y = blobs()
    model = SelectedClassifier(by_ranks(LinearSVC(), max_rounds=0))
    assert not hasattr(model, "predict_proba")
    assert not get_tags(model).input_tags.allow_nan
    assert not hasattr(SelectedClassifier(), "decision_function")
    assert np.array_equal(model.fit(X, y).decision_function(X).argmax(axis=1), model.predict(X))


def test_the_wrapper_refuses_what_is_not_its_kind_of_selector():
    with pytest.raises(IsoptError, match="not a selector"):
        SelectedClassifier(NaiveBayes()).fit(*blobs())
    with pytest.raises(IsoptError, match="SelectedRegressor"):
        SelectedClassifier(quick("linear")).fit(*blobs())
    with pytest.raises(IsoptError, match="SelectedClassifier"):
        SelectedRegressor(DropSelector()).fit(*blobs())


def test_workers_and_rivals_run_under_the_users_global_settings():
    X, y = blobs()
    by_name = make_column_transformer(("passthrough", ["a", "b"]))
    selector = by_ranks(make_pipeline(SimpleImputer(), by_name, GaussianNB()), max_rounds=0, n_initial=2)
    with config_context(transform_output="pandas"):
        in_workers = evaluate(selector, X, y, n_splits=1, n_jobs=2)
        with_rivals = evaluate(by_ranks(), X.assign(kind=list("uv") * 30), y, n_splits=1, rivals=True)
    assert in_workers.to_frame()["test_all_rows"][0] > 0.6
    assert with_rivals.to_frame()["test_svm"][0] > 0.6
