"""Scores of columns: in batches, in parallel where that pays, and never twice."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from isopt._clock import Clock
from isopt._types import Bools, Floats, Ints
from isopt.classifiers._base import Kernel
from isopt.data._columns import Columns
from isopt.scoring._batches import BatchRunner
from isopt.scoring._learner import UNUSABLE, Learner
from isopt.scoring._metric import Metric
from isopt.scoring._reference import Reference
from isopt.scoring._truth import Truth

_PREDICTIONS = 1 << 20  # held at a time


class Objective:
    """A learner's score on the reference rows. Searches that are given one objective share its teacher and cache.

    `reference` may be a function, which is called when the rows are first needed.
    """

    def __init__(
        self,
        learner: Learner,
        metric: Metric,
        reference: Reference | Callable[[], Reference],
        n_jobs: int | None = None,
    ) -> None:
        self.learner = learner
        self.data = learner.data
        self.metric = metric
        self.n_unusable = 0
        self._reference = reference
        self._n_jobs = n_jobs
        self._known: dict[int, float] = {}

    @cached_property
    def reference(self) -> Reference:
        return self._reference() if callable(self._reference) else self._reference

    @cached_property
    def evaluate(self) -> Evaluator:
        reference = self.reference
        truth = Truth.of(self.data.classes, reference.labels, reference.probabilities)
        return Evaluator(self.learner.kernel(reference.X, reference.left_out), self.metric, truth)

    @cached_property
    def _runner(self) -> BatchRunner:
        return BatchRunner(self.evaluate, self._n_jobs, in_threads=self.learner.is_fast and self.metric.is_compiled)

    @property
    def n_scored(self) -> int:
        return len(self._known)

    def for_learner(self, learner: Learner) -> Objective:
        """Another learner's objective, under the same teacher."""
        return Objective(learner, self.metric, self.reference, self._n_jobs)

    def score(self, columns: Columns, clock: Clock | None = None) -> Floats:
        """Each column's score, NaN where it is unusable. Raises `Stopped` between batches when time is up."""
        keys = columns.keys().tolist()
        new = {key: position for position, key in enumerate(keys) if key not in self._known}
        waiting = list(new)
        batch = columns if len(new) == len(keys) else columns.take(np.array(list(new.values()), dtype=int))
        done = 0
        for scores in self._runner.run(batch):
            self._known.update(zip(waiting[done : done + len(scores)], scores.tolist(), strict=True))
            self.n_unusable += int(np.isnan(scores).sum())
            done += len(scores)
            if clock is not None and done < len(waiting):
                clock.check()
        return np.array([self._known[key] for key in keys], dtype=float)

    def score_rows(self, rows: Ints) -> float:
        return float(self.score(Columns.of([rows], len(self.data)))[0])

    def forget_scores(self) -> None:
        self._known = {}

    @cached_property
    def trust(self) -> Floats:
        """The teacher's probability of each row's own label: the mean where it gave none, and 1 with no teacher."""
        reference = self.reference
        if reference.probabilities is None or reference.left_out is None:
            return np.ones(len(self.data))
        real = np.flatnonzero(reference.left_out >= 0)
        rows = reference.left_out[real]
        known = np.maximum(reference.probabilities[real, self.data.labels[rows]], 0.01)
        everywhere = np.full(len(self.data), known.mean())
        everywhere[rows] = known
        return everywhere

    def mistaken(self, column: Columns) -> Bools:
        """The training rows that one column's learner is known to get wrong: those among the reference rows."""
        rows = self.reference.left_out
        if rows is None and len(self.reference.labels) == len(self.data):
            rows = np.arange(len(self.data))
        wrong = np.zeros(len(self.data), bool)
        if rows is not None:
            [predicted] = self.evaluate.kernel.predict(column)
            real = rows >= 0
            wrong[rows[real]] = predicted[real] != self.data.labels[rows[real]]
        return wrong


@dataclass(frozen=True)
class Evaluator:
    """All that a worker needs to turn columns into scores."""

    kernel: Kernel
    metric: Metric
    truth: Truth

    def __call__(self, columns: Columns) -> Floats:
        scores = np.full(len(columns), np.nan)
        filled = np.flatnonzero(columns.sizes)
        step = max(_PREDICTIONS // len(self.truth.labels), 1)
        for start in range(0, len(filled), step):
            part = filled[start : start + step]
            predictions = self.kernel.predict(columns if len(part) == len(columns) else columns.take(part))
            usable = predictions[:, 0] != UNUSABLE
            scores[part[usable]] = self.metric.scores(predictions if usable.all() else predictions[usable], self.truth)
        return np.where(np.isfinite(scores), scores, np.nan)
