"""Keys by matrix products, for wide tables of known numbers.

|a - b|^2 = |a|^2 + |b|^2 - 2 a.b is quick, but its rounding error depends on the batch. The error has a bound, and
wherever all of that interval rounds to one key, it is the key that `heom.tile_keys` gives. The few other pairs, such
as a row and its copy, are summed attribute by attribute. So the products change the time and never the answer.
"""

from typing import NamedTuple

import numpy as np

from isopt._compiled import compiled
from isopt._types import Floats, Ints
from isopt.classifiers._lanes import TILE, any_of, fill, greater, lesser, load, multiply_add, store, where
from isopt.classifiers._nearest.heom import ZERO, key_of

_EPSILON = 2.0**-52


class Points(NamedTuple):
    values: Floats
    centred: Floats  # in the metric's units, padded with zeros to whole tiles
    norms: Floats  # squared


@compiled
def points_of(values: Floats, centre: Floats, units: Floats) -> Points:
    """Centring keeps the norms, and with them the error, small."""
    centred = np.zeros((-(-len(values) // TILE) * TILE, values.shape[1]))
    norms = np.zeros(len(centred))
    for row in range(len(values)):
        for j in range(values.shape[1]):
            centred[row, j] = (values[row, j] - centre[j]) * units[j]
        norms[row] = np.dot(centred[row], centred[row])
    return Points(values, centred, norms)


def row_keys(units: Floats, table: Points, rows: Ints, queries: Points, left_out: Floats) -> Floats:
    """As `heom.row_keys`."""
    with np.errstate(over="ignore", invalid="ignore"):
        keys = table.centred[rows] @ queries.centred.T
    _turn_into_keys(keys, units, table, rows, queries, left_out)
    return keys


@compiled
def keep_least(keys: Floats, nearest: Floats) -> None:
    """Merge lines of keys into `nearest`, which is laid out as by `heom.nearest_keys`."""
    k = nearest.shape[1]
    for line in range(len(keys)):
        for tile in range(len(nearest)):
            entering = load(keys, (line, tile * TILE), TILE)
            if any_of(entering < load(nearest, (tile, k - 1, 0), TILE)):
                for rank in range(k):
                    held = load(nearest, (tile, rank, 0), TILE)
                    store(nearest, (tile, rank, 0), lesser(held, entering))
                    entering = greater(held, entering)


@compiled
def _turn_into_keys(keys: Floats, units: Floats, table: Points, rows: Ints, queries: Points, left_out: Floats) -> None:
    tolerance = 2 * (len(units) + 8) * _EPSILON  # covers both ways of summing
    for line, row in enumerate(rows):
        mark = fill(np.uint64(row), TILE)
        for first in range(0, keys.shape[1], TILE):
            norms = load(queries.norms, first, TILE) + table.norms[row]
            square = norms - 2.0 * load(keys, (line, first), TILE)
            error = norms * tolerance + 2 * ZERO
            low = key_of(greater(square - error, ZERO), mark)  # an overflow makes the interval all numbers
            found = where(low == key_of(square + error, mark), low, 0.0)
            found = where(load(left_out, first, TILE) == row, np.inf, found)
            store(keys, (line, first), found)
            if any_of(found == 0.0):
                for query in range(first, min(first + TILE, len(queries.values))):
                    if keys[line, query] == 0.0:
                        total = fill(ZERO, 1)
                        for j in range(len(units)):
                            gap = fill((queries.values[query, j] - table.values[row, j]) * units[j], 1)
                            total = multiply_add(gap, gap, total)
                        store(keys, (line, query), key_of(total, fill(np.uint64(row), 1)))
