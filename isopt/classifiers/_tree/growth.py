"""Growing and pruning in one depth-first walk, without recursion or allocation."""

import numpy as np

from isopt.classifiers._tree.arrays import LEAF, SLACK, Settings, Training, Tree, Work, inner
from isopt.classifiers._tree.sorting import sort_rows
from isopt.classifiers._tree.splits import choose_test
from isopt.core import Array, Floats, Ints

_SIMPLER_WINS = 0.1 + SLACK  # estimated errors that pruning will add for a smaller tree


@inner
def grow(training: Training, rows: Ints, settings: Settings, work: Work, tree: Tree) -> int:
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


@inner
def estimated_errors(weight: float, errors: float, settings: Settings) -> float:
    """The upper confidence limit on a leaf's errors: exact for none, normal from one up, linear between."""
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


@inner
def _errors(counts: Floats, line: int, weight: float) -> float:
    most = 0.0
    for c in range(counts.shape[1]):
        most = max(most, counts[np.uint64(line), c])
    return weight - most


@inner
def _plant(training: Training, rows: Ints, settings: Settings, work: Work, tree: Tree) -> int:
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


@inner
def _tally(training: Training, work: Work, nodes: Array, at: int) -> None:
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


@inner
def _record_children(tallies: Floats, tree: Tree, at: int, settings: Settings, growing: bool) -> None:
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


@inner
def _next_child(nodes: Array, at: int) -> int:
    """The next pending child, with the largest last, or -1."""
    node = nodes[at]
    while node.attribute != LEAF and node.visited <= node.branches:
        last = node.visited == node.branches
        child = node.largest if last else node.first + node.visited
        node.visited += 1
        if nodes[child].pending and (last or child != node.largest):
            return child
    return -1


@inner
def _enter(training: Training, work: Work, nodes: Array, at: int) -> None:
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


@inner
def _leave(training: Training, work: Work, nodes: Array, at: int) -> None:
    """Give back the weight that `_enter` took."""
    node = nodes[at]
    if training.weighted or node.weight < node.size:
        j = np.uint64(nodes[node.parent].attribute)
        for i in range(np.uint64(node.size)):
            if training.codes[j, work.rows[i]] == training.n_codes[j]:
                work.weights[work.rows[i]] /= node.share


@inner
def _narrow_lists(work: Work, nodes: Array, at: int, n_lists: int) -> None:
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


@inner
def _copy_test(nodes: Array, source: int, target: int) -> None:
    old = nodes[source]
    new = nodes[target]
    new.attribute = old.attribute
    new.threshold = old.threshold
    new.cut = old.cut
    new.first = old.first
    new.branches = old.branches


@inner
def _estimate_raised(training: Training, work: Work, tree: Tree, above: int, settings: Settings) -> float:
    """The estimated errors of a node's largest branch, were it to take all the node's rows."""
    nodes = tree.nodes
    counts = tree.counts
    tallies = work.tallies
    top = nodes[above].largest
    nodes[top].size = nodes[above].size
    at = top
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
