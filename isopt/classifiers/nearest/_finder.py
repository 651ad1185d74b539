"""The nearest rows of many columns, from an ordering of the training rows that is found once.

Each column takes the cheapest of three routes, which all give the same answer:

- *Ranks*, for a small column of a small table. A matrix, tiles of queries x rows x TILE, holds every row's rank for
  every query, so a column's nearest rows are a running minimum over its lines. An entry holds the rank above the bits
  of the row's label, so that an unweighted vote needs nothing else.
- *Lists*, for a column that holds a fair share of the rows. Each query's list of nearest rows is walked until k
  members have been met, for 64 columns at once.
- *Distances*, computed afresh: for a thin column of a large table, and for queries whose list ran out.

Ranks and lists are not built for a few columns, which are quicker by distances.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator

import numpy as np

from isopt.classifiers.nearest._distances import MAX_ROWS, rows_of_keys
from isopt.classifiers.nearest._space import KeySpace
from isopt.classifiers.simd import TILE, Vector, fill, greater, lesser, load, lowest_bit, store, where
from isopt.core import Array, Bools, Floats, Ints, compiled, in_place, inlined
from isopt.data import Columns

_MAX_RANKS = 40_000_000  # 80 MB
_MAX_LISTED = 2**25  # 128 MB
_MAX_LIST_LENGTH = 1024
_MAX_RANKED_COLUMN = 600  # larger columns are quicker by lists
_MAX_FOUND = 2**23  # neighbours that are held at a time: 32 MB
_GROUP = 64  # columns that are handled together, a bit for each
_ORDERING_COST = 12.0  # nanoseconds to sort and store a key
_NEGLIGIBLE = 5e7  # nanoseconds of distances in small batches, for which no further loop is worth compiling
_MANY = 32  # columns in a batch that promise more of the kind
_BATCHES_PROMISED = 10
_UNKNOWN = -2
_BUILDING = threading.RLock()

NO_ROW = 0xFFFF  # as int16 it is -1
MOST_VOTERS = 100  # so that a place among the shares fits 16 bits
_CACHED_COLUMNS = 64  # columns that visit a tile while it is in the processor's cache


class NeighbourFinder:
    """Finds each query's k nearest rows in columns. `labels` are class positions, or zeros for numbers."""

    def __init__(self, space: KeySpace, k: int, labels: Ints) -> None:
        self._space = space
        self._k = int(min(k, space.n_rows))
        self._labels = labels
        self._label_bits = int(labels.max()).bit_length()
        n_queries = max(space.n_queries, 1)
        self._can_rank = space.n_rows << self._label_bits < NO_ROW and space.n_rows * n_queries <= _MAX_RANKS
        self._list_length = min(space.n_rows, _MAX_LIST_LENGTH, _MAX_LISTED // n_queries)
        self._group = int(np.clip(_MAX_FOUND // (n_queries * self._k), 1, _GROUP))
        self._can_rank &= self._k <= MOST_VOTERS
        self._rows_measured = 0  # in the columns that went by distances
        self._ranks: Array | None = None  # each is built when a column first needs it
        self._row_at: Array | None = None
        self._lists: Ints | None = None

    def vote_where_ranked(self, columns: Columns, predictions: Ints) -> Bools:
        """Write the unweighted votes of the columns that go by ranks, and say which those are."""
        ranked = self._by_ranks(columns)
        if ranked.any():
            chosen = np.flatnonzero(ranked)
            unsigned = predictions.view(np.uint16)
            vote_by_ranks(
                self._rank_matrix(), self._label_bits, self._k, columns.starts, columns.rows, chosen, unsigned
            )
        return ranked

    def share_where_ranked(self, columns: Columns, probabilities: Floats) -> Bools:
        """Write the classes' shares for the columns that go by ranks, and say which those are."""
        ranked = self._by_ranks(columns)
        if ranked.any():
            chosen = np.flatnonzero(ranked)
            ranks = self._rank_matrix()
            shares_by_ranks(ranks, self._label_bits, self._k, columns.starts, columns.rows, chosen, probabilities)
        return ranked

    def neighbours(self, columns: Columns) -> Iterator[Ints]:
        """Yield each column's neighbours as queries x k rows: nearest first, padded with -1."""
        for first in range(0, len(columns), self._group):
            yield from self._of_group(columns.take(slice(first, first + self._group)))

    def _of_group(self, columns: Columns) -> Ints:
        space = self._space
        found = np.empty((len(columns), space.n_queries, self._k), np.int32)
        by_ranks = self._by_ranks(columns)
        members_per_list = columns.sizes * self._list_length / space.n_rows
        by_lists = ~by_ranks & (members_per_list >= self._k / 2) & self._does_ordering_pay(columns)
        self._rows_measured += int(columns.sizes[~by_ranks & ~by_lists].sum())
        found[~by_ranks] = _UNKNOWN
        if by_ranks.any():
            chosen = np.flatnonzero(by_ranks)
            ranks = self._rank_matrix()
            find_by_ranks(ranks, self._rank_inverse(), self._label_bits, columns.starts, columns.rows, chosen, found)
        if by_lists.any():
            chosen = np.flatnonzero(by_lists)
            _find_by_lists(self._neighbour_lists(), space.n_rows, columns.starts, columns.rows, chosen, found)
        for column in np.flatnonzero(~by_ranks):
            queries = np.flatnonzero(found[column, :, -1] == _UNKNOWN)
            if len(queries):
                found[column, queries] = rows_of_keys(space.least_keys(columns[column], self._k, queries))
        return found

    def _by_ranks(self, columns: Columns) -> Bools:
        return (columns.sizes <= _MAX_RANKED_COLUMN) & (self._can_rank and self._does_ordering_pay(columns))

    def _does_ordering_pay(self, columns: Columns) -> bool:
        """Whether the distances so far and to come cost more than an ordering of all rows."""
        if self._ranks is not None or self._lists is not None:
            return True
        to_come = len(columns.rows) * (_BATCHES_PROMISED if len(columns) >= _MANY else 1)
        key_cost = self._space.key_cost
        ordering = self._space.n_rows * (key_cost + _ORDERING_COST)
        spent = (self._rows_measured + to_come) * key_cost
        return spent >= ordering and (len(columns) >= _MANY or spent * self._space.n_queries >= _NEGLIGIBLE)

    def _rank_matrix(self) -> Array:
        with _BUILDING:
            if self._ranks is None:
                n_rows = self._space.n_rows
                ranks = np.full((-(-self._space.n_queries // TILE), n_rows, TILE), NO_ROW, np.uint16)
                for first, keys in self._space.sorted_keys(n_rows):
                    enter_ranks(keys, first, self._labels, self._label_bits, ranks)
                self._ranks = ranks
            return self._ranks

    def _rank_inverse(self) -> Array:
        with _BUILDING:
            if self._row_at is None:
                self._row_at = rows_by_rank(self._rank_matrix(), self._label_bits)
            return self._row_at

    def _neighbour_lists(self) -> Ints:
        """Return each query's nearest rows in order, with -1 for the row that it leaves out."""
        with _BUILDING:
            if self._lists is None:
                lists = np.empty((self._space.n_queries, self._list_length), np.int32)
                for first, keys in self._space.sorted_keys(self._list_length):
                    lists[first : first + len(keys)] = rows_of_keys(keys[:, : self._list_length])
                self._lists = lists
            return self._lists


@compiled
def _find_by_lists(lists: Ints, n_rows: int, starts: Ints, rows: Ints, chosen: Ints, neighbours: Ints) -> None:
    """Write the members that each query's list holds, up to k, for at most 64 chosen columns."""
    k = neighbours.shape[2]
    one = np.uint64(1)
    holders = np.zeros(n_rows + 1, np.uint64)  # per row, a bit for each column; the last is for row -1
    everyone = np.uint64(0)
    for column in chosen:
        everyone |= one << np.uint64(column)
        for member in range(starts[column], starts[column + 1]):
            holders[rows[member]] |= one << np.uint64(column)
    counts = np.zeros(_GROUP, np.int64)
    found = np.empty((_GROUP, k), np.int32)
    rest = -1 if lists.shape[1] == n_rows else _UNKNOWN
    for query in range(len(lists)):
        searching = everyone
        for rank in range(lists.shape[1]):
            row = lists[query, rank]
            hits = holders[row] & searching
            while hits:
                hit = lowest_bit(hits)
                hits &= hits - one
                found[hit, np.uint64(counts[hit])] = row
                counts[hit] += 1
                searching ^= np.uint64(counts[hit] == k) << hit
            if not searching:
                break
        for column in chosen:
            for rank in range(k):
                neighbours[column, query, rank] = found[column, rank] if rank < counts[column] else rest
            counts[column] = 0


@in_place
def enter_ranks(keys: Floats, first: int, labels: Ints, label_bits: int, ranks: Array) -> None:
    """Fill in the queries from `first` on, given their sorted keys."""
    bits = keys.view(np.uint64)
    for query in range(len(keys)):
        tile = np.uint64((first + query) // TILE)
        element = np.uint64((first + query) % TILE)
        for rank in range(len(labels)):
            if keys[query, rank] < np.inf:
                row = bits[query, rank] & np.uint64(MAX_ROWS - 1)
                ranks[tile, row, element] = rank << label_bits | labels[row]


@compiled
def vote_by_ranks(
    ranks: Array, label_bits: int, k: int, starts: Ints, rows: Ints, chosen: Ints, predictions: Array
) -> None:
    """Write the unweighted vote of each chosen column into its line of uint16 `predictions`."""
    n_queries = predictions.shape[1]
    label_mask = (1 << label_bits) - 1
    nearest = np.empty((k + 2, TILE), np.uint16)
    for group in range(0, len(chosen), _CACHED_COLUMNS):
        for tile in range(len(ranks)):
            for position in range(group, min(group + _CACHED_COLUMNS, len(chosen))):
                column = chosen[position]
                _least_entries(ranks, tile, rows, starts[column], starts[column + 1], k, nearest)
                winner, _ = _vote(nearest, k, label_mask)
                if (tile + 1) * TILE <= n_queries:
                    store(predictions, (column, tile * TILE), winner)
                else:
                    store(nearest, 0, winner)
                    for element in range(n_queries - tile * TILE):
                        predictions[column, tile * TILE + element] = nearest[0, element]


@compiled
def shares_by_ranks(
    ranks: Array, label_bits: int, k: int, starts: Ints, rows: Ints, chosen: Ints, probabilities: Floats
) -> None:
    """Write the unweighted `write_shares` of each chosen column."""
    _, n_classes, n_queries = probabilities.shape
    label_mask = (1 << label_bits) - 1
    zero = fill(np.uint16(0), TILE)
    nearest = np.empty((k + 2, TILE), np.uint16)
    # A share is looked up by the number of voters and of votes, and by whether it wins a tie.
    share_of = np.full((k + 1, k + 1, 2), 1 / n_classes)
    for n_voters in range(1, k + 1):
        for n_votes in range(n_voters + 1):
            share_of[n_voters, n_votes, 0] = n_votes / n_voters
            share_of[n_voters, n_votes, 1] = np.nextafter(n_votes / n_voters, 1.0)
    shares = share_of.ravel()
    counts = np.empty((n_classes, TILE), np.uint16)
    places = np.empty(TILE, np.uint16)
    for tile in range(len(ranks)):
        n_elements = min(TILE, n_queries - tile * TILE)
        for column in chosen:
            _least_entries(ranks, tile, rows, starts[column], starts[column + 1], k, nearest)
            winner, most = _vote(nearest, k, label_mask)
            voters = zero
            n_leaders = zero
            for label in range(n_classes):
                count = zero
                for rank in range(k):
                    entry = load(nearest, (rank, 0), TILE)
                    count = where((entry & label_mask == label) & (entry < NO_ROW), count + 1, count)
                store(counts, (label, 0), count)
                voters += count
                n_leaders = where(count == most, n_leaders + 1, n_leaders)
            for label in range(n_classes):
                place = (voters * (k + 1) + load(counts, (label, 0), TILE)) * 2
                store(places, 0, where((winner == label) & (n_leaders > 1), place + 1, place))
                line = probabilities[column, label, tile * TILE :]
                for element in range(n_elements):
                    line[element] = shares[places[element]]


@inlined
def _vote(nearest: Array, k: int, label_mask: int) -> tuple[Vector, Vector]:
    """Return the winning label, or NO_ROW, and its votes."""
    zero = fill(np.uint16(0), TILE)
    winner = zero + NO_ROW
    most = zero
    for rank in range(k):
        label = load(nearest, (rank, 0), TILE) & label_mask
        count = zero
        for later in range(rank, k):
            entry = load(nearest, (later, 0), TILE)
            count = where((entry & label_mask == label) & (entry < NO_ROW), count + 1, count)
        winner = where(count > most, label, winner)
        most = greater(count, most)
    return winner, most


@compiled
def rows_by_rank(ranks: Array, label_bits: int) -> Array:
    """Return the inverse of the matrix, laid out alike: tiles x ranks x TILE."""
    rows = np.zeros(ranks.shape, np.uint16)
    for tile in range(len(ranks)):
        for row in range(ranks.shape[1]):
            for element in range(TILE):
                entry = ranks[tile, row, element]
                if entry != NO_ROW:
                    rows[tile, np.uint64(entry >> label_bits), element] = row
    return rows


@compiled
def find_by_ranks(
    ranks: Array, row_at: Array, label_bits: int, starts: Ints, rows: Ints, chosen: Ints, neighbours: Ints
) -> None:
    """Write the neighbours of each chosen column. `row_at` is from `rows_by_rank`."""
    _, n_queries, k = neighbours.shape
    nearest = np.empty((k + 2, TILE), np.uint16)
    for tile in range(len(ranks)):
        for column in chosen:
            _least_entries(ranks, tile, rows, starts[column], starts[column + 1], k, nearest)
            found = neighbours[column, tile * TILE :]
            for rank in range(k):
                for element in range(min(TILE, n_queries - tile * TILE)):
                    entry = nearest[rank, element]
                    row = np.int32(row_at[tile, np.uint64(entry >> label_bits if entry < NO_ROW else 0), element])
                    found[element, rank] = row if entry < NO_ROW else -1


@inlined
def _least_entries(ranks: Array, tile: int, rows: Ints, start: int, stop: int, k: int, nearest: Array) -> None:
    """Write the k least entries of `rows[start:stop]`, rising, and up to two more."""
    members = range(np.uint64(start), np.uint64(stop))
    floor = fill(np.uint16(0), TILE)
    if k == 1:
        first = floor + NO_ROW
        for member in members:
            first = lesser(first, load(ranks, (tile, rows[member], 0), TILE))
        store(nearest, 0, first)
        return
    for found in range(0, k, 3):  # each sweep finds three more: entries below the floor wrap round to the top
        first = second = third = NO_ROW - floor
        for member in members:
            entry = load(ranks, (tile, rows[member], 0), TILE) - floor
            beaten = greater(first, entry)
            third = lesser(third, greater(second, beaten))
            second = lesser(second, beaten)
            first = lesser(first, entry)
        store(nearest, (found, 0), first + floor)
        store(nearest, (found + 1, 0), second + floor)
        store(nearest, (found + 2, 0), third + floor)
        floor = lesser(third + floor, NO_ROW - 1) + 1
