import signal
import threading
from types import SimpleNamespace

import numpy as np
import pyomo.environ as pyo
import pytest
from sklearn.model_selection import KFold

from isopt import ColumnGenerationSelector, SelectionResult, tune
from isopt.classifiers import KNearest, NaiveBayes
from isopt.core import Clock, Stopped, termination_as_interrupt
from isopt.models import PriceOut, price_out_problem
from isopt.selection import _selection
from isopt.validation import _in_time
from tests.selection.support import blobs, by_ranks, quick, unguarded


@pytest.mark.parametrize("stage", ["teacher", "round", "guard"])
def test_wherever_a_run_is_interrupted_the_rows_are_no_worse_than_all_rows(stage):
    class Teacher(NaiveBayes):
        def fit(self, X, y):
            if stage == ("teacher" if len(y) == 90 else "guard"):
                raise KeyboardInterrupt
            return super().fit(X, y)

    def callback(finished):
        if stage == "round":
            raise KeyboardInterrupt

    result = quick("tree", teacher=Teacher(), callback=callback).fit(*blobs(90)).result_
    assert result.stop_reason == "interrupted"
    assert len(result.sample_indices) == 90 or result.search_score >= result.all_rows_search_score
    assert SelectionResult.from_json(result.to_json()).summary() == result.summary()


def test_time_that_runs_out_before_any_column_keeps_all_rows():
    X, y = blobs()
    selector = ColumnGenerationSelector(time_limit=1e-9).fit(X, y)
    assert "before any selection was compared" in selector.result_.verdict()
    assert np.array_equal(selector.estimator_.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X))


def test_under_a_cap_a_stopped_teacher_gives_way_to_the_labels():
    X, y = blobs()
    selector = ColumnGenerationSelector(time_limit=1e-9, max_size=12, min_per_class=2).fit(X, y)
    assert np.bincount(y[selector.sample_indices_]).min() >= 2
    assert len(selector.sample_indices_) <= 12
    assert selector.result_.score_on == "training"
    assert selector.result_.search_score == pytest.approx(selector.estimator_.score(X, y))


def test_with_no_time_at_all_a_users_constraint_still_holds():
    model = price_out_problem().model
    model.exactly_nine = pyo.Constraint(rule=lambda m: sum(m.a[i] for i in m.instances) == 9)
    selector = ColumnGenerationSelector(price_out=PriceOut(model), time_limit=1e-9)
    assert len(selector.fit(*blobs()).sample_indices_) == 9
    tuning = tune(selector.set_params(score_on="training"), *blobs(), grid={"max_size": [12]}, choose_by="training")
    assert tuning.to_frame()["share_kept"][0] == pytest.approx(9 / 60)


def test_a_callback_that_stops_a_poor_search_gets_all_rows():
    X = np.repeat(np.arange(40.0), 3)[:, None]
    y = np.repeat(np.arange(40) % 2, 3)
    result = by_ranks(KNearest(1), guard=True, column_size=6, callback=lambda finished: True).fit(X, y).result_
    assert (len(result.sample_indices), result.stop_reason) == (120, "callback")


def test_the_folds_that_finished_count():
    class StopsInTheLastFold(NaiveBayes):
        def fit(self, X, y):
            if 59 not in X.index:
                raise KeyboardInterrupt
            return super().fit(X, y)

    result = quick(teacher=StopsInTheLastFold(), cv=KFold(3), max_size=20).fit(*blobs()).result_
    assert (result.guard.folds, result.stop_reason) == (2, "interrupted")


def test_a_request_to_terminate_ends_the_run_like_ctrl_c():
    before = signal.getsignal(signal.SIGTERM)
    selector = unguarded(callback=lambda finished: signal.raise_signal(signal.SIGTERM)).fit(*blobs())
    assert selector.result_.stop_reason == "interrupted"
    assert signal.getsignal(signal.SIGTERM) is before


def test_another_thread_leaves_the_handler_alone():
    handlers = []

    def look():
        with termination_as_interrupt():
            handlers.append(signal.getsignal(signal.SIGTERM))

    thread = threading.Thread(target=look)
    thread.start()
    thread.join()
    assert handlers == [signal.getsignal(signal.SIGTERM)]


def test_a_step_that_cannot_finish_in_time_is_not_started():
    clock = Clock(1_000)
    clock.check(needed=10)
    with pytest.raises(Stopped):
        clock.check(needed=2_000)
    assert clock.reason == "time-limit"


@pytest.mark.parametrize("power", [1.0, 1.3])
def test_the_time_of_a_fit_on_all_rows_is_foretold_from_how_it_grows(power, monkeypatch):
    spent = []
    monkeypatch.setattr(_in_time, "time", SimpleNamespace(perf_counter=lambda: sum(spent)))
    learner = SimpleNamespace(data=SimpleNamespace(present_rows=np.arange(1_000_000)), is_fast=True)
    foretold = _in_time.seconds_on_all_rows(lambda rows: spent.append((len(rows) / 1e6) ** power), learner, 10.0)
    assert 1 <= foretold <= 2 and sum(spent) < 0.1


def test_all_rows_are_no_fallback_where_their_fit_would_overrun_the_limit(monkeypatch):
    monkeypatch.setattr(_selection, "seconds_on_all_rows", lambda *_: 1e6)
    result = quick("tree", time_limit=1_000).fit(*blobs()).result_
    assert len(result.sample_indices) < 60 and result.kept_all_because is None
    assert (result.stop_reason, result.guard) == ("time-limit", None) and result.unchecked_because
