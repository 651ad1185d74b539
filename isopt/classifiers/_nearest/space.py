"""The keys between a table's rows and some queries, by whichever way is quickest for the table."""

from collections.abc import Iterator

import numpy as np

from isopt._types import Floats, Ints
from isopt.classifiers._lanes import tiled
from isopt.classifiers._nearest import heom
from isopt.classifiers._nearest.heom import Metric

_KEYS_AT_ONCE = 2**18


class Space:
    """`left_out` names, per query, a row that may not be its neighbour, or -1."""

    def __init__(self, metric: Metric, values: Floats, queries: Floats, left_out: Ints | None = None) -> None:
        self.metric = metric
        self.values = np.ascontiguousarray(values)
        self.queries = np.ascontiguousarray(queries)
        self.n_rows = len(values)
        self.n_queries = len(queries)
        self.left_out = np.full(len(queries), -1.0) if left_out is None else left_out.astype(float)

    def least_keys(self, rows: Ints, k: int, queries: Ints | slice = slice(None)) -> Floats:
        """Queries x k: the least keys of these rows, rising."""
        points = self.queries[queries]
        left_out = heom.tiled_left_out(self.left_out[queries], len(points))
        keys = heom.nearest_keys(self.metric, self.values, rows.astype(np.int32), tiled(points), left_out, k)
        return keys.transpose(0, 2, 1).reshape(-1, k)[: len(points)]

    def sorted_keys(self, count: int) -> Iterator[tuple[int, Floats]]:
        """Per block of queries: where it starts, and lines of keys that begin with the least `count`."""
        tiles = tiled(self.values)
        block = max(_KEYS_AT_ONCE // self.n_rows, 1)
        for first in range(0, self.n_queries, block):
            part = slice(first, first + block)
            keys = heom.all_keys(self.metric, tiles, self.n_rows, self.queries[part], self.left_out[part])
            if count < self.n_rows:
                keys.partition(count)
            keys[:, : count if count < self.n_rows else None].sort()
            yield first, keys
