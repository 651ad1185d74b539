"""Keys by matrix products, for wide tables of known numbers.

|a - b|^2 = |a|^2 + |b|^2 - 2 a.b is quick, but its rounding error depends on the batch. The error has a bound, so a
product can prove that a row is too far to matter, or that its key is the one that `heom.tile_keys` gives. The few
other pairs are summed attribute by attribute. So the products change the time and never the answer.
"""

from typing import NamedTuple

import numpy as np

from isopt.classifiers._lanes import (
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
    where,
)
from isopt.classifiers._nearest.heom import ZERO, key_of
from isopt.core import Floats, Ints, compiled, inlined

_LARGEST_NORM = 1e30  # no product overflows below it, in single precision either
_UNDERFLOW = 1e-30
_ROWS_AT_ONCE = 1024


class Points(NamedTuple):
    values: Floats
    centred: Floats  # in the metric's units, padded with zeros to whole tiles
    norms: Floats  # squared, or NaN where products cannot be trusted
    tolerance: float  # the error of a squared distance, as a share of the two norms


@compiled
def points_of(values: Floats, centre: Floats, units: Floats, precision: type) -> Points:
    """Centring keeps the norms, and with them the error, small."""
    centred: Floats = np.zeros((-(-len(values) // TILE) * TILE, values.shape[1]), precision)
    norms: Floats = np.zeros(len(centred), precision)
    for row in range(len(values)):
        for j in range(values.shape[1]):
            centred[row, j] = (values[row, j] - centre[j]) * units[j]
        norm = np.dot(centred[row], centred[row])
        norms[row] = norm if norm < _LARGEST_NORM else np.nan
    return Points(values, centred, norms, 2.0 * (len(units) + 8) * float(np.finfo(centred.dtype).eps))


def row_keys(units: Floats, table: Points, rows: Ints, queries: Points, left_out: Floats) -> Floats:
    """As `heom.row_keys`, from points in double precision."""
    keys = _products(table, rows, queries)
    _turn_into_keys(keys, units, table, rows, queries, left_out)
    return keys


def nearest_keys(units: Floats, table: Points, rows: Ints, queries: Points, left_out: Floats, k: int) -> Floats:
    """Queries x k least keys, rising, from points in single precision."""
    nearest = np.full((len(queries.values), k), np.inf)
    reach = np.full(len(queries.centred), np.inf, np.float32)  # a little past each query's k-th key
    reach[len(nearest) :] = -np.inf
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[first : first + _ROWS_AT_ONCE]
        _keep_least(_products(table, block, queries), units, table, block, queries, left_out, reach, nearest)
    return nearest


def _products(table: Points, rows: Ints, queries: Points) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return table.centred[rows] @ queries.centred.T


@compiled
def _keep_least(
    products: Floats,
    units: Floats,
    table: Points,
    rows: Ints,
    queries: Points,
    left_out: Floats,
    reach: Floats,
    nearest: Floats,
) -> None:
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


@compiled
def _turn_into_keys(keys: Floats, units: Floats, table: Points, rows: Ints, queries: Points, left_out: Floats) -> None:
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
    """One lane, by the very steps of `heom.tile_keys`."""
    total = fill(ZERO, 1)
    for j in range(len(units)):
        gap = fill((queries[query, j] - values[row, j]) * units[j], 1)
        total = multiply_add(gap, gap, total)
    return key_of(total, fill(np.uint64(row), 1))
