"""The appendix's analyses as tables of text, each of a length that a page can hold."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from isopt.report._diagnose import Diagnostics
from isopt.report._run import Run
from isopt.report._table import MOST_LINES, NONE, Table, cut, number, percent, span, text
from isopt.scoring import wording_of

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


def classes(found: Diagnostics) -> Table:
    lines = []
    for name, before, after in found.class_counts.itertuples(index=False):
        kept = _count_and_share(after, len(found.sample_indices)) if after else ["lost", NONE]
        lines.append([text(name), *_count_and_share(before, found.n_rows), *kept])
    return Table(["Class", *["Rows", "Share"] * 2], lines, groups=_both(2))


def numeric(found: Diagnostics) -> Table:
    summary = found.numeric_attributes
    lines = []
    for name, *values in summary.head(MOST_LINES).itertuples():
        lines.append([name])
        for mean, least, most, _ in (values[:4], values[4:]):
            lines[-1] += [number(mean), span(least, most, number)]
    notes = cut("first", len(lines), len(summary), "attributes")
    return Table(["Attribute", *["Mean", "Range"] * 2], lines, groups=_both(2), notes=notes)


def nominal(found: Diagnostics) -> Table:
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
            ["" if at else name, text(level), number(before), percent(share), number(after), percent(kept_share)]
            for at, (level, before, after, share, kept_share) in enumerate(shown)
        ]
        last = levels.index[-1]
    notes = ["Further attributes are not shown."] if last < len(summary) - 1 else []
    return Table(["Attribute", "Level", *["Rows", "Share"] * 2], lines, 2, _both(2), notes)


def rounds(history: pd.DataFrame) -> Table:
    shown = history.head(MOST_LINES)[list(_ROUND_HEADINGS)]
    lines = [list(map(number, line)) for line in shown.itertuples(index=False)]
    return Table(list(_ROUND_HEADINGS.values()), lines, notes=cut("first", len(lines), len(history), "rounds"))


def front_points(run: Run) -> Table:
    """Of a long front, the reported point and evenly spaced others."""
    front = run.front
    assert front is not None
    points = front.to_frame() if run.test is None else front.held_out(run.test.X, run.test.y)
    knee = front.points.index(front.knee())
    reported = front.points.index(run.point)
    score = wording_of(front.metric).score
    shown = np.union1d(np.linspace(0, len(points) - 1, MOST_LINES - 1).round().astype(int), [knee, reported])
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "share": ("Share", percent),
        "search_score": ("Search score", score),
        "held_out_score": ("Test score", score),
        "row_value": ("Score per further row", number),
        "votes": ("Votes", number),
    }
    columns = {name: column for name, column in columns.items() if name in points}
    lines = [
        [number(point["size"]) + " (knee)" * (at == knee)]
        + [NONE if pd.isna(point[name]) else write(point[name]) for name, (_, write) in columns.items()]
        for at, point in points.iloc[shown].iterrows()
    ]
    notes = [f"Showing {len(lines):,} of the {len(points):,} selections."] * (len(lines) < len(points))
    header = ["Rows kept", *(heading for heading, _ in columns.values())]
    return Table(header, lines, notes=notes, marked=[shown.tolist().index(reported)])


def _both(columns: int) -> list[tuple[str, int]]:
    return [("All rows", columns), ("Kept rows", columns)]


def _count_and_share(count: int, total: int) -> list[str]:
    return [f"{count:,}", percent(count / total)]
