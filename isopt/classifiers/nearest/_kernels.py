"""The kernels of nearest neighbours, and the loops for votes and means that the estimators share with them.

In those loops `neighbours` is queries x k, nearest first, with -1 after the last where there are fewer than k.
`weights` and `labels` have an entry per training row.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from isopt.classifiers._interfaces import KernelData
from isopt.classifiers.nearest._distances import distance_named
from isopt.classifiers.nearest._finder import NeighbourFinder
from isopt.classifiers.nearest._space import KeySpace
from isopt.core import Array, Floats, Ints, allocation_free, compiled, in_place
from isopt.data import Columns

if TYPE_CHECKING:
    from isopt.classifiers.nearest._estimators import NearestEstimator


class NearestKernel:
    """Lets each query's nearest rows in many columns vote."""

    def __init__(self, estimator: NearestEstimator, data: KernelData) -> None:
        space = key_space(estimator, data)
        self._finder = NeighbourFinder(space, estimator.n_neighbors, data.labels)
        self._labels = data.labels
        self._weights = data.weights
        self._n_classes = int(data.n_classes)
        self._n_queries = space.n_queries

    def predict(self, columns: Columns, weights: Floats | None = None) -> Ints:
        """Return class positions, or -1 where a query has no neighbour.

        `weights` is aligned with `columns.rows`, and multiplies the rows' own.
        """
        predictions = np.empty((len(columns), self._n_queries), np.int16)
        remaining = np.arange(len(columns))
        if weights is None and self._weights is None:
            remaining = remaining[~self._finder.vote_where_ranked(columns, predictions)]
            columns = columns.take(remaining)
        for column, voters in zip(remaining, _voters(self._finder, columns, self._weights, weights), strict=True):
            write_winners(*voters, self._labels, self._n_classes, predictions[column])
        return predictions

    def probabilities(self, columns: Columns) -> Floats:
        """Return columns x classes x queries. The shares are equal where a query has no neighbour."""
        probabilities = np.zeros((len(columns), self._n_classes, self._n_queries))
        remaining = np.arange(len(columns))
        if self._weights is None:
            remaining = remaining[~self._finder.share_where_ranked(columns, probabilities)]
            columns = columns.take(remaining)
        for column, voters in zip(remaining, _voters(self._finder, columns, self._weights), strict=True):
            write_shares(*voters, self._labels, probabilities[column])
        return probabilities


class NearestRegressorKernel:
    """Averages the targets of each query's nearest rows in many columns."""

    def __init__(self, estimator: NearestEstimator, data: KernelData) -> None:
        space = key_space(estimator, data)
        self._finder = NeighbourFinder(space, estimator.n_neighbors, np.zeros(space.n_rows, np.int32))
        self._targets = np.ascontiguousarray(data.labels, dtype=float)
        self._weights = data.weights
        self._mean = float(np.average(self._targets, weights=data.weights))
        self._n_queries = space.n_queries

    def predict(self, columns: Columns) -> Floats:
        """Return columns x queries. A query without a neighbour gets the mean of all training rows."""
        predictions = np.empty((len(columns), self._n_queries))
        for column, voters in enumerate(_voters(self._finder, columns, self._weights)):
            write_means(*voters, self._targets, self._mean, predictions[column])
        return predictions


def key_space(estimator: NearestEstimator, data: KernelData) -> KeySpace:
    """Prepare the distances between the training rows and the queries, as this estimator measures them."""
    distance = distance_named(estimator.distance)
    return KeySpace(*distance.prepare(data.values, data.queries, data.n_levels, estimator.scales), data.left_out)


def _voters(
    finder: NeighbourFinder, columns: Columns, row_weights: Floats | None, member_weights: Floats | None = None
) -> Iterator[tuple[Ints, Floats]]:
    """Yield each column's neighbours, and a weight per training row. Rows of weight 0 are absent."""
    weight_of = np.ones(columns.n_rows)
    if row_weights is None and member_weights is None:
        for neighbours in finder.neighbours(columns):
            yield neighbours, weight_of
        return
    weights = np.ones(len(columns.rows)) if row_weights is None else row_weights[columns.rows]
    if member_weights is not None:
        weights = weights * member_weights
    present = weights > 0
    starts = np.concatenate([[0], np.cumsum(present)])[columns.starts]
    columns = Columns(starts, columns.rows[present], columns.n_rows)
    weights = weights[present]
    for column, neighbours in enumerate(finder.neighbours(columns)):
        weight_of[columns[column]] = weights[starts[column] : starts[column + 1]]
        yield neighbours, weight_of


@compiled
def write_winners(neighbours: Ints, weights: Floats, labels: Ints, n_classes: int, found: Ints) -> None:
    """Write each query's class with most weight, or -1. Of tied classes, the one with the nearest neighbour wins."""
    tally = np.zeros(n_classes)
    for query in range(len(neighbours)):
        count = _count(neighbours, query)
        for rank in range(count):
            row = np.uint32(neighbours[query, rank])
            tally[np.uint32(labels[row])] += weights[row]
        winner = -1
        most = 0.0
        for rank in range(count):
            label = labels[np.uint32(neighbours[query, rank])]
            weight = tally[np.uint32(label)]
            tally[np.uint32(label)] = 0.0
            winner = label if weight > most else winner
            most = max(weight, most)
        found[query] = winner


@in_place
def write_shares(neighbours: Ints, weights: Floats, labels: Ints, found: Floats) -> None:
    """Write the classes' shares of each vote into zeros, classes x queries. Without a neighbour they are equal.

    The winner of a tie is larger in the last digit.
    """
    for query in range(len(neighbours)):
        count = _count(neighbours, query)
        if count == 0:
            for label in range(len(found)):
                found[label, query] = 1 / len(found)
            continue
        total = 0.0
        for rank in range(count):
            row = np.uint32(neighbours[query, rank])
            found[np.uint32(labels[row]), query] += weights[row]
            total += weights[row]
        winner = np.uint32(0)
        most = 0.0
        for rank in range(count):
            voted = np.uint32(labels[np.uint32(neighbours[query, rank])])
            winner = voted if found[voted, query] > most else winner
            most = max(found[voted, query], most)
        top = most / total
        n_tied = 0
        for label in range(len(found)):
            found[label, query] /= total
            n_tied += found[label, query] == top
        if n_tied > 1:
            found[winner, query] = np.nextafter(top, 1.0)


@in_place
def write_means(neighbours: Ints, weights: Floats, targets: Floats, otherwise: float, found: Array) -> None:
    """Write each query's weighted mean target, or `otherwise` where it has no neighbour."""
    for query in range(len(neighbours)):
        count = _count(neighbours, query)
        total = 0.0
        weighted = 0.0
        for rank in range(count):
            row = np.uint32(neighbours[query, rank])
            total += weights[row]
            weighted += weights[row] * targets[row]
        found[query] = weighted / total if count else otherwise


@allocation_free
def _count(neighbours: Ints, query: int) -> int:
    """Count the query's neighbours."""
    count = neighbours.shape[1]
    while count and neighbours[query, count - 1] < 0:
        count -= 1
    return count
