"""Neighbours by ranks: a matrix holds every row's rank for every query, and a column's nearest rows are a running
minimum over its lines of it.

The matrix is tiles of queries x rows x TILE. An entry holds the row's rank above the bits of its label, so that an
unweighted vote needs nothing else.
"""

import numpy as np

from isopt.classifiers._lanes import TILE, Vector, fill, greater, lesser, load, store, where
from isopt.classifiers._nearest.heom import MAX_ROWS
from isopt.core import Array, Floats, Ints, compiled, inlined

NO_ROW = 0xFFFF  # as int16 it is -1
MOST_VOTERS = 100  # so that a place among the shares fits 16 bits
_GROUP = 64  # columns that visit a tile while it is in the processor's cache


@compiled
def enter_ranks(keys: Floats, first: int, labels: Ints, label_bits: int, ranks: Array) -> None:
    """Fill in the queries from `first` on, given their sorted keys."""
    bits = keys.view(np.uint64)
    for query in range(len(keys)):
        tile = np.uint64((first + query) // TILE)
        lane = np.uint64((first + query) % TILE)
        for rank in range(len(labels)):
            if keys[query, rank] < np.inf:
                row = bits[query, rank] & np.uint64(MAX_ROWS - 1)
                ranks[tile, row, lane] = rank << label_bits | labels[row]


@compiled
def vote_by_ranks(
    ranks: Array, label_bits: int, k: int, starts: Ints, rows: Ints, chosen: Ints, predictions: Array
) -> None:
    """Write the unweighted vote of each chosen column into its line of uint16 `predictions`."""
    n_queries = predictions.shape[1]
    label_mask = (1 << label_bits) - 1
    nearest = np.empty((k + 2, TILE), np.uint16)
    for group in range(0, len(chosen), _GROUP):
        for tile in range(len(ranks)):
            for position in range(group, min(group + _GROUP, len(chosen))):
                column = chosen[position]
                _least_entries(ranks, tile, rows, starts[column], starts[column + 1], k, nearest)
                winner, _ = _vote(nearest, k, label_mask)
                if (tile + 1) * TILE <= n_queries:
                    store(predictions, (column, tile * TILE), winner)
                else:
                    store(nearest, 0, winner)
                    for lane in range(n_queries - tile * TILE):
                        predictions[column, tile * TILE + lane] = nearest[0, lane]


@compiled
def shares_by_ranks(
    ranks: Array, label_bits: int, k: int, starts: Ints, rows: Ints, chosen: Ints, probabilities: Floats
) -> None:
    """Write the unweighted `votes.shares` of each chosen column."""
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
        n_lanes = min(TILE, n_queries - tile * TILE)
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
                for lane in range(n_lanes):
                    line[lane] = shares[places[lane]]


@inlined
def _vote(nearest: Array, k: int, label_mask: int) -> tuple[Vector, Vector]:
    """The winning label, or NO_ROW, and its votes."""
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
    """The inverse of the matrix, laid out alike: tiles x ranks x TILE."""
    rows = np.zeros(ranks.shape, np.uint16)
    for tile in range(len(ranks)):
        for row in range(ranks.shape[1]):
            for lane in range(TILE):
                entry = ranks[tile, row, lane]
                if entry != NO_ROW:
                    rows[tile, np.uint64(entry >> label_bits), lane] = row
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
                for lane in range(min(TILE, n_queries - tile * TILE)):
                    entry = nearest[rank, lane]
                    row = np.int32(row_at[tile, np.uint64(entry >> label_bits if entry < NO_ROW else 0), lane])
                    found[lane, rank] = row if entry < NO_ROW else -1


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
