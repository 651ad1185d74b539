"""Fitting C4.5 on many columns, and predicting with it. The estimator and the batch run these same loops."""

from typing import NamedTuple

import numpy as np

from isopt._compiled import compiled
from isopt._types import Floats, Ints
from isopt.classifiers._base import KernelData
from isopt.classifiers._tree.arrays import (
    LEAF,
    SLACK,
    Settings,
    Training,
    Tree,
    Work,
    empty_tree,
    empty_work,
    inner,
    training_rows,
)
from isopt.classifiers._tree.growth import grow
from isopt.data._columns import Columns

_BLOCK = 1024  # queries predicted at a time, to stay in the processor's cache
_MOST_SWEEPS = 256  # with more tests than this, following each query's own path is quicker


class Paths(NamedTuple):
    """Scratch for prediction."""

    tests: Ints  # the nodes that are not leaves, parents first
    places: Floats  # per query of a block, the node reached, or NaN once it has met a missing value
    stack: Ints  # the branches that one query has yet to follow
    parts: Floats  # and how much of it goes down each
    mixture: Floats  # per class


class TreeKernel:
    def __init__(self, data: KernelData, settings: Settings) -> None:
        self._training = training_rows(data.values, data.labels, data.n_levels)
        self._complete = not np.isnan(data.values).any()
        self._queries = _by_attribute(data.queries)
        self._n_classes = data.n_classes
        self._settings = settings

    def predict(self, columns: Columns) -> Ints:
        return self._run(columns)[0]

    def tree(self) -> Tree:
        """The tree of all the training rows."""
        n_rows = len(self._training.labels)
        return self._run(Columns.of([np.arange(n_rows)], n_rows))[1]

    def _run(self, columns: Columns) -> tuple[Ints, Tree]:
        """The predictions, and the last column's tree."""
        predictions = np.empty((len(columns), self._queries.shape[1]), np.int16)
        size = int(columns.sizes.max(initial=1))
        work = empty_work(self._training, self._n_classes, size, complete=self._complete)
        done, room = 0, size + len(work.tallies)
        while True:
            tree = empty_tree(room, self._n_classes)
            scratch, batch = (work, tree, _paths(tree)), (columns.starts, columns.rows, done)
            done, used = _predict(self._training, self._queries, self._settings, *scratch, *batch, predictions)
            if done == len(columns):
                return predictions, Tree(tree.nodes[:used].copy(), tree.counts[:used].copy())
            room *= 2


def probabilities(tree: Tree, values: Floats) -> Floats:
    mixtures = np.empty((len(values), tree.counts.shape[1]))
    _mix_all(_writable(tree), _by_attribute(values), _paths(tree), mixtures)
    return mixtures


def classify(tree: Tree, values: Floats) -> Ints:
    labels = np.empty(len(values), np.int16)
    _classify(_writable(tree), _by_attribute(values), _paths(tree), labels)
    return labels


def _by_attribute(values: Floats) -> Floats:
    return np.array(values.T, np.float64, order="C")


def _writable(tree: Tree) -> Tree:
    """A model that joblib has memory-mapped is read-only."""
    return Tree._make(np.require(array, requirements=["W", "E"]) for array in tree)


def _paths(tree: Tree) -> Paths:
    n_nodes, n_classes = tree.counts.shape
    tests, stack = np.empty((2, n_nodes), np.uint32)
    return Paths(tests, np.empty(_BLOCK), stack, np.empty(n_nodes), np.empty(n_classes))


@compiled
def _predict(
    training: Training,
    queries: Floats,
    settings: Settings,
    work: Work,
    tree: Tree,
    paths: Paths,
    starts: Ints,
    rows: Ints,
    done: int,
    predictions: Ints,
) -> tuple[int, int]:
    """Go on until `tree` has too few nodes for a column. Return the columns done and the last one's nodes."""
    used = 0
    for column in range(done, len(predictions)):
        used = grow(training, rows[starts[column] : starts[column + 1]], settings, work, tree)
        if not used:
            return column, 0
        _classify(tree, queries, paths, predictions[column])
    return len(predictions), used


@inner
def _first_best(weights: Floats, total: float) -> int:
    best, bar = 0, -1.0
    for c in range(len(weights)):
        if weights[c] > bar:
            best, bar = c, weights[c] + 1e-12 * total
    return best


@inner
def _label_nodes(tree: Tree, tests: Ints) -> int:
    """Set each node's class, which an empty leaf takes from its parent. List the tests, and count them."""
    nodes, counts = tree.nodes, tree.counts
    nodes[0].label, tests[0] = _first_best(counts[0], nodes[0].weight), 0
    done, found = 0, int(nodes[0].attribute != LEAF)
    while done < found:
        node = nodes[tests[done]]
        for at in range(node.first, node.first + node.branches):
            child = nodes[at]
            child.label = _first_best(counts[at], child.weight) if child.weight > SLACK else node.label
            tests[found] = at
            found += child.attribute != LEAF
        done += 1
    return found


@compiled
def _classify(tree: Tree, queries: Floats, paths: Paths, labels: Ints) -> None:
    """Pass a block of queries through one test after another: with no branches, these loops vectorise."""
    nodes, tests, places = tree.nodes, paths.tests, paths.places
    n_tests = _label_nodes(tree, tests)
    for block in range(0, len(labels), _BLOCK):
        start, count = np.uint64(block), np.uint64(min(_BLOCK, len(labels) - block))
        for i in range(count):
            places[i] = 0.0 if n_tests <= _MOST_SWEEPS else np.nan
        for t in range(n_tests if n_tests <= _MOST_SWEEPS else 0):
            node, here = nodes[tests[t]], np.float64(tests[t])
            j, to_first, threshold = np.uint64(node.attribute), node.first - here, node.threshold
            if np.isnan(threshold):
                for i in range(count):
                    step = to_first + queries[j, start + i]
                    places[i] += step if places[i] == here else 0.0
            else:
                for i in range(count):
                    value = queries[j, start + i]
                    step = (to_first + 1 if value > threshold else to_first) + (value - value)
                    places[i] += step if places[i] == here else 0.0
        for i in range(count):
            if np.isnan(places[i]):
                _mix(tree, queries, start + i, paths)
                labels[start + i] = _first_best(paths.mixture, 1.0)
            else:
                labels[start + i] = nodes[np.uint32(places[i])].label


@inner
def _mix(tree: Tree, queries: Floats, query: np.uint64, paths: Paths) -> None:
    """One query's class probabilities. At a missing value it follows every branch in part."""
    nodes, counts, stack, parts, mixture = tree.nodes, tree.counts, paths.stack, paths.parts, paths.mixture
    for c in range(len(mixture)):
        mixture[c] = 0
    stack[0], parts[0], height = 0, 1.0, 1
    while height:
        height -= 1
        at, part = stack[height], parts[height]
        while nodes[at].attribute != LEAF:
            node = nodes[at]
            value = queries[np.uint32(node.attribute), query]
            if np.isnan(value):
                for child in range(node.first, node.first + node.branches):
                    stack[height], parts[height] = child, part * nodes[child].weight / node.weight
                    height += nodes[child].weight > SLACK
                part = 0.0
                break
            branch = np.int64(value) if np.isnan(node.threshold) else np.int64(value > node.threshold)
            if nodes[node.first + branch].weight <= SLACK:
                break
            at = np.uint32(node.first + branch)
        part /= nodes[at].weight
        for c in range(len(mixture)):
            mixture[c] += part * counts[at, c]


@compiled
def _mix_all(tree: Tree, queries: Floats, paths: Paths, mixtures: Floats) -> None:
    for query in range(len(mixtures)):
        _mix(tree, queries, np.uint64(query), paths)
        for c in range(mixtures.shape[1]):
            mixtures[query, c] = paths.mixture[c]
