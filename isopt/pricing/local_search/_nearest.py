"""The local search of nearest neighbours, which knows the exact gain of every addition, removal and swap.

It makes each exchange as soon as it sees that it pays, net of the rows' prices.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isopt.classifiers import Criterion, KernelData, LocalSearch, MoveGains, SearchTask
from isopt.classifiers.nearest import NearestEstimator, key_space
from isopt.core import Bools, Floats, Ints, in_place
from isopt.pricing.local_search._nearest_votes import (
    KeptNeighbours,
    NeighbourState,
    VoteCriterion,
    gain_of_adding,
    vote_criterion,
)

# Constants for finding a size
_FIRST_SIZES = (300, 1_000, 3_000)
_FIRST_SIZE_PER_PLACE = 10  # where rows cost nothing, and the cap alone sets the size
_SHRINKAGE = 0.6
_OFFERS_PER_SIZE = 400

# Constants for improving a column of about that size
_MOST_PASSES = 10
_MOST_OFFERS = 15_000  # in a pass
_MOST_OFFERS_BELOW_CAP = 2_000  # where a fee sets the size, a few more rows do as much as a longer search
_FEWEST_OFFERS = 300
_FIRST_SHARE = 0.3  # of the first pass's candidates, that are offered again
_LATER_SHARE = 0.5
_OFFERS_PER_COLUMN = 2_000  # between two columns that the caller sees
_FIRST_TEMPERATURE = 0.2
_HOT_PASSES = 3

_SHARPNESS = 3
_NOISE = 1e-11  # as a share of the criterion's size. No choice hangs on less, so none hangs on a target's units.

_NO_ROW = -1


class NearestSearch(LocalSearch):
    """Exact move gains for `KNearest` and `KNearestRegressor`, and a search along them."""

    def __init__(self, estimator: NearestEstimator, data: KernelData, criterion: Criterion) -> None:
        self._space = key_space(estimator, data)
        self._k = int(min(estimator.n_neighbors, self._space.n_rows))
        self._exact_criterion = vote_criterion(data, criterion)
        is_sharpened = self._k == 1 and criterion.credit is criterion.expected
        self._criterion = vote_criterion(data, _sharpened(criterion)) if is_sharpened else self._exact_criterion
        size = np.abs(self._criterion.unvoted) @ criterion.weights + np.abs(self._criterion.credit).max()
        self._noise = _NOISE * float(size)

    def move_gains(self, rows: Ints, candidates: Ints) -> MoveGains:
        column = KeptNeighbours(self._space, self._exact_criterion, self._k, rows)
        unused = np.zeros(self._space.n_rows)
        gained = [
            gain_of_adding(self._exact_criterion, column.state, keys, unused)
            for block in _blocks(candidates, self._space.rows_at_once)
            for keys in column.keys_of(block)
        ]
        return MoveGains(column.state.lost[rows], np.array(gained))

    def improve(self, rows: Ints, task: SearchTask, rng: np.random.Generator) -> Iterator[Ints]:
        """Descend from the given rows. Without any, look for a good size first, and anneal at `max_size`."""
        candidates = rng.permutation(task.candidates)
        candidates = candidates[self._criterion.row_weights[candidates] > 0]
        if len(rows):
            yield from self._descend(_completed(rows, task, candidates), task, candidates, 0.0)
        elif len(candidates) or task.required.any():
            rows = yield from self._find_size(task, candidates, rng)
            yield from self._descend(rows, task, rng.permutation(candidates), _FIRST_TEMPERATURE)

    def _find_size(self, task: SearchTask, candidates: Ints, rng: np.random.Generator) -> Generator[Ints, None, Ints]:
        """Shrink a random column, and a larger one if the first size was the best. Return the best rows.

        Single exchanges seldom change the size by much: rows that have been fitted to one another are each costly to
        lose, and a newcomer disturbs them.
        """
        if not task.prices.any():
            size = min(_FIRST_SIZE_PER_PLACE * task.max_size, _FIRST_SIZES[-1])
            return _completed(candidates[:size], task, candidates)
        best = candidates[:0]
        best_value = -np.inf
        for size in _FIRST_SIZES:
            n_gains = 0
            start = _completed(np.union1d(best, candidates[:size]), task, candidates)
            for rows, value in self._shrinking(start, task, candidates, rng):
                if value <= best_value + self._noise:
                    break
                best = rows
                best_value = value
                n_gains += 1
                yield best
            if n_gains != 1 or size >= len(candidates) or len(best) >= task.max_size:
                break
        return best

    def _shrinking(
        self, rows: Ints, task: SearchTask, candidates: Ints, rng: np.random.Generator
    ) -> Iterator[tuple[Ints, float]]:
        """Yield ever smaller columns, each after a few exchanges, with their criterion net of prices."""
        column = KeptNeighbours(self._space, self._criterion, self._k, rows)
        max_size = task.max_size
        while True:
            exchanges = GreedyExchanges(column, self._criterion, replace(task, max_size=max_size), self._noise)
            exchanges.prune()
            sample = rng.choice(candidates, min(_OFFERS_PER_SIZE, len(candidates)), replace=False)
            for block in _blocks(sample[~np.isin(sample, column.rows)], self._space.rows_at_once):
                exchanges.offer(block, 0.0)
            yield np.sort(column.rows), column.utility - task.prices[column.rows].sum()
            if len(column.rows) > max_size:  # the floors hold it up
                return
            max_size = int(_SHRINKAGE * len(column.rows))

    def _descend(self, rows: Ints, task: SearchTask, candidates: Ints, first_temperature: float) -> Iterator[Ints]:
        """Offer many candidates in a first pass, and in each later one those that came nearest to paying."""
        column = KeptNeighbours(self._space, self._criterion, self._k, rows)
        exchanges = GreedyExchanges(column, self._criterion, task, self._noise)
        exchanges.prune()
        yield np.sort(column.rows)

        is_capped = len(column.rows) >= task.max_size or not task.prices.any()
        shortlist = candidates[: int(task.effort * (_MOST_OFFERS if is_capped else _MOST_OFFERS_BELOW_CAP))]
        for n_passes in range(_MOST_PASSES):
            made = exchanges.count
            values = np.full(len(shortlist), np.inf)  # a kept row stays listed, since it may be dropped
            offered = np.flatnonzero(~np.isin(shortlist, column.rows))
            for part in _blocks(offered, _OFFERS_PER_COLUMN):
                for block in _blocks(part, self._space.rows_at_once):
                    progress = (n_passes + block[0] / len(shortlist)) / _HOT_PASSES
                    values[block] = exchanges.offer(shortlist[block], first_temperature * max(1 - progress, 0))
                yield np.sort(column.rows)
            if exchanges.count == made:
                return
            n_again = max(int(len(offered) * (_LATER_SHARE if n_passes else _FIRST_SHARE)), _FEWEST_OFFERS)
            if n_again < len(offered):
                shortlist = shortlist[values >= np.sort(values[offered])[-n_again] - self._noise]


def _sharpened(criterion: Criterion) -> Criterion:
    """Make the teacher's probabilities surer. Its doubt is partly error, which a single neighbour would copy."""
    powers = criterion.expected**_SHARPNESS
    probabilities = powers / powers.sum(axis=1, keepdims=True)
    return replace(criterion, expected=probabilities, credit=probabilities)


def _completed(rows: Ints, task: SearchTask, candidates: Ints) -> Ints:
    """Add to `rows` the required ones, and the first candidates of each stratum that is below its floor."""
    rows = np.union1d(rows, np.flatnonzero(task.required))
    lacking = task.floors - np.bincount(task.strata[rows], minlength=len(task.floors))
    for stratum in np.flatnonzero(lacking > 0):
        members = candidates[task.strata[candidates] == stratum]
        rows = np.union1d(rows, members[~np.isin(members, rows)][: lacking[stratum]])
    return rows


def _blocks(rows: Ints, size: int) -> Iterator[Ints]:
    return (rows[first : first + size] for first in range(0, len(rows), size))


class ExchangeLimits(NamedTuple):
    """A `SearchTask` as the compiled loop takes it."""

    prices: Floats
    required: Bools
    strata: Ints
    spare: Ints  # each stratum's kept rows above its floor
    max_size: int
    noise: float  # values that differ by less are equal


class Offers(NamedTuple):
    """A batch of candidates to try."""

    candidates: Ints
    keys: Floats  # candidates x queries
    values: Floats  # of each candidate's best exchange, net of prices
    allowance: float  # what an exchange may lose


class GreedyExchanges:
    """Adds, drops and swaps the rows of a column, within the task's limits."""

    def __init__(self, column: KeptNeighbours, criterion: VoteCriterion, task: SearchTask, noise: float) -> None:
        self._column = column
        self._criterion = criterion
        strata = np.asarray(task.strata, np.int32)
        spare = np.bincount(strata[column.rows], minlength=len(task.floors)) - task.floors
        prices = np.ascontiguousarray(task.prices, float)
        self._limits = ExchangeLimits(prices, task.required, strata, spare, int(task.max_size), noise)
        self._regained = np.zeros(len(prices))
        self.count = 0

    def offer(self, candidates: Ints, temperature: float) -> Floats:
        """Let each candidate make its best exchange if that pays, then prune. Returns each exchange's net value.

        A full column also takes a swap that loses less than `temperature` times the value of its median row.
        """
        column = self._column
        limits = self._limits
        is_hot = temperature > 0 and len(column.rows) >= limits.max_size
        allowance = temperature * max(float(np.median(column.state.lost[column.rows])), 0.0) if is_hot else 0.0
        offers = Offers(candidates.astype(np.int32), column.keys_of(candidates), np.empty(len(candidates)), allowance)
        line = 0
        while True:
            line, leaving = _first_that_pays(
                self._criterion, column.state, limits, column.rows, offers, line, self._regained
            )
            if line == len(candidates):
                break
            column.add(candidates[line], offers.keys[line])
            limits.spare[limits.strata[candidates[line]]] += 1
            if leaving != _NO_ROW:
                self._drop(leaving)
            self.count += 1
            line += 1
        self.prune()
        return offers.values

    def prune(self) -> None:
        """Drop the rows that gain less than their price, and any past the largest size, the weakest first."""
        column = self._column
        limits = self._limits
        while len(column.rows) > 1:
            free = column.rows[~limits.required[column.rows] & (limits.spare[limits.strata[column.rows]] > 0)]
            savings = limits.prices[free] - column.state.lost[free]
            if not len(free) or (savings.max() <= limits.noise and len(column.rows) <= limits.max_size):
                return
            self._drop(free[np.argmax(savings >= savings.max() - limits.noise)])

    def _drop(self, row: int) -> None:
        self._column.drop(int(row))
        self._limits.spare[self._limits.strata[row]] -= 1


@in_place
def _first_that_pays(
    criterion: VoteCriterion,
    state: NeighbourState,
    limits: ExchangeLimits,
    kept: Ints,
    offers: Offers,
    start: int,
    regained: Floats,
) -> tuple[int, int]:
    """Return the first offer from `start` on whose best exchange pays, and the row that then leaves.

    It writes the net gain of each exchange that it looks at. `regained` is a zero per row, before and after.
    """
    candidates, keys, values, allowance = offers
    for line in range(start, len(candidates)):
        candidate = candidates[line]
        gained = gain_of_adding(criterion, state, keys[line], regained) - limits.prices[candidate]
        saved = 0.0 if len(kept) < limits.max_size else -np.inf
        leaving = _NO_ROW
        for position in range(len(kept)):
            row = np.uint32(kept[position])
            saving = limits.prices[row] - state.lost[row] + regained[row]
            regained[row] = 0.0
            if saving > saved + limits.noise and not limits.required[row]:
                stratum = limits.strata[row]
                if limits.spare[stratum] > 0 or stratum == limits.strata[candidate]:
                    saved = saving
                    leaving = kept[position]
        values[line] = gained + saved
        if values[line] > limits.noise - allowance:
            return line, leaving
    return len(candidates), _NO_ROW
