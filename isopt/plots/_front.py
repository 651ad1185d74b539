"""Score against size, with a panel for each kind of score so that none is taken for another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from isopt.core import Floats, Ints

_FRONT, _KNEE, _ALL_ROWS, _RANDOM = "#0072b2", "#d55e00", "#1f2933", "#8793a1"


class Panel(NamedTuple):
    title: str  # says which kind of score this is
    scores: Floats  # one for each point
    all_rows_score: float
    random_sizes: Ints
    random_scores: Floats


def draw_front(sizes: Ints, n_rows: int, panels: Sequence[Panel], name: str, knee: int, in_percent: bool) -> Figure:
    """`knee` is a position among the points, and `name` labels their line."""
    figure = Figure(figsize=(1.2 + 5.2 * len(panels), 4.4), layout="constrained")
    row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, panel in zip(row, panels, strict=True):
        axes.plot(sizes, panel.scores, "o-", color=_FRONT, markersize=3.5, linewidth=1.4, label=name, zorder=3)
        at_knee = np.asarray(sizes)[knee], np.asarray(panel.scores)[knee]
        ring = {"markersize": 11, "markerfacecolor": "none", "markeredgewidth": 1.6}
        axes.plot(*at_knee, "o", color=_KNEE, label=f"knee (size {at_knee[0]:,})", zorder=4, **ring)
        axes.axhline(panel.all_rows_score, color=_ALL_ROWS, linestyle="--", linewidth=1, label=f"all {n_rows:,} rows")
        axes.plot(panel.random_sizes, panel.random_scores, ".:", color=_RANDOM, label="random subsets")
        axes.set_title(panel.title, fontsize=10, loc="left", parse_math=False, wrap=True)
        _dress(axes, n_rows, in_percent)
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure


def _dress(axes: Axes, n_rows: int, in_percent: bool) -> None:
    axes.set(xscale="log", xlabel="rows kept")
    axes.set_xlim(right=1.1 * n_rows)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if n_rows < 2_000 else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: f"{size:,.0f}" if size >= 1 else ""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    if in_percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="#e4e7eb", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
