"""k nearest neighbours for many columns."""

from collections.abc import Iterator

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._nearest import votes
from isopt.classifiers._nearest.finder import Finder
from isopt.classifiers._nearest.space import Space
from isopt.core import Floats, Ints
from isopt.data import Columns


class NearestKernel:
    def __init__(self, data: KernelData, k: int, space: Space) -> None:
        self._finder = Finder(space, k, data.labels)
        self._labels = data.labels
        self._weights = data.weights
        self._n_classes = int(data.n_classes)
        self._n_queries = space.n_queries

    def predict(self, columns: Columns, weights: Floats | None = None) -> Ints:
        """Class positions, or -1 where a query has no neighbour.

        `weights` is aligned with `columns.rows`, and multiplies the rows' own.
        """
        predictions = np.empty((len(columns), self._n_queries), np.int16)
        remaining = np.arange(len(columns))
        if weights is None and self._weights is None:
            remaining = remaining[~self._finder.vote_where_ranked(columns, predictions)]
            columns = columns.take(remaining)
        for column, voters in zip(remaining, _voters(self._finder, columns, self._weights, weights), strict=True):
            votes.winners(*voters, self._labels, self._n_classes, predictions[column])
        return predictions

    def probabilities(self, columns: Columns) -> Floats:
        """Columns x classes x queries. The shares are equal where a query has no neighbour."""
        probabilities = np.zeros((len(columns), self._n_classes, self._n_queries))
        remaining = np.arange(len(columns))
        if self._weights is None:
            remaining = remaining[~self._finder.share_where_ranked(columns, probabilities)]
            columns = columns.take(remaining)
        for column, voters in zip(remaining, _voters(self._finder, columns, self._weights), strict=True):
            votes.shares(*voters, self._labels, probabilities[column])
        return probabilities


class NearestRegressorKernel:
    def __init__(self, data: KernelData, k: int, space: Space) -> None:
        self._finder = Finder(space, k, np.zeros(space.n_rows, np.int32))
        self._targets = np.ascontiguousarray(data.labels, dtype=float)
        self._weights = data.weights
        self._mean = float(np.average(self._targets, weights=data.weights))
        self._n_queries = space.n_queries

    def predict(self, columns: Columns) -> Floats:
        """A query that has no neighbour gets the mean of all training rows."""
        predictions = np.empty((len(columns), self._n_queries))
        for column, voters in enumerate(_voters(self._finder, columns, self._weights)):
            votes.means(*voters, self._targets, self._mean, predictions[column])
        return predictions


def _voters(
    finder: Finder, columns: Columns, row_weights: Floats | None, member_weights: Floats | None = None
) -> Iterator[tuple[Ints, Floats]]:
    """For each column in turn, its neighbours and a weight per training row. Rows of weight 0 are absent."""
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
