"""Every row's nearest kept rows, and every kept row's associates, updated in place as rows are removed."""

from typing import NamedTuple

import numpy as np

from isopt.classifiers._lanes import TILE, any_of, fill, least_of, lesser, load, store, tiled, where
from isopt.classifiers._nearest.heom import MAX_ROWS, ZERO, Metric, tile_keys
from isopt.core import Bools, Floats, Ints, compiled

NONE = -1


class Graph(NamedTuple):
    """Row r owns the links from r * (k + 1) on, one per neighbour. A row's chain holds the links to it."""

    metric: Metric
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


def build(metric: Metric, values: Floats, labels: Ints, k: int, n_spare: int) -> Graph:
    """The graph with every row kept. Each search finds `n_spare` rows beyond the k + 1 neighbours."""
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
    """Each row's squared distance to the nearest kept row of another class, or infinity."""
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
