"""Predicting with a fitted tree, and the kernel, which fits and applies a tree on each of many columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers._interfaces import KernelData
from isopt.classifiers.tree._arrays import (
    LEAF,
    SLACK,
    Tree,
    TreeRows,
    TreeSettings,
    Workspace,
    empty_tree,
    empty_workspace,
    tree_rows,
)
from isopt.classifiers.tree._growth import grow
from isopt.core import Array, Floats, Ints, allocation_free, for_batch, in_place
from isopt.data import Columns

BLOCK = 512  # queries predicted at a time, to stay in the processor's cache
_MOST_SWEEPS = 256  # with more tests than this, following each query's own path is quicker


class Paths(NamedTuple):
    """The scratch arrays for prediction."""

    tests: Ints  # the nodes that are not leaves, parents first
    rates: Floats  # nodes x classes: the probabilities there
    places: Floats  # per query of a block, the node reached, or NaN once it has met a missing value
    leaves: Ints  # the same as whole numbers
    stack: Ints  # the branches that one query has yet to follow
    parts: Floats  # and how much of it goes down each
    mixture: Floats  # 1 x classes: that query's probabilities


def empty_paths(tree: Tree) -> Paths:
    n_nodes, n_classes = tree.counts.shape
    return Paths(
        tests=np.empty(n_nodes, np.uint32),
        rates=np.empty((n_nodes, n_classes)),
        places=np.empty(BLOCK),
        leaves=np.empty(BLOCK, np.uint32),
        stack=np.empty(n_nodes, np.uint32),
        parts=np.empty(n_nodes),
        mixture=np.empty((1, n_classes)),
    )


def by_attribute(values: Floats) -> Floats:
    """Transpose encoded rows to attributes x rows, which is how the loops read queries."""
    return np.array(values.T, np.float64, order="C")


def classify(tree: Tree, values: Floats) -> Ints:
    labels = np.empty(len(values), np.int16)
    write_predictions(_writable(tree), by_attribute(values), empty_paths(tree), labels, np.empty((0, 0)))
    return labels


def tree_probabilities(tree: Tree, values: Floats) -> Floats:
    by_class = np.empty((tree.counts.shape[1], len(values)))
    write_predictions(_writable(tree), by_attribute(values), empty_paths(tree), np.empty(0, np.int16), by_class)
    return np.ascontiguousarray(by_class.T)


def likeliest_leaves(tree: Tree, values: Floats) -> Ints:
    """Return one leaf for each row. A row that lacks a tested value takes the heaviest branch."""
    leaves = np.empty(len(values), np.int64)
    _find_leaves(tree.nodes, values, leaves)
    return leaves


def _writable(tree: Tree) -> Tree:
    """Copy the tree if it is read-only, as a model is that joblib has memory-mapped."""
    return Tree._make(np.require(array, requirements=["W", "E"]) for array in tree)


@in_place
def write_predictions(tree: Tree, queries: Floats, paths: Paths, labels: Ints, by_class: Floats) -> None:
    """Write each query's probabilities into `by_class` (classes x queries), or else its class into `labels`.

    The one that is not wanted is empty.
    """
    places = paths.places
    rates = paths.rates
    n_queries = queries.shape[1]
    n_tests = label_nodes(tree, paths)
    for block in range(0, n_queries, BLOCK):
        start = np.uint64(block)
        count = np.uint64(min(BLOCK, n_queries - block))
        place_block(tree, n_tests, queries, start, count, paths)
        lacking = 0
        for i in range(count):
            lacking += np.isnan(places[i])
            paths.leaves[i] = np.int32(0.0 if np.isnan(places[i]) else places[i])
        for c in range(np.uint64(len(by_class))):
            for i in range(count):
                by_class[c, start + i] = rates[paths.leaves[i], c]
        for i in range(count if len(labels) else np.uint64(0)):
            labels[start + i] = tree.nodes[paths.leaves[i]].label
        for i in range(count if lacking else np.uint64(0)):
            if np.isnan(places[i]):
                mix_leaves(tree, queries, start + i, paths)
                for c in range(len(by_class)):
                    by_class[c, start + i] = paths.mixture[0, c]
                if len(labels):
                    labels[start + i] = first_best(paths.mixture, 0)


@in_place
def _find_leaves(nodes: Array, values: Floats, leaves: Ints) -> None:
    for row in range(len(values)):
        at = 0
        while nodes[at].attribute != LEAF:
            node = nodes[at]
            value = values[row, node.attribute]
            if np.isnan(value):
                at = node.first
                for child in range(node.first, node.first + node.branches):
                    at = child if nodes[child].weight > nodes[at].weight else at
            else:
                at = node.first + (np.int64(value) if np.isnan(node.threshold) else np.int64(value > node.threshold))
        leaves[row] = at


@allocation_free
def first_best(table: Floats, line: int) -> int:
    best = 0
    for c in range(table.shape[1]):
        if table[line, c] > table[line, best]:
            best = c
    return best


@allocation_free
def _rounded(probability: float) -> float:
    """Round to 12 decimals, so that classes that tie do so exactly."""
    return np.rint(probability * 1e12) / 1e12


@allocation_free
def label_nodes(tree: Tree, paths: Paths) -> int:
    """Set each node's probabilities and class, which an empty leaf takes from its parent. List and count the tests."""
    nodes = tree.nodes
    tests = paths.tests
    _label(tree, paths.rates, 0, 0)
    tests[0] = 0
    done = 0
    found = int(nodes[0].attribute != LEAF)
    while done < found:
        parent = int(np.int64(tests[done]))
        for at in range(nodes[parent].first, nodes[parent].first + nodes[parent].branches):
            _label(tree, paths.rates, at, at if nodes[at].weight > SLACK else parent)
            tests[found] = at
            found += nodes[at].attribute != LEAF
        done += 1
    return found


@allocation_free
def _label(tree: Tree, rates: Floats, at: int, source: int) -> None:
    part = 1 / tree.nodes[source].weight
    for c in range(rates.shape[1]):
        rates[at, c] = _rounded(part * tree.counts[source, c])
    tree.nodes[at].label = first_best(rates, at)


@allocation_free
def place_block(tree: Tree, n_tests: int, queries: Floats, start: np.uint64, count: np.uint64, paths: Paths) -> None:
    """Pass a block of queries through one test after another: with no branches, these loops vectorise."""
    places = paths.places
    sweeping = n_tests <= _MOST_SWEEPS
    for i in range(count):
        places[i] = 0.0 if sweeping else np.nan
    for t in range(n_tests if sweeping else 0):
        node = tree.nodes[paths.tests[t]]
        here = np.float64(paths.tests[t])
        j = np.uint64(node.attribute)
        to_first = node.first - here
        threshold = node.threshold
        if np.isnan(threshold):
            for i in range(count):
                step = to_first + queries[j, start + i]
                places[i] += step if places[i] == here else 0.0
        else:
            for i in range(count):
                value = queries[j, start + i]
                step = (to_first + 1 if value > threshold else to_first) + (value - value)
                places[i] += step if places[i] == here else 0.0


@allocation_free
def mix_leaves(tree: Tree, queries: Floats, query: np.uint64, paths: Paths) -> None:
    """Write one query's probabilities into `paths.mixture`. At a missing value it follows every branch in part."""
    nodes = tree.nodes
    stack = paths.stack
    parts = paths.parts
    mixture = paths.mixture
    for c in range(mixture.shape[1]):
        mixture[0, c] = 0
    stack[0] = 0
    parts[0] = 1.0
    height = 1
    while height:
        height -= 1
        at = stack[height]
        part = parts[height]
        while nodes[at].attribute != LEAF:
            node = nodes[at]
            value = queries[np.uint32(node.attribute), query]
            if np.isnan(value):
                for child in range(node.first, node.first + node.branches):
                    stack[height] = child
                    parts[height] = part * nodes[child].weight / node.weight
                    height += nodes[child].weight > SLACK
                part = 0.0
                break
            branch = np.int64(value) if np.isnan(node.threshold) else np.int64(value > node.threshold)
            if nodes[node.first + branch].weight <= SLACK:
                break
            at = np.uint32(node.first + branch)
        part /= nodes[at].weight
        for c in range(mixture.shape[1]):
            mixture[0, c] += part * tree.counts[at, c]
    for c in range(mixture.shape[1]):
        mixture[0, c] = _rounded(mixture[0, c])


class TreeKernel:
    """Fits C4.5 on many columns. The estimator is the case of one column with all the rows."""

    def __init__(self, data: KernelData, settings: TreeSettings) -> None:
        self._training = tree_rows(data)
        self._complete = not np.isnan(data.values).any()
        self._queries = by_attribute(data.queries)
        self._n_classes = data.n_classes
        self._settings = settings

    def predict(self, columns: Columns) -> Ints:
        labels = np.empty((len(columns), self._queries.shape[1]), np.int16)
        self._run(columns, labels, np.empty((len(columns), 0, 0)))
        return labels

    def probabilities(self, columns: Columns) -> Floats:
        by_class = np.empty((len(columns), self._n_classes, self._queries.shape[1]))
        self._run(columns, np.empty((len(columns), 0), np.int16), by_class)
        return by_class

    def tree(self) -> Tree:
        """Return the tree of all the training rows."""
        n_rows = len(self._training.labels)
        return self._run(Columns.of([np.arange(n_rows)], n_rows), np.empty((1, 0), np.int16), np.empty((1, 0, 0)))

    def _run(self, columns: Columns, labels: Ints, by_class: Floats) -> Tree:
        """Fill whichever of `labels` and `by_class` is not empty, and return the last column's tree."""
        size = int(columns.sizes.max(initial=1))
        work = empty_workspace(self._training, self._n_classes, size, complete=self._complete)
        room = size + len(work.tallies)
        loop = for_batch(_predict, len(columns))
        done = 0
        while True:
            tree = empty_tree(room, self._n_classes)
            scratch = (work, tree, empty_paths(tree))
            batch = (columns.starts, columns.rows, done)
            done, used = loop(self._training, self._queries, self._settings, *scratch, *batch, labels, by_class)
            if done == len(columns):
                return Tree(tree.nodes[:used].copy(), tree.counts[:used].copy())
            room *= 2


@in_place
def _predict(
    training: TreeRows,
    queries: Floats,
    settings: TreeSettings,
    work: Workspace,
    tree: Tree,
    paths: Paths,
    starts: Ints,
    rows: Ints,
    done: int,
    labels: Ints,
    by_class: Floats,
) -> tuple[int, int]:
    """Go on until `tree` has too few nodes for a column. Return the columns done and the last one's nodes."""
    used = 0
    for column in range(done, len(labels)):
        used = grow(training, rows[starts[column] : starts[column + 1]], settings, work, tree)
        if not used:
            return column, 0
        write_predictions(tree, queries, paths, labels[column], by_class[column])
    return len(labels), used
