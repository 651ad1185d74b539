"""Metrics. Each knows what it reads of a model, which way is better, and how its scores are written."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from isopt._errors import unknown_choice
from isopt._types import Array, Data, Floats
from isopt.metrics import _balanced_accuracy, _class_balance_accuracy, _f1_macro
from isopt.scoring._truth import Truth

MetricChoice = Any  # a name, a function of (y_true, y_pred), or a Metric
Response = Literal["labels", "probabilities", "numbers"]


@dataclass(frozen=True)
class Wording:
    """How a metric's scores are written."""

    name: str
    is_share: bool = False  # shown in percent, with changes in points

    @property
    def words(self) -> str:
        return self.name.replace("_", " ")

    def score(self, score: float) -> str:
        return f"{score:.1%}" if self.is_share else f"{score:.4g}"

    def change(self, change: float, low: float, high: float) -> str:
        if self.is_share:
            amount = f"{100 * change:+z.1f} points"
            ends = f"{100 * low:+.1f} to {100 * high:+.1f}"
        else:
            amount = f"{change:+.3g}"
            ends = f"{low:+.3g} to {high:+.3g}"
        return amount if np.isnan(low) else f"{amount} (95% interval {ends})"


class Metric(ABC):
    wording: Wording
    response: Response = "labels"
    sign = 1  # -1 for a loss
    is_compiled = True  # whether it runs without the GIL

    @property
    def name(self) -> str:
        return self.wording.name

    @abstractmethod
    def values(self, responses: Array, truth: Truth) -> Floats:
        """The metric of each line of responses. Among labels, -1 stands for no prediction."""

    def scores(self, responses: Array, truth: Truth) -> Floats:
        """The values, signed so that higher is better."""
        return self.sign * self.values(responses, truth)

    def of_labels(self, y_true: Array, y_pred: Array) -> float:
        """The score of one vector of predicted labels. Either vector may hold classes that the other lacks."""
        classes, codes = np.unique(np.concatenate([y_true, y_pred]), return_inverse=True)
        true, predicted = np.split(codes, 2)
        return float(self.scores(predicted[None].astype(np.int16), Truth.of(classes, true))[0])

    def of_model(self, fitted: Any, X: Data, y: Array) -> float:
        return self.of_labels(y, fitted.predict(X))


class Accuracy(Metric):
    wording = Wording("accuracy", is_share=True)

    def values(self, responses: Array, truth: Truth) -> Floats:
        return truth.share_correct(responses)


class FromMargins(Metric):
    """A function of each class's correct, predicted and actual counts."""

    def __init__(self, name: str, function: Callable[[Floats, Floats, Floats], Floats]) -> None:
        self.wording = Wording(name, is_share=True)
        self._function = function

    def values(self, responses: Array, truth: Truth) -> Floats:
        return self._function(*truth.margins(responses))


class LabelFunction(Metric):
    """The user's higher-is-better function of true and predicted labels."""

    is_compiled = False

    def __init__(self, function: Callable[[Array, Array], float]) -> None:
        self.wording = Wording(getattr(function, "__name__", type(function).__name__))
        self._function = function

    def values(self, responses: Array, truth: Truth) -> Floats:
        true = truth.classes[truth.labels]
        wrong = (truth.labels + 1) % len(truth.classes)
        lines = (truth.classes[np.where(line < 0, wrong, line)] for line in responses)
        return np.array([self._function(true, line) for line in lines], dtype=float)


_NAMED = (
    Accuracy(),
    FromMargins("class_balance_accuracy", _class_balance_accuracy),
    FromMargins("balanced_accuracy", _balanced_accuracy),
    FromMargins("f1_macro", _f1_macro),
)
METRICS = {metric.name: metric for metric in _NAMED}


def get_metric(choice: MetricChoice) -> Metric:
    if isinstance(choice, Metric):
        return choice
    if callable(choice):
        return LabelFunction(choice)
    if choice not in METRICS:
        raise unknown_choice("metric", choice, METRICS)
    return METRICS[choice]


def wording_of(name: str) -> Wording:
    """For a stored result, which holds only its metric's name. A user's function may be on any scale."""
    return METRICS[name].wording if name in METRICS else Wording(name)
