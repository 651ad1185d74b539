"""ENN (Wilson, 1972) and DROP1 to DROP5 (Wilson and Martinez, 2000) on encoded rows.

A `Graph` holds every row's nearest kept rows, and every kept row's *associates*: the rows that have it as a neighbour.
It is updated in place as rows are removed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isopt.classifiers.nearest import MAX_ROWS, ZERO, Heom, attribute_ranges, heom_of, tile_keys
from isopt.classifiers.simd import TILE, any_of, fill, least_of, lesser, load, store, tiled, where
from isopt.core import Bools, Floats, Ints, compiled

ENN = 0  # the variant that stops after the noise filter
_SPARE_NEIGHBOURS = 28  # found by each search, to replace removed ones

NONE = -1


def select_rows(
    values: Floats,
    labels: Ints,
    n_levels: Ints,
    variant: int,
    k: int,
    *,
    rows: ArrayLike | None = None,
    attributes: ArrayLike | None = None,
) -> Ints:
    """Return the sorted positions in `values` of the rows that DROP`variant`, or ENN, keeps.

    Only `rows` and `attributes` (positions, by default all) take part. Distances are scaled by the whole
    table's ranges. The GIL is released for nearly all of the work.
    """
    members = np.arange(len(values)) if rows is None else np.unique(rows)
    used = np.arange(values.shape[1]) if attributes is None else np.unique(attributes)
    part = np.ascontiguousarray(values[np.ix_(members, used)], dtype=float)
    metric = heom_of(part, part, n_levels[used], attribute_ranges(values, n_levels)[used])
    n_spare = 0 if variant == ENN else _SPARE_NEIGHBOURS
    graph = build(metric, part, labels[members].astype(np.int32), int(min(k, len(members))), n_spare)
    everyone = np.arange(len(members))
    if variant in (ENN, 3):
        noisy = np.flatnonzero(_misclassified(graph))[: len(members) - 1]
        if variant == ENN:
            return np.delete(members, noisy)
        _remove_all(graph, noisy, removed_rows_count=True)

    if variant == 1:
        _sweep(graph, everyone, removed_rows_count=False, only_misclassified=False)
    elif variant == 5:
        _sweep_by_enemy_distance(graph, farthest_first=False)
        while _sweep_by_enemy_distance(graph, farthest_first=True):
            pass
    else:
        if variant == 4:
            _sweep(graph, everyone, removed_rows_count=True, only_misclassified=True)
        _sweep_by_enemy_distance(graph, farthest_first=True)
    return members[graph.kept]


def _sweep_by_enemy_distance(graph: Graph, *, farthest_first: bool) -> int:
    rows = np.flatnonzero(graph.kept)
    distances = enemy_distances(graph, rows)
    order = rows[np.argsort(-distances if farthest_first else distances, kind="stable")]
    return _sweep(graph, order, removed_rows_count=True, only_misclassified=False)


@compiled
def _sweep(graph: Graph, order: Ints, removed_rows_count: bool, only_misclassified: bool) -> int:
    """Remove, in turn, each row whose associates do at least as well without it. Returns how many went."""
    neighbours, labels, kept, next_link = graph.neighbours, graph.labels, graph.kept, graph.next_link
    tally, n_before = np.zeros(labels.max() + 1, np.int32), graph.counts[0]
    for row in order:
        if graph.counts[0] == 1:
            break
        if only_misclassified and _is_right(neighbours, labels, row, NONE, tally):
            continue
        gain, link = 0, graph.first_link[row]
        while link != NONE:
            associate, link = link // neighbours.shape[1], next_link[link]
            if (removed_rows_count or kept[associate]) and neighbours[associate, -1] != row:
                gain += _is_right(neighbours, labels, associate, row, tally)
                gain -= _is_right(neighbours, labels, associate, NONE, tally)
        if gain >= 0:
            remove(graph, row, removed_rows_count)
    return n_before - graph.counts[0]


@compiled
def _remove_all(graph: Graph, rows: Ints, removed_rows_count: bool) -> None:
    for row in rows:
        remove(graph, row, removed_rows_count)


@compiled
def _misclassified(graph: Graph) -> Bools:
    labels = graph.labels
    wrong, tally = np.empty(len(labels), np.bool_), np.zeros(labels.max() + 1, np.int32)
    for row in range(len(labels)):
        wrong[row] = not _is_right(graph.neighbours, labels, row, NONE, tally)
    return wrong


@compiled
def _is_right(neighbours: Ints, labels: Ints, row: int, without: int, tally: Ints) -> bool:
    """Whether the row's k nearest neighbours, once `without` is passed over, vote for its class."""
    n_voters = neighbours.shape[1] - (without == NONE)
    for rank in range(n_voters):
        voter = neighbours[row, rank]
        if voter != NONE and voter != without:
            tally[labels[voter]] += 1
    winner, most = NONE, 0
    for rank in range(n_voters):  # nearest first, so that the nearest of tied classes wins
        voter = neighbours[row, rank]
        if voter != NONE and voter != without:
            if tally[labels[voter]] > most:
                winner, most = labels[voter], tally[labels[voter]]
            tally[labels[voter]] = 0
    return winner == labels[row]


class Graph(NamedTuple):
    """The neighbours and associates of all rows, as arrays for the compiled loops.

    Row r owns the links from r * (k + 1) on, one per neighbour. The links that point to a row form its chain of
    associates.
    """

    metric: Heom
    values: Floats
    labels: Ints
    kept: Bools
    neighbours: Ints  # rows x (k + 1): nearest first, then NONE
    first_link: Ints
    next_link: Ints
    # One search finds more rows than are needed at once. They wait here, and may be removed meanwhile.
    waiting: Ints
    n_taken: Ints  # from each row's line of `waiting`
    # The kept rows, packed for searching. Removed rows stay as holes until the next packing.
    tiles: Floats
    slot_rows: Ints
    slot_labels: Floats  # NaN for a hole
    slot_of: Ints
    counts: Ints  # kept rows, and slots in use


def build(metric: Heom, values: Floats, labels: Ints, k: int, n_spare: int) -> Graph:
    """Return the graph with every row kept. Each search finds `n_spare` rows beyond the k + 1 neighbours."""
    n_rows, tiles = len(values), tiled(values)
    slot_labels = np.full(len(tiles) * TILE, np.nan)
    slot_labels[:n_rows] = labels
    graph = Graph(
        metric,
        values,
        labels,
        kept=np.ones(n_rows, bool),
        neighbours=np.full((n_rows, k + 1), NONE, np.int32),
        first_link=np.full(n_rows, NONE, np.int64),
        next_link=np.empty(n_rows * (k + 1), np.int64),
        waiting=np.empty((n_rows, k + 1 + n_spare), np.int32),
        n_taken=np.full(n_rows, k + 1 + n_spare, np.int64),
        tiles=tiles,
        slot_rows=np.arange(len(slot_labels), dtype=np.uint64),
        slot_labels=slot_labels,
        slot_of=np.arange(n_rows, dtype=np.int64),
        counts=np.array([n_rows, n_rows], np.int64),
    )
    _link_all(graph)
    return graph


@compiled
def _link_all(graph: Graph) -> None:
    n_rows, width = graph.neighbours.shape
    for row in range(n_rows):
        _search(graph, row, 0)
        for rank in range(width):
            neighbour = graph.neighbours[row, rank] = graph.waiting[row, rank]
            if neighbour != NONE:
                link = row * width + rank
                graph.next_link[link], graph.first_link[neighbour] = graph.first_link[neighbour], link
        graph.n_taken[row] = width


@compiled
def remove(graph: Graph, row: int, removed_rows_follow: bool) -> None:
    """Remove a row, and give each row that had it as a neighbour the next nearest.

    Unless `removed_rows_follow`, the neighbours of rows that are already removed go out of date.
    """
    kept, neighbours, waiting, n_taken = graph.kept, graph.neighbours, graph.waiting, graph.n_taken
    first_link, next_link, counts = graph.first_link, graph.next_link, graph.counts
    kept[row], graph.slot_labels[graph.slot_of[row]] = False, np.nan
    counts[0] -= 1
    if counts[0] < 0.9 * counts[1]:
        _pack(graph)
    last, following = neighbours.shape[1] - 1, first_link[row]
    while following != NONE:
        link, following = following, next_link[following]
        owner = link // (last + 1)
        if not (removed_rows_follow or kept[owner]):
            continue
        exhausted, passed = neighbours[owner, last] == NONE, False
        for rank in range(last):
            passed |= neighbours[owner, rank] == row
            neighbours[owner, rank] = neighbours[owner, rank + passed]
        successor = NONE
        while not exhausted and (successor == NONE or not kept[successor]):
            if n_taken[owner] == waiting.shape[1]:
                _search(graph, owner, last)
            successor = waiting[owner, n_taken[owner]]
            n_taken[owner] += 1
            exhausted = successor == NONE
        neighbours[owner, last] = successor
        if successor != NONE:
            next_link[link], first_link[successor] = first_link[successor], link


@compiled
def _search(graph: Graph, row: int, n_known: int) -> None:
    """Queue the nearest kept rows, of which the first `n_known` are the row's neighbours already."""
    metric, values, tiles = graph.metric, graph.values, graph.tiles
    slot_rows, slot_labels = graph.slot_rows, graph.slot_labels
    count = graph.waiting.shape[1]
    # Entry 0 is below every key, and the end is padded so that whole vectors can be shifted.
    nearest, found = np.full(1 + count + 8, np.inf), np.empty(1)
    nearest[0], bits = 0.0, found.view(np.int64)
    for tile in range(-(-graph.counts[1] // TILE)):
        keys = tile_keys(metric, values, row, tiles, tile, load(slot_rows, tile * TILE, TILE))
        keys = where(load(slot_labels, tile * TILE, TILE) > -1, keys, np.inf)
        if not any_of(keys < nearest[count]):
            continue
        for _ in range(TILE):
            key = least_of(keys)
            if key >= nearest[count]:
                break
            keys, found[0] = where(keys == key, np.inf, keys), key
            if bits[0] & (MAX_ROWS - 1) != row:
                for i in range((count - 1) // 8 * 8, -1, -8):  # insert the key, without branches
                    before, here = load(nearest, i, 8), load(nearest, i + 1, 8)
                    store(nearest, i + 1, where(before > key, before, lesser(here, key)))
        if nearest[count] < 2 * ZERO:  # all are duplicates of the row, and later ones would lose the tie
            break
    for rank in range(count):
        found[0] = nearest[rank + 1]
        graph.waiting[row, rank] = bits[0] & (MAX_ROWS - 1) if found[0] < np.inf else NONE
    graph.n_taken[row] = n_known


@compiled
def _pack(graph: Graph) -> None:
    """Close the holes, keeping the rows in order."""
    used = 0
    for slot in range(graph.counts[1]):
        row, graph.slot_labels[slot] = np.int64(graph.slot_rows[slot]), np.nan
        if graph.kept[row]:
            graph.slot_rows[used], graph.slot_labels[used], graph.slot_of[row] = row, graph.labels[row], used
            for j in range(graph.values.shape[1]):
                graph.tiles[used // TILE, j, used % TILE] = graph.values[row, j]
            used += 1
    graph.counts[1] = used


@compiled
def enemy_distances(graph: Graph, rows: Ints) -> Floats:
    """Return each row's squared distance to the nearest kept row of another class, or infinity."""
    metric, values, tiles, slot_labels = graph.metric, graph.values, graph.tiles, graph.slot_labels
    distances, unmarked = np.empty(len(rows)), fill(np.uint64(0), TILE)
    for position, row in enumerate(rows):
        least, own = fill(np.inf, TILE), graph.labels[row]
        for tile in range(-(-graph.counts[1] // TILE)):
            labels = load(slot_labels, tile * TILE, TILE)
            enemies = (labels < own) | (labels > own)  # a hole is neither
            if any_of(enemies):
                keys = tile_keys(metric, values, row, tiles, tile, unmarked)
                least = lesser(least, where(enemies, keys, np.inf))
        distances[position] = least_of(least)
    return distances
