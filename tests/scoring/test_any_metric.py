"""Every kind of metric, against a loop of scikit-learn's own fits and scorers."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from isopt import ColumnGenerationSelector, IsoptError, score_columns
from isopt.data._training import TrainingSet
from isopt.metrics import Metric
from isopt.scoring import EvaluationTargets, Learner, get_metric, is_numeric, score_model, wording_of

pytestmark = pytest.mark.filterwarnings("ignore")

TWO = make_classification(150, 5, flip_y=0.2, weights=[0.7], random_state=0)
THREE = make_classification(150, 5, n_informative=3, n_classes=3, flip_y=0.2, random_state=0)
NUMBERS = make_regression(150, 4, noise=30, bias=1000, random_state=0)
COLUMNS = [np.arange(0, 150, 5), np.arange(40, 150)]
WEIGHTS = np.random.default_rng(0).integers(0, 4, 150) * 0.7
OF_PROBABILITIES = ["neg_log_loss", "neg_brier_score", "roc_auc", "average_precision", "roc_auc_ovr"]


def by_a_loop(choice, X, y, scorer, weights=None):
    estimator = Learner(choice, TrainingSet.of(X, y, sample_weight=weights, numeric=is_numeric(choice)), 0).estimator
    if weights is None:
        return [scorer(clone(estimator).fit(X[rows], y[rows]), X, y) for rows in COLUMNS]
    models = [clone(estimator).fit(X[rows], y[rows], sample_weight=weights[rows]) for rows in COLUMNS]
    return [scorer(model, X, y, sample_weight=weights) for model in models]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("choice", ["naive-bayes", "logistic", "tree", "knn", GaussianNB(), LogisticRegression()])
def test_metrics_of_probabilities_equal_scikit_learns(choice, weights):
    rounding = 1e-5 if choice == "naive-bayes" or type(choice) is GaussianNB else 1e-9  # a scorer takes 1 - p
    many = ["neg_log_loss", "roc_auc_ovr", "roc_auc_ovr_weighted", "average_precision", "accuracy", "f1_macro"]
    for table, names in ((TWO, OF_PROBABILITIES), (THREE, many)):
        for name in names:
            found = score_columns(choice, *table, COLUMNS, metric=name, sample_weight=weights)
            assert found == pytest.approx(by_a_loop(choice, *table, get_scorer(name), weights), rel=rounding), name


@pytest.mark.parametrize("name", [name for name in get_scorer_names() if not name.endswith("_samples")])
def test_every_scorers_name_gives_its_value(name):
    choice, table = ("linear", NUMBERS) if get_metric(name).response == "numbers" else ("logistic", TWO)
    assert score_columns(choice, *table, COLUMNS, metric=name) == pytest.approx(
        by_a_loop(choice, *table, get_scorer(name))
    )


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), (False, True)])
@pytest.mark.parametrize("name", ["average_precision", "f1", "roc_auc", "neg_brier_score"])
def test_the_positive_class_is_scikit_learns(name, labels):
    X, y = TWO[0], np.array(labels)[TWO[1]]
    found = score_columns("logistic", X, y, COLUMNS, metric=name)
    assert found == pytest.approx(by_a_loop("logistic", X, y, get_scorer(name)))


def shallow_and_right(estimator, X, y):
    return estimator.score(X[X[:, 0] > 0], y[X[:, 0] > 0]) - 0.01 * len(estimator.leaves())


@pytest.mark.parametrize(
    "scorer",
    [
        get_scorer("neg_log_loss"),
        make_scorer(metrics.fbeta_score, beta=2, pos_label="no"),
        make_scorer(metrics.average_precision_score, response_method="predict_proba", pos_label="no"),
        make_scorer(metrics.brier_score_loss, response_method="predict_proba", greater_is_better=False, pos_label="no"),
        make_scorer(partial(metrics.fbeta_score, beta=3), pos_label="yes"),
        shallow_and_right,
    ],
)
def test_a_scorer_object_gives_its_value(scorer):
    X, y = TWO[0], np.array(["no", "yes"])[TWO[1]]
    assert score_columns("tree", X, y, COLUMNS, metric=scorer) == pytest.approx(by_a_loop("tree", X, y, scorer))


def test_auc_reads_the_decision_function_of_a_classifier_without_probabilities():
    found = score_columns(LinearSVC(), *TWO, COLUMNS, metric="roc_auc")
    assert found == pytest.approx(by_a_loop(LinearSVC(), *TWO, get_scorer("roc_auc")))


@pytest.mark.parametrize("choice", ["linear", "knn-regressor", Ridge()])
@pytest.mark.parametrize(
    ("name", "peer"), [("accuracy", "neg_root_mean_squared_error"), ("mae", "neg_mean_absolute_error"), ("r2", "r2")]
)
def test_metrics_of_numbers_equal_scikit_learns_and_rmse_is_the_default(choice, name, peer):
    found = score_columns(choice, *NUMBERS, COLUMNS, metric=name, sample_weight=WEIGHTS)
    assert found == pytest.approx(by_a_loop(choice, *NUMBERS, get_scorer(peer), WEIGHTS))


def test_a_pipelines_last_step_gets_the_weights():
    X, y = TWO
    model = make_pipeline(StandardScaler(), LogisticRegression())
    rows = COLUMNS[0]
    fitted = clone(model).fit(X[rows], y[rows], logisticregression__sample_weight=WEIGHTS[rows])
    [found] = score_columns(model, X, y, [rows], metric="neg_log_loss", sample_weight=WEIGHTS)
    assert found == pytest.approx(-metrics.log_loss(y, fitted.predict_proba(X), sample_weight=WEIGHTS))


def test_a_bare_loss_of_scikit_learns_is_negated():
    score = partial(score_columns, "logistic", *TWO, COLUMNS)
    assert score(metric=metrics.log_loss) == pytest.approx(score(metric="neg_log_loss"))
    assert score(metric=metrics.zero_one_loss) == pytest.approx(score() - 1)


@pytest.mark.parametrize("metric", [metrics.mean_absolute_error, get_scorer("neg_mean_absolute_error")])
def test_a_metric_of_numbers_judges_classes_that_are_grades(metric):
    X, y = THREE
    expected = [-np.abs(GaussianNB().fit(X[rows], y[rows]).predict(X) - y).mean() for rows in COLUMNS]
    assert score_columns(GaussianNB(), X, y, COLUMNS, metric=metric) == pytest.approx(expected)


def test_a_users_function_is_not_taken_for_the_metric_whose_name_it_has():
    def accuracy(y_true, y_score):
        return 100 * np.mean(y_true == y_score)

    score = partial(score_columns, "logistic", *TWO, COLUMNS)
    assert score(metric=accuracy) == pytest.approx(100 * score())
    assert not wording_of(get_metric(accuracy).name).is_share


def test_a_loss_that_the_user_has_negated_stays_as_it_is():
    def neg_errors(true, predicted):
        return -np.mean(true != predicted)

    score = partial(score_columns, "logistic", *TWO, COLUMNS)
    assert score(metric=neg_errors) == pytest.approx(score() - 1)


@pytest.mark.parametrize(
    ("choice", "table", "options", "message"),
    [
        ("tree", TWO, {"metric": lambda true, predicted: np.mean(true != predicted)}, "is a loss"),
        ("tree", TWO, {"metric": make_scorer(metrics.log_loss, response_method="predict_proba")}, "is a loss"),
        ("tree", TWO, {"metric": lambda model, X, y: np.mean(model.predict(X) != y)}, "is a loss"),
        ("linear", NUMBERS, {"metric": lambda true, predicted: np.abs(true - predicted).max()}, "is a loss"),
        ("tree", TWO, {"metric": lambda model, X, y: 1 - model.score(X, y)}, "is a loss"),
        (LinearSVC(), TWO, {"metric": lambda model, X, y: metrics.hinge_loss(y, model.decision_function(X))}, "a loss"),
        ("tree", TWO, {"metric": metrics.top_k_accuracy_score}, "predict_proba"),
        ("tree", THREE, {"metric": lambda true, given: -metrics.log_loss(true, given)}, "predict_proba"),
        (LinearSVC(), TWO, {"metric": "neg_log_loss"}, "needs predict_proba"),
        ("tree", THREE, {"metric": "roc_auc"}, "roc_auc_ovr"),
        ("tree", THREE, {"metric": "f1"}, "f1_macro"),
        ("tree", TWO, {"metric": "f1_samples"}, "fails on this target"),
        ("tree", TWO, {"metric": "rmse"}, "is for numbers"),
        ("linear", NUMBERS, {"metric": "roc_auc"}, "is for classes"),
        ("tree", NUMBERS, {}, "'linear' or 'knn-regressor'"),
        ("tree", TWO, {"metric": "log_loss"}, "did you mean 'neg_log_loss'"),
        ("tree", TWO, {"metric": ["f1", "recall"]}, "one name"),
        ("tree", TWO, {"metric": metrics.check_scoring(GaussianNB(), ["f1", "recall"])}, "one name"),
        ("tree", TWO, {"metric": "expected_cost"}, "needs costs"),
        ("tree", TWO, {"metric": lambda true, predicted: 1.0, "sample_weight": WEIGHTS}, "takes no sample_weight"),
        (KNeighborsClassifier(), TWO, {"sample_weight": WEIGHTS}, "takes no sample_weight"),
        ("tree", TWO, {"sample_weight": WEIGHTS - 1}, "sample_weight"),
    ],
)
def test_what_cannot_be_served_is_refused_with_the_remedy(choice, table, options, message):
    with pytest.raises(IsoptError, match=message):
        score_columns(choice, *table, COLUMNS, **options)


@pytest.mark.parametrize("name", OF_PROBABILITIES)
def test_under_a_teacher_each_row_counts_for_every_class_by_its_probability(name):
    rng = np.random.default_rng(0)
    taught = rng.dirichlet([1, 1], 60)
    predicted = rng.integers(1, 10, 60) / 10
    weights = rng.random(60)
    truth = EvaluationTargets(np.arange(2), taught.argmax(axis=1), taught, weights)
    [found] = get_metric(name).scores(np.array([[1 - predicted, predicted]]), truth)
    peer = {"neg_l": metrics.log_loss, "neg_b": metrics.brier_score_loss, "roc_a": metrics.roc_auc_score}
    function = peer.get(name[:5], metrics.average_precision_score)
    expected = function(np.repeat([0, 1], 60), np.tile(predicted, 2), sample_weight=(taught.T * weights).ravel())
    assert abs(found) == pytest.approx(expected)


def test_scores_are_worded_from_the_metrics_name_alone():
    loss = wording_of("neg_log_loss")
    assert (loss.words, loss.score(-0.6094), loss.verb(0.02)) == ("log loss", "0.6094", "lowers")
    assert loss.change(0.02, 0.01, 0.03) == "-0.02 (95% interval -0.03 to -0.01)"
    assert wording_of("rmse").score(-51234.5678) == "51,235"
    assert wording_of("roc_auc").change(-0.034, np.nan, np.nan) == "-3.4 points"
    assert wording_of(get_metric(metrics.zero_one_loss).name).score(-0.25) == "0.25"


@pytest.mark.parametrize("name", ["f1", "precision", "recall", "average_precision"])
@pytest.mark.parametrize("table", [TWO, THREE], ids=["two", "three"])
def test_a_name_chooses_the_positive_class(name, table):
    def scorer(model, X, y):
        guesses = model.predict_proba(X)[:, 0] if name == "average_precision" else model.predict(X) == 0
        return getattr(metrics, f"{name}_score")(y == 0, guesses)

    found = score_columns("logistic", *table, COLUMNS, metric=f"{name}:0")
    assert found == pytest.approx(by_a_loop("logistic", *table, scorer))


def test_the_wording_names_the_positive_class():
    assert wording_of("f1", ["fraud", "genuine"]).words == "F1 of class 'genuine'"
    assert wording_of("f1:fraud", ["fraud", "genuine"]).words == "F1 of class 'fraud'"
    assert wording_of("average_precision", [1, 2]).words == "average precision of class '1'"
    assert wording_of("average_precision", [1, 2, 3]).words == "average precision"


@pytest.mark.parametrize(("name", "message"), [("f1:7", "Unknown class '7'"), ("accuracy:1", "take a class")])
def test_a_class_that_cannot_be_chosen_is_refused(name, message):
    with pytest.raises(IsoptError, match=message):
        score_columns("logistic", *TWO, COLUMNS, metric=name)


@pytest.mark.parametrize("choice", [LinearSVC(), "logistic"])
@pytest.mark.parametrize("methods", [("predict_proba", "decision_function"), ("decision_function", "predict_proba")])
def test_a_scorer_reads_the_first_of_its_methods_that_the_model_has(choice, methods):
    scorer = make_scorer(lambda y, scores: np.mean((2 * y - 1) * scores), response_method=methods)
    expected = by_a_loop(choice, *TWO, scorer)
    assert score_columns(choice, *TWO, COLUMNS, metric=scorer) == pytest.approx(expected)
    data = TrainingSet.of(*TWO)
    assert score_model(scorer, Learner(choice, data, 0).fit(COLUMNS[0]), data) == pytest.approx(expected[0])


def test_a_scorer_that_cannot_be_printed_still_scores(monkeypatch):
    scorer = make_scorer(partial(metrics.fbeta_score, beta=2))
    monkeypatch.setattr(type(scorer), "__repr__", lambda self: self._score_func.__name__)  # as in scikit-learn 1.6.0
    assert score_columns("tree", *TWO, COLUMNS, metric=scorer) == pytest.approx(by_a_loop("tree", *TWO, scorer))


class Shortfall(Metric):
    name = "neg_shortfall"
    response = "numbers"

    def values(self, responses, targets):
        return targets.mean(np.maximum(targets.expected - responses, 0))


def test_a_metric_of_ones_own_scores_selects_and_is_worded_as_a_loss():
    scorer = make_scorer(lambda y, predicted: np.maximum(y - predicted, 0).mean(), greater_is_better=False)
    found = score_columns("linear", *NUMBERS, COLUMNS, metric=Shortfall())
    assert found == pytest.approx(by_a_loop("linear", *NUMBERS, scorer))
    selector = ColumnGenerationSelector("linear", metric=Shortfall(), max_size=10, max_rounds=1, random_state=0)
    result = selector.set_params(guard=False).fit(*NUMBERS).result_
    assert result.training_score == pytest.approx(scorer(selector.estimator_, *NUMBERS))
    assert "shortfall of linear" in result.summary()


def test_a_metric_of_ones_own_may_not_take_a_known_name():
    with pytest.raises(IsoptError, match="exists already"):
        score_columns("linear", *NUMBERS, COLUMNS, metric=type("Mine", (Shortfall,), {"name": "rmse"})())
