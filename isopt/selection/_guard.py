"""The guard: cross-validate the whole procedure against training on all rows."""

from __future__ import annotations

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context, get_config

from isopt.core import Clock, InfeasibleError, Ints, IsoptError, Report, Stopped, is_whole
from isopt.data import TrainingSet, folds, sample_rows
from isopt.scoring import Metric, Objective, Predictions
from isopt.selection._assembly import make_method, make_objective, make_problem, search_rng
from isopt.selection._generation import ColumnGeneration
from isopt.selection._in_time import fit_on_all_rows, predict_in_time, score_all_rows
from isopt.selection._parts import cause_of, limits_on_part
from isopt.selection._settings import Settings
from isopt.validation import (
    FoldRows,
    GuardReport,
    compare,
    measure,
    splits_of,
    warn_of_separated_copies,
    with_copies_grouped,
)

_FOLDS = 3
_MIN_ROWS = 15
_MOST_JUDGED = 7_000  # rows of a fold
_ENOUGH_JUDGED = 1_500  # rows or groups, over all folds

GUARD_UNFINISHED = "the run ended before the guard did"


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
        self._judged_table = (
            with_copies_grouped(self._data) if settings.guard and (cv is None or is_whole(cv)) else self._data
        )
        self._given = None if cv is None else splits_of(cv, self._judged_table, settings.random_state)

    def cross_validate(self, row_fee: float | None, allowance: float) -> HeldOut:
        """Judge selection under this fee. If the run ends meanwhile, the folds that have finished count."""
        if self._clock.reason is not None:
            raise Unchecked(GUARD_UNFINISHED)
        enough = self._enough_folds()
        outcomes = self._outcomes(range(enough), row_fee)
        held_out = self._pooled(outcomes, allowance)
        if _is_close_call(held_out.report) and (more := self._outcomes(range(enough, len(self._folds)), row_fee)):
            return self._pooled(outcomes + more, allowance)
        return held_out

    def release_folds(self) -> None:
        """Each holds a copy of most of the table."""
        vars(self).pop("_folds", None)

    @cached_property
    def _folds(self) -> list[_Fold]:
        data = self._data
        splits = self._given or folds(data.labels, self._judged_table.groups, _FOLDS, self._rng)
        usable = [split for split in splits if _has_variety(data, split[0])]
        if not usable or (self._given is None and (len(data) < _MIN_ROWS or len(usable) < len(splits))):
            raise Unchecked("the table has too few rows or groups to cross-validate")
        warn_of_separated_copies(data, usable)
        made = []
        for training, held_out in usable:
            settings = replace(self._settings, random_state=int(self._rng.integers(2**31)))
            judged = held_out[sample_rows(data.labels[held_out], _MOST_JUDGED, self._rng)]
            made.append(_Fold(data, self._judged_table, np.sort(training), judged, settings, self._clock))
        return made

    def _enough_folds(self) -> int:
        """Each fold costs a search. Of the guard's own three, those that hold out enough rows, or groups, will do."""
        if self._given is not None:
            return len(self._folds)
        units_so_far = np.cumsum([fold.n_units for fold in self._folds])
        return min(int(np.searchsorted(units_so_far, _ENOUGH_JUDGED)) + 1, len(self._folds))

    def _outcomes(self, numbers: range, row_fee: float | None) -> list[_Outcome]:
        """Built-in learners release the GIL, so their folds run in threads. Others spread each fold's columns."""
        n_jobs = effective_n_jobs(self._settings.n_jobs)
        workers = max(min(n_jobs, len(numbers)), 1) if self._in_threads else 1
        jobs_per_fold = self._settings.n_jobs if workers == 1 else n_jobs // workers
        finished: dict[int, _Outcome] = {}
        config = get_config()

        def run(number: int) -> None:
            self._report("Cross-validating", number, numbers.stop)
            with self._clock.stoppable(), config_context(**config):
                finished[number] = self._folds[number].outcome(row_fee, jobs_per_fold)

        # Ctrl-C reaches the clock first, so that the threads stop while they are waited for.
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(workers) as threads, self._clock.stoppable():
            spread = threads.map if workers > 1 else map
            list(spread(run, numbers))
        return [finished[number] for number in sorted(finished)]

    def _pooled(self, outcomes: list[_Outcome], allowance: float) -> HeldOut:
        if not outcomes:
            raise Unchecked(GUARD_UNFINISHED)
        if all(outcome.kept_all for outcome in outcomes):
            raise Unchecked("every cross-validation fold kept all of its rows")
        all_rows = Predictions.join([outcome.all_rows for outcome in outcomes])
        selected = Predictions.join([outcome.selected for outcome in outcomes])
        constant = Predictions.join([outcome.constant for outcome in outcomes])
        report = measure(self._metric, all_rows, selected, len(outcomes), allowance, self._rng, self._clock)
        if np.isnan(report.change):
            raise Unchecked(f"{self._metric.wording.words} has no value on the held-out rows")
        report = replace(report, _fold_rows=tuple(outcome.rows for outcome in outcomes))
        return HeldOut(report, self._metric, all_rows, selected, constant, self._rng, self._clock)


@dataclass(frozen=True)
class HeldOut:
    """The pooled predictions of the folds."""

    report: GuardReport
    metric: Metric
    all_rows: Predictions
    selected: Predictions
    constant: Predictions
    rng: np.random.Generator
    clock: Clock

    def with_baseline(self, kept_all: bool) -> GuardReport:
        """The report, with the model that is returned set against a constant prediction."""
        returned = self.all_rows if kept_all else self.selected
        return replace(self.report, baseline=compare(self.metric, self.constant, returned, self.rng, self.clock))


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

    def __init__(
        self,
        whole: TrainingSet,
        judged_table: TrainingSet,
        training: Ints,
        judged: Ints,
        settings: Settings,
        clock: Clock,
    ) -> None:
        self._whole = whole
        self._judged_table = judged_table
        self._training = training
        self._judged = judged
        self._settings = settings
        self._clock = clock

    @property
    def n_units(self) -> int:
        """The held-out rows, or their groups."""
        groups = self._judged_table.groups
        return len(self._judged) if groups is None else len(np.unique(groups[self._judged]))

    def outcome(self, row_fee: float | None, n_jobs: int | None) -> _Outcome:
        self._clock.check()
        self._settings = replace(self._settings, n_jobs=n_jobs)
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
        return predict_in_time(fitted, n_fitted, self._objective, self._judged_table, self._judged, self._clock)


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


def _is_close_call(report: GuardReport) -> bool:
    """Whether the loss passes the allowance, but not beyond doubt."""
    return report.change + report.allowance < 0 <= report.high + report.allowance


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
