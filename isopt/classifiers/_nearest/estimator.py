"""k nearest neighbours for mixed tables."""

from numbers import Integral
from typing import Self

import numpy as np

from isopt._errors import IsoptError
from isopt._types import Floats, Ints
from isopt.classifiers._base import TableClassifier
from isopt.classifiers._nearest.heom import nearest_rows, ranges
from isopt.classifiers._nearest.kernel import vote_each
from isopt.data._encoding import Schema


class KNearest(TableClassifier):
    """A vote among the nearest training rows under the heterogeneous Euclidean-overlap metric (HEOM).

    A numeric attribute contributes its difference divided by its scale, and a nominal one 0 or 1. A missing
    value or an unseen level contributes 1. Of rows whose distances agree to about eight digits, the earlier
    is nearer. Of classes that tie in the vote, the one with the nearest neighbour wins, and its probability
    is larger in the last digit.

    Parameters
    ----------
    n_neighbors
        The rows that vote. With fewer training rows, all of them do.
    scales
        A number per attribute, by default its range in the rows given to `fit`. Differences in an attribute
        of scale 0 do not count. The entries of nominal attributes are ignored.
    schema
        Attribute kinds and levels. By default they are read from the rows given to `fit`.
    """

    def __init__(
        self, n_neighbors: int = 3, *, scales: tuple[float, ...] | None = None, schema: Schema | None = None
    ) -> None:
        self.n_neighbors = n_neighbors
        self.scales = scales
        self.schema = schema

    def _check_parameters(self) -> None:
        check_n_neighbors(self.n_neighbors)

    def _fit(self, values: Floats, labels: Ints, weights: Floats | None) -> Self:
        self.scales_ = scales_of(self, values, self.schema_.n_levels)
        self._values, self._labels, self._weights = values, labels, np.ones(len(labels)) if weights is None else weights
        return self

    def _neighbours(self, values: Floats) -> Ints:
        rows, _ = nearest_rows(self._values, values, self.schema_.n_levels, self.n_neighbors, scales=self.scales_)
        return np.ascontiguousarray(rows)

    def _winners(self, neighbours: Ints) -> Ints:
        return vote_each(neighbours, self._weights[neighbours], self._labels, len(self.classes_))

    def _predict(self, values: Floats) -> Ints:
        return self._winners(self._neighbours(values))

    def _probabilities(self, values: Floats) -> Floats:
        neighbours, queries = self._neighbours(values), np.arange(len(values))
        shares = np.zeros((len(values), len(self.classes_)))
        for rows in neighbours.T:
            shares[queries, self._labels[rows]] += self._weights[rows]
        shares /= shares.sum(axis=1, keepdims=True)
        top = shares.max(axis=1)
        tied = (shares == top[:, None]).sum(axis=1) > 1
        shares[tied, self._winners(neighbours[tied])] = np.nextafter(top[tied], 1)
        return shares


def scales_of(estimator: KNearest, values: Floats, n_levels: Ints) -> Floats:
    """The estimator's own scales, or else the ranges of these rows."""
    if estimator.scales is None:
        return ranges(values, n_levels)
    scales = np.asarray(estimator.scales, dtype=float)
    if scales.shape != n_levels.shape or not (scales >= 0).all():
        raise IsoptError(f"KNearest needs {len(n_levels)} scales of at least 0, one per attribute.")
    return scales


def check_n_neighbors(n_neighbors: object) -> None:
    if not isinstance(n_neighbors, Integral) or n_neighbors < 1:
        raise IsoptError(f"n_neighbors is {n_neighbors!r}: give a whole number of at least 1.")
