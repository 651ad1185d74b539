"""The appendix's analyses as tables of text, each of a length that a page can hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

from isopt.report._diagnose import Diagnostics
from isopt.report._run import Run
from isopt.report._table import MOST_LINES, NONE, TextTable, cut, lines_of, numbers, percent, scores, span, text

_MOST_LEVELS = 12
_ROUND_HEADINGS = {
    "round": "Round",
    "master_objective": "Master objective",
    "best_score": "Best subset",
    "columns_checked": "Subsets tried",
    "columns_added": "Subsets admitted",
    "best_reduced_cost": "Best reduced cost",
    "column_size": "Size sought",
}


def classes(found: Diagnostics) -> TextTable:
    lines = []
    for name, before, after in found.class_counts.itertuples(index=False):
        kept = _count_and_share(after, len(found.sample_indices)) if after else ["lost", NONE]
        lines.append([text(name), *_count_and_share(before, found.n_rows), *kept])
    return TextTable(["Class", *["Rows", "Share"] * 2], lines, groups=_both(2))


def numeric(found: Diagnostics) -> TextTable:
    summary = found.numeric_attributes
    shown = summary.head(MOST_LINES)
    columns = []
    for when in ("before", "after"):
        ends = numbers(shown[[f"min_{when}", f"max_{when}"]].to_numpy().ravel())
        columns += [numbers(shown[f"mean_{when}"]), list(map(span, ends[::2], ends[1::2]))]
    lines = lines_of(map(text, shown.index), *columns)
    notes = cut("first", len(lines), len(summary), "attributes")
    return TextTable(["Attribute", *["Mean", "Range"] * 2], lines, groups=_both(2), notes=notes)


def nominal(found: Diagnostics) -> TextTable:
    summary = found.nominal_attributes
    lines: list[list[str]] = []
    counts = ["before", "after", "share_before", "share_after"]
    last = -1
    for name, levels in summary.groupby("attribute", sort=False):
        if len(lines) >= MOST_LINES:
            break
        common = levels.nlargest(_MOST_LEVELS, "before").sort_index() if len(levels) > _MOST_LEVELS + 1 else levels
        shown = list(common[["level", *counts]].itertuples(index=False))
        if len(rare := levels.drop(common.index)):
            shown.append((f"({len(rare):,} rarer levels)", *rare[counts].sum()))
        lines += [
            ["" if at else name, text(level), f"{before:,.0f}", percent(share), f"{after:,.0f}", percent(kept_share)]
            for at, (level, before, after, share, kept_share) in enumerate(shown)
        ]
        last = levels.index[-1]
    notes = ["Further attributes are not shown."] if last < len(summary) - 1 else []
    return TextTable(["Attribute", "Level", *["Rows", "Share"] * 2], lines, 2, _both(2), notes)


def rounds(history: pd.DataFrame) -> TextTable:
    shown = history.head(MOST_LINES)[list(_ROUND_HEADINGS)]
    lines = lines_of(*(numbers(column) for _, column in shown.items()))
    return TextTable(list(_ROUND_HEADINGS.values()), lines, notes=cut("first", len(lines), len(history), "rounds"))


def front_points(run: Run) -> TextTable:
    """Of a long front, the reported point and evenly spaced others."""
    front = run.front
    assert front is not None
    points = front.to_frame() if run.test is None else front.held_out(run.test.X, run.test.y)
    knee = front.points.index(front.knee())
    reported = front.points.index(run.point)
    as_scores = partial(scores, wording=run.wording)
    shown = np.union1d(np.linspace(0, len(points) - 1, MOST_LINES - 1).round().astype(int), [knee, reported])
    columns: dict[str, tuple[str, Callable[[pd.Series], Iterable[str]]]] = {
        "share": ("Share", partial(map, percent)),
        "search_score": ("Search score", as_scores),
        "held_out_score": ("Test score", as_scores),
        "row_value": ("Score per further row", numbers),
        "votes": ("Votes", numbers),
    }
    columns = {name: column for name, column in columns.items() if name in points}
    sizes = [f"{size:,}" + " (knee)" * (at == knee) for at, size in points["size"].iloc[shown].items()]
    lines = lines_of(sizes, *(write(points[name].iloc[shown]) for name, (_, write) in columns.items()))
    notes = [f"Showing {len(lines):,} of the {len(points):,} selections."] * (len(lines) < len(points))
    header = ["Rows kept", *(heading for heading, _ in columns.values())]
    return TextTable(header, lines, notes=notes, marked=[shown.tolist().index(reported)])


def _both(columns: int) -> list[tuple[str, int]]:
    return [("All rows", columns), ("Kept rows", columns)]


def _count_and_share(count: int, total: int) -> list[str]:
    return [f"{count:,}", percent(count / total)]
