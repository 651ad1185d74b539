import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification, make_regression
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.svm import LinearSVC

from isopt.classifiers import Linear, Logistic, NaiveBayes
from isopt.data._training import TrainingSet
from isopt.scoring import Predictions, recall_of, score_model
from isopt.validation import compare, score_interval

X, CODES = make_classification(400, 5, n_informative=3, n_classes=3, flip_y=0.2, random_state=0)
Y = np.array(["ash", "elm", "oak"])[CODES]
WEIGHTS = np.random.default_rng(0).random(400) + 0.1
DATA = TrainingSet.of(X, Y, sample_weight=WEIGHTS)


def own_score(estimator, X, y, sample_weight):
    return estimator.score(X, y, sample_weight)


def test_folds_whose_models_know_different_classes_are_pooled():
    first = np.flatnonzero(Y != "elm")[:150]
    second = np.setdiff1d(np.arange(400), first)
    models = Logistic().fit(X[first], Y[first]), Logistic().fit(X, Y)
    parts = [
        Predictions.of(model, DATA.take(rows), own_score) for model, rows in zip(models, (first, second), strict=True)
    ]
    pooled, rows = Predictions.join(parts), np.concatenate([first, second])
    probabilities = np.vstack(
        [np.insert(models[0].predict_proba(X[first]), 1, 0, 1), models[1].predict_proba(X[second])]
    )
    true, weighted = Y[rows], {"sample_weight": WEIGHTS[rows]}
    assert pooled.score("neg_log_loss") == pytest.approx(-metrics.log_loss(true, probabilities, **weighted))
    auc = metrics.roc_auc_score(true, probabilities, multi_class="ovr", **weighted)
    assert pooled.score("roc_auc_ovr") == pytest.approx(auc)
    recalls = metrics.recall_score(true, pooled.predicted, average=None, **weighted)
    assert pooled.recalls().tolist() == pytest.approx(recalls)
    assert pooled.score(own_score) == pytest.approx(pooled.score("accuracy"))


@pytest.mark.parametrize(
    "metric",
    [
        "accuracy",
        "f1_macro",
        "neg_brier_score",
        "roc_auc_ovr_weighted",
        "average_precision",
        "jaccard_macro",
        recall_of("elm"),
        own_score,
    ],
)
def test_a_draw_scores_as_its_repeated_rows_do(metric):
    predictions = Predictions.of(Logistic().fit(X, Y), DATA, metric)
    times = np.random.default_rng(0).integers(3, size=(2, 400))
    expected = [predictions.take(np.repeat(np.arange(400), draw)).score(metric) for draw in times]
    assert predictions.resampled(metric, times) == pytest.approx(expected)


def test_the_interval_of_accuracy_is_the_binomial_one_and_copies_in_a_group_do_not_narrow_it():
    model = Logistic().fit(X, Y)
    copies = np.repeat(np.arange(400), 4)
    interval = score_interval(
        "accuracy", Predictions.of(model, TrainingSet.of(X[copies], Y[copies], copies)), np.random.default_rng(0)
    )
    share = model.score(X, Y)
    assert interval.high - share == pytest.approx(1.96 * np.sqrt(share * (1 - share) / 400), rel=0.15)


def test_a_change_is_signed_so_that_higher_is_better():
    worse, better = (
        Predictions.of(model.fit(X[:n], Y[:n]), DATA) for model, n in ((NaiveBayes(), 12), (Logistic(), 400))
    )
    assert compare("neg_log_loss", worse, better, np.random.default_rng(0)).low > 0


def test_a_model_without_probabilities_has_no_log_loss():
    predictions = Predictions.of(LinearSVC().fit(X, Y), DATA)
    assert np.isnan(score_interval("neg_log_loss", predictions, np.random.default_rng(0)).estimate)


def test_the_baseline_is_a_dummy_model():
    baseline = Predictions.of(Logistic().fit(X, Y), DATA).baseline(DATA)
    for metric in ("accuracy", "neg_log_loss"):
        assert baseline.score(metric) == pytest.approx(score_model(metric, DummyClassifier().fit(X, Y, WEIGHTS), DATA))
    table = make_regression(50, 2, noise=5, random_state=0)
    numbers = TrainingSet.of(*table, numeric=True)
    error = metrics.root_mean_squared_error(table[1], DummyRegressor().fit(*table).predict(table[0]))
    assert Predictions.of(Linear().fit(*table), numbers).baseline(numbers).score("accuracy") == pytest.approx(-error)
