"""The two bounds of an exact search."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from isopt.plots._style import AFTER, BEFORE, INK, RULE, finished, new_axes

_MOST_MARKED = 60  # steps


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
