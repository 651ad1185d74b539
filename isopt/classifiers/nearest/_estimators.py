"""k nearest neighbours for mixed tables."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers._estimator import TableClassifier, TableEstimator, TableRegressor
from isopt.classifiers.nearest._distances import DISTANCES, distance_named, rows_of_keys, squares_of_keys
from isopt.classifiers.nearest._kernels import write_means, write_shares, write_winners
from isopt.classifiers.nearest._space import KeySpace
from isopt.core import Array, Data, Floats, Ints, IsoptError
from isopt.data import Schema


class NearestEstimator(TableEstimator):
    """Keeps the rows that it is fitted on, and finds the nearest of them."""

    n_neighbors: int
    distance: str
    scales: tuple[float, ...] | None

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit on a table with numeric and nominal attributes. A row of weight 0 is left out."""
        super().fit(X, y, sample_weight)
        weights = self.vote_weights_ if sample_weight is None else np.asarray(sample_weight, dtype=float)
        self.n_samples_fit_ = len(weights)
        self._positions = np.flatnonzero(weights)
        return self

    def kneighbors(self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return the rising distances to each row's nearest fitted rows, and their positions in what `fit` got.

        Without X, the rows are the fitted ones, and none is its own neighbour. There are fewer than `n_neighbors`
        columns if there are too few fitted rows.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_n_neighbors(k)
        if X is None:
            distances, found = self._nearest_others(np.arange(len(self._values)), k)
        else:
            rows, distances = self._nearest(self._encode(X), k)
            found = self._positions[rows]
        return (distances, found) if return_distance else found

    def vote_shares(self, X: Data) -> sparse.csr_array:
        """Return each neighbour's share of the vote, as a sparse matrix of X's rows by those given to `fit`."""
        neighbours = self._neighbours(self._encode(X))
        weights = self.vote_weights_[neighbours]
        shares = weights / weights.sum(axis=1, keepdims=True)
        starts = np.arange(len(neighbours) + 1) * neighbours.shape[1]
        shape = (len(neighbours), self.n_samples_fit_)
        return sparse.csr_array((shares.ravel(), self._positions[neighbours].ravel(), starts), shape=shape)

    def fitted_rows(self) -> tuple[Ints, Floats, Array]:
        """Return the rows that can vote: their positions as in `kneighbors`, their encoded values and their targets."""
        check_is_fitted(self)
        targets = self.classes_[self._labels] if is_classifier(self) else self._labels
        return self._positions, self._values, targets

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = any(self.distance == name for name, kind in DISTANCES.items() if kind.by_range)
        return tags

    def _check_parameters(self) -> None:
        check_parameters(self)

    def _fit(self, values: Floats, labels: Array, weights: Floats | None) -> Self:
        self.scales_ = scales_of(self, values, self.schema_)
        self._values = values
        self._labels = labels
        self.vote_weights_ = np.ones(len(labels)) if weights is None else weights
        return self

    def _nearest(self, queries: Floats, k: int, left_out: Ints | None = None) -> tuple[Ints, Floats]:
        distance = distance_named(self.distance)
        n_levels = self.schema_.n_levels
        distance.check(queries, n_levels, self.schema_.names)
        space = KeySpace(*distance.prepare(self._values, queries, n_levels, self.scales_), left_out)
        keys = space.least_keys(np.arange(space.n_rows), int(min(k, space.n_rows)))
        return rows_of_keys(keys), distance.from_squares(squares_of_keys(keys))

    def _nearest_others(self, own: Ints, k: int) -> tuple[Floats, Ints]:
        """Do as `kneighbors` does without X, for only these of the `fitted_rows`."""
        if len(self._values) == 1:
            raise IsoptError("The one fitted row has no neighbour but itself: pass X, or fit on more rows.")
        rows, distances = self._nearest(self._values[own], min(k, len(self._values) - 1), own)
        return distances, self._positions[rows]

    def _neighbours(self, queries: Floats) -> Ints:
        rows, _ = self._nearest(queries, self.n_neighbors)
        return rows


class KNearest(NearestEstimator, TableClassifier):
    """A vote among the nearest training rows.

    Of rows whose distances agree to about eight digits, the earlier is nearer. Of classes that tie in the vote,
    the one with the nearest neighbour wins, and its probability is larger in the last digit. A row's weight
    scales its vote.

    Parameters
    ----------
    n_neighbors
        The rows that vote. With fewer training rows, all of them do.
    distance
        `"heom"` is the heterogeneous Euclidean-overlap metric: a numeric attribute contributes its difference
        divided by its range, a nominal one 0 or 1, and a missing value or an unseen level 1. Under `"nan-heom"`
        those contribute the mean of the attributes that both rows have. `"euclidean"` takes numbers as they are,
        and nominal values as HEOM does. `"cosine"` takes only numbers. Neither takes a missing number.
    scales
        What each attribute is divided by: by default its range in the rows given to `fit`, or 1 for the Euclidean
        and cosine distances. An attribute of scale 0 does not count. The entries of nominal ones are ignored.
    schema
        Attribute kinds and levels. By default they are read from the rows given to `fit`.
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        *,
        distance: str = "heom",
        scales: tuple[float, ...] | None = None,
        schema: Schema | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.distance = distance
        self.scales = scales
        self.schema = schema

    def _predict(self, values: Floats) -> Ints:
        found = np.empty(len(values), np.int16)
        write_winners(self._neighbours(values), self.vote_weights_, self._labels, len(self.classes_), found)
        return found

    def _probabilities(self, values: Floats) -> Floats:
        found = np.zeros((len(self.classes_), len(values)))
        write_shares(self._neighbours(values), self.vote_weights_, self._labels, found)
        return np.ascontiguousarray(found.T)


class KNearestRegressor(NearestEstimator, TableRegressor):
    """The weighted mean target of the nearest training rows.

    Parameters, distances and ties are as in `KNearest`. Two neighbours serve a few dozen chosen rows best.
    """

    def __init__(
        self,
        n_neighbors: int = 2,
        *,
        distance: str = "heom",
        scales: tuple[float, ...] | None = None,
        schema: Schema | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.distance = distance
        self.scales = scales
        self.schema = schema

    def _predict(self, values: Floats) -> Floats:
        found = np.empty(len(values))
        write_means(self._neighbours(values), self.vote_weights_, np.ascontiguousarray(self._labels), np.nan, found)
        return found


def scales_of(estimator: NearestEstimator, values: Floats, schema: Schema) -> Floats:
    """Return the estimator's own scales, or else its distance's defaults. Raise if it cannot measure the rows."""
    distance = distance_named(estimator.distance)
    n_levels = schema.n_levels
    distance.check(values, n_levels, schema.names)
    if estimator.scales is None:
        return distance.default_scales(values, n_levels)
    scales = np.asarray(estimator.scales, dtype=float)
    if scales.shape != n_levels.shape or not (scales >= 0).all():
        raise IsoptError(f"{type(estimator).__name__} needs {len(n_levels)} scales of at least 0, one per attribute.")
    return scales


def frozen_scales(estimator: NearestEstimator, schema: Schema, values: Floats) -> dict[str, Any]:
    """Return the whole table's scales as a parameter, so that a fit on any of its rows measures distances alike."""
    return {"scales": tuple(scales_of(estimator, values, schema).tolist())}


def check_parameters(estimator: NearestEstimator) -> None:
    check_n_neighbors(estimator.n_neighbors)
    distance_named(estimator.distance)


def check_n_neighbors(n_neighbors: object) -> None:
    if not isinstance(n_neighbors, Integral) or n_neighbors < 1:
        raise IsoptError(f"n_neighbors is {n_neighbors!r}: give a whole number of at least 1.")
