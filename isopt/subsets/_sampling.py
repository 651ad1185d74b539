"""Exact solutions of the price-out problem while it has only its size limit and class floors."""

import heapq

import numpy as np

from isopt.core import Bools, Floats, Ints, compiled
from isopt.data import Columns

_CELLS = 1 << 21  # noisy weights held at a time
_NOISE = np.log(1 / ((np.arange(1 << 16) + 0.5) / (1 << 16)) - 1).astype(np.float32)  # logistic quantiles


def best_rows(weights: Floats, labels: Ints, floors: Ints, limit: int) -> Ints:
    """The rows of the one best solution."""
    return np.flatnonzero(_optima(weights[None].astype(np.float32), labels, floors, np.array([limit]))[0])


def noisy_optima(
    weights: Floats, labels: Ints, floors: Ints, limits: Ints, scales: Floats, rng: np.random.Generator
) -> Columns:
    """One best solution for each size limit, under logistic noise of the matching scale."""
    step, batches = max(_CELLS // len(weights), 1), []
    for start in range(0, len(limits), step):
        part = slice(start, start + step)
        noisy = _NOISE[rng.integers(len(_NOISE), size=(len(limits[part]), len(weights)), dtype=np.uint16)]
        noisy *= scales[part, None].astype(np.float32)
        noisy += weights.astype(np.float32)
        batches.append(Columns.from_mask(_optima(noisy, labels, floors, limits[part])))
    return Columns.join(*batches)


def _optima(weights: Floats, labels: Ints, floors: Ints, limits: Ints) -> Bools:
    """For each line of weights: every class's best rows up to its floor, then the best positive others."""
    lines = np.arange(len(weights))
    for label in np.flatnonzero(floors):
        rows = np.flatnonzero(labels == label)
        if count := min(floors[label], len(rows)):
            weights[lines[:, None], rows[np.argpartition(weights[:, rows], -count, axis=1)[:, -count:]]] = np.inf
    ascending = np.pad(np.sort(weights, axis=1), [(0, 0), (1, 0)], constant_values=-np.inf)
    first_left_out = ascending[lines, np.maximum(weights.shape[1] - limits, 0)]
    chosen = weights > np.maximum(first_left_out, 0)[:, None]
    chosen[lines, weights.argmax(axis=1)] = True
    return chosen


def ranked_solutions(weights: Floats, least: int, most: int, count: int) -> Columns:
    """The `count` heaviest subsets of `least` to `most` rows, heaviest first."""
    order = np.argsort(-weights, kind="stable")
    return Columns.from_mask(_ranked(weights[order], order, least, min(most, len(weights)), count))


@compiled
def _ranked(descending: Floats, order: Ints, least: int, most: int, count: int) -> Bools:
    """Best-first search. The best subset of each size is a prefix of `descending`.

    Every other subset arises exactly once by sliding the prefix's last member to the right, then leaving it
    there and sliding the member before it. A state is (-weight, mover, its place, the first place it may not
    take, the solution that holds the members already left behind).
    """
    chosen = np.zeros((count, len(descending)), np.bool_)
    totals = np.append(0.0, np.cumsum(descending))
    heap = [(-totals[size], size - 1, size - 1, len(descending), -1) for size in range(least, most + 1)]
    heapq.heapify(heap)
    placed, parents = np.empty(count, np.int64), np.empty(count, np.int64)
    for found in range(count):
        if not heap:
            return chosen[:found]
        cost, mover, place, bound, parent = heapq.heappop(heap)
        placed[found], parents[found] = place, parent
        if mover < 0:
            continue
        for position in range(mover):
            chosen[found, order[position]] = True
        link = found
        while link >= 0:
            chosen[found, order[placed[link]]] = True
            link = parents[link]
        if place + 1 < bound:
            heapq.heappush(heap, (cost + descending[place] - descending[place + 1], mover, place + 1, bound, parent))
        if place > mover > 0:
            heapq.heappush(heap, (cost + descending[mover - 1] - descending[mover], mover - 1, mover, place, found))
    return chosen
