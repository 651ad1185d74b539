"""The scores of columns: in batches, in parallel where that pays, and never computed twice."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import entropy

from isopt.classifiers import Criterion, LocalSearch, Loss
from isopt.core import Bools, Clock, Data, Floats, Ints, IsoptError
from isopt.data import Columns, TrainingSet, check_weights
from isopt.scoring._batches import BatchRunner, Evaluator
from isopt.scoring._learner import Learner, is_numeric
from isopt.scoring._metric import Metric
from isopt.scoring._metric_choice import MetricChoice, metric_for
from isopt.scoring._reference import Reference
from isopt.scoring._targets import EvaluationTargets
from isopt.teacher import clipping_bounds

_LEAST_TRUST = 0.01
_LEAST_R_SQUARED = 0.02


class Objective:
    """A learner's score on the reference rows. Searches that are given one objective share its teacher and cache.

    `reference` may be a function, which is called when the rows are first needed. With `soundness` s,

        score = metric - s * scale * (the column's mean loss - the mean loss of all rows)

    so that good labels are not bought with bad probabilities. A metric that is itself such a loss needs none.
    """

    def __init__(
        self,
        learner: Learner,
        metric: Metric,
        reference: Reference | Callable[[], Reference],
        n_jobs: int | None = None,
        soundness: float = 0.0,
    ) -> None:
        self.learner = learner
        self.data = learner.data
        self.metric = metric
        self.soundness = soundness if learner.has_probabilities and not metric.is_proper_loss else 0.0
        self.n_unusable = 0
        self._reference = reference
        self._n_jobs = n_jobs
        self._known: dict[int, tuple[float, ...]] = {}  # the metric and the loss

    @cached_property
    def reference(self) -> Reference:
        return self._reference() if callable(self._reference) else self._reference

    @cached_property
    def targets(self) -> EvaluationTargets:
        """What the predictions for the reference rows are scored against."""
        reference = self.reference
        targets = EvaluationTargets(self.data.classes, reference.labels, reference.probabilities, reference.weights)
        return self._with_noise(targets) if self.data.is_numeric and reference.left_out is not None else targets

    @cached_property
    def scale(self) -> float:
        """The size of one unit of score."""
        return self.metric.scale(self.targets)

    @cached_property
    def evaluate(self) -> Evaluator:
        reference = self.reference
        responder = self.learner.responder(reference.X, reference.left_out, self.metric.response)
        return Evaluator(responder, self.metric, self.targets, self._loss if self.soundness else None)

    @property
    def n_scored(self) -> int:
        return len(self._known)

    def for_learner(self, learner: Learner) -> Objective:
        """Return another learner's objective, under the same teacher."""
        return Objective(learner, self.metric, self.reference, self._n_jobs, self.soundness)

    def reweighted(self, weights: Floats) -> Objective:
        """Return the objective with these weights on the reference rows, and so with a cache of its own."""
        reference = replace(self.reference, weights=check_weights(weights, len(self.targets)))
        objective = Objective(self.learner, self.metric, reference, self._n_jobs, self.soundness)
        objective.evaluate = replace(self.evaluate, targets=objective.targets)  # the kernel is the same
        return objective

    def score(self, columns: Columns, clock: Clock | None = None) -> Floats:
        """Return each column's score, NaN where it is unusable. Raise `Stopped` between batches when time is up."""
        plain, losses = self._measure(columns, clock)
        if not self.soundness:
            return plain
        return plain - self._loss_weight * (losses - self._of_all_rows[1])

    def plain_scores(self, columns: Columns, clock: Clock | None = None) -> Floats:
        """Return the metric alone, without the term for soundness. This is what gets reported."""
        return self._measure(columns, clock)[0]

    def score_rows(self, rows: Ints) -> float:
        return float(self.score(Columns.of([rows], len(self.data)))[0])

    def plain_score_rows(self, rows: Ints) -> float:
        return float(self.plain_scores(Columns.of([rows], len(self.data)))[0])

    def forget_scores(self) -> None:
        self._known = {}

    @cached_property
    def criterion(self) -> Criterion:
        """The sum over reference rows that a local search maximises in the place of the score."""
        criterion = self.metric.criterion(self.targets, self._loss, lambda: self._of_all_rows[0])
        rule = self.learner.cost_rule
        return replace(
            criterion,
            loss_weight=criterion.loss_weight + (self.soundness and self._loss_weight),
            decision=None if rule is None else rule.decision,
        )

    @cached_property
    def local_search(self) -> LocalSearch | None:
        return self.learner.local_search(self.reference.X, self.reference.left_out, self.criterion)

    def correctness(self, columns: Columns) -> Floats:
        """Return, as columns x reference rows, the chance that the predicted class is the true one."""
        if self.data.is_numeric:
            raise IsoptError("A number is never simply right or wrong: use a classifier with this formulation.")
        predicted = self.evaluate.kernel.predict(columns)
        return np.where(predicted < 0, 0.0, self.targets.expected[np.arange(len(self.targets)), predicted.clip(0)])

    @cached_property
    def trust(self) -> Floats:
        """How plausible the teacher finds each row's target: the mean where it gave none, and 1 with no teacher."""
        taught = self.targets.taught
        if taught is None or self.reference.left_out is None:
            return np.ones(len(self.data))
        real, rows = self._real_rows
        if self.data.is_numeric:
            known: Floats = 1 / (1 + (self.data.labels[rows] - taught[real]) ** 2 / (4 * self.targets.noise))
        else:
            known = taught[real, self.data.labels[rows]]
        known = np.maximum(known, _LEAST_TRUST)
        everywhere = np.full(len(self.data), known.mean())
        everywhere[rows] = known
        return everywhere

    def mistaken(self, column: Columns) -> Bools:
        """Return the training rows, of those among the reference rows, that one column's learner gets wrong.

        A number is wrong when its squared error is above the mean.
        """
        wrong = np.zeros(len(self.data), bool)
        real, rows = self._real_rows
        if len(rows):
            [predicted] = self.evaluate.kernel.predict(column)
            errors = (predicted[real] - self.data.labels[rows]) ** 2.0
            wrong[rows] = errors > (errors.mean() if self.data.is_numeric else 0)
        return wrong

    @cached_property
    def _runner(self) -> BatchRunner:
        return BatchRunner(self.evaluate, self._n_jobs, in_threads=self.learner.is_fast and self.metric.is_compiled)

    @property
    def _loss(self) -> Loss:
        if self.data.is_numeric:
            return "squared"
        return "brier" if self.learner.kind is None else self.learner.kind.loss  # Any zero would rule the log loss.

    @cached_property
    def _loss_weight(self) -> float:
        """The score that one unit of loss costs.

        A weak linear model's log loss hardly moves even when its ranking of the rows is lost. So under a teacher its
        weight is divided by the root of McFadden's R squared: the share of a constant's loss that all rows avoid.
        """
        kind = self.learner.kind
        if kind is None or not kind.has_relative_soundness or self.reference.probabilities is None:
            return self.soundness * self.scale
        of_constant = entropy(self.targets.shares @ self.targets.expected)
        r_squared = 1 - self._of_all_rows[1] / of_constant if of_constant else 1.0
        return self.soundness * self.scale / max(r_squared, _LEAST_R_SQUARED) ** 0.5

    @cached_property
    def _of_all_rows(self) -> tuple[float, float]:
        """The metric and the loss of the learner that is fitted on all rows."""
        plain, losses = self._measure(Columns.of([np.arange(len(self.data))], len(self.data)), None)
        return float(plain[0]), float(np.nan_to_num(losses[0]))

    @cached_property
    def _real_rows(self) -> tuple[Ints, Ints]:
        """The reference rows that are known to be training rows: their positions there, and here."""
        rows = self.reference.left_out
        if rows is None:
            rows = np.arange(len(self.data) if len(self.reference.labels) == len(self.data) else 0)
        real = np.flatnonzero(rows >= 0)
        return real, rows[real]

    def _with_noise(self, targets: EvaluationTargets) -> EvaluationTargets:
        """Scatter a teacher's expected numbers as the real rows scatter around them, outliers aside."""
        real, rows = self._real_rows
        residuals = self.data.labels[rows] - targets.labels[real]
        if not residuals.any():
            return targets
        residuals = residuals.clip(*clipping_bounds(residuals))
        drawn = targets.labels + np.random.default_rng(0).choice(residuals, len(targets))
        drawn[real] = targets.labels[real] + residuals
        present = self.data.labels[self.data.present_rows]
        drawn = drawn.clip(present.min(), present.max())
        noise = np.average(residuals**2, weights=None if self.data.weights is None else self.data.weights[rows])
        return replace(targets, labels=drawn, taught=targets.labels, noise=float(noise))

    def _measure(self, columns: Columns, clock: Clock | None) -> tuple[Floats, Floats]:
        """Return each column's metric and loss."""
        keys = columns.keys().tolist()
        new = {key: position for position, key in enumerate(keys) if key not in self._known}
        waiting = list(new)
        batch = columns if len(new) == len(keys) else columns.take(np.array(list(new.values()), dtype=int))
        done = 0
        for measured in self._runner.run(batch, clock):
            self._known.update(zip(waiting[done : done + len(measured)], map(tuple, measured.tolist()), strict=True))
            self.n_unusable += int(np.isnan(measured[:, 0]).sum())
            done += len(measured)
            if clock is not None and done < len(waiting):
                clock.check()
        plain, losses = np.array([self._known[key] for key in keys], dtype=float).reshape(-1, 2).T.copy()
        return plain, losses


def score_columns(
    classifier: Any,
    X: Data,
    y: Data,
    columns: Any,
    *,
    metric: MetricChoice = "accuracy",
    costs: Any = None,
    sample_weight: Data = None,
    n_jobs: int | None = None,
) -> Floats:
    """Score subsets of the rows: fit the learner on each subset alone, and measure it on all of (X, y).

    Parameters
    ----------
    classifier : str or estimator
        A built-in learner's name, or any scikit-learn classifier or regressor.
    X, y : array-like
        The table and its target.
    columns : array-like
        A boolean matrix with a line per subset and an entry per row, or a list of arrays of row positions.
    metric : str, scorer or callable, default="accuracy"
        What is measured. For a regressor the default means RMSE.
    costs : array-like, optional
        The cost of each error, as true class by predicted class.
    sample_weight : array-like, optional
        The rows' weights, which count in both the fits and the scores.
    n_jobs : int, optional
        The number of workers, as in joblib.

    Returns
    -------
    ndarray
        A score per subset. Higher is better, so a loss is negative. It is NaN where the learner cannot be fitted.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import score_columns
    >>> X, y = load_iris(return_X_y=True)
    >>> score_columns("tree", X, y, [range(0, 150, 5), range(50)]).round(2).tolist()
    [0.94, 0.33]
    """
    data = TrainingSet.of(X, y, sample_weight=sample_weight, numeric=is_numeric(classifier))
    batch = _as_columns(columns, len(data))
    learner = Learner(classifier, data, seed=0, costs=costs)
    reference = Reference(data.X, data.labels, weights=data.weights)
    return Objective(learner, metric_for(metric, learner), reference, n_jobs).score(batch)


def _as_columns(columns: Any, n_rows: int) -> Columns:
    if isinstance(columns, Columns) and columns.n_rows == n_rows:
        return columns
    if getattr(columns, "ndim", None) == 2:
        columns = np.asarray(columns)
        if columns.dtype == bool and columns.shape[1] == n_rows:
            return Columns.from_mask(columns)
    return Columns.of((_as_positions(np.asarray(column), n_rows) for column in columns), n_rows)


def _as_positions(column: np.ndarray, n_rows: int) -> Ints:
    if column.dtype == bool and column.shape == (n_rows,):
        return np.flatnonzero(column)
    if column.ndim != 1 or (column.size and column.dtype.kind not in "iu"):
        raise IsoptError(f"Give each column as {n_rows:,} booleans, or as an array of whole row positions.")
    return column
