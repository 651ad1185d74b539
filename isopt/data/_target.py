"""What is to be predicted: classes or numbers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from isopt.core import MAX_CLASSES, Array, Data, Ints, IsoptError
from isopt.data._encoding import encode_labels, encode_numbers, has_fractions

_MOST_CLASSES = 20  # A small table's target with more whole values than this is taken as numeric.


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
        """The labels or numbers themselves, as an estimator's `fit` takes them."""
        return self.labels if self.is_numeric else self.classes[self.labels]

    def y_of(self, rows: Ints) -> Array:
        return self.labels[rows] if self.is_numeric else self.classes[self.labels[rows]]

    @cached_property
    def strata(self) -> Ints:
        """Each row's class, to which `min_per_class` applies. All rows of a numeric target are in one stratum."""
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
        """The target of these rows alone. A class that they lack is not among its classes."""
        if self.is_numeric:
            return Target(self.classes, self.labels[rows])
        present, labels = np.unique(self.labels[rows], return_inverse=True)
        return Target(self.classes[present], labels.astype(np.int32))


def looks_numeric(y: Data) -> bool:
    """Guess whether a target is numeric, where no learner says so: it has fractions, or values that seldom repeat."""
    numbers = np.asarray(pd.Series(np.asarray(y).ravel()).infer_objects())
    if has_fractions(numbers):
        return True
    most_classes = np.clip(len(numbers) // 5, _MOST_CLASSES, MAX_CLASSES)
    return numbers.dtype.kind in "iuf" and bool(len(np.unique(numbers)) > most_classes)
