"""ENN (Wilson, 1972) and DROP1 to DROP5 (Wilson and Martinez, 2000) on encoded rows."""

import numpy as np
from numpy.typing import ArrayLike

from isopt.classifiers._nearest.heom import heom, ranges
from isopt.core import Bools, Floats, Ints, compiled
from isopt.neighbors._graph import NONE, Graph, build, enemy_distances, remove

ENN = 0  # the variant that stops after the noise filter
_SPARE_NEIGHBOURS = 28  # found by each search, to replace removed ones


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
    """The sorted positions in `values` of the rows that DROP`variant`, or ENN, keeps.

    Only `rows` and `attributes` (positions, by default all) take part. Distances are scaled by the whole
    table's ranges. The GIL is released for nearly all of the work.
    """
    members = np.arange(len(values)) if rows is None else np.unique(rows)
    used = np.arange(values.shape[1]) if attributes is None else np.unique(attributes)
    part = np.ascontiguousarray(values[np.ix_(members, used)], dtype=float)
    metric = heom(part, part, n_levels[used], ranges(values, n_levels)[used])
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
