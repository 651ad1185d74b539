"""Local search for a good incumbent: swap one kept row for another while that lowers the total cost.

All swaps are valued at once from each row's nearest and second-nearest kept row (Resende and Werneck, 2007).
"""

import numpy as np

from isopt.core import Bools, Clock, Floats, Ints, compiled
from isopt.exact._neighbours import Neighbours, first_places


def swapped(neighbours: Neighbours, rows: Ints, clock: Clock) -> Ints:
    """As many rows, which no swap improves, or the best so far when the run must stop."""
    rows = np.unique(rows)
    total = neighbours.paid(rows).sum()
    least_saving = 1e-12 * total
    with clock.stoppable():
        while len(rows) < len(neighbours):
            clock.check()
            kept = neighbours.mask(rows)
            first = first_places(neighbours.order, kept)
            saving, added, dropped = _best_swap(neighbours.order, neighbours.costs, kept, first)
            if saving <= least_saving or not least_saving:
                break
            rival = np.sort(np.append(rows[rows != dropped], added))
            if (rival_total := neighbours.paid(rival).sum()) >= total:  # beside huge costs, a saving may be rounding
                break
            rows, total = rival, rival_total
    return rows


def shaken(rows: Ints, n_rows: int, rng: np.random.Generator) -> Ints:
    """These rows with a few exchanged at random: a way out of a local optimum."""
    others = np.setdiff1d(np.arange(n_rows), rows)
    count = min(1 + rng.geometric(0.3), len(rows), len(others))
    return np.append(rng.permutation(rows)[count:], rng.choice(others, count, replace=False))


@compiled
def _best_swap(order: Ints, costs: Floats, kept: Bools, first: Ints) -> tuple[float, int, int]:
    """A swap saves the gain of adding one row, less the loss of dropping the other, plus what it refunds of that."""
    n_rows = len(order)
    gains = np.zeros(n_rows)
    last_served = np.full(n_rows, -1)  # with `previous`, a chain of the rows that each kept row serves
    previous = np.empty(n_rows, np.int64)
    for i in range(n_rows):
        for place in range(first[i]):
            gains[order[i, place]] += costs[i, first[i]] - costs[i, place]
        previous[i] = last_served[order[i, first[i]]]
        last_served[order[i, first[i]]] = i
    best_addition = -1
    for row in range(n_rows):
        if not kept[row] and (best_addition < 0 or gains[row] > gains[best_addition]):
            best_addition = row

    best = (0.0, -1, -1)
    refunds = np.zeros(n_rows)
    listed_for = np.full(n_rows, -1)
    candidates = np.empty(n_rows + 1, np.int64)  # only rows near the dropped one refund anything
    for dropped in range(n_rows):
        if not kept[dropped]:
            continue
        candidates[0] = best_addition
        listed_for[best_addition] = dropped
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
            if saving > best[0] and added != dropped:
                best = (saving, added, dropped)
            refunds[added] = 0.0
    return best
