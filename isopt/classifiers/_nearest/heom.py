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

from isopt._compiled import compiled
from isopt._errors import IsoptError
from isopt._types import Floats, Ints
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

MAX_ROWS = 2**24  # positions that fit in a key
_LANE_NUMBERS = np.arange(TILE, dtype=np.uint64)
ZERO = 2.0**-1000  # stands for a distance of 0, whose keys would be subnormal numbers
_FARTHEST = 2.0**1000
_COMPLETE, _INCOMPLETE, _NOMINAL = range(3)


class Metric(NamedTuple):
    units: Floats  # 1 / range, or 0 for a constant
    kinds: Ints


def ranges(values: Floats, n_levels: Ints) -> Floats:
    """Each numeric attribute's range, which is 0 when no value is known, and 1 for a nominal attribute."""
    with np.errstate(over="ignore"):
        spans = np.fmax.reduce(values, axis=0) - np.fmin.reduce(values, axis=0)
    return np.where(n_levels > 0, 1.0, np.nan_to_num(spans))


def heom(values: Floats, queries: Floats, n_levels: Ints, scales: ArrayLike | None = None) -> Metric:
    """The metric between these training rows and queries. `scales` defaults to the rows' ranges."""
    if len(values) > MAX_ROWS:
        raise IsoptError(f"Nearest neighbours are limited to {MAX_ROWS:,} training rows: use a sample.")
    spans = ranges(values, n_levels) if scales is None else np.asarray(scales, dtype=float)
    units = np.divide(1.0, spans, out=np.zeros(len(spans)), where=spans > 1e-300)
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
    rows, k = np.arange(len(values), dtype=np.int32), int(min(k, len(values)))
    keys = nearest_keys(
        metric, np.ascontiguousarray(values), rows, tiled(queries), tiled_left_out(left_out, len(queries)), k
    )
    keys = keys.transpose(0, 2, 1).reshape(-1, k)[: len(queries)]
    squares = (keys.view(np.int64) & -MAX_ROWS).view(float)
    return positions(keys), np.sqrt(squares - ZERO)


def positions(keys: Floats) -> Ints:
    """The row of each key, or -1."""
    rows = keys.view(np.int64).astype(np.int32) & (MAX_ROWS - 1)
    rows[np.isinf(keys)] = -1
    return rows


def tiled_left_out(left_out: Ints | None, n_queries: int) -> Floats:
    """Each query's forbidden row or -1, padded to whole tiles."""
    rows = np.full(-(-n_queries // TILE) * TILE, -1.0)
    if left_out is not None:
        rows[:n_queries] = left_out
    return rows


@compiled
def tile_keys(metric: Metric, points: Floats, point: int, tiles: Floats, tile: int, rows: Vector) -> Vector:
    """The keys of the distances between one point and a tile of others, marked with `rows`."""
    units, kinds = metric
    total = fill(ZERO, TILE)
    for j in range(len(units)):
        others, value = load(tiles, (tile, j, 0), TILE), points[np.uint64(point), j]
        if kinds[j] == _COMPLETE:
            gap = (others - value) * units[j]
            total = multiply_add(gap, gap, total)
        elif kinds[j] == _INCOMPLETE:
            gap = or_else((others - value) * units[j], 1.0)
            total = multiply_add(gap, gap, total)
        else:
            total += where(others == value, 0.0, fill(1.0, TILE))
    return reinterpret((reinterpret(lesser(total, _FARTHEST)) + MAX_ROWS // 2) & -MAX_ROWS | rows)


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
