"""What `evaluate` and `tune` share: running many selections in parallel, resumably, until Ctrl-C."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from isopt.classifiers import UnseenLevelWarning
from isopt.core import Ints, IsoptError, check_jobs, progress, termination_as_interrupt
from isopt.data import TrainingSet, weights_argument
from isopt.scoring import is_on_dask
from isopt.selection import ColumnGenerationSelector, Settings, cause_of, limits_on_part
from isopt.study._checkpoint import Checkpoint, Record
from isopt.validation import cv_within

Trial = Callable[[], Record]


def run_trials(
    trials: Mapping[str, Trial], checkpoint: Checkpoint, title: str, n_jobs: int | None, verbose: bool | int
) -> None:
    """Add the trials that the checkpoint lacks to it. Ctrl-C ends this quietly, and keeps the finished ones."""
    check_jobs(n_jobs)
    if n_jobs is None and is_on_dask():
        n_jobs = -1
    waiting = [name for name in trials if name not in checkpoint.records]
    done, side_by_side = len(trials) - len(waiting), effective_n_jobs(n_jobs) > 1
    try:
        with termination_as_interrupt(), progress(verbose) as report:
            report(title, done, len(trials))
            # The multiprocessing backend hands back nothing until all is done, so loky's processes take its place.
            backend = None if get_active_backend()[0].supports_return_generator else "loky"
            parallel = Parallel(n_jobs, backend, return_as="generator_unordered", batch_size=1)
            for name, record in parallel(delayed(_run)(name, trials[name], side_by_side) for name in waiting):
                checkpoint.add(name, record)
                done += 1
                report(title, done, len(trials))
    except KeyboardInterrupt:
        pass


def _run(name: str, trial: Trial, side_by_side: bool) -> tuple[str, Record]:
    with (
        threadpool_limits(1),
        parallel_config(backend="sequential") if side_by_side else nullcontext(),
        warnings.catch_warnings(action="ignore", category=UnseenLevelWarning),
    ):
        return name, trial()


def seeded(selector: Any, seed: int) -> Any:
    """An unfitted copy, with this seed unless it has one of its own."""
    copy = clone(selector)
    return copy.set_params(random_state=seed) if getattr(copy, "random_state", 0) is None else copy


def for_part(selector: Any, data: TrainingSet, rows: Ints, part: TrainingSet) -> Any:
    """An unfitted copy that does on `part`, which is these rows of `data`, what the selector does on all of them."""
    copy = clone(selector)
    if not isinstance(copy, ColumnGenerationSelector):
        return copy
    settings = Settings.of(clone(copy).get_params(deep=False)).for_table(data)
    limits = limits_on_part(settings, data, part)
    return copy.set_params(costs=settings.costs, cv=cv_within(settings.cv, rows, data), **limits)


@contextmanager
def failure_on(part: TrainingSet, data: TrainingSet) -> Iterator[None]:
    """Say that a failure is a split's, since the whole table may well pass."""
    where = f"a split that trains on {len(part):,} of the {len(data):,} rows"
    try:
        yield
    except IsoptError as error:
        raise type(error)(f"On {where}: {cause_of(error)}.") from error
    except (ValueError, IndexError) as error:
        raise IsoptError(
            f"The classifier fails on {where} ({cause_of(error)}): let it take values that it has not seen, "
            "or use a built-in one."
        ) from error


def kept_rows(selector: Any, data: TrainingSet) -> Ints:
    """Fit the selector. A selection that Ctrl-C cut short is no finished trial, so the interrupt goes on."""
    if hasattr(selector, "verbose"):
        selector.set_params(verbose=False)
    selector.fit(data.X, data.y, groups=data.groups, row_data=data.row_data, **weights_argument(data.weights))
    outcome = getattr(selector, "result_", None) or getattr(selector, "certificate_", None)
    if outcome is not None and outcome.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return selector.sample_indices_
