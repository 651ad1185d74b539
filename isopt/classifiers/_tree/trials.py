"""Trying changes to a column, one after another: refit the tree, score it, and keep the change or not."""

from typing import NamedTuple

import numpy as np

from isopt.classifiers._tree.arrays import LEAF, Settings, Training, Tree, Work, inner
from isopt.classifiers._tree.growth import grow
from isopt.classifiers._tree.payoffs import Judge, Payoffs, write_payoffs
from isopt.classifiers._tree.prediction import BLOCK, Paths, label_nodes, mix, place_block
from isopt.core import Floats, Ints, compiled

_LOOK = BLOCK // 2  # queries between two looks at whether to go on
MOVE_WIDTH = 4  # the most rows in a move
NO_ROW = -1  # pads a move


class Limits(NamedTuple):
    prices: Floats
    strata: Ints
    floors: Ints
    max_size: int


class Held(NamedTuple):
    """A column, and what its tree earns on each query."""

    rows: Ints  # the first `size[0]` of them
    size: Ints
    earned: Floats
    signature: Ints  # one number, which equal trees share


@compiled
def try_moves(
    training: Training,
    settings: Settings,
    work: Work,
    tree: Tree,
    paths: Paths,
    payoffs: Payoffs,
    judge: Judge,
    limits: Limits,
    held: Held,
    trial: Held,
    moves: Ints,
    bars: Floats,
    doubt: float,
    min_tests: int,
    changes: Floats,
) -> tuple[int, int, int]:
    """Make each move whose gain, net of prices, reaches its bar.

    A move lists rows: those in the column leave it, and the others enter. `changes` gets each move's gain, or NaN
    if it broke a limit, left under `min_tests` tests, or fell `doubt` standard errors short of its bar part of the
    way through the queries.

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
        trial.signature[0] = _signature(tree, paths, n_tests, judge)
        if trial.signature[0] == held.signature[0]:
            changes[m] = 0.0
            if cost + bars[m] <= 0:
                _take_rows(trial, held)
            continue
        changes[m], count = _compare(tree, n_tests, paths, payoffs, judge, held, trial, cost + bars[m], doubt)
        scored += count
        if changes[m] >= cost + bars[m]:
            _take_rows(trial, held)
            held.signature[0] = trial.signature[0]
            for query in range(len(held.earned)):
                held.earned[query] = trial.earned[query]
    return len(moves), fits, scored


@inner
def _apply(move: Ints, limits: Limits, held: Held, trial: Held) -> float:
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


@inner
def _take_rows(source: Held, target: Held) -> None:
    target.size[0] = source.size[0]
    for place in range(source.size[0]):
        target.rows[place] = source.rows[place]


@inner
def _signature(tree: Tree, paths: Paths, n_tests: int, judge: Judge) -> np.uint64:
    """A hash of all that the predictions depend on."""
    signature = np.uint64(1)
    for c in range(paths.rates.shape[1] if n_tests == 0 else 0):
        signature = _hash(signature, paths.rates[0, c])
    for t in range(n_tests):
        node = tree.nodes[paths.tests[t]]
        signature = _hash(_hash(signature, np.float64(node.attribute)), node.threshold)
        for at in range(node.first, node.first + node.branches):
            child = tree.nodes[at]
            signature = _hash(signature, np.float64(child.attribute))
            if judge.gaps:
                signature = _hash(signature, child.weight / node.weight)
            for c in range(paths.rates.shape[1] if child.attribute == LEAF else 0):
                signature = _hash(signature, paths.rates[at, c])
    return signature


@inner
def _hash(signature: np.uint64, number: float) -> np.uint64:
    mixed = (signature + np.float64(number).view(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(29))


@inner
def _compare(
    tree: Tree,
    n_tests: int,
    paths: Paths,
    payoffs: Payoffs,
    judge: Judge,
    held: Held,
    trial: Held,
    needed: float,
    doubt: float,
) -> tuple[float, int]:
    """What the tree earns beyond the held one, or NaN once that is unlikely to be enough; and the queries scored."""
    write_payoffs(paths.rates, 0, judge, payoffs, 0)
    for t in range(n_tests):
        node = tree.nodes[paths.tests[t]]
        for at in range(node.first, node.first + node.branches):
            write_payoffs(paths.rates, at, judge, payoffs, at)
    n_queries = len(judge.weights)
    mixed = len(payoffs.choices) - 1
    change = 0.0
    squares = judge.grain**2
    for block in range(0, n_queries, _LOOK):
        seen = block / n_queries
        if block and change + doubt * np.sqrt(squares * (1 - seen)) < needed * seen:
            return np.nan, block
        start = np.uint64(block)
        count = np.uint64(min(_LOOK, n_queries - block))
        place_block(tree, n_tests, judge.queries, start, count, paths)
        for i in range(count):
            query = start + i
            if np.isnan(paths.places[i]):
                mix(tree, judge.queries, query, paths)
                write_payoffs(paths.mixture, 0, judge, payoffs, mixed)
                line = np.uint32(mixed)
            else:
                line = np.uint32(paths.places[i])
            earned = judge.credit[query, payoffs.choices[line]] - payoffs.constants[line]
            for c in range(np.uint64(judge.expected.shape[1])):
                earned -= payoffs.slopes[line, c] * judge.expected[query, c]
            earned *= judge.weights[query]
            trial.earned[query] = earned
            difference = earned - held.earned[query]
            change += difference
            squares += difference * difference
    return change, n_queries
