"""Spreading batches of columns over threads, processes or a Dask cluster, through joblib."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from isopt._types import Floats
from isopt.data._columns import Columns

Evaluate = Callable[[Columns], Floats]

_BATCH_SECONDS = 0.25  # of work between two looks at the clock
_WORTH_THREADS = 0.04  # seconds of waiting work from which joblib's threads repay their start
_WORTH_PROCESSES = 3.0  # seconds of work, done and waiting, from which new processes do
_TASKS_PER_WORKER = 8  # small tasks, so that the workers finish together


class BatchRunner:
    """Times the work as it goes, to size batches and to keep small jobs serial. Timing never alters a score."""

    def __init__(self, evaluate: Evaluate, n_jobs: int | None, in_threads: bool) -> None:
        self._evaluate = evaluate
        self._n_jobs = n_jobs
        self._prefer = "threads" if in_threads else "processes"
        self._seconds_per_column = _BATCH_SECONDS
        self._serial_seconds = 0.0
        self._batches_timed = 0
        self._on_cluster: object = None

    def run(self, columns: Columns) -> Iterator[Floats]:
        """The columns' scores, in order, a batch at a time."""
        on_dask = is_on_dask()
        n_jobs = -1 if on_dask and self._n_jobs is None else self._n_jobs
        workers, done = effective_n_jobs(n_jobs), 0
        while done < len(columns):
            count = max(int(_BATCH_SECONDS / self._seconds_per_column), 1)
            if workers > 1 and (on_dask or self._repays_workers(len(columns) - done)):
                batch = columns.take(slice(done, done + workers * max(4 * count, _TASKS_PER_WORKER)))
                scores = self._in_parallel(batch, n_jobs, workers, on_dask)
            else:
                scores = self._in_series(columns.take(slice(done, done + count)))
            done += len(scores)
            yield scores

    def _repays_workers(self, waiting: int) -> bool:
        seconds = waiting * self._seconds_per_column
        if self._batches_timed < 2 or seconds < _WORTH_THREADS:  # the first batch may have loaded compiled code
            return False
        return self._prefer == "threads" or seconds + self._serial_seconds > _WORTH_PROCESSES

    def _in_series(self, columns: Columns) -> Floats:
        start = time.perf_counter()
        scores = self._evaluate(columns)
        seconds = time.perf_counter() - start
        self._serial_seconds += seconds
        self._note(seconds / len(columns))
        return scores

    def _in_parallel(self, columns: Columns, n_jobs: int | None, workers: int, on_dask: bool) -> Floats:
        evaluate = self._sent_to_cluster() if on_dask else self._evaluate
        edges = np.linspace(0, len(columns), min(len(columns), workers * _TASKS_PER_WORKER) + 1).astype(int)
        parts = [slice(first, last) for first, last in pairwise(edges)]
        start = time.perf_counter()
        parallel = Parallel(n_jobs, prefer=self._prefer, batch_size=1, pre_dispatch="all")
        scores = np.concatenate(parallel(delayed(_apply)(evaluate, columns.take(part)) for part in parts))
        self._note((time.perf_counter() - start) * min(workers, len(parts)) / len(columns))
        return scores

    def _note(self, seconds_per_column: float) -> None:
        # Batches grow gradually, since the next columns may be larger than those that were timed.
        self._seconds_per_column = max(seconds_per_column, self._seconds_per_column / 32)
        self._batches_timed += 1

    def _sent_to_cluster(self) -> object:
        """A handle to the kernel and its data, which are sent once.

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
