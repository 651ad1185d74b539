"""What `evaluate` and `tune` share: selecting on one split, and running many such trials in parallel and resumably."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from isopt import __version__
from isopt.classifiers import UnseenLevelWarning
from isopt.core import Clock, Data, Ints, IsoptError, check_jobs, is_whole, progress, termination_as_interrupt
from isopt.data import TrainingSet, as_frame, check_selector, weights_argument
from isopt.represent import RepresentativeSelector
from isopt.scoring import is_on_dask
from isopt.selection import ColumnGenerationSelector, Settings, make_objective, plan_search
from isopt.storage import from_json, to_json
from isopt.validation import Fold, cause_of, cv_within, reusable, splits_of

Record = dict[str, Any]  # what one trial found
Trial = Callable[[], Record]

_WITHOUT_EFFECT = ("n_jobs", "verbose")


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


def check_unweighted_selector(selector: Any) -> None:
    """A study fits the learner on the kept rows as they are, which would ignore any weights that a selector gives."""
    check_selector(selector)
    if isinstance(selector, RepresentativeSelector):
        raise IsoptError(
            "evaluate and tune would ignore the weights of a RepresentativeSelector: read its summary(), or "
            "cross-validate it within SelectedClassifier or SelectedRegressor."
        )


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
    if settings.score_on == "teacher":
        settings = replace(settings, score_on="training", teacher=None)
    plan_search(make_objective(data, settings), settings, Clock())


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


class Checkpoint:
    """Finished trials by name. With a path, they are loaded from it and saved to it as they come.

    Fingerprints tie the file to one table and one set of settings.
    """

    def __init__(self, path: str | PathLike[str] | None, data: TrainingSet, settings: list[Any]) -> None:
        self.records: dict[str, Record] = {}
        self._path = None if path is None else Path(path).expanduser()
        if self._path is None:
            return
        self._owner = {"table": _table_fingerprint(data), "settings": fingerprint([__version__, *settings])}
        if self._path.exists():
            self.records = self._load(self._path)
        self._save()  # a path that cannot be written fails now, and not after the first trial

    def add(self, name: str, record: Record) -> None:
        self.records[name] = record
        self._save()

    def _load(self, path: Path) -> dict[str, Record]:
        remedy = "name another checkpoint file, or delete this one to start again"
        try:
            saved = from_json("checkpoint", path, ["table", "settings", "records"])
        except IsoptError:
            raise IsoptError(f"{path} is not a checkpoint that isopt can read: name another file.") from None
        for part, other in {"table": "another table", "settings": "other settings"}.items():
            if saved[part] != self._owner[part]:
                raise IsoptError(f"The checkpoint {path} holds results for {other}: {remedy}.")
        return {
            name: {key: np.nan if value is None else value for key, value in record.items()}
            for name, record in saved["records"].items()
        }

    def _save(self) -> None:
        if self._path is not None:
            to_json("checkpoint", self._owner | {"records": self.records}, self._path)


def fingerprint(value: Any) -> str:
    """A digest that is equal for equal settings, in any process."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        content = repr(value).encode()
    elif isinstance(value, list | tuple):
        content = " ".join(map(fingerprint, value)).encode()
    elif isinstance(value, dict):
        content = " ".join(sorted(map(fingerprint, value.items()))).encode()
    elif hasattr(value, "get_params") and not isinstance(value, type):
        parameters = {name: v for name, v in value.get_params(deep=False).items() if name not in _WITHOUT_EFFECT}
        content = fingerprint([type(value).__module__, type(value).__qualname__, parameters]).encode()
    else:
        content = cloudpickle.dumps(value)
    return hashlib.sha256(content).hexdigest()


def _table_fingerprint(data: TrainingSet) -> str:
    X = [data.X.shape, data.X.data, data.X.indices, data.X.indptr] if sparse.issparse(data.X) else _cells(data.X)
    facts = None if data.row_data.empty else _cells(data.row_data)
    return joblib.hash([X, _cells(data.y[:, None]), data.groups, facts, data.weights])


def _cells(table: Data) -> list[Any]:
    frame = as_frame(table)
    return [str(list(frame.dtypes.astype(str).items())), pd.util.hash_pandas_object(frame, index=False).to_numpy()]
