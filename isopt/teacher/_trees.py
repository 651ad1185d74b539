"""The compiled loops of the teacher's forest.

One tree serves classes and numbers: a row adds its `amount` to one `slot` of its node's sums. For classes that is
its weight, in its class's slot. For numbers it is its weighted value, in the only slot. Splits minimise the squared
error, which for classes is the Gini index.
"""

from typing import NamedTuple

import numpy as np

from isopt.core import Floats, Ints, compiled

_TRIES_PER_CANDIDATE = 3  # a drawn feature may be constant in the node
_PROBES = 32  # a feature counts as constant if this many rows agree on it
_BLOCK = 16  # rows that go down a tree side by side, so that the processor need not wait for each


class Tree(NamedTuple):
    """Arrays over the nodes. A parent comes before its children, and a right child just after the left one."""

    feature: Ints
    threshold: Floats  # larger values go right; infinite at a leaf
    left: Ints  # a leaf points to itself
    mass: Floats  # the weight of the node's rows
    sums: Floats  # nodes x slots

    @classmethod
    def empty(cls, n_nodes: int, n_slots: int) -> "Tree":
        return cls(
            feature=np.zeros(n_nodes, np.uint32),
            threshold=np.full(n_nodes, np.inf, np.float32),
            left=np.arange(n_nodes, dtype=np.uint32),
            mass=np.zeros(n_nodes, np.float32),
            sums=np.zeros((n_nodes, n_slots), np.float32),
        )


@compiled
def grow(
    tree: Tree,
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


@compiled
def _uniform(state: Ints) -> float:
    """A number in [0, 1) from Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(32)) / 2.0**32


@compiled
def _random_threshold(column: Floats, rows: Ints, state: Ints) -> np.float32:
    """A value between those of two random rows that differ, or infinity if none are found."""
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


@compiled
def shrink(tree: Tree, shrinkage: float, values: Floats) -> None:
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


@compiled
def find_leaves(tree: Tree, features: Floats, rows: Ints, leaves: Ints) -> None:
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


@compiled
def add_values(values: Floats, rows: Ints, leaves: Ints, totals: Floats) -> None:
    for place in range(len(rows)):
        for slot in range(values.shape[1]):
            totals[rows[place], slot] += values[leaves[place], slot]
