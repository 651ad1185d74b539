"""Measuring columns in batches, which joblib spreads over threads, processes or a Dask cluster."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed  # these carry scikit-learn's settings to the workers

from isopt.classifiers import Loss
from isopt.core import Array, Clock, Floats
from isopt.data import Columns
from isopt.scoring._loss_metrics import mean_loss
from isopt.scoring._metric import Metric
from isopt.scoring._responses import Responder, Response, are_usable
from isopt.scoring._targets import EvaluationTargets

_PREDICTIONS = 1 << 19  # held at a time

Evaluate = Callable[[Columns], Floats]

_BATCH_SECONDS = 0.25  # of work between two looks at the clock
_PARALLEL_SECONDS = 1.0
_LEAST_SECONDS = 0.05
_THREADS_FROM = 0.04  # seconds of waiting work from which joblib's threads repay their start
_PROCESSES_FROM = 3.0  # seconds of work, done and waiting, from which new processes do
_TASKS_PER_WORKER = 8  # small tasks, so that the workers finish together


@dataclass(frozen=True)
class Evaluator:
    """Gives columns their metric and loss, a bounded number of predictions at a time. Workers need nothing else."""

    responder: Responder
    metric: Metric
    targets: EvaluationTargets
    loss: Loss | None = None

    @property
    def kernel(self) -> Any:
        return self.responder.kernel

    def __call__(self, columns: Columns) -> Floats:
        """Return each column's metric and loss (0 if none is asked for). Both are NaN if it is unusable."""
        measured = np.full((len(columns), 2), np.nan)
        filled = np.flatnonzero(columns.sizes)
        wanted: list[Response] = [self.metric.response, "probabilities"] if self.loss else [self.metric.response]
        per_query = 1 if wanted[-1] in ("labels", "numbers") else max(len(self.targets.classes), 1)
        step = max(_PREDICTIONS // (len(self.targets) * per_query), 1)
        for start in range(0, len(filled), step):
            part = filled[start : start + step]
            batches = self.responder.respond(columns if len(part) == len(columns) else columns.take(part), wanted)
            usable = are_usable(batches[0])
            if usable.any():
                measured[part[usable]] = self._measure(batches if usable.all() else [b[usable] for b in batches])
        measured[~np.isfinite(measured).all(axis=1)] = np.nan
        return measured

    def _measure(self, batches: list[Array]) -> Floats:
        scores = self.metric.scores(batches[0], self.targets)
        losses = mean_loss(self.loss, batches[-1], self.targets) if self.loss else np.zeros(len(scores))
        return np.column_stack([scores, losses])


class BatchRunner:
    """Times the work as it goes, to size batches and to keep small jobs serial. Timing never alters a score."""

    def __init__(self, evaluate: Evaluate, n_jobs: int | None, in_threads: bool) -> None:
        self._evaluate = evaluate
        self._n_jobs = n_jobs
        self._prefer = "threads" if in_threads else "processes"
        self._seconds_per_column = _BATCH_SECONDS
        self._seconds_per_row = 1e-9
        self._serial_seconds = 0.0
        self._batches_timed = 0
        self._on_cluster: object = None

    def run(self, columns: Columns, clock: Clock | None = None) -> Iterator[Floats]:
        """Yield the columns' scores, in order, a batch at a time. Batches shrink as the clock runs out."""
        on_dask = is_on_dask()
        n_jobs = -1 if on_dask and self._n_jobs is None else self._n_jobs
        workers = effective_n_jobs(n_jobs)
        while len(columns):
            remaining = math.inf if clock is None else clock.remaining
            if workers > 1 and (on_dask or self._repays_workers(len(columns), remaining)):
                seconds = min(max(_PARALLEL_SECONDS, _TASKS_PER_WORKER * self._seconds_per_column), remaining / 2)
                count = max(self._count_within(workers * seconds, columns), workers)
                scores = self._in_parallel(columns.take(slice(count)), n_jobs, workers, on_dask)
            else:
                count = self._count_within(min(_BATCH_SECONDS, remaining + _LEAST_SECONDS), columns)
                scores = self._in_series(columns.take(slice(count)))
            yield scores
            if count >= len(columns):
                return
            columns = columns.take(slice(count, None))

    def _count_within(self, seconds: float, columns: Columns) -> int:
        """Count the first columns that fit the time, whether it goes by columns or by their rows."""
        by_rows = np.searchsorted(columns.starts, columns.starts[0] + int(seconds / self._seconds_per_row), "right") - 1
        return max(min(int(seconds / self._seconds_per_column), int(by_rows)), 1)

    def _repays_workers(self, waiting: int, remaining: float) -> bool:
        seconds = waiting * self._seconds_per_column
        if self._batches_timed < 2 or seconds < _THREADS_FROM:  # the first batch may have loaded compiled code
            return False
        return self._prefer == "threads" or min(seconds + self._serial_seconds, remaining / 2) > _PROCESSES_FROM

    def _in_series(self, columns: Columns) -> Floats:
        start = time.perf_counter()
        scores = self._evaluate(columns)
        seconds = time.perf_counter() - start
        self._serial_seconds += seconds
        self._note(seconds, columns)
        return scores

    def _in_parallel(self, columns: Columns, n_jobs: int | None, workers: int, on_dask: bool) -> Floats:
        evaluate = self._sent_to_cluster() if on_dask else self._evaluate
        edges = np.linspace(0, len(columns), min(len(columns), workers * _TASKS_PER_WORKER) + 1).astype(int)
        parts = [slice(first, last) for first, last in pairwise(edges)]
        start = time.perf_counter()
        parallel = Parallel(n_jobs, prefer=self._prefer, batch_size=1, pre_dispatch="all")
        scores = np.concatenate(parallel(delayed(_apply)(evaluate, columns.take(part)) for part in parts))
        self._note((time.perf_counter() - start) * min(workers, len(parts)), columns)
        return scores

    def _note(self, seconds: float, columns: Columns) -> None:
        # Batches grow gradually, since a few columns say little about the next.
        seconds = max(seconds, 1e-6)
        self._seconds_per_column = max(seconds / len(columns), self._seconds_per_column / 32)
        self._seconds_per_row = seconds / max(len(columns.rows), 1)
        self._batches_timed += 1

    def _sent_to_cluster(self) -> object:
        """Return a handle to the kernel and its data, which are sent once.

        They go as a task's result. Scattered data would be lost for good with the last worker that held it.
        """
        if self._on_cluster is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                client = get_active_backend()[0].client
                self._on_cluster = client.submit(partial(_kernel_and_data, self._evaluate), pure=False)
        return self._on_cluster


def is_on_dask() -> bool:
    return type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"


def _kernel_and_data(evaluate: Evaluate) -> Evaluate:
    return evaluate


def _apply(evaluate: Any, columns: Columns) -> Floats:
    # When a cluster shrinks to one thread, joblib runs the tasks here, where nothing has resolved the handle.
    return (evaluate if callable(evaluate) else evaluate.result())(columns)
