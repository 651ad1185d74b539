"""The one way in which a selection is repeated on folds and compared with training on all rows.

The guard, `evaluate`, `tune` and `diagnose` differ only in their folds, and in how they select within one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config

from isopt.core import Clock, InfeasibleError, Ints, IsoptError, Report, Stopped, is_whole, silent
from isopt.data import TrainingSet, folds, sample_rows
from isopt.scoring import Learner, Metric, Predictions
from isopt.validation._in_time import fit_on_all_rows, predict_in_time
from isopt.validation._splits import splits_of, warn_of_separated_copies, with_copies_grouped

N_FOLDS = 3
_FEWEST_ROWS = 15
_MOST_JUDGED = 7_000  # rows of a fold


class NoEstimate(Exception):
    """There is no held-out estimate. The message says why, in words that can follow "because"."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The positions of the rows to select from and of those to judge on, and the seed for whatever is random."""

    training: Ints
    judged: Ints
    seed: int = 0


class FoldSelection(NamedTuple):
    """What was selected within one fold."""

    learner: Learner  # bound to the fold's training rows
    rows: Ints  # positions among those rows
    model: Any = None  # only where it is not simply the learner fitted on these rows


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One fold's models from all training rows and from the kept rows, with their predictions of the judged rows."""

    fold: Fold
    training: TrainingSet
    judged: TrainingSet
    rows: Ints  # the kept rows' positions in `training`
    all_rows_model: Any
    kept_model: Any
    all_rows: Predictions
    kept: Predictions


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The results of some folds, with their predictions pooled."""

    results: Sequence[FoldResult]

    @property
    def positions(self) -> Ints:
        """The position of each predicted row in its table."""
        return np.concatenate([result.fold.judged for result in self.results])

    @cached_property
    def all_rows(self) -> Predictions:
        return Predictions.join([result.all_rows for result in self.results])

    @cached_property
    def kept(self) -> Predictions:
        return Predictions.join([result.kept for result in self.results])

    @cached_property
    def constant(self) -> Predictions:
        """The predictions of a model that knows only the training target, such as its commonest class."""
        return Predictions.join([result.all_rows.baseline(result.training) for result in self.results])


def compare_on_folds(
    data: TrainingSet,
    folds: Sequence[Fold],
    select: Callable[[Fold], FoldSelection],
    metric: Metric,
    *,
    clock: Clock | None = None,
    n_threads: int = 1,
    report: Report = silent,
) -> list[FoldResult]:
    """Select within each fold, fit on the kept rows and on all training rows, and predict the judged rows with both.

    With a `clock`, its time limit or Ctrl-C ends the work quietly, and the folds that had finished are returned.
    """
    stoppable = nullcontext if clock is None else clock.stoppable
    config = get_config()  # a new thread starts with scikit-learn's default settings
    finished: dict[int, FoldResult] = {}

    def run(number: int) -> None:
        report("Cross-validating", number, len(folds))
        with stoppable(), config_context(**config):
            finished[number] = _compare_on_fold(data, folds[number], select, metric, clock or Clock())

    # Ctrl-C reaches the clock first, so that the threads stop while they are waited for.
    with ThreadPoolExecutor(n_threads) as threads, stoppable():
        list((threads.map if n_threads > 1 else map)(run, range(len(folds))))
    return [finished[number] for number in sorted(finished)]


def _compare_on_fold(
    data: TrainingSet, fold: Fold, select: Callable[[Fold], FoldSelection], metric: Metric, clock: Clock
) -> FoldResult:
    clock.check()
    try:
        learner, rows, model = select(fold)
        kept_model = learner.fit(rows) if model is None else model
        judged = data.take(fold.judged)
        kept = predict_in_time(kept_model, len(rows), learner, judged, metric, clock)
        all_rows_model = fit_on_all_rows(learner, clock)
        all_rows = predict_in_time(all_rows_model, len(fold.training), learner, judged, metric, clock)
    except Exception:
        clock.check()  # a failure for lack of time is no fault of the fold's
        raise
    return FoldResult(fold, learner.data, judged, rows, all_rows_model, kept_model, all_rows, kept)


def make_folds(data: TrainingSet, cv: Any, seed: int, rng: np.random.Generator) -> tuple[TrainingSet, list[Fold]]:
    """The folds of `cv`, or else three, and the table to judge them on, in which copies of a row are one group.

    `seed` goes to a `cv` that has none, and `rng` draws the rest. A large fold is judged on a sample of its rows.
    """
    if cv is None or is_whole(cv):
        data = with_copies_grouped(data)
    splits = folds(data.labels, data.groups, N_FOLDS, rng) if cv is None else splits_of(cv, data, seed)
    usable = [split for split in splits if _has_variety(data, split[0])]
    if not usable or (cv is None and (len(data) < _FEWEST_ROWS or len(usable) < len(splits))):
        raise NoEstimate("the table has too few rows or groups to cross-validate")
    if data.groups is not None or not (cv is None or is_whole(cv)):
        warn_of_separated_copies(data, usable)
    made = []
    for training, held_out in usable:
        fold_seed = int(rng.integers(2**31))
        made.append(Fold(np.sort(training), held_out[sample_rows(data.labels[held_out], _MOST_JUDGED, rng)], fold_seed))
    return data, made


@contextmanager
def no_estimate_on_failure() -> Iterator[None]:
    """Turn a failure on a fold into `NoEstimate`. The whole table passed, so the fold's rows are the cause."""
    try:
        yield
    except (Stopped, MemoryError, NoEstimate):
        raise
    except Exception as error:
        if isinstance(error, InfeasibleError):
            what = "the constraints cannot be met"
        else:  # any error but isopt's own comes from the user's estimator
            what = "selection fails" if isinstance(error, IsoptError) else "the classifier fails"
        raise NoEstimate(f"{what} on a cross-validation fold ({cause_of(error)})") from error


def cause_of(error: Exception) -> str:
    """An error's first line, to quote within a sentence."""
    text = str(error).strip().partition("\n")[0].rstrip(".")
    return text if isinstance(error, ValueError) and text else f"{type(error).__name__}: {text}".rstrip(": ")


def _has_variety(data: TrainingSet, rows: Ints) -> bool:
    """Whether these rows have two different targets, and so something to learn."""
    present = rows if data.weights is None else rows[data.weights[rows] > 0]
    return len(present) > 0 and bool(np.ptp(data.labels[present]))
