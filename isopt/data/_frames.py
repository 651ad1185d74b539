"""Polars and Arrow frames and series, through Narwhals. They are read as pandas, and handed back as they came."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from isopt.core import Data, IsoptError


def foreign(data: Data) -> Any:
    """The Narwhals view of a frame or a series that is not pandas', and else None."""
    if isinstance(data, np.ndarray | pd.DataFrame | pd.Series | list | tuple):
        return None
    try:
        view = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise IsoptError("The table has two columns of the same name: rename one.") from None
    if isinstance(view, nw.LazyFrame):
        raise IsoptError("A lazy frame has no rows yet: collect it first.")
    return view if isinstance(view, nw.DataFrame | nw.Series) else None


def to_pandas(data: Data) -> Data:
    """A polars or Arrow frame or series as pandas', and anything else as it is. Their own conversion needs PyArrow."""
    view = foreign(data)
    if view is None:
        return data
    if isinstance(view, nw.Series):
        return _series(view)
    return pd.DataFrame({column.name: _series(column) for column in view.iter_columns()}, range(len(view)))


def like(X: Data, rows: pd.DataFrame) -> Data:
    """The rows as the same kind of dense table as X, with its types. Only their float columns may hold new values."""
    view = foreign(X)
    if view is None:
        return rows if isinstance(X, pd.DataFrame) else rows.to_numpy(dtype=X.dtype)
    columns = [_column_like(column, rows[column.name]).to_frame() for column in view.iter_columns()]
    return nw.concat(columns, how="horizontal").to_native()


def _series(column: Any) -> pd.Series:
    dtype = column.dtype
    if dtype.is_decimal():
        column = column.cast(nw.Float64)
    if dtype.is_integer() and column.null_count():
        return pd.Series(pd.array(column.to_list(), dtype=str(dtype)), name=column.name)
    if dtype.is_numeric() or (dtype == nw.Boolean and not column.null_count()):
        return pd.Series(column.to_numpy(), name=column.name)
    is_nominal = dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean)
    return pd.Series(column.to_list(), name=column.name, dtype="category" if is_nominal else None)


def _column_like(column: Any, values: pd.Series) -> Any:
    if column.dtype.is_float() or column.dtype.is_decimal():
        numbers = nw.new_series(column.name, values.to_numpy(dtype=float), backend=column.implementation)
        return (numbers.fill_nan(None) if column.null_count() else numbers).cast(column.dtype)
    codes = pd.factorize(pd.concat([_series(column), values]), use_na_sentinel=False)[0]
    first_row = np.unique(codes, return_index=True)[1]
    return column[first_row[codes[len(column) :]]]
