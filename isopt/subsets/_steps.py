"""The steps of a search that a user can replace. Each search works on its own copy of a step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from isopt.core import Floats, Ints
from isopt.data import Columns

if TYPE_CHECKING:
    from isopt.subsets._search import Search


class InitialColumns(Protocol):
    """Where a search starts."""

    def build(self, search: Search) -> Columns:
        """The restricted master's first columns. Those that break a constraint are repaired afterwards."""


class Ranking(Protocol):
    """How promising each row is."""

    def rank(self, search: Search) -> Floats:
        """A number for each training row, higher for a more useful one. It is scaled to [0, 1] afterwards."""


class Combination(Protocol):
    """How the known columns become one selection."""

    def combine(self, search: Search) -> Ints:
        """The positions of the rows to keep."""
