"""DROP and ENN as samplers."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from isopt.classifiers.nearest import check_n_neighbors
from isopt.core import Bools, Data, Ints, IsoptError, unknown_choice
from isopt.data import Sampler, TrainingSet, take_rows
from isopt.neighbors._drop import ENN, select_rows


class _NeighborSelector(Sampler):
    n_neighbors: int
    sampling_strategy: Any

    _sampling_type = "clean-sampling"  # imbalanced-learn's ensembles then set `sampling_strategy`

    def fit(
        self,
        X: Data,
        y: Data,
        *,
        groups: Data = None,
        row_data: pd.DataFrame | None = None,
        sample_weight: Data = None,
    ) -> Self:
        """Choose the rows to keep. `groups` and `row_data` are accepted as by every selector, and unused.

        A row of weight 0 is left out. The others have one vote each, and `sample_weight_` passes their weights on.
        """
        variant = self._checked_variant()
        check_n_neighbors(self.n_neighbors)
        data = TrainingSet.of(X, y, sample_weight=sample_weight)
        present = data.present_rows
        voters = data if len(present) == len(data) else data.take(present)
        spared = np.flatnonzero(~self._thinned_classes(voters)[voters.labels])
        chosen = select_rows(voters.values, voters.labels, voters.schema.n_levels, variant, self.n_neighbors)
        kept = present[np.union1d(chosen, spared)]
        self._warn_of_lost_classes(data, kept)
        validate_data(self, X, skip_check_array=True)
        self.sample_indices_ = kept
        self.sample_weight_ = take_rows(data.weights, kept)
        return self

    def _thinned_classes(self, data: TrainingSet) -> Bools:
        """Whether each class may lose rows."""
        strategy = self.sampling_strategy
        if not isinstance(strategy, str):
            if not isinstance(strategy, list) or not set(strategy) <= set(data.classes.tolist()):
                raise IsoptError(f"sampling_strategy must be a name or a list of the classes, not {strategy!r}.")
            return np.isin(data.classes, strategy)
        positions = np.arange(len(data.classes))
        is_smallest = positions == data.class_counts.argmin()
        is_largest = positions == data.class_counts.argmax()
        named = {
            "all": positions >= 0,
            "auto": ~is_smallest,
            "not minority": ~is_smallest,
            "majority": is_largest,
            "not majority": ~is_largest,
        }
        if strategy not in named:
            raise unknown_choice("sampling_strategy", strategy, named)
        return named[strategy]

    def _warn_of_lost_classes(self, data: TrainingSet, kept: Ints) -> None:
        if lost := np.delete(data.classes, data.labels[kept]).tolist():
            names = ", ".join(map(repr, lost[:10])) + (", ..." if len(lost) > 10 else "")
            message = f"{type(self).__name__} kept no row of {len(lost)} of the {len(data.classes)} classes ({names})"
            warnings.warn(f"{message}: a classifier fitted on its rows cannot predict them.", stacklevel=3)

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
    sampling_strategy
        The classes that may lose rows, as in imbalanced-learn: "all", "not minority" (or "auto"), "majority",
        "not majority", or a list. The rows of the others are put back afterwards.

    Attributes
    ----------
    sample_indices_, sample_weight_
        The sorted positions of the kept rows, and their weights or None.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import EditedNeighborsSelector
    >>> X_kept, y_kept = EditedNeighborsSelector().fit_resample(*load_iris(return_X_y=True))
    >>> X_kept.shape
    (143, 4)
    """

    def __init__(self, n_neighbors: int = 3, *, sampling_strategy: Any = "all") -> None:
        self.n_neighbors = n_neighbors
        self.sampling_strategy = sampling_strategy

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
    sampling_strategy
        The classes that may lose rows, as in imbalanced-learn: "all", "not minority" (or "auto"), "majority",
        "not majority", or a list. The rows of the others are put back afterwards.

    Attributes
    ----------
    sample_indices_, sample_weight_
        The sorted positions of the kept rows, and their weights or None.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import DropSelector
    >>> X_kept, y_kept = DropSelector().fit_resample(*load_iris(return_X_y=True))
    >>> X_kept.shape
    (17, 4)
    """

    def __init__(self, variant: int = 3, n_neighbors: int = 3, *, sampling_strategy: Any = "all") -> None:
        self.variant = variant
        self.n_neighbors = n_neighbors
        self.sampling_strategy = sampling_strategy

    def _checked_variant(self) -> int:
        if not isinstance(self.variant, Integral) or self.variant not in range(1, 6):
            raise IsoptError(f"There is no DROP variant {self.variant!r}: choose 1, 2, 3, 4 or 5.")
        return int(self.variant)
