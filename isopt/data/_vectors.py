"""Arguments that hold one value per row, such as the target. One of another shape is named for what it is."""

from collections.abc import Iterator, Mapping, Set

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.utils import column_or_1d

from isopt.core import Array, Data, IsoptError
from isopt.data._frames import to_pandas

_COLLECTIONS = (list, Set, Mapping, np.ndarray, pd.Series)


def one_per_row(values: Data, what: str, tuples: bool = False) -> Array:
    """A one-dimensional array. `what` begins a sentence, as "The target" does. With `tuples`, one is a value."""
    values = to_pandas(values)
    if sparse.issparse(values):
        raise IsoptError(f"{what} is a sparse matrix of shape {values.shape}: give a dense vector, one value per row.")
    if isinstance(values, Set | Mapping | Iterator):
        raise IsoptError(f"{what} is a {type(values).__name__}: give a list or an array, with one value per row.")
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        values = values.tolist()  # which has None for a masked value
    # NumPy would turn a NaN among text into the text "nan", and refuse lists of unequal lengths.
    try:
        array = np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)
    except ValueError:
        raise IsoptError(f"{what} holds arrays of unequal shapes: give one value per row.") from None
    if array.ndim == 0:
        raise IsoptError(f"{what} is the single value {values!r}: give the column itself, with one value per row.")
    if array.ndim == 2 and array.shape[1] == 1:
        array = column_or_1d(array, warn=True)
    if array.ndim > 1:
        raise IsoptError(f"{what} {_describe(array)}.")
    if array.dtype == object and types.infer_dtype(array).startswith(("mixed", "unknown")):
        several = _COLLECTIONS if tuples and not isinstance(values, list | tuple) else (*_COLLECTIONS, tuple)
        if kind := next((type(value).__name__ for value in array if isinstance(value, several)), None):
            raise IsoptError(
                f"{what} holds a collection ({kind}) in a row, as multi-label data does: give one value per row."
            )
    if array.dtype.kind == "c":
        raise IsoptError(f"{what} holds complex numbers (Complex data not supported): give real ones.")
    return array


def _describe(array: Array) -> str:
    if array.ndim > 2:
        return f"has {array.ndim} dimensions, of shape {array.shape}: give one value per row"
    n_columns = array.shape[1]
    if len(array) == 1:
        return f"is one row of {n_columns:,} columns: flatten it, so that it has one value per row"
    if not n_columns or pd.isna(array).any() or not ((array == 0) | (array == 1)).all():
        return f"has {n_columns:,} columns (multi-output): give one of them at a time"
    if (array.sum(axis=1) == 1).all():
        return f"has {n_columns:,} one-hot columns: give one column of labels, as idxmax or argmax(axis=1) makes"
    return f"has {n_columns:,} columns of 0 and 1 (multi-label): give one of them at a time"
