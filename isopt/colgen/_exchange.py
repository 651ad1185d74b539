"""Pricing by local search: columns a few exchanges of rows away from the best one."""

from __future__ import annotations

import numpy as np

from isopt._types import Bools, Floats
from isopt.colgen._pricing import Pricing
from isopt.colgen._search import Search
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.scoring._reference import Reference

_STEP = 25  # columns tried before the pool moves on from the best of them
_MERGED = np.array([2, 3, 4, 6, 9])  # how many of a step's improving exchanges are tried together
_EXCHANGED_SHARE = 0.1  # the most of a column that one exchange replaces
_MISTAKE_ODDS = 7  # how much likelier a row is to be added when the column gets it wrong


class ExchangePool:
    """A local search on true scores, which hands back all that it tried.

    A budget's first round starts from the best of its seeds, for the best column so far is apt to be a local
    optimum already. Later rounds start from the best column.
    """

    def draw(self, pricing: Pricing, count: int) -> Columns:
        search, limit = pricing._search, pricing._size
        tried, start = [Columns.of([], search.n_rows)], pricing._incumbent
        if pricing._age == 0 and len(search.checked):
            start = search.checked[search.checked_scores.argmax()]
        if not 0 < len(start) <= limit:
            return tried[0]
        centre, score = np.isin(np.arange(search.n_rows), start), search._scorer.score_rows(start)
        trusted = trust(search._learner.data, search._reference)

        def check(members: Bools) -> Floats:
            columns, scores = Columns.from_mask(members), np.full(len(members), np.nan)
            allowed = search._rules.allow(columns)
            tried.append(columns if allowed.all() else columns.take(allowed))
            scores[allowed] = search.score(tried[-1])
            search._archive.add(columns, scores)  # at once, so that a run that is stopped loses nothing
            return np.nan_to_num(scores, nan=-np.inf)

        steps = -(-count // _STEP)
        for _ in range(steps):
            search._clock.check()
            odds = np.cumsum(trusted**2 * np.where(_mistaken(search, centre), _MISTAKE_ODDS, 1))
            members = _exchanges(centre, odds, limit, -(-count // steps), pricing.rng)
            scores = check(members)
            improving = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > score)]
            if len(merged := _merged(centre, members[improving], limit)):
                members, scores = np.vstack([members, merged]), np.append(scores, check(merged))
            if np.isfinite(scores).any():  # even downhill, which is the way out of a local optimum
                centre, score = members[scores.argmax()], scores.max()
        return Columns.join(*tried)


def trust(data: TrainingSet, reference: Reference) -> Floats:
    """The teacher's probability of each row's own label: the mean where it gave none, and 1 with no teacher."""
    if reference.probabilities is None or reference.left_out is None:
        return np.ones(len(data))
    real = np.flatnonzero(reference.left_out >= 0)
    rows = reference.left_out[real]
    known = np.maximum(reference.probabilities[real, data.labels[rows]], 0.01)
    everywhere = np.full(len(data), known.mean())
    everywhere[rows] = known
    return everywhere


def _mistaken(search: Search, column: Bools) -> Bools:
    """The training rows that the column's classifier is known to get wrong: those among the reference rows."""
    rows, wrong = search._reference.left_out, np.zeros(search.n_rows, bool)
    if rows is None and len(search._reference.labels) == search.n_rows:
        rows = np.arange(search.n_rows)
    if rows is not None:
        [predicted], real = search._scorer.evaluate.kernel.predict(Columns.from_mask(column[None])), rows >= 0
        wrong[rows[real]] = predicted[real] != search.labels[rows[real]]
    return wrong


def _exchanges(centre: Bools, odds: Floats, limit: int, count: int, rng: np.random.Generator) -> Bools:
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
