"""What isopt's SIMD vectors buy: its loops beside the same loops in plain Numba, alone and in a whole selection.

The plain loops keep the tiled layout and may reorder sums, so that Numba's own vectoriser has its best chance. They
serve complete numeric tables only, and so do less than isopt's.
"""

import timeit
from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import pandas as pd
from numba import njit
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks.records import markdown, publish
from isopt import ColumnGenerationSelector
from isopt.classifiers import simd
from isopt.classifiers.nearest import MAX_ROWS, ZERO, Heom, _space, heom_of
from isopt.classifiers.simd import TILE
from isopt.core import Floats, Ints

plain = njit(nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})


@plain
def tile_keys(metric: Heom, values: Floats, row: int, tiles: Floats, tile: int, left_out: Floats, keys: Floats) -> None:
    for i in range(TILE):
        keys[i] = ZERO
    for j in range(values.shape[1]):
        value, unit = values[row, j], metric.units[j]
        for i in range(TILE):
            keys[i] += ((tiles[tile, j, i] - value) * unit) ** 2
    for i in range(TILE):
        bits = (np.float64(keys[i]).view(np.int64) + MAX_ROWS // 2) & -MAX_ROWS | row
        keys[i] = np.inf if left_out[np.uint64(tile * TILE + i)] == row else np.int64(bits).view(np.float64)


@plain
def row_keys(metric: Heom, values: Floats, rows: Ints, tiles: Floats, left_out: Floats, keys: Floats) -> None:
    found = np.empty(TILE)
    for tile in range(len(tiles)):
        for line in range(len(rows)):
            tile_keys(metric, values, rows[line], tiles, tile, left_out, found)
            for i in range(TILE):
                keys[line, np.uint64(tile * TILE + i)] = found[i]


@plain
def nearest_keys(metric: Heom, values: Floats, rows: Ints, tiles: Floats, left_out: Floats, nearest: Floats) -> None:
    keys = np.empty(TILE)
    nearest[:] = np.inf
    for tile in range(len(tiles)):
        for row in rows:
            tile_keys(metric, values, row, tiles, tile, left_out, keys)
            for rank in range(nearest.shape[1]):
                for i in range(TILE):
                    held = nearest[tile, rank, i]
                    nearest[tile, rank, i], keys[i] = min(held, keys[i]), max(held, keys[i])


@plain
def softmax(scores: Floats) -> Floats:
    odds, top, total = np.empty_like(scores), scores[0].copy(), np.zeros(scores.shape[1])
    for line in scores:
        for i in range(len(top)):
            top[i] = max(top[i], line[i])
    for label in range(len(scores)):
        for i in range(len(top)):
            odds[label, i] = np.exp(scores[label, i] - top[i])
            total[i] += odds[label, i]
    return (odds / total).T


def slowdown(ours: Callable[[], object], theirs: Callable[[], object], repeat: int) -> float:
    """Check that both give the same answer, and return the ratio of their least times, which are taken in turns."""
    np.testing.assert_allclose(theirs(), ours(), rtol=1e-7)
    seconds = np.min([[timeit.timeit(job, number=1) for job in (ours, theirs)] for _ in range(repeat)], axis=0)
    return seconds[1] / seconds[0]


def main() -> None:
    X, y = make_classification(5_000, 20, n_informative=10, n_classes=4, random_state=0)
    rows = np.arange(200, dtype=np.int32)
    pairs = heom_of(X, X, np.zeros(20, int)), X, rows, simd.tiled(X), np.full(simd.padded(len(X), TILE), -1.0)
    scores = np.ascontiguousarray(X[:, :4].T)

    def select() -> Ints:
        return ColumnGenerationSelector("knn", guard=False, random_state=0).fit(X, y).sample_indices_

    def select_plainly() -> Ints:
        with patch.multiple(_space, write_row_keys=row_keys, write_nearest_keys=nearest_keys):
            return select()

    def writing_slowdown(ours: Callable[..., None], theirs: Callable[..., None], shape: tuple[int, ...]) -> float:
        first, second = np.empty((2, *shape))
        return slowdown(lambda: ours(*pairs, first) or first, lambda: theirs(*pairs, second) or second, 50)

    n_tiles = len(pairs[3])
    ratios = {
        "distances from 200 rows": writing_slowdown(_space.write_row_keys, row_keys, (len(rows), n_tiles * TILE)),
        "the 3 nearest of 200 rows": writing_slowdown(_space.write_nearest_keys, nearest_keys, (n_tiles, 3, TILE)),
        "softmax of 4 classes": slowdown(lambda: simd.probabilities_of(scores), lambda: softmax(scores), 200),
        "a kNN selection without the guard, with the first two replaced": slowdown(select, select_plainly, 7),
    }
    table = pd.Series(ratios, name="plain Numba's time / isopt's").rename_axis("task").to_frame()
    method = "\nThe table has 5,000 made-up rows of 20 numbers. Each ratio is of the least times, on one thread."
    publish("simd", "# SIMD vectors", f"`python -m benchmarks.simd`. {__doc__}{method}", markdown(table, 2))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
