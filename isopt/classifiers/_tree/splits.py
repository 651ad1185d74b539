"""C4.5's choice of a test at one node. Entropies are in nats, times the weight of the rows."""

import numpy as np

from isopt.classifiers._tree.arrays import (
    BELOW,
    BIT,
    GAIN,
    HALF,
    LEAF,
    RATIO,
    SLACK,
    Training,
    Tree,
    Work,
    inner,
    x_log_x,
)
from isopt.classifiers._tree.cuts import rate_numeric

_MANY_LEVELS = 0.3  # per training row: such an attribute's inflated gain stays out of the average


@inner
def choose_test(training: Training, work: Work, tree: Tree, at: int, min_leaf: float, n_classes: int) -> None:
    """Give the node the test of best gain ratio among those of at least average gain, if there is one."""
    node = tree.nodes[at]
    merits = work.merits
    first_slot = training.first_slot
    n_codes = training.n_codes
    if len(training.numeric):
        rate_numeric(training, work, tree, at, min_leaf, n_classes)
    if training.slots.shape[1]:
        _rate_nominal(training, work, tree, at, min_leaf)
    n_rows = tree.nodes[0].size
    total = 0.0
    total_usual = 0.0
    count = 0
    count_usual = 0
    any_usual = False
    for j in range(len(merits)):
        usual = first_slot[j] < 0 or n_codes[j] < _MANY_LEVELS * tree.nodes[0].weight - SLACK
        valid = merits[j, GAIN] >= 0
        any_usual |= usual
        total += max(merits[j, GAIN], 0.0)
        count += valid
        total_usual += max(merits[j, GAIN], 0.0) * usual
        count_usual += valid & usual
    if any_usual:
        total = total_usual
        count = count_usual
    if count == 0:
        return
    enough = max(total / count - 1e-3 * BIT * node.weight, 0.0)
    best = LEAF
    best_ratio = 0.0
    for j in range(len(merits)):
        if merits[j, GAIN] >= enough and merits[j, RATIO] > best_ratio + SLACK:
            best = j
            best_ratio = merits[j, RATIO]
    if best == LEAF:
        return
    node.attribute = best
    if first_slot[best] >= 0:
        node.branches = n_codes[best]
        node.cut = -1
        node.threshold = np.nan
        return
    # The threshold is the largest training value that does not pass the middle of the gap.
    ordered = work.ordered
    values = training.values
    a = 0
    while training.numeric[a] != best:
        a += 1
    above = node.start + a * node.size + np.int64(merits[best, BELOW])
    low = values[np.uint32(ordered[above - 1]), best]
    high = values[np.uint32(ordered[above]), best]
    middle = low * (0.5 - SLACK) + high * (0.5 + SLACK)
    middle = middle if low <= middle < high else low
    place = a * n_rows
    remaining = n_rows
    while remaining > 1:
        step = remaining // 2
        place += step * (values[np.uint32(ordered[place + step]), best] <= middle)
        remaining -= step
    node.branches = 2
    node.cut = ordered[place] >> HALF
    node.threshold = values[np.uint32(ordered[place]), best]


@inner
def _rate_nominal(training: Training, work: Work, tree: Tree, at: int, min_leaf: float) -> None:
    node = tree.nodes[at]
    tallies = work.tallies
    merits = work.merits
    table = training.x_log_x
    slots = training.slots
    counts = tree.counts
    n_classes = np.uint64(work.tallies.shape[1])
    for i in range(np.uint64(node.size)):
        row = work.rows[i]
        label = training.labels[row]
        weight = work.weights[row]
        for a in range(np.uint64(slots.shape[1])):
            tallies[slots[row, a], label] += weight
    whole_node = x_log_x(node.weight, table)
    for j in range(len(merits)):
        if training.first_slot[j] < 0:
            continue
        first = np.uint64(training.first_slot[j])
        missing = first + np.uint64(training.n_codes[j])
        cells = 0.0
        branches = 0.0
        known = 0.0
        large = 0
        for slot in range(first, missing):
            weight = 0.0
            for c in range(n_classes):
                weight += tallies[slot, c]
                cells += x_log_x(tallies[slot, c], table)
                tallies[slot, c] = 0
            branches += x_log_x(weight, table)
            known += weight
            large += weight > min_leaf - SLACK
        before = x_log_x(known, table)
        unknown = 0.0
        for c in range(n_classes):
            before -= x_log_x(counts[np.uint64(at), c] - tallies[missing, c], table)
            unknown += tallies[missing, c]
            tallies[missing, c] = 0
        gain = before - branches + cells
        gain = gain if gain > SLACK else 0.0
        merits[j, GAIN] = gain if large >= 2 else -1.0
        merits[j, RATIO] = gain / (whole_node - branches - x_log_x(unknown, table))
