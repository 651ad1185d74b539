"""The outer splits of a study. isopt's own never separate a group."""

from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from isopt.core import IsoptError, is_whole
from isopt.data import TrainingSet, folds
from isopt.validation import Split, reusable, splits_of


def holdout_splits(data: TrainingSet, seeds: list[int], test_size: float) -> list[Split]:
    """scikit-learn's unstratified `train_test_split` of the rows, or of whole groups, for each seed."""
    count, unit = _units(data)
    if np.ceil(test_size * count) >= count:
        raise IsoptError(f"Holding out {test_size:.0%} of {count:,} {unit} leaves none to train on: give more {unit}.")
    splits = [train_test_split(np.arange(count), test_size=test_size, random_state=seed) for seed in seeds]
    if data.groups is not None:
        splits = [[np.flatnonzero(np.isin(data.groups, part)) for part in split] for split in splits]
    return _checked(data, [(training, test) for training, test in splits])


def fold_splits(data: TrainingSet, n_folds: int, seed: int) -> list[Split]:
    """Stratified k-fold splits."""
    count, unit = _units(data)
    if n_folds > count:
        raise IsoptError(f"{n_folds:,} folds need as many {unit}, and there are {count:,}: use fewer folds.")
    return _checked(data, folds(data.labels, data.groups, n_folds, np.random.default_rng(seed)))


def given_splits(data: TrainingSet, cv: Any, seed: int) -> list[Split]:
    """The splits of the user's `cv`."""
    return fold_splits(data, cv, seed) if is_whole(cv) and cv > 1 else _checked(data, splits_of(cv, data, seed))


def design_of(selector: Any, cv: Any, is_otherwise_set: bool, others: str) -> Any:
    """The study's `cv`. With no design given, it is the selector's splitter, so that an order in time holds."""
    if cv is not None and is_otherwise_set:
        raise IsoptError(f"cv fixes the number and size of the splits: leave out {others}.")
    own = getattr(selector, "cv", None)
    return reusable(own if cv is None and not is_otherwise_set and not is_whole(own) else cv)


def in_table_order(selector: Any, splits: list[Split]) -> list[Split]:
    """A selector's own `cv` may read meaning into the order of the rows, which a shuffled split loses."""
    if getattr(selector, "cv", None) is None:
        return splits
    return [(np.sort(training), test) for training, test in splits]


def _units(data: TrainingSet) -> tuple[int, str]:
    return (len(data), "rows") if data.groups is None else (int(data.groups.max()) + 1, "groups")


def _checked(data: TrainingSet, splits: list[Split]) -> list[Split]:
    if any(np.ptp(data.labels[training]) == 0 for training, _ in splits):
        value = "value" if data.is_numeric else "class"
        raise IsoptError(f"A split leaves only one {value} to train on: give each {value} more {_units(data)[1]}.")
    return splits
