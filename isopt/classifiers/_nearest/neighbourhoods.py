"""A column with each query's k + 1 nearest rows in it, from which the value of any one exchange follows exactly.

This is the bookkeeping of FasterPAM (Schubert and Rousseeuw, 2021), with a vote's worth in the place of a distance.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers._lanes import TILE, load, lowest_bit, sum_of, where
from isopt.classifiers._nearest.heom import MAX_ROWS
from isopt.classifiers._nearest.space import Space
from isopt.classifiers._nearest.worth import Goal, worths_without_each
from isopt.core import Floats, Ints, compiled

_LANE_BITS = np.uint64(1) << np.arange(TILE, dtype=np.uint64)
_INFINITY = int(np.array(np.inf).view(np.int64))


class State(NamedTuple):
    keys: Floats  # queries x (k + 1), rising
    radii: Floats  # each query's last key, padded with zeros to whole tiles
    worths: Floats  # queries x (k + 1): without each of these rows, so the last is the present worth
    lost: Floats  # per training row, by dropping it
    # Room for the queries that one exchange touches, their voters and their worths.
    touched: Ints
    voters: Ints
    found: Floats


class Neighbourhoods:
    def __init__(self, space: Space, goal: Goal, k: int, rows: Ints) -> None:
        self._space = space
        self._goal = goal
        self.rows = rows.astype(np.int32)  # in no order
        padded = len(space.left_out)
        self.state = State(
            keys=np.full((space.n_queries, k + 1), np.inf),
            radii=np.zeros(padded),
            worths=np.zeros((space.n_queries, k + 1)),
            lost=np.zeros(space.n_rows),
            touched=np.empty(padded, np.int32),
            voters=np.empty((padded, k + 1), np.int32),
            found=np.empty((k + 1, padded)),
        )
        self._find_again(np.arange(space.n_queries, dtype=np.int32))

    @property
    def worth(self) -> float:
        """The criterion, but for a constant."""
        return float(self.state.worths[:, -1].sum())

    def keys_of(self, rows: Ints) -> Floats:
        """Rows x queries. A row of weight 0 is nobody's neighbour."""
        keys = self._space.keys(rows)
        keys[self._goal.row_weights[rows] == 0] = np.inf
        return keys

    def add(self, row: int, keys: Floats) -> None:
        self.rows = np.append(self.rows, np.int32(row))
        queries, least = _with_row(self.state.keys, self.state.radii, keys)
        _replace(self._goal, self.state, queries, least)

    def drop(self, row: int) -> None:
        self.rows = self.rows[self.rows != row]
        self._find_again(_holders(self.state.keys, row))

    def _find_again(self, queries: Ints) -> None:
        present = self.rows[self._goal.row_weights[self.rows] > 0]
        least = self._space.least_keys(present, self.state.keys.shape[1], queries)
        _replace(self._goal, self.state, queries, least)


@compiled
def value_of_adding(goal: Goal, state: State, keys: Floats, regained: Floats) -> float:
    """The gain from adding the row that has these keys.

    Swapping it for a kept row gains that, less `state.lost[row]`, plus what this adds to `regained[row]`.
    """
    held = state.keys.view(np.int64)  # keys are positive, so their bits are in the same order
    entering = keys.view(np.int64)
    k = held.shape[1] - 1
    count = _within(state.radii, keys, state.touched)
    for line in range(count):
        query = np.uint32(state.touched[line])
        sinking = entering[query]
        for rank in range(k):
            state.voters[line, rank] = _row_of(min(held[query, rank], sinking))
            sinking = max(held[query, rank], sinking)
        state.voters[line, k] = _row_of(sinking)
    worths_without_each(goal, state.touched, state.voters, count, state.found)

    gained = 0.0
    for line in range(count):
        query = np.uint32(state.touched[line])
        change = state.found[k, line] - state.worths[query, k]
        gained += change
        for rank in range(k):
            row = _row_of(held[query, rank])
            if row >= 0:
                place = np.uint32(rank + (entering[query] < held[query, rank]))
                regained[np.uint32(row)] += state.found[place, line] - change - state.worths[query, rank]
    return gained


@compiled
def _row_of(bits: int) -> int:
    return bits & (MAX_ROWS - 1) if bits < _INFINITY else -1


@compiled
def _within(radii: Floats, keys: Floats, queries: Ints) -> int:
    """Write the queries whose key lies within their radius, and count them."""
    count = 0
    for first in range(0, len(radii), TILE):
        hits = sum_of(where(load(keys, first, TILE) < load(radii, first, TILE), load(_LANE_BITS, 0, TILE), 0))
        while hits:
            queries[np.uint32(count)] = first + np.int64(lowest_bit(hits))
            hits &= hits - np.uint64(1)
            count += 1
    return count


@compiled
def _with_row(held: Floats, radii: Floats, keys: Floats) -> tuple[Ints, Floats]:
    """The queries that a new row touches, and their least keys with it."""
    queries = np.empty(len(radii), np.int32)
    count = _within(radii, keys, queries)
    least = np.empty((count, held.shape[1]))
    for line in range(count):
        sinking = keys[queries[line]]
        for rank in range(held.shape[1]):
            least[line, rank] = min(held[queries[line], rank], sinking)
            sinking = max(held[queries[line], rank], sinking)
    return queries[:count], least


@compiled
def _holders(keys: Floats, row: int) -> Ints:
    """The queries that have this row among their neighbours."""
    held = keys.view(np.int64).ravel()
    queries = np.empty(len(keys), np.int32)
    count = 0
    for place in range(len(held)):
        if held[place] & (MAX_ROWS - 1) == row and held[place] < _INFINITY:
            queries[count] = place // keys.shape[1]
            count += 1
    return queries[:count]


@compiled
def _replace(goal: Goal, state: State, queries: Ints, least: Floats) -> None:
    """Give these queries new neighbours, and bring their worths and the rows' values up to date."""
    held = state.keys.view(np.int64)
    k = held.shape[1] - 1
    for line, query in enumerate(queries):
        for rank in range(k + 1):
            row = _row_of(held[query, rank])
            if row >= 0:
                state.lost[row] -= state.worths[query, k] - state.worths[query, rank]
            state.keys[query, rank] = least[line, rank]
            state.voters[line, rank] = _row_of(held[query, rank])
        state.radii[query] = least[line, k]
    worths_without_each(goal, queries, state.voters, len(queries), state.found)
    for line, query in enumerate(queries):
        for rank in range(k + 1):
            state.worths[query, rank] = state.found[rank, line]
            row = state.voters[line, rank]
            if row >= 0:
                state.lost[row] += state.found[k, line] - state.found[rank, line]
