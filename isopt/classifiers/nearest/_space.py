"""The keys between a table's rows and some queries, by plain sums or, for a wide table, by matrix products.

The identity |a - b|^2 = |a|^2 + |b|^2 - 2 a.b is quick, but its rounding error depends on the batch. The error has a
bound, so a product can prove that a row is too far to matter, or that its key is the one that `tile_keys` gives. The
few other pairs are summed attribute by attribute. So the products change the time and never the answer.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isopt.classifiers.nearest._distances import (
    ZERO,
    Heom,
    all_keys,
    key_of,
    tiled_left_out,
    untiled,
    write_nearest_keys,
    write_row_keys,
)
from isopt.classifiers.simd import (
    TILE,
    Vector,
    any_of,
    fill,
    greater,
    least_of,
    load,
    multiply_add,
    or_else,
    store,
    tiled,
    where,
)
from isopt.core import Array, Floats, Ints, compiled, in_place, inlined

_WIDE = 32  # attributes from which matrix products are quicker
_KEYS_AT_ONCE = 2**18  # they stay in the processor's cache
_PRODUCTS_AT_ONCE = 2**22
_QUERIES_AT_ONCE = 1024

_LARGEST_NORM = 1e30  # no product overflows below it, in single precision either
_UNDERFLOW = 1e-30
_ROWS_AT_ONCE = 1024


class KeySpace:
    """Gives the keys between rows and queries. `left_out` names each query's row that is no neighbour of it, or -1."""

    def __init__(self, metric: Heom, values: Floats, queries: Floats, left_out: Array | None = None) -> None:
        self.metric = metric
        self.values = values
        self.queries = queries
        self.n_rows = len(values)
        self.n_queries = len(queries)
        self.left_out = tiled_left_out(left_out, len(queries))
        self._is_wide = metric.is_plain and values.shape[1] >= _WIDE

    @property
    def rows_at_once(self) -> int:
        """A good number of rows to ask `keys` for."""
        return max((_PRODUCTS_AT_ONCE if self._is_wide else _KEYS_AT_ONCE) // max(self.n_queries, 1), 8)

    @property
    def key_cost(self) -> float:
        """Roughly the nanoseconds that one key takes."""
        return 0.5 + self.values.shape[1] * (0.025 if self._is_wide else 0.1)

    def keys(self, rows: Ints) -> Floats:
        """Return the keys as rows x queries, padded to whole tiles."""
        rows = rows.astype(np.int32)
        if self._is_wide:
            return row_keys_by_products(self.metric.units, self._row_points, rows, self._query_points, self.left_out)
        keys = np.empty((len(rows), len(self.left_out)))
        write_row_keys(self.metric, self.values, rows, self._tiles, self.left_out, keys)
        return keys

    def least_keys(self, rows: Ints, k: int, queries: Ints | None = None) -> Floats:
        """Return each query's k least keys among these rows, in rising order. The queries default to all."""
        rows = rows.astype(np.int32)
        queries = np.arange(self.n_queries) if queries is None else queries
        least = np.empty((len(queries), k))
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            part = slice(first, first + _QUERIES_AT_ONCE)
            points = self.queries[queries[part]]
            left_out = tiled_left_out(self.left_out[queries[part]], len(points))
            if self._is_wide:
                rough = self._points(points, np.float32)
                least[part] = nearest_keys_by_products(self.metric.units, self._rough_rows, rows, rough, left_out, k)
            else:
                nearest = np.empty((len(left_out) // TILE, k, TILE))
                write_nearest_keys(self.metric, self.values, rows, tiled(points), left_out, nearest)
                least[part] = untiled(nearest, len(points))
        return least

    def sorted_keys(self, count: int) -> Iterator[tuple[int, Floats]]:
        """Yield, for each block of queries, its start and lines of keys that begin with the least `count`."""
        for first, keys in self._lines_by_products() if self._is_wide else self._lines_by_tiles():
            if count < self.n_rows:
                keys.partition(count - 1)
                keys[:, :count].sort()
            else:
                keys.sort()
            yield first, keys

    def _lines_by_tiles(self) -> Iterator[tuple[int, Floats]]:
        tiles = tiled(self.values)
        block = max(_KEYS_AT_ONCE // self.n_rows, 1)
        for first in range(0, self.n_queries, block):
            part = slice(first, first + block)
            yield first, all_keys(self.metric, tiles, self.n_rows, self.queries[part], self.left_out[part])

    def _lines_by_products(self) -> Iterator[tuple[int, Floats]]:
        rows = np.arange(self.n_rows, dtype=np.int32)
        block = max(_PRODUCTS_AT_ONCE // self.n_rows // TILE, 1) * TILE
        for first in range(0, self.n_queries, block):
            part = slice(first, first + block)
            points = self._points(self.queries[part])
            keys = row_keys_by_products(self.metric.units, self._row_points, rows, points, self.left_out[part])
            yield first, np.ascontiguousarray(keys[:, : len(points.values)].T)

    def _points(self, values: Floats, precision: type = np.float64) -> CentredPoints:
        return points_of(values, self._centre, self.metric.units, precision)

    @cached_property
    def _centre(self) -> Floats:
        return np.median(self.values[:: self.n_rows // 100 + 1], axis=0)

    @cached_property
    def _row_points(self) -> CentredPoints:
        return self._points(self.values)

    @cached_property
    def _rough_rows(self) -> CentredPoints:
        return self._points(self.values, np.float32)

    @cached_property
    def _query_points(self) -> CentredPoints:
        return self._points(self.queries)

    @cached_property
    def _tiles(self) -> Floats:
        return tiled(self.queries)


class CentredPoints(NamedTuple):
    """Rows that are ready for matrix products."""

    values: Floats
    centred: Floats  # in the metric's units, padded with zeros to whole tiles
    norms: Floats  # squared, or NaN where products cannot be trusted
    tolerance: float  # the error of a squared distance, as a share of the two norms


@compiled
def points_of(values: Floats, centre: Floats, units: Floats, precision: type) -> CentredPoints:
    """Centre and scale rows. Centring keeps the norms small, and with them the rounding error."""
    centred: Floats = np.zeros((-(-len(values) // TILE) * TILE, values.shape[1]), precision)
    norms: Floats = np.zeros(len(centred), precision)
    for row in range(len(values)):
        for j in range(values.shape[1]):
            centred[row, j] = (values[row, j] - centre[j]) * units[j]
        norm = np.dot(centred[row], centred[row])
        norms[row] = norm if norm < _LARGEST_NORM else np.nan
    return CentredPoints(values, centred, norms, 2.0 * (len(units) + 8) * float(np.finfo(centred.dtype).eps))


def row_keys_by_products(
    units: Floats, table: CentredPoints, rows: Ints, queries: CentredPoints, left_out: Floats
) -> Floats:
    """Return what `write_row_keys` writes, from points in double precision."""
    keys = _products(table, rows, queries)
    _turn_into_keys(keys, units, table, rows, queries, left_out)
    return keys


def nearest_keys_by_products(
    units: Floats, table: CentredPoints, rows: Ints, queries: CentredPoints, left_out: Floats, k: int
) -> Floats:
    """Return each query's k least keys in rising order, from points in single precision."""
    nearest = np.full((len(queries.values), k), np.inf)
    reach = np.full(len(queries.centred), np.inf, np.float32)  # a little past each query's k-th key
    reach[len(nearest) :] = -np.inf
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[first : first + _ROWS_AT_ONCE]
        _keep_least(_products(table, block, queries), units, table, block, queries, left_out, reach, nearest)
    return nearest


def _products(table: CentredPoints, rows: Ints, queries: CentredPoints) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return table.centred[rows] @ queries.centred.T


@compiled
def _keep_least(
    products: Floats,
    units: Floats,
    table: CentredPoints,
    rows: Ints,
    queries: CentredPoints,
    left_out: Floats,
    reach: Floats,
    nearest: Floats,
) -> None:
    """Insert into `nearest` the exact key of each pair that the products cannot rule out."""
    at_least = np.empty(TILE, np.float32)
    for line, row in enumerate(rows):
        for first in range(0, len(reach), TILE):
            norms = load(queries.norms, first, TILE) + table.norms[row]
            low = or_else(norms * (1 - table.tolerance) - 2.0 * load(products, (line, first), TILE), 0.0)
            if not any_of(low < load(reach, first, TILE)):
                continue
            store(at_least, 0, low)
            for query in range(first, first + TILE):
                if at_least[query - first] < reach[query] and left_out[query] != row:
                    sinking = least_of(_key(units, table.values, row, queries.values, query))
                    for rank in range(nearest.shape[1]):
                        held = nearest[query, rank]
                        nearest[query, rank] = min(held, sinking)
                        sinking = max(held, sinking)
                    reach[query] = nearest[query, -1] * (1 + table.tolerance) + _UNDERFLOW


@in_place
def _turn_into_keys(
    keys: Floats, units: Floats, table: CentredPoints, rows: Ints, queries: CentredPoints, left_out: Floats
) -> None:
    """Replace products by keys in place. A pair whose key the error bound leaves open is summed exactly."""
    for line, row in enumerate(rows):
        mark = fill(np.uint64(row), TILE)
        for first in range(0, keys.shape[1], TILE):
            norms = load(queries.norms, first, TILE) + table.norms[row]
            square = norms - 2.0 * load(keys, (line, first), TILE)
            error = norms * table.tolerance + 2 * ZERO
            low = key_of(greater(square - error, ZERO), mark)  # NaN makes the interval all numbers
            found = where(low == key_of(square + error, mark), low, 0.0)
            found = where(load(left_out, first, TILE) == row, np.inf, found)
            store(keys, (line, first), found)
            if any_of(found == 0.0):
                for query in range(first, min(first + TILE, len(queries.values))):
                    if keys[line, query] == 0.0:
                        store(keys, (line, query), _key(units, table.values, row, queries.values, query))


@inlined
def _key(units: Floats, values: Floats, row: int, queries: Floats, query: int) -> Vector:
    """Return the key of one pair as a vector of one element, by the very steps of `tile_keys`."""
    total = fill(ZERO, 1)
    for j in range(len(units)):
        gap = fill((queries[query, j] - values[row, j]) * units[j], 1)
        total = multiply_add(gap, gap, total)
    return key_of(total, fill(np.uint64(row), 1))
