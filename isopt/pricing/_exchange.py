"""Pricing by random exchanges of rows in the best column, each judged by its true score."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from isopt.colgen import Pricer
from isopt.core import Bools, Floats
from isopt.data import Columns
from isopt.pricing._price_out import Sizes
from isopt.subsets import SubsetContext

_STEP = 25  # columns tried before the pool moves on from the best of them
_MERGED = np.array([2, 3, 4, 6, 9])  # how many of a step's improving exchanges are tried together
_EXCHANGED_SHARE = 0.1  # the most of a column that one exchange replaces
_MISTAKE_ODDS = 7  # how much likelier a row is to be added when the column gets it wrong
_POLISHING_COLUMNS = 60  # tried in a step
_POLISHING_PATIENCE = 3  # steps in a row that find nothing better
_POLISHING_STEPS = 12


class ExchangePricer:
    """Prices by `exchanges` alone, with no model and no use for the duals."""

    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        size = self._sizes.column_size(context)
        context.trace.column_size = size
        return exchanges(context, size, self._sizes.pool_size(context, size))


def exchanges(context: SubsetContext, limit: int, count: int) -> Iterator[Columns]:
    """A local search on true scores among columns of at most `limit` rows, which yields all that it tries.

    A problem's first round starts from the best of its seeds, for the best column so far is apt to be a local
    optimum already. Later rounds start from the best column.
    """
    search = context.search
    objective = context.problem.objective
    start = context.incumbent
    seeds = np.flatnonzero(search.checked.sizes <= limit)
    if context.age == 0 and len(seeds):
        start = search.checked[seeds[search.checked_scores[seeds].argmax()]]
    if not 0 < len(start) <= limit:
        return
    centre = np.isin(np.arange(context.n_rows), start)
    score = objective.score_rows(start)

    steps = -(-count // _STEP)
    for _ in range(steps):
        mistaken = objective.mistaken(Columns.from_mask(centre[None]))
        odds = np.cumsum(objective.trust**2 * np.where(mistaken, _MISTAKE_ODDS, 1))
        members = _random_exchanges(centre, odds, limit, -(-count // steps), context.rng)
        tried, scores = _tried(context, members)
        yield tried
        improving = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > score)]
        if len(merged := _merged(centre, members[improving], limit)):
            tried, merged_scores = _tried(context, merged)
            yield tried
            members = np.vstack([members, merged])
            scores = np.append(scores, merged_scores)
        if np.isfinite(scores).any():  # even downhill, which is the way out of a local optimum
            centre = members[scores.argmax()]
            score = scores.max()


def _tried(context: SubsetContext, members: Bools) -> tuple[Columns, Floats]:
    """The feasible columns, and a score for every line of `members`: minus infinity where there is none."""
    columns = Columns.from_mask(members)
    allowed = context.feasible(columns)
    columns = columns if allowed.all() else columns.take(allowed)
    scores = np.full(len(members), np.nan)
    scores[allowed] = context.score(columns)
    return columns, np.nan_to_num(scores, nan=-np.inf)


def _random_exchanges(centre: Bools, odds: Floats, limit: int, count: int, rng: np.random.Generator) -> Bools:
    """Copies of `centre` that each lose some rows, gain some, or both. `odds` accumulates the rows' chances."""
    inside = rng.permutation(np.flatnonzero(centre))
    amounts = (max(_EXCHANGED_SHARE * len(inside), 2.5) ** rng.random(count)).astype(int)
    kind = rng.random(count)
    lost = np.minimum(np.where(kind < 0.4, 0, amounts), len(inside))
    gained = np.where((kind > 0.8) & (lost < len(inside)), 0, amounts)
    lost = np.minimum(np.maximum(lost, len(inside) + gained - limit), len(inside))
    gained = np.minimum(gained, limit - len(inside) + lost)

    members, lines = np.tile(centre, (count, 1)), np.arange(count)
    members[np.repeat(lines, lost), np.resize(inside, lost.sum())] = False
    members[np.repeat(lines, gained), np.searchsorted(odds, odds[-1] * rng.random(gained.sum()))] = True
    return members[(members != centre).any(axis=1)]


def _merged(centre: Bools, improving: Bools, limit: int) -> Bools:
    """The centre with the best few of the improving exchanges made at once."""
    changed = np.logical_or.accumulate(improving[: _MERGED[-1]] ^ centre)
    members = changed[_MERGED[len(changed) >= _MERGED] - 1] ^ centre
    return members[members.sum(axis=1) <= limit]


class PolishingPricer:
    """Follows another pricer with random exchanges that are judged by a user's own objective.

    The duals lead to the best mix of columns, but one column is returned, and this looks for the best single one.
    """

    def __init__(self, pricer: Pricer) -> None:
        self._pricer = pricer

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        yield from self._pricer.price(context)
        best = context.search.best()
        if best is None:
            return
        master = context.problem.master
        limit = max(min(context.budget, context.problem.feasibility.column_cap), len(best.rows))
        odds = np.cumsum(context.problem.objective.trust**2)
        incumbent = Columns.of([best.rows], context.n_rows)
        best_objective = -np.inf
        failures = 0
        for _ in range(_POLISHING_STEPS):
            centre = np.isin(np.arange(context.n_rows), incumbent[0])
            nearby = Columns.from_mask(_random_exchanges(centre, odds, limit, _POLISHING_COLUMNS, context.rng))
            columns = Columns.join(incumbent, nearby.take(context.feasible(nearby)))
            scores = context.score(columns)
            usable = np.flatnonzero(~np.isnan(scores))
            winner = master.best_of(columns.take(usable), scores[usable])
            failures += 1
            if winner is not None and winner[1] > best_objective + 1e-9:
                incumbent = columns.take(usable[[winner[0]]])
                best_objective = winner[1]
                failures = 0
                yield incumbent
            if failures == _POLISHING_PATIENCE:
                return
            context.clock.check()
