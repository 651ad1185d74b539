"""Confidence intervals for paired differences."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from isopt._types import Array, Floats, Ints
from isopt.scoring._metric import MetricChoice, get_metric

_RESAMPLES = 200


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% confidence interval."""

    estimate: float
    low: float
    high: float


def paired_interval(differences: Floats) -> Interval:
    """Student's t interval for the mean. It is NaN at both ends for a single difference."""
    mean, count = float(np.mean(differences)), len(differences)
    margin = stats.t.ppf(0.975, count - 1) * np.std(differences, ddof=1) / count**0.5 if count > 1 else np.nan
    return Interval(mean, mean - float(margin), mean + float(margin))


def bootstrap_change(
    metric: MetricChoice, true: Array, before: Array, after: Array, units: Ints, rng: np.random.Generator
) -> Interval:
    """The change in the metric between two sets of predictions. Rows of one unit are resampled together."""
    classes, codes = np.unique(np.array([true, before, after]), return_inverse=True)
    metric = get_metric(metric)
    labels = codes if metric.is_compiled else classes[codes]
    _, unit_of_row = np.unique(units, return_inverse=True)
    n_units, everything = unit_of_row.max() + 1, np.arange(len(true))

    def change(rows: Ints) -> float:
        old, new = (metric.of_labels(labels[0, rows], predicted[rows]) for predicted in labels[1:])
        return new - old

    draws = (np.bincount(rng.integers(n_units, size=n_units), minlength=n_units) for _ in range(_RESAMPLES))
    margin = 1.96 * float(np.nanstd([change(np.repeat(everything, times[unit_of_row])) for times in draws], ddof=1))
    estimate = change(everything)
    return Interval(estimate, estimate - margin, estimate + margin)
