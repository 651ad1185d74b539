"""Choosing kNN's k."""

from __future__ import annotations

import numpy as np

from isopt.classifiers import KNearest
from isopt.data import Columns, TrainingSet, sample_rows, take_rows
from isopt.pareto._sweep import seed_columns
from isopt.scoring import Learner, Metric, Objective, Reference

_LARGEST_K = 7
_JUDGED_ROWS = 10_000
_TRIAL_SHARE = 0.01
_TRIAL_COLUMNS = 24
_TRIAL_ROWS = 500
_CLEAR_GAIN = 0.02  # a search helps k = 1 most, so a larger k must lead by this share before any search


def k_by_leave_one_out(data: TrainingSet, metric: Metric, rng: np.random.Generator) -> int:
    """The k from 1 to 7 with which the other training rows classify each one best; the smallest of equals."""
    judged = sample_rows(data.labels, _JUDGED_ROWS, rng)
    reference = Reference(take_rows(data.X, judged), data.labels[judged], None, judged, take_rows(data.weights, judged))
    everything = Columns.of([np.arange(len(data))], len(data))
    counts = range(1, min(_LARGEST_K, len(data) - 1) + 1)
    return max(counts, key=lambda k: _best_score(k, data, metric, reference, everything))


def k_for_small_subsets(objective: Objective, rng: np.random.Generator) -> int:
    """The odd k up to 7 with which the best of some small subsets has the best search score."""
    data = objective.data
    size = min(max(int(_TRIAL_SHARE * len(data)), len(data.classes)), len(data))
    columns = seed_columns(objective.trust, np.empty(0, int), np.full(_TRIAL_COLUMNS, size), rng)
    judged = sample_rows(objective.reference.labels, _TRIAL_ROWS, rng)
    reference = Reference(**{name: take_rows(part, judged) for name, part in vars(objective.reference).items()})

    def merit(k: int) -> float:
        score = _best_score(k, data, objective.metric, reference, columns)
        return score + _CLEAR_GAIN * abs(score) * (k == 1)

    return max(range(1, _LARGEST_K + 1, 2), key=merit)


def _best_score(k: int, data: TrainingSet, metric: Metric, reference: Reference, columns: Columns) -> float:
    scores = Objective(Learner(KNearest(k), data, 0), metric, reference).score(columns)
    return float(np.nan_to_num(scores, nan=-np.inf).max())
