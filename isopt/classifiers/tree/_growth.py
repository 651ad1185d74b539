"""Growing and pruning a tree in one depth-first walk, without recursion or allocation.

The rows are sorted by each numeric attribute once, at the root. Each child filters its parent's sorted lists.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from isopt.classifiers._rounding import is_constant
from isopt.classifiers.tree._arrays import (
    HALF,
    LEAF,
    ONE,
    SLACK,
    Tree,
    TreeRows,
    TreeSettings,
    Workspace,
)
from isopt.classifiers.tree._splits import choose_test
from isopt.core import Array, Floats, Ints, allocation_free, in_place, inlined

_SIMPLER_WINS = 0.1 + SLACK  # estimated errors that pruning will add for a smaller tree


@in_place
def grow(training: TreeRows, rows: Ints, settings: TreeSettings, work: Workspace, tree: Tree) -> int:
    """Fit `tree` on these rows. Return the number of nodes used, or 0 when it has too few."""
    nodes = tree.nodes
    counts = tree.counts
    n_classes = _plant(training, rows, settings, work, tree)
    at = 0
    used = 1
    arriving = True
    raised = -1  # the top of a subtree that has new rows, and is being pruned again
    while True:
        node = nodes[at]
        growing = raised < 0
        if arriving:
            if growing and node.pending:
                choose_test(training, work, tree, at, settings.min_leaf, n_classes)
                node.first = used
                used += 0 if node.attribute == LEAF else node.branches
                if used > len(nodes):
                    return 0
            if node.attribute != LEAF:
                _tally(training, work, nodes, at)
                _record_children(work.tallies, tree, at, settings, growing)
        child = _next_child(nodes, at)
        if child >= 0:
            _enter(training, work, nodes, child)
            nodes[child].own_size = nodes[child].size
            if growing:
                _narrow_lists(work, nodes, child, len(training.numeric))
            at = child
            arriving = True
            continue
        if node.attribute != LEAF:
            errors = _errors(counts, at, node.weight)
            as_leaf = estimated_errors(node.weight, errors, settings)
            node.errors = 0.0 if growing else node.errors
            node.estimate = 0.0
            for child in range(node.first, node.first + node.branches):
                node.errors += nodes[child].errors * growing
                node.estimate += nodes[child].estimate
            useless = growing and node.errors >= errors - 1e-3
            if settings.prune and not useless:
                as_branch = as_leaf
                if nodes[node.largest].attribute != LEAF:
                    as_branch = _estimate_raised(training, work, tree, at, settings)
                useless = as_leaf < min(node.estimate, as_branch) + _SIMPLER_WINS
                if not useless and as_branch < node.estimate + _SIMPLER_WINS:
                    _copy_test(nodes, node.largest, at)
                    raised = at if growing else raised
                    arriving = True
                    continue
            if useless:
                node.attribute = LEAF
                node.estimate = as_leaf
                used = node.first if growing else used
        if at == 0:
            return used
        raised = -1 if at == raised else raised
        _leave(training, work, nodes, at)
        at = node.parent
        arriving = False


@allocation_free
def estimated_errors(weight: float, errors: float, settings: TreeSettings) -> float:
    """Return the upper confidence limit on a leaf's errors: exact for none, normal from one up, linear between."""
    if weight < SLACK:
        return 0.0
    z = settings.deviate
    observed = max(errors, 1.0) + 0.5
    limit = max(weight, 1.0)
    if observed < weight:
        margin = z * np.sqrt(observed * (1 - observed / weight) + z * z / 4)
        limit = weight * (observed + z * z / 2 + margin) / (weight + z * z)
    if errors >= 1:
        return limit
    flawless = weight * (1 - np.exp(settings.log_confidence / weight))
    return flawless + errors * (limit - flawless)


@allocation_free
def _errors(counts: Floats, line: int, weight: float) -> float:
    """Return the weight outside the largest class in this line of counts."""
    most = 0.0
    for c in range(counts.shape[1]):
        most = max(most, counts[np.uint64(line), c])
    return weight - most


@allocation_free
def _plant(training: TreeRows, rows: Ints, settings: TreeSettings, work: Workspace, tree: Tree) -> int:
    """Make the root a leaf that holds all the rows, and return how many classes they have."""
    root = tree.nodes[0]
    counts = tree.counts
    size = 0
    total = 0.0
    for row in rows:
        work.rows[size] = row
        size += training.weights[row] > 0
        total += training.weights[row]
    scale = size / total if total < size else 1.0  # weights that average less than 1 are scaled up to that
    for c in range(counts.shape[1]):
        counts[0, c] = size == 0  # without rows, all classes are equally likely
    for i in range(size):
        row = work.rows[i]
        work.weights[row] = scale * training.weights[row]
        counts[0, training.labels[row]] += work.weights[row]
    n_classes = 0
    root.weight = 0.0
    for c in range(counts.shape[1]):
        n_classes += counts[0, c] > 0
        root.weight += counts[0, c]
    root.attribute = LEAF
    root.parent = 0
    root.start = 0
    root.size = size
    root.pending = size > 1 and n_classes > 1 and root.weight > 2 * settings.min_leaf - SLACK
    if root.pending:
        sort_rows(training, work, size)
    return n_classes


@allocation_free
def _tally(training: TreeRows, work: Workspace, nodes: Array, at: int) -> None:
    """Send the node's rows through its test: fill `tallies` by branch and class, and set the shares."""
    node = nodes[at]
    tallies = work.tallies
    codes = training.codes
    j = np.uint64(node.attribute)
    cut = node.cut
    branches = np.uint64(node.branches)
    missing = training.n_codes[j]
    for i in range(np.uint64(node.size)):
        row = work.rows[i]
        code = np.int64(codes[j, row])
        branch = code if cut < 0 else np.int64(code > cut) + np.int64(code == missing)
        tallies[np.uint64(branch), training.labels[row]] += work.weights[row]
    known = 0.0
    most = 0.0
    for b in range(node.branches):
        weight = 0.0
        for c in range(tallies.shape[1]):
            weight += tallies[b, c]
        child = nodes[node.first + b]
        child.share = weight
        child.parent = at
        known += weight
        if weight > most - SLACK:
            most = weight
            node.largest = node.first + b
    for b in range(node.branches):
        child = nodes[node.first + b]
        child.share /= known
        for c in range(tallies.shape[1]):
            tallies[b, c] += child.share * tallies[branches, c]
    for c in range(tallies.shape[1]):
        tallies[branches, c] = 0
    node.visited = 0


@allocation_free
def _record_children(tallies: Floats, tree: Tree, at: int, settings: TreeSettings, growing: bool) -> None:
    """Move the tallies into the children, and mark those that the walk must visit."""
    node = tree.nodes[at]
    counts = tree.counts
    for b in range(node.branches):
        place = node.first + b
        weight = 0.0
        for c in range(counts.shape[1]):
            counts[place, c] = tallies[b, c]
            weight += tallies[b, c]
            tallies[b, c] = 0
        child = tree.nodes[place]
        errors = _errors(counts, place, weight)
        child.weight = weight
        child.estimate = estimated_errors(weight, errors, settings)
        if growing:
            child.attribute = LEAF
            child.errors = errors
            child.pending = errors > SLACK and weight > 2 * settings.min_leaf - SLACK
        else:
            child.pending = child.attribute != LEAF


@allocation_free
def _next_child(nodes: Array, at: int) -> int:
    """Return the next pending child, with the largest last, or -1."""
    node = nodes[at]
    while node.attribute != LEAF and node.visited <= node.branches:
        last = node.visited == node.branches
        child = node.largest if last else node.first + node.visited
        node.visited += 1
        if nodes[child].pending and (last or child != node.largest):
            return child
    return -1


@allocation_free
def _enter(training: TreeRows, work: Workspace, nodes: Array, at: int) -> None:
    """Bring a child's rows to the front. One that lacks the parent's attribute comes only in part."""
    node = nodes[at]
    rows = work.rows
    codes = training.codes
    parent = nodes[node.parent]
    j = np.uint64(parent.attribute)
    cut = parent.cut
    branch = at - parent.first
    missing = training.n_codes[j]
    share = node.share
    size = np.uint64(0)
    for i in range(np.uint64(parent.size)):
        row = rows[i]
        code = np.int64(codes[j, row])
        inside = (code if cut < 0 else np.int64(code > cut)) == branch
        if code == missing:
            inside = True
            work.weights[row] *= share
        work.inside[row] = inside
        rows[i] = rows[size]
        rows[size] = row
        size += np.uint64(inside)
    node.size = size


@allocation_free
def _leave(training: TreeRows, work: Workspace, nodes: Array, at: int) -> None:
    """Give back the weight that `_enter` took."""
    node = nodes[at]
    if training.weighted or node.weight < node.size:
        j = np.uint64(nodes[node.parent].attribute)
        for i in range(np.uint64(node.size)):
            if training.codes[j, work.rows[i]] == training.n_codes[j]:
                work.weights[work.rows[i]] /= node.share


@allocation_free
def _narrow_lists(work: Workspace, nodes: Array, at: int, n_lists: int) -> None:
    """Filter the parent's sorted lists for the child just entered. The root's lists are kept."""
    node = nodes[at]
    ordered = work.ordered
    inside = work.inside
    parent = nodes[node.parent]
    end = parent.start + parent.size * n_lists
    node.start = parent.start if at == parent.largest and parent.start else end
    filled = np.uint64(node.start)
    for i in range(np.uint64(parent.start), np.uint64(end)):
        entry = ordered[i]
        ordered[filled] = entry
        filled += np.uint64(inside[np.uint32(entry)])


@allocation_free
def _copy_test(nodes: Array, source: int, target: int) -> None:
    old = nodes[source]
    new = nodes[target]
    new.attribute = old.attribute
    new.threshold = old.threshold
    new.cut = old.cut
    new.first = old.first
    new.branches = old.branches


@inlined
def _estimate_raised(training: TreeRows, work: Workspace, tree: Tree, above: int, settings: TreeSettings) -> float:
    """Return the estimated errors of a node's largest branch, were it to take all the node's rows."""
    nodes = tree.nodes
    counts = tree.counts
    tallies = work.tallies
    top = np.int64(nodes[above].largest)
    nodes[top].size = nodes[above].size
    at: Any = top
    arriving = True
    estimate = 0.0
    while True:
        node = nodes[at]
        if arriving:
            _tally(training, work, nodes, at)
            for b in range(node.branches):
                child = nodes[node.first + b]
                weight = 0.0
                change = 0.0
                for c in range(tallies.shape[1]):
                    weight += tallies[b, c]
                    change += abs(tallies[b, c] - counts[node.first + b, c])
                child.changed = change > 1e-9 * weight
                child.pending = child.attribute != LEAF
                if child.attribute == LEAF:
                    estimate += estimated_errors(weight, _errors(tallies, b, weight), settings)
                for c in range(tallies.shape[1]):
                    tallies[b, c] = 0
        below = _next_child(nodes, at)
        if below >= 0:
            _enter(training, work, nodes, below)
            at = below
            arriving = True
            if nodes[at].changed or nodes[at].size != nodes[at].own_size:
                continue
            estimate += nodes[at].estimate  # the same rows arrive as before
        if at == top:
            return estimate
        _leave(training, work, nodes, at)
        at = nodes[at].parent
        arriving = False


@allocation_free
def sort_rows(training: TreeRows, work: Workspace, size: int) -> None:
    """Write the root's lists, by a radix sort whose digits have about as many values as there are rows."""
    rows = work.rows
    ordered = work.ordered
    bucket = work.sums[0]
    codes = training.codes
    count = np.uint64(size)
    widest = _bit_length(2 * size)
    for a, j in enumerate(training.numeric):
        bits = max(_bit_length(training.n_codes[j]), 1)
        passes = (bits + widest - 1) // widest
        width = (bits + passes - 1) // passes
        mask = np.uint64((1 << width) - 1)
        source = np.uint64(a * size)
        target = np.uint64((a + 1) * size)
        if passes % 2:
            source, target = target, source
        for i in range(count):
            ordered[source + i] = np.uint64(codes[np.uint64(j), rows[i]]) << HALF | np.uint64(rows[i])
        for done in range(passes):
            shift = np.uint64(32 + done * width)
            for digit in range(mask + ONE):
                bucket[digit] = 0
            for i in range(count):
                bucket[ordered[source + i] >> shift & mask] += 1
            filled = np.int64(target)
            for digit in range(mask + ONE):
                held = bucket[digit]
                bucket[digit] = filled
                filled += held
            for i in range(count):
                entry = ordered[source + i]
                digit = entry >> shift & mask
                place = bucket[digit]
                bucket[digit] = place + 1
                ordered[np.uint64(place)] = entry
            source, target = target, source
        _tie_if_constant(training, ordered, j, a * size, (a + 1) * size)


@allocation_free
def _tie_if_constant(training: TreeRows, ordered: Ints, attribute: int, start: int, end: int) -> None:
    """Give all known values of a sorted list one code if they differ by rounding alone, so that no test parts them."""
    while end > start and ordered[end - 1] >> HALF == np.uint64(training.n_codes[attribute]):
        end -= 1
    if end == start:
        return
    low = training.values[np.uint32(ordered[start]), attribute]
    high = training.values[np.uint32(ordered[end - 1]), attribute]
    if low < high and is_constant(low, high):
        for i in range(start, end):
            ordered[i] = np.uint32(ordered[i])


@allocation_free
def _bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits
