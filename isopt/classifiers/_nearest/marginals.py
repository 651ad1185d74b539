"""Exact row values for nearest neighbours, and a local search on them."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._marginals import Criterion, RowValues, Terms
from isopt.classifiers._nearest.exchanges import Exchanges
from isopt.classifiers._nearest.neighbourhoods import Neighbourhoods, value_of_adding
from isopt.classifiers._nearest.space import Space
from isopt.classifiers._nearest.worth import goal_of
from isopt.core import Ints

# Finding a size
_FIRST_SIZES = (300, 1_000, 3_000)
_FIRST_SIZE_PER_PLACE = 10  # where rows cost nothing, and the cap alone sets the size
_SHRINKAGE = 0.6
_OFFERS_PER_SIZE = 400

# Improving a column of about that size
_MOST_PASSES = 10
_MOST_OFFERS = 15_000  # in a pass
_MOST_OFFERS_BELOW_CAP = 2_000  # where a fee sets the size, a few more rows do as much as a longer search
_FEWEST_OFFERS = 300
_FIRST_SHARE = 0.3  # of the first pass's candidates, that are offered again
_LATER_SHARE = 0.5
_OFFERS_PER_COLUMN = 2_000  # between two columns that the caller sees
_FIRST_HEAT = 0.2
_HOT_PASSES = 3

_SHARPNESS = 3
_NOISE = 1e-11  # as a share of the criterion's size. No choice hangs on less, so none hangs on a target's units.


class NearestMarginals:
    def __init__(self, data: KernelData, k: int, space: Space, criterion: Criterion) -> None:
        self._space = space
        self._k = int(min(k, space.n_rows))
        self._exact_goal = goal_of(data, criterion)
        is_sharpened = self._k == 1 and criterion.credit is criterion.expected
        self._goal = goal_of(data, _sharpened(criterion)) if is_sharpened else self._exact_goal
        size = np.abs(self._goal.unvoted) @ criterion.weights + np.abs(self._goal.credit).max()
        self._noise = _NOISE * float(size)

    def values(self, rows: Ints, candidates: Ints) -> RowValues:
        column = Neighbourhoods(self._space, self._exact_goal, self._k, rows)
        unused = np.zeros(self._space.n_rows)
        gained = [
            value_of_adding(self._exact_goal, column.state, keys, unused)
            for block in _blocks(candidates, self._space.rows_at_once)
            for keys in column.keys_of(block)
        ]
        return RowValues(column.state.lost[rows], np.array(gained))

    def improve(self, rows: Ints, terms: Terms, rng: np.random.Generator) -> Iterator[Ints]:
        """From given rows, every exchange is a gain. From none, it also looks for a size, and anneals at the cap."""
        candidates = rng.permutation(terms.candidates)
        candidates = candidates[self._goal.row_weights[candidates] > 0]
        if len(rows):
            yield from self._descend(_completed(rows, terms, candidates), terms, candidates, 0.0)
        elif len(candidates) or terms.required.any():
            rows = yield from self._find_size(terms, candidates, rng)
            yield from self._descend(rows, terms, rng.permutation(candidates), _FIRST_HEAT)

    def _find_size(self, terms: Terms, candidates: Ints, rng: np.random.Generator) -> Generator[Ints, None, Ints]:
        """Shrink a random column, and a larger one for as long as the best size is the first. Returns the best rows.

        Single exchanges seldom change the size by much: rows that have been fitted to one another are each dear to
        lose, and a newcomer disturbs them.
        """
        if not terms.prices.any():
            size = min(_FIRST_SIZE_PER_PLACE * terms.max_size, _FIRST_SIZES[-1])
            return _completed(candidates[:size], terms, candidates)
        best = candidates[:0]
        best_value = -np.inf
        for size in _FIRST_SIZES:
            n_gains = 0
            start = _completed(np.union1d(best, candidates[:size]), terms, candidates)
            for rows, value in self._shrinking(start, terms, candidates, rng):
                if value <= best_value + self._noise:
                    break
                best = rows
                best_value = value
                n_gains += 1
                yield best
            if n_gains != 1 or size >= len(candidates) or len(best) >= terms.max_size:
                break
        return best

    def _shrinking(
        self, rows: Ints, terms: Terms, candidates: Ints, rng: np.random.Generator
    ) -> Iterator[tuple[Ints, float]]:
        """Ever smaller columns, each after a few exchanges, with their worth net of prices."""
        column = Neighbourhoods(self._space, self._goal, self._k, rows)
        max_size = terms.max_size
        while True:
            exchanges = Exchanges(column, self._goal, replace(terms, max_size=max_size), self._noise)
            exchanges.prune()
            sample = rng.choice(candidates, min(_OFFERS_PER_SIZE, len(candidates)), replace=False)
            for block in _blocks(sample[~np.isin(sample, column.rows)], self._space.rows_at_once):
                exchanges.offer(block, 0.0)
            yield np.sort(column.rows), column.worth - terms.prices[column.rows].sum()
            if len(column.rows) > max_size:  # the floors hold it up
                return
            max_size = int(_SHRINKAGE * len(column.rows))

    def _descend(self, rows: Ints, terms: Terms, candidates: Ints, first_heat: float) -> Iterator[Ints]:
        """The first pass offers many candidates, and each later one those that came nearest to paying."""
        column = Neighbourhoods(self._space, self._goal, self._k, rows)
        exchanges = Exchanges(column, self._goal, terms, self._noise)
        exchanges.prune()
        yield np.sort(column.rows)

        is_capped = len(column.rows) >= terms.max_size or not terms.prices.any()
        shortlist = candidates[: _MOST_OFFERS if is_capped else _MOST_OFFERS_BELOW_CAP]
        for n_passes in range(_MOST_PASSES):
            made = exchanges.count
            values = np.full(len(shortlist), np.inf)  # a kept row stays listed, since it may be dropped
            offered = np.flatnonzero(~np.isin(shortlist, column.rows))
            for part in _blocks(offered, _OFFERS_PER_COLUMN):
                for block in _blocks(part, self._space.rows_at_once):
                    progress = (n_passes + block[0] / len(shortlist)) / _HOT_PASSES
                    values[block] = exchanges.offer(shortlist[block], first_heat * max(1 - progress, 0))
                yield np.sort(column.rows)
            if exchanges.count == made:
                return
            n_again = max(int(len(offered) * (_LATER_SHARE if n_passes else _FIRST_SHARE)), _FEWEST_OFFERS)
            if n_again < len(offered):
                shortlist = shortlist[values >= np.sort(values[offered])[-n_again] - self._noise]


def _sharpened(criterion: Criterion) -> Criterion:
    """A teacher's doubt is partly its own error, so one neighbour generalises better when it heeds less of it."""
    powers = criterion.expected**_SHARPNESS
    probabilities = powers / powers.sum(axis=1, keepdims=True)
    return replace(criterion, expected=probabilities, credit=probabilities)


def _completed(rows: Ints, terms: Terms, candidates: Ints) -> Ints:
    """`rows` with the required ones, and with the first candidates of each stratum that is below its floor."""
    rows = np.union1d(rows, np.flatnonzero(terms.required))
    lacking = terms.floors - np.bincount(terms.strata[rows], minlength=len(terms.floors))
    for stratum in np.flatnonzero(lacking > 0):
        members = candidates[terms.strata[candidates] == stratum]
        rows = np.union1d(rows, members[~np.isin(members, rows)][: lacking[stratum]])
    return rows


def _blocks(rows: Ints, size: int) -> Iterator[Ints]:
    return (rows[first : first + size] for first in range(0, len(rows), size))
