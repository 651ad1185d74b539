"""How a search went: the master, the pricing, an exact search's bounds, and the score at each size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from isopt.core import Floats, Ints
from isopt.plots import _style
from isopt.plots._style import AFTER, BEFORE, INK, RULE, dress, finished, log_x_axis, new_axes

_MOST_MARKED = 60  # steps
_KNEE = "#d55e00"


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
    """The best score at each size. `shown` turns signed scores into those that people know, such as a positive loss."""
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


class Panel(NamedTuple):
    title: str  # says which kind of score this is
    scores: Floats  # one for each point
    all_rows_score: float
    random_sizes: Ints
    random_scores: Floats


def draw_front(sizes: Ints, n_rows: int, panels: Sequence[Panel], name: str, knee: int, in_percent: bool) -> Figure:
    """Score against size, with a panel for each kind of score, so that none is taken for another.

    `knee` is a position among the points, and `name` labels their line.
    """
    figure = _style.Figure(figsize=(1.2 + 5.2 * len(panels), 4.4), layout="constrained")
    row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, panel in zip(row, panels, strict=True):
        axes.plot(sizes, panel.scores, "o-", color=AFTER, markersize=3.5, linewidth=1.4, label=name, zorder=3)
        at_knee = np.asarray(sizes)[knee], np.asarray(panel.scores)[knee]
        ring = {"markersize": 11, "markerfacecolor": "none", "markeredgewidth": 1.6}
        axes.plot(*at_knee, "o", color=_KNEE, label=f"knee (size {at_knee[0]:,})", zorder=4, **ring)
        axes.axhline(panel.all_rows_score, color=INK, linestyle="--", linewidth=1, label=f"all {n_rows:,} rows")
        axes.plot(panel.random_sizes, panel.random_scores, ".:", color=BEFORE, label="random subsets")
        axes.set_title(panel.title, fontsize=10, loc="left", parse_math=False, wrap=True)
        dress(axes, "Rows kept", "")
        axes.set_xlim(0.8 * min(sizes), 1.1 * n_rows)
        log_x_axis(axes)
        if in_percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure
