"""Blocks that are one knapsack, and the dynamic program that prices them far quicker than an integer program.

    min  sum_j c_j x_j    s.t.  least <= sum_j w_j x_j <= most,    x integer between bounds

A block may also have one binary variable, its switch, that takes part in any of its rows, as a roll's "is used" or a
site's "is open" does. The knapsack is then solved with the switch off and on.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.colgen.decomposition._node import tightened
from isopt.colgen.decomposition._structure import common_step
from isopt.core import Floats, Ints, compiled
from isopt.solvers import MatrixForm

_MOST_CELLS = 20_000_000  # of the dynamic program's table, which takes a byte for each


class Knapsack(NamedTuple):
    """Arrays with two lines have the first for the switch off, and the second for it on."""

    weights: Ints
    lower: Floats  # two lines of bounds
    upper: Floats
    limits: Floats  # two lines with the least and the most weight
    switch: int  # its position, or -1


def as_knapsack(form: MatrixForm) -> Knapsack | None:
    """The block as a knapsack, or None if it is not one, or if its weights need too large a table."""
    form = tightened(form)
    n_terms = np.diff(form.matrix.indptr)
    is_binary = form.is_integer & (form.lower == 0) & (form.upper == 1)
    in_rows = np.bincount(form.matrix[n_terms > 1].indices, minlength=len(form.costs))
    # A switch is in the most rows, and in the knapsack's row its coefficient is the capacity.
    heaviest = abs(form.matrix).sum(axis=0)
    likeliest = int(np.lexsort((heaviest, in_rows, is_binary))[-1])
    return _with_switch(form, likeliest if is_binary[likeliest] else -1)


def _with_switch(form: MatrixForm, switch: int) -> Knapsack | None:
    is_item = np.arange(len(form.costs)) != switch
    items = form.matrix.multiply(is_item).tocsr()
    items.eliminate_zeros()
    n_terms = np.diff(items.indptr)
    if np.count_nonzero(n_terms > 1) > 1:
        return None
    weights = items[n_terms > 1].sum(axis=0)
    step = common_step(weights)
    if not step or not form.is_integer[weights != 0].all():
        return None

    lower, upper, limits = np.tile(form.lower, (2, 1)), np.tile(form.upper, (2, 1)), np.zeros((2, 2))
    for setting in (0, 1):
        used = setting * (form.matrix @ ~is_item)
        row_limits = np.column_stack([form.row_lower - used, form.row_upper - used])
        lower[setting, ~is_item] = upper[setting, ~is_item] = setting
        for row in np.flatnonzero(n_terms == 1):  # a row with one item is a bound on it
            j = items.indices[items.indptr[row]]
            least, most = np.sort(row_limits[row] / items.data[items.indptr[row]])
            if form.is_integer[j]:
                least, most = _whole_range(least, most)
            lower[setting, j], upper[setting, j] = max(lower[setting, j], least), min(upper[setting, j], most)
        for row in np.flatnonzero(n_terms > 1):
            limits[setting] = _whole_range(*(row_limits[row] / step))
        is_broken = (row_limits[:, 0] > 1e-9) | (row_limits[:, 1] < -1e-9)
        if is_broken[n_terms == 0].any():
            limits[setting] = (1, 0)

    whole = np.rint(weights / step)
    if not np.isfinite([lower, upper]).all():
        return None
    ranges = np.maximum(upper - lower, 0).max(axis=0)
    lightest = np.minimum(whole * lower, whole * upper).sum(axis=1)
    capacity = min((limits[:, 1] - lightest).max(), abs(whole) @ ranges)
    if capacity * max(np.log2(ranges + 1).sum(), 8) > _MOST_CELLS:
        return None
    return Knapsack(whole.astype(np.int64), lower, upper, limits, switch)


def _whole_range(least: float, most: float) -> tuple[float, float]:
    return np.ceil(least - 1e-9 - 1e-12 * abs(least)), np.floor(most + 1e-9 + 1e-12 * abs(most))


@compiled
def solve_knapsacks(
    spans: Ints, weights: Ints, lowers: Floats, uppers: Floats, limits: Floats, costs: Floats, x: Floats
) -> Floats:
    """Each knapsack's least cost with its switch off and on, or infinity. x receives the better solution.

    The knapsacks' variables lie side by side in the arrays, and `spans` has each one's start and end.
    """
    least_costs = np.empty((len(spans), 2))
    for k in range(len(spans)):
        span = slice(spans[k, 0], spans[k, 1])
        trial = np.empty(spans[k, 1] - spans[k, 0])
        for setting in range(2):
            least, most = limits[k, setting]
            cost = _solve(weights[span], lowers[setting][span], uppers[setting][span], least, most, costs[span], trial)
            least_costs[k, setting] = cost
            if setting == 0 or cost < least_costs[k, 0]:
                for j in range(len(trial)):
                    x[spans[k, 0] + j] = trial[j]
    return least_costs


@compiled
def _solve(weights: Ints, lower: Floats, upper: Floats, least: float, most: float, costs: Floats, x: Floats) -> float:
    """Each variable starts at its lighter end, and moves from there in pieces of 1, 2, 4, ... steps."""
    for j in range(len(x)):
        if lower[j] > upper[j]:
            return np.inf
        x[j] = upper[j] if weights[j] < 0 or (weights[j] == 0 and costs[j] < 0) else lower[j]
        least -= weights[j] * x[j]
        most -= weights[j] * x[j]
    if most < max(least, 0):
        return np.inf

    pieces = []
    reach = 0
    for j in range(len(x)):
        direction = 1 if weights[j] > 0 else -1
        if weights[j] != 0 and (least > 0 or direction * costs[j] < 0):
            left = int(min(upper[j] - lower[j], most / abs(weights[j])))
            reach += left * abs(weights[j])
            steps = 1
            while left > 0:
                pieces.append((j, direction * min(steps, left)))
                left -= steps
                steps *= 2
    capacity = int(min(most, reach))
    if capacity < least:
        return np.inf

    cheapest = np.full(capacity + 1, np.inf)  # the least cost of adding exactly this weight
    cheapest[0] = 0.0
    is_taken = np.zeros((len(pieces), capacity + 1), np.bool_)
    for piece, (j, move) in enumerate(pieces):
        weight, cost = move * weights[j], move * costs[j]
        for total in range(capacity, weight - 1, -1):
            with_piece = cheapest[total - weight] + cost
            is_taken[piece, total] = with_piece < cheapest[total]
            cheapest[total] = min(with_piece, cheapest[total])

    total = capacity  # of equal costs, the fullest
    for other in range(capacity, int(max(least, 0)) - 1, -1):
        if cheapest[other] < cheapest[total]:
            total = other
    if cheapest[total] == np.inf:
        return np.inf
    for piece in range(len(pieces) - 1, -1, -1):
        if is_taken[piece, total]:
            j, move = pieces[piece]
            x[j] += move
            total -= move * weights[j]
    cost = 0.0
    for j in range(len(x)):
        cost += costs[j] * x[j]
    return cost
