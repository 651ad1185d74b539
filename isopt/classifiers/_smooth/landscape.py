"""The criterion around a column: its true value, and a quadratic model of what each row would do to it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._marginals import Criterion
from isopt.classifiers._smooth.criterion import ClassCriterion, NumberCriterion
from isopt.core import Floats, Ints

_FEW_PARAMETERS = 128  # up to here many probes are cheap, for they reduce to one per parameter
_MANY_PROBES = 512
_PROBES = 256
_CALL_WORK = 1e7  # what Python's overhead comes to, in multiplications


class Fit(Protocol):
    """A model whose scores are linear in a row's features, with a line of parameters for each of `lines`."""

    lines: Ints
    scores: Floats  # classes x queries, or 1 x queries; minus infinity for a class that the column lacks

    def features(self, values: Floats) -> Floats:
        """Of encoded rows, as rows x features."""

    def effects(self, moved: Ints, signs: Floats, directions: Floats) -> Floats:
        """Rows x directions: how far each row, coming (1) or going (-1), moves the parameters in each direction.

        A direction is an array of lines x features.
        """


class SmoothLearner(Protocol):
    width: int  # the number of features

    def fit(self, rows: Ints) -> Fit:
        """On sorted rows of weight above 0, of which there is at least one."""

    def work(self, n_rows: int, n_moved: int) -> float:
        """Roughly the multiplications in a few fits on `n_rows`, and in the effects of `n_moved`."""


class Point(NamedTuple):
    rows: Ints
    fit: Fit
    sharpness: float  # of the stand-in for credit
    value: float
    smooth_value: float  # with that stand-in


class Moves(NamedTuple):
    """Making some of these moves together gains about `sum(slopes) - |sum(effects)| ** 2 / 2`."""

    slopes: Floats
    effects: Floats

    def curvatures(self) -> Floats:
        """What each move alone gains less than its slope."""
        return np.einsum("ij,ij->i", self.effects, self.effects) / 2


class Landscape:
    def __init__(self, learner: SmoothLearner, data: KernelData, criterion: Criterion) -> None:
        self.data = data
        self.has_credit = criterion.credit is not None
        self._learner = learner
        self._criterion = ClassCriterion(criterion) if data.n_classes else NumberCriterion(criterion)

    def present(self, rows: Ints) -> Ints:
        """Those that weigh more than 0."""
        return rows if self.data.weights is None else rows[self.data.weights[rows] > 0]

    def at(self, rows: Ints, sharpness: float) -> Point:
        """Some of the rows must weigh more than 0."""
        rows = np.sort(rows).astype(np.int32)
        fit = self._learner.fit(self.present(rows))
        return Point(rows, fit, sharpness, *self._criterion.values(fit.scores, sharpness))

    def moves(self, point: Point, leaving: Ints, entering: Ints, rng: np.random.Generator) -> Moves:
        """A move for each row that may leave, and then for each that may enter."""
        fit = point.fit
        moved = np.concatenate([leaving, entering])
        if not len(fit.lines) or not len(moved):
            return Moves(np.zeros(len(moved)), np.zeros((len(moved), 1)))
        signs = np.repeat([-1.0, 1.0], [len(leaving), len(entering)])
        effects = fit.effects(moved, signs, self._directions(point, rng))
        return Moves(effects[:, 0].astype(float), effects[:, 1:])

    def work(self, n_rows: int, n_moved: int) -> float:
        """Roughly the multiplications in one call of `moves` and a few of `at`."""
        n_lines = max(self.data.n_classes, 1)
        per_query = 600 * n_lines + (30 + 5 * n_lines) * self._learner.width
        return _CALL_WORK + len(self.data.queries) * per_query + self._learner.work(n_rows, n_moved)

    def _directions(self, point: Point, rng: np.random.Generator) -> Floats:
        """The criterion's gradient in the parameters, and then the rows of a square root of its curvature."""
        fit = point.fit
        features = fit.features(self.data.queries)
        shape = (len(fit.lines), features.shape[1])
        are_few = shape[0] * shape[1] <= _FEW_PARAMETERS
        n_probes = _PROBES
        if are_few:
            n_probes = _MANY_PROBES if self.data.n_classes else len(features)
        reach = np.sqrt(np.einsum("qf,qf->q", features, features))
        quadratic = self._criterion.quadratic(fit.scores, point.sharpness, reach, n_probes, rng)
        gradient = quadratic.gradient[fit.lines] @ features
        root = quadratic.contrasts[fit.lines].T[:, :, None] * features[quadratic.probes, None]
        if are_few:
            flat = root.reshape(len(root), -1).astype(float)
            curvature = flat.T @ flat
            curvature += np.diag(1e-9 * np.diag(curvature) + 1e-20 * curvature.max() + 1e-300)
            root = np.linalg.cholesky(curvature).T.reshape(-1, *shape)
        return np.concatenate([gradient[None], root], dtype=features.dtype)
