"""The teacher's forest of randomised trees, shrunk as far as its out-of-bag error asks.

One kind of tree serves classes and numbers: a row adds its `amount` to one `slot` of its node's sums. For classes that
is its weight, in its class's slot. For numbers it is its weighted value, in the only slot. Splits minimise the squared
error, which for classes is the Gini index.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from isopt.core import Data, Floats, Ints, allocation_free, in_place
from isopt.teacher._members import TeacherData

_ROUNDS = 16
_BAGS = 4  # a round deals the units into this many bags, and grows a tree without each
_SHRINKAGES = (0.0, 3.0, 10.0, 30.0, 100.0, 300.0)
_MOST_CELLS = 50_000_000  # of all trees' sums: with hundreds of classes there are fewer rounds
_SPARSE_COLUMNS = 500  # the fullest columns of a sparse table, which the trees may use
_MOST_CANDIDATES = 32

_TRIES_PER_CANDIDATE = 3  # a drawn feature may be constant in the node
_PROBES = 32  # a feature counts as constant if this many rows agree on it
_BLOCK = 16  # rows that go down a tree side by side, so that the processor need not wait for each


class Forest:
    """A forest that, unlike scikit-learn's, leaves whole groups out of a bag and can be stopped between trees."""

    def __init__(self, data: TeacherData, greed: float, least_mass: float, rng: np.random.Generator) -> None:
        """Grow the trees. A node of at least `least_mass` tries `greed` times the root of the number of features."""
        self._clock = data.clock
        self._columns = _usable_columns(data.features)
        features = self._dense(data.features)
        grower = _Grower(data, features, greed, least_mass, rng)
        self._trees: list[RandomTree] = []
        out_of_bag = []
        n_units = data.units.max() + 1
        n_rounds = int(np.clip(_MOST_CELLS // (_BAGS * data.targets.size), 2, _ROUNDS))
        for _ in range(n_rounds):
            shuffled = rng.permutation(len(data)).astype(np.uint32)
            bags = (rng.permutation(n_units) % _BAGS)[data.units]
            for bag in range(min(_BAGS, n_units)):
                self._clock.check()
                tree = grower.tree(shuffled[bags[shuffled] != bag])
                rows = np.flatnonzero(bags == bag).astype(np.uint32)
                self._trees.append(tree)
                out_of_bag.append((rows, _leaves(tree, features, rows)))

        least_error = np.inf
        for shrinkage in _SHRINKAGES:
            values = [self._shrunk(tree, shrinkage) for tree in self._trees]
            totals = np.zeros_like(data.targets)
            for node_values, (rows, leaves) in zip(values, out_of_bag, strict=True):
                add_values(node_values, rows, leaves, totals)
            error = data.squared_error(totals / n_rounds)
            if error >= least_error:
                break
            least_error = error
            self._values = values
            self.shrinkage = shrinkage
            self.held_out = totals / n_rounds

    def outputs(self, features: Data) -> Floats:
        features = self._dense(features)
        rows = np.arange(len(features), dtype=np.uint32)
        totals = np.zeros((len(rows), self.held_out.shape[1]), np.float32)
        for tree, values in zip(self._trees, self._values, strict=True):
            self._clock.check()
            add_values(values, rows, _leaves(tree, features, rows), totals)
        return totals / len(self._trees)

    def _dense(self, features: Data) -> Floats:
        return np.ascontiguousarray(features[:, self._columns].toarray() if sparse.issparse(features) else features)

    def _shrunk(self, tree: RandomTree, shrinkage: float) -> Floats:
        self._clock.check()
        values = np.empty_like(tree.sums)
        shrink(tree, shrinkage, values)
        return values


class _Grower:
    """Holds the training data in the form that the compiled loop reads, and grows trees on them."""

    def __init__(
        self, data: TeacherData, features: Floats, greed: float, least_mass: float, rng: np.random.Generator
    ) -> None:
        self._columns = np.ascontiguousarray(features.T)
        self._weights = data.weights
        self._n_slots = data.targets.shape[1]
        self._slots = data.targets.argmax(axis=1).astype(np.uint32)
        self._amounts = data.weights * data.targets.sum(axis=1)
        self._n_candidates = min(round(greed * features.shape[1] ** 0.5), _MOST_CANDIDATES)
        self._least_mass = least_mass
        self._state = rng.integers(2**63, size=1, dtype=np.uint64)

    def tree(self, rows: Ints) -> RandomTree:
        tree = RandomTree.empty(2 * len(rows), self._n_slots)
        n_nodes = grow(
            tree,
            np.zeros((2 * len(rows), 2), np.int64),
            self._columns,
            self._slots,
            self._amounts,
            self._weights,
            rows,
            self._n_candidates,
            self._least_mass,
            self._state,
            np.zeros(self._n_slots, np.float32),
        )
        return RandomTree._make(array[:n_nodes].copy() for array in tree)


def _leaves(tree: RandomTree, features: Floats, rows: Ints) -> Ints:
    leaves = np.zeros(len(rows), np.uint32)
    find_leaves(tree, features, rows, leaves)
    return leaves


def _usable_columns(features: Data) -> Ints:
    if not sparse.issparse(features):
        return np.arange(features.shape[1])
    filled = np.bincount(features.indices, minlength=features.shape[1])
    return np.sort(np.argsort(-filled, kind="stable")[:_SPARSE_COLUMNS])


class RandomTree(NamedTuple):
    """Arrays over the nodes. A parent comes before its children, and a right child just after the left one."""

    feature: Ints
    threshold: Floats  # larger values go right; infinite at a leaf
    left: Ints  # a leaf points to itself
    mass: Floats  # the weight of the node's rows
    sums: Floats  # nodes x slots

    @classmethod
    def empty(cls, n_nodes: int, n_slots: int) -> RandomTree:
        return cls(
            feature=np.zeros(n_nodes, np.uint32),
            threshold=np.full(n_nodes, np.inf, np.float32),
            left=np.arange(n_nodes, dtype=np.uint32),
            mass=np.zeros(n_nodes, np.float32),
            sums=np.zeros((n_nodes, n_slots), np.float32),
        )


@in_place
def grow(
    tree: RandomTree,
    spans: Ints,
    columns: Floats,
    slots: Ints,
    amounts: Floats,
    weights: Floats,
    rows: Ints,
    n_candidates: int,
    least_mass: float,
    state: Ints,
    right_sums: Floats,
) -> int:
    """Fill an empty tree from `rows`, and count its nodes. `columns` is features x rows.

    Each node takes the best of a few random splits. `spans[node]` is its stretch of `rows`, which are reordered.
    """
    spans[0, 1] = len(rows)
    n_nodes = 1
    for node in range(len(spans)):
        if node == n_nodes:
            break
        own = rows[spans[node, 0] : spans[node, 1]]
        sums = tree.sums[node]
        mass = 0.0
        is_pure = len(sums) > 1
        for row in own:
            sums[slots[row]] += amounts[row]
            mass += weights[row]
            is_pure &= slots[row] == slots[own[0]]
        tree.mass[node] = mass
        if is_pure or len(own) == 1 or mass < least_mass:
            continue

        best_gain = -1.0
        n_tried = 0
        for _ in range(_TRIES_PER_CANDIDATE * n_candidates):
            feature = int(_uniform(state) * len(columns))
            column = columns[feature]
            threshold = _random_threshold(column, own, state)
            if threshold == np.inf:
                continue
            right_mass = np.float32(0)
            for row in own:
                goes_right = np.float32(column[row] > threshold)
                right_sums[slots[row]] += goes_right * amounts[row]
                right_mass += goes_right * weights[row]
            left_squares = 0.0
            right_squares = 0.0
            for slot in range(len(sums)):
                left_sum = sums[slot] - right_sums[slot]
                left_squares += left_sum * left_sum
                right_squares += right_sums[slot] * right_sums[slot]
                right_sums[slot] = 0
            gain = float(left_squares / (mass - right_mass) + right_squares / right_mass)
            if gain > best_gain:
                best_gain = gain
                tree.feature[node] = feature
                tree.threshold[node] = threshold
            n_tried += 1
            if n_tried == n_candidates:
                break
        if best_gain < 0:
            continue

        column = columns[tree.feature[node]]
        threshold = tree.threshold[node]
        n_left = 0
        for place in range(len(own)):
            row = own[place]
            own[place] = own[n_left]
            own[n_left] = row
            n_left += column[row] <= threshold
        tree.left[node] = n_nodes
        spans[n_nodes, 0] = spans[node, 0]
        spans[n_nodes, 1] = spans[node, 0] + n_left
        spans[n_nodes + 1, 0] = spans[node, 0] + n_left
        spans[n_nodes + 1, 1] = spans[node, 1]
        n_nodes += 2
    return n_nodes


@allocation_free
def _uniform(state: Ints) -> float:
    """Return a number in [0, 1) from Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(32)) / 2.0**32


@allocation_free
def _random_threshold(column: Floats, rows: Ints, state: Ints) -> np.float32:
    """Return a value between those of two random rows that differ, or infinity if none are found."""
    first = column[rows[int(_uniform(state) * len(rows))]]
    place = int(_uniform(state) * len(rows))
    for _ in range(min(len(rows), _PROBES)):
        second = column[rows[place]]
        if second != first:
            threshold = np.float32(first + _uniform(state) * (second - first))
            if threshold in (first, second):  # by rounding
                return first if first < second else second
            return threshold
        place = place + 1 if place + 1 < len(rows) else 0
    return np.float32(np.inf)


@in_place
def shrink(tree: RandomTree, shrinkage: float, values: Floats) -> None:
    """Each node's prediction: a step from a parent's mean to its child's counts for less if the parent is small.

    That is hierarchical shrinkage (Agarwal et al., 2022).
    """
    for slot in range(values.shape[1]):
        values[0, slot] = tree.sums[0, slot] / tree.mass[0]
    for node in range(len(values)):
        if tree.left[node] == node:
            continue
        parent_factor = np.float32(1 / (tree.mass[node] + shrinkage))
        for child in range(tree.left[node], tree.left[node] + 2):
            child_factor = parent_factor * tree.mass[node] / tree.mass[child]
            for slot in range(values.shape[1]):
                step = child_factor * tree.sums[child, slot] - parent_factor * tree.sums[node, slot]
                values[child, slot] = values[node, slot] + step


@in_place
def find_leaves(tree: RandomTree, features: Floats, rows: Ints, leaves: Ints) -> None:
    """Send these rows of `features` down the tree. `leaves` starts as zeros."""
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        nodes = leaves[start : start + _BLOCK]
        has_moved = True
        while has_moved:
            has_moved = False
            for place in range(len(block)):
                node = nodes[place]
                child = tree.left[node] + np.uint32(features[block[place], tree.feature[node]] > tree.threshold[node])
                nodes[place] = child
                has_moved |= child != node


@in_place
def add_values(values: Floats, rows: Ints, leaves: Ints, totals: Floats) -> None:
    for place in range(len(rows)):
        for slot in range(values.shape[1]):
            totals[rows[place], slot] += values[leaves[place], slot]
