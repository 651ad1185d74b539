"""Lagrangian prices for a user's price-out constraints, which a learner's own search cannot see."""

import numpy as np
from scipy import sparse

from isopt.core import Floats, Ints

_FIRST_TOLL = 1e-3  # for a typical row of a constraint, in the master's units
_FIRST_FACTOR = 4.0


class Tolls:
    """A multiplier for each constraint of `matrix @ a <= limits`, found by bisection on a logarithmic scale."""

    def __init__(self, matrix: sparse.csr_array, limits: Floats, unit: float) -> None:
        self._matrix = matrix
        self._limits = limits
        typical = abs(matrix).sum(axis=1) / np.maximum(np.diff(matrix.indptr), 1)
        self._first = _FIRST_TOLL * unit / np.where(typical > 0, typical, 1.0)
        self._multipliers = np.zeros(len(limits))
        self._factors = np.full(len(limits), _FIRST_FACTOR)
        self._was_broken = np.zeros(len(limits), bool)

    @property
    def prices(self) -> Floats:
        """For each row."""
        return self._matrix.T @ self._multipliers

    def adjust(self, rows: Ints) -> bool:
        """Raise the tolls of the constraints that these rows break, and lower those with room. Says if any moved."""
        excess = self._matrix[:, rows].sum(axis=1) - self._limits
        is_broken = excess > 1e-7
        is_tolled = self._multipliers > 0
        has_room = is_tolled & (excess < -1e-7)
        has_turned = is_tolled & (is_broken != self._was_broken)
        self._factors[has_turned] = np.sqrt(self._factors[has_turned])
        self._multipliers[is_broken] = np.where(is_tolled, self._multipliers * self._factors, self._first)[is_broken]
        self._multipliers[has_room] /= self._factors[has_room]
        self._was_broken = is_broken
        return bool(is_broken.any() or has_room.any())
