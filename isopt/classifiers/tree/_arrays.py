"""The arrays that C4.5's loops read and write. They are made once, and serve any number of trees."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from isopt.classifiers._interfaces import KernelData
from isopt.core import MAX_CELLS, Array, Floats, Ints, IsoptError, allocation_free

LEAF = -1  # a leaf's attribute
UNIT = 2.0**32  # entropies are summed as whole multiples of 1 / UNIT, which is exact and needs no branches
SLACK = 1e-6  # weights and gains that differ by less count as equal
BIT = float(np.log(2))  # in nats
GAIN, RATIO, BELOW = range(3)  # the columns of `Workspace.merits`

# Unsigned positions need no check for wrap-around.
ONE = np.uint64(1)
HALF = np.uint64(32)  # the bits of an entry in `Workspace.ordered` that hold its row

# A node's children are consecutive. A numeric test has two, and a nominal test has one per level.
NODE = np.dtype(
    [
        ("attribute", np.int32),
        ("first", np.int32),  # child
        ("branches", np.int32),
        ("label", np.int32),  # the predicted class
        ("threshold", np.float64),  # NaN for a nominal test
        ("weight", np.float64),  # of the training rows that arrive
        # The rest matters only while the tree is built.
        ("share", np.float64),  # of each row that lacks the parent's attribute
        ("errors", np.float64),  # on the training rows, before pruning
        ("estimate", np.float64),  # of the errors on unseen rows
        ("start", np.int64),  # of the node's lists in `Workspace.ordered`
        ("size", np.int32),  # the node's rows are the first `size` of `Workspace.rows`
        ("own_size", np.int32),  # `size` outside trials of subtree raising
        ("changed", np.int32),  # whether such a trial brings other class counts
        ("cut", np.int32),  # the threshold's code, or -1 for a nominal test
        ("parent", np.int32),
        ("largest", np.int32),  # child
        ("visited", np.int32),  # branches
        ("pending", np.int32),  # whether the walk has yet to come here
    ]
)


class TreeSettings(NamedTuple):
    """The estimator's parameters, as the compiled loops take them."""

    min_leaf: float
    prune: bool
    log_confidence: float
    deviate: float  # the normal deviate that is exceeded with probability `confidence`


class TreeRows(NamedTuple):
    """The training rows, with each value also as a small whole number that sorts alike."""

    values: Floats
    labels: Ints
    weights: Floats
    weighted: bool  # whether any weight is not 1
    codes: Ints  # attributes x rows: a level, or a number's rank among the attribute's distinct values
    n_codes: Ints  # per attribute; also its code for a missing value
    numeric: Ints  # positions of attributes
    slots: Ints  # rows x nominal attributes: positions in one list of all their codes
    first_slot: Ints  # per attribute, or -1 when it is numeric
    x_log_x: Floats  # of 0, 1, 2, ...


class Tree(NamedTuple):
    """A fitted tree, or the room to grow one in."""

    nodes: Array  # of NODE. The first is the root; pruning leaves some unreachable.
    counts: Floats  # nodes x classes: the weight of the training rows that arrive


class Workspace(NamedTuple):
    """The scratch arrays for growing a tree."""

    rows: Ints  # the column, shuffled so that the current node's rows come first
    weights: Floats  # per training row, at the current node
    inside: Ints  # per training row: 1 when it goes on to the child being entered
    ordered: Ints  # a stack of nodes' lists: per numeric attribute, `code << 32 | row` in rising order
    tallies: Floats  # slots or branches x classes; all zero between uses
    sums: Ints  # five lines of scratch for sorting and scanning
    merits: Floats  # attributes x (gain, gain ratio, rows below the cut)


@allocation_free
def x_log_x(x: float, table: Floats) -> float:
    """Return x log x, from the table if x is a small whole number."""
    whole = np.int64(x)
    if whole == x and np.uint64(whole) < np.uint64(len(table)):
        return table[np.uint64(whole)]
    return x * np.log(x) if x > 1e-12 else 0.0


def tree_rows(data: KernelData) -> TreeRows:
    values = data.values
    n_levels = data.n_levels
    codes = np.empty(values.shape[::-1], np.uint32)
    n_codes = n_levels.astype(np.int64)
    for j, column in enumerate(values.T):
        if n_levels[j]:
            codes[j] = np.nan_to_num(column, nan=n_levels[j])
        else:
            distinct, codes[j] = np.unique(column, return_inverse=True)
            n_codes[j] = np.count_nonzero(~np.isnan(distinct))
    nominal = n_levels > 0
    widths = np.where(nominal, n_codes + 1, 0)
    first_slot = np.where(nominal, np.cumsum(widths) - widths, -1)
    slots = np.ascontiguousarray(codes[nominal].T + first_slot[nominal], np.uint32)
    weights = np.ones(len(values)) if data.weights is None else np.array(data.weights, np.float64)
    whole = np.arange(len(values) + 2.0)
    return TreeRows(
        np.require(values, np.float64, ["C", "W"]),
        data.labels.astype(np.uint32),
        weights,
        bool((weights != 1).any()),
        codes,
        n_codes,
        np.flatnonzero(~nominal),
        slots,
        first_slot,
        xlogy(whole, whole),
    )


def empty_tree(n_nodes: int, n_classes: int) -> Tree:
    if n_nodes * (n_classes + NODE.itemsize // 8) > MAX_CELLS:
        raise IsoptError(
            f"The tree would pass the limit of {MAX_CELLS:,} cells: "
            "raise min_leaf, or group the levels of the attributes that have thousands."
        )
    return Tree(np.empty(n_nodes, NODE), np.empty((n_nodes, n_classes)))


def empty_workspace(training: TreeRows, n_classes: int, size: int, *, complete: bool) -> Workspace:
    """Make room for columns of up to `size` rows. `complete` says that no training value is missing."""
    # Below the root, a largest child overwrites its parent's lists. Any other has at most half the weight,
    # and so half the rows, unless rows are weighted or missing values send them down several branches.
    heaviest = size * int(np.ceil(training.weights.max()))
    stacked = 3 if complete and not training.weighted else heaviest.bit_length() + 2
    n_slots = int((training.n_codes + 1)[training.first_slot >= 0].sum())
    return Workspace(
        np.empty(size, np.uint32),
        np.empty(len(training.labels)),
        np.empty(len(training.labels), np.uint8),
        np.empty(stacked * size * len(training.numeric) + 1, np.uint64),
        np.zeros((max(n_slots, 3), n_classes)),
        np.empty((5, max(4 * size, n_classes) + 1), np.int64),
        np.empty((len(training.codes), 3)),
    )
