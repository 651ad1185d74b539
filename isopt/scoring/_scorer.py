"""Scores of columns: in batches, in parallel where that pays, and never twice."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from isopt._clock import Clock
from isopt._errors import IsoptError
from isopt._types import Data, Floats, Ints
from isopt.classifiers._base import Kernel
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.scoring._batches import BatchRunner
from isopt.scoring._learner import UNUSABLE, Learner
from isopt.scoring._metric import Judge, MetricChoice
from isopt.scoring._reference import Reference

_PREDICTIONS = 1 << 20  # held at a time


def score_columns(
    classifier: Any,
    X: Data,
    y: Data,
    columns: Any,
    *,
    metric: MetricChoice = "accuracy",
    n_jobs: int | None = None,
) -> Floats:
    """The score on all of (X, y) of the classifier fitted on each column's rows alone.

    `columns` is a boolean matrix with a line per column and an entry per row, or a list of arrays of row
    positions. A column that is empty, or that the classifier cannot be fitted on, scores NaN.
    """
    data = TrainingSet.of(X, y)
    batch = _as_columns(columns, len(data))
    learner = Learner(classifier, data, seed=0)
    return Scorer(learner, Reference(data.X, data.labels), metric, n_jobs).score(batch)


class Scorer:
    def __init__(
        self,
        learner: Learner,
        reference: Reference,
        metric: MetricChoice,
        n_jobs: int | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.learner = learner
        judge = Judge.of(metric, learner.data.classes, reference.labels, reference.probabilities)
        self.evaluate = Evaluator(learner.kernel(reference.X, reference.left_out), judge)
        self._runner = BatchRunner(self.evaluate, n_jobs, in_threads=learner.is_fast and not callable(metric))
        self._clock = clock or Clock()
        self._known: dict[int, float] = {}
        self.n_unusable = 0

    @property
    def n_scored(self) -> int:
        return len(self._known)

    def score(self, columns: Columns) -> Floats:
        """Each column's score, NaN where it is unusable. Raises `Stopped` between batches when time is up."""
        keys = columns.keys().tolist()
        new = {key: position for position, key in enumerate(keys) if key not in self._known}
        waiting, done = list(new), 0
        batch = columns if len(new) == len(keys) else columns.take(np.array(list(new.values()), dtype=int))
        for scores in self._runner.run(batch):
            self._known.update(zip(waiting[done : done + len(scores)], scores.tolist(), strict=True))
            self.n_unusable += int(np.isnan(scores).sum())
            done += len(scores)
            if done < len(waiting):
                self._clock.check()
        return np.array([self._known[key] for key in keys], dtype=float)

    def score_rows(self, rows: Ints) -> float:
        return float(self.score(Columns.of([rows], len(self.learner.data)))[0])


@dataclass(frozen=True)
class Evaluator:
    """All that a worker needs to turn columns into scores."""

    kernel: Kernel
    judge: Judge

    def __call__(self, columns: Columns) -> Floats:
        scores = np.full(len(columns), np.nan)
        filled = np.flatnonzero(columns.sizes)
        step = max(_PREDICTIONS // len(self.judge.labels), 1)
        for start in range(0, len(filled), step):
            part = filled[start : start + step]
            predictions = self.kernel.predict(columns if len(part) == len(columns) else columns.take(part))
            usable = predictions[:, 0] != UNUSABLE
            scores[part[usable]] = self.judge.scores(predictions if usable.all() else predictions[usable])
        return np.where(np.isfinite(scores), scores, np.nan)


def _as_columns(columns: Any, n_rows: int) -> Columns:
    if isinstance(columns, Columns) and columns.n_rows == n_rows:
        return columns
    if getattr(columns, "ndim", None) == 2:
        columns = np.asarray(columns)
        if columns.dtype == bool and columns.shape[1] == n_rows:
            return Columns.from_mask(columns)
    return Columns.of((_as_positions(np.asarray(column), n_rows) for column in columns), n_rows)


def _as_positions(column: np.ndarray, n_rows: int) -> Ints:
    if column.dtype == bool and column.shape == (n_rows,):
        return np.flatnonzero(column)
    if column.ndim != 1 or (column.size and column.dtype.kind not in "iu"):
        raise IsoptError(f"Give each column as {n_rows:,} booleans, or as an array of whole row positions.")
    return column
