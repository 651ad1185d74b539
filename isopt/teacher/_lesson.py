"""What every member of the teacher learns from, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from isopt.core import Array, Clock, Data, Floats, Ints


@dataclass(frozen=True)
class Lesson:
    features: Data  # standardised float32 numbers, dense or CSR
    labels: Array  # class positions, or standardised numbers
    n_classes: int  # 0 for numbers
    weights: Floats  # float32, above 0, with a mean of 1
    units: Ints  # what is held out together: each row's group, numbered from 0, or the row itself
    folds: Ints  # each row's fold, numbered from 0
    clock: Clock

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def targets(self) -> Floats:
        """Rows x outputs: an indicator of each class, or the one number."""
        if self.n_classes:
            return (self.labels[:, None] == np.arange(self.n_classes)).astype(np.float32)
        return self.labels[:, None].astype(np.float32)

    def squared_error(self, outputs: Floats) -> float:
        return float(self.weights @ np.square(outputs - self.targets).sum(axis=1))


class Member(Protocol):
    held_out: Floats  # rows x outputs, each from a fit that saw nothing of the row's unit

    def outputs(self, features: Data) -> Floats:
        """Rows x outputs, on the same scale as `held_out`."""
