"""Metrics of predicted numbers."""

from collections.abc import Callable

import numpy as np

from isopt.classifiers import Criterion, Loss
from isopt.core import Array, Floats
from isopt.scoring._metrics.base import Metric
from isopt.scoring._metrics.wording import Wording
from isopt.scoring._truth import Truth

_LEAST_ERROR = 0.05  # of the constant prediction's, where a tangent is taken


class SquaredError(Metric):
    response = "numbers"
    wording = Wording("neg_mean_squared_error", is_loss=True)

    def values(self, responses: Array, truth: Truth) -> Floats:
        return _mean_square(responses, truth)

    def criterion(self, truth: Truth, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return _squared(truth, 1.0)


class RootSquaredError(Metric):
    response = "numbers"

    def __init__(self, name: str) -> None:
        self.wording = Wording(name, is_loss=True, title="RMSE")

    def values(self, responses: Array, truth: Truth) -> Floats:
        return np.sqrt(_mean_square(responses, truth))

    def criterion(self, truth: Truth, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return _squared(truth, 0.5 / np.fmax(-usual_score(), _LEAST_ERROR * self.gap(truth)))


class AbsoluteError(Metric):
    response = "numbers"

    def __init__(self, name: str) -> None:
        self.wording = Wording(name, is_loss=True, title="MAE")

    def values(self, responses: Array, truth: Truth) -> Floats:
        return truth.mean(np.abs(responses - truth.labels))

    def criterion(self, truth: Truth, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        """For normal errors, MAE is the root of 2 / pi times the mean square."""
        return _squared(truth, 1 / np.pi / np.fmax(-usual_score(), _LEAST_ERROR * self.gap(truth)))


class Determination(Metric):
    response = "numbers"
    wording = Wording("r2", title="R²")

    def values(self, responses: Array, truth: Truth) -> Floats:
        errors = _mean_square(responses, truth)
        variance = _variance(truth)
        return 1 - errors / variance if variance else (errors == 0).astype(float)

    def criterion(self, truth: Truth, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return _squared(truth, 1 / (_variance(truth) or 1.0))


def _mean_square(numbers: Floats, truth: Truth) -> Floats:
    errors = numbers - truth.expected
    return truth.mean(np.square(errors, out=errors)) + truth.noise


def _variance(truth: Truth) -> float:
    return float(_mean_square(truth.mean(truth.expected), truth)) if np.ptp(truth.expected) else truth.noise


def _squared(truth: Truth, weight: float) -> Criterion:
    return Criterion(truth.shares, truth.expected, None, "squared", float(weight))
