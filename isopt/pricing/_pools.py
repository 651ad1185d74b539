"""Pools: K columns from one price-out problem, in one batch or several."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from isopt.core import IsoptError
from isopt.data import Columns
from isopt.pricing._exchange import exchanges
from isopt.pricing._price_out import PriceOutRound
from isopt.subsets import noisy_optima, ranked_solutions

Draw = Callable[[PriceOutRound, int], Iterable[Columns]]

_MAX_ENUMERATED_ROWS = 16
_MAX_RANKED_CELLS = 1 << 28
_SMALLEST_SHARE = 0.88  # of G, for a sampled column's own size limit
_NOISE = 2.0  # in standard deviations of the weights
_LEAST_NOISE = 0.12
_COOLING = 0.68
_NOISE_SPREAD = 0.3  # between the columns of a pool, on a logarithmic scale
_SAMPLED_ROUNDS = 12


def sampled_pool(price_out: PriceOutRound, count: int) -> Iterator[Columns]:
    """Optima of the price-out objective under noise, which shrinks from round to round as the ranks firm up."""
    rng = price_out.rng
    limit = price_out.limit
    least = min(max(int(_SMALLEST_SHARE * limit), price_out.floors.sum(), 1), limit)
    cooled = max(_NOISE / (1 + price_out.context.age) ** _COOLING, _LEAST_NOISE)
    without_term = price_out.weights - price_out.rules.row_term[price_out.rows]  # or the noise would drown it
    noise = cooled * max(without_term.std(), 1e-3)
    scales = noise * rng.lognormal(sigma=_NOISE_SPREAD, size=count)
    scales[: count // 10] *= rng.random(count // 10)  # some columns stay close to the optimum
    limits = rng.integers(least, limit + 1, size=count)
    yield price_out.columns(noisy_optima(price_out.weights, price_out.labels, price_out.floors, limits, scales, rng))


def exchange_pool(price_out: PriceOutRound, count: int) -> Iterator[Columns]:
    """The exchange pricer's columns, after the model's optimum."""
    return exchanges(price_out.context, price_out.size, count)


def refining_pool(price_out: PriceOutRound, count: int) -> Iterator[Columns]:
    """Sampled columns until the ranks have settled, then exchanges of rows, which find what no linear rank can."""
    is_sampled = price_out.context.age < _SAMPLED_ROUNDS or price_out.rules.needs_solver
    return sampled_pool(price_out, count) if is_sampled else exchange_pool(price_out, count)


def k_best_pool(price_out: PriceOutRound, count: int) -> Iterator[Columns]:
    """The exact next-best solutions, by ranked enumeration under the size limit."""
    asked = count + 1
    most = max(min(_MAX_RANKED_CELLS // len(price_out.rows), 64 * count + 4096), asked)
    while True:
        ranked = ranked_solutions(price_out.weights, 1, price_out.limit, asked)
        fresh = price_out.fresh(price_out.columns(ranked))
        if len(fresh) >= count or len(ranked) < asked:
            yield fresh.take(slice(count))
            return
        if asked == most:  # the floors or the user's constraints rule out most of the leading solutions
            yield Columns.join(fresh, *sampled_pool(price_out, count - len(fresh)))
            return
        asked = min(4 * asked, most)


def cuts_pool(price_out: PriceOutRound, count: int) -> Iterator[Columns]:
    """Solve the model, cut its optimum off, and repeat."""
    found = [price_out.solve()]
    while len(found) < count and len(found[-1]):
        found.append(price_out.solve())
    yield Columns.join(*found)


def native_pool(price_out: PriceOutRound, count: int) -> Iterator[Columns]:
    """The solver's own pool of best solutions."""
    solution_pool = price_out.rules.solver.solution_pool  # type: ignore[attr-defined]
    instance = price_out.instance()
    binaries = [instance.a[i] for i in price_out.rows.tolist()]
    for asked in (count, 4 * count, 16 * count):
        found = solution_pool(instance, binaries, asked, price_out.context.clock.solver_limit())
        fresh = price_out.fresh(price_out.columns(Columns.from_mask(found)))
        if len(fresh) >= count or len(found) < asked:
            break
    yield fresh.take(slice(count))


def exact_pool(price_out: PriceOutRound, count: int) -> Iterator[Columns]:
    """Every column, whatever K is. Only with this pool does "no improving column" prove optimality."""
    yield price_out.columns(every_column(len(price_out.rows)))


POOLS: Mapping[str, Draw] = {
    "k-best": k_best_pool,
    "sampled": sampled_pool,
    "refining": refining_pool,
    "cuts": cuts_pool,
    "native": native_pool,
    "exact": exact_pool,
}


def every_column(n_rows: int) -> Columns:
    """Every subset of the rows but the empty one."""
    if n_rows > _MAX_ENUMERATED_ROWS:
        raise IsoptError(
            f"Every column can be listed for at most {_MAX_ENUMERATED_ROWS} rows, not {n_rows:,}: use fewer."
        )
    return Columns.from_mask((np.arange(1, 1 << n_rows)[:, None] >> np.arange(n_rows)) & 1 == 1)


class Pricing:
    """What a pool works with.

    Attributes
    ----------
    rows, weights
        The positions of the rows that are priced this round, and each one's scaled rank minus scaled dual.
    limit
        How many of those rows a column may take.
    rng
        The seeded source of all randomness.
    """

    def __init__(self, price_out: PriceOutRound) -> None:
        self._price_out = price_out
        self.rows = price_out.rows
        self.weights = price_out.weights
        self.limit = price_out.limit
        self.rng = price_out.rng

    def columns(self, choices: Columns) -> Columns:
        """Columns of training rows, from subsets of `rows` that are given by position within `rows`."""
        return self._price_out.columns(choices)

    def solve(self) -> Columns:
        """The best column of the Pyomo model that is neither cut off nor proposed before, or no column."""
        return self._price_out.solve()


class Pool(Protocol):
    """Which columns of a price-out problem are checked."""

    def draw(self, pricing: Pricing, count: int) -> Columns:
        """Up to `count` promising columns. Repeats, cut columns and infeasible ones are dropped afterwards."""


@dataclass(frozen=True)
class UsersPool:
    """A user's `Pool`, called as the built-in ones are."""

    pool: Pool

    def __call__(self, price_out: PriceOutRound, count: int) -> list[Columns]:
        return [self.pool.draw(Pricing(price_out), count)]
