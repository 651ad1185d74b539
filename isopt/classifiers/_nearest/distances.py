"""The distances that nearest neighbours offer. Each is HEOM's sum, over suitably prepared rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from isopt.classifiers._lanes import TILE, store, tiled
from isopt.classifiers._nearest.heom import ZERO, Metric, heom, inverses, ranges, tile_squares
from isopt.core import Floats, Ints, IsoptError, compiled, unknown_choice


@dataclass(frozen=True)
class Distance:
    name: str
    by_range: bool = False  # whether a number is divided by its attribute's range; only then may it be missing
    skips_missing: bool = False
    by_angle: bool = False

    def default_scales(self, values: Floats, n_levels: Ints) -> Floats:
        return ranges(values, n_levels) if self.by_range else np.ones(len(n_levels))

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
    ) -> tuple[Metric, Floats, Floats]:
        """The metric, and the rows and queries between which it gives this distance's order."""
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
        metric = heom(values, queries, n_levels, scales)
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
    """Queries x rows, at full precision. The queries default to the rows, and `names` serve in messages.

    Under HEOM a row with a missing value is not at distance 0 from itself, nor is a row of zeros under the cosine.
    """
    measure = distance_named(distance)
    measure.check(values, n_levels, names)
    metric, values, queries = measure.prepare(values, values if queries is None else queries, n_levels, scales)
    return measure.from_squares(_all_squares(metric, tiled(values), len(values), queries))


@compiled
def _directions(values: Floats, units: Floats, axis_of_zeros: int) -> Floats:
    """Rows of length 1, between which the squared distance is twice the cosine distance.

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
def _all_squares(metric: Metric, tiles: Floats, n_rows: int, queries: Floats) -> Floats:
    squares = np.empty((len(queries), n_rows))
    found = np.empty(TILE)
    for tile in range(len(tiles)):
        for query in range(len(queries)):
            store(found, 0, tile_squares(metric, queries, query, tiles, tile) - ZERO)
            for lane in range(min(TILE, n_rows - tile * TILE)):
                squares[query, tile * TILE + lane] = found[lane]
    return squares
