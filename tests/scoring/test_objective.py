import numpy as np
import pytest
from joblib import parallel_config
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from isopt import score_columns
from isopt.core._clock import Clock
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.scoring import Learner, Objective, _batches, is_numeric, make_classifier, make_reference, metric_for

CLASSES = make_classification(200, 5, flip_y=0.2, weights=[0.7], random_state=0)
NUMBERS = make_regression(200, 4, noise=30, random_state=0)
WEIGHTS = np.random.default_rng(0).random(200) + 0.1
COLUMNS = Columns.of([range(0, 200, 20), range(30), range(100, 170), range(200)], 200)


def objective_of(choice, table, metric="accuracy", costs=None, soundness=0.0, score_on="training"):
    data = TrainingSet.of(*table, sample_weight=WEIGHTS, numeric=is_numeric(choice))
    learner = Learner(choice, data, 0, costs)
    reference = make_reference(learner, score_on, None, 400, np.random.default_rng(0))
    return Objective(learner, metric_for(metric, learner), reference, soundness=soundness)


def by_the_criterion(objective):
    """The formula in `Criterion`'s docstring, on the real models."""
    criterion, found = objective.criterion, []
    for rows in COLUMNS:
        model = objective.learner.fit(rows)
        if criterion.loss == "squared":
            terms = -criterion.loss_weight * (model.predict(objective.reference.X) - criterion.expected) ** 2
        else:
            p = getattr(model, "estimator_", model).predict_proba(objective.reference.X)
            loss = (
                -criterion.expected * np.log(p.clip(2e-16))
                if criterion.loss == "log"
                else (p - criterion.expected) ** 2
            )
            terms = -criterion.loss_weight * loss.sum(axis=1)
            if criterion.credit is not None:
                predicted = (p if criterion.decision is None else p @ criterion.decision).argmax(axis=1)
                terms += criterion.credit[np.arange(len(p)), predicted]
        found.append(criterion.weights @ terms)
    return np.array(found)


@pytest.mark.parametrize(
    ("choice", "table", "options"),
    [
        ("logistic", CLASSES, {"soundness": 0.5, "score_on": "teacher"}),
        ("tree", CLASSES, {"soundness": 0.5, "metric": "balanced_accuracy"}),
        ("knn", CLASSES, {"costs": [[0, 1], [7, 0]]}),
        ("tree", CLASSES, {"costs": [[0, 1], [5, 0]], "score_on": "teacher"}),
        ("logistic", CLASSES, {"metric": "neg_log_loss", "soundness": 0.5}),
        ("logistic", CLASSES, {"metric": "neg_brier_score", "score_on": "teacher"}),
        ("logistic", CLASSES, {"metric": "recall"}),
        ("linear", NUMBERS, {"metric": "neg_mean_squared_error", "score_on": "teacher"}),
        ("linear", NUMBERS, {"metric": "r2"}),
    ],
)
def test_an_exact_criterion_differs_from_the_score_by_a_constant(choice, table, options):
    objective = objective_of(choice, table, **options)
    assert np.diff(by_the_criterion(objective)) == pytest.approx(np.diff(objective.score(COLUMNS)), abs=1e-5)


@pytest.mark.parametrize(
    "metric", ["roc_auc", "average_precision", "f1", "class_balance_accuracy", "matthews_corrcoef", "rmse", "mae"]
)
def test_a_stand_in_moves_about_as_far_as_its_metric(metric):
    objective = objective_of(*(("linear", NUMBERS) if metric in ("rmse", "mae") else ("logistic", CLASSES)), metric)
    assert 0.2 < np.ptp(by_the_criterion(objective)) / np.ptp(objective.score(COLUMNS)) < 5


def test_soundness_charges_for_the_loss_above_that_of_all_rows():
    objective = objective_of("logistic", CLASSES, soundness=0.5)
    X, y = CLASSES
    models = [objective.learner.fit(rows) for rows in COLUMNS]
    accuracy = np.array([model.score(X, y, WEIGHTS) for model in models])
    loss = np.array([log_loss(y, model.predict_proba(X), sample_weight=WEIGHTS) for model in models])
    assert objective.plain_scores(COLUMNS) == pytest.approx(accuracy)
    assert objective.score(COLUMNS) == pytest.approx(accuracy - 0.5 * (loss - loss[-1]))


def test_under_a_teacher_a_weak_logistic_regression_pays_more_for_its_loss():
    objective = objective_of("logistic", CLASSES, soundness=0.5, score_on="teacher")
    reference = objective.reference

    def loss_of(probabilities):
        return -np.average((reference.probabilities * np.log(probabilities)).sum(axis=1), weights=reference.weights)

    loss = np.array([loss_of(objective.learner.fit(rows).predict_proba(reference.X)) for rows in COLUMNS])
    r_squared = 1 - loss[-1] / loss_of(np.average(reference.probabilities, axis=0, weights=reference.weights))
    assert 0.1 < r_squared < 0.6
    charged = objective.plain_scores(COLUMNS) - objective.score(COLUMNS)
    assert charged == pytest.approx(0.5 / np.sqrt(r_squared) * (loss - loss[-1]))


def test_new_weights_make_a_new_objective():
    objective = objective_of(LogisticRegression(), CLASSES)
    before = objective.score(COLUMNS)
    weights = (CLASSES[1] == 1) * 2.0
    expected = objective.correctness(COLUMNS) @ weights / weights.sum()
    assert objective.reweighted(weights).score(COLUMNS) == pytest.approx(expected)
    assert objective.score(COLUMNS).tolist() == before.tolist() != expected.tolist()


def test_the_scale_follows_the_targets_units():
    X, y = NUMBERS
    spread = np.sqrt(np.cov(y, aweights=WEIGHTS, ddof=0))
    assert objective_of("linear", (X, 100 * y)).scale == pytest.approx(100 * spread)
    assert objective_of("linear", NUMBERS, "r2").scale == pytest.approx(1)


def test_a_wild_number_is_distrusted_and_mistaken():
    X, y = NUMBERS[0], NUMBERS[1] + 1000 * (np.arange(200) == 7)
    objective = objective_of("linear", (X, y), score_on="teacher")
    assert objective.trust.argmin() == 7 and objective.mistaken(COLUMNS.take([2]))[7]


def test_one_huge_number_does_not_set_the_scale():
    X, y = NUMBERS[0], NUMBERS[1] + 1e9 * (np.arange(200) == 7)
    assert objective_of("linear", (X, y), score_on="teacher").scale < 2 * NUMBERS[1].std()


@pytest.mark.parametrize("classifier", [GaussianNB(), make_pipeline(StandardScaler(), GaussianNB())])
@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_a_model_whose_probabilities_are_nan_is_unusable(classifier, metric):
    assert np.isnan(score_columns(classifier, *CLASSES, [[3], range(40)], metric=metric)).tolist() == [True, False]


def test_a_numpy_integer_is_kept_as_a_seed():
    assert make_classifier(LogisticRegression(random_state=np.int64(7)), 0).random_state == 7


def test_workers_get_scikit_learns_settings(monkeypatch):
    monkeypatch.setattr(_batches, "_THREADS_FROM", 0)
    monkeypatch.setattr(_batches, "_PROCESSES_FROM", 0)
    monkeypatch.setattr(_batches, "_BATCH_SECONDS", 1e-3)
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = make_pipeline(SimpleImputer(), make_column_transformer(("passthrough", list(X)[:2])), GaussianNB())
    with config_context(transform_output="pandas"), parallel_config(backend="threading"):  # they are per thread
        scores = score_columns(clone(model), X, y, [range(start, 150, 7) for start in range(7)], n_jobs=2)
    assert (scores > 0.5).all()


def test_batches_of_small_columns_do_not_set_the_pace_for_large_ones(monkeypatch):
    now, longest = [0.0], []
    monkeypatch.setattr(_batches.time, "perf_counter", lambda: now[0])

    def evaluate(columns):
        longest.append(len(columns.rows) * 1e-4)
        now[0] += longest[-1]
        return columns.sizes

    columns = Columns.of([range(size) for size in [2] * 300 + [1000] * 100], 1000)
    scores = np.concatenate(list(_batches.BatchRunner(evaluate, None, True).run(columns, Clock())))
    assert scores.tolist() == columns.sizes.tolist() and max(longest) < 0.3
