"""The best cut of each numeric attribute at one node. Entropies are in nats, times the weight of the rows."""

import numpy as np

from isopt.classifiers._tree.arrays import (
    BELOW,
    BIT,
    GAIN,
    HALF,
    ONE,
    RATIO,
    SLACK,
    UNIT,
    Training,
    Tree,
    Work,
    inner,
    x_log_x,
)
from isopt.core import Floats, Ints

# The lines of `Work.sums` during a scan.
_STEPS = 0  # class after class, the change in gain as each further row of the class moves below the cut
_FIRST_STEP = 1  # per class
_NEXT_STEP = 2  # per class
_BALANCE = 3  # the part of the gain that depends only on the number of rows below the cut
_GAINS = 4  # by the number of rows below
_CUTS = 0  # with fractional rows: the allowed cuts
_CHANGES = 1  # with fractional rows: the changes of class up to each row


@inner
def rate_numeric(training: Training, work: Work, tree: Tree, at: int, min_leaf: float, n_classes: int) -> None:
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


@inner
def _unit(weight: float) -> float:
    """`UNIT`, or a coarser one where the entropy of so much weight would overflow."""
    return UNIT * min(1.0, 2.0**26 / weight)


@inner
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


@inner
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


@inner
def _scan_weighted(
    training: Training, work: Work, start: np.uint64, size: np.uint64, known: float, least: float, unit: float
) -> tuple[int, int]:
    """As `_scan_whole`, for fractional rows.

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
