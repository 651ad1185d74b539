"""Move gains and the search for a tree's rows, against refits of the estimator."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

from isopt.classifiers import C45Tree, Criterion, KernelData, SearchTask, kind_of
from isopt.data._encoding import Schema
from isopt.pricing.local_search import _tree
from tests.classifiers.tree.test_estimator import noisy_table

NO_ROWS = np.empty(0, int)


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr(_tree, "_LEAST_EFFORT", 1.5e8)


class Problem:
    """A table whose own rows are the queries."""

    def __init__(self, X, y, weights=None, expected=None, **criterion):
        self.X = X
        self.y = np.asarray(y, np.int32)
        self.weights = weights
        self.schema = Schema.of(X)
        self.n_classes = self.y.max() + 1
        expected = np.eye(self.n_classes)[self.y] * 0.7 + 0.3 / self.n_classes if expected is None else expected
        shares = np.random.default_rng(0).dirichlet(np.full(len(y), 20))
        self.criterion = replace(Criterion(shares, expected, expected, "brier", 0.25), **criterion)
        values = self.schema.encode(X)
        data = KernelData(values, self.y, self.n_classes, self.schema.n_levels, values, weights=weights)
        self.search = kind_of(C45Tree()).local_search(C45Tree(), data, self.criterion)

    def fit(self, rows):
        X = self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]
        weights = None if self.weights is None else self.weights[rows]
        return C45Tree(schema=self.schema).fit(X, self.y[rows], sample_weight=weights)

    def score(self, rows):
        tree = self.fit(rows)
        criterion = self.criterion
        p = np.zeros((len(self.y), self.n_classes))
        p[:, tree.classes_] = tree.predict_proba(self.X)
        chosen = (p if criterion.decision is None else p @ criterion.decision).argmax(axis=1)
        credit = 0 if criterion.credit is None else criterion.credit[np.arange(len(p)), chosen]
        logarithms = np.log(p.clip(np.finfo(float).eps))
        losses = (p - criterion.expected) ** 2 if criterion.loss == "brier" else -criterion.expected * logarithms
        return criterion.weights @ (credit - criterion.loss_weight * losses.sum(axis=1))

    def task(self, price=0.0, **changes):
        n_rows = len(self.y)
        floors = np.ones(self.n_classes, int)
        task = SearchTask(np.full(n_rows, price), np.arange(n_rows), np.zeros(n_rows, bool), self.y, floors, n_rows)
        return replace(task, **changes)

    def columns(self, task, start=NO_ROWS, seed=0):
        return list(self.search.improve(start, task, np.random.default_rng(seed)))


def corner_table(n_rows=1500):
    """The class is 1 in one corner, and a tenth of the labels are wrong. The criterion knows the truth."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 4))
    truth = ((X[:, 0] > 0.4) & (X[:, 1] > 0.3)).astype(int)
    return Problem(X, truth ^ (rng.random(n_rows) < 0.1), expected=np.eye(2)[truth]), truth


@pytest.mark.parametrize(
    ("missing", "changes"),
    [
        (0, {}),
        (0.2, {}),
        (0.1, {"weights": np.arange(300) % 4 * 0.8}),
        (0.1, {"loss": "log", "credit": None, "loss_weight": 1.0}),
        (0, {"decision": -np.array([[0, 1.1, 1.7], [5.3, 0, 1.3], [2.9, 0.7, 0]])}),
    ],
)
def test_values_are_the_changes_that_refitting_gives(missing, changes):
    problem = Problem(*noisy_table(1, 300, missing), **changes)
    rows = np.arange(0, 120, 3)
    candidates = np.arange(200, 215)
    lost, gained = problem.search.move_gains(rows, candidates)
    whole = problem.score(rows)
    assert lost[:15] == pytest.approx([whole - problem.score(np.delete(rows, i)) for i in range(15)], abs=1e-9)
    assert gained == pytest.approx([problem.score([*rows, row]) - whole for row in candidates], abs=1e-9)
    assert np.count_nonzero(gained) > 5


def test_estimated_values_are_exact_while_the_tests_stay(monkeypatch):
    X = np.tile([[0.0], [1.0]], (40, 1))
    problem = Problem(X, (X[:, 0] > 0) ^ (np.arange(80) % 7 == 0), weights=1.0 + np.arange(80) % 3)
    exact = problem.search.move_gains(np.arange(50), np.arange(50, 80))
    monkeypatch.setattr(_tree, "_MOST_EXACT_ROWS", 0)
    estimated = problem.search.move_gains(np.arange(50), np.arange(50, 80))
    np.testing.assert_allclose(np.concatenate(estimated), np.concatenate(exact), atol=1e-9)


def test_a_few_rows_teach_a_rule_that_noise_hides():
    problem, truth = corner_table()
    rows = problem.columns(problem.task(1e-3))[-1]
    assert len(rows) <= 15
    assert problem.fit(rows).score(problem.X, truth) > 0.98


def test_the_search_finds_the_best_column_of_a_tiny_table():
    X, y = noisy_table(3, 9, 0)
    problem = Problem(X.iloc[:, :3].to_numpy(), y % 2)
    subsets = [list(rows) for size in range(2, 7) for rows in combinations(range(9), size)]
    best = max(problem.score(rows) - 0.01 * len(rows) for rows in subsets if len(set(problem.y[rows])) == 2)
    found = problem.columns(problem.task(0.01, max_size=6))[-1]
    assert problem.score(found) - 0.01 * len(found) == pytest.approx(best)


@pytest.mark.parametrize("start", [NO_ROWS, np.arange(0, 200, 2)])
def test_every_column_keeps_to_the_limits_and_beats_the_last(start):
    problem = Problem(*noisy_table(2, 400, 0.1))
    required = np.arange(400) < 5
    candidates = np.arange(0, 400, 2)
    task = problem.task(1e-3, candidates=candidates, required=required, floors=np.array([2, 12, 3]), max_size=30)
    columns = problem.columns(task, start)
    for rows in columns:
        assert len(rows) <= 30
        assert (np.diff(rows) > 0).all()
        assert set(range(5)) <= set(rows) <= {*candidates, *range(5)}
        assert (np.bincount(problem.y[rows]) >= task.floors).all()
    nets = [problem.score(rows) - 1e-3 * len(rows) for rows in columns]
    assert len(nets) > 1
    assert all(later > earlier - 1e-7 for earlier, later in pairwise(nets))


def test_prices_steer_the_rows():
    problem, _ = corner_table()
    prices = np.where(np.arange(1500) % 2, 0.05, 1e-4)
    prices[[11, 13]] = -0.01
    rows = problem.columns(problem.task(prices=prices))[-1]
    assert list(rows[rows % 2 == 1]) == [11, 13]


def test_a_search_is_repeatable_and_never_ends_below_its_start():
    problem = Problem(*noisy_table(2, 400, 0))
    task = problem.task(max_size=40)
    first = problem.columns(task)[-1]
    np.testing.assert_array_equal(first, problem.columns(task)[-1])
    assert problem.score(problem.columns(task, first, seed=1)[-1]) >= problem.score(first) - 1e-7


def test_limits_that_no_column_meets_give_none():
    problem = Problem(*noisy_table(2, 50, 0))
    assert problem.columns(problem.task(max_size=2)) == []
    assert problem.columns(problem.task(candidates=NO_ROWS)) == []


def test_rows_of_no_weight_are_not_chosen():
    problem = Problem(*noisy_table(2, 200, 0), weights=np.arange(200) % 2 * 2.0)
    assert (problem.columns(problem.task())[-1] % 2 == 1).all()


def test_no_kept_row_gains_less_than_its_price():
    problem, _ = corner_table(400)
    rows = problem.columns(problem.task(1e-5))[-1]
    assert problem.search.move_gains(rows, NO_ROWS).lost.min() >= 1e-5


def test_a_rare_class_gets_a_test_although_it_never_wins():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 2))
    risk = np.where(X[:, 0] > 0.6, 0.35 + 0.1 * X[:, 1], 0.02)
    problem = Problem(X, rng.random(1500) < risk, expected=np.column_stack([1 - risk, risk]), loss_weight=1.0)
    predicted = problem.fit(problem.columns(problem.task(1e-5))[-1]).predict_proba(X)[:, 1]
    assert predicted[risk > 0.3].mean() > predicted[risk < 0.3].mean() + 0.2
