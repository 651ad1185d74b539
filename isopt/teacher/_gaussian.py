"""Ridge regression on Gaussian bumps around some of the rows (the Nystrom form of kernel ridge regression)."""

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from isopt.core import Data, Floats, Ints
from isopt.teacher._lesson import Lesson

_JITTER = 1e-5  # keeps single precision from making the equations singular
_FARTHEST = 15.0  # a bump is flat from here on, since still smaller numbers are slow to multiply


class Gaussian:
    """The folds' equations add up to those of all rows, so holding a fold out costs one more solve."""

    def __init__(self, lesson: Lesson, centres: Ints, narrowness: float, ridge: float) -> None:
        """A bump is exp(-narrowness * d / mean d), for the squared distance d from its centre."""
        points = lesson.features[centres]
        self._stretch = np.float32((narrowness / _mean_squared_distance(points)) ** 0.5)
        self._centres = points * self._stretch
        among_centres = self._bumps(points)
        self._mean_bump = among_centres.mean(axis=0)
        self._mean_target = np.average(lesson.targets, axis=0, weights=lesson.weights)

        folds = [np.flatnonzero(lesson.folds == fold) for fold in range(lesson.folds.max() + 1)]
        roots = np.sqrt(lesson.weights)[:, None]
        targets = roots * (lesson.targets - self._mean_target)
        designs = []
        grams = []
        moments = []
        for rows in folds:
            lesson.clock.check()
            design = self._bumps(lesson.features[rows])
            design -= self._mean_bump
            design *= roots[rows]
            designs.append(design)
            grams.append(design.T @ design)
            moments.append(design.T @ targets[rows])
        gram = sum(grams, ridge * among_centres)
        gram[np.diag_indices_from(gram)] += _JITTER * (gram.trace() + 1) / len(gram) ** 0.5
        moment = np.sum(moments, axis=0)

        self.held_out: Floats = np.empty_like(targets)
        for fold, rows in enumerate(folds):
            lesson.clock.check()
            terms = _solve(gram - grams[fold], moment - moments[fold])
            self.held_out[rows] = designs[fold] @ terms / roots[rows] + self._mean_target
        self._terms = _solve(gram, moment)

    def outputs(self, features: Data) -> Floats:
        return self._bumps(features) @ self._terms + (self._mean_target - self._mean_bump @ self._terms)

    def _bumps(self, features: Data) -> Floats:
        """Rows x centres."""
        points = features * self._stretch
        exponents = safe_sparse_dot(2 * points, self._centres.T, dense_output=True)
        exponents -= row_norms(points, squared=True)[:, None]
        exponents -= row_norms(self._centres, squared=True)
        return np.exp(np.clip(exponents, -_FARTHEST, 0, out=exponents), out=exponents)


def _mean_squared_distance(points: Data) -> float:
    variance = row_norms(points, squared=True).mean() - np.square(points.mean(axis=0)).sum()
    return max(2 * float(variance), 1e-6)


def _solve(gram: Floats, moment: Floats) -> Floats:
    factor = linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, moment, check_finite=False)
