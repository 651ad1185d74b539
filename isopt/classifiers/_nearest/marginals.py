"""Exact row values for nearest neighbours, and a local search on them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from isopt._types import Ints
from isopt.classifiers._base import KernelData
from isopt.classifiers._marginals import Criterion, RowValues, Terms
from isopt.classifiers._nearest.exchanges import Exchanges
from isopt.classifiers._nearest.neighbourhoods import Neighbourhoods, value_of_adding
from isopt.classifiers._nearest.space import Space
from isopt.classifiers._nearest.worth import goal_of

_FIRST_SIZE = 100
_MOST_PASSES = 10
_MOST_OFFERS = 15_000  # in a pass
_FEWEST_OFFERS = 300
_FIRST_SHARE = 0.3  # of the first pass's candidates, that are offered again
_LATER_SHARE = 0.5
_OFFERS_PER_COLUMN = 2_000  # between two columns that the caller sees
_FIRST_HEAT = 0.2
_HOT_PASSES = 3
_NOISE = 1e-11  # as a share of the criterion's size. No choice hangs on less, so none hangs on a target's units.


class NearestMarginals:
    def __init__(self, data: KernelData, k: int, space: Space, criterion: Criterion) -> None:
        self._space = space
        self._goal = goal_of(data, criterion)
        self._k = int(min(k, space.n_rows))
        size = np.abs(self._goal.unvoted) @ criterion.weights + np.abs(self._goal.credit).max()
        self._noise = _NOISE * float(size)

    def values(self, rows: Ints, candidates: Ints) -> RowValues:
        column = Neighbourhoods(self._space, self._goal, self._k, rows)
        unused = np.zeros(self._space.n_rows)
        gained = [
            value_of_adding(self._goal, column.state, keys, unused)
            for block in _blocks(candidates, self._space.rows_at_once)
            for keys in column.keys_of(block)
        ]
        return RowValues(column.state.lost[rows], np.array(gained))

    def improve(self, rows: Ints, terms: Terms, rng: np.random.Generator) -> Iterator[Ints]:
        """The first pass offers a sample of the candidates, and each later one those that came nearest to paying.

        From given rows every exchange is a gain. From none, a full column also makes swaps that lose a little, and
        fewer as the passes go on: it then ends in a better local optimum.
        """
        candidates = rng.permutation(terms.candidates)
        candidates = candidates[self._goal.row_weights[candidates] > 0]
        column = Neighbourhoods(self._space, self._goal, self._k, _start(rows, terms, candidates))
        exchanges = Exchanges(column, self._goal, terms, self._noise)
        exchanges.prune()
        yield np.sort(column.rows)

        first_heat = 0.0 if len(rows) else _FIRST_HEAT
        shortlist = candidates[:_MOST_OFFERS]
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


def _start(rows: Ints, terms: Terms, candidates: Ints) -> Ints:
    """`rows` with the required ones, and with the first candidates where a floor is not met or there are no rows.

    A vote of several neighbours gains little from any one row of a new class, so it does not grow well from nothing.
    """
    start = np.union1d(rows if len(rows) else candidates[:_FIRST_SIZE], np.flatnonzero(terms.required))
    lacking = terms.floors - np.bincount(terms.strata[start], minlength=len(terms.floors))
    for stratum in np.flatnonzero(lacking > 0):
        members = candidates[terms.strata[candidates] == stratum]
        start = np.union1d(start, members[~np.isin(members, start)][: lacking[stratum]])
    return start


def _blocks(rows: Ints, size: int) -> Iterator[Ints]:
    return (rows[first : first + size] for first in range(0, len(rows), size))
