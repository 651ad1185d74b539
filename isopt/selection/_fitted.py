"""What a fitted selector computes only when it is asked: calibration, saved model, row values and constraint costs."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from isopt.classifiers import CalibratedClassifier, LocalSearch, calibrate
from isopt.core import Clock, Data, Floats, Ints, IsoptError
from isopt.data import Columns, TrainingSet
from isopt.deploy import Model, model_of
from isopt.scoring import Objective
from isopt.selection._assembly import make_objective, plan_search
from isopt.selection._search import run_search
from isopt.selection._settings import Settings
from isopt.subsets import Gain, Slack, SubsetProblem, constraint_costs, without_constraint

_MOST_REFITS = 100_000
_MOST_REFITTED_ROWS = 10**8  # over all refits
_BATCH_ROWS = 10**6
_LAZY = ("calibrated_", "row_values_", "constraint_costs_")


class Fitted:
    """A model and its training rows, from which it is calibrated and saved."""

    def __init__(
        self, data: TrainingSet, rows: Ints, estimator: Any, metric: str | None = None, target: str | None = None
    ) -> None:
        X = copy.copy(data.X)  # in case the user edits theirs; a DataFrame shares its memory until then
        self._data = replace(data, X=X, row_data=pd.DataFrame(index=range(len(data))))
        self._rows = rows
        self._estimator = estimator
        self._metric = metric
        self._target = target

    @property
    def data(self) -> TrainingSet:
        """The training rows, as a new object each time, so that the encoding that it caches is freed after use."""
        return replace(self._data)

    @cached_property
    def calibrated(self) -> CalibratedClassifier:
        if self._data.is_numeric:
            raise AttributeError("A regressor has no probabilities, and so no calibrated_: use estimator_.")
        with threadpool_limits(1):
            return calibrate(self._estimator, self.data, self._rows)

    def to_model(self, *, reading: dict[str, Any] | None, row_ids: Data) -> Model:
        return model_of(
            self._estimator,
            self.data,
            self._rows,
            calibrated=None if self._data.is_numeric else self.calibrated,
            metric=self._metric,
            target=self._target,
            reading=reading,
            row_ids=row_ids,
        )


class RowValues:
    """How each training row changes a selection's search score.

    It stores no teacher, so a fitted selector stays small: the seed brings the same one back when it is needed.
    """

    def __init__(self, fitted: Fitted, kept: Ints, settings: Settings) -> None:
        self._fitted = fitted
        self._kept = kept
        self._settings = replace(settings, classifier=clone(settings.classifier, safe=False), soundness=0.0, cv=None)

    @cached_property
    def values(self) -> Floats:
        """The score lost by dropping each kept row, and gained by adding each other. NaN where a refit fails."""
        with threadpool_limits(1):
            objective = make_objective(self._fitted.data, self._settings)
            if objective.local_search is None:
                return _from_refits(objective, self._kept)
            return _from_move_gains(objective.local_search, self._kept, len(objective.data))


def _from_move_gains(local_search: LocalSearch, kept: Ints, n_rows: int) -> Floats:
    others = np.setdiff1d(np.arange(n_rows), kept)
    values = np.empty(n_rows)
    values[kept], values[others] = local_search.move_gains(kept, others)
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


class ConstraintCosts:
    """What each of the user's constraints costs, found by searching again without it. It stores no teacher either."""

    def __init__(self, fitted: Fitted, row_data: pd.DataFrame, settings: Settings, slacks: dict[str, Slack]) -> None:
        self._fitted = fitted
        self._row_data = row_data.copy() if slacks else None
        self._settings = replace(settings, classifier=clone(settings.classifier, safe=False), cv=None)
        self._slacks = slacks

    @cached_property
    def table(self) -> pd.DataFrame:
        @cache
        def objective() -> Objective:
            return make_objective(replace(self._fitted.data, row_data=self._row_data), self._settings)

        @cache
        def search_without(name: str | None) -> tuple[SubsetProblem, Ints]:
            settings = self._settings
            if name is not None:
                price_out, master = (without_constraint(one, name) for one in (settings.price_out, settings.master))
                settings = replace(settings, price_out=price_out, master=master)
            run = run_search(plan_search(objective(), settings, Clock(settings.time_limit)))
            if run.search.clock.reason == "interrupted":
                raise KeyboardInterrupt
            return run.search.problem, run.selection()

        def gain_without(name: str) -> Gain:
            problem, rows = search_without(None)
            return problem.gain(rows, *search_without(name))

        with threadpool_limits(1):
            return constraint_costs(self._slacks, gain_without)


def ready_members(estimator: Any) -> list[str]:
    """The names for `__dir__`, without the lazy attributes: scikit-learn reads every member to display an estimator."""
    names = [name for name in object.__dir__(estimator) if name not in _LAZY]
    return [name for name in names if hasattr(estimator, name)]


def name_of(y: Data) -> str | None:
    """The name of the target column, if it has one."""
    name = getattr(y, "name", None)
    return None if name in (None, "") else str(name)
