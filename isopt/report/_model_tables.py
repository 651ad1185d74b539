"""The model and its rows as tables of text."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.core import Ints
from isopt.data import as_frame, take_rows
from isopt.report._attributes import MISSING
from isopt.report._diagnose import Diagnostics
from isopt.report._errors import class_in_focus
from isopt.report._run import Run
from isopt.report._table import MOST_LINES, NONE, Table, count, cut, listed, number, percent, probability, text

_MOST_LEAVES = 500
_MOST_VOTERS = 20
_MOST_CASES = 500
_MOST_ATTRIBUTES = 30


def identifiers(run: Run) -> pd.Index:
    """What the user calls the rows: X's index, or else their positions."""
    X = run.data.X
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(run.data))


def leaves(table: pd.DataFrame, run: Run) -> Table:
    shown = table.nlargest(_MOST_LEAVES, "training_rows").sort_index()
    notes = cut("largest", len(shown), len(table), "leaves")
    return _cells(shown, shown["rule"].tolist(), ["Rule", "Predicts"], run, notes)


def voters(table: pd.DataFrame, run: Run) -> Table:
    shown = table.nlargest(_MOST_VOTERS, "training_rows")
    names = list(map(text, identifiers(run)[shown.index]))
    return _cells(shown, names, ["Kept row", "Votes for"], run, cut("busiest", len(shown), len(table), "kept rows"))


def _cells(table: pd.DataFrame, names: list[str], header: list[str], run: Run, notes: list[str]) -> Table:
    is_numeric = run.data.is_numeric
    write = number if is_numeric else percent
    focus = class_in_focus(run.data)
    rate = "Mean" if is_numeric else "Share right" if focus is None else f"Share {text(focus)}"
    columns = [names, list(map(number if is_numeric else text, table["prediction"]))]
    groups = []
    for prefix, heading in {"training": "All training rows", "test": "Test rows"}.items():
        if f"{prefix}_rows" in table:
            columns += [list(map(count, table[f"{prefix}_rows"])), list(map(write, table[f"{prefix}_rate"]))]
            header = [*header, "Rows", rate]
            groups.append((heading, 2))
    if not is_numeric:
        columns.append(list(map(probability, table["probability"])))
        header = [*header, "Probability"]
        groups.append(("Calibrated", 1))
    return Table(header, list(zip(*columns, strict=True)), 2, groups, notes)


def effects(found: Diagnostics, run: Run) -> Table:
    table = found.effects
    assert table is not None
    shown = table.head(MOST_LINES)
    has_classes = len(run.data.classes) > 2
    write = _signed if run.data.is_numeric else _ratio
    absent = found.absent_levels
    unlearnt = tuple(f"{name}\0{level} against " for name, level, _ in absent.itertuples(index=False))
    lines = []
    last = None
    for name, change, label, _, before, after, weight in shown.itertuples(index=False):
        is_first = name != last
        last = name
        remark = " (no kept row)" * f"{name}\0{change}".startswith(unlearnt)
        names = [text(name) * is_first, text(change) + remark, *[text(label)] * has_classes]
        lines.append([*names, write(after), write(before), f"{weight:.0%}" * is_first])
    labels = ["Attribute", "Change", *["Class"] * has_classes]
    header = [*labels, "Kept rows", "All rows", "Share of the effect"]
    return Table(header, lines, len(labels), notes=cut("strongest", len(shown), len(table), "effects"))


def absent_levels(absent: pd.DataFrame) -> Table:
    by_attribute = absent.sort_values("rows", ascending=False, kind="stable").groupby("attribute", sort=False)
    lines = [[text(name), listed(own["level"].tolist()), count(own["rows"].sum())] for name, own in by_attribute]
    notes = cut("first", MOST_LINES, len(lines), "attributes")
    return Table(["Attribute", "Levels", "Training rows with them"], lines[:MOST_LINES], 2, notes=notes)


def missing_values(found: Diagnostics) -> Table:
    nominal = found.nominal_attributes
    counts = [
        *found.numeric_attributes[["missing_before", "missing_after"]].itertuples(),
        *nominal.loc[nominal["level"] == MISSING, ["attribute", "before", "after"]].itertuples(index=False),
    ]
    lines = [[text(name), count(before), count(after)] for name, before, after in counts if before]
    notes = cut("first", MOST_LINES, len(lines), "attributes")
    return Table(["Attribute", "Missing in all rows", "Missing in kept rows"], lines[:MOST_LINES], notes=notes)


def cases(found: Diagnostics, run: Run, target: Any) -> Table:
    """Suspect rows come first, so that none is cut off."""
    data = run.data
    doubts = _doubts(found.suspects, len(data.classes))
    shown: Ints = run.rows[np.argsort(~np.isin(run.rows, list(doubts)), kind="stable")][:_MOST_CASES]
    X = take_rows(data.X, shown)
    frame = as_frame(X[:, :_MOST_ATTRIBUTES] if sparse.issparse(X) else X).iloc[:, :_MOST_ATTRIBUTES]
    names = identifiers(run)
    targets = [text(value) + doubts.get(row, "") for row, value in zip(shown, data.y[shown].tolist(), strict=True)]
    header = [str(names.name or "Row"), str(target or ("Value" if data.is_numeric else "Class"))]
    columns = [list(map(text, names[shown])), targets]
    if data.weights is not None:
        header.append("Weight")
        columns.append(list(map(number, data.weights[shown])))
    header += map(str, frame.columns)
    columns += [list(map(text, column.array)) for _, column in frame.items()]
    notes = cut("first", len(shown), len(run.rows), "kept rows") + cut(
        "first", frame.shape[1], X.shape[1], "attributes"
    )
    return Table(header, list(zip(*columns, strict=True)), 2, notes=notes, marked=range(len(doubts)))


def _doubts(suspects: pd.DataFrame | None, n_classes: int) -> dict[int, str]:
    if suspects is None:
        return {}
    if n_classes == 2:
        return dict.fromkeys(suspects.index, " (suspect)")
    write = text if n_classes else number
    return {row: f" (suspect: likely {write(likely)})" for row, likely in suspects["likely_label"].items()}


def _ratio(value: float) -> str:
    return f"{value:.3g}" if value < 999.5 else number(value)


def _signed(value: float) -> str:
    return NONE if pd.isna(value) else "+" * (value > 0) + number(value)
