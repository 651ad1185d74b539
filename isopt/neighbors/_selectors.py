"""DROP and ENN as samplers."""

import warnings
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from isopt._errors import IsoptError
from isopt._sampler import Sampler
from isopt._types import Data
from isopt.classifiers._nearest.estimator import check_n_neighbors
from isopt.data._encoding import Schema, as_frame, encode_labels
from isopt.neighbors._drop import ENN, select_rows


class _NeighborSelector(Sampler):
    n_neighbors: int

    def fit(self, X: Data, y: Data, *, groups: Data = None, row_data: pd.DataFrame | None = None) -> Self:
        """Choose the rows to keep. `groups` and `row_data` are accepted as by every selector, and unused."""
        variant = self._checked_variant()
        check_n_neighbors(self.n_neighbors)
        frame = as_frame(X)
        validate_data(self, X, skip_check_array=True)
        classes, labels = encode_labels(y)
        if len(labels) != len(frame):
            raise IsoptError(f"X has {len(frame):,} rows and y has {len(labels):,}: give one label per row.")
        schema = Schema.of(frame)
        kept = select_rows(schema.encode(frame), labels, schema.n_levels, variant, self.n_neighbors)
        if lost := np.delete(classes, labels[kept]).tolist():
            names = ", ".join(map(repr, lost[:10])) + (", ..." if len(lost) > 10 else "")
            message = f"{type(self).__name__} kept no row of {len(lost)} of the {len(classes)} classes ({names})"
            warnings.warn(f"{message}: a classifier fitted on its rows cannot predict them.", stacklevel=2)
        self.sample_indices_ = kept
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _checked_variant(self) -> int:
        raise NotImplementedError


class EditedNeighborsSelector(_NeighborSelector):
    """Wilson's edited nearest neighbours (ENN): drop every row that its neighbours misclassify.

    All rows are judged before any is removed, with the distance and ties of `KNearest`. When every row is
    misclassified, the last one stays. A warning names any class that disappears.

    Parameters
    ----------
    n_neighbors
        The other rows that vote on each row.

    Attributes
    ----------
    sample_indices_
        The sorted positions of the kept rows.
    """

    def __init__(self, n_neighbors: int = 3) -> None:
        self.n_neighbors = n_neighbors

    def _checked_variant(self) -> int:
        return ENN


class DropSelector(_NeighborSelector):
    """Wilson and Martinez's DROP1 to DROP5: drop a row when its associates do at least as well without it.

    A row's associates are the rows that have it among their nearest kept rows, with the distance and ties
    of `KNearest`. An enemy is a kept row of another class; distances to enemies are measured at the start
    of each pass, and equal ones are visited in row order. The last row is never removed. A warning names
    any class that disappears.

    Parameters
    ----------
    variant
        1 visits the rows in order, and counts only associates that are still kept.
        2 counts removed associates too, and starts with the rows farthest from their nearest enemy.
        3 first removes what `EditedNeighborsSelector` does, then continues as 2.
        4 first visits the rows in order, and removes one that its kept neighbours misclassify only if its
        associates do at least as well without it; then it continues as 2.
        5 makes one pass from the rows nearest to an enemy, then repeats 2 until nothing is removed.
    n_neighbors
        The other rows that vote on each row.

    Attributes
    ----------
    sample_indices_
        The sorted positions of the kept rows.
    """

    def __init__(self, variant: int = 3, n_neighbors: int = 3) -> None:
        self.variant = variant
        self.n_neighbors = n_neighbors

    def _checked_variant(self) -> int:
        if not isinstance(self.variant, Integral) or self.variant not in range(1, 6):
            raise IsoptError(f"There is no DROP variant {self.variant!r}: choose 1, 2, 3, 4 or 5.")
        return int(self.variant)
