"""For each row, all rows from the nearest to the farthest. Every exact formulation works on these lists."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from isopt.classifiers import distance_matrix, distance_named
from isopt.core import Array, Bools, Clock, Floats, Ints, IsoptError, compiled
from isopt.data import TrainingSet

MAX_ROWS = 10_000  # a pair of rows takes 10 bytes, so these take 1 GB
_BLOCK_CELLS = 1 << 20
_POSITION_BITS = 14  # the last bits of a distance, which give way to a row's position for the sort
_TIE_BITS = 24  # those that `KNearest` rounds off a squared distance


@dataclass(frozen=True, eq=False)
class Neighbours:
    """`order[i, place]` is a row, and `costs[i, place]` what row i pays if that is its nearest kept row."""

    order: Ints
    costs: Floats

    @classmethod
    def of(
        cls, data: TrainingSet, distance: str, clock: Clock, estimator: Any = None, with_its_ties: bool = False
    ) -> Neighbours:
        """The costs are the distances. Of equal ones the earlier row comes first.

        They have the scales of the `estimator`, a `KNearest`, and if asked, count as equal just where it does so.
        """
        n_rows = len(data)
        check_size(n_rows)
        measure = _measure(data, distance, estimator)
        order = np.empty((n_rows, n_rows), np.uint16)
        costs = np.empty((n_rows, n_rows))
        done = 0
        while done < n_rows:
            with clock.stoppable():  # nothing can be proven without the lists, so Ctrl-C takes effect after them
                block = slice(done, done + _BLOCK_CELLS // n_rows)
                distances = measure(block)
                if estimator is None or not with_its_ties:
                    order[block] = _sorted_positions(distances, _POSITION_BITS)
                else:
                    squares = distances if distance_named(distance).by_angle else distances**2
                    order[block] = _sorted_positions(squares, _TIE_BITS)
                costs[block] = np.take_along_axis(distances, order[block], axis=1)
                done = block.stop
        return cls(order, costs)

    def __len__(self) -> int:
        return len(self.order)

    def mask(self, rows: Ints) -> Bools:
        kept = np.zeros(len(self), bool)
        kept[rows] = True
        return kept

    def places(self, rows: Ints) -> Ints:
        """Where in each list the first of these rows stands."""
        return first_places(self.order, self.mask(rows))

    def nearest(self, rows: Ints) -> Ints:
        """Each row's nearest of these rows."""
        return self.order[np.arange(len(self)), self.places(rows)].astype(np.int64)

    def paid(self, rows: Ints) -> Floats:
        """What each row pays when these rows are kept."""
        return self.costs[np.arange(len(self)), self.places(rows)]


def grain_of(costs: Floats) -> float:
    """1 if all costs are whole numbers, and else 0."""
    return float(all((line == np.rint(line)).all() for line in np.atleast_2d(costs)))


def check_size(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise IsoptError(
            f"An exact formulation holds every pair of rows in memory and takes at most {MAX_ROWS:,} rows, not "
            f"{n_rows:,}: use a sample, or ColumnGenerationSelector."
        )


def _measure(data: TrainingSet, distance: str, estimator: Any) -> Callable[[slice], Floats]:
    """A function from some rows to their distances to all rows."""
    values = data.values
    schema = data.schema
    if distance == "precomputed":
        return lambda block: values[block] + 0.0  # the sign of a negative zero would upset the sort
    scales = None if estimator is None else estimator.scales
    return lambda block: distance_matrix(
        values, schema.n_levels, distance, queries=values[block], scales=scales, names=schema.names
    )


def _sorted_positions(distances: Floats, bits: int) -> Array:
    """Sorting whole numbers that end in the positions is stable, and several times faster than `argsort`."""
    unit = 1 << bits
    keys = (np.ascontiguousarray(distances).view(np.int64) + unit // 2) & -unit
    keys |= np.arange(distances.shape[1])
    keys.sort(axis=1)
    return keys & (unit - 1)


@compiled
def first_places(order: Ints, kept: Bools) -> Ints:
    """At least one row must be kept."""
    places = np.zeros(len(order), np.int64)
    for i in range(len(order)):
        while not kept[order[i, places[i]]]:
            places[i] += 1
    return places
