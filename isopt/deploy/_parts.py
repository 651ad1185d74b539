"""What a model is made of, once it has left the selector."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from isopt.classifiers import CalibratedClassifier, inner_model
from isopt.core import Array, Floats
from isopt.data import Schema


@dataclass(frozen=True, eq=False, repr=False)
class KeptRows:
    values: Floats  # as `Schema.encode` gives them
    targets: Array  # class labels or numbers
    ids: pd.Index
    weights: Floats | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    """Only `estimator` is known of a built-in estimator that no selector has fitted."""

    estimator: Any  # fitted on the kept rows
    kept: KeptRows | None = None
    calibrated: CalibratedClassifier | None = None
    ranges: Floats | None = None  # 2 x attributes: the least and greatest training value, or NaN
    metric: str | None = None
    target: str | None = None
    reading: dict[str, Any] | None = None

    @property
    def learner(self) -> Any:
        """The built-in estimator, without any costs around it."""
        return inner_model(self.estimator)

    @property
    def schema(self) -> Schema:
        return self.learner.schema_

    @property
    def names(self) -> list[str] | None:
        """The attributes' names, if the table had any."""
        return list(self.learner.feature_names_in_) if hasattr(self.learner, "feature_names_in_") else None

    @property
    def missing_numbers(self) -> list[float]:
        """The numbers, such as -999, that stood for a missing value in the training file."""
        markers = [marker.replace(",", ".") for marker in (self.reading or {}).get("missing", ())]
        return pd.to_numeric(pd.Series(markers, dtype=object), errors="coerce").dropna().tolist()


def table_of(schema: Schema, values: Floats, names: list[str] | None) -> pd.DataFrame:
    """Encoded rows as a table that encodes to the same values, whatever the types of its levels."""
    columns = {}
    for j, levels in enumerate(schema.levels):
        if levels is None:
            columns[j] = values[:, j]
        else:
            codes = np.nan_to_num(values[:, j], nan=-1).astype(int)
            columns[j] = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object, tupleize_cols=False))
    table = pd.DataFrame(columns)
    return table if names is None else table.set_axis(names, axis=1)
