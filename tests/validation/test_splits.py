"""The user's own splits, and folds that differ from the whole table."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import CategoricalNB

from isopt import IsoptError, SelectedClassifier, evaluate, tune
from isopt.classifiers import NaiveBayes
from isopt.models import PriceOut, price_out_problem
from isopt.study import TimeSplit
from tests.selection.support import blobs, by_ranks, quick, unguarded


@pytest.fixture
def spy():
    """A teacher that notes the rows that it is shown."""

    class Spy(NaiveBayes):
        seen = []  # noqa: RUF012

        def fit(self, X, y):
            self.seen.append(X.index.tolist())
            return super().fit(X, y)

    return Spy()


@pytest.mark.parametrize("cv", [KFold(4), list(KFold(4).split(range(60))), PredefinedSplit(np.arange(60) // 15)])
def test_the_guard_judges_on_the_given_splits(cv):
    X, y = blobs(gap=0.8)
    guard = quick(cv=cv, max_size=12).fit(X, y).result_.guard
    assert guard.folds == 4
    assert guard.all_rows_score == pytest.approx(np.mean(cross_val_predict(NaiveBayes(), X, y, cv=KFold(4)) == y))


def test_a_splitter_with_no_seed_gets_the_selectors():
    first, again = (quick(cv=ShuffleSplit(2), max_size=12).fit(*blobs(gap=0.5)) for _ in range(2))
    assert first.result_.guard == again.result_.guard


def test_an_order_in_time_holds_within_a_shuffled_outer_split(spy):
    evaluate(quick(teacher=spy, cv=TimeSeriesSplit(2), max_size=9), *blobs(), n_splits=1)
    whole, *folds = spy.seen
    assert len(folds) == 2
    assert all(fold == sorted(whole)[: len(fold)] for fold in folds)


def test_listed_splits_keep_to_their_rows_within_an_outer_split(spy):
    cv = [(np.arange(30), np.arange(30, 60))]
    evaluate(quick(teacher=spy, cv=cv, max_size=9), *blobs(), n_splits=1)
    whole, fold = spy.seen
    assert fold == [row for row in whole if row < 30]


def test_times_in_any_order_never_let_the_future_teach(spy):
    days = pd.Timestamp("2020") + pd.to_timedelta(np.random.default_rng(0).permutation(90) // 3, unit="D")
    selector = quick(teacher=spy, cv=TimeSplit(days, 2), max_size=9)
    found = evaluate(selector, *blobs(90))
    assert found.to_frame()["n_test"].sum() == 45
    assert len(spy.seen) == 6
    assert all(days[rows].max() < days.delete(rows).min() for rows in spy.seen)


def test_a_period_leaves_out_the_groups_that_it_trains_on():
    [(training, test)] = TimeSplit(np.arange(6), 1).split(np.zeros(6), groups=[0, 1, 2, 3, 0, 4])
    assert (training.tolist(), test.tolist()) == ([0, 1, 2], [3, 5])


def test_evaluate_and_tune_score_as_scikit_learn_does_on_the_same_splits():
    X, y = blobs(90, gap=0.7)
    cv = TimeSeriesSplit(2)
    selector = unguarded(max_size=12, metric="neg_log_loss")
    expected = cross_val_score(SelectedClassifier(selector), X, y, cv=cv, scoring="neg_log_loss")
    assert evaluate(selector, X, y, cv=cv).to_frame()["test_selected"].tolist() == pytest.approx(expected)
    assert tune(selector, X, y, grid={"max_size": [12]}, cv=cv).best_score == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("cv", "words"),
    [
        ("kfold", "cv must be"),
        (1, "at least 2"),
        ([1, 2], "cv must be"),
        ([], "no split"),
        ([([0, 1, 2], [99])], "from 0 to 59"),
        ([([0, 1, 2], [2, 3])], "rows that it trains on"),
        (GroupKFold(2), "GroupKFold cannot split"),
        (TimeSplit([1, 2]), "2 times for 60 rows"),
        (TimeSplit([None, *range(59)]), "position 0 is missing"),
    ],
)
def test_wrong_splits_are_named(cv, words):
    with pytest.raises(IsoptError, match=words):
        quick(cv=cv).fit(*blobs())
    with pytest.raises(IsoptError, match=words):
        evaluate(quick(), *blobs(), cv=cv)


def test_a_floor_that_would_fill_a_fold_shrinks_with_it():
    X, y = blobs(150, gap=0.8)
    selector = quick(min_per_class=34, max_size=110)
    guard = selector.fit(X, y).result_.guard
    assert guard.log_loss.change != 0
    assert guard.low < guard.high
    splits = evaluate(selector.set_params(guard=False), X, y, folds=3).to_frame()
    assert splits["n_kept"].between(66, 73).all()


def test_a_fraction_that_meets_the_floors_on_the_table_does_so_on_a_fold():
    assert quick(max_size=0.1, min_per_class=2).fit(*blobs()).result_.guard.folds == 3


def test_models_that_never_disagree_on_held_out_rows_still_get_an_interval():
    X, y = blobs(gap=50)
    guard = quick("knn", max_size=12, min_per_class=3).fit(X, y).result_.guard
    assert (guard.low, guard.high) == pytest.approx((-3 / 60, 3 / 60))
    assert evaluate(quick("knn", max_size=12, min_per_class=3), X, y, folds=2).change.high == pytest.approx(3 / 60)


def test_a_code_that_a_fold_lacks_is_named_as_the_classifiers_failure():
    y = np.arange(60) % 3
    X = np.c_[y, np.arange(60) % 2]
    X[5, 1] = 9
    assert "classifier fails" in by_ranks(CategoricalNB(), guard=True).fit(X, y).result_.unchecked_because
    with pytest.raises(IsoptError, match="classifier fails on a split"):
        evaluate(by_ranks(CategoricalNB()), X, y, folds=3)
    with pytest.raises(IsoptError, match="classifier fails on a split"):
        tune(by_ranks(CategoricalNB()), X, y, grid={"max_size": [9]})


def test_a_text_column_that_is_blank_in_a_fold_stays_text():
    X, y = blobs()
    X["remark"] = pd.Series(["late"] + [None] * 59, dtype=object)
    assert quick(max_size=12).fit(X, y).result_.guard.folds == 3
    assert len(evaluate(quick(), X, y, folds=2).to_frame()) == 2


def test_costs_serve_a_fold_that_lacks_a_class():
    X, y = blobs()
    y[0] = 3
    selector = quick(max_size=12, costs=1 - np.eye(4))
    assert selector.fit(X, y).result_.guard.folds == 3
    assert evaluate(selector.set_params(guard=False), X, y, folds=2).metric == "expected_cost"


def test_a_constraint_that_a_fold_cannot_meet_is_named_as_such():
    model = price_out_problem().model
    model.flag = pyo.Param(model.instances)
    model.wanted = pyo.Constraint(rule=lambda m: sum(m.flag[i] * m.a[i] for i in m.instances) >= 2)
    facts = pd.DataFrame({"flag": (np.arange(60) < 2).astype(int)})
    selector = quick(price_out=PriceOut(model), max_size=12)
    assert "constraints cannot be met" in selector.fit(*blobs(), row_data=facts).result_.unchecked_because
    with pytest.raises(IsoptError, match="On a split"):
        evaluate(selector, *blobs(), row_data=facts, folds=3)


@pytest.mark.parametrize(
    "times",
    [
        pd.Categorical(["May", "Jan", "Apr", "Feb"], ["Jan", "Feb", "Apr", "May"], ordered=True),
        ["2024-10-01", "2024-1-31", "2024-9-01", "2024-2-01"],
    ],
)
def test_times_are_in_their_own_order_and_not_the_alphabets(times):
    [(training, test)] = TimeSplit(times, 1).split(np.zeros(4))
    assert (training.tolist(), test.tolist()) == ([1, 3], [0, 2])


@pytest.mark.parametrize(
    "times",
    [["01/02/2024", "02/01/2024"], ["1223", "0124"], ["12.2023", "01.2024"], ["2024-01-01", ""], ["now", "2024"]],
)
def test_times_whose_order_is_in_doubt_are_refused(times):
    with pytest.raises(IsoptError, match="to_datetime"):
        list(TimeSplit(times).split(np.zeros(2)))
