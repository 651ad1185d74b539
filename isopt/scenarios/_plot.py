"""The kept scenarios among all, by their cost."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from isopt.plots import AFTER, BEFORE, INK, finished, new_axes, plain

_MOST_NAMED = 15


def draw_scenarios(scenarios: pd.DataFrame) -> Figure:
    """Draw `ScenarioSelector.scenarios_`. A kept scenario's area shows its weight."""
    ranked = scenarios.sort_values("cost").assign(rank=np.arange(1, len(scenarios) + 1))
    kept = ranked[ranked.weight > 0]
    ax = new_axes("Scenarios, in order of their objective", "Objective under the plan", (6.0, 3.8))
    ax.plot(ranked["rank"], ranked.cost, ".", color=BEFORE, markersize=2, label="All scenarios")
    for rows, marker, colour, label in (
        (kept[~kept.needed], "o", AFTER, "Kept, by weight"),
        (kept[kept.needed], "D", INK, "Needed for feasibility"),
    ):
        if len(rows):
            areas = 15 + 200 * rows.weight / kept.weight.max()
            ax.scatter(rows["rank"], rows.cost, areas, colour, marker=marker, alpha=0.7, zorder=3, label=label)
    if len(kept) <= _MOST_NAMED:
        for number, (label, place) in enumerate(zip(kept.index, kept[["rank", "cost"]].to_numpy(), strict=True)):
            offset, side = ((-5, 8), "right") if number % 2 else ((5, -14), "left")  # so that neighbours stay apart
            ax.annotate(plain(label, 16), place, offset, textcoords="offset points", ha=side, fontsize=8, color=INK)
    ax.margins(0.08)
    return finished(ax)
