"""What is to be predicted: classes or numbers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from isopt.core import MAX_CLASSES, Array, Data, Ints, IsoptError
from isopt.data._encoding import encode_labels, encode_numbers

_MOST_CLASSES = 20  # of whole numbers that seldom repeat


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    classes: Array  # sorted; empty for numbers
    labels: Array  # each row's position in `classes` as int32, or its number

    @classmethod
    def of(cls, y: Data, numeric: bool = False) -> Target:
        return cls(np.empty(0), encode_numbers(y)) if numeric else cls(*encode_labels(y))

    @property
    def is_numeric(self) -> bool:
        return not len(self.classes)

    @property
    def y(self) -> Array:
        """As an estimator takes it."""
        return self.labels if self.is_numeric else self.classes[self.labels]

    def y_of(self, rows: Ints) -> Array:
        return self.labels[rows] if self.is_numeric else self.classes[self.labels[rows]]

    @cached_property
    def strata(self) -> Ints:
        """What a floor on the kept rows applies to: each class, or all numbers as one."""
        return np.zeros(len(self.labels), np.int32) if self.is_numeric else self.labels

    @cached_property
    def stratum_counts(self) -> Ints:
        return np.bincount(self.strata, minlength=len(self.classes))

    def require_variety(self, rows: Ints | slice = slice(None)) -> None:
        """Refuse a target that is the same in all of these rows."""
        if np.ptp(self.labels[rows]):
            return
        [only] = self.y[rows][:1].tolist()
        if self.is_numeric:
            raise IsoptError(f"The target is constant ({only:g}), so there is nothing to learn: choose another column.")
        raise IsoptError(f"The target has only one class ({only!r}): selection needs at least two.")

    def take(self, rows: Ints) -> Target:
        """Of these rows, with no trace of a class that they lack."""
        if self.is_numeric:
            return Target(self.classes, self.labels[rows])
        present, labels = np.unique(self.labels[rows], return_inverse=True)
        return Target(self.classes[present], labels.astype(np.int32))


def looks_numeric(y: Data) -> bool:
    """Where no learner says what a target is: fractions are numbers, and so are whole numbers that seldom repeat."""
    numbers = np.asarray(pd.Series(np.asarray(y).ravel()).infer_objects())
    if numbers.dtype.kind not in "iuf":
        return False
    most_classes = np.clip(len(numbers) // 5, _MOST_CLASSES, MAX_CLASSES)
    return bool((np.abs(numbers - np.round(numbers)) > 0).any() or len(np.unique(numbers)) > most_classes)
