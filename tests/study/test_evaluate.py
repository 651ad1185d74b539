import json

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse, stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB

from isopt import ColumnGenerationSelector, DropSelector, EditedNeighborsSelector, IsoptError, evaluate
from isopt.classifiers import KNearest, NaiveBayes
from isopt.data import Sampler
from isopt.study._evaluate import rival_learners
from tests.selection.support import blobs

CHEAP = {"max_rounds": 2, "pool_size": 30, "guard": False, "score_on": "training", "pricer": "ranks"}


class FirstHalf(Sampler):
    """Notes what it was shown, and meets Ctrl-C at a chosen call."""

    classifier = "naive-bayes"
    shown = interrupt_at = None

    def fit(self, X, y, *, groups=None, row_data=None):
        if len(self.shown) == self.interrupt_at:
            raise KeyboardInterrupt
        self.shown.append((X, groups, row_data))
        self.sample_indices_ = np.arange(len(y) // 2)
        return self


@pytest.fixture
def shown(monkeypatch):
    monkeypatch.setattr(FirstHalf, "shown", [])
    return FirstHalf.shown


def scores(evaluation):
    return evaluation.to_frame().drop(columns="seconds")


def test_scores_and_interval_equal_a_loop_written_by_hand(mixed):
    X, y = mixed
    selector = ColumnGenerationSelector(**CHEAP)
    found = evaluate(selector, X, y, n_splits=3, random_state=5)
    frame = found.to_frame()
    for seed, line in zip([5, 6, 7], frame.itertuples(), strict=True):
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=1 / 3, random_state=seed)
        fitted = clone(selector).set_params(random_state=seed).fit(X_train, y_train)
        assert line.n_kept == len(fitted.sample_indices_)
        assert line.train_selected == pytest.approx(fitted.estimator_.score(X_train, y_train))
        assert line.test_selected == pytest.approx(fitted.estimator_.score(X_test, y_test))
        assert line.test_all_rows == pytest.approx(NaiveBayes().fit(X_train, y_train).score(X_test, y_test))
    interval = stats.ttest_rel(frame["test_selected"], frame["test_all_rows"]).confidence_interval()
    assert (found.change.low, found.change.high) == pytest.approx(tuple(interval))
    assert "optimistic" in found.summary()
    assert json.loads(found.to_json())["means"]["n_train"] == 80


@pytest.mark.parametrize("design", [{"n_splits": 3}, {"folds": 3}])
def test_groups_stay_whole_and_row_data_follows_its_rows(mixed, shown, design):
    X, y = mixed
    evaluate(FirstHalf(), X, y, groups=np.arange(120) // 4, row_data=pd.DataFrame({"name": X.index}), **design)
    assert len(shown) == 3
    for part, groups, facts in shown:
        assert len(part) < 120 and list(facts["name"]) == list(part.index)
        assert set(pd.Series(groups).value_counts()) == {4}


def test_folds_hold_out_each_row_once(mixed, shown):
    evaluate(FirstHalf(), *mixed, folds=4)
    assert set(pd.concat([part for part, _, _ in shown]).index.value_counts()) == {3}


@pytest.mark.filterwarnings("ignore:.*kept no row")
@pytest.mark.parametrize("selector", [DropSelector(n_neighbors=5), EditedNeighborsSelector(5)])
def test_neighbour_selectors_are_judged_with_their_own_k(mixed, selector):
    X_train, X_test, y_train, y_test = train_test_split(*mixed, test_size=1 / 3, random_state=0)
    found = evaluate(selector, *mixed, n_splits=1)
    [line] = found.to_frame().itertuples()
    assert line.n_kept == len(selector.fit(X_train, y_train).sample_indices_)
    assert line.test_all_rows == pytest.approx(KNearest(5).fit(X_train, y_train).score(X_test, y_test))
    assert "no interval" in found.summary()


def test_rivals_learn_from_a_mixed_table_with_missing_values(mixed, shown):
    X_train, X_test, y_train, y_test = train_test_split(*mixed, test_size=1 / 3, random_state=0)
    found = evaluate(FirstHalf(), *mixed, n_splits=1, rivals=True)
    expected = rival_learners(0)["svm"].fit(X_train, y_train).score(X_test, y_test)
    assert found.to_frame()["test_svm"][0] == pytest.approx(expected)
    assert all(name in found.summary() for name in ("SVM", "random forest", "AdaBoost"))


def test_an_interrupted_run_resumes_without_repeating_a_split(mixed, shown, monkeypatch, tmp_path):
    path = tmp_path / "saved.json"
    monkeypatch.setattr(FirstHalf, "interrupt_at", 2)
    partial = evaluate(FirstHalf(), *mixed, n_splits=4, checkpoint=path)
    assert partial.interrupted and "after 2 of 4" in partial.summary()
    monkeypatch.setattr(FirstHalf, "interrupt_at", None)
    resumed = evaluate(FirstHalf(), *mixed, n_splits=4, checkpoint=path)
    assert len(shown) == 4 and not resumed.interrupted
    pd.testing.assert_frame_equal(scores(resumed), scores(evaluate(FirstHalf(), *mixed, n_splits=4)))


def test_a_selection_cut_short_by_ctrl_c_is_not_recorded(mixed, tmp_path):
    def press_ctrl_c(finished):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(ColumnGenerationSelector(callback=press_ctrl_c, **CHEAP), *mixed, checkpoint=tmp_path / "saved")
    assert json.loads((tmp_path / "saved").read_text())["records"] == {}


def test_a_checkpoint_refuses_other_tables_settings_and_files(mixed, tmp_path):
    (X, y), path = mixed, tmp_path / "saved.json"
    run = {"n_splits": 1, "checkpoint": path}
    evaluate(ColumnGenerationSelector(**CHEAP), X, y, **run)
    saved = path.read_text()
    with pytest.raises(IsoptError, match="another table"):
        evaluate(ColumnGenerationSelector(**CHEAP), X.assign(weight=X["weight"] + 1e-9), y, **run)
    with pytest.raises(IsoptError, match="other settings"):
        evaluate(ColumnGenerationSelector(max_size=9, **CHEAP), X, y, **run)
    with pytest.raises(IsoptError, match="other settings"):
        evaluate(ColumnGenerationSelector(**CHEAP), X, y, random_state=1, **run)
    evaluate(ColumnGenerationSelector(n_jobs=1, **CHEAP), X.copy(), y, **run)
    assert path.read_text() == saved
    path.write_text("my notes")
    with pytest.raises(IsoptError, match="not a checkpoint"):
        evaluate(ColumnGenerationSelector(**CHEAP), X, y, **run)
    assert path.read_text() == "my notes"


def test_sparse_rows_reach_the_users_classifier_as_they_are(shown, tmp_path):
    X, y = sparse.random_array((30, 8), density=0.5, rng=0), np.arange(30) % 2
    evaluate(FirstHalf(), X, y, n_splits=1, classifier=MultinomialNB(), checkpoint=tmp_path / "saved")
    assert sparse.issparse(shown[0][0])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 121}, "fewer folds"),
        ({"folds": 3, "n_splits": 3}, "leave out"),
        ({"test_size": 1}, "none to train on"),
        ({"groups": np.zeros(120)}, "more groups"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"metric": "acuracy"}, "did you mean"),
    ],
)
def test_mistakes_are_named(mixed, options, words):
    with pytest.raises(IsoptError, match=words):
        evaluate(ColumnGenerationSelector(**CHEAP), *mixed, **options)


def test_rivals_take_weights_alike_when_metadata_is_routed():
    X, y, weights = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2, np.arange(60.0) + 1

    def scores():
        selector = ColumnGenerationSelector(**CHEAP, random_state=0)
        return evaluate(selector, X, y, sample_weight=weights, n_splits=1, rivals=True).to_frame().filter(like="test_")

    with config_context(enable_metadata_routing=True):
        routed = scores()
    assert routed.equals(scores())


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_it_runs_under_a_backend_that_cannot_stream_results(n_jobs):
    with parallel_config(backend="multiprocessing", n_jobs=n_jobs):
        assert len(evaluate(EditedNeighborsSelector(), *blobs(), n_splits=2).to_frame()) == 2
