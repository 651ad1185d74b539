"""A fitted tree's leaves, numbered in reading order, and the rows that reach them."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from isopt.classifiers._tree.arrays import LEAF, SLACK, Tree
from isopt.core import Floats, Ints


def walk(tree: Tree) -> Iterator[tuple[int, int, int]]:
    """Each node with its parent and depth, in reading order."""
    attribute = tree.nodes["attribute"].tolist()
    first = tree.nodes["first"].tolist()
    branches = tree.nodes["branches"].tolist()
    stack = [(0, -1, 0)]
    while stack:
        at, parent, depth = stack.pop()
        yield at, parent, depth
        if attribute[at] != LEAF:
            stack += [(first[at] + branch, at, depth + 1) for branch in reversed(range(branches[at]))]


def leaves_of(tree: Tree) -> Ints:
    """The nodes that are leaves, in reading order."""
    reached = np.array([at for at, _, _ in walk(tree)])
    return reached[tree.nodes["attribute"][reached] == LEAF]


def leaf_probabilities(tree: Tree) -> Floats:
    """Leaves x classes. A leaf without training rows predicts as its parent."""
    leaves = leaves_of(tree)
    nodes = tree.nodes
    sources = np.where(nodes["weight"][leaves] > SLACK, leaves, nodes["parent"][leaves])
    return tree.counts[sources] / nodes["weight"][sources, None]


def leaf_shares(tree: Tree, values: Floats) -> sparse.csr_array:
    """Encoded rows x leaves. At a missing value a row goes down every branch, as the training rows did."""
    arriving = {0: (np.arange(len(values)), np.ones(len(values)))}
    in_leaves = []
    for at, _, _ in walk(tree):
        node = tree.nodes[at]
        rows, shares = arriving.pop(at)
        if node["attribute"] == LEAF:
            in_leaves.append((rows, shares))
            continue
        tested = values[rows, node["attribute"]]
        missing = np.isnan(tested)
        taken = tested if np.isnan(node["threshold"]) else tested > node["threshold"]
        for branch in range(node["branches"]):
            child = node["first"] + branch
            weight = tree.nodes["weight"][child]
            goes = np.where(missing, weight > SLACK, taken == branch)
            parts = np.where(missing[goes], weight / node["weight"], 1.0)
            arriving[child] = (rows[goes], shares[goes] * parts)
    starts = np.cumsum([0, *(len(rows) for rows, _ in in_leaves)])
    rows, shares = map(np.concatenate, zip(*in_leaves, strict=True))
    return sparse.csc_array((shares, rows, starts), shape=(len(values), len(in_leaves))).tocsr()
