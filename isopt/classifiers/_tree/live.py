"""A column that moves are tried on, with the arrays that the trials need."""

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._marginals import Criterion
from isopt.classifiers._tree.arrays import LEAF, Settings, Tree, empty_tree, empty_work, training_rows
from isopt.classifiers._tree.payoffs import Judge, Payoffs
from isopt.classifiers._tree.prediction import by_attribute, empty_paths
from isopt.classifiers._tree.trials import MOVE_WIDTH, NO_ROW, Held, Limits, try_moves
from isopt.core import Floats, Ints

_NO_MOVE = np.full((1, MOVE_WIDTH), NO_ROW)
_GRAIN = 0.2  # of a query's usual worth


def scale_of(criterion: Criterion) -> float:
    """About the most that the criterion can differ by."""
    credit = 0.0 if criterion.credit is None else float(np.ptp(criterion.credit))
    return max(credit, criterion.loss_weight) or 1.0


def judge_of(queries: Floats, criterion: Criterion) -> Judge:
    order = np.random.default_rng(0).permutation(np.flatnonzero(criterion.weights))
    expected = np.asarray(criterion.expected[order], np.float64, order="C")
    credit = np.zeros_like(expected) if criterion.credit is None else criterion.credit[order]
    return Judge(
        queries=by_attribute(queries[order]),
        gaps=bool(np.isnan(queries).any()),
        weights=np.asarray(criterion.weights[order], np.float64),
        expected=expected,
        credit=np.asarray(credit, np.float64, order="C"),
        decision=np.empty((0, 0)) if criterion.decision is None else np.array(criterion.decision, float, order="C"),
        logarithmic=criterion.loss == "log",
        loss_weight=float(criterion.loss_weight),
        grain=_GRAIN * scale_of(criterion) / len(order),
    )


def fit_effort(size: int, data: KernelData) -> float:
    """Effort counts work, so that a seed gives the same rows on every machine. A unit takes about a nanosecond."""
    return 7.0 * (size + 4) * np.log2(size + 2) * (len(data.n_levels) + data.n_classes / 2 + 1)


def query_effort(n_classes: int) -> float:
    return 10.0 + n_classes


class LiveColumn:
    def __init__(self, data: KernelData, settings: Settings, judge: Judge, limits: Limits) -> None:
        self.effort = 0.0  # spent so far
        self._training = training_rows(data)
        self._settings = settings
        self._judge = judge
        self._limits = limits
        self._data = data
        size = limits.max_size + MOVE_WIDTH
        self._work = empty_work(self._training, data.n_classes, size, complete=not np.isnan(data.values).any())
        self._held = self._empty_column(size)
        self._trial = self._empty_column(size)
        self._make_room(size + len(self._work.tallies))

    @property
    def rows(self) -> Ints:
        return np.sort(self._held.rows[: self._held.size[0]])

    @property
    def score(self) -> float:
        """The criterion, but for a constant."""
        return float(self._held.earned.sum())

    @property
    def net(self) -> float:
        return self.score - float(self._limits.prices[self.rows].sum())

    @property
    def has_tests(self) -> bool:
        return bool(self.tree().nodes["attribute"][0] != LEAF)

    def hold(self, rows: Ints) -> None:
        """Make these the column's rows."""
        self._held.rows[: len(rows)] = rows
        self._held.size[0] = len(rows)
        self.attempt(_NO_MOVE, np.array([-np.inf]))

    def tree(self) -> Tree:
        """The column's tree, which the next trial overwrites."""
        self.attempt(_NO_MOVE, np.array([np.inf]))
        return self._tree

    def attempt(self, moves: Ints, bars: Floats, doubt: float = np.inf, min_tests: int = 0) -> Floats:
        """Try the moves in turn, as `try_moves` does, and return their gains."""
        gains = np.empty(len(moves))
        done = 0
        while True:
            tried, fits, scored = try_moves(
                self._training,
                self._settings,
                self._work,
                self._tree,
                self._paths,
                self._payoffs,
                self._judge,
                self._limits,
                self._held,
                self._trial,
                moves[done:],
                bars[done:],
                doubt,
                min_tests,
                gains[done:],
            )
            self.effort += fits * fit_effort(self._held.size[0], self._data)
            self.effort += scored * query_effort(self._data.n_classes)
            done += tried
            if done == len(moves):
                return gains
            self._make_room(2 * len(self._tree.nodes))

    def _empty_column(self, size: int) -> Held:
        earned = np.zeros(len(self._judge.weights))
        return Held(np.empty(size, np.int32), np.zeros(1, np.int64), earned, np.zeros(1, np.uint64))

    def _make_room(self, n_nodes: int) -> None:
        self._tree = empty_tree(n_nodes, self._data.n_classes)
        self._paths = empty_paths(self._tree)
        lines = n_nodes + 1
        self._payoffs = Payoffs(np.empty(lines, np.uint32), np.empty((lines, self._data.n_classes)), np.empty(lines))
