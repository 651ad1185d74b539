"""The columns that a search knows."""

from typing import Any

import numpy as np

from isopt.core import Floats, Ints


class ColumnStore:
    """Starts from an empty batch of the right kind. Only the driver writes to it, and it outlives a problem.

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
        """Hears of each feasible batch as soon as it is scored. A subclass keeps the best that it has heard of."""

    def set_checked(self, batches: list[tuple[Any, Floats]]) -> None:
        """Make these batches, each with its scores, the last round's columns."""
        empty = self.columns.take(np.empty(0, int))
        self.checked = empty.join(empty, *(columns for columns, _ in batches))
        self.checked_scores = np.concatenate([np.empty(0), *(scores for _, scores in batches)])

    def admit(self, positions: Ints) -> None:
        """Move these checked columns into the restricted master."""
        self.columns = self.columns.join(self.columns, self.checked.take(positions))
        self.scores = np.concatenate([self.scores, self.checked_scores[positions]])
