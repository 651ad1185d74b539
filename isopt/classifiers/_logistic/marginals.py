"""Logistic regression as a smooth learner."""

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._logistic import kernel
from isopt.classifiers._smooth.newton import LinearTable, NewtonFit, RowLoss
from isopt.classifiers._softmax import probabilities_of
from isopt.classifiers._terms import scores_of
from isopt.core import Floats, Ints

_TOLERANCE = 1e-5  # a fit this near its optimum errs by far less than one row changes it


class SmoothLogistic:
    def __init__(self, data: KernelData, settings: kernel.Settings) -> None:
        self._table = LinearTable(data)
        self._target = kernel.Target(data.labels, int(data.n_classes))
        self._settings = settings._replace(tolerance=max(settings.tolerance, _TOLERANCE))
        self.width = self._table.features.width

    def fit(self, rows: Ints) -> NewtonFit:
        model = kernel.fit(self._table.training, self._target, rows, self._settings)
        return _LogisticFit(self._table, rows, model, kernel.ridge_of(self._settings, len(model.classes)))

    def work(self, n_rows: int, n_moved: int) -> float:
        return self._table.work(self._target.n_classes - 1, n_rows, n_moved)


class _LogisticFit(NewtonFit):
    def __init__(self, table: LinearTable, rows: Ints, model: kernel.Model, ridge: float) -> None:
        self.lines = model.classes[1:]
        super().__init__(table, rows, model.lines, ridge * (np.eye(len(self.lines)) - 1 / len(model.classes)))
        self.scores = np.full((table.data.n_classes, len(table.data.queries)), -np.inf, np.float32)
        self.scores[model.classes[0]] = 0
        self.scores[self.lines] = scores_of(model.lines, table.queries)

    def _row_loss(self, rows: Ints, scores: Floats) -> RowLoss:
        probabilities = probabilities_of(np.vstack([np.zeros(len(rows)), scores.T]))[:, 1:]
        probabilities = np.maximum(probabilities, 1e-9)  # products of tinier numbers are slow in single precision
        truth = self._table.data.labels[rows, None] == self.lines
        return RowLoss(probabilities - truth, probabilities, probabilities)
