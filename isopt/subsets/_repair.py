"""Repairing a column that breaks a user's linear constraints, by moving several rows and with no solver."""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

from isopt.core import Bools, Floats, Ints
from isopt.subsets._diagnosis import TOLERANCE

_BREADTH = 100  # the rows that a step considers for leaving, and for entering
_CELLS = 1 << 20  # of rows x constraints, and of swaps x constraints in a step
_LEEWAY = 0.25  # the share of the greatest progress towards feasibility that a step may give up for gain
_DEAD_ENDS = 20  # after which a repair gives up


class SideConstraints:
    """A user's constraints on the rows alone, as `matrix @ a <= limits`, beside the floors of the `classes`.

    Attributes
    ----------
    kinds
        A number for each row. Rows of one kind have the same class and the same coefficient in every constraint, so
        swapping one for another keeps a column feasible.
    """

    def __init__(self, matrix: sparse.csr_array, limits: Floats, classes: Ints, floors: Ints) -> None:
        self.matrix = matrix
        self.limits = limits
        self._classes = classes
        self._floors = floors
        fingerprints = matrix.T @ np.random.default_rng(0).random(matrix.shape[0])
        _, patterns = np.unique(fingerprints, return_inverse=True)
        _, self.kinds = np.unique(patterns * len(floors) + classes, return_inverse=True)

    def sample(self, candidates: Ints, count: int, rng: np.random.Generator) -> Ints:
        """Candidates drawn from all kinds alike, so that a rare group is among them."""
        if len(candidates) <= count:
            return candidates
        kinds = self.kinds[candidates]
        chances = 1 / np.bincount(kinds)[kinds]
        return rng.choice(candidates, count, replace=False, p=chances / chances.sum())

    def repair_among(self, rows: Ints, gains: Floats, max_size: int) -> GreedyRepair | None:
        """A repair of the columns that are made of these rows, unless too many constraints are in play."""
        by_class = self._classes[rows] == np.arange(len(self._floors))[:, None]
        matrix = sparse.csr_array(sparse.vstack([self.matrix[:, rows], -1.0 * by_class]))
        limits = np.concatenate([self.limits, -self._floors], dtype=float)
        can_fail = np.flatnonzero(matrix.maximum(0).sum(axis=1) > limits + TOLERANCE)
        if len(can_fail) * len(rows) > _CELLS:
            return None
        return GreedyRepair(matrix[can_fail], limits[can_fail], max_size, gains, self.kinds[rows])


class GreedyRepair:
    """Adds, drops and swaps rows until a column satisfies `matrix @ a <= limits`, giving up little gain.

    Rows are given by their positions among the columns of `matrix`. `kinds` is equal for rows whose columns are.
    """

    def __init__(self, matrix: sparse.csr_array, limits: Floats, max_size: int, gains: Floats, kinds: Ints) -> None:
        typical = typical_coefficients(matrix)
        # The last row stands for no row, so that an addition or a removal is a swap with it.
        self._coefficients = np.pad(matrix.toarray().T / typical, [(0, 1), (0, 0)])
        self._limits = (limits + TOLERANCE / 2) / typical
        self._gains = np.append(gains, 0.0)
        self._max_size = max_size
        self._kinds = kinds
        self._best_first = np.argsort(-gains, kind="stable")
        self._breadth = min(math.isqrt(_CELLS // max(len(limits), 1)), _BREADTH)

    def __call__(self, is_kept: Bools, is_locked: Bools) -> Bools | None:
        """Which rows are kept once the column is feasible, or None if it gives up. Locked rows do not move.

        Each step lowers the violation, the sum of squared excesses. Where no step does, the column must lose a row for
        good: four equal groups cannot have 43 rows, or 42 or 41.
        """
        is_kept = np.append(is_kept, False)
        excess = is_kept @ self._coefficients - self._limits
        max_size = self._max_size
        dead_ends = 0
        while (violation := _violation(excess)) or is_kept.sum() > max_size:
            room = max_size - is_kept.sum()
            leaving = self._one_of_each_kind(self._best_first[::-1], is_kept[:-1] & ~is_locked, or_none=room > 0)
            entering = self._one_of_each_kind(self._best_first, ~is_kept[:-1] & ~is_locked & (room >= 0), or_none=True)
            if not len(leaving) or dead_ends > _DEAD_ENDS:
                return None
            after = excess - self._coefficients[leaving, None] + self._coefficients[entering]
            violations = _violation(after)
            least = violations.min()
            if room >= 0 and least > violation * (1 - 1e-6):
                max_size = is_kept.sum() - 1
                dead_ends += 1
                continue
            good_enough = least + _LEEWAY * max(violation - least, 0) if least else 0.0
            gains = self._gains[entering] - self._gains[leaving, None]
            out, into = np.unravel_index(np.where(violations <= good_enough, gains, -np.inf).argmax(), gains.shape)
            is_kept[leaving[out]] = False
            is_kept[entering[into]] = entering[into] >= 0
            excess = after[out, into]
        return is_kept[:-1]

    def _one_of_each_kind(self, order: Ints, may_move: Bools, or_none: bool) -> Ints:
        """The first row of each kind in this order that may move, and then, if asked, -1 for no row."""
        order = order[may_move[order]]
        _, firsts = np.unique(self._kinds[order], return_index=True)
        rows = order[np.sort(firsts)[: self._breadth]]
        return np.append(rows, -1) if or_none else rows


def _violation(excess: Floats) -> Floats:
    return (np.maximum(excess, 0) ** 2).sum(axis=-1)


def typical_coefficients(matrix: sparse.csr_array) -> Floats:
    """The mean size of each constraint's coefficients, or 1 where it has none."""
    typical = abs(matrix).sum(axis=1) / np.maximum(np.diff(matrix.indptr), 1)
    return np.where(typical > 0, typical, 1.0)
