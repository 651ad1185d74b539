"""What logistic regression and naive Bayes share: probabilities in batches, weights and contributions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from isopt.classifiers import (
    LEARNERS,
    UNUSABLE,
    Logistic,
    NaiveBayes,
    UnseenLevelWarning,
    kind_of,
)
from isopt.classifiers.naive_bayes import NaiveBayesKernel, Smoothing
from isopt.classifiers.simd import probabilities_of
from isopt.data._columns import Columns
from isopt.data._encoding import Schema
from tests.classifiers.tables import kernel_data, table

both = pytest.mark.parametrize("learner", [Logistic, NaiveBayes])


def test_the_softmax_equals_scipys_down_to_tiny_probabilities():
    scores = np.random.default_rng(0).normal(size=(3, 1001)) * np.geomspace(0.01, 1000, 1001)
    assert probabilities_of(scores) == pytest.approx(softmax(scores.T, axis=1), rel=1e-13, abs=1e-300)


def test_infinite_scores_give_no_nan():
    scores = np.array([[-np.inf, np.inf], [-np.inf, 0.0]])
    assert probabilities_of(scores).tolist() == [[0.5, 0.5], [1.0, 0.0]]


@both
@pytest.mark.parametrize("weighted", [False, True])
def test_the_kernel_gives_the_estimators_probabilities(learner, weighted):
    X, y = table(1100, 3, 4, [3, 30])
    weights = np.random.default_rng(0).choice([0.0, 0.1, 2.5], len(y)) if weighted else None
    estimator = learner(schema=Schema.of(X))
    columns = Columns.of([np.arange(200), np.flatnonzero(y != 0)[:20], np.flatnonzero(y == 1)[:9]], len(y))
    kernel = kind_of(estimator).kernel(estimator, kernel_data(X, y, weights))
    for rows, found, predicted in zip(columns, kernel.probabilities(columns), kernel.predict(columns), strict=True):
        fitted = clone(estimator).fit(X.iloc[rows], y[rows], sample_weight=weights[rows] if weighted else None)
        expected = np.zeros((len(y), 3))
        expected[:, fitted.classes_] = fitted.predict_proba(X)
        assert np.array_equal(found.T, expected)
        assert np.array_equal(predicted, fitted.predict(X))


@both
def test_a_column_without_weight_is_unusable(learner):
    X, y = table(10, 2, 2, [])
    kernel = kind_of(learner()).kernel(learner(), kernel_data(X, y, np.arange(10.0)))
    columns = Columns.of([[0], [0, 1]], 10)
    assert kernel.predict(columns).tolist() == [[UNUSABLE] * 10, [1] * 10]
    assert np.isnan(kernel.probabilities(columns)).all(axis=(1, 2)).tolist() == [True, False]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_gaussian_nb_is_matched_even_where_its_probabilities_are_nan():
    X, y = table(60, 2, 3, [])
    X = X.fillna(0.0)
    X.iloc[1] = X.iloc[0]
    columns = Columns.of([np.arange(30), [0], [0, 1]], 60)
    found = NaiveBayesKernel(kernel_data(X, y), Smoothing(0.0, 1e-9, True)).probabilities(columns)
    assert pytest.approx(GaussianNB().fit(X[:30], y[:30]).predict_proba(X)) == found[0].T
    assert np.isnan(GaussianNB().fit(X[:2], y[:2]).predict_proba(X)).all()
    assert np.isnan(found[1:]).all()


@both
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_whole_number_weight_equals_repeating_the_row(learner, n_classes):
    X, y = table(90, n_classes, 4, [3, 30])
    weights = np.random.default_rng(0).integers(4, size=90) * (y != 2)
    repeated = np.repeat(np.arange(90), weights)
    estimator = learner(schema=Schema.of(X))
    expected = clone(estimator).fit(X.iloc[repeated], y[repeated]).predict_proba(X)
    assert estimator.fit(X, y, sample_weight=weights).predict_proba(X) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("weighted", "plain"), [(Logistic(C=100), Logistic(C=1)), (NaiveBayes(alpha=0.01), NaiveBayes(alpha=1))]
)
def test_small_weights_only_strengthen_the_smoothing(weighted, plain):
    X, y = table(40, 2, 3, [3])
    found = weighted.fit(X, y, sample_weight=np.full(40, 0.01)).predict_proba(X)
    assert found == pytest.approx(plain.fit(X, y).predict_proba(X), abs=1e-4)


@both
@pytest.mark.parametrize("n_classes", [1, 2, 4])
def test_contributions_add_up_and_are_what_a_blank_would_take_away(learner, n_classes):
    X, y = table(80, n_classes, 2, [3, 30])
    X = X.iloc[:, [2, 0, 3, 1]]
    model = learner().fit(X, y)
    parts = kind_of(model).contributions(model, X)
    assert softmax(parts.sum(axis=2), axis=1) == pytest.approx(model.predict_proba(X))
    assert parts.sum(axis=1) == pytest.approx(0)
    for j, name in enumerate(X):
        without = softmax(parts.sum(axis=2) - parts[:, :, j], axis=1)
        assert without == pytest.approx(model.predict_proba(X.assign(**{name: np.nan})))


@pytest.mark.parametrize("name", LEARNERS)
def test_unseen_levels_are_named_in_a_warning(name):
    X = pd.DataFrame({"size": [1.0, 2.0, 3.0, 4.0], "owner": ["yes", "no", "yes", "no"]})
    model = LEARNERS[name].estimator().fit(X, [0, 1, 0, 1])
    with pytest.warns(UnseenLevelWarning, match=r"'owner'.*\('Yes', 'NO'\) in 2 of 4 rows") as caught:
        model.predict(X.assign(owner=["Yes", "NO", None, "no"]))
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_missing_values_and_levels_of_a_given_schema_raise_no_warning():
    X = pd.DataFrame({"colour": ["red", "blue", "green", None]})
    model = NaiveBayes(schema=Schema.of(X)).fit(X[:2], [0, 1])
    assert model.predict_proba(X[2:]) == pytest.approx(0.5)
