"""What every selector shares: imbalanced-learn's sampler conventions."""

from typing import Self

import pandas as pd
from sklearn.base import BaseEstimator

from isopt._types import Data, Ints
from isopt.data._encoding import take_rows


class Sampler(BaseEstimator):
    """A subclass implements `fit`, which sets `sample_indices_` to the sorted positions of the kept rows."""

    sample_indices_: Ints

    def fit(self, X: Data, y: Data, *, groups: Data = None, row_data: pd.DataFrame | None = None) -> Self:
        """Choose the rows to keep."""
        raise NotImplementedError

    def fit_resample(
        self, X: Data, y: Data, *, groups: Data = None, row_data: pd.DataFrame | None = None
    ) -> tuple[Data, Data]:
        """Choose the rows to keep, and return them as the same kinds of object as X and y."""
        self.fit(X, y, groups=groups, row_data=row_data)
        return take_rows(X, self.sample_indices_), take_rows(y, self.sample_indices_)
