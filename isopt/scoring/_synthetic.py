"""Numeric features for the teacher, and synthetic rows that lie between neighbouring real ones."""

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from isopt._errors import IsoptError
from isopt._types import Bools, Data, Floats, Ints
from isopt.data._encoding import Schema, as_frame, take_rows

_LEVELS = 50  # the commonest levels of a nominal attribute that get an indicator
_LARGEST = 1e150  # the square of a larger number overflows
_NEIGHBOURS = 15
_SWAP_CHANCE = 0.3
_JITTER = 0.3  # as a share of the gap between the two parents
_DRAWS = 4  # of the full count, to make up for the copies that are dropped
_CONTINUOUS = 10  # a numeric attribute with more distinct values than this is jittered


class Features:
    """Standardised numbers with the mean for a missing value, and indicators of levels. Sparse stays sparse."""

    def __init__(self, X: Data) -> None:
        if sparse.issparse(X):
            self._scaler = MaxAbsScaler().fit(X)
            return
        try:
            self._schema = Schema.of(X)
        except IsoptError as error:
            raise IsoptError(f"{str(error)[:-1]}, or do without the teacher (score_on='training').") from None
        values = self._schema.encode(X)
        if (too_large := (np.abs(values) > _LARGEST).any(axis=0)).any():
            name = self._schema.names[too_large.argmax()]
            raise IsoptError(f"Column {name!r} holds a number past {_LARGEST:g}: rescale it, or mark it as missing.")
        self._numeric = np.flatnonzero((self._schema.n_levels == 0) & ~np.isnan(values).all(axis=0))
        self._scaler = StandardScaler().fit(values[:, self._numeric]) if self._numeric.size else None
        self._levels = {
            j: np.sort(pd.Series(values[:, j]).value_counts().index[:_LEVELS])
            for j in np.flatnonzero(self._schema.n_levels)
        }

    def of(self, X: Data) -> Data:
        if sparse.issparse(X):
            return self._scaler.transform(X.astype(float))
        values = self._schema.encode(X)
        blocks = [values[:, [j]] == levels for j, levels in self._levels.items() if len(levels)]
        if self._scaler is not None:
            blocks.append(np.nan_to_num(self._scaler.transform(values[:, self._numeric])))
        return np.hstack(blocks, dtype=float) if blocks else np.zeros((len(values), 1))

    def fingerprints(self, X: Data) -> pd.Series:
        """A number for each row of a dense table, which equal rows share."""
        return pd.util.hash_pandas_object(pd.DataFrame(self._schema.encode(X)), index=False)


def synthetic_rows(X: Data, features: Features, real: Ints, count: int, rng: np.random.Generator) -> Data:
    """The `real` rows of X, then up to `count` new rows, as the same kind of table with the same dtypes.

    A new row takes each attribute from a real row or from one of its near neighbours, so it has only levels
    and codes that exist. Continuous attributes are also jittered, within their range. Sparse tables get none.
    """
    if sparse.issparse(X) or count == 0 or X.shape[0] < 2:
        return take_rows(X, real)
    frame, k = as_frame(X), min(_NEIGHBOURS, len(X) - 1)
    neighbours = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(features.of(X)).kneighbors()[1]
    known, rows = features.fingerprints(frame), frame.iloc[real]
    for _ in range(_DRAWS):
        first = np.resize(rng.permutation(real), count)
        mixed = _mixed(frame, first, neighbours[first, rng.integers(k, size=count)], rng)
        fresh = mixed[_no_surplus_copies(features.fingerprints(mixed), known)]
        rows = pd.concat([rows, fresh], ignore_index=True).iloc[: len(real) + count]
        if len(rows) == len(real) + count:
            break
    return rows if isinstance(X, pd.DataFrame) else rows.to_numpy(dtype=X.dtype)


def _mixed(frame: pd.DataFrame, first: Ints, second: Ints, rng: np.random.Generator) -> pd.DataFrame:
    """One row for each pair of parents."""
    mixed = {}
    for j in range(frame.shape[1]):
        column = frame.iloc[:, j]
        donors = np.where(rng.random(len(first)) < _SWAP_CHANCE, second, first)
        mixed[j] = column.iloc[donors].reset_index(drop=True)
        if (numbers := _continuous(column)) is not None:
            gaps = np.nan_to_num(numbers[first] - numbers[second])
            moved = numbers[donors] + _JITTER * gaps * rng.standard_normal(len(first))
            moved = np.clip(moved, np.nanmin(numbers), np.nanmax(numbers))
            if types.is_integer_dtype(column):  # these may be codes, so only values that occur will do
                known = np.unique(numbers[~np.isnan(numbers)])
                nearest = np.searchsorted((known[1:] + known[:-1]) / 2, moved)
                moved = np.where(np.isnan(moved), np.nan, known[nearest])
            mixed[j] = pd.Series(moved).astype(column.dtype)
    return pd.DataFrame(mixed).set_axis(frame.columns, axis=1)


def _no_surplus_copies(mixed: pd.Series, known: pd.Series) -> Bools:
    """The mixed rows to keep, so that they repeat a training row no more often than the training rows do.

    That is Good and Turing's estimate of how often an unseen row will. Discrete attributes mix into far more
    copies, which would reward a classifier for memorising.
    """
    is_copy, repeated = mixed.isin(known).to_numpy(), known.duplicated(keep=False).mean()
    return ~is_copy | (np.cumsum(is_copy) * (1 - repeated) <= np.count_nonzero(~is_copy) * repeated)


def _continuous(column: pd.Series) -> Floats | None:
    column = column.infer_objects()
    if not types.is_any_real_numeric_dtype(column) or column.nunique() <= _CONTINUOUS:
        return None
    return column.to_numpy(dtype=float, na_value=np.nan)
