"""How a learner's local search, which cannot see a user's constraints, is made to respect them."""

import numpy as np
from scipy import sparse

from isopt.core import Floats, Ints
from isopt.subsets import TOLERANCE

_FIRST_PRICE = 1e-3  # for a typical row of a constraint, in the master's units
_FIRST_FACTOR = 4.0


class LagrangeMultipliers:
    """A multiplier for each constraint of `matrix @ a <= limits`, found by bisection on a logarithmic scale."""

    def __init__(self, matrix: sparse.csr_array, limits: Floats, unit: float) -> None:
        self._matrix = matrix
        self._limits = limits
        typical = abs(matrix).sum(axis=1) / np.maximum(np.diff(matrix.indptr), 1)
        self._first = _FIRST_PRICE * unit / np.where(typical > 0, typical, 1.0)
        self._multipliers = np.zeros(len(limits))
        self._factors = np.full(len(limits), _FIRST_FACTOR)
        self._was_broken = np.zeros(len(limits), bool)

    @property
    def prices(self) -> Floats:
        """What the multipliers charge for each row."""
        return self._matrix.T @ self._multipliers

    def adjust(self, rows: Ints) -> bool:
        """Raise the multipliers of constraints that these rows break, and lower the others. Says if any moved."""
        excess = self._matrix[:, rows].sum(axis=1) - self._limits
        is_broken = excess > TOLERANCE
        is_positive = self._multipliers > 0
        has_room = is_positive & (excess < -TOLERANCE)
        has_turned = is_positive & (is_broken != self._was_broken)
        self._factors[has_turned] = np.sqrt(self._factors[has_turned])
        self._multipliers[is_broken] = np.where(is_positive, self._multipliers * self._factors, self._first)[is_broken]
        self._multipliers[has_room] /= self._factors[has_room]
        self._was_broken = is_broken
        return bool(is_broken.any() or has_room.any())
