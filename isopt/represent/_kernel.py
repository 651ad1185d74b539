"""How alike two rows are. Weighted rows that match the table under this kernel also match what nobody asked for.

It is a sum of four. A Laplace kernel on ranks sees shares under several conditions, whatever the columns' scales. A
Gaussian and a quadratic kernel on standardised values see smooth functions and the tails, which ranks lose. A Brownian
kernel on each number sees that column's own distribution, as a duration curve shows it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from isopt.core import Bools, Floats, compiled
from isopt.represent._units import Units

_QUADRATIC_WEIGHT = 0.1
_BROWNIAN_WEIGHT = 3.0
_REFERENCE_ROWS = 20_000  # that stand for the table
_CANDIDATE_ROWS = 16_000  # of all candidates together; larger groups are judged by a sample of their rows
_BLOCK_ROWS, _BLOCK_COLUMNS = 64, 1_000  # of the kernel at a time, which then stay in the processor's cache


class Views(NamedTuple):
    """Rows as the kernel and the unseen statistics read them, in single precision, with a line for each attribute."""

    ranks: Floats  # of the numbers, from 0 to 1
    standardised: Floats  # the numbers, with 0 for a missing one
    codes: Floats  # the levels, and whether each number is missing

    def take(self, rows: slice) -> Views:
        return Views(*(np.ascontiguousarray(view[:, rows]) for view in self))


class Viewer:
    """Ranks and standardises any rows by the values of some reference rows."""

    def __init__(self, reference: Floats, is_nominal: Bools) -> None:
        self._is_nominal = is_nominal
        numbers = reference[:, ~is_nominal].T
        self._has_missing = np.isnan(numbers).any(axis=1)
        known = [np.sort(line[~np.isnan(line)]) for line in numbers]
        self._sorted = {
            j: line for j, line in enumerate(known) if len(line) and line[-1] - line[0] > 1e-13 * abs(line[0])
        }

    def views(self, values: Floats) -> Views:
        numbers = values[:, ~self._is_nominal].T
        ranks = np.empty((len(self._sorted), len(values)), np.float32)
        standardised = np.empty_like(ranks)
        for line, (j, known) in enumerate(self._sorted.items()):
            filled = np.nan_to_num(numbers[j], nan=known.mean())
            steps = known[:: len(known) // 250 + 1]
            mid_ranks = (steps.searchsorted(steps) + np.arange(len(steps)) + 1) / (2 * len(steps))
            ranks[line] = np.append(0, mid_ranks)[steps.searchsorted(filled, "right")]
            standardised[line] = np.clip((filled - known.mean()) / known.std(), -30, 30)
        codes = [np.nan_to_num(values[:, self._is_nominal].T, nan=-1), np.isnan(numbers[self._has_missing])]
        return Views(ranks, standardised, np.vstack(codes).astype(np.float32, order="C"))


def kernels(candidates: Units, sample: Units, is_nominal: Bools, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The kernel among the candidates, and each one's mean kernel to the table, for which the sample stands.

    A group's kernel is the sum over its rows, divided by the mean size of a group.
    """
    rows = sample.as_rows()
    reference = rows.take(rng.permutation(len(rows))[:_REFERENCE_ROWS])
    mean_size = rows.weights.sum() / sample.weights.sum()
    viewer = Viewer(reference.values, is_nominal)
    table = viewer.views(reference.values)
    candidates = _thinned(candidates, rng)
    own = viewer.views(candidates.values)

    # Each view's distances are measured in their mean between two rows of the table.
    some = table.take(slice(500))
    scales = [max(float(distances.mean()), 1e-9) for distances in _distances(some, some)[:2]]
    shares = reference.weights / reference.weights.sum()
    among = _kernel_matrix(own, own, scales)
    kernel = (candidates.sums(candidates.sums(among).T) / mean_size**2).astype(np.float32, order="C", copy=False)
    to_table = np.zeros(len(candidates.values))
    for part in gen_batches(len(shares), _BLOCK_COLUMNS):
        to_table += _kernel_matrix(own, table.take(part), scales) @ shares[part]
    kernel[np.diag_indices_from(kernel)] *= 1 + 1e-5  # Rows that are equal then leave it regular.
    return kernel, candidates.sums(to_table) / mean_size


def _kernel_matrix(these: Views, those: Views, scales: list[float]) -> Floats:
    blocks = gen_batches(these.ranks.shape[1], _BLOCK_ROWS)
    return np.vstack([_kernel(these.take(rows), those, *scales) for rows in blocks])


def _kernel(these: Views, those: Views, rank_scale: float, squared_scale: float) -> Floats:
    by_ranks, squared, by_values = _distances(these, those)
    laplace = np.exp(by_ranks * (-1 / rank_scale))
    gaussian = np.exp(squared * (-1 / squared_scale))
    products = (these.standardised.T * (2 / squared_scale)) @ those.standardised
    brownian = abs(these.standardised).sum(axis=0)[:, None] + abs(those.standardised).sum(axis=0) - by_values
    n_attributes = max(len(these.ranks) + len(these.codes), 1)
    return laplace + gaussian + _QUADRATIC_WEIGHT * products**2 + _BROWNIAN_WEIGHT / n_attributes * brownian


def _distances(these: Views, those: Views) -> Floats:
    """Three matrices: the ranks' city-block distances, and the standardised values' squared and city-block ones."""
    distances = np.zeros((3, these.ranks.shape[1], those.ranks.shape[1]), np.float32)
    _add_distances(these, those, distances)
    return distances


@compiled
def _add_distances(these: Views, those: Views, distances: Floats) -> None:
    """Two levels that differ are half the range of ranks apart, and as far as two corners of a one-hot code."""
    for i in range(distances.shape[1]):
        by_ranks, squared, by_values = distances[0, i], distances[1, i], distances[2, i]
        for j in range(len(these.ranks)):
            rank, value = these.ranks[j, i], these.standardised[j, i]
            for other in range(len(by_ranks)):
                by_ranks[other] += abs(rank - those.ranks[j, other])
                difference = value - those.standardised[j, other]
                squared[other] += difference * difference
                by_values[other] += abs(difference)
        for j in range(len(these.codes)):
            code = these.codes[j, i]
            for other in range(len(by_ranks)):
                differs = np.float32(code != those.codes[j, other])
                by_ranks[other] += np.float32(0.5) * differs
                squared[other] += np.float32(2) * differs


def _thinned(groups: Units, rng: np.random.Generator) -> Units:
    """The groups, with a weighted sample of the rows of each that is too large."""
    most = max(_CANDIDATE_ROWS // len(groups), 4)
    if len(groups.values) <= _CANDIDATE_ROWS or groups.sizes.max() <= most:
        return groups
    shuffled = np.lexsort([rng.random(len(groups.values)), np.repeat(np.arange(len(groups)), groups.sizes)])
    rows = shuffled[np.arange(len(shuffled)) - np.repeat(groups.starts, groups.sizes) < most]
    sizes = np.minimum(groups.sizes, most)
    row_weights = groups.row_weights[rows] * np.repeat(groups.sizes / sizes, sizes)
    return replace(
        groups, sizes=sizes, positions=groups.positions[rows], values=groups.values[rows], row_weights=row_weights
    )
