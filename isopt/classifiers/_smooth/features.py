"""Rows as vectors of features, in which a smooth learner's scores are linear."""

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._terms import first_terms
from isopt.core import Floats, Ints, compiled

_MAX_LEVELS = 256  # only the commonest levels get a feature. The others' terms are taken to stay as they are.
_FARTHEST = 1e4  # in deviations; powers of it stay within single precision


class Features:
    """A 1, then each numeric attribute standardised (0 if missing), then a 0 or 1 for each level."""

    def __init__(self, data: KernelData) -> None:
        self._n_levels = data.n_levels
        self._first_term = first_terms(data.n_levels)
        self._dtype = np.float32 if data.n_classes else np.float64
        self.numeric = np.flatnonzero(data.n_levels == 0)
        counts = np.zeros(self._first_term[-1])
        for j in np.flatnonzero(data.n_levels):
            levels = data.values[:, j]
            found = np.bincount(levels[~np.isnan(levels)].astype(int), minlength=data.n_levels[j])
            counts[self._first_term[j] : self._first_term[j + 1]] = found
        commonest = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
        self.level_terms = np.sort(commonest[counts[commonest] > 0])
        terms = np.concatenate([self._first_term[self.numeric], self.level_terms])
        self.width = 1 + len(terms)
        self.numbers = slice(1, 1 + len(self.numeric))
        self._feature_of = np.zeros(len(counts), np.int64)
        self._feature_of[terms] = np.arange(1, self.width)

    def of(self, values: Floats, means: Floats, units: Floats) -> Floats:
        """Rows x features, given a mean and 1 / deviation for each numeric attribute."""
        features = np.zeros((len(values), self.width), self._dtype)
        _fill(np.ascontiguousarray(values), means, units, self._n_levels, self._first_term, self._feature_of, features)
        return features


def variance_changes(standardised: Floats, weights: Floats, total: Floats | float) -> Floats:
    """The share by which each row would raise each attribute's variance. A row that leaves has a negative weight."""
    shares = weights / np.maximum(total + weights, 1e-3 * np.abs(weights) + 1e-30)
    return np.maximum(shares * ((1 - shares) * standardised**2 - 1), -1)


@compiled
def _fill(
    values: Floats, means: Floats, units: Floats, n_levels: Ints, first_term: Ints, feature_of: Ints, out: Floats
) -> None:
    for i in range(len(values)):
        number = 0
        for j in range(len(n_levels)):
            value = values[i, j]
            if not n_levels[j]:
                standard = (value - means[number]) * units[number]
                number += 1
                if not np.isnan(value):
                    out[i, number] = min(max(standard, -_FARTHEST), _FARTHEST)
            elif not np.isnan(value):
                out[i, feature_of[first_term[j] + int(value)]] = 1.0
        out[i, 0] = 1.0
