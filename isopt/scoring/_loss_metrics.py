"""Losses of predicted probabilities, and errors of predicted numbers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from isopt.classifiers import Criterion, Loss
from isopt.core import Array, Floats, Ints, in_place
from isopt.scoring._metric import Metric, Wording
from isopt.scoring._targets import EvaluationTargets

_LEAST = float(np.finfo(float).eps)  # scikit-learn's floor under a probability whose logarithm is taken

_LEAST_ERROR = 0.05  # of the constant prediction's, where a tangent is taken


def row_losses(loss: Loss, probabilities: Floats, targets: EvaluationTargets) -> Floats:
    """Return models x queries: the expected log loss, or the expected squared error summed over the classes."""
    if loss == "brier":
        errors = np.zeros((len(probabilities), len(targets)))
        _add_squared_errors(probabilities, targets.by_class, errors)
        return errors
    if targets.taught is None:
        cells = targets.labels.astype(np.int64) * len(targets) + np.arange(len(targets))
        logs = probabilities.reshape(len(probabilities), -1).take(cells, axis=1)
        logs.clip(_LEAST, 1 - _LEAST, out=logs)
        return np.negative(np.log(logs, out=logs), out=logs)
    logs = np.maximum(probabilities, _LEAST)
    return -np.einsum("jcq,cq->jq", np.log(logs, out=logs), targets.by_class)


def mean_loss(loss: Loss, probabilities: Floats, targets: EvaluationTargets) -> Floats:
    return targets.mean(row_losses(loss, probabilities, targets))


class ProperLoss(Metric):
    """The log loss or the Brier score, which the true probabilities minimise."""

    response = "probabilities"
    is_proper_loss = True

    def __init__(self, name: str, loss: Loss, title: str) -> None:
        self.wording = Wording(name, is_loss=True, title=title)
        self._loss = loss

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        return self._factor(targets) * mean_loss(self._loss, responses, targets)

    def resampled(self, line: Array, targets: EvaluationTargets, times: Ints) -> Floats:
        weighted = targets.shares * row_losses(self._loss, line[None], targets)[0]
        return -self._factor(targets) * (times @ weighted) / (times @ targets.shares)

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return Criterion(targets.shares, targets.expected, None, self._loss, self._factor(targets))

    def _factor(self, targets: EvaluationTargets) -> float:
        """Return 1/2 for the Brier score of two classes, which counts only one of them, and else 1."""
        return 0.5 if self._loss == "brier" and len(targets.classes) == 2 else 1.0


@in_place
def _add_squared_errors(probabilities: Floats, chances: Floats, errors: Floats) -> None:
    n_lines, n_classes, n_queries = probabilities.shape
    for j in range(n_lines):
        for label in range(n_classes):
            for i in range(n_queries):
                chance = chances[label, i]
                errors[j, i] += (probabilities[j, label, i] - chance) ** 2 + chance * (1 - chance)


class SquaredError(Metric):
    response = "numbers"
    wording = Wording("neg_mean_squared_error", is_loss=True)

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        return _mean_square(responses, targets)

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return _squared(targets, 1.0)


class RootSquaredError(Metric):
    response = "numbers"

    def __init__(self, name: str) -> None:
        self.wording = Wording(name, is_loss=True, title="RMSE")

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        return np.sqrt(_mean_square(responses, targets))

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return _squared(targets, 0.5 / np.fmax(-usual_score(), _LEAST_ERROR * self.gap(targets)))


class AbsoluteError(Metric):
    response = "numbers"

    def __init__(self, name: str) -> None:
        self.wording = Wording(name, is_loss=True, title="MAE")

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        return targets.mean(np.abs(responses - targets.labels))

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        """Use the squared error: for normal errors, MAE is the root of 2 / pi times the mean square."""
        return _squared(targets, 1 / np.pi / np.fmax(-usual_score(), _LEAST_ERROR * self.gap(targets)))


class Determination(Metric):
    """R², the coefficient of determination."""

    response = "numbers"
    wording = Wording("r2", title="R²")

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        errors = _mean_square(responses, targets)
        variance = _variance(targets)
        return 1 - errors / variance if variance else (errors == 0).astype(float)

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return _squared(targets, 1 / (_variance(targets) or 1.0))


def _mean_square(numbers: Floats, targets: EvaluationTargets) -> Floats:
    errors = numbers - targets.expected
    return targets.mean(np.square(errors, out=errors)) + targets.noise


def _variance(targets: EvaluationTargets) -> float:
    return float(_mean_square(targets.mean(targets.expected), targets)) if np.ptp(targets.expected) else targets.noise


def _squared(targets: EvaluationTargets, weight: float) -> Criterion:
    return Criterion(targets.shares, targets.expected, None, "squared", float(weight))
