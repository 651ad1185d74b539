"""The nearest rows of many columns, from an ordering of the training rows that is found once.

Each column takes the cheapest of three routes, which all give the same answer:

- *Ranks*, for a small column of a small table: see `ranks`.
- *Lists*, for a column that holds a fair share of the rows. Each query's list of nearest rows is walked
  until k members have been met, for 64 columns at once.
- *Distances*, computed afresh: for a thin column of a large table, and for queries whose list ran out.

Ranks and lists are not built for a few columns, which are quicker by distances.
"""

import threading
from collections.abc import Iterator

import numpy as np

from isopt.classifiers._lanes import TILE, lowest_bit
from isopt.classifiers._nearest.heom import positions
from isopt.classifiers._nearest.ranks import (
    MOST_VOTERS,
    NO_ROW,
    enter_ranks,
    find_by_ranks,
    rows_by_rank,
    shares_by_ranks,
    vote_by_ranks,
)
from isopt.classifiers._nearest.space import Space
from isopt.core import Array, Bools, Floats, Ints, compiled
from isopt.data import Columns

_MAX_RANKS = 40_000_000  # 80 MB
_MAX_LISTED = 2**25  # 128 MB
_MAX_LIST_LENGTH = 1024
_MAX_RANKED_COLUMN = 600  # larger columns are quicker by lists
_MAX_FOUND = 2**23  # neighbours that are held at a time: 32 MB
_GROUP = 64  # columns that are handled together, a bit for each
_ORDERING_COST = 12.0  # nanoseconds to sort and store a key
_MANY = 32  # columns in a batch that promise more of the kind
_BATCHES_PROMISED = 10
_UNKNOWN = -2
_BUILDING = threading.RLock()


class Finder:
    """`labels` are class positions, or zeros for a numeric target."""

    def __init__(self, space: Space, k: int, labels: Ints) -> None:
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
        """The same for the classes' shares."""
        ranked = self._by_ranks(columns)
        if ranked.any():
            chosen = np.flatnonzero(ranked)
            ranks = self._rank_matrix()
            shares_by_ranks(ranks, self._label_bits, self._k, columns.starts, columns.rows, chosen, probabilities)
        return ranked

    def neighbours(self, columns: Columns) -> Iterator[Ints]:
        """For each column in turn, queries x k rows: nearest first, and -1 where it has too few."""
        for first in range(0, len(columns), self._group):
            yield from self._of_group(columns.take(slice(first, first + self._group)))

    def _of_group(self, columns: Columns) -> Ints:
        space = self._space
        found = np.empty((len(columns), space.n_queries, self._k), np.int32)
        by_ranks = self._by_ranks(columns)
        members_per_list = columns.sizes * self._list_length / space.n_rows
        by_lists = ~by_ranks & (members_per_list >= self._k / 2) & self._is_worth_ordering(columns)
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
                found[column, queries] = positions(space.least_keys(columns[column], self._k, queries))
        return found

    def _by_ranks(self, columns: Columns) -> Bools:
        return (columns.sizes <= _MAX_RANKED_COLUMN) & (self._can_rank and self._is_worth_ordering(columns))

    def _is_worth_ordering(self, columns: Columns) -> bool:
        """Whether the distances so far and to come cost more than an ordering of all rows."""
        if self._ranks is not None or self._lists is not None:
            return True
        to_come = len(columns.rows) * (_BATCHES_PROMISED if len(columns) >= _MANY else 1)
        key_cost = self._space.key_cost
        return (self._rows_measured + to_come) * key_cost >= self._space.n_rows * (key_cost + _ORDERING_COST)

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
        """Each query's nearest rows in order, with -1 for the row that it leaves out."""
        with _BUILDING:
            if self._lists is None:
                lists = np.empty((self._space.n_queries, self._list_length), np.int32)
                for first, keys in self._space.sorted_keys(self._list_length):
                    lists[first : first + len(keys)] = positions(keys[:, : self._list_length])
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
