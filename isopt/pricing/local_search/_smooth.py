"""The local search of learners whose scores move smoothly with their rows: logistic, naive Bayes and ridge.

It takes steps along a `QuadraticModel` of the criterion. Steps alone soon stall: once the rows are tuned to each other,
each is too costly to drop and no other pays for itself. So the search then shrinks or grows the column by force, lets
it settle again, and keeps it if it is better.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from isopt.classifiers import Criterion, KernelData, LocalSearch, MoveGains, SearchTask
from isopt.core import Floats, Ints
from isopt.pricing.local_search._quadratic_model import FittedColumn, QuadraticModel, SmoothLearner
from isopt.pricing.local_search._smooth_steps import Stepper

_CHUNK = 2048  # rows that are valued at a time
_CHECKING_WORK = 1e8  # multiplications: about ten fits of a small model

_SOFT = 4.0  # the sharpness of the smoothed credit that is best on most tables
_SHARP = 16.0  # and one for tables whose best model decides by narrow margins

# Effort is counted in multiplications and not by the clock, so that a seed fixes the result.
_WORK = 8e9  # about a second's
_FEWEST_STEPS = 30
_MOST_STEPS = 220
_PATIENCE = 4  # steps that together gain less than a row's price end a descent
_RESIZING = 0.1  # the share of the effort that a descent to or from a forced size may take
_WORTH_RESIZING = 4  # rows' prices; a smaller gain counts as a failure
_SHRINK = 0.75
_GROW = 1.5
_MOST_FAILURES = 2  # of resizing, in a row

_RANDOM_ROWS = 120  # a model on fewer moves too far at each exchange for its slopes to guide it
_RANDOM_PER_STRATUM = 30


class SmoothSearch(LocalSearch):
    """Move gains and a search for the `SmoothLearner` that `make_learner` builds."""

    def __init__(
        self,
        make_learner: Callable[[Any, KernelData], SmoothLearner],
        estimator: Any,
        data: KernelData,
        criterion: Criterion,
    ) -> None:
        self._model = QuadraticModel(make_learner(estimator, data), data, criterion)
        self._classes = data.labels if data.n_classes else np.zeros(len(data.labels), np.int32)
        self._is_present = np.ones(len(data.labels), bool) if data.weights is None else data.weights > 0

    def move_gains(self, rows: Ints, candidates: Ints) -> MoveGains:
        """Estimate the gains by the quadratic model, but refit for the rows where it errs most.

        Those are the rows of greatest effect. A row of weight 0 gains nothing, nor does any beside a column without a
        model.
        """
        lost = np.zeros(len(rows))
        gained = np.zeros(len(candidates))
        kept = self._is_present[rows]
        offered = self._is_present[candidates]
        if kept.any():
            point = self._model.at(rows[kept], _SOFT)
            lost[kept] = self._lost(point)
            gained[offered] = self._gained(point, candidates[offered])
        return MoveGains(lost, gained)

    def improve(self, rows: Ints, task: SearchTask, rng: np.random.Generator) -> Iterator[Ints]:
        return Descent(self._model, task, rng).run(rows)

    def _lost(self, point: FittedColumn) -> Floats:
        if len(point.rows) == 1:
            return np.zeros(1)
        changes, doubtful = self._estimates(point, point.rows, are_leaving=True)
        classes = self._classes[point.rows]
        last_of_class = np.flatnonzero(np.bincount(classes)[classes] == 1)
        for position in np.union1d(doubtful, last_of_class):
            changes[position] = self._change(point, np.delete(point.rows, position))
        return -changes

    def _gained(self, point: FittedColumn, candidates: Ints) -> Floats:
        changes, doubtful = self._estimates(point, candidates, are_leaving=False)
        classes = self._classes[candidates]
        for label in np.setdiff1d(classes, self._classes[point.rows]):
            members = classes == label  # a new class is no small step: one real fit stands for all its rows
            changes[members] = self._change(point, np.append(point.rows, candidates[members][0]))
        for position in doubtful:
            changes[position] = self._change(point, np.append(point.rows, candidates[position]))
        return changes

    def _change(self, point: FittedColumn, rows: Ints) -> float:
        return self._model.at(rows, _SOFT).value - point.value

    def _estimates(self, point: FittedColumn, rows: Ints, *, are_leaving: bool) -> tuple[Floats, Ints]:
        """Return the change that each row would make, and the positions of those to check by a real fit."""
        slopes = np.empty(len(rows))
        curvatures = np.empty(len(rows))
        for start in range(0, len(rows), _CHUNK):
            part = slice(start, start + _CHUNK)
            leaving = rows[part] if are_leaving else rows[:0]
            entering = rows[:0] if are_leaving else rows[part]
            moves = self._model.moves(point, leaving, entering, np.random.default_rng(0))
            slopes[part] = moves.slopes
            curvatures[part] = moves.curvatures()
        n_checked = int(_CHECKING_WORK / self._model.work(len(point.rows), 0))
        return slopes - curvatures, np.argsort(-curvatures)[:n_checked]


class Descent:
    """One run of the search, with a fixed budget of effort."""

    def __init__(self, model: QuadraticModel, task: SearchTask, rng: np.random.Generator) -> None:
        self._model = model
        self._task = task
        self._rng = rng
        self._stepper = Stepper(model, task, rng)
        self._sizes = range(task.max_size + 1)
        self._most_steps = min(100 + len(task.candidates) // 12, _MOST_STEPS)
        self._effort = task.effort  # what is left, as a share of a whole search's

    def run(self, rows: Ints) -> Iterator[Ints]:
        """Yield columns within the task's limits, each better net of prices than the last by the true criterion."""
        start = starting_column(rows, self._task, self._model.data.weights, self._rng)
        if not len(self._model.present(start)):
            return
        if np.isin(start, rows).all():  # a column that is taken up again needs less
            self._effort /= 2
        whole = self._effort
        first = self._best = self._model.at(start, _SOFT)
        yield first.rows

        point = yield from self._settle(first, self._sizes, 0.3 * whole)
        if self._model.has_credit:
            rival = yield from self._settle(self._model.at(start, _SHARP), self._sizes, 0.12 * whole)
            lead = self._true_net(rival) - self._true_net(point)
            if lead > abs(self._true_net(point) - self._true_net(first)) / 4:  # a small lead is only overfitting
                point = rival
        point = yield from self._resize(point, reserve=0.1 * whole)
        if self._model.has_credit and point.sharpness != _SHARP:
            yield from self._settle(self._model.at(point.rows, _SHARP), self._sizes, 0.1 * whole)

    def _resize(self, point: FittedColumn, reserve: float) -> Generator[Ints, None, FittedColumn]:
        """Force the column to a smaller or larger size and back, while that helps and effort is left. Return it."""
        rows_are_free = self._task.prices[point.rows].sum() <= 0 and len(point.rows) < self._task.max_size
        factor = _GROW if rows_are_free else _SHRINK
        net = self._stepper.net
        failures = 0
        while self._effort > reserve and failures < _MOST_FAILURES:
            size = int(factor * len(point.rows))
            trial = yield from self._settle(point, range(size, size + 1), _RESIZING)
            if factor == _GROW or net(trial) <= net(point):
                trial = yield from self._settle(trial, self._sizes, _RESIZING)
            gain = net(trial) - net(point) if len(trial.rows) in self._sizes else 0.0
            if gain > 0:
                point = trial
            if gain > _WORTH_RESIZING * self._negligible(point):
                failures = 0
            else:
                factor = _GROW if factor == _SHRINK else _SHRINK
                failures += 1
        return point

    def _settle(self, point: FittedColumn, sizes: range, effort: float) -> Generator[Ints, None, FittedColumn]:
        """Step into these sizes, and on until the steps stop gaining or the effort is spent.

        Yield each column that is the best so far, and return the one where the steps end.
        """
        until = self._effort - effort
        nets: list[float] = []
        while self._effort > until or len(point.rows) > self._task.max_size == sizes[-1]:
            self._effort -= np.clip(self._stepper.work(point) / _WORK, 1 / self._most_steps, 1 / _FEWEST_STEPS)
            found = self._stepper.step(point, sizes)
            if found is not None:
                point = found
                if len(point.rows) in self._sizes and self._true_net(point) > self._true_net(self._best):
                    self._best = point
                    yield point.rows
            if len(point.rows) in sizes:
                nets.append(self._stepper.net(point))
            elif found is None:
                break
            if len(nets) > _PATIENCE and nets[-1] - nets[-1 - _PATIENCE] <= self._negligible(point):
                break
        return point

    def _negligible(self, point: FittedColumn) -> float:
        """Return a gain that is too small to search for: about a row's price."""
        return float(max(self._task.prices[point.rows].mean(), 1e-5 * abs(point.value)))

    def _true_net(self, point: FittedColumn) -> float:
        return point.value - self._task.prices[point.rows].sum()


def starting_column(rows: Ints, task: SearchTask, weights: Floats | None, rng: np.random.Generator) -> Ints:
    """Bring `rows` within the limits, with a row of each stratum if there is room. Without any, draw some."""
    required = np.flatnonzero(task.required)
    given = np.setdiff1d(rows, required)
    others = task.candidates[~np.isin(task.candidates, np.append(required, given))]
    others_strata = task.strata[others]
    wanted = 1 if len(rows) else max(_RANDOM_ROWS // len(task.floors), _RANDOM_PER_STRATUM)
    needed: list[Ints] = [required]
    firsts = []
    optional = []
    for stratum, floor in enumerate(task.floors):
        n_required = np.count_nonzero(task.strata[required] == stratum)
        own = _shuffled(given[task.strata[given] == stratum], weights, rng)
        n_drawn = max(max(floor, wanted) - n_required - len(own), 0)
        offered = np.append(own, _shuffled(others[others_strata == stratum], weights, rng)[:n_drawn])
        n_needed = max(floor - n_required, 0)
        needed.append(offered[:n_needed])
        firsts.append(offered[n_needed:1])
        optional.append(offered[max(n_needed, 1) :])
    start = np.concatenate(needed)
    extra = np.append(np.concatenate(firsts), rng.permutation(np.concatenate(optional)))
    return np.append(start, extra[: max(task.max_size - len(start), 0)])


def _shuffled(rows: Ints, weights: Floats | None, rng: np.random.Generator) -> Ints:
    """Shuffle the rows, and put those of weight 0 last."""
    rows = rng.permutation(rows)
    return rows if weights is None else rows[np.argsort(weights[rows] == 0, kind="stable")]
