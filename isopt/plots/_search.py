"""How column generation went: the master, the pricing and the score at each column size."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from isopt.core import Floats, Ints
from isopt.plots._style import AFTER, BEFORE, INK, finished, log_x_axis, new_axes


def draw_master(rounds: Ints, objective: Floats, best_score: Floats) -> Figure:
    ax = _round_axes("Objective and score", rounds)
    ax.plot(rounds, objective, "o-", color=AFTER, markersize=4, label="Master objective")
    ax.plot(rounds, best_score, "s--", color=BEFORE, markersize=3, label="Best column after the round")
    return finished(ax)


def draw_pricing(rounds: Ints, reduced_cost: Floats, columns_added: Ints) -> Figure:
    ax, added = _round_axes("Best reduced cost", rounds), columns_added > 0
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.plot(rounds, reduced_cost, color=BEFORE, linewidth=1)
    ax.plot(rounds[added], reduced_cost[added], "o", color=AFTER, label="Columns admitted")
    ax.plot(rounds[~added], reduced_cost[~added], "o", color=BEFORE, markerfacecolor="white", label="None admitted")
    return finished(ax)


def draw_size_curve(
    sizes: Ints, scores: Floats, selected: tuple[int, float], all_rows: float, shown: Callable[[Any], Any]
) -> Figure:
    """`shown` turns signed scores into those that people know, such as a positive loss."""
    ax = new_axes("Rows in the subset", "Best search score")
    size, score = selected
    ax.plot(sizes, shown(scores), ".", color=BEFORE, label="Best of each size")
    ax.step(sizes, shown(np.fmax.accumulate(scores)), where="post", color=BEFORE, linewidth=0.8)
    if np.isfinite(all_rows):
        ax.axhline(shown(all_rows), color=INK, linestyle="--", linewidth=1, label="All rows")
    ax.plot(size, shown(score), "D", color=AFTER, label="Kept rows")
    ax.set_xlim(0.8 * sizes.min(initial=size), 1.25 * sizes.max(initial=size))
    log_x_axis(ax)
    return finished(ax)


def _round_axes(y_label: str, rounds: Ints) -> Axes:
    ax = new_axes("Round", y_label)
    ax.set_xlim(0.5, rounds.max(initial=1) + 0.5)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax
