"""What `evaluate` and `tune` share: selecting on one split, and running many such trials in parallel."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from isopt.classifiers import UnseenLevelWarning
from isopt.core import Clock, Ints, IsoptError, check_jobs, is_whole, progress, termination_as_interrupt
from isopt.data import TrainingSet, weights_argument
from isopt.scoring import is_on_dask
from isopt.selection import ColumnGenerationSelector, Settings, make_objective, plan_search
from isopt.study._checkpoint import Checkpoint, Record
from isopt.validation import Fold, cause_of, cv_within, reusable, splits_of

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


def outer_cv(selector: Any, cv: Any, is_otherwise_set: bool, others: str) -> Any:
    """The `cv` to split by. If the user sets no splits, it is the selector's own, so that an order in time holds."""
    if cv is not None and is_otherwise_set:
        raise IsoptError(f"cv fixes the number and size of the splits: leave out {others}.")
    own = getattr(selector, "cv", None)
    return reusable(own if cv is None and not is_otherwise_set and not is_whole(own) else cv)


def check_settings(selector: Any, data: TrainingSet) -> None:
    """Raise what the selector's search would raise about its settings, without fitting a teacher."""
    if not isinstance(selector, ColumnGenerationSelector):
        return
    settings = settings_of(selector, data)
    if settings.cv is not None:
        splits_of(settings.cv, data, settings.random_state)
    untaught = replace(settings, score_on="training", teacher=None) if settings.score_on == "teacher" else settings
    plan_search(make_objective(data, untaught), untaught, Clock())


def settings_of(selector: ColumnGenerationSelector, data: TrainingSet) -> Settings:
    """The selector's settings for this table. They come from a clone, so that a random generator is not advanced."""
    return Settings.of(clone(selector).get_params(deep=False)).for_table(data)


@contextmanager
def failure_on(fold: Fold, data: TrainingSet) -> Iterator[None]:
    """Say that a failure is a split's, since the whole table may well pass."""
    where = f"a split that trains on {len(fold.training):,} of the {len(data):,} rows"
    try:
        yield
    except IsoptError as error:
        raise type(error)(f"On {where}: {cause_of(error)}.") from error
    except (ValueError, IndexError) as error:
        raise IsoptError(
            f"The classifier fails on {where} ({cause_of(error)}): let it take values that it has not seen, "
            "or use a built-in one."
        ) from error


def select_on_fold(selector: Any, data: TrainingSet, fold: Fold, training: TrainingSet) -> Ints:
    """Fit a copy of the selector on `training`, the fold's rows of `data`, with its limits and `cv` scaled to them.

    A selection that Ctrl-C cut short is not a finished one, so the interrupt is passed on.
    """
    selector = clone(selector)
    if isinstance(selector, ColumnGenerationSelector):
        settings = settings_of(selector, data)
        cv = cv_within(settings.cv, fold.training, data)
        selector.set_params(costs=settings.costs, cv=cv, **settings.limits_on_fold(data, training))
    if hasattr(selector, "verbose"):
        selector.set_params(verbose=False)
    weights = weights_argument(training.weights)
    selector.fit(training.X, training.y, groups=training.groups, row_data=training.row_data, **weights)
    outcome = getattr(selector, "result_", None) or getattr(selector, "certificate_", None)
    if outcome is not None and outcome.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return selector.sample_indices_
