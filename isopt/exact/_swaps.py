"""Local search for a good incumbent: swap one kept row for another while that lowers the total cost.

All swaps are valued at once from each row's nearest and second-nearest kept row (Resende and Werneck, 2007).
"""

import numpy as np

from isopt.core import Array, Bools, Clock, Floats, Ints, compiled
from isopt.exact._constraints import FREE, RowConstraints
from isopt.exact._neighbours import Neighbours, first_places

_NONE = -1  # in place of a row

# Each row's coefficients, as the three arrays of a sparse matrix, and how far each constraint may fall and rise.
_Room = tuple[Ints, Ints, Floats, Floats, Floats]


def swapped(neighbours: Neighbours, rows: Ints, constraints: RowConstraints, clock: Clock) -> Ints:
    """Improve feasible rows until no feasible swap or addition helps, or until the run must stop."""
    rows = np.unique(rows)
    total = neighbours.paid(rows).sum()
    least_saving = 1e-12 * total
    by_row = constraints.by_row
    coefficients = by_row.indptr.astype(np.int64), by_row.indices.astype(np.int64), by_row.data
    with clock.stoppable():
        while len(rows) < len(neighbours):
            clock.check()
            kept = neighbours.mask(rows)
            first = first_places(neighbours.order, kept)
            room = (*coefficients, *constraints.room(rows))
            saving, added, dropped = _best_swap(
                neighbours.order, neighbours.costs, kept, first, constraints.states, room, len(rows) < constraints.k
            )
            if saving <= least_saving or not least_saving:
                break
            rival = np.sort(np.append(rows[rows != dropped], added))
            if (rival_total := neighbours.paid(rival).sum()) >= total:  # beside huge costs, a saving may be rounding
                break
            rows, total = rival, rival_total
    return rows


def perturbed(rows: Ints, n_rows: int, rng: np.random.Generator) -> Ints:
    """These rows with a few exchanged at random: a way out of a local optimum."""
    others = np.setdiff1d(np.arange(n_rows), rows)
    count = min(1 + rng.geometric(0.3), len(rows), len(others))
    return np.append(rng.permutation(rows)[count:], rng.choice(others, count, replace=False))


@compiled
def _best_swap(
    order: Ints, costs: Floats, kept: Bools, first: Ints, states: Array, room: _Room, may_grow: bool
) -> tuple[float, int, int]:
    """The greatest saving, the row to add for it, and the row to drop.

    A swap saves the gain of adding one row, less the loss of dropping the other, plus a refund for the rows that lose
    their medoid and go to the added row.
    """
    n_rows = len(order)
    gains = np.zeros(n_rows)
    last_served = np.full(n_rows, -1)  # with `previous`, a chain of the rows that each kept row serves
    previous = np.empty(n_rows, np.int64)
    for i in range(n_rows):
        for place in range(first[i]):
            gains[order[i, place]] += costs[i, first[i]] - costs[i, place]
        previous[i] = last_served[order[i, first[i]]]
        last_served[order[i, first[i]]] = i

    may_enter = ~kept & (states == FREE)
    best = (0.0, _NONE, _NONE)
    greatest_gain = _NONE
    for row in range(n_rows):
        if may_enter[row] and (greatest_gain == _NONE or gains[row] > gains[greatest_gain]):
            greatest_gain = row
        if may_grow and may_enter[row] and gains[row] > best[0] and _fits(row, room, 0):
            best = (gains[row], row, _NONE)
    if greatest_gain == _NONE:
        return best

    refunds = np.zeros(n_rows)
    listed_for = np.full(n_rows, -1)
    candidates = np.empty(n_rows + 1, np.int64)  # only rows near the dropped one refund anything
    for dropped in range(n_rows):
        if not kept[dropped] or states[dropped] != FREE:
            continue
        n_broken = _drop(dropped, room, 1.0)
        candidates[0] = greatest_gain
        if not _fits(greatest_gain, room, n_broken):
            candidates[0] = _best_addition(gains, may_enter, room, n_broken, greatest_gain)
        listed_for[candidates[0]] = dropped
        n_candidates = 1
        loss = 0.0
        i = last_served[dropped]
        while i >= 0:
            second = first[i] + 1
            while second < n_rows and not kept[order[i, second]]:
                second += 1
            fallback = costs[i, second] if second < n_rows else 0.0
            loss += fallback - costs[i, first[i]]
            for place in range(second):
                row = order[i, place]
                refunds[row] += fallback - costs[i, max(place, first[i])]
                if listed_for[row] != dropped:
                    listed_for[row] = dropped
                    candidates[n_candidates] = row
                    n_candidates += 1
            i = previous[i]
        for added in candidates[:n_candidates]:
            saving = gains[added] - loss + refunds[added]
            if saving > best[0] and may_enter[added] and _fits(added, room, n_broken):
                best = (saving, added, dropped)
            refunds[added] = 0.0
        _drop(dropped, room, -1.0)
    return best


@compiled
def _drop(row: int, room: _Room, times: float) -> int:
    """Take this row's terms out of the constraints, or with `times=-1` put them back. Counts those that then fail."""
    starts, lines, coefficients, below, above = room
    n_broken = 0
    for term in range(starts[row], starts[row + 1]):
        line = lines[term]
        below[line] -= times * coefficients[term]
        above[line] += times * coefficients[term]
        if below[line] < 0 or above[line] < 0:
            n_broken += 1
    return n_broken


@compiled
def _fits(row: int, room: _Room, n_broken: int) -> bool:
    """Whether adding this row repairs all the constraints that are broken, and breaks no other."""
    starts, lines, coefficients, below, above = room
    n_repaired = 0
    for term in range(starts[row], starts[row + 1]):
        line = lines[term]
        if coefficients[term] < -below[line] or coefficients[term] > above[line]:
            return False
        if below[line] < 0 or above[line] < 0:
            n_repaired += 1
    return n_repaired == n_broken


@compiled
def _best_addition(gains: Floats, may_enter: Bools, room: _Room, n_broken: int, default: int) -> int:
    """The row of greatest gain among those that fit, or the default if none does."""
    best, best_gain = default, -1.0
    for row in range(len(gains)):
        if may_enter[row] and gains[row] > best_gain and _fits(row, room, n_broken):
            best, best_gain = row, gains[row]
    return best
