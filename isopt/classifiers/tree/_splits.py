"""C4.5's choice of a test at one node. Entropies are in nats, times the weight of the rows."""

from __future__ import annotations

import numpy as np

from isopt.classifiers.tree._arrays import (
    BELOW,
    BIT,
    GAIN,
    HALF,
    LEAF,
    ONE,
    RATIO,
    SLACK,
    UNIT,
    Tree,
    TreeRows,
    Workspace,
    x_log_x,
)
from isopt.core import Floats, Ints, allocation_free, inlined

_MANY_LEVELS = 0.3  # per training row: such an attribute's inflated gain stays out of the average

# The lines of `Workspace.sums` during a scan.
_STEPS = 0  # class after class, the change in gain as each further row of the class moves below the cut
_FIRST_STEP = 1  # per class
_NEXT_STEP = 2  # per class
_BALANCE = 3  # the part of the gain that depends only on the number of rows below the cut
_GAINS = 4  # by the number of rows below
_CUTS = 0  # with fractional rows: the allowed cuts
_CHANGES = 1  # with fractional rows: the changes of class up to each row


@inlined
def choose_test(training: TreeRows, work: Workspace, tree: Tree, at: int, min_leaf: float, n_classes: int) -> None:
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


@allocation_free
def _rate_nominal(training: TreeRows, work: Workspace, tree: Tree, at: int, min_leaf: float) -> None:
    """Write the gain and gain ratio of each nominal attribute into `work.merits`. A gain of -1 bars it."""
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


@allocation_free
def rate_numeric(training: TreeRows, work: Workspace, tree: Tree, at: int, min_leaf: float, n_classes: int) -> None:
    """Write the gain, gain ratio and place of each numeric attribute's best cut into `work.merits`."""
    node = tree.nodes[at]
    ordered = work.ordered
    merits = work.merits
    table = training.x_log_x
    labels = training.labels
    weights = work.weights
    tallies = work.tallies
    sums = work.sums
    n_rows = np.uint64(node.size)
    total = node.weight
    width = np.uint64(tallies.shape[1])
    whole = not training.weighted and total > n_rows - 1e-9
    slack = SLACK * BIT * total
    unit = UNIT if whole else _unit(total)
    known = total
    least = 0.0
    fewest = ONE
    prepared = False  # whether the last attribute was known in every row, so that its totals still hold
    for a in range(np.uint64(len(training.numeric))):
        j = np.uint64(training.numeric[a])
        merits[j, GAIN] = -1.0
        start = np.uint64(node.start) + a * n_rows
        size = n_rows
        missing = np.uint64(training.n_codes[j])
        highest = ordered[start + size - ONE] >> HALF
        if ordered[start] >> HALF == highest:
            continue
        if highest == missing or not prepared:
            known = total
            prepared = highest != missing
            for c in range(width):
                tallies[0, c] = tree.counts[np.uint64(at), c]
            while ordered[start + size - ONE] >> HALF == missing:
                size -= ONE
                row = np.uint32(ordered[start + size])
                tallies[0, labels[row]] -= weights[row]
                known -= weights[row]
            least = max(min(0.1 * known / n_classes, 25.0), min_leaf) - SLACK
            if whole:
                fewest = np.uint64(np.ceil(least))
                _prepare_steps(tallies, table, size, sums)
        if known < 2 * least:
            continue
        if whole:
            n_cuts, best = _scan_whole(ordered, start, size, fewest, labels, width, sums)
        else:
            n_cuts, best = _scan_weighted(training, work, start, size, known, least, unit)
        # Release 8 charges a numeric test the logarithm of its number of cuts.
        gain = best / unit - table[np.uint64(n_cuts)] / max(n_cuts, 1)
        if gain < slack:
            continue
        below = fewest
        tied = best - np.int64(slack * unit)
        while sums[_GAINS, below] < tied:
            below += ONE
        left = float(np.int64(below))
        if not whole:
            left = 0.0
            for i in range(below):
                left += weights[np.uint32(ordered[start + i])]
        spread = x_log_x(total, table) - x_log_x(total - known, table)
        spread -= x_log_x(left, table) + x_log_x(known - left, table)
        merits[j, GAIN] = gain
        merits[j, RATIO] = gain / spread
        merits[j, BELOW] = np.int64(below)
    for c in range(width):
        tallies[0, c] = tallies[1, c] = 0


@allocation_free
def _unit(weight: float) -> float:
    """Return `UNIT`, or a coarser one where the entropy of so much weight would overflow."""
    return UNIT * min(1.0, 2.0**26 / weight)


@allocation_free
def _prepare_steps(tallies: Floats, table: Floats, size: np.uint64, sums: Ints) -> None:
    """Tabulate the two parts of a cut's gain, for rows of weight 1 whose classes total `tallies[0]`."""
    place = np.uint64(0)
    for c in range(tallies.shape[1]):
        sums[_FIRST_STEP, c] = place
        count = np.uint64(np.int64(tallies[0, c] + 0.5))
        before = np.int64(table[count] * UNIT)
        for moved in range(ONE, count + ONE):
            after = np.int64((table[moved] + table[count - moved]) * UNIT)
            sums[_STEPS, place] = after - before
            before = after
            place += ONE
    for below in range(size):
        sums[_BALANCE, below] = np.int64((table[size] - table[below] - table[size - below]) * UNIT)


@allocation_free
def _scan_whole(
    ordered: Ints,
    start: np.uint64,
    size: np.uint64,
    fewest: np.uint64,
    labels: Ints,
    width: np.uint64,
    sums: Ints,
) -> tuple[int, int]:
    """Rate the allowed cuts of one sorted list. Return their number and their best gain."""
    for c in range(width):
        sums[_NEXT_STEP, c] = sums[_FIRST_STEP, c]
    moved = 0
    n_cuts = 0
    best = 0
    for i in range(fewest - ONE):
        label = labels[np.uint32(ordered[start + i])]
        place = sums[_NEXT_STEP, label]
        sums[_NEXT_STEP, label] = place + 1
        moved += sums[_STEPS, np.uint64(place)]
    entry = ordered[start + fewest - ONE]
    for below in range(fewest, size - fewest + ONE):
        label = labels[np.uint32(entry)]
        place = sums[_NEXT_STEP, label]
        sums[_NEXT_STEP, label] = place + 1
        moved += sums[_STEPS, np.uint64(place)]
        following = ordered[start + below]
        differs = int((entry ^ following) >> HALF != 0)
        gain = (moved + sums[_BALANCE, below]) & -differs
        sums[_GAINS, below] = gain
        best = max(best, gain)
        n_cuts += differs
        entry = following
    return n_cuts, best


@allocation_free
def _scan_weighted(
    training: TreeRows, work: Workspace, start: np.uint64, size: np.uint64, known: float, least: float, unit: float
) -> tuple[int, int]:
    """Do as `_scan_whole` does, for fractional rows.

    Logarithms are dear, so a cut inside a run of one class is passed over: it is never the best (Fayyad and
    Irani, 1992), unless it is the first or last allowed.
    """
    labels = training.labels
    table = training.x_log_x
    ordered = work.ordered
    weights = work.weights
    tallies = work.tallies
    sums = work.sums
    before = x_log_x(known, table)
    for c in range(tallies.shape[1]):
        tallies[1, c] = 0
        before -= x_log_x(tallies[0, c], table)
    left = 0.0
    n_cuts = 0
    changes = 0
    sums[_CHANGES, 0] = 0
    for below in range(ONE, size):
        entry = ordered[start + below - ONE]
        following = ordered[start + below]
        left += weights[np.uint32(entry)]
        changes += labels[np.uint32(entry)] != labels[np.uint32(following)]
        sums[_CUTS, np.uint64(n_cuts)] = below
        sums[_CHANGES, below] = changes
        sums[_GAINS, below] = 0
        n_cuts += ((entry ^ following) >> HALF != 0) & (left > least) & (known - left > least)
    left = 0.0
    best = 0
    moved = np.uint64(0)
    for cut in range(n_cuts):
        if 0 < cut < n_cuts - 1 and sums[_CHANGES, sums[_CUTS, cut - 1]] == sums[_CHANGES, sums[_CUTS, cut + 1] - 1]:
            continue
        while moved < np.uint64(sums[_CUTS, cut]):
            row = np.uint32(ordered[start + moved])
            tallies[1, labels[row]] += weights[row]
            left += weights[row]
            moved += ONE
        gain = before - x_log_x(left, table) - x_log_x(known - left, table)
        for c in range(tallies.shape[1]):
            gain += x_log_x(tallies[1, c], table) + x_log_x(tallies[0, c] - tallies[1, c], table)
        sums[_GAINS, moved] = np.int64(gain * unit)
        best = max(best, sums[_GAINS, moved])
    return n_cuts, best
