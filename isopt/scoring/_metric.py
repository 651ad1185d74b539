"""A metric, by name or as the user's function, applied to many lines of predictions at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from isopt._compiled import compiled
from isopt._errors import unknown_choice
from isopt._types import Array, Floats, Ints
from isopt.metrics import _FROM_MARGINS

MetricChoice = str | Callable[[Array, Array], float]

_CERTAIN = 1 << 20  # probabilities are tallied as whole multiples of one over this, so that sums are exact


def metric_name(metric: MetricChoice) -> str:
    """The metric's name for results. Raises for a name that is not known."""
    if callable(metric):
        return getattr(metric, "__name__", type(metric).__name__)
    if metric not in _FROM_MARGINS:
        raise unknown_choice("metric", metric, _FROM_MARGINS)
    return metric


def score_labels(metric: MetricChoice, y_true: Array, y_pred: Array) -> float:
    """The metric of one vector of predicted labels. Either vector may hold classes that the other lacks."""
    classes, codes = np.unique(np.concatenate([y_true, y_pred]), return_inverse=True)
    true, predicted = np.split(codes, 2)
    return float(Judge.of(metric, classes, true).scores(predicted[None].astype(np.int16))[0])


@dataclass(frozen=True)
class Judge:
    """Scores predictions against known labels or, for a named metric, in expectation over probabilities."""

    metric: MetricChoice
    classes: Array
    labels: Ints
    credit: Ints  # what predicting each class earns; the last entry is for "no prediction", which earns nothing
    line: Ints  # each query's line of `credit`
    actual: Floats

    @classmethod
    def of(cls, metric: MetricChoice, classes: Array, labels: Ints, probabilities: Floats | None = None) -> Judge:
        metric_name(metric)
        table, line = (np.eye(len(classes)), labels) if probabilities is None else (probabilities, range(len(labels)))
        credit = np.pad(np.rint(table * _CERTAIN).astype(np.int32), [(0, 0), (0, 1)], mode="constant")
        lines = np.array(line, dtype=np.uint32)
        actual = np.bincount(lines, minlength=len(credit)) @ credit[:, :-1] / _CERTAIN
        return cls(metric, classes, labels, np.ascontiguousarray(credit), lines, actual)

    def scores(self, predictions: Ints) -> Floats:
        """One score for each line of class positions, where -1 stands for no prediction."""
        if callable(self.metric):
            wrong = (self.labels + 1) % len(self.classes)
            lines = (self.classes[np.where(line < 0, wrong, line)] for line in predictions)
            return np.array([self.metric(self.classes[self.labels], line) for line in lines], dtype=float)
        if self.metric == "accuracy":
            return _total_credit(predictions, self.credit, self.line) / (_CERTAIN * len(self.line))
        correct, predicted = _margins(predictions, self.credit, self.line)[:, :, :-1]
        return _FROM_MARGINS[self.metric](correct / _CERTAIN, predicted, self.actual)


@compiled
def _total_credit(predictions: Ints, credit: Ints, line: Ints) -> Ints:
    totals = np.empty(len(predictions), np.int64)
    none = np.uint16(credit.shape[1] - 1)
    for j in range(len(predictions)):
        total = 0
        for i in range(len(line)):
            total += credit[line[i], min(np.uint16(predictions[j, i]), none)]
        totals[j] = total
    return totals


@compiled
def _margins(predictions: Ints, credit: Ints, line: Ints) -> Ints:
    margins = np.zeros((2, len(predictions), credit.shape[1]), np.int64)
    none = np.uint16(credit.shape[1] - 1)
    for j in range(len(predictions)):
        for i in range(len(line)):
            predicted = min(np.uint16(predictions[j, i]), none)
            margins[0, j, predicted] += credit[line[i], predicted]
            margins[1, j, predicted] += 1
    return margins


def format_score(metric: str, score: float) -> str:
    """The named metrics are shares, shown in percent. A user's function may be on any scale."""
    return f"{score:.1%}" if metric in _FROM_MARGINS else f"{score:.4g}"


def format_change(metric: str, change: float, low: float, high: float) -> str:
    if metric in _FROM_MARGINS:
        amount, ends = f"{100 * change:+z.1f} points", f"{100 * low:+.1f} to {100 * high:+.1f}"
    else:
        amount, ends = f"{change:+.3g}", f"{low:+.3g} to {high:+.3g}"
    return amount if np.isnan(low) else f"{amount} (95% interval {ends})"
