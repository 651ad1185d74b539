"""What predictions are scored against, tallied for many lines of them at once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from isopt.core import Array, Floats, Ints, in_place
from isopt.data import take_rows

_CERTAIN = 1 << 20  # probabilities are tallied as whole multiples of one over this, so that unweighted sums are exact


@dataclass(frozen=True, eq=False)
class EvaluationTargets:
    """The queries' known targets, or a teacher's view of them, over which a score is an expectation."""

    classes: Array  # empty for numbers
    labels: Array  # class positions or numbers; under a teacher, a draw for metrics that have no expectation
    taught: Floats | None = None  # the teacher's probabilities, queries x classes, or its expected numbers
    weights: Floats | None = None
    noise: float = 0.0  # the variance of true numbers around the teacher's

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_numeric(self) -> bool:
        return not len(self.classes)

    @property
    def y(self) -> Array:
        return self.labels if self.is_numeric else self.classes[self.labels]

    @cached_property
    def expected(self) -> Floats:
        """Each query's class probabilities, or its number."""
        if self.taught is not None:
            return self.taught
        return self.labels if self.is_numeric else np.eye(len(self.classes))[self.labels]

    @cached_property
    def shares(self) -> Floats:
        """Each query's share of the weight."""
        return self._mass / self._mass.sum()

    @cached_property
    def by_class(self) -> Floats:
        """`expected` as classes x queries."""
        return np.array(self.expected.T, dtype=float, order="C")

    @cached_property
    def actual(self) -> Floats:
        """Each class's weighted count."""
        return np.bincount(self._line, self._mass, len(self._credit)) @ self._credit[:, :-1] / _CERTAIN

    def reweighted(self, weights: Floats | None) -> EvaluationTargets:
        return replace(self, weights=weights)

    def take(self, rows: Ints) -> EvaluationTargets:
        taught = take_rows(self.taught, rows)
        return replace(self, labels=self.labels[rows], taught=taught, weights=take_rows(self.weights, rows))

    def mean(self, per_query: Floats) -> Floats:
        """Return the weighted mean of each line. Unlike a matrix product's, its rounding ignores the other lines."""
        return np.einsum("...q,q->...", per_query, self.shares)

    def share_correct(self, predictions: Ints) -> Floats:
        return self._totals(predictions, self._credit) / (_CERTAIN * self._mass.sum())

    def mean_cost(self, predictions: Ints, costs: Floats) -> Floats:
        """Return each line's mean cost. No prediction costs as much as the worst one."""
        costs = np.column_stack([costs, costs.max(axis=1)])
        by_line = costs if self.taught is None else self.taught @ costs
        return self._totals(predictions, by_line) / self._mass.sum()

    def margins(self, predictions: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the margins of each line's confusion matrix: correct, predicted and actual counts."""
        margins = np.zeros((2, len(predictions), len(self.classes) + 1))
        _add_margins(predictions, self._credit, self._line, self._mass, margins)
        correct, predicted = margins[:, :, :-1]
        return correct / _CERTAIN, predicted, self.actual

    def _totals(self, predictions: Ints, table: Array) -> Floats:
        totals = np.empty(len(predictions))
        _write_totals(predictions, table, self._line, self._mass, totals)
        return totals

    @cached_property
    def _mass(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else np.array(self.weights, dtype=float)

    @cached_property
    def _credit(self) -> Ints:
        """What predicting each class earns. The last entry is for "no prediction", which earns nothing."""
        table = np.eye(len(self.classes)) if self.taught is None else self.taught
        credit = np.zeros((len(table), len(self.classes) + 1), np.int32)
        credit[:, :-1] = np.rint(table * _CERTAIN)
        return credit

    @cached_property
    def _line(self) -> Ints:
        """Each query's line of `_credit`."""
        return (self.labels if self.taught is None else np.arange(len(self))).astype(np.uint32)


@in_place
def _write_totals(predictions: Ints, table: Array, line: Ints, mass: Floats, totals: Floats) -> None:
    none = np.uint16(table.shape[1] - 1)
    for j in range(len(predictions)):
        total = 0.0
        for i in range(len(line)):
            total += mass[i] * table[line[i], min(np.uint16(predictions[j, i]), none)]
        totals[j] = total


@in_place
def _add_margins(predictions: Ints, credit: Ints, line: Ints, mass: Floats, margins: Floats) -> None:
    none = np.uint16(credit.shape[1] - 1)
    for j in range(len(predictions)):
        for i in range(len(line)):
            predicted = min(np.uint16(predictions[j, i]), none)
            margins[0, j, predicted] += mass[i] * credit[line[i], predicted]
            margins[1, j, predicted] += mass[i]
