"""When numbers count as equal."""

from typing import Any

import numpy as np

from isopt.core import allocation_free

_ROUNDING = 64 * float(np.finfo(float).eps)  # relative to the numbers: what a long sum may be off by


@allocation_free
def is_constant(low: Any, high: Any) -> Any:
    """Whether values from `low` to `high` differ by rounding alone, as shares that were added up to 1 do.

    Scaling such an attribute by its spread would blow its rounding errors up into data. The bounds may be arrays.
    """
    return high - low <= _ROUNDING * np.abs(high)
