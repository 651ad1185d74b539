"""Numeric features for the teacher, and synthetic rows that lie between neighbouring real ones."""

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from isopt.classifiers import is_constant
from isopt.core import Bools, Clock, Data, Floats, Ints, IsoptError, in_place
from isopt.data import Schema, as_frame, like

_LEVELS = 50  # the commonest levels of a nominal attribute that get an indicator
_LARGEST = 1e150  # the square of a larger number overflows
_OUTLIER_REACH = 2.0  # in ranges of the bulk of the values
_NEIGHBOURS = 15
_BLOCK = 256  # rows whose neighbours are sought at a time
_BATCH = 5_000  # rows mixed at a time
_SWAP_CHANCE = 0.3
_JITTER = 0.3  # as a share of the gap between the two parents
_DRAWS = 4  # of the full count, to make up for the copies that are dropped
_CONTINUOUS = 10  # a numeric attribute with more distinct values than this is jittered


class Features:
    """Standardised numbers with the mean for a missing value, and indicators of levels. Sparse stays sparse."""

    def __init__(self, X: Data) -> None:
        if sparse.issparse(X):
            entries = sparse.coo_array(X, dtype=float)
            if not np.isfinite(entries.data).all():
                raise IsoptError("The sparse matrix holds a missing or infinite value: replace it with a number.")
            self._largest = np.zeros(X.shape[1])
            np.maximum.at(self._largest, entries.col, np.abs(entries.data))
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
        self._bounds = np.array([clipping_bounds(values[:, j]) for j in self._numeric]).reshape(-1, 2).T
        clipped = np.clip(values[:, self._numeric], *self._bounds)
        self._means = np.nanmean(clipped, axis=0)
        varies = ~is_constant(np.nanmin(clipped, axis=0), np.nanmax(clipped, axis=0))
        self._spreads = np.where(varies, np.maximum(np.nanstd(clipped, axis=0), 1 / _LARGEST), np.inf)
        self._levels = {j: _commonest(values[:, j]) for j in np.flatnonzero(self._schema.n_levels)}

    def of(self, X: Data) -> Data:
        if sparse.issparse(X):
            scaled = sparse.csr_array(X, dtype=float, copy=True)
            scaled.sum_duplicates()
            scaled.data /= np.where(self._largest > 0, self._largest, np.inf)[scaled.indices]
            return scaled
        values = self._schema.encode(X)
        numbers = (np.clip(values[:, self._numeric], *self._bounds) - self._means) / self._spreads
        indicators = [values[:, [j]] == levels for j, levels in self._levels.items()]
        numbers[np.isnan(numbers)] = 0.0
        features = np.hstack([*indicators, numbers])
        return features if features.size else np.zeros((len(values), 1))

    def fingerprints(self, X: Data) -> pd.Series:
        """Return a number for each row of a dense table, which equal rows share."""
        values = self._schema.encode(X) + 0.0  # so that -0.0 is 0.0
        values[np.isnan(values)] = np.inf  # NaN has many bit patterns
        hashes = pd.util.hash_array(values.ravel()).reshape(values.shape)
        return pd.Series(hashes @ (pd.util.hash_array(np.arange(values.shape[1])) | 1))


def clipping_bounds(numbers: Floats) -> tuple[float, float]:
    """Return bounds that only gross outliers pass: far outside the range of all but the outermost few."""
    known = np.sort(numbers[~np.isnan(numbers)])
    outermost = min(1 + len(known) // 200, (len(known) - 1) // 4)
    low = known[outermost]
    high = known[-1 - outermost]
    if low == high:
        return known[0], known[-1]
    return low - _OUTLIER_REACH * (high - low), high + _OUTLIER_REACH * (high - low)


def synthetic_rows(
    X: Data, features: Features, count: int, rng: np.random.Generator, clock: Clock
) -> tuple[Data, Ints]:
    """Return the rows of X and up to `count` new ones, as a table with the same dtypes, and each row's parent.

    A new row takes each attribute from its parent or from one of the parent's near neighbours, so it has only levels
    and codes that exist. Continuous attributes are also jittered, within their range. Sparse tables get none.
    """
    n_real = X.shape[0]
    parents = np.arange(n_real)
    if sparse.issparse(X) or count == 0 or n_real < 2:
        return X, parents
    frame = as_frame(X)
    clock.check()
    chosen = rng.permutation(n_real)[:count]
    neighbours = _neighbours(features.of(X), chosen, clock)
    attributes = [_MixedColumn(frame.iloc[:, j]) for j in range(frame.shape[1])]
    clock.check()
    known = features.fingerprints(frame)
    parts = [frame]
    n_drawn = 0
    while (lacking := n_real + count - len(parents)) and n_drawn < _DRAWS * count:
        places = np.arange(n_drawn, n_drawn + min(count, _BATCH)) % len(chosen)
        n_drawn += len(places)
        first = chosen[places]
        second = neighbours[places, rng.integers(neighbours.shape[1], size=len(places))]
        columns = {}
        for j, attribute in enumerate(attributes):
            clock.check()
            columns[j] = attribute.mixed(first, second, rng)
        mixed = pd.DataFrame(columns).set_axis(frame.columns, axis=1)
        fresh = np.flatnonzero(_no_surplus_copies(features.fingerprints(mixed), known))[:lacking]
        parts.append(mixed.iloc[fresh])
        parents = np.concatenate([parents, first[fresh]])
    rows = pd.concat(parts, ignore_index=True)
    return like(X, rows), parents


def _neighbours(features: Floats, rows: Ints, clock: Clock) -> Ints:
    """Return the nearest other rows of each of these rows."""
    points = features.astype(np.float32)
    half_norms = np.square(points).sum(axis=1) / 2
    found = np.zeros((len(rows), min(_NEIGHBOURS, len(points) - 1)), np.int64)
    for start in range(0, len(rows), _BLOCK):
        clock.check()
        block = rows[start : start + _BLOCK]
        closeness = points[block] @ points.T
        closeness -= half_norms  # now in the reverse order of the distances
        closeness[np.arange(len(block)), block] = -np.inf
        _find_largest(closeness, found[start : start + _BLOCK])
    return found


@in_place
def _find_largest(matrix: Floats, found: Ints) -> None:
    """Fill each line of `found` with the places of the largest entries in that line of `matrix`."""
    for line in range(len(matrix)):
        entries = matrix[line]
        largest = found[line]
        bar = -np.inf
        count = 0
        for place in range(len(entries)):
            if entries[place] > bar:
                count = min(count + 1, len(largest))
                rank = count - 1
                while rank and entries[largest[rank - 1]] < entries[place]:
                    largest[rank] = largest[rank - 1]
                    rank -= 1
                largest[rank] = place
                if count == len(largest):
                    bar = entries[largest[-1]]


class _MixedColumn:
    """One column of the real rows, ready to be mixed."""

    def __init__(self, column: pd.Series) -> None:
        self._column = column
        typed = column.infer_objects()
        is_numeric = types.is_any_real_numeric_dtype(typed)
        self._numbers = typed.to_numpy(dtype=float, na_value=np.nan) if is_numeric else np.empty(0)
        self._known = np.unique(self._numbers[~np.isnan(self._numbers)])

    def mixed(self, first: Ints, second: Ints, rng: np.random.Generator) -> pd.Series:
        """Return a value for each pair of rows."""
        donors = np.where(rng.random(len(first)) < _SWAP_CHANCE, second, first)
        known = self._known
        if len(known) <= _CONTINUOUS:
            return pd.Series(self._column.array.take(donors), dtype=self._column.dtype)
        gaps = np.nan_to_num(self._numbers[first] - self._numbers[second])
        moved = self._numbers[donors] + _JITTER * gaps * rng.standard_normal(len(first))
        moved = np.clip(moved, known[0], known[-1])
        if types.is_integer_dtype(self._column):  # these may be codes, so only values that occur will do
            nearest = np.searchsorted((known[1:] + known[:-1]) / 2, moved)
            moved = np.where(np.isnan(moved), np.nan, known[nearest])
        return pd.Series(moved).astype(self._column.dtype)


def _commonest(positions: Floats) -> Ints:
    counts = np.bincount(positions[~np.isnan(positions)].astype(int))
    return np.sort(np.argsort(-counts, kind="stable")[:_LEVELS])


def _no_surplus_copies(mixed: pd.Series, known: pd.Series) -> Bools:
    """Return the mixed rows to keep, so that they repeat a training row no more often than the training rows do.

    That is Good and Turing's estimate of how often an unseen row will. Discrete attributes mix into far more
    copies, which would reward a classifier for memorising.
    """
    is_copy, repeated = mixed.isin(known).to_numpy(), known.duplicated(keep=False).mean()
    return ~is_copy | (np.cumsum(is_copy) * (1 - repeated) <= np.count_nonzero(~is_copy) * repeated)
