"""Models with rows to judge them on: the test rows, the guard's folds, or folds of their own."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from isopt.core import Ints, IsoptError
from isopt.data import TrainingSet, sample_rows, weights_argument
from isopt.scoring import Learner
from isopt.selection import cause_of
from isopt.study._diagnostics.calls import Forgotten
from isopt.study._diagnostics.run import Run
from isopt.validation import FoldRows, cv_within, fold_rows_of, reusable, splits_of

_FOLDS = 3
_FEWEST_ROWS = 15
_JUDGED_ROWS = 21_000  # over all folds
_LONGEST_REPEATED = 120.0  # seconds of the run itself


class Unjudged(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Trial:
    training: TrainingSet
    judged: TrainingSet
    positions: Ints  # of the judged rows in their table
    on_all_rows: Any
    on_kept_rows: Any = None
    rows: Ints = field(default_factory=lambda: np.empty(0, int))  # kept of `training`


def on_whole(run: Run, judged: TrainingSet) -> Trial:
    """The models that were returned."""
    return Trial(run.data, judged, np.arange(len(judged)), *run.models, run.rows)


def guard_folds(run: Run) -> tuple[FoldRows, ...]:
    return fold_rows_of(run.result.guard) if run.result and run.result.guard else ()


def of_guard(run: Run) -> list[Trial]:
    """The guard's models, fitted again. Where all rows were returned, so they are in each fold."""
    trials = []
    for fold in guard_folds(run):
        learner = run.learner_of(run.data.take(fold.training), fold.seed)
        rows = np.arange(len(fold.training)) if run.keeps_all else fold.selected
        trials.append(replace(_trial(run, learner, fold.judged), on_kept_rows=learner.fit(rows), rows=rows))
    return trials


def cross_validated(run: Run) -> tuple[list[Trial], str]:
    """Trials in which the selection is made again. If it cannot be, they have no kept rows, and the text says why."""
    try:
        splits = _splits(run)
        trials = [_trial(run, run.learner_of(run.data.take(training), seed=0), judged) for training, judged in splits]
    except ValueError as error:
        raise Unjudged(f"cross-validation fails ({cause_of(error)})") from error
    try:
        return [_selected(run, trial, training) for trial, (training, _) in zip(trials, splits, strict=True)], ""
    except Unjudged as reason:
        return trials, str(reason)


def _splits(run: Run) -> list[tuple[Ints, Ints]]:
    data = run.data
    splits = splits_of(reusable(run.call.arguments.get("cv")) or _FOLDS, data, seed=0)
    if len(data) < _FEWEST_ROWS or not all(len(training) and np.ptp(data.labels[training]) for training, _ in splits):
        raise Unjudged("the table has too few rows or groups to cross-validate")
    rng = np.random.default_rng(0)
    most = max(_JUDGED_ROWS // len(splits), 100)
    return [(np.sort(training), judged[sample_rows(data.labels[judged], most, rng)]) for training, judged in splits]


def _trial(run: Run, learner: Learner, judged: Ints) -> Trial:
    return Trial(learner.data, run.data.take(judged), judged, learner.on_all_rows)


def _selected(run: Run, trial: Trial, training: Ints) -> Trial:
    if run.keeps_all:
        return replace(trial, on_kept_rows=trial.on_all_rows, rows=np.arange(len(training)))
    if run.is_cut_short:
        raise Unjudged("the run was cut short")
    if run.seconds > _LONGEST_REPEATED:
        raise Unjudged("the run took too long to repeat on each fold")
    if any(isinstance(value, Forgotten) for value in run.call.arguments.values()):
        raise Unjudged("a front does not keep the objects that it was given")
    try:
        rows, model = _select_again(run, trial.training, training)
    except Exception as error:  # a user's formulation may raise anything where it misses its row_data
        raise Unjudged(f"selection fails on a cross-validation fold ({cause_of(error)})") from error
    return replace(trial, on_kept_rows=model, rows=rows)


def _select_again(run: Run, part: TrainingSet, training: Ints) -> tuple[Ints, Any]:
    arguments = dict(run.call.arguments)
    per_row = {"groups": part.groups, "row_data": part.row_data, **weights_argument(part.weights)}
    if arguments.get("cv") is not None:
        arguments["cv"] = cv_within(reusable(arguments["cv"]), training, run.data)
    if run.front is not None:
        front = run.call.function(X=part.X, y=part.y, **arguments, **per_row)
        _stop_if_interrupted(front.stop_reason)
        point = front.knee() if run.point is run.front.knee() else front.at(len(run.rows))
        return point.sample_indices, point.estimator
    selector = run.call.function(**arguments).fit(part.X, part.y, **per_row)
    if ending := getattr(selector, "result_", None) or getattr(selector, "certificate_", None):
        _stop_if_interrupted(ending.stop_reason)
    rows = selector.sample_indices_
    return rows, run.learner_of(part, seed=0).fit(rows)


def _stop_if_interrupted(stop_reason: str) -> None:
    """A selector takes Ctrl-C for itself, and the other folds would go on."""
    if stop_reason == "interrupted":
        raise IsoptError("it was interrupted")
