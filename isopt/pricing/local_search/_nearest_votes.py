"""A column with each query's k + 1 nearest rows in it, from which the gain of any one exchange follows exactly.

This is the bookkeeping of FasterPAM (Schubert and Rousseeuw, 2021), with a vote's *utility*, which is what its query
adds to the criterion, in the place of a distance.

One question prices every exchange: what is the utility when all but one of k + 1 neighbours vote? Of a query's k + 1
nearest kept rows, leaving out the last gives the present vote, and leaving out another gives the vote after dropping
it. Of its k nearest and a candidate, leaving out the farthest gives the vote after adding the candidate, and leaving
out another gives the vote after swapping the two.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers import Criterion, KernelData
from isopt.classifiers.nearest import MAX_ROWS, KeySpace
from isopt.classifiers.simd import TILE, fill, load, lowest_bit, store, sum_of, where
from isopt.core import Floats, Ints, allocation_free, in_place

_TILE_BITS = np.uint64(1) << np.arange(TILE, dtype=np.uint64)
_INFINITY = int(np.array(np.inf).view(np.int64))

_LEAST_PROBABILITY = float(np.finfo(float).eps)  # where scikit-learn clips the log loss
_TIE = 1e-13  # tallies that differ by this share of the whole are equal


class TileOfVotes(NamedTuple):
    """Room for the votes on one tile of queries. The first six arrays are voters x TILE."""

    labels: Floats
    weights: Floats
    expected: Floats  # the query's expectation of the voter's label
    credit: Floats  # and its credit for that label
    tallies: Floats  # the weight of all voters with that label
    further: Floats  # the parts of the utility that have no SIMD form
    query_weights: Floats
    unvoted: Floats
    by_class: Floats  # one query's tally, which is zero between uses


class NeighbourState(NamedTuple):
    """The arrays of a `KeptNeighbours`, as the compiled loops take them."""

    keys: Floats  # queries x (k + 1), rising
    bits: Ints  # the same memory as whole numbers. Keys are positive, so these are in the same order.
    radii: Floats  # each query's last key, padded with zeros to whole tiles
    utilities: Floats  # queries x (k + 1): without each of these rows, so the last is the present utility
    lost: Floats  # per training row, by dropping it
    # Room for the queries that one exchange touches, their voters and their utilities.
    touched: Ints
    voters: Ints
    found: Floats
    tile: TileOfVotes


class KeptNeighbours:
    """A column that keeps each query's neighbours and utilities up to date as rows come and go."""

    def __init__(self, space: KeySpace, criterion: VoteCriterion, k: int, rows: Ints) -> None:
        self._space = space
        self._criterion = criterion
        self.rows = rows.astype(np.int32)  # in no order
        padded = len(space.left_out)
        keys = np.full((space.n_queries, k + 1), np.inf)
        tile = [*np.zeros((6, k + 1, TILE)), *np.zeros((2, TILE)), np.zeros(criterion.expected.shape[1])]
        self.state = NeighbourState(
            keys=keys,
            bits=keys.view(np.int64),
            radii=np.zeros(padded),
            utilities=np.zeros((space.n_queries, k + 1)),
            lost=np.zeros(space.n_rows),
            touched=np.empty(padded, np.int32),
            voters=np.empty((padded, k + 1), np.int32),
            found=np.empty((k + 1, padded)),
            tile=TileOfVotes._make(tile),
        )
        self._find_again(np.arange(space.n_queries, dtype=np.int32))

    @property
    def utility(self) -> float:
        """The criterion, up to a constant."""
        return float(self.state.utilities[:, -1].sum())

    def keys_of(self, rows: Ints) -> Floats:
        """Return the keys as rows x queries. A row of weight 0 is nobody's neighbour."""
        keys = self._space.keys(rows)
        keys[self._criterion.row_weights[rows] == 0] = np.inf
        return keys

    def add(self, row: int, keys: Floats) -> None:
        self.rows = np.append(self.rows, np.int32(row))
        state = self.state
        queries = state.touched[: _within(state.radii, keys, state.touched)]
        least = np.sort(np.column_stack([state.keys[queries, :-1], keys[queries]]))
        _replace(self._criterion, state, queries, least)

    def drop(self, row: int) -> None:
        self.rows = self.rows[self.rows != row]
        state = self.state
        self._find_again(state.touched[: _holders(state.bits, row, state.touched)])

    def _find_again(self, queries: Ints) -> None:
        present = self.rows[self._criterion.row_weights[self.rows] > 0]
        least = self._space.least_keys(present, self.state.keys.shape[1], queries)
        _replace(self._criterion, self.state, queries, least)


@in_place
def gain_of_adding(criterion: VoteCriterion, state: NeighbourState, keys: Floats, regained: Floats) -> float:
    """Return the gain from adding the row that has these keys.

    Swapping it for a kept row gains that, less `state.lost[row]`, plus what this adds to `regained[row]`.
    """
    held = state.bits
    k = held.shape[1] - 1
    count = _within(state.radii, keys, state.touched)
    for line in range(count):
        query = np.uint32(state.touched[line])
        sinking = np.float64(keys[query]).view(np.int64)
        for rank in range(k):
            state.voters[line, rank] = _row_of(min(held[query, rank], sinking))
            sinking = max(held[query, rank], sinking)
        state.voters[line, k] = _row_of(sinking)
    utilities_without_each(criterion, state.touched, state.voters, count, state.tile, state.found)

    gained = 0.0
    for line in range(count):
        query = np.uint32(state.touched[line])
        change = state.found[k, line] - state.utilities[query, k]
        gained += change
        for rank in range(k):
            row = _row_of(held[query, rank])
            if row >= 0:
                place = np.uint32(rank + (keys[query] < state.keys[query, rank]))
                regained[np.uint32(row)] += state.found[place, line] - change - state.utilities[query, rank]
    return gained


@allocation_free
def _row_of(bits: int | np.int64) -> int | np.int64:
    """Return the row that a key's bits hold, or -1."""
    return bits & (MAX_ROWS - 1) if bits < _INFINITY else -1


@in_place
def _within(radii: Floats, keys: Floats, queries: Ints) -> int:
    """Write the queries whose key lies within their radius, and count them."""
    count = 0
    for first in range(0, len(radii), TILE):
        hits = sum_of(where(load(keys, first, TILE) < load(radii, first, TILE), load(_TILE_BITS, 0, TILE), 0))
        while hits:
            queries[np.uint32(count)] = first + np.int64(lowest_bit(hits))
            hits &= hits - np.uint64(1)
            count += 1
    return count


@in_place
def _holders(held: Ints, row: int, queries: Ints) -> int:
    """Write the queries that have this row among their neighbours, and count them."""
    count = 0
    for query in range(len(held)):
        for rank in range(held.shape[1]):
            if _row_of(held[query, rank]) == row:
                queries[count] = query
                count += 1
    return count


@in_place
def _replace(criterion: VoteCriterion, state: NeighbourState, queries: Ints, least: Floats) -> None:
    """Give these queries new neighbours, and bring their utilities and the rows' values up to date."""
    held = state.bits
    k = held.shape[1] - 1
    for line, query in enumerate(queries):
        for rank in range(k + 1):
            row = _row_of(held[query, rank])
            if row >= 0:
                state.lost[row] -= state.utilities[query, k] - state.utilities[query, rank]
            state.keys[query, rank] = least[line, rank]
            state.voters[line, rank] = _row_of(held[query, rank])
        state.radii[query] = least[line, k]
    utilities_without_each(criterion, queries, state.voters, len(queries), state.tile, state.found)
    for line, query in enumerate(queries):
        for rank in range(k + 1):
            state.utilities[query, rank] = state.found[rank, line]
            row = state.voters[line, rank]
            if row >= 0:
                state.lost[row] += state.found[k, line] - state.found[rank, line]


class VoteCriterion(NamedTuple):
    """A `Criterion` and the training rows' part in it, for compiled loops. A number counts as one class."""

    labels: Floats  # per training row
    row_weights: Floats
    query_weights: Floats
    expected: Floats  # queries x classes
    credit: Floats  # queries x classes
    decision: Floats  # empty without costs
    unvoted: Floats  # the utility of each query when it has no neighbour
    is_numeric: bool
    square_weight: float  # of the Brier or squared loss
    log_weight: float


def vote_criterion(data: KernelData, criterion: Criterion) -> VoteCriterion:
    """Convert the criterion, leaving out what no column can change."""
    expected = np.ascontiguousarray(criterion.expected, dtype=float).reshape(len(criterion.weights), -1)
    labels = data.labels.astype(float)
    log_weight = float(criterion.loss_weight) if criterion.loss == "log" else 0.0
    square_weight = float(criterion.loss_weight) - log_weight
    credit = np.zeros(expected.shape) if criterion.credit is None else np.ascontiguousarray(criterion.credit, float)
    decision = np.empty((0, 0)) if criterion.decision is None else np.ascontiguousarray(criterion.decision, float)
    if data.n_classes:
        share = 1 / data.n_classes
        mass = expected.sum(axis=1)
        unvoted = square_weight * share * (2 * mass - 1) + log_weight * mass * np.log(share / _LEAST_PROBABILITY)
    else:
        unvoted = -square_weight * (np.average(labels, weights=data.weights) - expected[:, 0]) ** 2
    return VoteCriterion(
        labels=labels,
        row_weights=np.ones(len(labels)) if data.weights is None else np.ascontiguousarray(data.weights, float),
        query_weights=np.ascontiguousarray(criterion.weights, float),
        expected=expected,
        credit=credit,
        decision=decision,
        unvoted=unvoted,
        is_numeric=not data.n_classes,
        square_weight=square_weight,
        log_weight=log_weight,
    )


@allocation_free
def utilities_without_each(
    criterion: VoteCriterion, queries: Ints, voters: Ints, count: int, tile: TileOfVotes, utilities: Floats
) -> None:
    """For the first `count` queries, write `utilities[j, line]`: the vote of `voters[line]` without its j-th.

    Voters are nearest first, and -1 where there are too few. `utilities` is padded to whole tiles.
    """
    n_voters = voters.shape[1]
    labels, weights, expected, credit, tallies, further, query_weights, unvoted, _ = tile
    for first in range(0, count, TILE):
        n_elements = min(TILE, count - first)
        for element in range(n_elements):
            query = np.uint32(queries[first + element])
            query_weights[element] = criterion.query_weights[query]
            unvoted[element] = criterion.unvoted[query]
            for rank in range(n_voters):
                voter = voters[np.uint32(first + element), rank]
                row = np.uint32(max(voter, 0))
                label = np.uint32(0) if criterion.is_numeric else np.uint32(criterion.labels[row])
                labels[rank, element] = criterion.labels[row]
                weights[rank, element] = criterion.row_weights[row] * (voter >= 0)
                expected[rank, element] = criterion.expected[query, label]
                credit[rank, element] = criterion.credit[query, label]

        if not criterion.is_numeric:
            for rank in range(n_voters):
                tally = fill(0.0, TILE)
                for other in range(n_voters):
                    agrees = load(labels, (other, 0), TILE) == load(labels, (rank, 0), TILE)
                    tally += where(agrees, load(weights, (other, 0), TILE), 0.0)
                store(tallies, (rank, 0), tally)
            if criterion.log_weight or len(criterion.decision):
                _logs_and_decisions(criterion, queries[first : first + n_elements], tile)

        for absent in range(n_voters):
            total = fill(0.0, TILE)
            utility = fill(0.0, TILE)
            for rank in range(n_voters):
                if rank != absent:
                    total += load(weights, (rank, 0), TILE)
            if criterion.is_numeric:
                error = fill(0.0, TILE)
                for rank in range(n_voters):
                    if rank != absent:
                        gap = load(labels, (rank, 0), TILE) - load(expected, (rank, 0), TILE)
                        error += load(weights, (rank, 0), TILE) * gap
                utility = (error / total) * (error / total) * -criterion.square_weight
            else:
                most = fill(0.0, TILE)
                brier = fill(0.0, TILE)  # times the total
                unit = 1.0 / total
                for rank in range(n_voters):
                    if rank != absent:
                        agrees = load(labels, (absent, 0), TILE) == load(labels, (rank, 0), TILE)
                        tally = load(tallies, (rank, 0), TILE) - where(agrees, load(weights, (absent, 0), TILE), 0.0)
                        share = tally * unit
                        brier += load(weights, (rank, 0), TILE) * (share - 2.0 * load(expected, (rank, 0), TILE))
                        leads = share > most + _TIE
                        most = where(leads, share, most)
                        utility = where(leads, load(credit, (rank, 0), TILE), utility)
                if len(criterion.decision):
                    utility = fill(0.0, TILE)
                utility += load(further, (absent, 0), TILE) - brier * unit * criterion.square_weight
            utility = where(total > 0.0, utility, load(unvoted, 0, TILE))
            store(utilities, (absent, first), utility * load(query_weights, 0, TILE))


@allocation_free
def _logs_and_decisions(criterion: VoteCriterion, queries: Ints, tile: TileOfVotes) -> None:
    """Compute the parts of a tile's utilities without a SIMD form: the log loss, and credit under costs."""
    labels = tile.labels
    weights = tile.weights
    tally = tile.by_class
    n_voters = len(labels)
    for element in range(len(queries)):
        query = queries[element]
        for absent in range(n_voters):
            total = 0.0
            for rank in range(n_voters):
                weight = weights[rank, element] * (rank != absent)
                tally[np.uint32(labels[rank, element])] += weight
                total += weight
            utility = 0.0
            best = -np.inf
            for decided in range(len(criterion.decision)):
                merit = 0.0
                for label in range(len(tally)):
                    merit += tally[label] / total * criterion.decision[label, decided]
                if merit > best:
                    best = merit
                    utility = criterion.credit[query, decided]
            for rank in range(n_voters):
                voted = np.uint32(labels[rank, element])
                if criterion.log_weight and tally[voted] > total * _LEAST_PROBABILITY:
                    above_least = np.log(tally[voted] / total / _LEAST_PROBABILITY)
                    utility += criterion.log_weight * criterion.expected[query, voted] * above_least
                tally[voted] = 0.0
            tile.further[absent, element] = utility
