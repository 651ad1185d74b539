"""Fitting, predicting and scoring on many rows without running far past a time limit."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from isopt.classifiers import costs_of
from isopt.core import Clock, Ints, Stopped
from isopt.data import TrainingSet, sample_rows, take_rows
from isopt.scoring import EvaluationTargets, Learner, Metric, Objective, Predictions, response_of

_LARGE_ROWS = 20_000
_TRIAL_ROWS = 1_000  # the fewest in a trial
_MARGIN = 1.5  # for the whole table, which fits no cache
_MOST_GROWTH = 8  # of the time, for four times the rows; more is put down to noise
_CHUNK_ROWS = 50_000  # that a built-in learner predicts between two looks at the clock
_SLOW_CHUNK_ROWS = 5_000  # the same for any other
_CHUNK_PAIRS = 3 * 10**7  # of rows that a nearest-neighbour learner compares
_MOST_PAIRS = 50_000**2
_CONSTANT_ROWS = 20_000  # on which a constant prediction is scored


def score_all_rows(objective: Objective, clock: Clock) -> float:
    """The search score of all rows. Raises `Stopped` if there is no time to compute it."""
    _ = objective.reference  # fit the teacher now, so that the trial below does not time it
    _check_time_for(objective.plain_score_rows, objective.learner, clock)
    return objective.plain_score_rows(np.arange(len(objective.data)))


def fit_on_all_rows(learner: Learner, clock: Clock) -> Any:
    """The learner fitted on all of its rows. Raises `Stopped` if there is no time to fit it."""
    _check_time_for(learner.fit, learner, clock)
    return learner.on_all_rows


def predict_in_time(
    fitted: Any, n_fitted: int, learner: Learner, data: TrainingSet, metric: Metric, clock: Clock
) -> Predictions:
    """What the learner, fitted on `n_fitted` rows, predicts for `data`. Raises `Stopped` if time runs out."""
    chunks = _chunks(np.arange(len(data)), learner, n_fitted, clock)
    return Predictions.join([Predictions.of(fitted, data.take(chunk), metric) for chunk in chunks])


def training_scores(fitted: Any, n_fitted: int, objective: Objective, clock: Clock) -> tuple[float, float]:
    """The scores of the model and of a constant prediction on all training rows, or NaN if time runs out.

    On a huge table kNN is scored on a sample, because it would compare every pair of rows.
    """
    data = objective.data
    metric = objective.metric
    rng = np.random.default_rng(0)
    limit = max(_MOST_PAIRS // len(data), 2_000) if objective.learner.leaves_out else len(data)
    rows = sample_rows(data.labels, limit, rng)
    try:
        chunks = _chunks(rows, objective.learner, n_fitted, clock)
        lines = [response_of(fitted, take_rows(data.X, chunk), data.classes, metric.response) for chunk in chunks]
    except Stopped:
        return np.nan, np.nan
    targets = EvaluationTargets(data.classes, data.labels, weights=data.weights).take(rows)
    predictions = Predictions(targets, {metric.response: np.concatenate(lines, axis=-1)}, costs=costs_of(fitted))
    constant = predictions.take(sample_rows(targets.labels, _CONSTANT_ROWS, rng)).baseline(data)
    return predictions.score(metric), constant.score(metric)


def _chunks(rows: Ints, learner: Learner, n_fitted: int, clock: Clock) -> Iterator[Ints]:
    """The rows to predict between two looks at the clock. The first chunk comes whatever the time."""
    size = _CHUNK_ROWS if learner.is_fast else _SLOW_CHUNK_ROWS
    if learner.leaves_out:
        size = min(max(_CHUNK_PAIRS // n_fitted, 100 if clock.remaining < math.inf else 1_000), size)
    for start in range(0, len(rows), size):
        if start:
            clock.check()
        yield rows[start : start + size]


def _check_time_for(work: Callable[[Ints], object], learner: Learner, clock: Clock) -> None:
    clock.check()
    clock.check(needed=seconds_on_all_rows(work, learner, clock.remaining))


def seconds_on_all_rows(work: Callable[[Ints], object], learner: Learner, available: float) -> float:
    """Foretell the time of a compiled fit on a large table, since nothing can interrupt it. Otherwise return 0.

    A tree's time grows faster than its rows. So the work is timed on samples that grow fourfold, up to a sixteenth of
    the rows, and the growth between the last two is carried on.
    """
    rows = learner.data.present_rows
    if len(rows) < _LARGE_ROWS or available == math.inf or not learner.is_fast:
        return 0.0
    rows = np.random.default_rng(0).permutation(rows)
    most_fourfoldings = int(math.log(len(rows) / _TRIAL_ROWS, 4))
    work(np.sort(rows[1 :: 4**most_fourfoldings]))  # This may have to load compiled code.
    seconds = math.inf
    for fourfoldings in range(most_fourfoldings, 1, -1):
        start = time.perf_counter()
        work(np.sort(rows[:: 4**fourfoldings]))
        before, seconds = seconds, time.perf_counter() - start
        if seconds * 4**fourfoldings > 4 * available:
            break
    return float(_MARGIN * seconds * np.clip(seconds / before, 4, _MOST_GROWTH) ** fourfoldings)
