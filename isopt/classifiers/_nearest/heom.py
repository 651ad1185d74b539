"""HEOM distances, and the nearest rows under them.

The squared distance sums, over attributes, a numeric difference divided by the attribute's range and
squared, 0 or 1 for nominal values, and 1 where either value is missing.

A *key* is a squared distance rounded to about eight digits, with a row's position in the bits that this
frees. Ordering keys therefore orders rows by distance and then by position, and distances that differ only
by rounding error (0.3 - 0.2 and 0.2 - 0.1) tie as they should. An infinite key stands for no row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isopt.classifiers._lanes import (
    TILE,
    Vector,
    any_of,
    fill,
    greater,
    lesser,
    load,
    multiply_add,
    or_else,
    reinterpret,
    store,
    tiled,
    where,
)
from isopt.classifiers._rounding import is_constant
from isopt.core import Array, Floats, Ints, IsoptError, compiled, inlined

MAX_ROWS = 2**24  # positions that fit in a key
_LANE_NUMBERS = np.arange(TILE, dtype=np.uint64)
ZERO = 2.0**-1000  # stands for a distance of 0, whose keys would be subnormal numbers
_FARTHEST = 2.0**1000
_COMPLETE, _INCOMPLETE, _NOMINAL = range(3)


class Metric(NamedTuple):
    units: Floats  # 1 / range, or 0 for a constant
    kinds: Ints
    skips_missing: bool = False  # whether a missing value costs the mean of the other attributes, and not 1

    @property
    def is_plain(self) -> bool:
        """Whether every cell is a known number."""
        return not self.kinds.any()


def ranges(values: Floats, n_levels: Ints) -> Floats:
    """Each numeric attribute's range, which is 0 if it is constant or unknown, and 1 for a nominal attribute."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    with np.errstate(over="ignore"):
        spans = np.where(is_constant(low, high), 0.0, high - low)
    return np.where(n_levels > 0, 1.0, np.nan_to_num(spans))


def inverses(scales: Floats) -> Floats:
    """1 / scale, or 0 for a constant."""
    return np.divide(1.0, scales, out=np.zeros(len(scales)), where=scales > 1e-300)


def heom(values: Floats, queries: Floats, n_levels: Ints, scales: ArrayLike | None = None) -> Metric:
    """The metric between these training rows and queries. `scales` defaults to the rows' ranges."""
    if len(values) > MAX_ROWS:
        raise IsoptError(f"Nearest neighbours are limited to {MAX_ROWS:,} training rows: use a sample.")
    spans = ranges(values, n_levels) if scales is None else np.asarray(scales, dtype=float)
    units = inverses(spans)
    incomplete = np.isnan(values).any(axis=0) | np.isnan(queries).any(axis=0)
    return Metric(units, np.where(n_levels > 0, _NOMINAL, np.where(incomplete, _INCOMPLETE, _COMPLETE)))


def nearest_rows(
    values: Floats,
    queries: Floats,
    n_levels: Ints,
    k: int,
    *,
    scales: ArrayLike | None = None,
    left_out: Ints | None = None,
) -> tuple[Ints, Floats]:
    """The positions and distances of each query's k nearest training rows, nearest first.

    k is capped at the number of rows. `left_out` names, per query, a row that it may not have (or -1).
    Where that leaves too few rows, the position is -1 and the distance infinite.
    """
    metric = heom(values, queries, n_levels, scales)
    rows = np.arange(len(values), dtype=np.int32)
    k = int(min(k, len(values)))
    forbidden = tiled_left_out(left_out, len(queries))
    keys = untiled(nearest_keys(metric, np.ascontiguousarray(values), rows, tiled(queries), forbidden, k), len(queries))
    return positions(keys), np.sqrt(squares(keys))


def untiled(keys: Floats, n_queries: int) -> Floats:
    """From tiles x k x TILE to queries x k."""
    return np.ascontiguousarray(keys.transpose(0, 2, 1).reshape(-1, keys.shape[1])[:n_queries])


def squares(keys: Floats) -> Floats:
    """The squared distance of each key."""
    return (keys.view(np.int64) & -MAX_ROWS).view(float) - ZERO


def positions(keys: Floats) -> Ints:
    """The row of each key, or -1."""
    rows = keys.view(np.int64).astype(np.int32) & (MAX_ROWS - 1)
    rows[np.isinf(keys)] = -1
    return rows


def tiled_left_out(left_out: Array | None, n_queries: int) -> Floats:
    """Each query's forbidden row or -1, padded to whole tiles."""
    rows = np.full(-(-n_queries // TILE) * TILE, -1.0)
    if left_out is not None:
        rows[:n_queries] = left_out
    return rows


@inlined
def tile_squares(metric: Metric, points: Floats, point: int, tiles: Floats, tile: int) -> Vector:
    """The squared distances between one point and a tile of others, which are at least ZERO."""
    units, kinds, skips_missing = metric
    total = fill(ZERO, TILE)
    n_missing = fill(0.0, TILE)
    for j in range(len(units)):
        others = load(tiles, (tile, j, 0), TILE)
        value = points[np.uint64(point), j]
        if kinds[j] == _COMPLETE:
            gap = (others - value) * units[j]
        elif skips_missing:
            gap = others - value
            n_missing += or_else(gap * 0.0, 1.0)
            gap = or_else(gap * units[j] if kinds[j] == _INCOMPLETE else lesser(1.0, gap * gap), 0.0)
        elif kinds[j] == _INCOMPLETE:
            gap = or_else((others - value) * units[j], 1.0)
        else:
            gap = where(others == value, 0.0, fill(1.0, TILE))
        total = multiply_add(gap, gap, total)
    if skips_missing:
        n_attributes = float(len(units))
        total = where(n_missing < n_attributes, total * (n_attributes / (n_attributes - n_missing)), n_attributes)
    return total


@compiled
def key_of(square: Vector, rows: Vector) -> Vector:
    return reinterpret((reinterpret(lesser(square, _FARTHEST)) + MAX_ROWS // 2) & -MAX_ROWS | rows)


@inlined
def tile_keys(metric: Metric, points: Floats, point: int, tiles: Floats, tile: int, rows: Vector) -> Vector:
    """The keys of the distances between one point and a tile of others, marked with `rows`."""
    return key_of(tile_squares(metric, points, point, tiles, tile), rows)


@compiled
def row_keys(metric: Metric, values: Floats, rows: Ints, tiles: Floats, left_out: Floats) -> Floats:
    """The keys between each of `rows` and every tiled query."""
    keys = np.empty((len(rows), len(tiles) * TILE))
    for tile in range(len(tiles)):
        for line, row in enumerate(rows):
            found = tile_keys(metric, values, row, tiles, tile, fill(np.uint64(row), TILE))
            store(keys, (line, tile * TILE), where(load(left_out, tile * TILE, TILE) == row, np.inf, found))
    return keys


@compiled
def nearest_keys(metric: Metric, values: Floats, rows: Ints, tiles: Floats, left_out: Floats, k: int) -> Floats:
    """The k least keys between `rows` and each tiled query, rising, as tiles x k x TILE."""
    nearest = np.empty((len(tiles), k, TILE))
    for tile in range(len(tiles)):
        for rank in range(k):
            store(nearest, (tile, rank, 0), fill(np.inf, TILE))
        for row in rows:
            keys = tile_keys(metric, values, row, tiles, tile, fill(np.uint64(row), TILE))
            keys = where(load(left_out, tile * TILE, TILE) == row, np.inf, keys)
            if k > 3 and not any_of(keys < load(nearest, (tile, k - 1, 0), TILE)):
                continue
            for rank in range(k):  # an insertion without branches: the larger key sinks
                held = load(nearest, (tile, rank, 0), TILE)
                store(nearest, (tile, rank, 0), lesser(held, keys))
                keys = greater(held, keys)
    return nearest


@compiled
def all_keys(metric: Metric, tiles: Floats, n_rows: int, queries: Floats, left_out: Floats) -> Floats:
    """The keys between each query and every tiled row, padded with infinite ones."""
    keys = np.empty((len(queries), len(tiles) * TILE))
    for tile in range(len(tiles)):
        rows = load(_LANE_NUMBERS, 0, TILE) + tile * TILE
        for query in range(len(queries)):
            store(keys, (query, tile * TILE), tile_keys(metric, queries, query, tiles, tile, rows))
    for query in range(len(queries)):
        for row in range(n_rows, keys.shape[1]):
            keys[query, row] = np.inf
        if left_out[query] >= 0:
            keys[query, int(left_out[query])] = np.inf
    return keys
