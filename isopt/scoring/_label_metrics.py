"""Metrics of predicted classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from isopt.classifiers import Criterion, Loss
from isopt.core import Array, Floats, Ints, IsoptError
from isopt.scoring._metric import Metric, OfPositiveClass, Wording, require_two_classes
from isopt.scoring._targets import EvaluationTargets

OfMargins = Callable[[Floats, Floats, Floats], Floats]  # of each class's correct, predicted and actual counts

_NUDGE = 1e-4  # of a class's count, to find a slope


class Accuracy(Metric):
    wording = Wording("accuracy", is_share=True)

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        return targets.share_correct(responses)

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return Criterion(targets.shares, targets.expected, targets.expected, loss, 0.0)


class FromMargins(Metric):
    """A function of each class's correct, predicted and actual counts."""

    is_sum = False

    def __init__(self, name: str, function: OfMargins, title: str = "") -> None:
        self.wording = Wording(name, is_share=True, title=title)
        self._function = function

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        return self._of_margins(targets.classes, *targets.margins(responses))

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        """Return the tangent at a model halfway between chance and perfection.

        It is exact for recalls and their mean.
        """
        actual = targets.mean(targets.expected.T)
        correct = actual * (1 + actual) / 2
        nudges = np.diag(_NUDGE * actual)
        widths = 2 * _NUDGE * np.where(actual > 0, actual, 1)
        value = partial(self._of_margins, targets.classes, actual=actual)
        unmoved = np.zeros_like(nudges)
        per_correct = value(correct + nudges, actual + unmoved) - value(correct - nudges, actual + unmoved)
        per_predicted = value(correct + unmoved, actual + nudges) - value(correct + unmoved, actual - nudges)
        credit = (targets.expected * per_correct + per_predicted) / widths
        return Criterion(targets.shares, targets.expected, credit, loss, 0.0)

    def _of_margins(self, classes: Array, correct: Floats, predicted: Floats, actual: Floats) -> Floats:
        return self._function(correct, predicted, actual)


class OfOneClass(FromMargins, OfPositiveClass):
    """A function of the positive class's correct, predicted and actual counts alone."""

    def check(self, targets: EvaluationTargets) -> None:
        super().check(targets)
        if self.label is None:
            require_two_classes(self.name, targets, instead=f"{self.name}_macro")

    def resampled(self, line: Array, targets: EvaluationTargets, times: Ints) -> Floats:
        positive = np.flatnonzero(self.positive(targets.classes))
        predicted, actual = np.isin(line, positive), np.isin(targets.labels, positive)
        rows = np.flatnonzero(predicted | actual)
        predicted, actual = predicted[rows], actual[rows]
        counts = np.array([predicted & actual, predicted, actual]) * targets.shares[rows]
        return self._function(*np.einsum("mr,dr->md", counts, times.take(rows, axis=1)))

    def _of_margins(self, classes: Array, correct: Floats, predicted: Floats, actual: Floats) -> Floats:
        positive = self.positive(classes)
        return self._function(*(counts[..., positive].sum(axis=-1) for counts in (correct, predicted, actual)))


# Each of these functions takes the correct, predicted and actual counts, with the classes along the last axis.


def class_balance(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return _mean_ratio(correct, np.maximum(predicted, actual))


def balanced_accuracy(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return _mean_ratio(correct, actual)


def f1_macro(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return _mean_ratio(2 * correct, predicted + actual)


def _mean_ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Return the mean over the classes that have a denominator."""
    counted = denominator > 0
    return (numerator / np.where(counted, denominator, 1)).sum(axis=-1) / counted.sum(axis=-1)


def precision(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return correct / np.where(predicted > 0, predicted, 1)


def recall(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return correct / np.where(actual > 0, actual, np.nan)


def f1(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return 2 * correct / np.where(predicted + actual > 0, predicted + actual, 1)


def recall_of(label: Any) -> Metric:
    """Return the share of one class's rows that are found. It is NaN where there are none."""
    return OfOneClass("recall", recall, "recall").of_class(str(label))


class ExpectedCost(Metric):
    """The mean cost per row."""

    wording = Wording("expected_cost", is_loss=True)

    def __init__(self, costs: pd.DataFrame) -> None:
        self._costs = costs.to_numpy()
        self._positions = {label: position for position, label in enumerate(costs.index)}

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        return targets.mean_cost(responses, self._matrix(targets))

    def responses_from(self, made_up: Floats, targets: EvaluationTargets) -> Array:
        return (self._matrix(targets).T @ made_up).argmin(axis=1).astype(np.int16)

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        return Criterion(targets.shares, targets.expected, -targets.expected @ self._matrix(targets), loss, 0.0)

    def _matrix(self, targets: EvaluationTargets) -> Floats:
        try:
            positions = [self._positions[label] for label in targets.classes.tolist()]
        except KeyError as error:
            raise IsoptError(f"costs has no class {error}: give them as a DataFrame that names it too.") from None
        return self._costs[np.ix_(positions, positions)]
