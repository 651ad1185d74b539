import itertools

import numpy as np
import pytest

from isopt.classifiers import LEARNERS, Criterion, KernelData, SearchTask
from isopt.data._columns import Columns
from isopt.data._encoding import Schema
from tests.classifiers.literal_neighbors import random_table

N_ROWS = 45


class Case:
    """A table with ties and missing cells, and a criterion that is summed from the kernel's predictions."""

    def __init__(self, k, loss, weighted=False, costs=False, units=(1.0, 0.0)):
        rng = np.random.default_rng(k)
        X, _ = random_table(rng, N_ROWS)
        schema = Schema.of(X)
        values = schema.encode(X)
        weights = rng.integers(5, size=N_ROWS) / 4 if weighted else None
        left_out = np.where(rng.random(N_ROWS) < 0.7, np.arange(N_ROWS), -1)
        query_weights = rng.dirichlet(np.ones(N_ROWS))
        if loss == "squared":
            kind, self.strata = LEARNERS["knn-regressor"], np.zeros(N_ROWS, int)
            targets = rng.integers(5, size=N_ROWS) * units[0] + units[1]
            data = KernelData(values, targets, 0, schema.n_levels, values, left_out, weights)
            self.criterion = Criterion(np.full(N_ROWS, 1 / N_ROWS), targets, None, loss, 1.0)
        else:
            kind, self.strata = LEARNERS["knn"], np.arange(N_ROWS, dtype=np.int32) % 3
            data = KernelData(values, self.strata, 3, schema.n_levels, values, left_out, weights)
            expected, credit = rng.dirichlet(np.ones(3), (2, N_ROWS))
            decision = -rng.random((3, 3)) * (1 - np.eye(3)) if costs else None
            self.criterion = Criterion(query_weights, expected, credit, loss, 0.05 if loss == "log" else 0.7, decision)
        self.kernel = kind.kernel(kind.estimator(k), data)
        self.search = kind.local_search(kind.estimator(k), data, self.criterion)

    def scores(self, subsets):
        criterion, columns = self.criterion, Columns.of(subsets, N_ROWS)
        predicted = self.kernel.predict(columns)
        if criterion.loss == "squared":
            return -((predicted - criterion.expected) ** 2) @ criterion.weights
        shares = self.kernel.probabilities(columns).transpose(0, 2, 1)
        decided = predicted if criterion.decision is None else (shares @ criterion.decision).argmax(axis=2)
        credit = np.where(predicted < 0, 0, criterion.credit[np.arange(N_ROWS), decided])
        if criterion.loss == "brier":
            loss = ((shares - criterion.expected) ** 2).sum(axis=2)
        else:
            loss = -(criterion.expected * np.log(shares.clip(np.finfo(float).eps))).sum(axis=2)
        return (credit - criterion.loss_weight * loss) @ criterion.weights

    def task(self, prices=0.0, floor=0, max_size=N_ROWS, required=(), candidates=range(N_ROWS)):
        floors = np.full(self.strata.max() + 1, floor)
        is_required = np.isin(np.arange(N_ROWS), required)
        return SearchTask(
            prices * np.ones(N_ROWS), np.array(candidates, int), is_required, self.strata, floors, max_size
        )

    def improve(self, task, start=()):
        return list(self.search.improve(np.array(start, int), task, np.random.default_rng(0)))


@pytest.mark.parametrize("k", [1, 2, 3, 6])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("loss", "costs"), [("brier", False), ("log", False), ("brier", True), ("squared", False)])
def test_move_gains_are_the_changes_that_refitting_gives(k, weighted, loss, costs):
    case = Case(k, loss, weighted, costs)
    for size in 2, 3, 7, 30:
        rows, others = map(np.sort, np.split(np.random.default_rng(size).permutation(N_ROWS), [size]))
        [present] = case.scores([rows])
        lost, gained = case.search.move_gains(rows, others)
        assert lost == pytest.approx(present - case.scores([rows[rows != row] for row in rows]), abs=1e-12)
        assert gained == pytest.approx(case.scores([[*rows, row] for row in others]) - present, abs=1e-12)


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize(("loss", "weighted"), [("brier", False), ("log", True), ("squared", True)])
@pytest.mark.parametrize(("price", "max_size"), [(0.0, 6), (0.01, N_ROWS)])
def test_the_search_ends_where_no_addition_removal_or_swap_pays(k, loss, weighted, price, max_size):
    case = Case(k, loss, weighted)
    task = case.task(price * np.random.default_rng(0).random(N_ROWS), max_size=max_size)
    assert case.search.can_improve
    rows = case.improve(task)[-1]
    leaving, entering = [None, *rows], [None, *np.setdiff1d(range(N_ROWS), rows)]
    near = [list({*rows, new} - {old, None}) for old, new in itertools.product(leaving, entering)]
    near = [subset for subset in near if 0 < len(subset) <= max_size]
    net = case.scores(near) - [task.prices[subset].sum() for subset in near]
    assert set(near[0]) == set(rows) and net.max() <= net[0] + 1e-9


@pytest.mark.parametrize("start", [(), (0, 3), range(N_ROWS)], ids=["empty", "short", "too large"])
@pytest.mark.parametrize("price", [-0.1, 0.0, 1.0])
def test_every_column_keeps_to_the_limits(start, price):
    case = Case(3, "brier")
    columns = case.improve(case.task(price, floor=2, max_size=8, required=[1, 4, 7], candidates=range(20)), start)
    for rows in columns:
        assert (np.diff(rows) > 0).all() and len(rows) <= 8 and {1, 4, 7} <= set(rows) <= {*range(20), *start}
        assert np.bincount(case.strata[rows], minlength=3).min() >= 2
    assert len(columns[-1]) == {-0.1: 8, 1.0: 7}.get(price, len(columns[-1]))


def test_with_no_candidates_the_search_only_drops_rows():
    case = Case(1, "brier")
    assert len(case.improve(case.task(1.0, candidates=()), range(9))[-1]) == 1


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("units", [(1e-9, 0.0), (1.8, 32.0), (-3e7, 1e9)])
def test_the_targets_units_change_no_kept_row(k, units):
    plain, other = Case(k, "squared"), Case(k, "squared", units=units)
    for price, max_size in (0.0, 20), (0.01, N_ROWS):
        expected = plain.improve(plain.task(price, max_size=max_size))[-1]
        assert other.improve(other.task(price * units[0] ** 2, max_size=max_size))[-1].tolist() == expected.tolist()


def test_one_neighbour_seeks_the_likeliest_classes_while_its_values_stay_exact():
    expected = np.array([[1.0, 0.0], [0.3, 0.7], [0.3, 0.7]])  # class 0 is expected more often, but 1 is likelier twice
    data = KernelData(np.array([[0.0], [1.0]]), np.arange(2, dtype=np.int32), 2, np.zeros(1, int), np.ones((3, 1)))
    search = LEARNERS["knn"].local_search(
        LEARNERS["knn"].estimator(1), data, Criterion(np.full(3, 1 / 3), expected, expected, "brier", 0.0)
    )
    task = SearchTask(np.zeros(2), np.arange(2), np.zeros(2, bool), data.labels, np.zeros(2, int), 1)
    assert list(search.improve(np.array([0]), task, np.random.default_rng(0)))[-1].tolist() == [1]
    assert search.move_gains(np.array([0]), np.array([1])).gained == pytest.approx([(1.4 - 1.6) / 3])
