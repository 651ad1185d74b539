"""The guard: cross-validate the whole procedure against training on all rows."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context, get_config

from isopt._clock import Clock, Stopped
from isopt._errors import InfeasibleError, IsoptError
from isopt._progress import Report
from isopt._types import Ints
from isopt.data._training import TrainingSet
from isopt.scoring._metrics import Metric
from isopt.scoring._objective import Objective
from isopt.scoring._predictions import Predictions
from isopt.scoring._splits import folds, sample_rows
from isopt.selection._assembly import make_method, make_objective, make_problem, search_rng
from isopt.selection._cv import Split, splits_of
from isopt.selection._guard_report import FoldRows, GuardReport, compare, measure
from isopt.selection._in_time import fit_on_all_rows, predict_in_time, score_all_rows
from isopt.selection._parts import cause_of, limits_on_part
from isopt.selection._settings import Settings
from isopt.subsets._generation import ColumnGeneration

_FOLDS = 3
_MIN_ROWS = 15
_HELD_OUT_ROWS = 21_000  # judged over all folds


class Unchecked(Exception):
    """The guard has no estimate. The message says why."""


class Guard:
    """Each fold fits its own teacher and chooses its own size, so held-out rows shape nothing that they judge."""

    def __init__(self, objective: Objective, settings: Settings, clock: Clock, report: Report) -> None:
        self._data = objective.data
        self._metric = objective.metric
        self._in_threads = objective.learner.is_fast
        self._settings = settings
        self._clock = clock
        self._report = report
        self._rng = np.random.default_rng([settings.random_state, _FOLDS])
        cv = settings.cv
        self._given = None if cv is None else splits_of(cv, self._data, settings.random_state)

    def cross_validate(self, row_fee: float | None, allowance: float) -> HeldOut:
        """Judge selection under this fee. If the run ends meanwhile, the folds that have finished count."""
        finished = [outcome for outcome in self._on_each_fold(lambda fold: fold.outcome(row_fee)) if outcome]
        if not finished:
            raise Unchecked("the run ended before the guard did")
        if all(outcome.kept_all for outcome in finished):
            raise Unchecked("every cross-validation fold kept all of its rows")
        all_rows = Predictions.join([outcome.all_rows for outcome in finished])
        selected = Predictions.join([outcome.selected for outcome in finished])
        constant = Predictions.join([outcome.constant for outcome in finished])
        report = measure(self._metric, all_rows, selected, len(finished), allowance, self._rng)
        if np.isnan(report.change):
            raise Unchecked(f"{self._metric.wording.words} has no value on the held-out rows")
        report = replace(report, _fold_rows=tuple(outcome.rows for outcome in finished))
        return HeldOut(report, self._metric, all_rows, selected, constant, self._rng)

    @cached_property
    def _folds(self) -> list[_Fold]:
        data = self._data
        splits = [split for split in self._given or self._own_splits() if _has_variety(data, split[0])]
        if not splits or (self._given is None and len(data) < _MIN_ROWS):
            raise Unchecked("the table has too few rows or groups to cross-validate")
        n_jobs = max(effective_n_jobs(self._settings.n_jobs) // len(splits), 1)
        settings = replace(self._settings, n_jobs=n_jobs) if self._in_threads else self._settings
        made = []
        for training, held_out in splits:
            seeded = replace(settings, random_state=int(self._rng.integers(2**31)))
            judged = held_out[sample_rows(data.labels[held_out], max(_HELD_OUT_ROWS // len(splits), 100), self._rng)]
            made.append(_Fold(data, np.sort(training), judged, seeded, self._clock))
        return made

    def _own_splits(self) -> list[Split]:
        """Three folds. On a large table, one or two of them hold out enough rows."""
        splits = folds(self._data.labels, self._data.groups, _FOLDS, self._rng)
        if not all(_has_variety(self._data, training) for training, _ in splits):
            return []
        rows_so_far = np.cumsum([len(held_out) for _, held_out in splits])
        return splits[: np.searchsorted(rows_so_far, _HELD_OUT_ROWS) + 1]

    def _on_each_fold(self, work: Callable[[_Fold], _Outcome]) -> list[_Outcome | None]:
        """Built-in learners release the GIL, so their folds run in threads. Others spread each fold's columns."""
        if self._clock.reason is not None:
            return []
        todo = self._folds
        outcomes: list[_Outcome | None] = [None] * len(todo)
        config = get_config()

        def run(number: int) -> None:
            self._report("Cross-validating", number, len(todo))
            with self._clock.stoppable(), config_context(**config):
                outcomes[number] = work(todo[number])

        workers = min(effective_n_jobs(self._settings.n_jobs), len(todo)) if self._in_threads else 1
        # Ctrl-C reaches the clock first, so that the threads have stopped by the time that they are waited for.
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(workers) as threads, self._clock.stoppable():
            spread = threads.map if workers > 1 else map
            list(spread(run, range(len(todo))))
        return outcomes


@dataclass(frozen=True)
class HeldOut:
    """The pooled predictions of the folds."""

    report: GuardReport
    metric: Metric
    all_rows: Predictions
    selected: Predictions
    constant: Predictions
    rng: np.random.Generator

    def with_baseline(self, kept_all: bool) -> GuardReport:
        """The report, with the model that is returned set against a constant prediction."""
        returned = self.all_rows if kept_all else self.selected
        return replace(self.report, baseline=compare(self.metric, self.constant, returned, self.rng))


@dataclass(frozen=True)
class _Outcome:
    all_rows: Predictions
    selected: Predictions
    constant: Predictions
    rows: FoldRows

    @property
    def kept_all(self) -> bool:
        return len(self.rows.selected) == len(self.rows.training)


class _Fold:
    """It keeps its teacher and its all-rows predictions from one fee to the next."""

    def __init__(self, whole: TrainingSet, training: Ints, judged: Ints, settings: Settings, clock: Clock) -> None:
        self._whole = whole
        self._training = training
        self._judged = judged
        self._settings = settings
        self._clock = clock

    def outcome(self, row_fee: float | None) -> _Outcome:
        self._clock.check()
        try:
            objective = self._objective
            if objective.soundness:
                score_all_rows(objective, self._clock)  # which its scores are set against
            limits = limits_on_part(self._settings, self._whole, objective.data)
            rows = search_to_end(objective, replace(self._settings, row_fee=row_fee, **limits), self._clock)
            selected = self._predictions(objective.learner.fit(rows), len(rows))
            all_rows = self._from_all_rows
        except (Stopped, MemoryError):
            raise
        except Exception as error:  # the whole table passed, so the rows that the fold lacks are the cause
            self._clock.check()
            raise Unchecked(_why(error)) from error
        fold_rows = FoldRows(self._training, rows, self._judged, self._settings.random_state)
        return _Outcome(all_rows, selected, all_rows.baseline(objective.data), fold_rows)

    @cached_property
    def _objective(self) -> Objective:
        return make_objective(self._whole.take(self._training), self._settings, self._clock)

    @cached_property
    def _from_all_rows(self) -> Predictions:
        return self._predictions(fit_on_all_rows(self._objective.learner, self._clock), len(self._training))

    def _predictions(self, fitted: object, n_fitted: int) -> Predictions:
        return predict_in_time(fitted, n_fitted, self._objective, self._whole, self._judged, self._clock)


def search_to_end(objective: Objective, settings: Settings, clock: Clock) -> Ints:
    """The rows that a whole search selects. Raises `Stopped` if it is cut short."""
    problem = make_problem(objective, settings, clock)
    run = ColumnGeneration(problem, make_method(problem, settings), clock, search_rng(settings))
    for _ in run:
        pass
    clock.check()
    rows = run.selection()
    clock.check()
    return rows


def _has_variety(data: TrainingSet, rows: Ints) -> bool:
    present = rows if data.weights is None else rows[data.weights[rows] > 0]
    return len(present) > 0 and bool(np.ptp(data.labels[present]))


def _why(error: Exception) -> str:
    """isopt's own errors say what failed. Any other comes from the user's estimator."""
    if isinstance(error, InfeasibleError):
        return f"the constraints cannot be met on a cross-validation fold ({cause_of(error)})"
    if isinstance(error, IsoptError):
        return f"selection fails on a cross-validation fold ({cause_of(error)})"
    return f"the classifier fails on a cross-validation fold ({cause_of(error)})"
