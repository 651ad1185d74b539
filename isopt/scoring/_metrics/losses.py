"""Losses of predicted probabilities."""

from collections.abc import Callable

import numpy as np

from isopt._types import Array, Floats, Ints
from isopt.classifiers._marginals import Criterion, Loss
from isopt.scoring._metrics.base import Metric
from isopt.scoring._metrics.wording import Wording
from isopt.scoring._truth import Truth

_LEAST = float(np.finfo(float).eps)  # scikit-learn's floor under a probability whose logarithm is taken


def row_losses(loss: Loss, probabilities: Floats, truth: Truth) -> Floats:
    """Lines x queries: the expected log loss, or the expected squared error summed over the classes."""
    if truth.taught is not None and loss == "log":
        logs = np.maximum(probabilities, _LEAST)
        return -np.einsum("jcq,cq->jq", np.log(logs, out=logs), truth.by_class)
    if truth.taught is not None:
        of_truth = np.einsum("jcq,cq->jq", probabilities, truth.by_class)
    else:
        cells = truth.labels.astype(np.int64) * len(truth) + np.arange(len(truth))
        of_truth = probabilities.reshape(len(probabilities), -1).take(cells, axis=1)
    if loss == "log":
        return -np.log(of_truth.clip(_LEAST, 1 - _LEAST))
    return np.einsum("jcq,jcq->jq", probabilities, probabilities) - 2 * of_truth + 1


def mean_loss(loss: Loss, probabilities: Floats, truth: Truth) -> Floats:
    return truth.mean(row_losses(loss, probabilities, truth))


class ProperLoss(Metric):
    response = "probabilities"
    is_proper_loss = True

    def __init__(self, name: str, loss: Loss, title: str) -> None:
        self.wording = Wording(name, is_loss=True, title=title)
        self._loss = loss

    def values(self, responses: Array, truth: Truth) -> Floats:
        return self._factor(truth) * mean_loss(self._loss, responses, truth)

    def resampled(self, line: Array, truth: Truth, times: Ints) -> Floats:
        weighted = truth.shares * row_losses(self._loss, line[None], truth)[0]
        return -self._factor(truth) * (times @ weighted) / (times @ truth.shares)

    def criterion(self, truth: Truth, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return Criterion(truth.shares, truth.expected, None, self._loss, self._factor(truth))

    def _factor(self, truth: Truth) -> float:
        """The Brier score of two classes counts one of them."""
        return 0.5 if self._loss == "brier" and len(truth.classes) == 2 else 1.0
