"""What a fitted selector computes only when it is asked."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from isopt.classifiers import CalibratedClassifier, calibrate
from isopt.core import Data, Ints
from isopt.data import TrainingSet
from isopt.deploy import Model, model_of


class Fitted:
    """A model and its training rows. It holds nothing else that grows with the table."""

    def __init__(
        self, data: TrainingSet, rows: Ints, estimator: Any, metric: str | None = None, target: str | None = None
    ) -> None:
        X = copy.copy(data.X)  # the user may edit theirs; a frame shares its memory until then
        self._data = replace(data, X=X, row_data=pd.DataFrame(index=range(len(data))))
        self._rows = rows
        self._estimator = estimator
        self._metric = metric
        self._target = target

    @property
    def data(self) -> TrainingSet:
        """A new view each time, so that the encoding that it caches goes with it."""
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


def ready_members(estimator: Any) -> list[str]:
    """For `__dir__`. scikit-learn reads every member to list or display them, which would compute the lazy ones."""
    names = [name for name in object.__dir__(estimator) if name not in ("calibrated_", "row_values_")]
    return [name for name in names if hasattr(estimator, name)]


def name_of(y: Data) -> str | None:
    name = getattr(y, "name", None)
    return None if name in (None, "") else str(name)
