"""The distances between rows, and the nearest rows under them.

The squared HEOM distance sums, over the attributes, a numeric difference divided by the attribute's range and squared,
0 or 1 for nominal values, and 1 where either value is missing. Every other `Distance` is that sum over prepared rows.

A *key* is a squared distance rounded to about eight digits, with a row's position in the bits that this frees. Ordering
keys therefore orders rows by distance and then by position, and distances that differ only by rounding error (0.3 - 0.2
and 0.2 - 0.1) tie as they should. An infinite key stands for no row.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isopt.classifiers._rounding import is_constant
from isopt.classifiers.simd import (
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
from isopt.core import Array, Floats, Ints, IsoptError, allocation_free, compiled, in_place, inlined, unknown_choice

MAX_ROWS = 2**24  # positions that fit in a key
_TILE_OFFSETS = np.arange(TILE, dtype=np.uint64)
ZERO = 2.0**-1000  # stands for a distance of 0, whose keys would be subnormal numbers
_FARTHEST = 2.0**1000
_COMPLETE, _INCOMPLETE, _NOMINAL = range(3)


class Heom(NamedTuple):
    """How each attribute enters the sum, as the compiled loops take it."""

    units: Floats  # 1 / range, or 0 for a constant
    kinds: Ints
    skips_missing: bool = False  # whether a missing value costs the mean of the other attributes, and not 1

    @property
    def is_plain(self) -> bool:
        """Whether every cell is a known number."""
        return not self.kinds.any()


def attribute_ranges(values: Floats, n_levels: Ints) -> Floats:
    """Return each numeric attribute's range, which is 0 if it is constant or unknown, and 1 for a nominal attribute."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    with np.errstate(over="ignore"):
        spans = np.where(is_constant(low, high), 0.0, high - low)
    return np.where(n_levels > 0, 1.0, np.nan_to_num(spans))


def inverses(scales: Floats) -> Floats:
    """Return 1 / scale, or 0 for a constant."""
    return np.divide(1.0, scales, out=np.zeros(len(scales)), where=scales > 1e-300)


def heom_of(values: Floats, queries: Floats, n_levels: Ints, scales: ArrayLike | None = None) -> Heom:
    """Return the metric between these training rows and queries. `scales` defaults to the rows' ranges."""
    if len(values) > MAX_ROWS:
        raise IsoptError(f"Nearest neighbours are limited to {MAX_ROWS:,} training rows: use a sample.")
    spans = attribute_ranges(values, n_levels) if scales is None else np.asarray(scales, dtype=float)
    units = inverses(spans)
    incomplete = np.isnan(values).any(axis=0) | np.isnan(queries).any(axis=0)
    return Heom(units, np.where(n_levels > 0, _NOMINAL, np.where(incomplete, _INCOMPLETE, _COMPLETE)))


def untiled(keys: Floats, n_queries: int) -> Floats:
    """Regroup keys from tiles x k x TILE to queries x k."""
    return np.ascontiguousarray(keys.transpose(0, 2, 1).reshape(-1, keys.shape[1])[:n_queries])


def squares_of_keys(keys: Floats) -> Floats:
    """Return the squared distance of each key."""
    return (keys.view(np.int64) & -MAX_ROWS).view(float) - ZERO


def rows_of_keys(keys: Floats) -> Ints:
    """Return the row of each key, or -1."""
    rows = keys.view(np.int64).astype(np.int32) & (MAX_ROWS - 1)
    rows[np.isinf(keys)] = -1
    return rows


def tiled_left_out(left_out: Array | None, n_queries: int) -> Floats:
    """Return each query's forbidden row or -1, padded to whole tiles."""
    rows = np.full(-(-n_queries // TILE) * TILE, -1.0)
    if left_out is not None:
        rows[:n_queries] = left_out
    return rows


@inlined
def tile_squares(metric: Heom, points: Floats, point: int, tiles: Floats, tile: int) -> Vector:
    """Return the squared distances between one point and a tile of others, which are at least ZERO."""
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


@allocation_free
def key_of(square: Vector, rows: Vector) -> Vector:
    """Pack squared distances and the positions of their rows into keys."""
    return reinterpret((reinterpret(lesser(square, _FARTHEST)) + MAX_ROWS // 2) & -MAX_ROWS | rows)


@inlined
def tile_keys(metric: Heom, points: Floats, point: int, tiles: Floats, tile: int, rows: Vector) -> Vector:
    """Return the keys of the distances between one point and a tile of others, marked with `rows`."""
    return key_of(tile_squares(metric, points, point, tiles, tile), rows)


@in_place
def write_row_keys(metric: Heom, values: Floats, rows: Ints, tiles: Floats, left_out: Floats, keys: Floats) -> None:
    """Write the keys between each of `rows` and every tiled query."""
    for tile in range(len(tiles)):
        for line, row in enumerate(rows):
            found = tile_keys(metric, values, row, tiles, tile, fill(np.uint64(row), TILE))
            store(keys, (line, tile * TILE), where(load(left_out, tile * TILE, TILE) == row, np.inf, found))


@in_place
def write_nearest_keys(
    metric: Heom, values: Floats, rows: Ints, tiles: Floats, left_out: Floats, nearest: Floats
) -> None:
    """Write the k least keys between `rows` and each tiled query, rising, into tiles x k x TILE."""
    k = nearest.shape[1]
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


@compiled
def all_keys(metric: Heom, tiles: Floats, n_rows: int, queries: Floats, left_out: Floats) -> Floats:
    """Return the keys between each query and every tiled row, padded with infinite ones."""
    keys = np.empty((len(queries), len(tiles) * TILE))
    for tile in range(len(tiles)):
        rows = load(_TILE_OFFSETS, 0, TILE) + tile * TILE
        for query in range(len(queries)):
            store(keys, (query, tile * TILE), tile_keys(metric, queries, query, tiles, tile, rows))
    for query in range(len(queries)):
        for row in range(n_rows, keys.shape[1]):
            keys[query, row] = np.inf
        if left_out[query] >= 0:
            keys[query, int(left_out[query])] = np.inf
    return keys


@dataclass(frozen=True)
class Distance:
    """One of the distances that users choose by name."""

    name: str
    by_range: bool = False  # whether a number is divided by its attribute's range; only then may it be missing
    skips_missing: bool = False
    by_angle: bool = False

    def default_scales(self, values: Floats, n_levels: Ints) -> Floats:
        return attribute_ranges(values, n_levels) if self.by_range else np.ones(len(n_levels))

    def check(self, values: Floats, n_levels: Ints, names: Sequence[str] | None = None) -> None:
        """Refuse a table that this distance cannot measure."""
        if self.by_range:
            return
        names = names or [f"x{j}" for j in range(len(n_levels))]
        if self.by_angle and n_levels.any():
            raise IsoptError(
                f"Column {names[int(n_levels.argmax())]!r} is nominal, and the cosine distance needs numbers: "
                "drop or encode it, or use distance='heom'."
            )
        if (incomplete := np.isnan(values).any(axis=0) & (n_levels == 0)).any():
            raise IsoptError(
                f"Column {names[incomplete.argmax()]!r} has a missing value (NaN), which the {self.name} distance "
                "cannot measure: fill it in, or use distance='nan-heom'."
            )

    def prepare(
        self, values: Floats, queries: Floats, n_levels: Ints, scales: ArrayLike | None = None
    ) -> tuple[Heom, Floats, Floats]:
        """Return the `Heom`, rows and queries whose sums put the neighbours in this distance's order."""
        values = np.ascontiguousarray(values, dtype=float)
        queries = np.ascontiguousarray(queries, dtype=float)
        self.check(values, n_levels)
        self.check(queries, n_levels)
        scales = self.default_scales(values, n_levels) if scales is None else np.asarray(scales, dtype=float)
        if self.by_angle:
            units = inverses(scales)
            values = _directions(values, units, len(units))
            queries = _directions(queries, units, len(units) + 1)
            n_levels = np.zeros(values.shape[1], np.int64)
            scales = np.ones(values.shape[1])
        metric = heom_of(values, queries, n_levels, scales)
        return metric._replace(skips_missing=self.skips_missing), values, queries

    def from_squares(self, squares: Floats) -> Floats:
        """Turn the metric's sums into this distance, in place."""
        return np.divide(squares, 2, out=squares) if self.by_angle else np.sqrt(squares, out=squares)


DISTANCES: dict[str, Distance] = {
    distance.name: distance
    for distance in (
        Distance("heom", by_range=True),
        Distance("nan-heom", by_range=True, skips_missing=True),
        Distance("euclidean"),
        Distance("cosine", by_angle=True),
    )
}


def distance_named(name: object) -> Distance:
    if not isinstance(name, str) or name not in DISTANCES:
        raise unknown_choice("distance", name, DISTANCES)
    return DISTANCES[name]


def distance_matrix(
    values: Floats,
    n_levels: Ints,
    distance: str = "heom",
    *,
    queries: Floats | None = None,
    scales: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> Floats:
    """Return queries x rows at full precision. The queries default to the rows; `names` serve in messages.

    Under HEOM a row with a missing value is not at distance 0 from itself, nor is a row of zeros under the cosine.
    """
    measure = distance_named(distance)
    measure.check(values, n_levels, names)
    metric, values, queries = measure.prepare(values, values if queries is None else queries, n_levels, scales)
    return measure.from_squares(_all_squares(metric, tiled(values), len(values), queries))


@compiled
def _directions(values: Floats, units: Floats, axis_of_zeros: int) -> Floats:
    """Return rows of length 1, between which the squared distance is twice the cosine distance.

    There are two more axes, so that a training row of zeros and a query of zeros stand at right angles to all rows.
    """
    directions = np.zeros((len(values), len(units) + 2))
    for row in range(len(values)):
        largest = 0.0
        for j in range(len(units)):
            largest = max(largest, abs(values[row, j] * units[j]))
        if largest == 0:
            directions[row, axis_of_zeros] = 1.0
            continue
        square = 0.0
        for j in range(len(units)):
            directions[row, j] = values[row, j] * units[j] / largest  # so that no square overflows
            square += directions[row, j] ** 2
        for j in range(len(units)):
            directions[row, j] /= np.sqrt(square)
    return directions


@compiled
def _all_squares(metric: Heom, tiles: Floats, n_rows: int, queries: Floats) -> Floats:
    squares = np.empty((len(queries), n_rows))
    found = np.empty(TILE)
    for tile in range(len(tiles)):
        for query in range(len(queries)):
            store(found, 0, tile_squares(metric, queries, query, tiles, tile) - ZERO)
            for element in range(min(TILE, n_rows - tile * TILE)):
                squares[query, tile * TILE + element] = found[element]
    return squares
