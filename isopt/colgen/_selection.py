"""A whole selection: the search, the guard, and the choice between its rows and all rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from isopt._clock import Clock
from isopt._errors import IsoptError
from isopt._progress import Report
from isopt._types import Ints
from isopt.classifiers import KNearest
from isopt.colgen._driver import ColumnGeneration
from isopt.colgen._guard import FOLDS, GuardReport, Unchecked, cross_validate
from isopt.colgen._result import SelectionResult
from isopt.colgen._round import Round
from isopt.colgen._search import Search
from isopt.colgen._settings import Settings
from isopt.data._columns import Columns
from isopt.data._encoding import take_rows
from isopt.data._training import TrainingSet
from isopt.scoring._metric import format_score, metric_name, score_labels
from isopt.scoring._splits import sample_rows

Callback = Callable[[Round], bool | None]

_MAX_PAIRS = 50_000**2


def select(
    data: TrainingSet, settings: Settings, callback: Callback | None, report: Report
) -> tuple[SelectionResult, Any]:
    """The result, and the classifier fitted on its rows."""
    if callback is not None and not callable(callback):
        raise IsoptError(f"callback must be a function of one round, not {callback!r}.")
    clock, metric = Clock(settings.time_limit), metric_name(settings.metric)
    search = Search(data, settings, clock)
    report("Building the initial columns", 0, settings.max_rounds)
    run = ColumnGeneration(search)
    with clock.stoppable():
        for finished in run:
            best = format_score(metric, finished.best_score)
            report(f"Round {finished.number}, best search score {best}", finished.number, settings.max_rounds)
            if callback is not None and callback(finished):
                clock.reason = "callback"
    rows = run.selection()
    guard, unchecked_because = _guard(data, settings, clock, report)
    kept_all_because = _reason_to_keep_all(search, rows, guard)
    everything = np.arange(len(data))
    rows = everything if kept_all_because else rows

    estimator, learner, scorer = search._learner.fit(rows), search._learner, search._scorer
    counts = {"class": data.classes, "before": data.class_counts}
    result = SelectionResult(
        n_rows=len(data),
        sample_indices=rows,
        classifier=settings.described()["classifier"],
        metric=metric,
        score_on=settings.score_on,
        search_score=scorer.score_rows(rows),
        all_rows_search_score=scorer.score_rows(everything),
        training_score=_training_score(search, estimator),
        all_rows_training_score=_training_score(search, learner.on_all_rows),
        guard=guard,
        unchecked_because=unchecked_because,
        kept_all_because=kept_all_because,
        stop_reason=clock.reason or str(run.stop_reason),
        class_counts=pd.DataFrame(counts | {"after": np.bincount(data.labels[rows], minlength=len(data.classes))}),
        history=run.history,
        size_curve=search._archive.curve(),
        columns_scored=scorer.n_scored,
        columns_unusable=scorer.n_unusable,
        seconds=clock.elapsed,
        settings=settings.described(),
    )
    return result, estimator


def _training_score(search: Search, fitted: Any) -> float:
    """On all training rows, except that kNN on a huge table, which would compare every pair, gets a sample."""
    data = search._learner.data
    X, y = data.X, data.y
    if isinstance(fitted, KNearest) and len(data) ** 2 > _MAX_PAIRS:
        rows = sample_rows(data.labels, max(_MAX_PAIRS // len(data), 2_000), np.random.default_rng(0))
        X, y = take_rows(X, rows), y[rows]
    return score_labels(search._settings.metric, y, fitted.predict(X))


def _guard(
    data: TrainingSet, settings: Settings, clock: Clock, report: Report
) -> tuple[GuardReport | None, str | None]:
    """The guard's report, or why there is none."""
    if not settings.guard:
        return None, "the guard is off"
    try:
        with clock.stoppable():
            return cross_validate(data, settings, clock, lambda fold: report("Cross-validating", fold, FOLDS)), None
    except Unchecked as reason:
        return None, str(reason)
    return None, "the run ended before the guard did"


def _reason_to_keep_all(search: Search, rows: Ints, guard: GuardReport | None) -> str | None:
    everything = np.arange(search.n_rows)
    if len(rows) == search.n_rows:
        return "no smaller selection scored better"
    if not (search._settings.guard and search.allows(everything)):
        return None
    if not search._master.permits(Columns.of([everything], search.n_rows), search.n_rows):
        return None
    # A loss within one standard error is no evidence of harm, and the teacher's opinion decides.
    if guard is not None and guard.change < (guard.low - guard.change) / 2:
        return "selection did worse than all rows in cross-validation"
    if search._clock.reason is None and search._scorer.score_rows(rows) < search._scorer.score_rows(everything):
        return "no selection was found that scores as well as all rows"
    return None
