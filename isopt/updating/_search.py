"""The search of an update. It is the learner's own local search, started from the old rows, and maximises

    score - fee * kept rows - decision_charge * share of decisions changed - row_charge * share of rows changed

It runs twice: with full charges, and with slight ones. The second result is taken if the old model has plainly stopped
fitting the data and that result scores better, or else only if it scores far better.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from isopt.classifiers import Criterion, KNearest, SearchTask
from isopt.core import Array, Bools, Clock, Floats, Ints
from isopt.data import Columns, TrainingSet, take_rows
from isopt.deploy import ModelParts, table_of
from isopt.scoring import Objective

# Charges are on the metric's scale, where 0.01 is a point of accuracy. `stability` multiplies the first five.
_DECISION_CHARGE = 0.6  # for changing every decision
_ROW_CHARGE = 0.06  # for as many rows leaving or coming as the old model had
_FAR_BETTER = 0.025  # the further gain for which the slight charges are taken
_FAR_BETTER_IN_NUMBERS = 0.06  # Under the full charges a regressor already makes most of any gain.
_BETTER = 0.003  # the further gain that suffices where the old model has stopped fitting
_SLIGHT = 0.01  # the share of the charges that is then left
_FEE = 2e-5  # for a row, as in a default selection
_STANDARD_ERRORS = 2.5  # by which the old model must fall short of its own expectation, to have stopped fitting
_RELABELLED = 0.1  # the share of the kept rows whose new labels say the same
_GROWTH = 1.25
_GROWTH_AFTER_MISFIT = 2
_LEAST_SIZE_AFTER_MISFIT = 100
_STAND_INS = 12  # the nearest rows that are tried in the place of a lost one
_MOST_REPLACED = 40  # lost rows for which they are tried; the others get their nearest


@dataclass(frozen=True, eq=False)
class UpdateTask:
    """Today's table, and where the old model and the expert's edits stand in it."""

    old: ModelParts
    data: TrainingSet
    old_rows: Ints  # today's position of each old kept row, or -1
    banned: Bools
    required: Bools

    @cached_property
    def is_allowed(self) -> Bools:
        return np.isin(np.arange(len(self.data)), self.data.present_rows) & ~self.banned

    @property
    def is_lost(self) -> Bools:
        """Which of the old kept rows are gone or vetoed."""
        return (self.old_rows < 0) | ~self.is_allowed[self.old_rows]

    @property
    def edited_rows(self) -> Ints:
        """The old rows with nothing done but the edits."""
        return np.union1d(self.old_rows[~self.is_lost], np.flatnonzero(self.required))

    def within(self, rows: Ints) -> UpdateTask:
        """The same task on these sorted rows alone, among which are all of `edited_rows`."""
        old_rows = np.where(self.is_lost, -1, np.searchsorted(rows, self.old_rows))
        return UpdateTask(self.old, self.data.take(rows), old_rows, self.banned[rows], self.required[rows])


class AnchoredObjective(Objective):
    """The usual score, less a charge for departing from the old model's predictions of the reference rows.

    A classifier pays `charge` times the share of decisions that change. A regressor pays for the squared changes of its
    predictions, `charge` times as much as for squared errors.
    """

    def __init__(self, plain: Objective, old_predictions: Array, charge: float) -> None:
        super().__init__(plain.learner, plain.metric, plain.reference, soundness=plain.soundness)
        self._plain = plain
        self._old = old_predictions
        self._charge = charge * (plain.criterion.loss_weight if plain.data.is_numeric else plain.scale)

    def score(self, columns: Columns, clock: Clock | None = None) -> Floats:
        predicted = self._plain.evaluate.kernel.predict(columns)
        changes = (predicted - self._old) ** 2 if self.data.is_numeric else predicted != self._old
        return self._plain.score(columns, clock) - self._charge * changes @ self._plain.criterion.weights

    @cached_property
    def criterion(self) -> Criterion:
        plain = self._plain.criterion
        if self.data.is_numeric:  # Two squared losses add up to one, about their weighted mean.
            weight = plain.loss_weight + self._charge
            expected = plain.expected + self._charge / weight * (self._old - plain.expected)
            return replace(plain, expected=expected, loss_weight=weight)
        bonus = self._charge * (self._old[:, None] == np.arange(len(self.data.classes)))
        return replace(plain, credit=bonus if plain.credit is None else plain.credit + bonus)


def updated_rows(
    task: UpdateTask, objective: Objective, stability: float, rng: np.random.Generator
) -> tuple[Ints, bool]:
    """The new model's sorted rows, and whether they follow a real change in the data."""
    n_old = len(task.old_rows)
    max_size = int(_GROWTH * n_old)
    steady = _Search(task, objective, stability, max_size, rng)
    steady_rows = steady.improved(steady.with_stand_ins())

    least_gain = _FAR_BETTER_IN_NUMBERS if task.data.is_numeric else _FAR_BETTER
    starts = [steady_rows]
    if _has_stopped_fitting(task):
        starts.append(steady_rows[:0])
        least_gain = _BETTER
        max_size = max(_GROWTH_AFTER_MISFIT * n_old, _LEAST_SIZE_AFTER_MISFIT)
    loose = _Search(task, objective, _SLIGHT * stability, max_size, rng)
    loose_rows = loose.best([loose.improved(start) for start in starts])
    before, after = objective.plain_scores(Columns.of([steady_rows, loose_rows], len(task.data)))
    has_changed = bool(after - before > stability * least_gain * objective.scale)
    return (loose_rows if has_changed else steady_rows), has_changed


def _has_stopped_fitting(task: UpdateTask) -> bool:
    """Whether many of a classifier's own rows have new labels, or it errs clearly more than its calibration expects."""
    calibrated, kept, data = task.old.calibrated, task.old.kept, task.data
    if calibrated is None or kept is None:
        return False
    n_relabelled = np.count_nonzero((data.y[task.old_rows] != kept.targets) & ~task.is_lost)
    if n_relabelled > max(_RELABELLED * len(kept.ids), 2):
        return True
    probabilities = calibrated.predict_proba(data.X)
    expected = probabilities.max(axis=1)
    is_right = calibrated.classes_[probabilities.argmax(axis=1)] == data.y
    weights = np.ones(len(data)) if data.weights is None else data.weights
    return bool(weights @ (expected - is_right) > _STANDARD_ERRORS * np.sqrt(weights**2 @ (expected * (1 - expected))))


class _Search:
    """The search at one level of the charges."""

    def __init__(
        self, task: UpdateTask, objective: Objective, stability: float, max_size: int, rng: np.random.Generator
    ) -> None:
        data = task.data
        self._task = task
        self._rng = rng
        self._objective = AnchoredObjective(objective, _old_predictions(task, objective), stability * _DECISION_CHARGE)
        # An old row is charged for leaving, which is the same as being paid for staying.
        is_old = np.isin(np.arange(len(data)), task.old_rows)
        prices = objective.scale * (_FEE + np.where(is_old, -1, 1) * stability * _ROW_CHARGE / len(task.old_rows))
        floors = np.minimum(np.bincount(data.strata[task.is_allowed], minlength=len(data.stratum_counts)), 1)
        n_lacking = int(floors.sum()) - len(np.unique(data.strata[task.edited_rows]))
        max_size = max(max_size, len(task.edited_rows) + n_lacking)
        self._limits = SearchTask(prices, np.flatnonzero(task.is_allowed), task.required, data.strata, floors, max_size)

    def with_stand_ins(self) -> Ints:
        """The edited rows, and for each lost row the best of those like it. The local searches seldom find these."""
        rows = self._task.edited_rows
        choices = _nearest_rows(self._task)[: self._limits.max_size - len(rows)]
        chosen = [nearest[0] for nearest in choices]
        for place, nearest in enumerate(choices[:_MOST_REPLACED]):
            others = np.append(rows, np.delete(chosen, place)).astype(int)
            chosen[place] = nearest[np.argmax(self._net([np.union1d(others, [row]) for row in nearest]))]
        return self.best([np.union1d(rows, chosen).astype(int), rows])

    def improved(self, rows: Ints) -> Ints:
        search = self._objective.local_search
        assert search is not None
        return self.best([rows, *list(search.improve(rows, self._limits, self._rng))[-1:]])

    def best(self, columns: list[Ints]) -> Ints:
        """The column of the greatest net score, the first among equals."""
        columns = [rows for rows in columns if len(rows)] or columns
        return columns[int(np.argmax(self._net(columns)))] if len(columns[0]) else columns[0]

    def _net(self, columns: list[Ints]) -> Floats:
        """Each column's score less all charges. One that lacks a class ranks below every other."""
        limits = self._limits
        batch = Columns.of(columns, len(limits.prices))
        is_whole = [len(np.unique(limits.strata[rows])) >= limits.floors.sum() for rows in columns]
        return np.where(
            is_whole, np.nan_to_num(self._objective.score(batch) - batch.total(limits.prices), nan=-np.inf), -np.inf
        )


def _old_predictions(task: UpdateTask, objective: Objective) -> Array:
    """For the reference rows: numbers, or positions among today's classes, with -1 where any class will do.

    A search scores kNN without each row's own vote, so the old model's predictions of its own rows are no anchor.
    """
    data, reference = task.data, objective.reference
    assert reference.left_out is not None
    predicted = task.old.estimator.predict(reference.X)
    is_own = np.isin(reference.left_out, task.old_rows[task.old_rows >= 0]) & objective.learner.leaves_out
    if data.is_numeric:
        span = np.ptp(data.labels)  # After a change of units, the charge would otherwise outweigh any score.
        return np.where(is_own, reference.labels, predicted.clip(data.labels.min() - span, data.labels.max() + span))
    return np.where(is_own, -1, pd.Index(data.classes).get_indexer(predicted))


def _nearest_rows(task: UpdateTask) -> list[Ints]:
    """For each lost row, the nearest rows of its class that may come in, nearest first."""
    data, old = task.data, task.old
    assert old.kept is not None
    is_free = task.is_allowed & ~np.isin(np.arange(len(data)), task.edited_rows)
    lost = table_of(old.schema, old.kept.values[task.is_lost], old.names)
    targets = old.kept.targets[task.is_lost]
    nearest: list[Ints] = []
    for label in [None] if data.is_numeric else np.unique(targets):
        rows = np.flatnonzero(is_free & (data.is_numeric or data.y == label))
        queries = lost if data.is_numeric else lost[targets == label]
        if len(rows) and len(queries):
            finder = KNearest(_STAND_INS).fit(take_rows(data.X, rows), np.zeros(len(rows)))
            nearest += list(rows[finder.kneighbors(queries, return_distance=False)])
    return nearest
