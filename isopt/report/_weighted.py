"""The page that checks weighted rows against the table that they stand for."""

from __future__ import annotations

import math
from os import PathLike

import numpy as np
import pandas as pd
from matplotlib import figure
from matplotlib.ticker import PercentFormatter

from isopt.plots import AFTER, BEFORE, Figure, finished, new_axes, plain
from isopt.report._rendering import write_page
from isopt.report._table import MOST_LINES, TextTable, cells, cut, lines_of, numbers, text
from isopt.represent import UNSEEN, RepresentativeSelector

_MOST_CURVES = 24
_MOST_COLUMNS = 40


def write_weighted_report(
    path: str | PathLike[str], selector: RepresentativeSelector, title: str | None, notes: str, command: str | None
) -> None:
    first, *paragraphs = selector.summary().replace("\n  ", " ").splitlines()
    check = selector.check_
    unseen = check[check.index.isin(UNSEEN, level="statistic")].droplevel("column")
    content = {
        "conclusion": first,
        "paragraphs": paragraphs,
        "is_warning": (check.is_named & ~check.is_exact).any() or (unseen.error > unseen.random_error).any(),
        "unseen": _draw_unseen(unseen) if len(unseen) else None,
        "curves": _draw_curves(selector.quantile_curves_) if selector.quantile_curves_.size else None,
        "n_more_curves": selector.quantile_curves_.shape[1] // 2 - _MOST_CURVES,
        "weights": _draw_weights(selector.sample_weight_),
        "figures": _figures(check[check.table.notna() & check.error.notna()]),
        "rows": _rows(selector.kept_rows_, selector.sample_weight_),
        "notes": notes,
        "command": command,
    }
    write_page(path, "weighted.html", title or "A few rows for the whole table", content)


def _figures(check: pd.DataFrame) -> TextTable:
    """If there are too many lines, those with the largest errors stay."""
    shown = check.iloc[
        np.sort(np.argsort(-check.error.where(~check.is_exact, 0).to_numpy(), kind="stable")[:MOST_LINES])
    ]
    lines = []
    for (column, statistic), line in zip(shown.index, shown.itertuples(), strict=True):
        pair = (line.table, line.kept)
        figures = [f"{share:.2%}" for share in pair] if statistic.startswith("share") else numbers(pair, digits=6)
        error = "exact" if line.is_exact else f"{line.error:.3f}" if line.error >= 5e-4 else "under 0.001"
        lines.append((text(column), text(statistic), *figures, error, f"{line.random_error:.3f}"))
    header = ["Column", "Figure", "Table", "Kept rows", "Error", "Random rows' error"]
    notes = ["Errors are in standard deviations.", *cut("least exact", len(shown), len(check), "figures")]
    return TextTable(header, lines, labels=2, notes=notes)


def _rows(rows: pd.DataFrame, weights: np.ndarray) -> TextTable:
    heaviest = np.argsort(-weights, kind="stable")[:MOST_LINES]
    shown = rows.iloc[heaviest, :_MOST_COLUMNS]
    columns = [cells(column) for _, column in shown.items()]
    lines = lines_of(map(text, shown.index), numbers(weights[heaviest]), *columns)
    notes = cut("heaviest", len(shown), len(rows), "rows") + cut("first", shown.shape[1], rows.shape[1], "columns")
    return TextTable(["Row", "Weight", *map(text, shown.columns)], lines, notes=notes)


def _draw_unseen(unseen: pd.DataFrame) -> figure.Figure:
    ax = new_axes("Mean error, in standard deviations", "", (6.4, 2.4))
    places = np.arange(len(unseen))
    ax.barh(places - 0.18, unseen.error, 0.36, color=AFTER, label="Kept rows")
    ax.barh(places + 0.18, unseen.random_error, 0.36, color=BEFORE, label="As many at random")
    ax.set_yticks(places, [name.removeprefix("unseen ").capitalize() for name in unseen.index])
    ax.invert_yaxis()
    ax.grid(False, axis="y")
    return finished(ax)


def _draw_curves(curves: pd.DataFrame) -> figure.Figure:
    names = curves.columns.unique(0)[:_MOST_CURVES]
    width = min(len(names), 4)
    height = math.ceil(len(names) / width)
    whole = Figure(figsize=(max(2.3 * width, 4), 1.8 * height + 0.7), layout="constrained")
    for place, name in enumerate(names, start=1):
        ax = whole.add_subplot(height, width, place)
        ax.plot(curves[name, "table"], color=BEFORE, linewidth=3, alpha=0.6, label="Table")
        ax.plot(curves[name, "kept"], color=AFTER, linewidth=1.2, label="Kept rows")
        ax.set_title(plain(name), fontsize=9)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.tick_params(labelsize=8, color=BEFORE)
        ax.spines[["top", "right"]].set_visible(False)
    whole.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    whole.supxlabel("Share of the table at or below the value", fontsize=9)
    return whole


def _draw_weights(weights: np.ndarray) -> figure.Figure:
    ax = new_axes("Kept rows, the heaviest first", "Weight", (6.4, 2.4))
    ax.stairs(np.sort(weights)[::-1], color=AFTER, fill=True)
    return finished(ax)
