"""Numeric features for the teacher, and synthetic rows that lie between neighbouring real ones."""

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from isopt._errors import IsoptError
from isopt._types import Data, Floats, Ints
from isopt.tables._encoding import Schema, as_frame, take_rows

_LEVELS = 50  # the commonest levels of a nominal attribute that get an indicator
_LARGEST = 1e150  # the square of a larger number overflows
_NEIGHBOURS = 15
_SWAP_CHANCE = 0.3
_JITTER = 0.3  # as a share of the gap between the two parents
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


def synthetic_rows(X: Data, features: Features, real: Ints, count: int, rng: np.random.Generator) -> Data:
    """The `real` rows of X, then `count` new rows, as the same kind of table with the same dtypes.

    A new row takes each attribute from a real row or from one of its near neighbours, so it has only levels
    and codes that exist. Continuous attributes are also jittered, within their range. Sparse tables get none.
    """
    if sparse.issparse(X) or count == 0 or X.shape[0] < 2:
        return take_rows(X, real)
    frame, k = as_frame(X), min(_NEIGHBOURS, len(X) - 1)
    neighbours = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(features.of(X)).kneighbors()[1]
    first = np.resize(rng.permutation(real), count)
    second = neighbours[first, rng.integers(k, size=count)]
    mixed = {}
    for j in range(frame.shape[1]):
        column = frame.iloc[:, j]
        donors = np.where(rng.random(count) < _SWAP_CHANCE, second, first)
        mixed[j] = column.iloc[np.concatenate([real, donors])].reset_index(drop=True)
        if (numbers := _continuous(column)) is not None:
            gaps = np.nan_to_num(numbers[first] - numbers[second])
            moved = numbers[donors] + _JITTER * gaps * rng.standard_normal(count)
            moved = np.clip(moved, np.nanmin(numbers), np.nanmax(numbers))
            if types.is_integer_dtype(column):  # these may be codes, so only values that occur will do
                known = np.unique(numbers[~np.isnan(numbers)])
                nearest = np.searchsorted((known[1:] + known[:-1]) / 2, moved)
                moved = np.where(np.isnan(moved), np.nan, known[nearest])
            mixed[j] = pd.Series(np.concatenate([numbers[real], moved])).astype(column.dtype)
    rows = pd.DataFrame(mixed).set_axis(frame.columns, axis=1)
    return rows if isinstance(X, pd.DataFrame) else rows.to_numpy(dtype=X.dtype)


def _continuous(column: pd.Series) -> Floats | None:
    column = column.infer_objects()
    if not types.is_any_real_numeric_dtype(column) or column.nunique() <= _CONTINUOUS:
        return None
    return column.to_numpy(dtype=float, na_value=np.nan)
