"""The outer splits of a study. None separates a group."""

import numpy as np
from sklearn.model_selection import train_test_split

from isopt._errors import IsoptError
from isopt._types import Ints
from isopt.data._training import TrainingSet
from isopt.scoring._splits import folds

Split = tuple[Ints, Ints]  # the training positions, and the test positions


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


def _units(data: TrainingSet) -> tuple[int, str]:
    return (len(data), "rows") if data.groups is None else (int(data.groups.max()) + 1, "groups")


def _checked(data: TrainingSet, splits: list[Split]) -> list[Split]:
    if any(np.ptp(data.labels[training]) == 0 for training, _ in splits):
        raise IsoptError(f"A split leaves only one class to train on: give each class more {_units(data)[1]}.")
    return splits
