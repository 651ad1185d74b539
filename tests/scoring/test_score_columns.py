import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef
from sklearn.naive_bayes import GaussianNB

from isopt import IsoptError, score_columns
from isopt.classifiers import LEARNERS, NaiveBayes
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.scoring import Learner, _batches, is_numeric


def awkward_table(rng):
    n = int(rng.integers(4, 40))
    X = pd.DataFrame(
        {
            "plain": rng.normal(size=n),
            "tied": rng.integers(3, size=n),
            "offset": 1e9 + rng.normal(size=n),
            "constant": 0.1,
            "absent": np.nan,
            "gaps": np.where(rng.random(n) < 0.4, np.nan, rng.normal(size=n)),
            "level": rng.choice(np.array(["a", "b", "c", None], object), n),
            "rare": [f"level {k}" for k in rng.integers(n, size=n)],
        }
    )
    X = X.iloc[rng.integers(n, size=n), rng.permutation(8)[: rng.integers(1, 9)]]  # with duplicate rows
    return X, rng.choice(list("wxyz")[: rng.integers(2, 5)], n)


@pytest.mark.parametrize("name", [name for name in LEARNERS if not is_numeric(name)])
@settings(max_examples=25)
@given(seed=st.integers(0, 10_000))
def test_a_kernel_predicts_as_its_estimator_does(name, seed):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng)
    one_class = np.flatnonzero(y == y[0])
    subsets = [[len(y) - 1], one_class, *(rng.permutation(len(y))[: rng.integers(2, len(y) + 1)] for _ in range(3))]
    learner, columns = Learner(name, TrainingSet.of(X, y), seed=0), Columns.of(subsets, len(y))
    for rows, predicted in zip(columns, learner.kernel(X).predict(columns), strict=True):
        expected = clone(learner.estimator).fit(X.iloc[rows], y[rows]).predict(X)
        assert learner.data.classes[predicted].tolist() == expected.tolist()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("classifier", [GaussianNB(), GaussianNB(var_smoothing=0.01), NaiveBayes(alpha=3)])
def test_scores_equal_a_fit_and_score_loop(classifier):
    X, y = load_wine(return_X_y=True)
    rng = np.random.default_rng(0)
    columns = [np.sort(rng.choice(len(y), size, replace=False)) for size in (2, 3, 5, 8, 20, 80, 178)]
    expected = [clone(classifier).fit(X[rows], y[rows]).score(X, y) for rows in columns]
    assert score_columns(classifier, X, y, columns).tolist() == expected


def test_a_subclass_is_scored_by_its_own_predictions():
    class Stubborn(NaiveBayes):
        def predict(self, X):
            return np.zeros(len(X), int)

    X, y = load_wine(return_X_y=True)
    assert score_columns(Stubborn(), X, y, [np.arange(0, 178, 2)])[0] == np.mean(y == 0)


def test_masks_positions_and_function_metrics_agree(mixed):
    X, y = mixed
    mask = np.random.default_rng(0).random((3, len(y))) < 0.3
    expected = [matthews_corrcoef(y, NaiveBayes().fit(X[line], y[line]).predict(X)) for line in mask]
    for columns in (mask, [np.flatnonzero(line)[::-1] for line in mask]):
        assert score_columns("naive-bayes", X, y, columns, metric=matthews_corrcoef) == pytest.approx(expected)


def test_a_column_that_cannot_be_fitted_scores_nan():
    X, y = load_wine(return_X_y=True)
    scores = score_columns(QuadraticDiscriminantAnalysis(reg_param=0.1), X, y, [[], [0], [0, 100], np.arange(178)])
    assert np.isnan(scores).tolist() == [True, True, True, False]


def test_a_failure_on_all_rows_is_raised(mixed):
    with pytest.raises(IsoptError, match="LogisticRegression fails on the whole table"):
        score_columns(LogisticRegression(), *mixed, [[0, 1]])


@pytest.mark.parametrize("column", [[-1], [120], [1, 1], [0.5], [True, False]])
def test_a_malformed_column_is_refused(mixed, column):
    with pytest.raises(IsoptError, match="column"):
        score_columns("naive-bayes", *mixed, [column])


def test_a_repeated_column_is_scored_once(mixed):
    calls = []
    score_columns("naive-bayes", *mixed, [[1, 2], [3]], metric=lambda *labels: calls.append("apart") or 1.0)
    score_columns("naive-bayes", *mixed, [[1, 2], [2, 1], [3]], metric=lambda *labels: calls.append("twice") or 1.0)
    assert calls.count("twice") == calls.count("apart")


@pytest.mark.parametrize("classifier", ["tree", ExtraTreesClassifier(2)], ids=["threads", "unseeded, processes"])
def test_workers_change_no_score(classifier, monkeypatch):
    monkeypatch.setattr(_batches, "_THREADS_FROM", 0)
    monkeypatch.setattr(_batches, "_PROCESSES_FROM", 0)
    X, y = load_wine(return_X_y=True)
    columns = np.random.default_rng(0).random((80, len(y))) < 0.2
    assert (
        score_columns(classifier, X, y, columns, n_jobs=2).tolist() == score_columns(classifier, X, y, columns).tolist()
    )


@pytest.mark.parametrize("metric", ["accuracy", "neg_log_loss"])
@pytest.mark.parametrize("classifier", ["naive-bayes", "logistic", "tree", "knn"])
def test_a_few_columns_score_as_they_do_among_many(mixed, classifier, metric):
    """The loop over a few columns runs in Python, and that over many is compiled."""
    columns = np.random.default_rng(0).random((200, 120)) < 0.4
    among_many = score_columns(classifier, *mixed, columns, metric=metric)
    assert score_columns(classifier, *mixed, columns[-3:], metric=metric) == pytest.approx(among_many[-3:])
