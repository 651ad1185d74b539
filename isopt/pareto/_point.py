"""One selection on a front."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

from sklearn.base import clone

from isopt.core import Data, Floats, Ints, IsoptError
from isopt.data import take_rows
from isopt.deploy import Model, model_of
from isopt.scoring import Learner


@dataclass(frozen=True, eq=False, repr=False)
class Point:
    """A set of rows, and the classifier that they train.

    Attributes
    ----------
    sample_indices
        The sorted positions of the rows.
    score
        The search score, on the basis that the front's `score_on` names. It is not a held-out score.
    row_value
        Column generation only: the budget master's dual, the search score that one more row buys here.
    votes
        The DROP5 ensemble only: every row was kept by at least this many members.
    weights
        NSGA-II with `weighting="keep"` only: each row's vote.
    """

    sample_indices: Ints
    score: float
    row_value: float | None = None
    votes: int | None = None
    weights: Floats | None = None
    _learner: Learner | None = field(default=None, kw_only=True)
    _metric: str | None = field(default=None, kw_only=True)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.sample_indices)

    @cached_property
    def estimator(self) -> Any:
        """The classifier, fitted on these rows alone when it is first asked for. It takes X as it was given."""
        return fitted_on(attached(self._learner), self.sample_indices, self.weights)

    def to_model(self, *, reading: dict[str, Any] | None = None, row_ids: Data = None) -> Model:
        """The estimator with its rows and its calibration, as `load_model` would give it."""
        data = attached(self._learner).data
        details = {"weights": self.weights, "metric": self._metric, "reading": reading, "row_ids": row_ids}
        return model_of(self.estimator, data, self.sample_indices, **details)

    def save_model(
        self, path: str | PathLike[str], *, reading: dict[str, Any] | None = None, row_ids: Data = None
    ) -> None:
        """Write the model of a built-in learner as JSON, for `load_model`. The file holds the point's rows."""
        self.to_model(reading=reading, row_ids=row_ids).save_model(path)

    def __repr__(self) -> str:
        return f"<Point: {self.size:,} rows, search score {self.score:.4g}>"


def fitted_on(learner: Learner, rows: Ints, votes: Floats | None) -> Any:
    """The learner fitted on these rows. `votes`, for kNN, weights them."""
    if votes is None:
        return learner.fit(rows)
    return clone(learner.estimator).fit(take_rows(learner.data.X, rows), learner.data.y[rows], votes)


def attached(learner: Learner | None) -> Learner:
    """The learner with its training rows, which a front that was loaded without them lacks."""
    if learner is None:
        raise IsoptError("A stored front holds no rows to fit on: load it with Front.from_json(source, X=X, y=y).")
    return learner
