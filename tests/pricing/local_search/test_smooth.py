"""Move gains and the local search of logistic regression, naive Bayes and ridge regression, against real fits."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import spearmanr

from isopt.classifiers import Criterion, Linear, Logistic, NaiveBayes, SearchTask, kind_of
from isopt.data._columns import Columns
from isopt.pricing.local_search import _smooth
from isopt.pricing.local_search._quadratic_model import ClassCriterion
from tests.classifiers.tables import kernel_data, numeric_table, table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NO_ROWS = np.empty(0, int)


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr(_smooth, "_MOST_STEPS", 60)


class Case:
    """A learner that is judged on its own training rows."""

    def __init__(self, estimator, X, y, weights=None, **changes):
        self.data = kernel_data(X, y, weights)
        evenly = np.full(len(y), 1 / len(y))
        if self.data.n_classes:
            expected = 0.8 * np.eye(self.data.n_classes)[y] + 0.2 / self.data.n_classes
            self.criterion = replace(Criterion(evenly, expected, None, "log", 1.0), **changes)
        else:
            self.criterion = Criterion(evenly, y, None, "squared", 1.0)
        self.kernel = kind_of(estimator).kernel(estimator, self.data)
        self.search = kind_of(estimator).local_search(estimator, self.data, self.criterion)

    def scores(self, columns):
        """The criterion by its definition."""
        columns = Columns.of(columns, len(self.data.labels))
        criterion = self.criterion
        if criterion.loss == "squared":
            return -((self.kernel.predict(columns) - criterion.expected) ** 2) @ criterion.weights
        p = self.kernel.probabilities(columns).transpose(0, 2, 1)
        if criterion.loss == "log":
            gains = criterion.loss_weight * (criterion.expected * np.log(np.maximum(p, np.exp(-36)))).sum(axis=2)
        else:
            gains = -criterion.loss_weight * ((p - criterion.expected) ** 2).sum(axis=2)
        if criterion.credit is not None:
            predicted = (p if criterion.decision is None else p @ criterion.decision).argmax(axis=2)
            gains += criterion.credit[np.arange(p.shape[1]), predicted]
        return gains @ criterion.weights

    def refitted(self, rows, candidates):
        [score] = self.scores([rows])
        lost = score - self.scores([np.delete(rows, i) for i in range(len(rows))])
        return lost, self.scores([np.append(rows, row) for row in candidates]) - score

    def task(self, price=0.0, **changes):
        n_rows = len(self.data.labels)
        strata = self.data.labels if self.data.n_classes else np.zeros(n_rows, int)
        floors = np.ones(max(self.data.n_classes, 1), int)
        task = SearchTask(np.full(n_rows, price), np.arange(n_rows), np.zeros(n_rows, bool), strata, floors, n_rows)
        return replace(task, **changes)

    def improve(self, rows=NO_ROWS, **task):
        return list(self.search.improve(rows, self.task(**task), np.random.default_rng(0)))


def case_of(learner, n_rows=300, n_classes=3, weights=None):
    X, y = numeric_table(n_rows, 3, [3]) if learner is Linear else table(n_rows, n_classes, 3, [3])
    return Case(learner(), X, y, weights)


every_learner = pytest.mark.parametrize("learner", [Logistic, NaiveBayes, Linear])


@every_learner
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_are_near_the_changes_in_real_fits(learner, n_classes, weighted, monkeypatch):
    monkeypatch.setattr(_smooth, "_CHECKING_WORK", 0)
    case = case_of(learner, 500, n_classes, np.random.default_rng(0).choice([0, 0.5, 2], 500) if weighted else None)
    rows = np.arange(200)
    candidates = np.arange(200, 300)
    for found, true in zip(case.search.move_gains(rows, candidates), case.refitted(rows, candidates), strict=True):
        assert np.linalg.norm(found - true) < 0.2 * np.linalg.norm(true)


@pytest.mark.parametrize(
    ("estimator", "shape"),
    [
        (Logistic(), (2, 150, [])),
        (Logistic(), (8, 90, [])),
        (Logistic(), (2, 2, [400])),
        (NaiveBayes(), (2, 0, [400, 3])),
    ],
)
def test_estimates_rank_the_rows_of_wide_tables(estimator, shape, monkeypatch):
    monkeypatch.setattr(_smooth, "_CHECKING_WORK", 0)
    case = Case(estimator, *table(400, *shape))
    rows = np.arange(60)
    candidates = np.arange(60, 120)
    for found, true in zip(case.search.move_gains(rows, candidates), case.refitted(rows, candidates), strict=True):
        assert spearmanr(found, true).statistic > 0.6


def test_the_newton_step_is_exact_for_ridge_regression_on_levels(monkeypatch):
    monkeypatch.setattr(_smooth, "_CHECKING_WORK", 0)
    case = Case(Linear(), *numeric_table(80, 0, [3, 7]))
    rows = np.arange(15)
    candidates = np.arange(15, 80)
    for found, true in zip(case.search.move_gains(rows, candidates), case.refitted(rows, candidates), strict=True):
        assert found == pytest.approx(true, abs=1e-5)


@pytest.mark.parametrize("learner", [Logistic, NaiveBayes])
@pytest.mark.parametrize("loss", ["log", "brier"])
@pytest.mark.parametrize("costs", [None, np.array([[0, 1, 1], [5, 0, 2], [1, 1, 0.0]])])
def test_a_few_rows_get_true_values_even_where_a_class_comes_or_goes(learner, loss, costs):
    X, y = table(90, 3, 3, [3])
    decision = None if costs is None else -costs
    credit = np.eye(3)[y] if costs is None else -costs[y]
    case = Case(learner(), X, y, loss=loss, loss_weight=0.3, credit=credit, decision=decision)
    rows = np.array([0, 1, 3, 6, 9, 12])
    candidates = np.array([2, 4, 5, 15])
    for found, true in zip(case.search.move_gains(rows, candidates), case.refitted(rows, candidates), strict=True):
        assert found == pytest.approx(true, abs=0.03)


@pytest.mark.parametrize("loss", ["log", "brier"])
@pytest.mark.parametrize("has_costs", [False, True])
def test_the_gradient_is_that_of_the_smooth_criterion(loss, has_costs):
    rng = np.random.default_rng(0)
    expected = softmax(rng.normal(size=(4, 3)), axis=1)
    decision = rng.normal(size=(3, 3)) if has_costs else None
    criterion = ClassCriterion(Criterion(rng.dirichlet(np.ones(4)), expected, rng.random((4, 3)), loss, 0.3, decision))
    scores = rng.normal(size=(3, 4))
    gradient = criterion.quadratic(scores, 4.0, np.ones(4), 10, rng).gradient
    for cell in product(range(3), range(4)):
        nudge = np.zeros((3, 4))
        nudge[cell] = 0.01
        rise = criterion.values(scores + nudge, 4.0)[1] - criterion.values(scores - nudge, 4.0)[1]
        assert gradient[cell] == pytest.approx(rise / 0.02, abs=1e-4)


@every_learner
def test_each_column_keeps_to_the_limits_and_beats_the_last(learner):
    case = case_of(learner, weights=np.arange(300.0) % 5)
    floors = np.array([9] if learner is Linear else [6, 0, 2])
    prices = np.random.default_rng(0).normal(0.002, 0.002, 300)
    required = np.isin(np.arange(300), [0, 7])
    columns = case.improve(
        np.arange(100, 160),
        prices=prices,
        floors=floors,
        required=required,
        candidates=np.arange(100, 250),
        max_size=20,
    )
    strata = case.task().strata
    for rows in columns:
        assert {0, 7} <= set(rows) <= {0, 7, *range(100, 250)}
        assert len(rows) <= 20
        assert (np.bincount(strata[rows], minlength=len(floors)) >= floors).all()
    nets = case.scores(columns) - [prices[rows].sum() for rows in columns]
    assert len(nets) > 3
    assert np.diff(nets).min() > -1e-3


@every_learner
def test_thirty_rows_do_about_as_well_as_all(learner):
    case = case_of(learner, 600)
    found, everything, *random = case.scores(
        [case.improve(max_size=30)[-1], np.arange(600), *np.arange(600).reshape(20, 30)]
    )
    assert found > max(random)
    assert found > 1.03 * everything


@every_learner
def test_a_higher_price_buys_fewer_rows(learner):
    case = case_of(learner)
    assert len(case.improve(price=0.02)[-1]) < 15 < len(case.improve(price=1e-5)[-1])


@every_learner
def test_the_search_comes_near_the_best_of_all_small_columns(learner):
    case = case_of(learner, 18, n_classes=2)
    scores = case.scores(list(combinations(range(18), 4)))
    assert case.scores(case.improve(max_size=4)[-1:]) >= np.quantile(scores, 0.98)


def test_naive_bayes_is_led_to_discount_a_repeated_attribute():
    votes = np.random.default_rng(0).integers(2, size=(600, 7))
    y = (votes.sum(axis=1) > 3).astype(int)
    X = pd.DataFrame(votes[:, [0, 0, 0, 0, *range(1, 7)]]).astype("category")
    case = Case(NaiveBayes(), X, y, credit=np.eye(2)[y], loss_weight=0.0)
    everything, found = case.scores([np.arange(600), case.improve(price=1e-5)[-1]])
    assert everything < 0.8
    assert found > 0.97


@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (1.8, 32), (1e-9, 0)])
def test_the_targets_units_change_no_kept_row(factor, offset):
    X, y = numeric_table(200, 4, [3])
    twice = np.arange(400) % 200
    plain = Case(Linear(), X.iloc[twice], y[twice]).improve(price=1e-3)
    scaled = Case(Linear(), X.iloc[twice], y[twice] * factor + offset).improve(price=1e-3 * factor**2)
    assert np.array_equal(plain[-1], scaled[-1])


@every_learner
@pytest.mark.parametrize("fault", ["constant", "blank", "outlier", "one target", "one row"])
def test_awkward_tables_give_finite_values_and_a_column(learner, fault):
    X, y = table(40, 2, 3, [3])
    if fault == "constant":
        X = X.assign(x0=1.0, x1=2.0, x2=0.0, x3="same")
    elif fault == "blank":
        X = X.assign(x0=np.nan)
    elif fault == "outlier":
        X.loc[30, "x0"] = 1e30
    elif fault == "one target":
        y = 0 * y
    case = Case(learner(), X, y.astype(float) if learner is Linear else y)
    size = 1 if fault == "one row" else 10
    assert np.isfinite(np.concatenate(case.search.move_gains(np.arange(size), np.arange(size, 40)))).all()
    assert 1 <= len(case.improve(price=1e-3, max_size=size, floors=0 * case.task().floors)[-1]) <= size
