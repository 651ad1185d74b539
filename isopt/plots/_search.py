"""How a search went: the master, the pricing, the score at each size, and the bounds of an exact search."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from isopt.core import Floats, Ints
from isopt.plots._style import AFTER, BEFORE, INK, RULE, finished, log_x_axis, new_axes

_MOST_MARKED = 60  # steps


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


def draw_bounds(history: pd.DataFrame) -> Figure:
    ax = new_axes("Step of the search (round or node)", "Objective")
    steps = np.arange(1, len(history) + 1)
    values = history[["master", "objective", "bound"]].replace([np.inf, -np.inf], np.nan)
    marker = "o" if len(history) <= _MOST_MARKED else None

    ax.fill_between(steps, values.bound, values.objective, step="post", color=RULE, alpha=0.6, linewidth=0)
    ax.step(steps, values.objective, where="post", color=INK, marker=marker, markersize=3, label="Best solution")
    ax.step(steps, values.bound, where="post", color=AFTER, marker=marker, markersize=3, label="Proven bound")
    if (solved := values.master.notna().to_numpy()).any():
        ax.plot(steps[solved], values.master[solved], "x--" if marker else "--", color=BEFORE, label="Linear program")
    if (branched := history.node.to_numpy() > 1).any():
        ax.axvline(steps[branched.argmax()] - 0.5, color=BEFORE, linestyle=":", linewidth=1, label="First branch")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    return finished(ax)
