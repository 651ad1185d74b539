"""The simplest things that a user could do instead of selecting: other ways to pick rows, and a tuned classifier."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from isopt.classifiers import distance_matrix
from isopt.core._types import Floats, Ints
from isopt.data._training import TrainingSet

GRIDS = {
    "naive-bayes": {"variance_floor": [0.001, 0.01, 0.1, 0.5], "alpha": [0.1, 1.0]},
    "logistic": {"C": [0.01, 0.1, 1.0, 10.0, 100.0]},
    "tree": {"confidence": [0.05, 0.25, 0.5], "min_leaf": [1, 2, 5, 20, 50]},
    "knn": {"n_neighbors": [1, 3, 7, 15, 31, 63]},
}


class RowPickers:
    """Each method gives the sorted positions of `size` rows, by HEOM distances within each class."""

    def __init__(self, X: pd.DataFrame, y: pd.Series, largest: int) -> None:
        self._data = TrainingSet.of(X, y)
        self._largest = largest
        self._members = [np.flatnonzero(self._data.labels == label) for label in range(len(self._data.classes))]

    def random(self, size: int, seed: int) -> Ints:
        return np.sort(np.random.default_rng(seed).choice(len(self._data), size, replace=False))

    def medoids(self, size: int) -> Ints:
        """FasterPAM's, with each class's share of the rows, and at least one."""
        from kmedoids import fasterpam

        quotas = np.ones(len(self._members), int)
        for _ in range(size - len(quotas)):
            quotas[(self._data.class_counts / (quotas + 0.5)).argmax()] += 1
        chosen = [
            rows[fasterpam(self._distances[np.ix_(rows, rows)], int(quota), random_state=0, n_cpu=1).medoids]
            for rows, quota in zip(self._members, quotas, strict=True)
        ]
        return np.sort(np.concatenate(chosen))

    def facilities(self, size: int) -> Ints:
        return np.sort(self._facility_order[:size])

    @cached_property
    def _distances(self) -> Floats:
        distances = distance_matrix(self._data.values, self._data.schema.n_levels)
        np.fill_diagonal(distances, 0)
        return distances

    @cached_property
    def _facility_order(self) -> Ints:
        """apricot's greedy facility location, in which a row serves only its own class."""
        from apricot import FacilityLocationSelection

        labels = self._data.labels
        similarity = (self._distances.max() - self._distances) * (labels[:, None] == labels)
        return FacilityLocationSelection(self._largest, metric="precomputed", optimizer="lazy").fit(similarity).ranking


def tuned(name: str, estimator: Any, X: pd.DataFrame, y: pd.Series) -> Any:
    """The classifier on all rows, with the parameters that three-fold cross-validation prefers."""
    with warnings.catch_warnings(action="ignore"):
        return GridSearchCV(clone(estimator), GRIDS[name], cv=KFold(3, shuffle=True, random_state=0)).fit(X, y)
