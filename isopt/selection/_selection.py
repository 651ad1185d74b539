"""What `fit` does: the search, the guard's choice, and the figures of what is returned."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from isopt.core import Clock, InfeasibleError, Ints, IsoptError, Report, row_count
from isopt.data import TrainingSet
from isopt.scoring import Objective, make_reference
from isopt.selection._assembly import make_objective, make_problem, plan_search, search_rng
from isopt.selection._guard import GUARD_UNFINISHED, Choice, Guard, why_nothing_smaller
from isopt.selection._result import SelectionResult, count_classes
from isopt.selection._search import ColumnGeneration, run_search
from isopt.selection._settings import Settings
from isopt.subsets import HISTORY_COLUMNS, Committee, Round, Slack, binding_constraints
from isopt.teacher import clipping_bounds
from isopt.validation import fit_on_all_rows, score_all_rows, seconds_on_all_rows, splits_of, training_scores

Callback = Callable[[Round], bool | None]

_GRACE = 0.3  # seconds past the end of a run, for a last resort and again for the final figures
_LAST_RESORT_ROWS = 2_000  # the most that a last resort's columns are scored on
_GUARD_IS_OFF = "the guard is off"


class FitOutcome(NamedTuple):
    """What `fit` stores on the selector."""

    result: SelectionResult
    estimator: Any  # fitted on the kept rows
    committee: Committee | None  # if the master is for one
    slacks: dict[str, Slack]  # of the user's constraints


@dataclass
class _Progress:
    """How far a selection has come. A time limit or Ctrl-C may end it at any point."""

    objective: Objective
    settings: Settings
    clock: Clock
    can_fit_all_rows: bool = True  # within the time limit
    may_keep_all: bool = False  # whether the guard may return all rows
    all_rows_score: float = np.nan  # the search score, once it is known
    run: ColumnGeneration | None = None  # None until there are columns


def select(data: TrainingSet, settings: Settings, callback: Callback | None, report: Report) -> FitOutcome:
    """Search for rows, let the guard judge them, and fit the learner on those that are chosen."""
    if callback is not None and not callable(callback):
        raise IsoptError(f"callback must be a function of one round, not {callback!r}.")
    if settings.cv is not None:
        splits_of(settings.cv, data, settings.random_state)  # wrong splits are refused now, and not after the search
    clock = Clock(settings.time_limit)
    objective = make_objective(data, settings, clock)
    progress = _Progress(objective, settings, clock)

    def on_round(finished: Round) -> None:
        best = objective.metric.wording.score(finished.best_score)
        report(f"Round {finished.number}, best search score {best}", finished.number, settings.max_rounds)
        if callback is not None and callback(finished):
            clock.reason = "callback"

    report("Building the initial columns", 0, settings.max_rounds)
    with clock.stoppable():
        is_capped = row_count(settings.max_size, len(data)) < len(data)
        if settings.guard and settings.time_limit is not None and not is_capped:
            _fit_fallback(progress)
        plan = plan_search(objective, settings, clock)
        progress.may_keep_all = settings.guard and plan.problem.allows_all_rows()
        if progress.may_keep_all or objective.soundness:
            progress.all_rows_score = score_all_rows(objective, clock)
        progress.run = run_search(plan, on_round)

    choice = _last_resort(progress) if progress.run is None else _choose(progress.run, progress, report)
    try:
        return _finish(choice, progress)
    except KeyboardInterrupt:  # the rows are chosen, and only a second Ctrl-C gives them up
        clock.reason = "interrupted"
        return _finish(choice, progress)


def _fit_fallback(progress: _Progress) -> None:
    """Fit all rows first, so that stopping leaves nothing slow to do. Stop at once if that alone would overrun."""
    learner = progress.objective.learner
    available = progress.clock.remaining + _GRACE
    if (needed := seconds_on_all_rows(learner.fit, learner, available)) > available:
        progress.can_fit_all_rows = False
        progress.clock.check(needed)
    _ = learner.on_all_rows


def _choose(run: ColumnGeneration, progress: _Progress, report: Report) -> Choice:
    """The search's rows, or whatever the guard prefers to them."""
    try:
        rows = run.selection()
    except InfeasibleError:
        if progress.clock.reason is None or not progress.may_keep_all:
            raise
        return _all_rows_uncompared(run.search.n_rows)
    if not progress.settings.guard:
        kept_all_because = why_nothing_smaller(run.search) if len(rows) == run.search.n_rows else None
        return Choice(rows, None, _GUARD_IS_OFF, kept_all_because)

    guard = Guard(run.search, progress.settings, report, progress.all_rows_score, progress.may_keep_all)
    try:
        return guard.choose(rows)
    except KeyboardInterrupt:
        progress.clock.reason = "interrupted"
        return guard.choose(rows)


def _last_resort(progress: _Progress) -> Choice:
    """Choose rows for a run that ended before it had a column, and perhaps before it had a teacher.

    All rows are kept if they may be. Otherwise a brief search on the training labels finds feasible ones.
    """
    learner = progress.objective.learner
    settings = replace(progress.settings, score_on="training", teacher=None, soundness=0.0)
    reference = make_reference(learner, "training", None, _LAST_RESORT_ROWS, search_rng(settings))
    objective = Objective(learner, progress.objective.metric, reference)
    grace = Clock(_GRACE + (progress.clock.remaining if progress.clock.reason == "time-limit" else 0))
    plan = plan_search(objective, settings, grace)
    if settings.guard and progress.can_fit_all_rows and plan.problem.allows_all_rows():
        return _all_rows_uncompared(len(learner.data))
    progress.objective = objective
    progress.settings = settings
    progress.all_rows_score = np.nan
    progress.run = run_search(plan)
    return Choice(progress.run.selection(), None, GUARD_UNFINISHED if settings.guard else _GUARD_IS_OFF)


def _all_rows_uncompared(n_rows: int) -> Choice:
    return Choice(
        np.arange(n_rows), None, GUARD_UNFINISHED, "the run ended before any selection was compared with them"
    )


def _finish(choice: Choice, progress: _Progress) -> FitOutcome:
    """Fit the model and gather the figures. Those that there is no time left for are NaN."""
    objective, run, clock = progress.objective, progress.run, progress.clock
    data = objective.data
    rows = choice.rows
    estimator = objective.learner.fit(rows)
    grace = clock.with_grace(_GRACE)
    search_score, size_curve = _search_figures(progress, rows)
    training_score, baseline_score = training_scores(estimator, len(rows), objective, grace)
    all_rows_search_score, all_rows_training_score = search_score, training_score
    if len(rows) < len(data):
        all_rows_search_score, all_rows_training_score = _all_rows_figures(progress, grace)

    problem = make_problem(objective, progress.settings, grace) if run is None else run.search.problem
    slacks = problem.slacks(rows)
    described = progress.settings.described()
    result = SelectionResult(
        n_rows=len(data),
        sample_indices=rows,
        classifier=described["classifier"],
        metric=objective.metric.name,
        score_on=progress.settings.score_on,
        search_score=search_score,
        all_rows_search_score=all_rows_search_score,
        training_score=training_score,
        all_rows_training_score=all_rows_training_score,
        baseline_training_score=baseline_score,
        guard=choice.guard,
        unchecked_because=choice.unchecked_because,
        kept_all_because=choice.kept_all_because,
        rejected_size=choice.rejected_size,
        extreme_rows=_extreme_rows(data),
        binding_constraints=binding_constraints(slacks),
        stop_reason=clock.reason or str(run and run.stop_reason),
        class_counts=count_classes(data, rows),
        history=pd.DataFrame(columns=list(HISTORY_COLUMNS)) if run is None else run.history,
        size_curve=size_curve,
        columns_scored=objective.n_scored,
        columns_unusable=objective.n_unusable,
        seconds=clock.elapsed,
        settings=described,
    )
    return FitOutcome(result, estimator, None if run is None else run.committee(), slacks)


def _search_figures(progress: _Progress, rows: Ints) -> tuple[float, pd.DataFrame]:
    """The search score of these rows, and the best one seen at each size."""
    if progress.run is None:
        return progress.all_rows_score, pd.DataFrame({"size": np.empty(0, int), "score": np.empty(0)})
    seen, _ = progress.run.search.best_of_each_size()
    curve = pd.DataFrame({"size": seen.sizes, "score": progress.objective.plain_scores(seen)})
    return progress.objective.plain_score_rows(rows), curve


def _all_rows_figures(progress: _Progress, clock: Clock) -> tuple[float, float]:
    """The search score and the training score of all rows."""
    objective = progress.objective
    search_score = progress.all_rows_score
    training_score = np.nan
    with clock.stoppable():
        if np.isnan(search_score):
            search_score = score_all_rows(objective, clock)
        fitted = fit_on_all_rows(objective.learner, clock)
        training_score, _ = training_scores(fitted, len(objective.data), objective, clock)
    if clock.reason == "interrupted":
        progress.clock.reason = clock.reason
    return search_score, training_score


def _extreme_rows(data: TrainingSet) -> tuple[int, ...]:
    """The rows whose numeric target is an outlier, if those make up most of its variance."""
    if not data.is_numeric:
        return ()
    numbers = data.labels
    squares = (numbers - np.median(numbers)) ** 2 * (1 if data.weights is None else data.weights)
    outliers = np.flatnonzero(numbers != numbers.clip(*clipping_bounds(numbers)))
    return tuple(outliers.tolist()) if squares[outliers].sum() > squares.sum() / 2 else ()
