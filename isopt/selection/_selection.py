"""A whole selection: the search, the guard, and the figures of what is returned."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Clock, InfeasibleError, Ints, IsoptError, Report, row_count
from isopt.data import TrainingSet
from isopt.scoring import Objective, make_reference
from isopt.selection._assembly import make_method, make_objective, make_problem, search_rng
from isopt.selection._choice import NOT_COMPARED, Choice, Chooser, may_keep_all, why_nothing_smaller
from isopt.selection._generation import ColumnGeneration
from isopt.selection._guard import GUARD_UNFINISHED, Guard
from isopt.selection._in_time import fit_on_all_rows, score_all_rows, training_scores
from isopt.selection._result import SelectionResult
from isopt.selection._settings import Settings
from isopt.subsets import HISTORY_COLUMNS, Committee, Round
from isopt.teacher import fences

Callback = Callable[[Round], bool | None]

_GRACE = 0.3  # seconds past the end of a run, for a last resort and again for the final figures
_LAST_RESORT_ROWS = 2_000  # scored against


def select(
    data: TrainingSet, settings: Settings, callback: Callback | None, report: Report
) -> tuple[SelectionResult, Any, Committee | None]:
    """The result, the classifier fitted on its rows, and the committee if the master is for one."""
    if callback is not None and not callable(callback):
        raise IsoptError(f"callback must be a function of one round, not {callback!r}.")
    selection = _Selection(data, settings, report)
    selection.search(callback)
    choice = selection.choose()
    try:
        return selection.wind_up(choice)
    except KeyboardInterrupt:  # the rows are chosen, and only a second Ctrl-C gives them up
        selection.clock.reason = "interrupted"
        return selection.wind_up(choice)


class _Selection:
    def __init__(self, data: TrainingSet, settings: Settings, report: Report) -> None:
        self.clock = Clock(settings.time_limit)
        self._data = data
        self._settings = settings
        self._report = report
        self._objective = make_objective(data, settings, self.clock)
        self._guard = Guard(self._objective, settings, self.clock, report)
        self._run: ColumnGeneration | None = None  # None if the run ends before any column exists
        self._may_keep_all = False
        self._all_rows_score = np.nan  # the search score, once it is known

    def search(self, callback: Callback | None) -> None:
        settings = self._settings
        objective = self._objective
        self._report("Building the initial columns", 0, settings.max_rounds)
        with self.clock.stoppable():
            # What a guarded run falls back to comes first, so that stopping leaves nothing slow to do.
            is_capped = row_count(settings.max_size, len(self._data)) < len(self._data)
            if settings.guard and settings.time_limit is not None and not is_capped:
                _ = objective.learner.on_all_rows
            problem = make_problem(objective, settings, self.clock)
            method = make_method(problem, settings)
            self._may_keep_all = settings.guard and may_keep_all(problem)
            if self._may_keep_all or objective.soundness:
                self._all_rows_score = score_all_rows(objective, self.clock)

            self._run = ColumnGeneration(problem, method, self.clock, search_rng(settings))
            for finished in self._run:
                best = objective.metric.wording.score(finished.best_score)
                self._report(f"Round {finished.number}, best search score {best}", finished.number, settings.max_rounds)
                if callback is not None and callback(finished):
                    self.clock.reason = "callback"

    def choose(self) -> Choice:
        if self._run is None:
            return self._last_resort()
        search = self._run.search
        if not self._settings.guard:
            rows = self._run.selection()
            kept_all_because = why_nothing_smaller(search) if len(rows) == search.n_rows else None
            return Choice(rows, None, "the guard is off", kept_all_because)

        chooser = Chooser(search, self._guard, self._settings, self.clock, self._all_rows_score, self._may_keep_all)
        try:
            rows = self._run.selection()
        except InfeasibleError:
            if self.clock.reason is None or not self._may_keep_all:
                raise
            return self._all_rows_uncompared()
        try:
            return chooser.choose(rows)
        except KeyboardInterrupt:
            self.clock.reason = "interrupted"
            return chooser.choose(rows)
        finally:
            self._guard.release_folds()

    def wind_up(self, choice: Choice) -> tuple[SelectionResult, Any, Committee | None]:
        """Fit the model and gather the figures. Those that there is no time left for are NaN."""
        data = self._data
        objective = self._objective
        rows = choice.rows
        estimator = objective.learner.fit(rows)
        grace = self.clock.with_grace(_GRACE)
        search_score, size_curve = self._search_figures(rows)
        training_score, baseline_score = training_scores(estimator, len(rows), objective, grace)
        all_rows_search_score, all_rows_training_score = search_score, training_score
        if len(rows) < len(data):
            all_rows_search_score, all_rows_training_score = self._all_rows_figures(grace)

        kept_counts = np.bincount(data.strata[rows], minlength=len(data.classes))[: len(data.classes)]
        described = self._settings.described()
        result = SelectionResult(
            n_rows=len(data),
            sample_indices=rows,
            classifier=described["classifier"],
            metric=objective.metric.name,
            score_on=self._settings.score_on,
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
            stop_reason=self.clock.reason or str(self._run and self._run.stop_reason),
            class_counts=pd.DataFrame({"class": data.classes, "before": data.class_counts, "after": kept_counts}),
            history=pd.DataFrame(columns=list(HISTORY_COLUMNS)) if self._run is None else self._run.history,
            size_curve=size_curve,
            columns_scored=objective.n_scored,
            columns_unusable=objective.n_unusable,
            seconds=self.clock.elapsed,
            settings=described,
        )
        return result, estimator, None if self._run is None else self._run.committee()

    def _last_resort(self) -> Choice:
        """With no column and maybe no teacher: all rows, or else a search on the labels in the time left."""
        learner = self._objective.learner
        settings = replace(self._settings, score_on="training", teacher=None, soundness=0.0)
        reference = make_reference(learner, "training", None, _LAST_RESORT_ROWS, search_rng(settings))
        objective = Objective(learner, self._objective.metric, reference)
        grace = Clock(_GRACE + (self.clock.remaining if self.clock.reason == "time-limit" else 0))
        problem = make_problem(objective, settings, grace)
        method = make_method(problem, settings)
        if settings.guard and may_keep_all(problem):
            return self._all_rows_uncompared()
        self._objective = objective
        self._settings = settings
        self._all_rows_score = np.nan
        self._run = ColumnGeneration(problem, method, grace, search_rng(settings))
        for _ in self._run:
            pass
        return Choice(self._run.selection(), None, GUARD_UNFINISHED if settings.guard else "the guard is off")

    def _all_rows_uncompared(self) -> Choice:
        return Choice(np.arange(len(self._data)), None, GUARD_UNFINISHED, NOT_COMPARED)

    def _search_figures(self, rows: Ints) -> tuple[float, pd.DataFrame]:
        """The search score of these rows, and the best one seen at each size."""
        if self._run is None:
            return self._all_rows_score, pd.DataFrame({"size": np.empty(0, int), "score": np.empty(0)})
        seen, _ = self._run.search.best_of_each_size()
        curve = pd.DataFrame({"size": seen.sizes, "score": self._objective.plain_scores(seen)})
        return self._objective.plain_score_rows(rows), curve

    def _all_rows_figures(self, clock: Clock) -> tuple[float, float]:
        """The search score and the training score of all rows."""
        objective = self._objective
        search_score = self._all_rows_score
        training_score = np.nan
        with clock.stoppable():
            if np.isnan(search_score):
                search_score = score_all_rows(objective, clock)
            fitted = fit_on_all_rows(objective.learner, clock)
            training_score, _ = training_scores(fitted, len(self._data), objective, clock)
        if clock.reason == "interrupted":
            self.clock.reason = clock.reason
        return search_score, training_score


def _extreme_rows(data: TrainingSet) -> tuple[int, ...]:
    """The rows of a numeric target's wild values, if those make up most of its variance."""
    if not data.is_numeric:
        return ()
    numbers = data.labels
    squares = (numbers - np.median(numbers)) ** 2 * (1 if data.weights is None else data.weights)
    wild = np.flatnonzero(numbers != numbers.clip(*fences(numbers)))
    return tuple(wild.tolist()) if squares[wild].sum() > squares.sum() / 2 else ()
