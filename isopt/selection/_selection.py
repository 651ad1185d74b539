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
from isopt.classifiers._registry import uses_neighbors
from isopt.data._columns import Columns
from isopt.data._encoding import take_rows
from isopt.data._training import TrainingSet
from isopt.scoring._objective import Objective
from isopt.scoring._splits import sample_rows
from isopt.selection._assembly import start_search
from isopt.selection._guard import FOLDS, GuardReport, Unchecked, cross_validate
from isopt.selection._result import SelectionResult
from isopt.selection._settings import Settings
from isopt.subsets._round import Round
from isopt.subsets._search import Search

Callback = Callable[[Round], bool | None]

_MAX_PAIRS = 50_000**2


def select(
    data: TrainingSet, settings: Settings, callback: Callback | None, report: Report
) -> tuple[SelectionResult, Any]:
    """The result, and the classifier fitted on its rows."""
    if callback is not None and not callable(callback):
        raise IsoptError(f"callback must be a function of one round, not {callback!r}.")
    clock = Clock(settings.time_limit)
    report("Building the initial columns", 0, settings.max_rounds)
    run = start_search(data, settings, clock)
    search = run.search
    objective = search.problem.objective
    with clock.stoppable():
        for finished in run:
            best = objective.metric.wording.score(finished.best_score)
            report(f"Round {finished.number}, best search score {best}", finished.number, settings.max_rounds)
            if callback is not None and callback(finished):
                clock.reason = "callback"
    rows = run.selection()
    guard, unchecked_because = _guard(data, settings, clock, report)
    kept_all_because = _reason_to_keep_all(search, rows, guard, settings.guard)
    everything = np.arange(len(data))
    rows = everything if kept_all_because else rows

    estimator = objective.learner.fit(rows)
    seen, seen_scores = search.best_of_each_size()
    counts = {"class": data.classes, "before": data.class_counts}
    result = SelectionResult(
        n_rows=len(data),
        sample_indices=rows,
        classifier=settings.described()["classifier"],
        metric=objective.metric.name,
        score_on=settings.score_on,
        search_score=objective.score_rows(rows),
        all_rows_search_score=objective.score_rows(everything),
        training_score=_training_score(objective, estimator),
        all_rows_training_score=_training_score(objective, objective.learner.on_all_rows),
        guard=guard,
        unchecked_because=unchecked_because,
        kept_all_because=kept_all_because,
        stop_reason=clock.reason or str(run.stop_reason),
        class_counts=pd.DataFrame(counts | {"after": np.bincount(data.labels[rows], minlength=len(data.classes))}),
        history=run.history,
        size_curve=pd.DataFrame({"size": seen.sizes, "score": seen_scores}),
        columns_scored=objective.n_scored,
        columns_unusable=objective.n_unusable,
        seconds=clock.elapsed,
        settings=settings.described(),
    )
    return result, estimator


def _training_score(objective: Objective, fitted: Any) -> float:
    """On all training rows, except that kNN on a huge table, which would compare every pair, gets a sample."""
    data = objective.data
    X = data.X
    y = data.y
    if uses_neighbors(fitted) and len(data) ** 2 > _MAX_PAIRS:
        rows = sample_rows(data.labels, max(_MAX_PAIRS // len(data), 2_000), np.random.default_rng(0))
        X, y = take_rows(X, rows), y[rows]
    return objective.metric.of_model(fitted, X, y)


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


def _reason_to_keep_all(search: Search, rows: Ints, guard: GuardReport | None, is_guarded: bool) -> str | None:
    everything = np.arange(search.n_rows)
    if len(rows) == search.n_rows:
        return "no smaller selection scored better"
    if not (is_guarded and search.allows(everything)):
        return None
    if not search.problem.master.permits(Columns.of([everything], search.n_rows), search.n_rows):
        return None
    # A loss within one standard error is no evidence of harm, and the teacher's opinion decides.
    if guard is not None and guard.change < (guard.low - guard.change) / 2:
        return "selection did worse than all rows in cross-validation"
    objective = search.problem.objective
    if search.clock.reason is None and objective.score_rows(rows) < objective.score_rows(everything):
        return "no selection was found that scores as well as all rows"
    return None
