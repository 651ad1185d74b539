"""How much each row counts."""

import numpy as np

from isopt._errors import IsoptError
from isopt._types import Data, Floats


def check_weights(sample_weight: Data, n_rows: int) -> Floats | None:
    """A copy of the weights as floats, or None if there are none."""
    if sample_weight is None:
        return None
    wrong = IsoptError(f"sample_weight needs {n_rows:,} finite numbers of at least 0, one per row.")
    try:
        weights = np.array(sample_weight, dtype=float)
    except (TypeError, ValueError):
        raise wrong from None
    if weights.shape != (n_rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise wrong
    if not weights.any():
        raise IsoptError("Every sample weight is zero: give at least one row a weight above 0.")
    return weights
