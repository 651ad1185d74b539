"""Weights that are equal, whole or bounded, and rows under a user's constraints.

The totals may then be out of reach, so their errors are charged for. The search alternates between swapping rows at
fixed shares, and calibrating the shares of fixed rows. It is a heuristic.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from isopt.core import Clock, Floats, Ints, SolverError
from isopt.models import calibration_model, instantiate
from isopt.represent._constraints import LinearLimits
from isopt.represent._spread import Discrepancy
from isopt.represent._vertex import importance, master_data, polished
from isopt.solvers import Solver

_CHARGES = (1, 1, 10, 100, 1e3, 1e4)  # in each round, for the totals' mean squared error beside the discrepancy
_MAX_SWEEPS = 20
_EXACT = 1e-7


@dataclass(frozen=True)
class ShareBounds:
    """The least and the most share of a kept unit. If they are equal, so are the weights."""

    least: float
    most: float

    def hold(self, shares: Floats) -> bool:
        kept = shares[shares > 0]
        return bool(kept.min() >= self.least * (1 - _EXACT) and kept.max() <= self.most * (1 + _EXACT))


def merit(discrepancy: Discrepancy, shares: Floats) -> tuple[int, float]:
    """Lower is better: first the number of totals that are missed, and then the discrepancy with their charge."""
    errors = shares @ discrepancy.statistics - discrepancy.totals
    n_missed = np.count_nonzero(abs(errors) > _EXACT)
    return int(n_missed), discrepancy.of_distribution(shares) + _charge(discrepancy, 1) * float(errors @ errors)


def restricted_shares(
    discrepancy: Discrepancy, rows: Ints, bounds: ShareBounds, limits: LinearLimits, solver: Solver, clock: Clock
) -> Floats:
    """Shares within the bounds, for as many rows as these, which must be within the limits."""
    equal = discrepancy.placed(rows, 1 / len(rows))
    with clock.stoppable():
        for _ in range(_MAX_SWEEPS):
            if not _swap_rows(discrepancy, equal, _charge(discrepancy, 1), limits):
                break
            clock.check()
    if bounds.least == bounds.most:
        return equal

    # Rows that do well with equal shares have the most room to move within tight bounds.
    by_merit = partial(merit, discrepancy)
    tried = [_calibrated(discrepancy, start, bounds, solver) for start in (rows, np.flatnonzero(equal))]
    shares = min(tried, key=by_merit)
    with clock.stoppable():
        for multiple in _CHARGES:
            clock.check()
            swapped = shares.copy()
            _swap_rows(discrepancy, swapped, _charge(discrepancy, multiple), limits)
            shares = _calibrated(discrepancy, np.flatnonzero(swapped), bounds, solver)
            tried.append(shares)
    return min(tried, key=by_merit)


def whole_shares(discrepancy: Discrepancy, shares: Floats, one: float, bounds: ShareBounds) -> Floats:
    """Round to multiples of `one`, and then move one at a time between rows for as long as that lowers the errors."""
    rows = np.flatnonzero(shares)
    least, most = round(bounds.least / one), math.floor(bounds.most / one + 0.5)
    # Rounding the running sum keeps the whole sum, and moves no weight by as much as 1.
    counts = np.diff(np.floor(np.cumsum(shares[rows] / one) + 0.5), prepend=0).clip(least, most)
    scales = importance(len(discrepancy.totals))
    statistics, totals = discrepancy.statistics[rows] * scales, discrepancy.totals * scales
    charge = _charge(discrepancy, 1e4)
    hessian = discrepancy.kernel[np.ix_(rows, rows)] + charge * statistics @ statistics.T
    gradient = one * counts @ hessian - discrepancy.mean_kernel[rows] - charge * statistics @ totals
    for _ in range(_MAX_SWEEPS):
        before = counts.copy()
        for i in range(len(rows)):
            changes = 2 * (gradient - gradient[i]) + one * (hessian.diagonal() + hessian[i, i] - 2 * hessian[i])
            j = int(np.where(counts < most, changes, 0).argmin())
            if counts[i] > least and counts[j] < most and changes[j] < -1e-12:
                counts[[i, j]] += -1, 1
                gradient += one * (hessian[j] - hessian[i])
        if (counts == before).all():
            break
    return discrepancy.placed(rows, one * counts)


def _charge(discrepancy: Discrepancy, multiple: float) -> float:
    return multiple / len(discrepancy.totals)


def _swap_rows(discrepancy: Discrepancy, shares: Floats, charge: float, limits: LinearLimits) -> bool:
    """Hand each row's share to the unkept row that makes best use of it, in place. Returns whether any moved."""
    kernel, statistics = discrepancy.kernel, discrepancy.statistics

    def hessian(row: int) -> Floats:
        return kernel[row] + charge * statistics @ statistics[row]

    rows = np.flatnonzero(shares)
    diagonal = kernel.diagonal() + charge * (statistics**2).sum(axis=1)
    errors = shares @ statistics - discrepancy.totals
    gradient = shares[rows] @ kernel[rows] - discrepancy.mean_kernel + charge * statistics @ errors
    has_moved = False
    for i in rows.tolist():
        line = hessian(i)
        changes = 2 * (gradient - gradient[i]) + shares[i] * (diagonal + diagonal[i] - 2 * line)
        changes[(shares > 0) | ~limits.allow_swap(shares > 0, i)] = 0
        if changes[j := int(changes.argmin())] < -1e-9:
            gradient += shares[i] * (hessian(j) - line)
            shares[[i, j]] = 0, shares[i]
            has_moved = True
    return has_moved


def _calibrated(discrepancy: Discrepancy, rows: Ints, bounds: ShareBounds, solver: Solver) -> Floats:
    """Shares of these rows within the bounds, which keep the row count, and the other totals if they can."""
    statistics, totals = discrepancy.statistics[rows], discrepancy.totals
    preferred = dict(enumerate(discrepancy.best_shares(rows).tolist()))
    data = master_data(statistics, totals) | {"p": preferred, **vars(bounds)}
    instance = instantiate(calibration_model(), data, pd.DataFrame())
    if solver.solve(instance) != "optimal":
        raise SolverError("The solver stopped before the weights were calibrated: lift its limits.")
    shares = np.clip([x.value for x in instance.x.values()], bounds.least, bounds.most)
    is_inside = (shares > bounds.least * (1 + 1e-6)) & (shares < bounds.most * (1 - 1e-6))
    remainder = totals - shares[~is_inside] @ statistics[~is_inside]
    shares[is_inside] = polished(shares[is_inside], statistics[is_inside], remainder)
    return discrepancy.placed(rows, shares.clip(bounds.least, bounds.most))
