"""What the driver solves, and the columns that it knows.

It asks of a column only a key, a score, and its coefficients in the master.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

import numpy as np

from isopt.core import Array, Bools, Clock, Floats, Ints

if TYPE_CHECKING:
    from isopt.colgen._master import RestrictedMaster


class Batch(Protocol):
    """Some columns of one kind, such as subsets of rows or cutting patterns."""

    def __len__(self) -> int: ...

    def keys(self) -> Array:
        """A number for each column, which only equal columns share."""

    def take(self, which: Ints) -> Self:
        """The columns at these positions."""

    @classmethod
    def join(cls, *batches: Self) -> Self:
        """One batch with the columns of all, in order."""


class ColumnObjective(Protocol):
    def score(self, columns: Any, clock: Clock) -> Floats:
        """Each column's coefficient in the master's objective, or NaN for one that cannot be used."""


class Feasibility(Protocol):
    def admits(self, columns: Any) -> Bools:
        """Which columns may enter the master."""


@dataclass(frozen=True)
class Problem:
    """A master over columns too many to list. A new budget or a branch is a new problem.

    Parameters
    ----------
    objective
        Has `score(columns, clock)`, which gives each column's coefficient in the master's objective.
    feasibility
        Has `admits(columns)`, which says which columns may enter the master.
    master
        A `RestrictedMaster`.
    sense
        Whether the master maximises or minimises.
    branching
        The decisions that led to this problem, for a pricer to respect.
    """

    objective: ColumnObjective
    feasibility: Feasibility
    master: RestrictedMaster
    sense: Literal["max", "min"] = "max"
    branching: tuple[Any, ...] = ()

    @property
    def sign(self) -> int:
        """The sign of an improving column's reduced cost."""
        return 1 if self.sense == "max" else -1


class ColumnStore:
    """The columns that a search knows. Only the driver writes to it, and it lasts from one problem to the next.

    It starts from an empty batch of the right kind.

    Attributes
    ----------
    columns, scores
        The restricted master's columns.
    checked, checked_scores
        The usable columns of the last round, admitted or not.
    """

    def __init__(self, empty: Any) -> None:
        self.columns = empty
        self.scores: Floats = np.empty(0)
        self.checked = empty
        self.checked_scores: Floats = np.empty(0)

    def remember(self, columns: Any, scores: Floats) -> None:
        """The driver calls this with each feasible batch once it is scored, so that a subclass can keep the best."""

    def set_checked(self, batches: list[tuple[Any, Floats]]) -> None:
        """Make these batches, each with its scores, the last round's columns."""
        empty = self.columns.take(np.empty(0, int))
        self.checked = empty.join(empty, *(columns for columns, _ in batches))
        self.checked_scores = np.concatenate([np.empty(0), *(scores for _, scores in batches)])

    def admit(self, positions: Ints) -> None:
        """Move these checked columns into the restricted master."""
        self.columns = self.columns.join(self.columns, self.checked.take(positions))
        self.scores = np.concatenate([self.scores, self.checked_scores[positions]])
