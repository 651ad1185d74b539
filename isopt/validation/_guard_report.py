"""What the guard measures on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isopt.core import Clock, Ints
from isopt.scoring import Metric, Predictions, get_metric, recall_of
from isopt.validation._intervals import Interval, change_interval, change_intervals

_MOST_RECALLS = 100  # classes


@dataclass(frozen=True)
class Comparison:
    """One figure of two models on the same held-out rows, and a 95% bootstrap interval for `after - before`."""

    before: float
    after: float
    change: float
    low: float
    high: float

    def negated(self) -> Comparison:
        """A signed score as a loss, or the reverse."""
        return Comparison(-self.before, -self.after, -self.change, -self.high, -self.low)


@dataclass(frozen=True, eq=False)
class FoldRows:
    """The positions that one fold selected from, selected and judged, and the seed of its learner."""

    training: Ints
    selected: Ints  # among `training`
    judged: Ints
    seed: int


@dataclass(frozen=True)
class GuardReport:
    """Scores on the true labels of held-out rows, and a 95% bootstrap interval for their difference.

    Attributes
    ----------
    all_rows_score, selected_score, change, low, high
        In the selector's metric, signed so that higher is better.
    folds
        How many splits were judged.
    allowance
        The loss of score that the fee for the dropped rows excuses.
    auc, log_loss, recalls
        All rows against the selected rows; `recalls` by class. Absent where the model or the target has none.
    baseline
        A constant prediction, such as the commonest class, against the model that was returned, in the metric.
    """

    all_rows_score: float
    selected_score: float
    change: float
    low: float
    high: float
    folds: int
    allowance: float = 0.0
    auc: Comparison | None = None
    log_loss: Comparison | None = None
    recalls: dict[Any, Comparison] = field(default_factory=dict, hash=False)
    baseline: Comparison | None = None
    _fold_rows: tuple[FoldRows, ...] = field(default=(), kw_only=True, compare=False, repr=False)

    @property
    def shows_harm(self) -> bool:
        """Whether the loss passes the allowance by more than a standard error. Less than that is no evidence."""
        standard_error = max(self.change - self.low, self.high - self.change) / 2  # one end may have been cut
        return self.change + self.allowance < -standard_error


def fold_rows_of(report: GuardReport) -> tuple[FoldRows, ...]:
    """From which `diagnose` fits the folds' models again. A stored report has none."""
    return report._fold_rows  # noqa: SLF001


def measure(
    metric: Metric,
    before: Predictions,
    after: Predictions,
    folds: int,
    allowance: float,
    rng: np.random.Generator,
    clock: Clock | None = None,
) -> GuardReport:
    """Compare the predictions from all rows with those from the selected rows."""
    classes = before.classes.tolist() if len(before.classes) <= _MOST_RECALLS else []
    ranking = "roc_auc" if len(before.classes) == 2 and before.probabilities is None else "roc_auc_ovr"
    of_probabilities = [] if before.truth.is_numeric else [ranking, "neg_log_loss"]  # NaN if the model lacks them
    metrics = [metric, *map(get_metric, of_probabilities), *map(recall_of, classes)]
    intervals = change_intervals(metrics, before, after, rng, clock)
    main, *others = (_compared(*pair, before, after) for pair in zip(metrics, intervals, strict=True))

    auc, neg_log_loss = others[:2] if of_probabilities else (None, None)
    recalls = dict(zip(classes, others[len(of_probabilities) :], strict=True))
    interval = not_exact(intervals[0], len(before), before.score(metric)).within_range_of(metric.wording)
    return GuardReport(
        all_rows_score=main.before if main else np.nan,
        selected_score=main.after if main else np.nan,
        change=interval.estimate,
        low=interval.low,
        high=interval.high,
        folds=folds,
        allowance=allowance,
        auc=auc,
        log_loss=neg_log_loss and neg_log_loss.negated(),
        recalls={label: recall for label, recall in recalls.items() if recall},
    )


def compare(
    metric: Metric, before: Predictions, after: Predictions, rng: np.random.Generator, clock: Clock | None = None
) -> Comparison | None:
    return _compared(metric, change_interval(metric, before, after, rng, clock), before, after)


def not_exact(interval: Interval, n_rows: int, score: float) -> Interval:
    """Two models that never disagree on n rows may still do so on 3 rows in n, so no interval has zero width."""
    if not np.isclose(interval.low, interval.high, rtol=1e-9, atol=0):
        return interval
    margin = 3 / n_rows * max(abs(score), 1)
    return Interval(interval.estimate, interval.estimate - margin, interval.estimate + margin)


def _compared(metric: Metric, interval: Interval, before: Predictions, after: Predictions) -> Comparison | None:
    if np.isnan(interval.estimate):
        return None
    return Comparison(before.score(metric), after.score(metric), interval.estimate, interval.low, interval.high)
