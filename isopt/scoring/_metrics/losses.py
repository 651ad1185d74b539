"""Losses of predicted probabilities."""

from collections.abc import Callable

import numpy as np

from isopt.classifiers import Criterion, Loss
from isopt.core import Array, Floats, Ints, compiled
from isopt.scoring._metrics.base import Metric
from isopt.scoring._metrics.wording import Wording
from isopt.scoring._truth import Truth

_LEAST = float(np.finfo(float).eps)  # scikit-learn's floor under a probability whose logarithm is taken


def row_losses(loss: Loss, probabilities: Floats, truth: Truth) -> Floats:
    """Lines x queries: the expected log loss, or the expected squared error summed over the classes."""
    if loss == "brier":
        return _squared_errors(probabilities, truth.by_class)
    if truth.taught is None:
        logs = _of_true_class(probabilities, truth.labels.astype(np.uint32))
        return np.negative(np.log(logs, out=logs), out=logs)
    logs = np.maximum(probabilities, _LEAST)
    return -np.einsum("jcq,cq->jq", np.log(logs, out=logs), truth.by_class)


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


@compiled
def _of_true_class(probabilities: Floats, labels: Ints) -> Floats:
    found = np.empty((len(probabilities), len(labels)))
    for j in range(len(found)):
        for i in range(len(labels)):
            found[j, i] = min(max(probabilities[j, labels[i], i], _LEAST), 1 - _LEAST)
    return found


@compiled
def _squared_errors(probabilities: Floats, chances: Floats) -> Floats:
    n_lines, n_classes, n_queries = probabilities.shape
    errors = np.zeros((n_lines, n_queries))
    for j in range(n_lines):
        for label in range(n_classes):
            for i in range(n_queries):
                chance = chances[label, i]
                errors[j, i] += (probabilities[j, label, i] - chance) ** 2 + chance * (1 - chance)
    return errors
