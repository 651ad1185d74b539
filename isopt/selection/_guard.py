"""The guard: cross-validate the whole procedure against training on all rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from isopt._clock import Clock
from isopt._errors import InfeasibleError
from isopt.data._encoding import take_rows
from isopt.data._training import TrainingSet
from isopt.scoring._intervals import bootstrap_change
from isopt.scoring._metrics import get_metric
from isopt.scoring._splits import folds, sample_rows
from isopt.selection._assembly import start_search
from isopt.selection._settings import Settings

FOLDS = 3
_MIN_ROWS = 15
_HELD_OUT_ROWS = 7_000  # per fold


@dataclass(frozen=True)
class GuardReport:
    """Scores on the true labels of held-out rows, and a 95% bootstrap interval for their difference."""

    all_rows_score: float
    selected_score: float
    change: float
    low: float
    high: float
    folds: int


class Unchecked(Exception):
    """The guard cannot run on this table. The message says why."""


def cross_validate(data: TrainingSet, settings: Settings, clock: Clock, report: Callable[[int], None]) -> GuardReport:
    """Each fold fits its own teacher and chooses its own size, so held-out rows shape nothing that they judge."""
    rng = np.random.default_rng([settings.random_state, FOLDS])
    splits = folds(data.labels, data.groups, FOLDS, rng)
    if len(data) < _MIN_ROWS or len(splits) < 2 or any(np.ptp(data.labels[rows]) == 0 for rows, _ in splits):
        raise Unchecked("the table has too few rows or groups to cross-validate")
    judged, before, after = [], [], []
    for number, (training, held_out) in enumerate(splits):
        report(number)
        clock.check()
        try:
            run = start_search(data.take(training), replace(settings, random_state=int(rng.integers(2**31))), clock)
            learner = run.search.problem.objective.learner
            for _ in run:
                pass
            clock.check()
            judged.append(held_out[sample_rows(data.labels[held_out], _HELD_OUT_ROWS, rng)])
            X = take_rows(data.X, judged[-1])
            before.append(learner.on_all_rows.predict(X))
            after.append(learner.fit(run.selection()).predict(X))
        except ValueError as error:  # the whole table passed, so the fold's missing rows are the cause
            cause = "the constraints cannot be met" if isinstance(error, InfeasibleError) else "the classifier fails"
            raise Unchecked(f"{cause} on a cross-validation fold") from error
    rows = np.concatenate(judged)
    units = rows if data.groups is None else data.groups[rows]
    true, predictions = data.y[rows], (np.concatenate(before), np.concatenate(after))
    change = bootstrap_change(settings.metric, true, *predictions, units, rng)
    all_rows, selected = (get_metric(settings.metric).of_labels(true, predicted) for predicted in predictions)
    return GuardReport(all_rows, selected, change.estimate, change.low, change.high, len(splits))
