"""The guard: cross-validate the whole procedure against training on all rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from isopt._clock import Clock
from isopt._errors import InfeasibleError
from isopt._types import Array, Ints
from isopt.colgen._driver import ColumnGeneration
from isopt.colgen._search import Search
from isopt.colgen._settings import Settings
from isopt.scoring._metric import MetricChoice, score_labels
from isopt.scoring._splits import folds, sample_rows
from isopt.tables._encoding import take_rows
from isopt.tables._training import TrainingSet

FOLDS = 3
_MIN_ROWS = 15
_HELD_OUT_ROWS = 7_000  # per fold
_RESAMPLES = 200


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
            search = Search(data.take(training), replace(settings, random_state=int(rng.integers(2**31))), clock)
            run = ColumnGeneration(search)
            for _ in run:
                pass
            clock.check()
            judged.append(held_out[sample_rows(data.labels[held_out], _HELD_OUT_ROWS, rng)])
            X = take_rows(data.X, judged[-1])
            before.append(search._learner.on_all_rows.predict(X))
            after.append(search._learner.fit(run.selection()).predict(X))
        except ValueError as error:  # the whole table passed, so the fold's missing rows are the cause
            cause = "the constraints cannot be met" if isinstance(error, InfeasibleError) else "the classifier fails"
            raise Unchecked(f"{cause} on a cross-validation fold") from error
    rows = np.concatenate(judged)
    units = rows if data.groups is None else data.groups[rows]
    labels = data.y[rows], np.concatenate(before), np.concatenate(after)
    return _compare(settings.metric, *labels, units, len(splits), rng)


def _compare(
    metric: MetricChoice,
    true: Array,
    before: Array,
    after: Array,
    units: Ints,
    n_folds: int,
    rng: np.random.Generator,
) -> GuardReport:
    classes, codes = np.unique(np.array([true, before, after]), return_inverse=True)
    labels = classes[codes] if callable(metric) else codes
    _, unit_of_row = np.unique(units, return_inverse=True)
    n_units = unit_of_row.max() + 1

    def scores(rows: Ints) -> list[float]:
        return [score_labels(metric, labels[0, rows], predicted[rows]) for predicted in labels[1:]]

    everything = np.arange(len(true))
    draws = (np.bincount(rng.integers(n_units, size=n_units), minlength=n_units) for _ in range(_RESAMPLES))
    changes = np.diff([scores(np.repeat(everything, times[unit_of_row])) for times in draws])
    all_rows, selected = scores(everything)
    change, margin = selected - all_rows, 1.96 * float(np.nanstd(changes, ddof=1))
    return GuardReport(all_rows, selected, change, change - margin, change + margin, n_folds)
