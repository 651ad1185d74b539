"""The analyses as tables of text, each of a length that a page can hold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from isopt._types import Ints
from isopt.data._encoding import as_frame, take_rows
from isopt.data._training import TrainingSet
from isopt.pareto import Front
from isopt.scoring._metrics import wording_of
from isopt.study._diagnostics import Diagnostics
from isopt.study._diagnostics_models import strongest

MOST_LINES, MOST_COLUMNS, MOST_LEVELS, MOST_CHARACTERS = 200, 30, 12, 200
MOST_POSITIONS = 10_000
NONE = "\N{EN DASH}"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    lines: Sequence[Sequence[str]]
    labels: int = 1  # the leading columns, which name a line
    groups: Sequence[tuple[str, int]] = ()  # headings above the other columns, with the columns that each spans
    notes: list[str] = field(default_factory=list)  # what is left out


def number(value: float) -> str:
    if pd.isna(value):
        return NONE
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e12 else f"{value:.4g}"


def percent(share: float) -> str:
    return NONE if pd.isna(share) else f"{share:.1%}"


def classes(found: Diagnostics) -> Table:
    counts, n_rows, n_kept = found.class_counts, found.n_rows, len(found.sample_indices)
    lines = [
        [str(name), *_count_and_share(before, n_rows), *(_count_and_share(after, n_kept) if after else ["lost", NONE])]
        for name, before, after in counts.itertuples(index=False)
    ]
    return Table(["Class", *["Rows", "Share"] * 2], lines, groups=_both(2))


def numeric(found: Diagnostics) -> Table:
    summary, lines = found.numeric_attributes, []
    any_missing = bool(summary["missing_before"].any())
    for name, *values in summary.head(MOST_LINES).itertuples():
        lines.append([name])
        for mean, least, most, missing in (values[:4], values[4:]):
            span = NONE if pd.isna(least) else f"{number(least)} to {number(most)}"
            lines[-1] += [number(mean), span, *[f"{missing:,}"] * any_missing]
    header = ["Mean", "Range", *["Missing"] * any_missing]
    notes = _cut("first", len(lines), len(summary), "attributes")
    return Table(["Attribute", *header * 2], lines, groups=_both(len(header)), notes=notes)


def nominal(found: Diagnostics) -> Table:
    summary = found.nominal_attributes
    lines: list[list[str]] = []
    counts, last = ["before", "after", "share_before", "share_after"], -1
    for name, levels in summary.groupby("attribute", sort=False):
        if len(lines) >= MOST_LINES:
            break
        common = levels.nlargest(MOST_LEVELS, "before").sort_index() if len(levels) > MOST_LEVELS + 1 else levels
        shown = list(common[["level", *counts]].itertuples(index=False))
        if len(rare := levels.drop(common.index)):
            shown.append((f"({len(rare):,} rarer levels)", *rare[counts].sum()))
        lines += [
            ["" if at else name, _text(level), number(before), percent(share), number(after), percent(kept_share)]
            for at, (level, before, after, share, kept_share) in enumerate(shown)
        ]
        last = levels.index[-1]
    notes = ["Further attributes are not shown."] if last < len(summary) - 1 else []
    return Table(["Attribute", "Level", *["Rows", "Share"] * 2], lines, 2, _both(2), notes)


def errors(found: Diagnostics) -> Table:
    counts = found.class_errors
    lines = [*counts.itertuples(index=False), ("All classes", *counts[["rows", "before", "after"]].sum())]
    text = [[str(name), f"{rows:,}", f"{before:,}", f"{after:,}"] for name, rows, before, after in lines]
    return Table(["Class", "Rows", "Errors, fitted on all rows", "Errors, fitted on the kept rows"], text)


def odds_ratios(ratios: pd.DataFrame) -> Table:
    shown = strongest(ratios, MOST_LINES)
    names = ["class", "term"] if ratios["class"].nunique() > 1 else ["term"]
    lines = [
        [*map(str, labels), number(before), number(after)]
        for *labels, before, after in shown[[*names, "before", "after"]].itertuples(index=False)
    ]
    notes = _cut("strongest", len(shown), len(ratios), "ratios")
    return Table([*map(str.title, names), "All rows", "Kept rows"], lines, len(names), notes=notes)


def rounds(history: pd.DataFrame) -> Table:
    lines = [list(map(number, line)) for line in history.head(MOST_LINES).itertuples(index=False)]
    header = [name.replace("_", " ").capitalize() for name in history.columns]
    return Table(header, lines, notes=_cut("first", len(lines), len(history), "rounds"))


def kept_rows(data: TrainingSet, rows: Ints, target: object) -> Table:
    shown = rows[:MOST_LINES]
    X = take_rows(data.X, shown)
    frame = as_frame(X[:, :MOST_COLUMNS] if sparse.issparse(X) else X).iloc[:, :MOST_COLUMNS]
    names: dict[str, Any] = {"Position": shown}
    if isinstance(X, pd.DataFrame) and X.index.tolist() != shown.tolist():
        names["Index"] = X.index
    columns = [*names.values(), data.y[shown], *(column.array for _, column in frame.items())]
    lines = [list(map(_text, line)) for line in zip(*columns, strict=True)]
    notes = _cut("first", len(shown), len(rows), "kept rows") + _cut("first", frame.shape[1], X.shape[1], "attributes")
    header = [*names, "Class" if target is None else str(target), *map(str, frame.columns)]
    return Table(header, lines, len(names) + 1, notes=notes)


def front_points(front: Front, points: pd.DataFrame) -> Table:
    """Of a long front, the knee and evenly spaced points."""
    knee, score = front.points.index(front.knee()), wording_of(front.metric).score
    shown = np.union1d(np.linspace(0, len(points) - 1, MOST_LINES - 1).round().astype(int), [knee])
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
    return Table(["Rows kept", *(heading for heading, _ in columns.values())], lines, notes=notes)


def _both(columns: int) -> list[tuple[str, int]]:
    return [("All rows", columns), ("Kept rows", columns)]


def _count_and_share(count: int, total: int) -> list[str]:
    return [f"{count:,}", percent(count / total)]


def _cut(which: str, shown: int, total: int, what: str) -> list[str]:
    return [f"Showing the {which} {shown:,} of the {total:,} {what}."] if shown < total else []


def _text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}…"
