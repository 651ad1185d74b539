"""The `Marginals` and `LocalSearch` of any smooth learner."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._marginals import Criterion, RowValues, Terms
from isopt.classifiers._smooth.descent import SOFT, Descent
from isopt.classifiers._smooth.landscape import Landscape, Point, SmoothLearner
from isopt.core import Floats, Ints

_CHUNK = 2048  # rows that are valued at a time
_CHECKING_WORK = 1e9  # multiplications: about a hundred fits of a small model


class SmoothMarginals:
    def __init__(self, learner: SmoothLearner, data: KernelData, criterion: Criterion) -> None:
        self._landscape = Landscape(learner, data, criterion)
        self._classes = data.labels if data.n_classes else np.zeros(len(data.labels), np.int32)
        self._is_present = np.ones(len(data.labels), bool) if data.weights is None else data.weights > 0

    def values(self, rows: Ints, candidates: Ints) -> RowValues:
        """Estimates from the quadratic model, but real fits for the rows of greatest effect, where it errs most.

        A row of weight 0 is worth 0, and so is any row beside a column that has no model.
        """
        lost = np.zeros(len(rows))
        gained = np.zeros(len(candidates))
        kept = self._is_present[rows]
        offered = self._is_present[candidates]
        if kept.any():
            point = self._landscape.at(rows[kept], SOFT)
            lost[kept] = self._lost(point)
            gained[offered] = self._gained(point, candidates[offered])
        return RowValues(lost, gained)

    def improve(self, rows: Ints, terms: Terms, rng: np.random.Generator) -> Iterator[Ints]:
        return Descent(self._landscape, terms, rng).run(rows)

    def _lost(self, point: Point) -> Floats:
        if len(point.rows) == 1:
            return np.zeros(1)
        changes, doubtful = self._estimates(point, point.rows, are_leaving=True)
        classes = self._classes[point.rows]
        last_of_class = np.flatnonzero(np.bincount(classes)[classes] == 1)
        for position in np.union1d(doubtful, last_of_class):
            changes[position] = self._change(point, np.delete(point.rows, position))
        return -changes

    def _gained(self, point: Point, candidates: Ints) -> Floats:
        changes, doubtful = self._estimates(point, candidates, are_leaving=False)
        classes = self._classes[candidates]
        for label in np.setdiff1d(classes, self._classes[point.rows]):
            members = classes == label  # a new class is no small step: one real fit stands for all its rows
            changes[members] = self._change(point, np.append(point.rows, candidates[members][0]))
        for position in doubtful:
            changes[position] = self._change(point, np.append(point.rows, candidates[position]))
        return changes

    def _change(self, point: Point, rows: Ints) -> float:
        return self._landscape.at(rows, SOFT).value - point.value

    def _estimates(self, point: Point, rows: Ints, *, are_leaving: bool) -> tuple[Floats, Ints]:
        """The change that each row would make, and the positions of as many as it is worth checking."""
        slopes = np.empty(len(rows))
        curvatures = np.empty(len(rows))
        for start in range(0, len(rows), _CHUNK):
            part = slice(start, start + _CHUNK)
            leaving = rows[part] if are_leaving else rows[:0]
            entering = rows[:0] if are_leaving else rows[part]
            moves = self._landscape.moves(point, leaving, entering, np.random.default_rng(0))
            slopes[part] = moves.slopes
            curvatures[part] = moves.curvatures()
        n_checked = int(_CHECKING_WORK / self._landscape.work(len(point.rows), 0))
        return slopes - curvatures, np.argsort(-curvatures)[:n_checked]
