"""k nearest neighbours for many columns, from an ordering of the training rows that is found once.

Each column takes the cheapest of three routes, which all give the same answer:

- *Ranks*, for a small column of a small table. A matrix holds every row's rank for every query, and the
  neighbours are a running minimum over the column's lines of it.
- *Lists*, for a column that holds a fair share of the rows. Each query's list of nearest rows is walked
  until k members have been met, for 64 columns at once.
- *Distances*, computed afresh: for a thin column of a large table, and for queries whose list ran out.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isopt._compiled import compiled
from isopt._types import Array, Floats, Ints
from isopt.classifiers._base import KernelData
from isopt.classifiers._lanes import (
    TILE,
    fill,
    greater,
    lesser,
    load,
    lowest_bit,
    store,
    tiled,
    where,
)
from isopt.classifiers._nearest import heom
from isopt.classifiers._nearest.heom import MAX_ROWS, Metric, nearest_keys
from isopt.data._columns import Columns

_MAX_RANKS = 2**25  # 64 MB
_MAX_LISTED = 2**25  # 128 MB
_MAX_LIST_LENGTH = 1024
_MAX_RANKED_COLUMN = 600  # larger columns are quicker by lists
_SORTED_AT_ONCE = 2**18  # keys
_GROUP = 64  # columns that are handled together
_NO_ROW = 0xFFFF  # in the rank matrix; as int16 it is -1
_UNDECIDED = -2
_BUILDING = threading.Lock()


class Table(NamedTuple):
    metric: Metric
    values: Floats
    labels: Ints
    n_classes: int
    queries: Floats
    left_out: Floats
    k: int


class NearestKernel:
    def __init__(self, data: KernelData, k: int, scales: tuple[float, ...] | None) -> None:
        self._table = Table(
            heom.heom(data.values, data.queries, data.n_levels, scales),
            np.ascontiguousarray(data.values),
            data.labels,
            int(data.n_classes),
            np.ascontiguousarray(data.queries),
            heom.tiled_left_out(data.left_out, len(data.queries)),
            int(min(k, len(data.values))),
        )
        n_rows, n_queries = len(data.values), max(len(data.queries), 1)
        self._label_bits = int(data.n_classes - 1).bit_length()
        self._can_rank = n_rows << self._label_bits < _NO_ROW and n_rows * n_queries <= _MAX_RANKS
        self._list_length = min(n_rows, _MAX_LIST_LENGTH, _MAX_LISTED // n_queries)
        self._ranks: Array | None = None  # each is built when a column first needs it
        self._lists: Ints | None = None

    def predict(self, columns: Columns, weights: Floats | None = None) -> Ints:
        """Class positions, or -1 where a query has no neighbour. `weights` is aligned with `columns.rows`."""
        table, starts, rows = self._table, columns.starts, columns.rows
        if weights is None:
            votes = np.empty(0)
        else:
            present = np.asarray(weights) > 0
            starts = np.concatenate([[0], np.cumsum(present)])[starts]
            rows, votes = rows[present], np.asarray(weights, dtype=float)[present]
        sizes = np.diff(starts)
        by_ranks = (sizes <= _MAX_RANKED_COLUMN) & (self._can_rank and weights is None)
        members_per_list = sizes * self._list_length / len(table.values)
        by_lists = ~by_ranks & (members_per_list >= table.k / 2)

        predictions = np.empty((len(columns), len(table.queries)), np.int16)
        if by_ranks.any():
            ranks, chosen, bits = self._rank_matrix(), np.flatnonzero(by_ranks), self._label_bits
            _predict_by_ranks(ranks, bits, table.k, starts, rows, chosen, predictions.view(np.uint16))
        predictions[~by_ranks] = _UNDECIDED
        if by_lists.any():
            lists, chosen = self._neighbour_lists(), np.flatnonzero(by_lists)
            _predict_by_lists(table, lists, starts, rows, votes, chosen, predictions)
        if not by_ranks.all():
            _predict_undecided(table, starts, rows, votes, np.flatnonzero(~by_ranks), predictions)
        return predictions

    def _rank_matrix(self) -> Array:
        """Tiles of queries x rows x TILE. An entry holds the row's rank above the bits of its label."""
        with _BUILDING:
            if self._ranks is None:
                table = self._table
                ranks = np.full((len(table.left_out) // TILE, len(table.values), TILE), _NO_ROW, np.uint16)
                for first, keys in self._sorted_keys(len(table.values)):
                    _enter_ranks(keys, first, table.labels, self._label_bits, ranks)
                self._ranks = ranks
            return self._ranks

    def _neighbour_lists(self) -> Ints:
        """Each query's nearest rows in order, with -1 for the row that it leaves out."""
        with _BUILDING:
            if self._lists is None:
                lists = np.empty((len(self._table.queries), self._list_length), np.int32)
                for first, keys in self._sorted_keys(self._list_length):
                    lists[first : first + len(keys)] = heom.positions(keys[:, : self._list_length])
                self._lists = lists
            return self._lists

    def _sorted_keys(self, count: int) -> Iterator[tuple[int, Floats]]:
        """Per block of queries: where it starts, and lines of keys that begin with the least `count`."""
        table = self._table
        tiles, n_rows = tiled(table.values), len(table.values)
        block = max(_SORTED_AT_ONCE // n_rows, 1)
        for first in range(0, len(table.queries), block):
            part = slice(first, first + block)
            keys = heom.all_keys(table.metric, tiles, n_rows, table.queries[part], table.left_out[part])
            if count < n_rows:
                keys.partition(count)
            keys[:, : count if count < n_rows else None].sort()
            yield first, keys


@compiled
def vote(neighbours: Ints, weights: Floats, count: int, labels: Ints, tally: Floats) -> int:
    """The class with most weight among the first `count` neighbours, or -1 if there are none.

    Of tied classes, the one with the nearest neighbour wins. `tally` is a zero per class, before and after.
    """
    for rank in range(count):
        tally[np.uint32(labels[np.uint32(neighbours[rank])])] += weights[rank]
    winner, most = -1, 0.0
    for rank in range(count):
        label = labels[np.uint32(neighbours[rank])]
        weight, tally[np.uint32(label)] = tally[np.uint32(label)], 0.0
        winner, most = label if weight > most else winner, max(weight, most)
    return winner


@compiled
def vote_each(neighbours: Ints, weights: Floats, labels: Ints, n_classes: int) -> Ints:
    """`vote` for each full line of neighbours."""
    winners, tally = np.empty(len(neighbours), np.int32), np.zeros(n_classes)
    for query in range(len(winners)):
        winners[query] = vote(neighbours[query], weights[query], neighbours.shape[1], labels, tally)
    return winners


@compiled
def _enter_ranks(keys: Floats, first: int, labels: Ints, label_bits: int, ranks: Array) -> None:
    bits = keys.view(np.uint64)
    for query in range(len(keys)):
        tile, lane = np.uint64((first + query) // TILE), np.uint64((first + query) % TILE)
        for rank in range(len(labels)):
            if keys[query, rank] < np.inf:
                row = bits[query, rank] & np.uint64(MAX_ROWS - 1)
                ranks[tile, row, lane] = rank << label_bits | labels[row]


@compiled
def _predict_by_ranks(
    ranks: Array, label_bits: int, k: int, starts: Ints, rows: Ints, chosen: Ints, predictions: Array
) -> None:
    n_queries, label_mask = predictions.shape[1], (1 << label_bits) - 1
    nearest, zero = np.empty((k + 2, TILE), np.uint16), fill(np.uint16(0), TILE)
    for group in range(0, len(chosen), _GROUP):
        for tile in range(len(ranks)):
            for position in range(group, min(group + _GROUP, len(chosen))):
                column = chosen[position]
                members = range(np.uint64(starts[column]), np.uint64(starts[column + 1]))
                if k == 1:
                    first = zero + _NO_ROW
                    for member in members:
                        first = lesser(first, load(ranks, (tile, rows[member], 0), TILE))
                    store(nearest, 0, first)
                else:
                    floor = zero  # each sweep finds three more: entries below the floor wrap round to the top
                    for found in range(0, k, 3):
                        first = second = third = _NO_ROW - floor
                        for member in members:
                            entry = load(ranks, (tile, rows[member], 0), TILE) - floor
                            first, entry = lesser(first, entry), greater(first, entry)
                            second, third = lesser(second, entry), lesser(third, greater(second, entry))
                        store(nearest, (found, 0), first + floor)
                        store(nearest, (found + 1, 0), second + floor)
                        store(nearest, (found + 2, 0), third + floor)
                        floor = lesser(third + floor, _NO_ROW - 1) + 1

                winner, most = zero + _NO_ROW, zero
                for rank in range(k):
                    label, count = load(nearest, (rank, 0), TILE) & label_mask, zero
                    for later in range(rank, k):
                        entry = load(nearest, (later, 0), TILE)
                        count = where((entry & label_mask == label) & (entry < _NO_ROW), count + 1, count)
                    winner, most = where(count > most, label, winner), greater(count, most)
                if (tile + 1) * TILE <= n_queries:
                    store(predictions, (column, tile * TILE), winner)
                else:
                    store(nearest, 0, winner)
                    for lane in range(n_queries - tile * TILE):
                        predictions[column, tile * TILE + lane] = nearest[0, lane]


@compiled
def _predict_by_lists(
    table: Table, lists: Ints, starts: Ints, rows: Ints, votes: Floats, chosen: Ints, predictions: Ints
) -> None:
    """Decide each query whose list holds k members of the column. `votes` is empty when all weigh 1."""
    k, labels, one = table.k, table.labels, np.uint64(1)
    holders = np.empty(len(labels) + 1, np.uint64)  # per row, a bit for each column; the last is for row -1
    weight_of = np.empty((len(labels) if len(votes) else 0, _GROUP))
    neighbours, weights = np.empty((_GROUP, k), np.int32), np.ones((_GROUP, k))
    counts, tally = np.zeros(_GROUP, np.int64), np.zeros(table.n_classes)
    for group in range(0, len(chosen), _GROUP):
        size, everyone = min(_GROUP, len(chosen) - group), np.uint64(0)
        holders[:] = 0
        for slot in range(size):
            column, bit = chosen[group + slot], one << np.uint64(slot)
            everyone |= bit
            for member in range(starts[column], starts[column + 1]):
                holders[rows[member]] |= bit
                if len(votes):
                    weight_of[rows[member], slot] = votes[member]
        for query in range(len(lists)):
            searching = everyone
            for rank in range(lists.shape[1]):
                row = lists[query, rank]
                hits = holders[row] & searching
                while hits:
                    hit = lowest_bit(hits)
                    hits &= hits - one
                    count = np.uint64(counts[hit])
                    neighbours[hit, count], counts[hit] = row, count + one
                    if len(votes):
                        weights[hit, count] = weight_of[row, hit]
                    searching ^= np.uint64(counts[hit] == k) << hit
                if not searching:
                    break
            for slot in range(size):
                if counts[slot] == k or lists.shape[1] == len(labels):
                    winner = vote(neighbours[slot], weights[slot], counts[slot], labels, tally)
                    predictions[chosen[group + slot], query] = winner
                counts[slot] = 0


@compiled
def _predict_undecided(table: Table, starts: Ints, rows: Ints, votes: Floats, chosen: Ints, predictions: Ints) -> None:
    """Decide the remaining queries by their distances to the column's members, a tile at a time."""
    k, labels, queries = table.k, table.labels, table.queries
    tile, left_out = np.zeros((1, queries.shape[1], TILE)), np.zeros(TILE)
    neighbours, weights, tally = np.empty(k, np.int32), np.ones(k), np.zeros(table.n_classes)
    undecided, weight_of = np.empty(len(queries), np.uint32), np.empty(len(labels))
    for column in chosen:
        members, n_undecided = rows[starts[column] : starts[column + 1]], 0
        for query in range(len(queries)):
            undecided[n_undecided] = query
            n_undecided += predictions[column, query] == _UNDECIDED
        for member in range(len(members) if len(votes) and n_undecided else 0):
            weight_of[members[member]] = votes[starts[column] + member]
        for first in range(0, n_undecided, TILE):
            n_lanes = min(TILE, n_undecided - first)
            for lane in range(n_lanes):
                query = undecided[first + lane]
                left_out[lane] = table.left_out[query]
                for j in range(queries.shape[1]):
                    tile[0, j, lane] = queries[query, j]
            keys = nearest_keys(table.metric, table.values, members, tile, left_out, k)
            bits = keys.view(np.int64)
            for lane in range(n_lanes):
                count = 0
                while count < k and keys[0, count, lane] < np.inf:
                    neighbours[count] = bits[0, count, lane] & (MAX_ROWS - 1)
                    if len(votes):
                        weights[count] = weight_of[neighbours[count]]
                    count += 1
                predictions[column, undecided[first + lane]] = vote(neighbours, weights, count, labels, tally)
