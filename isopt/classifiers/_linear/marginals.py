"""Ridge regression as a smooth learner."""

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._linear import kernel
from isopt.classifiers._smooth.newton import LinearTable, NewtonFit, RowLoss
from isopt.classifiers._terms import LinearModel, scores_of
from isopt.core import Floats, Ints


class SmoothLinear:
    def __init__(self, data: KernelData, alpha: float) -> None:
        self._table = LinearTable(data)
        self._targets = np.array(data.labels, float)
        self._alpha = alpha
        self.width = self._table.features.width

    def fit(self, rows: Ints) -> NewtonFit:
        model = kernel.fit(self._table.training, self._targets, rows, self._alpha)
        return _RidgeFit(self._table, rows, model, self._alpha)

    def work(self, n_rows: int, n_moved: int) -> float:
        return self._table.work(1, n_rows, n_moved)


class _RidgeFit(NewtonFit):
    def __init__(self, table: LinearTable, rows: Ints, model: LinearModel, alpha: float) -> None:
        super().__init__(table, rows, model, np.array([[alpha]]))
        self.lines = np.array([0])
        self.scores = scores_of(model, table.queries)

    def _row_loss(self, rows: Ints, scores: Floats) -> RowLoss:
        return RowLoss(scores - self._table.data.labels[rows, None], np.ones(scores.shape), np.zeros(scores.shape))
