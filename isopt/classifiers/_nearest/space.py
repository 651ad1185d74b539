"""The keys between a table's rows and some queries, by whichever way is quickest for the table."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from isopt.classifiers._lanes import TILE, tiled
from isopt.classifiers._nearest import heom, products
from isopt.classifiers._nearest.heom import Metric
from isopt.classifiers._nearest.sorting import sort_lines
from isopt.core import Array, Floats, Ints

_WIDE = 32  # attributes from which matrix products are quicker
_KEYS_AT_ONCE = 2**18  # they stay in the processor's cache
_PRODUCTS_AT_ONCE = 2**22
_QUERIES_AT_ONCE = 1024


class Space:
    """`left_out` names, per query, a row that may not be its neighbour, or -1."""

    def __init__(self, metric: Metric, values: Floats, queries: Floats, left_out: Array | None = None) -> None:
        self.metric = metric
        self.values = values
        self.queries = queries
        self.n_rows = len(values)
        self.n_queries = len(queries)
        self.left_out = heom.tiled_left_out(left_out, len(queries))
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
        """Rows x queries, and padding to whole tiles."""
        rows = rows.astype(np.int32)
        if self._is_wide:
            return products.row_keys(self.metric.units, self._row_points, rows, self._query_points, self.left_out)
        return heom.row_keys(self.metric, self.values, rows, self._tiles, self.left_out)

    def least_keys(self, rows: Ints, k: int, queries: Ints | None = None) -> Floats:
        """Queries x k: the least keys of these rows, rising. By default for all queries."""
        rows = rows.astype(np.int32)
        queries = np.arange(self.n_queries) if queries is None else queries
        least = np.empty((len(queries), k))
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            part = slice(first, first + _QUERIES_AT_ONCE)
            points = self.queries[queries[part]]
            left_out = heom.tiled_left_out(self.left_out[queries[part]], len(points))
            if self._is_wide:
                rough = self._points(points, np.float32)
                least[part] = products.nearest_keys(self.metric.units, self._rough_rows, rows, rough, left_out, k)
            else:
                nearest = heom.nearest_keys(self.metric, self.values, rows, tiled(points), left_out, k)
                least[part] = heom.untiled(nearest, len(points))
        return least

    def sorted_keys(self, count: int) -> Iterator[tuple[int, Floats]]:
        """Per block of queries: where it starts, and lines of keys that begin with the least `count`."""
        for first, keys in self._lines_by_products() if self._is_wide else self._lines_by_tiles():
            sort_lines(keys, count)
            yield first, keys

    def _lines_by_tiles(self) -> Iterator[tuple[int, Floats]]:
        tiles = tiled(self.values)
        block = max(_KEYS_AT_ONCE // self.n_rows, 1)
        for first in range(0, self.n_queries, block):
            part = slice(first, first + block)
            yield first, heom.all_keys(self.metric, tiles, self.n_rows, self.queries[part], self.left_out[part])

    def _lines_by_products(self) -> Iterator[tuple[int, Floats]]:
        rows = np.arange(self.n_rows, dtype=np.int32)
        block = max(_PRODUCTS_AT_ONCE // self.n_rows // TILE, 1) * TILE
        for first in range(0, self.n_queries, block):
            part = slice(first, first + block)
            points = self._points(self.queries[part])
            keys = products.row_keys(self.metric.units, self._row_points, rows, points, self.left_out[part])
            yield first, np.ascontiguousarray(keys[:, : len(points.values)].T)

    def _points(self, values: Floats, precision: type = np.float64) -> products.Points:
        return products.points_of(values, self._centre, self.metric.units, precision)

    @cached_property
    def _centre(self) -> Floats:
        return np.median(self.values[:: self.n_rows // 100 + 1], axis=0)

    @cached_property
    def _row_points(self) -> products.Points:
        return self._points(self.values)

    @cached_property
    def _rough_rows(self) -> products.Points:
        return self._points(self.values, np.float32)

    @cached_property
    def _query_points(self) -> products.Points:
        return self._points(self.queries)

    @cached_property
    def _tiles(self) -> Floats:
        return tiled(self.queries)
