"""Weighted rows on which a learner fits the model of all rows."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from isopt import InfeasibleError, IsoptError, RepresentativeSelector, explain, load_model
from isopt.classifiers import Linear, Logistic, NaiveBayes
from tests.represent.support import errors
from tests.represent.test_totals import fitted


@pytest.mark.parametrize("learner", [Logistic(C=0.3), NaiveBayes()], ids=repr)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_no_probability_moves(mixed, learner, is_weighted):
    X, y = mixed
    weights = np.arange(120) % 4 if is_weighted else None
    selector = fitted(X, None, y, learner=learner, fit={"sample_weight": weights})
    rows = selector.sample_indices_
    expected = clone(learner).fit(X, y, weights).predict_proba(X)
    refitted = clone(selector.estimator_).fit(X.iloc[rows], y.iloc[rows], selector.sample_weight_)
    assert len(rows) < 40
    assert refitted.predict_proba(X) == pytest.approx(expected, abs=1e-4)
    assert "The model is the same" in selector.summary()


def test_scikit_learn_finds_the_same_model_in_the_rows_too():
    X, y = load_breast_cancer(return_X_y=True)
    selector = fitted(X[:, :8], None, y, learner="logistic")
    scaled, rows = StandardScaler().fit_transform(X[:, :8]), selector.sample_indices_
    whole = LogisticRegression(tol=1e-10, solver="newton-cholesky").fit(scaled, y)
    assert len(rows) <= 1 + 2 * 8 + 9
    assert clone(whole).fit(scaled[rows], y[rows], selector.sample_weight_).coef_ == pytest.approx(
        whole.coef_, abs=1e-5
    )


def test_with_a_size_the_rows_give_the_ridge_model_and_the_totals(policies):
    X, y = policies.drop(columns=["premium", "profit"]), policies.premium
    selector = fitted(X, 50, y, learner="linear")
    assert selector.estimator_.predict(X) == pytest.approx(Linear().fit(X, y).predict(X), abs=1e-6 * y.std())
    assert errors(selector, X.assign(y=y)).max() < 1e-6
    with pytest.raises(InfeasibleError, match=r"The same model needs \d+ rows"):
        fitted(X, 8, y, learner="linear")


def test_the_saved_model_is_not_recalibrated(mixed, tmp_path):
    X, y = mixed
    selector = fitted(X, None, y, learner="naive-bayes")
    selector.save_model(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").predict_proba(X) == pytest.approx(
        NaiveBayes().fit(X, y).predict_proba(X), abs=1e-8
    )
    assert explain(selector, X[:3]).prediction.tolist() == selector.estimator_.predict(X[:3]).tolist()


def test_a_model_that_the_weights_change_is_not_called_the_same(mixed):
    with pytest.warns(UserWarning, match="do not keep the same model"):
        selector = fitted(mixed[0], 40, mixed[1], learner="logistic", weights="equal")
    assert "NOT the same" in selector.summary()


@pytest.mark.parametrize("learner", ["tree", "knn", LogisticRegression()], ids=str)
def test_a_learner_that_no_totals_decide_is_refused(mixed, learner):
    with pytest.raises(IsoptError, match="use 'logistic', 'naive-bayes' or 'linear'"):
        RepresentativeSelector(learner=learner).fit(*mixed)
