"""Splits that never separate a group, and samples that keep the classes' shares or the numbers' spread."""

import numpy as np

from isopt.core import Array, Ints

_BINS = 10
_LEAST_BIN = 10  # rows


def strata_of(labels: Array) -> Ints:
    """Class positions as they are. Numbers fall into bins of equal size by rank, which their units do not alter."""
    if labels.dtype.kind != "f":
        return labels
    n_bins = min(max(len(labels) // _LEAST_BIN, 1), _BINS)
    rank = np.argsort(np.argsort(labels, kind="stable"))
    return rank * n_bins // len(labels)


def fold_numbers(labels: Array, groups: Ints | None, n_folds: int, rng: np.random.Generator) -> Ints:
    """Each row's fold. Rows, or whole groups, are dealt out class by class, so any class size will do.

    There are fewer folds than asked for when there are fewer rows or groups.
    """
    units = np.arange(len(labels)) if groups is None else groups
    _, first_row, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    dealt = np.lexsort([rng.random(len(first_row)), strata_of(labels)[first_row]])
    return (np.argsort(dealt) % n_folds)[unit_of_row]


def folds(labels: Array, groups: Ints | None, n_folds: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """The training and held-out positions of each fold."""
    numbers = fold_numbers(labels, groups, n_folds, rng)
    return [(np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)) for fold in np.unique(numbers)]


def stratified_order(labels: Array, rng: np.random.Generator) -> Ints:
    """A random order of the rows whose every beginning holds the classes in proportion, one of each first."""
    labels = strata_of(labels)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    place_in_class = np.arange(len(labels)) - (np.cumsum(counts) - counts)[labels[by_class]]
    share = place_in_class / counts[labels[by_class]]
    return by_class[np.lexsort([-counts[labels[by_class]], share])]


def sample_rows(labels: Array, limit: int, rng: np.random.Generator) -> Ints:
    """The sorted positions of at most `limit` rows that stand for all of them."""
    return np.arange(len(labels)) if len(labels) <= limit else np.sort(stratified_order(labels, rng)[:limit])
