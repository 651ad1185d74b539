"""From a user's X and y to the plain numbers that the kernels read."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.utils import check_array

from isopt.core import MAX_CELLS, MAX_CLASSES, MAX_LEVELS, Array, Data, Floats, Ints, IsoptError
from isopt.data._cells import as_written, match_levels, unpadded
from isopt.data._frames import foreign, to_pandas
from isopt.data._per_row import one_per_row

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TIMES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


@dataclass(frozen=True, repr=False)
class Schema:
    """A table's attribute names, and the levels of the nominal ones (None marks a numeric attribute)."""

    names: tuple[str, ...]
    levels: tuple[tuple[Hashable, ...] | None, ...]

    @classmethod
    def of(cls, X: Data) -> Schema:
        """Text, boolean and `category` columns are nominal. Their levels are the values that occur."""
        frame = as_frame(X)
        names = tuple(map(str, frame.columns))
        if _holds_plain_numbers(frame):
            return cls(names, (None,) * len(names))
        return cls(names, tuple(_levels(name, frame.iloc[:, j]) for j, name in enumerate(names)))

    def __repr__(self) -> str:
        nominal = sum(levels is not None for levels in self.levels)
        return f"<{len(self.names) - nominal} numeric and {nominal} nominal attributes>"

    @property
    def n_levels(self) -> Ints:
        """Levels per attribute: 0 for a numeric attribute, and at least 1 for a nominal one."""
        return np.array([0 if levels is None else max(len(levels), 1) for levels in self.levels], np.int64)

    @property
    def is_named(self) -> bool:
        """Whether the names are the user's own. An array's or a plain frame's columns are known by position."""
        return _are_names(self.names)

    def encode(self, X: Data) -> Floats:
        """A new C-ordered matrix of numbers and level positions. NaN is a missing value or an unseen level."""
        frame = as_frame(X)
        if frame.shape[1] != len(self.names):
            raise IsoptError(f"X has {frame.shape[1]} attributes: give it the {len(self.names)} expected.")
        self._check_numbers_as_names(frame)
        if not self.n_levels.any() and _holds_plain_numbers(frame) and not any(map(_is_short_float, set(frame.dtypes))):
            numbers = np.array(frame, dtype=float, order="C")
            if not np.isinf(numbers).any():  # else the loop names the column
                return numbers
        values = np.empty(frame.shape)
        for j, (name, levels) in enumerate(zip(self.names, self.levels, strict=True)):
            column = frame.iloc[:, j]
            values[:, j] = _numbers(name, column) if levels is None else _positions(name, column, levels)
        return values

    def decode(self, values: Floats) -> pd.DataFrame:
        """The inverse of `encode`, with nominal attributes as `category` columns."""
        columns = [
            column
            if levels is None
            else pd.Categorical.from_codes(np.nan_to_num(column, nan=-1).astype(int), pd.Index(levels))
            for column, levels in zip(values.T, self.levels, strict=True)
        ]
        return pd.DataFrame(dict(enumerate(columns))).set_axis(self.names, axis=1)

    def _check_numbers_as_names(self, frame: pd.DataFrame) -> None:
        """scikit-learn compares names that are text, and overlooks those that are numbers, such as years."""
        if isinstance(frame.columns[0], str):
            return
        names = tuple(map(str, frame.columns))
        if names != self.names and self.is_named and _are_names(names):
            expected, found = next(pair for pair in zip(self.names, names, strict=True) if pair[0] != pair[1])
            raise IsoptError(f"X has the column {found} in the place of {expected}: give it the training columns.")


def _are_names(names: tuple[str, ...]) -> bool:
    return any(name not in (str(j), f"x{j}") for j, name in enumerate(names))


def as_frame(X: Data) -> pd.DataFrame:
    """X as a dense DataFrame with at least one row and one attribute."""
    X = to_pandas(X)
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise IsoptError(f"The table has {len(X)} rows and {X.shape[1]} attributes: it needs some of both.")
        return X
    check_rectangular(X)
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] > MAX_CELLS:
            raise IsoptError(
                f"A dense copy of this {X.shape[0]:,} x {X.shape[1]:,} sparse matrix would pass the limit of "
                f"{MAX_CELLS:,} cells: use a scikit-learn classifier that takes sparse input, or fewer features."
            )
        X = X.toarray()
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # numbers beside text stay numbers
    array = check_array(X, dtype=None, ensure_all_finite=False)
    return pd.DataFrame(array, columns=[f"x{j}" for j in range(array.shape[1])], copy=False)


def check_rectangular(X: Data) -> None:
    if sparse.issparse(X) and X.ndim != 2:
        raise IsoptError(f"X is a sparse array of shape {X.shape}: give it rows and columns, as reshape(-1, 1) does.")
    if isinstance(X, list | tuple) and len({len(row) for row in X if isinstance(row, list | tuple | np.ndarray)}) > 1:
        raise IsoptError("The rows of X differ in length: give each the same attributes, with NaN for a missing value.")


def has_fractions(target: Data) -> bool:
    """Whether a target holds numbers that are not whole, and so cannot be classes. Missing values do not count."""
    values = np.asarray(to_pandas(target)).ravel()
    if types.infer_dtype(values) not in _NUMBERS - {"integer"}:
        return False
    numbers = values[~pd.isna(values)].astype(float)
    return bool((numbers != np.round(numbers)).any())


def encode_labels(y: Data) -> tuple[Array, Ints]:
    """The sorted classes, and each row's position among them as int32."""
    labels = _target_vector(y)
    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise IsoptError(
            f"{missing.size:,} of the labels are missing (NaN), the first at position {missing[0]}: "
            "drop those rows or label them."
        )
    if labels.dtype == object:
        labels = np.asarray(pd.Series(labels).infer_objects())
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise IsoptError("The target holds an infinite value, which is no class: drop those rows or label them.")
    if has_fractions(labels):
        raise IsoptError(
            "The target is continuous, and a classifier needs classes: use a regressor such as 'linear' or "
            "'knn-regressor', or choose another column."
        )
    try:
        codes, found = pd.factorize(labels)
        order = np.argsort(found)
    except TypeError:
        raise IsoptError("The labels mix text with other types: convert them all to text.") from None
    if len(found) > MAX_CLASSES:
        raise IsoptError(
            f"The target has {len(found):,} different values, past the limit of {MAX_CLASSES:,} classes: "
            "choose the column that holds the classes, or a regressor such as 'linear' for numbers."
        )
    return found[order].astype(labels.dtype), np.argsort(order).astype(np.int32)[codes]


def encode_numbers(y: Data) -> Floats:
    """A numeric target as finite floats."""
    values = _target_vector(y)
    if types.infer_dtype(values) in _TIMES:
        raise IsoptError("The target holds dates or times: derive plain numbers from it, such as days.")
    try:
        numbers = np.where(pd.isna(values), np.nan, values) if values.dtype == object else values
        numbers = numbers.astype(float)
    except (TypeError, ValueError):
        raise IsoptError(
            "The target holds text, and a regressor needs one number per row: convert it, or use a classifier."
        ) from None
    if (unknown := np.flatnonzero(~np.isfinite(numbers))).size:
        raise IsoptError(
            f"{unknown.size:,} of the target's values are missing (NaN) or infinite, the first at position "
            f"{unknown[0]}: drop those rows."
        )
    return numbers


def take_rows(data: Data, rows: Ints) -> Any:
    """These rows of X, y or `row_data`, as the same kind of object with its index and dtypes."""
    if data is None:
        return None
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.iloc[rows]
    if (view := foreign(data)) is not None:
        return view[np.asarray(rows)].to_native()
    if sparse.issparse(data):
        return data.tocsr()[rows].asformat(data.format)
    if isinstance(data, list | tuple):
        return type(data)(data[row] for row in rows)
    if isinstance(data, pd.Index | pd.api.extensions.ExtensionArray):
        return data[rows]
    return np.asarray(data)[rows]


def nominal_as_in(whole: Data, part: Data) -> Data:
    """Some rows of a table, whose nominal columns stay nominal even if only blanks or numbers are left in them."""
    if not isinstance(whole, pd.DataFrame) and getattr(whole, "dtype", None) != np.dtype(object):
        return part  # its types say so
    frame = pd.DataFrame(part, copy=False)
    original = pd.DataFrame(whole, copy=False)
    lost = [
        name
        for name in frame.columns[frame.dtypes == np.dtype(object)]
        if types.infer_dtype(frame[name]) in _NUMBERS and types.infer_dtype(original[name]) not in _NUMBERS
    ]
    return frame.astype(dict.fromkeys(lost, "category")) if lost else part


def _holds_plain_numbers(frame: pd.DataFrame) -> bool:
    """Whether every column has a numeric NumPy type, so that a wide table needs no look at each column."""
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(frame.dtypes))


def _target_vector(y: Data) -> Array:
    if y is None:
        raise IsoptError("Fitting requires y to be passed, but the target y is None.")
    return one_per_row(y, "The target")


def _levels(name: str, column: pd.Series) -> tuple[Hashable, ...] | None:
    if types.infer_dtype(column) in _NUMBERS:
        return None
    _refuse_times(name, column)
    try:
        found = column.dropna().unique().tolist()
    except TypeError:
        raise TypeError(f"In column {name!r}, each argument must be a string or a number.") from None
    if len(found) > MAX_LEVELS:
        raise IsoptError(
            f"Column {name!r} has {len(found):,} different values, past the limit of {MAX_LEVELS:,} levels: "
            "drop it or group its values."
        )
    found.sort(key=lambda level: (isinstance(level, str), _sort_key(level)))
    return tuple({unpadded(level): level for level in found}.values())  # " own" and "own" are one level


def _sort_key(level: Hashable) -> tuple[float, str]:
    return (level, "") if isinstance(level, int | float) else (0, str(level))


def _refuse_times(name: str, values: pd.Series | pd.Index) -> None:
    if (kind := types.infer_dtype(values)) in _TIMES or kind == "complex":
        raise IsoptError(f"Column {name!r} holds {kind} values: drop it, or derive plain numbers from it.")


def _is_short_float(dtype: Any) -> bool:
    return dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8


def _numbers(name: str, column: pd.Series) -> Floats:
    if column.dtype.kind not in "fiu":
        if column.isna().all():
            return np.full(len(column), np.nan)
        column = pd.Series(np.asarray(column)).infer_objects()  # This finds the type of categories and of objects.
        _refuse_times(name, column)
    try:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise IsoptError(f"Column {name!r} should hold numbers ({error}): mend that value.") from None
    if np.isinf(numbers).any():
        raise IsoptError(f"Column {name!r} holds an infinite value: replace it, or mark it as missing.")
    return as_written(numbers.astype(f"f{column.dtype.itemsize}")) if _is_short_float(column.dtype) else numbers


def _positions(name: str, column: pd.Series, levels: tuple[Hashable, ...]) -> Floats:
    codes, found = pd.factorize(column)
    positions = match_levels(found.tolist(), levels)
    if len(found) and positions.max() < 0:  # Dates can be the levels of a `category` column.
        _refuse_times(name, found)
    return np.append(np.where(positions < 0, np.nan, positions), np.nan)[codes]
