"""What each training row is worth to a selection."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from isopt.classifiers import Marginals
from isopt.core import Floats, Ints, IsoptError
from isopt.data import Columns
from isopt.scoring import Objective
from isopt.selection._assembly import make_objective
from isopt.selection._fitted import Fitted
from isopt.selection._settings import Settings

_MOST_REFITS = 100_000
_MOST_REFITTED_ROWS = 10**8  # over all refits
_BATCH_ROWS = 10**6


class RowValues:
    """It keeps no teacher and no kernel: the seed brings the same ones back when the values are asked for."""

    def __init__(self, fitted: Fitted, kept: Ints, settings: Settings) -> None:
        self._fitted = fitted
        self._kept = kept
        self._settings = replace(settings, classifier=clone(settings.classifier, safe=False), soundness=0.0, cv=None)

    @cached_property
    def values(self) -> Floats:
        """The score lost by dropping each kept row, and gained by adding each other. NaN where a refit fails."""
        with threadpool_limits(1):
            objective = make_objective(self._fitted.data, self._settings)
            if objective.marginals is None:
                return _from_refits(objective, self._kept)
            return _from_marginals(objective.marginals, self._kept, len(objective.data))


def _from_marginals(marginals: Marginals, kept: Ints, n_rows: int) -> Floats:
    others = np.setdiff1d(np.arange(n_rows), kept)
    values = np.empty(n_rows)
    values[kept], values[others] = marginals.values(kept, others)
    return values


def _from_refits(objective: Objective, kept: Ints) -> Floats:
    n_rows = len(objective.data)
    if n_rows > _MOST_REFITS or n_rows * len(kept) > _MOST_REFITTED_ROWS:
        raise IsoptError(
            f"This learner's row values need {n_rows:,} refits on {len(kept):,} rows, past the limit of "
            f"{_MOST_REFITS:,} refits or {_MOST_REFITTED_ROWS:,} rows in all: use fewer rows, or 'logistic' or 'knn'."
        )
    changes = np.empty(n_rows)
    batch = max(_BATCH_ROWS // len(kept), 1)
    for start in range(0, n_rows, batch):
        rows = range(start, min(start + batch, n_rows))
        toggled = Columns.of((np.setxor1d(kept, [row], assume_unique=True) for row in rows), n_rows)
        changes[rows] = objective.score(toggled) - objective.score_rows(kept)
    changes[kept] *= -1
    return changes
