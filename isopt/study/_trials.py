"""What `evaluate` and `tune` share: running many selections in parallel, resumably, until Ctrl-C."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from isopt._checks import check_jobs
from isopt._errors import IsoptError
from isopt._progress import progress
from isopt._sampler import Sampler
from isopt._types import Ints
from isopt.classifiers import KNearest
from isopt.data._training import TrainingSet
from isopt.scoring._batches import is_on_dask
from isopt.study._checkpoint import Checkpoint, Record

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
        with progress(verbose) as report:
            report(title, done, len(trials))
            parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
            for name, record in parallel(delayed(_run)(name, trials[name], side_by_side) for name in waiting):
                checkpoint.add(name, record)
                done += 1
                report(title, done, len(trials))
    except KeyboardInterrupt:
        pass


def _run(name: str, trial: Trial, side_by_side: bool) -> tuple[str, Record]:
    with threadpool_limits(1), parallel_config(backend="sequential") if side_by_side else nullcontext():
        return name, trial()


def check_selector(selector: Any) -> None:
    if not isinstance(selector, Sampler):
        raise IsoptError(f"{selector!r} is not a selector: pass one such as ColumnGenerationSelector('tree').")


def seeded(selector: Any, seed: int) -> Any:
    """An unfitted copy, with this seed unless it has one of its own."""
    copy = clone(selector)
    return copy.set_params(random_state=seed) if getattr(copy, "random_state", 0) is None else copy


def classifier_of(selector: Any) -> Any:
    """The classifier that a selector chooses rows for."""
    return selector.classifier if hasattr(selector, "classifier") else KNearest(selector.n_neighbors)


def kept_rows(selector: Any, data: TrainingSet) -> Ints:
    """Fit the selector. A selection that Ctrl-C cut short is no finished trial, so the interrupt goes on."""
    if hasattr(selector, "verbose"):
        selector.set_params(verbose=False)
    selector.fit(data.X, data.y, groups=data.groups, row_data=data.row_data)
    if hasattr(selector, "result_") and selector.result_.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return selector.sample_indices_
