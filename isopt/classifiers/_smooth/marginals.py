"""The `Marginals` and `LocalSearch` of any smooth learner."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from isopt._types import Floats, Ints
from isopt.classifiers._base import KernelData
from isopt.classifiers._marginals import Criterion, RowValues, Terms
from isopt.classifiers._smooth.descent import Descent
from isopt.classifiers._smooth.landscape import Landscape, Point, SmoothLearner

_CHUNK = 4096  # rows that are valued at a time


class SmoothMarginals:
    def __init__(self, learner: SmoothLearner, data: KernelData, criterion: Criterion) -> None:
        self._landscape = Landscape(learner, data, criterion)
        self._classes = data.labels if data.n_classes else np.zeros(len(data.labels), np.int32)
        self._is_present = np.ones(len(data.labels), bool) if data.weights is None else data.weights > 0

    def values(self, rows: Ints, candidates: Ints) -> RowValues:
        """Estimates, from the quadratic model. A row of weight 0 is worth 0."""
        lost = np.zeros(len(rows))
        gained = np.zeros(len(candidates))
        kept = self._is_present[rows]
        offered = self._is_present[candidates]
        if kept.any():
            point = self._landscape.at(rows[kept])
            lost[kept] = self._lost(point)
            gained[offered] = self._gained(point, candidates[offered])
        return RowValues(lost, gained)

    def improve(self, rows: Ints, terms: Terms, rng: np.random.Generator) -> Iterator[Ints]:
        return Descent(self._landscape, terms, rng).run(rows)

    def _lost(self, point: Point) -> Floats:
        lost = -self._estimates(point, point.rows, are_leaving=True)
        classes = self._classes[point.rows]
        # The loss of a whole class is no small step, so it takes a real fit.
        for position in np.flatnonzero(np.bincount(classes)[classes] == 1) if len(classes) > 1 else ():
            lost[position] = point.value - self._landscape.at(np.delete(point.rows, position)).value
        return lost

    def _gained(self, point: Point, candidates: Ints) -> Floats:
        gained = np.empty(len(candidates))
        classes = self._classes[candidates]
        is_new = ~np.isin(classes, self._classes[point.rows])
        gained[~is_new] = self._estimates(point, candidates[~is_new], are_leaving=False)
        for label in np.unique(classes[is_new]):  # nor is a new class, for whose rows one real fit stands
            members = classes == label
            gained[members] = self._landscape.at(np.append(point.rows, candidates[members][0])).value - point.value
        return gained

    def _estimates(self, point: Point, rows: Ints, *, are_leaving: bool) -> Floats:
        values = np.empty(len(rows))
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            leaving = chunk if are_leaving else chunk[:0]
            entering = chunk[:0] if are_leaving else chunk
            moves = self._landscape.moves(point, leaving, entering, np.random.default_rng(0))
            values[start : start + _CHUNK] = moves.values()
        return values
