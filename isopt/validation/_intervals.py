"""Confidence intervals for scores and their changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy import stats

from isopt.core import Clock, Floats, Ints
from isopt.scoring import MetricChoice, Predictions, Wording

_RESAMPLES = 200
_FEWEST = 20  # resamples, when time has run out
_CELLS = 1 << 22  # of draws by rows, held at a time


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% confidence interval."""

    estimate: float
    low: float
    high: float

    def within_range_of(self, wording: Wording) -> Interval:
        """The interval of a change, cut to what is possible: a share cannot change by more than 100 points."""
        if not wording.is_share:
            return self
        return Interval(self.estimate, float(np.clip(self.low, -1, 1)), float(np.clip(self.high, -1, 1)))


@dataclass(frozen=True)
class Comparison:
    """One figure of two models on the same held-out rows, and a 95% bootstrap interval for `after - before`."""

    before: float
    after: float
    change: float
    low: float
    high: float

    def negated(self) -> Comparison:
        """The same comparison with every sign reversed, which turns a score into a loss."""
        return Comparison(-self.before, -self.after, -self.change, -self.high, -self.low)


def paired_interval(differences: Floats) -> Interval:
    """Student's t interval for the mean. It is NaN at both ends for a single difference."""
    mean = float(np.mean(differences))
    count = len(differences)
    margin = stats.t.ppf(0.975, count - 1) * np.std(differences, ddof=1) / count**0.5 if count > 1 else np.nan
    return Interval(mean, mean - float(margin), mean + float(margin))


def score_interval(metric: MetricChoice, predictions: Predictions, rng: np.random.Generator) -> Interval:
    """A bootstrap interval for the score. The rows of a group are resampled together."""
    scores = [predictions.resampled(metric, times) for times in _draws(predictions, rng)]
    return _around(predictions.score(metric), np.concatenate(scores))


def compare(
    metric: MetricChoice, before: Predictions, after: Predictions, rng: np.random.Generator, clock: Clock | None = None
) -> Comparison | None:
    """Score two predictions of the same rows, and bootstrap the change. It is None if the metric has no value."""
    return compare_in([metric], before, after, rng, clock)[0]


def compare_in(
    choices: Sequence[MetricChoice],
    before: Predictions,
    after: Predictions,
    rng: np.random.Generator,
    clock: Clock | None = None,
) -> list[Comparison | None]:
    """`compare` for several metrics, from the same draws. There are fewer draws if time runs out."""
    classes = np.union1d(before.classes, after.classes)
    before = before.in_classes(classes)
    after = after.in_classes(classes)
    metrics = [after.metric(choice) for choice in choices]
    blocks = []
    for times in _draws(after, rng, _RESAMPLES if all(metric.is_compiled for metric in metrics) else _FEWEST):
        blocks.append([after.resampled(metric, times) - before.resampled(metric, times) for metric in metrics])
        if clock is not None and clock.remaining <= 0 and len(blocks) * len(times) >= _FEWEST:
            break
    comparisons = []
    for metric, drawn in zip(metrics, np.concatenate(blocks, axis=1), strict=True):
        old, new = before.score(metric), after.score(metric)
        change = _around(new - old, drawn).within_range_of(metric.wording)
        comparisons.append(None if np.isnan(change.estimate) else Comparison(old, new, *astuple(change)))
    return comparisons


def widened_if_exact(interval: Interval, n_rows: int, score: float) -> Interval:
    """Widen an interval of zero width by the rule of three.

    Two models that never disagree on n rows may still disagree on 3 rows in n.
    """
    if not np.isclose(interval.low, interval.high, rtol=1e-9, atol=0):
        return interval
    margin = 3 / n_rows * max(abs(score), 1)
    return Interval(interval.estimate, interval.estimate - margin, interval.estimate + margin)


def _draws(predictions: Predictions, rng: np.random.Generator, most: int = _RESAMPLES) -> Iterator[Ints]:
    """Bootstrap samples in blocks. Each is a matrix of samples x rows, which says how often a row was drawn."""
    units = np.arange(len(predictions)) if predictions.groups is None else predictions.groups
    found, unit_of_row = np.unique(units, return_inverse=True)
    n_units = len(found)
    step = min(max(_CELLS // len(units), 1), most)
    for start in range(0, _RESAMPLES, step):
        drawn = rng.integers(n_units, size=(min(step, _RESAMPLES - start), n_units))
        yield np.array([np.bincount(draw, minlength=n_units)[unit_of_row] for draw in drawn], np.int32)


def _around(estimate: float, drawn: Floats) -> Interval:
    known = drawn[np.isfinite(drawn)]
    margin = 1.96 * float(np.std(known, ddof=1)) if len(known) > 1 else np.nan
    return Interval(estimate, estimate - margin, estimate + margin)
