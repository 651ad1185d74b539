"""Arguments that hold one value for each row, such as the target, the groups and the weights."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d

from isopt.core import Array, Data, Floats, IsoptError
from isopt.data._frames import to_pandas

_COLLECTIONS = (list, Set, Mapping, np.ndarray, pd.Series)


def one_per_row(values: Data, what: str, tuples: bool = False) -> Array:
    """The values as a one-dimensional array. Any other shape is refused, in a sentence that begins with `what`.

    With `tuples`, a tuple counts as a single value, as the label of a group may be.
    """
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


def warn_of_reordering(X: Data, **per_row: Data) -> None:
    """Warn of each argument whose index has X's labels in another order, since rows are paired by position."""
    if not isinstance(X, pd.DataFrame):
        return
    for name, values in per_row.items():
        if not isinstance(values, pd.Series | pd.DataFrame) or len(values) != len(X) or values.index.equals(X.index):
            continue
        if set(values.index) == set(X.index):
            warnings.warn(
                f"The index of {name} is that of X in another order, and rows are paired by position: pass "
                f"{name}.loc[X.index] to pair them by index, or {name}.to_numpy() if the order is right.",
                stacklevel=3,
            )


def check_weights(sample_weight: Data, n_rows: int) -> Floats | None:
    """A copy of the weights as floats, or None if there are none."""
    if sample_weight is None:
        return None
    wrong = IsoptError(f"sample_weight needs {n_rows:,} finite numbers of at least 0, one per row.")
    try:
        weights = np.array(to_pandas(sample_weight), dtype=float)
    except (TypeError, ValueError):
        raise wrong from None
    if weights.shape != (n_rows,):
        raise wrong
    for fault, rows in {"missing": np.isnan(weights), "negative": weights < 0, "infinite": np.isinf(weights)}.items():
        if rows.any():
            raise IsoptError(
                f"sample_weight is {fault} at position {rows.argmax()}: give every row a finite weight of at least 0."
            )
    if not weights.any():
        raise IsoptError("Every sample weight is zero: give at least one row a weight above 0.")
    return weights


def fit_weighted(estimator: Any, X: Data, y: Data, weights: Floats | None) -> Any:
    """Fit any estimator or Pipeline, with the weights if there are any."""
    if weights is None:
        return estimator.fit(X, y)
    return estimator.fit(X, y, **{weight_keyword(estimator): weights})


def weight_keyword(estimator: Any) -> str:
    """The name under which `fit` takes weights. A Pipeline's go to its last step, unless metadata is routed."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last_step = estimator.steps[-1]
        return f"{name}__{weight_keyword(last_step)}"
    if not takes_weights(estimator.fit):
        raise IsoptError(
            f"{type(estimator).__name__} takes no sample_weight: leave the weights out, or use an estimator that "
            "takes them, as every built-in one does."
        )
    return "sample_weight"


def takes_weights(function: Callable[..., object]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(found.name == "sample_weight" or found.kind is found.VAR_KEYWORD for found in parameters)
