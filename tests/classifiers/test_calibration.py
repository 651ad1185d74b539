import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import NearestCentroid
from sklearn.svm import LinearSVC

from isopt.classifiers import C45Tree, KNearest, Logistic, NaiveBayes, _calibration, calibrate
from isopt.data._training import TrainingSet


def noisy(seed, n_rows=2000):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    risk = expit(1.5 * X[:, 0] - 1)
    return X, rng.random(n_rows) < risk, risk


def on_clean_rows(estimator, **options):
    """Fitted on rows that the best rule gets right, as a selection would be, and so far too sure."""
    X, y, risk = noisy(0)
    rows = np.flatnonzero(y == (risk > 0.5))[:80]
    return calibrate(estimator.fit(X[rows], y[rows]), TrainingSet.of(X, y), rows, **options)


@pytest.mark.parametrize("estimator", [C45Tree(), KNearest(), Logistic(), NaiveBayes(), LinearSVC(), NearestCentroid()])
def test_probabilities_come_near_the_true_ones_and_are_never_certain(estimator):
    X, y, risk = noisy(1)
    probabilities = on_clean_rows(estimator).predict_proba(np.vstack([X, [[1e6, 0], [-1e6, 0]]]))
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert 0 < probabilities.min() < probabilities.max() < 1
    assert log_loss(y, probabilities[:-2]) < log_loss(y, risk) + (0.08 if isinstance(estimator, C45Tree) else 0.02)


def test_a_correction_keeps_the_order_of_the_risks():
    X, y, _ = noisy(1)
    model = on_clean_rows(LogisticRegression())
    before = roc_auc_score(y, model.estimator_.predict_proba(X)[:, 1])
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) == pytest.approx(before)


def test_a_leaf_gets_its_weighted_rate_on_all_rows_even_of_a_class_that_was_not_kept():
    X = np.repeat([[0.0], [1.0]], 500, axis=0)
    y = np.repeat(["a", "c", "b"], [400, 100, 500])
    rows = np.r_[:5, 500:505]
    data = TrainingSet.of(X, y, sample_weight=np.where(y == "c", 4.0, 1.0))
    model = calibrate(C45Tree().fit(X[rows], y[rows]), data, rows)
    assert model.cell_counts_.tolist() == [[400, 0, 400], [0, 500, 0]]
    assert model.predict_proba([[0.0], [1.0]]) == pytest.approx(np.array([[0.5, 0, 0.5], [0, 1, 0]]), abs=1e-3)


def test_costs_move_the_threshold_to_their_ratio():
    X, _, _ = noisy(1)
    model = on_clean_rows(Logistic(), costs=np.array([[0, 1], [5, 0]]))
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 1 / 6)


@pytest.mark.parametrize("estimator", [KNearest(1), RandomForestClassifier(10, random_state=0)])
def test_a_model_that_knows_every_row_by_heart_is_not_made_surer(estimator):
    X, y, _ = noisy(0, 400)
    model = calibrate(estimator.fit(X, y), TrainingSet.of(X, y), np.arange(400))
    X, y, _ = noisy(1)
    assert log_loss(y, model.predict_proba(X)) < min(log_loss(y, estimator.predict_proba(X)), 1.5)


def test_a_clone_can_be_fitted_like_any_estimator():
    X, y, _ = noisy(1)
    assert clone(on_clean_rows(C45Tree())).fit(X, y).score(X, y) > 0.75


def test_a_knn_of_many_rows_is_corrected_on_a_sample_of_them(monkeypatch):
    monkeypatch.setattr(_calibration, "_MOST_PAIRS", 0)
    monkeypatch.setattr(_calibration, "_FEWEST_ROWS", 500)
    X, y, _ = noisy(0)
    model = calibrate(KNearest().fit(X, y), TrainingSet.of(X, y), np.arange(len(y)))
    assert model.cell_counts_.sum() == pytest.approx(500)
    X, y, risk = noisy(1)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, risk) + 0.12
