"""Trying changes to a column, one after another: refit the tree, score it, and keep the change or not."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers import Criterion, KernelData
from isopt.classifiers.tree import (
    BLOCK,
    LEAF,
    Paths,
    Tree,
    TreeRows,
    TreeSettings,
    Workspace,
    by_attribute,
    empty_paths,
    empty_tree,
    empty_workspace,
    grow,
    label_nodes,
    mix_leaves,
    place_block,
    tree_rows,
)
from isopt.core import Floats, Ints, allocation_free, compiled, in_place, inlined

_LEAST_ERROR = 0.2  # the least standard error of a comparison, as a share of what one query can earn

_LEAST_PROBABILITY = float(np.finfo(float).eps)  # as in scikit-learn's log loss

_QUERIES_PER_CHECK = BLOCK // 2  # between two checks of whether a move can still reach its threshold
MOVE_WIDTH = 4  # the most rows in a move
NO_ROW = -1  # pads a move
_NO_MOVE = np.full((1, MOVE_WIDTH), NO_ROW)


def scale_of(criterion: Criterion) -> float:
    """Return about the most by which two columns' criteria can differ."""
    credit = 0.0 if criterion.credit is None else float(np.ptp(criterion.credit))
    return max(credit, criterion.loss_weight) or 1.0


def tree_criterion(queries: Floats, criterion: Criterion) -> TreeCriterion:
    """Convert the criterion. Its queries are shuffled, so that the first of them are a fair sample."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(criterion.weights))
    expected = np.asarray(criterion.expected[order], np.float64, order="C")
    credit = np.zeros_like(expected) if criterion.credit is None else criterion.credit[order]
    return TreeCriterion(
        queries=by_attribute(queries[order]),
        has_gaps=bool(np.isnan(queries).any()),
        weights=np.asarray(criterion.weights[order], np.float64),
        expected=expected,
        credit=np.asarray(credit, np.float64, order="C"),
        decision=np.empty((0, 0)) if criterion.decision is None else np.array(criterion.decision, float, order="C"),
        logarithmic=criterion.loss == "log",
        loss_weight=float(criterion.loss_weight),
        least_error=_LEAST_ERROR * scale_of(criterion) / len(order),
    )


def fit_effort(size: int, data: KernelData) -> float:
    """Estimate the effort of one fit on `size` rows. A unit of effort takes about a nanosecond."""
    return 7.0 * (size + 4) * np.log2(size + 2) * (len(data.n_levels) + data.n_classes / 2 + 1)


def query_effort(n_classes: int) -> float:
    """Estimate the effort of scoring one query."""
    return 10.0 + n_classes


class TrialColumn:
    """A column that moves are tried on, with the arrays that the trials need."""

    def __init__(self, data: KernelData, settings: TreeSettings, criterion: TreeCriterion, limits: TrialLimits) -> None:
        self.effort = 0.0  # spent so far
        self._training = tree_rows(data)
        self._settings = settings
        self._criterion = criterion
        self._limits = limits
        self._data = data
        size = limits.max_size + MOVE_WIDTH
        self._work = empty_workspace(self._training, data.n_classes, size, complete=not np.isnan(data.values).any())
        self._held = self._empty_column(size)
        self._trial = self._empty_column(size)
        self._make_room(size + len(self._work.tallies))

    @property
    def rows(self) -> Ints:
        return np.sort(self._held.rows[: self._held.size[0]])

    @property
    def score(self) -> float:
        """The criterion, up to a constant."""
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
        """Return the column's tree, which the next trial overwrites."""
        self.attempt(_NO_MOVE, np.array([np.inf]))
        return self._tree

    def attempt(self, moves: Ints, thresholds: Floats, n_errors: float = np.inf, min_tests: int = 0) -> Floats:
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
                self._leaf_losses,
                self._criterion,
                self._limits,
                self._held,
                self._trial,
                moves[done:],
                thresholds[done:],
                n_errors,
                min_tests,
                gains[done:],
            )
            self.effort += fits * fit_effort(self._held.size[0], self._data)
            self.effort += scored * query_effort(self._data.n_classes)
            done += tried
            if done == len(moves):
                return gains
            self._make_room(2 * len(self._tree.nodes))

    def _empty_column(self, size: int) -> ScoredColumn:
        earned = np.zeros(len(self._criterion.weights))
        return ScoredColumn(np.empty(size, np.int32), np.zeros(1, np.int64), earned, np.zeros(1, np.uint64))

    def _make_room(self, n_nodes: int) -> None:
        self._tree = empty_tree(n_nodes, self._data.n_classes)
        self._paths = empty_paths(self._tree)
        lines = n_nodes + 1
        self._leaf_losses = LeafLosses(
            np.empty(lines, np.uint32), np.empty((lines, self._data.n_classes)), np.empty(lines)
        )


class TreeCriterion(NamedTuple):
    """A `Criterion` as the compiled loops take it, with the queries in random order."""

    queries: Floats  # attributes x queries
    has_gaps: bool  # whether a query lacks a value
    weights: Floats
    expected: Floats
    credit: Floats
    decision: Floats  # without costs, it has no lines
    logarithmic: bool
    loss_weight: float
    least_error: float  # the least standard error that a comparison claims


class LeafLosses(NamedTuple):
    """Each node's predicted class, and its loss as a linear function of a query's `expected` probabilities.

    There is one more line than nodes, for a query that a missing value spreads over several leaves.
    """

    choices: Ints
    slopes: Floats
    constants: Floats


@allocation_free
def write_leaf_losses(rates: Floats, line: int, criterion: TreeCriterion, leaf_losses: LeafLosses, at: int) -> None:
    """Write the class and the loss of the probabilities `rates[line]` into line `at`."""
    best = -np.inf
    squares = 0.0
    for c in range(rates.shape[1]):
        rate = rates[line, c]
        merit = 0.0 if len(criterion.decision) else rate
        for true in range(len(criterion.decision)):
            merit += rates[line, true] * criterion.decision[true, c]
        if merit > best:
            best = merit
            leaf_losses.choices[at] = c
        if criterion.logarithmic:
            leaf_losses.slopes[at, c] = -criterion.loss_weight * np.log(max(rate, _LEAST_PROBABILITY))
        else:
            leaf_losses.slopes[at, c] = -criterion.loss_weight * 2 * rate
            squares += rate * rate
    leaf_losses.constants[at] = criterion.loss_weight * squares


@compiled
def leaf_changes(
    counts: Floats,
    expected: Floats,
    credit: Floats,
    criterion: TreeCriterion,
    leaves: Ints,
    labels: Ints,
    weights: Floats,
) -> Floats:
    """Return the gain from adding each weight to one class of one leaf. `expected` and `credit` are summed by leaf."""
    n_classes = counts.shape[1]
    leaf_losses = LeafLosses(np.empty(1, np.uint32), np.empty((1, n_classes)), np.empty(1))
    rates = np.empty((1, n_classes))
    changes = np.zeros(len(leaves))
    for row, leaf in enumerate(leaves):
        for sign, added in ((-1.0, 0.0), (1.0, weights[row])):
            total = 0.0
            for c in range(n_classes):
                rates[0, c] = max(counts[leaf, c] + added * (c == labels[row]), 1e-12)
                total += rates[0, c]
            for c in range(n_classes):
                rates[0, c] /= total
            write_leaf_losses(rates, 0, criterion, leaf_losses, 0)
            changes[row] += sign * credit[leaf, leaf_losses.choices[0]]
            for c in range(n_classes):
                changes[row] -= sign * (leaf_losses.slopes[0, c] + leaf_losses.constants[0]) * expected[leaf, c]
    return changes


class TrialLimits(NamedTuple):
    """A `SearchTask` as the compiled loops take it."""

    prices: Floats
    strata: Ints
    floors: Ints
    max_size: int


class ScoredColumn(NamedTuple):
    """A column, and what its tree earns on each query."""

    rows: Ints  # the first `size[0]` of them
    size: Ints
    earned: Floats
    signature: Ints  # one number, which equal trees share


@in_place
def try_moves(
    training: TreeRows,
    settings: TreeSettings,
    work: Workspace,
    tree: Tree,
    paths: Paths,
    leaf_losses: LeafLosses,
    criterion: TreeCriterion,
    limits: TrialLimits,
    held: ScoredColumn,
    trial: ScoredColumn,
    moves: Ints,
    thresholds: Floats,
    n_errors: float,
    min_tests: int,
    changes: Floats,
) -> tuple[int, int, int]:
    """Make each move whose gain, net of prices, reaches its threshold.

    A move lists rows: those in the column leave it, and the others enter. `changes` gets each move's gain, or NaN
    if it broke a limit, left under `min_tests` tests, or fell `n_errors` standard errors short of its threshold part
    of the way through the queries.

    It stops early if `tree` has too few nodes. Return the numbers of moves tried, trees fitted and queries scored.
    """
    fits = 0
    scored = 0
    for m in range(len(moves)):
        changes[m] = np.nan
        cost = _apply(moves[m], limits, held, trial)
        if np.isnan(cost):
            continue
        if not grow(training, trial.rows[: trial.size[0]], settings, work, tree):
            return m, fits, scored
        fits += 1
        n_tests = label_nodes(tree, paths)
        if n_tests < min_tests:
            continue
        trial.signature[0] = _signature(tree, paths, n_tests, criterion)
        if trial.signature[0] == held.signature[0]:
            changes[m] = 0.0
            if cost + thresholds[m] <= 0:
                _take_rows(trial, held)
            continue
        changes[m], count = _compare(
            tree, n_tests, paths, leaf_losses, criterion, held, trial, cost + thresholds[m], n_errors
        )
        scored += count
        if changes[m] >= cost + thresholds[m]:
            _take_rows(trial, held)
            held.signature[0] = trial.signature[0]
            for query in range(len(held.earned)):
                held.earned[query] = trial.earned[query]
    return len(moves), fits, scored


@allocation_free
def _apply(move: Ints, limits: TrialLimits, held: ScoredColumn, trial: ScoredColumn) -> float:
    """Write the changed column. Return the change in its price, or NaN if it breaks a limit."""
    _take_rows(held, trial)
    rows = trial.rows
    size = held.size[0]
    cost = 0.0
    for row in move:
        if row == NO_ROW:
            continue
        place = 0
        while place < size and rows[place] != row:
            place += 1
        if place < size:
            size -= 1
            rows[place] = rows[size]
            cost -= limits.prices[row]
        else:
            rows[size] = row
            size += 1
            cost += limits.prices[row]
    trial.size[0] = size
    for row in move:
        if row != NO_ROW:
            stratum = limits.strata[row]
            count = 0
            for place in range(size):
                count += limits.strata[rows[place]] == stratum
            if count < limits.floors[stratum]:
                return np.nan
    return cost if size <= limits.max_size else np.nan


@allocation_free
def _take_rows(source: ScoredColumn, target: ScoredColumn) -> None:
    target.size[0] = source.size[0]
    for place in range(source.size[0]):
        target.rows[place] = source.rows[place]


@allocation_free
def _signature(tree: Tree, paths: Paths, n_tests: int, criterion: TreeCriterion) -> np.uint64:
    """Return a hash of all that the predictions depend on."""
    signature = np.uint64(1)
    for c in range(paths.rates.shape[1] if n_tests == 0 else 0):
        signature = _hash(signature, paths.rates[0, c])
    for t in range(n_tests):
        node = tree.nodes[paths.tests[t]]
        signature = _hash(_hash(signature, np.float64(node.attribute)), node.threshold)
        for at in range(node.first, node.first + node.branches):
            child = tree.nodes[at]
            signature = _hash(signature, np.float64(child.attribute))
            if criterion.has_gaps:
                signature = _hash(signature, child.weight / node.weight)
            for c in range(paths.rates.shape[1] if child.attribute == LEAF else 0):
                signature = _hash(signature, paths.rates[at, c])
    return signature


@allocation_free
def _hash(signature: np.uint64, number: float) -> np.uint64:
    mixed = (signature + np.float64(number).view(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(29))


@inlined
def _compare(
    tree: Tree,
    n_tests: int,
    paths: Paths,
    leaf_losses: LeafLosses,
    criterion: TreeCriterion,
    held: ScoredColumn,
    trial: ScoredColumn,
    needed: float,
    n_errors: float,
) -> tuple[float, int]:
    """Return what the tree earns beyond the held one, and the number of queries scored.

    The gain is NaN if the first queries make it unlikely to reach what is `needed`.
    """
    write_leaf_losses(paths.rates, 0, criterion, leaf_losses, 0)
    for t in range(n_tests):
        node = tree.nodes[paths.tests[t]]
        for at in range(node.first, node.first + node.branches):
            write_leaf_losses(paths.rates, at, criterion, leaf_losses, at)
    n_queries = len(criterion.weights)
    mixed = len(leaf_losses.choices) - 1
    change = 0.0
    squares = criterion.least_error**2
    for block in range(0, n_queries, _QUERIES_PER_CHECK):
        seen = block / n_queries
        if block and change + n_errors * np.sqrt(squares * (1 - seen)) < needed * seen:
            return np.nan, block
        start = np.uint64(block)
        count = np.uint64(min(_QUERIES_PER_CHECK, n_queries - block))
        place_block(tree, n_tests, criterion.queries, start, count, paths)
        for i in range(count):
            query = start + i
            if np.isnan(paths.places[i]):
                mix_leaves(tree, criterion.queries, query, paths)
                write_leaf_losses(paths.mixture, 0, criterion, leaf_losses, mixed)
                line = np.uint32(mixed)
            else:
                line = np.uint32(paths.places[i])
            earned = criterion.credit[query, leaf_losses.choices[line]] - leaf_losses.constants[line]
            for c in range(np.uint64(criterion.expected.shape[1])):
                earned -= leaf_losses.slopes[line, c] * criterion.expected[query, c]
            earned *= criterion.weights[query]
            trial.earned[query] = earned
            difference = earned - held.earned[query]
            change += difference
            squares += difference * difference
    return change, n_queries
