"""What predictions are scored against, tallied for many lines of them at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from isopt._compiled import compiled
from isopt._types import Array, Floats, Ints

_CERTAIN = 1 << 20  # probabilities are tallied as whole multiples of one over this, so that sums are exact


@dataclass(frozen=True)
class Truth:
    """Known labels, or probabilities over which a score is an expectation."""

    classes: Array
    labels: Ints
    credit: Ints  # what predicting each class earns; the last entry is for "no prediction", which earns nothing
    line: Ints  # each query's line of `credit`
    actual: Floats

    @classmethod
    def of(cls, classes: Array, labels: Ints, probabilities: Floats | None = None) -> Truth:
        table = np.eye(len(classes)) if probabilities is None else probabilities
        line = np.array(labels if probabilities is None else range(len(labels)), dtype=np.uint32)
        credit = np.pad(np.rint(table * _CERTAIN).astype(np.int32), [(0, 0), (0, 1)], mode="constant")
        actual = np.bincount(line, minlength=len(credit)) @ credit[:, :-1] / _CERTAIN
        return cls(classes, labels, np.ascontiguousarray(credit), line, actual)

    def share_correct(self, predictions: Ints) -> Floats:
        return _total_credit(predictions, self.credit, self.line) / (_CERTAIN * len(self.line))

    def margins(self, predictions: Ints) -> tuple[Floats, Floats, Floats]:
        """Each class's correct, predicted and actual count."""
        correct, predicted = _margins(predictions, self.credit, self.line)[:, :, :-1]
        return correct / _CERTAIN, predicted, self.actual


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
