"""A user's pool, and what it sees of the price-out problem."""

from dataclasses import dataclass
from typing import Protocol

from isopt.data import Columns
from isopt.pricing._price_out import PriceOutRound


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
    pool: Pool

    def __call__(self, price_out: PriceOutRound, count: int) -> list[Columns]:
        return [self.pool.draw(Pricing(price_out), count)]
