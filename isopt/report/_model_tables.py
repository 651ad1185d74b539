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
from isopt.report._table import (
    MOST_LINES,
    NONE,
    TextTable,
    cells,
    counts,
    cut,
    lines_of,
    listed,
    numbers,
    percent,
    probability,
    text,
)

_MOST_LEAVES = 500
_THIN_RULE = 5  # training rows; a rule that covers fewer is marked
_MOST_DISTORTIONS = 10
_RATIO_RANGE = (0.01, 9_999)
_MOST_VOTERS = 20
_MOST_CASES = 500
_MOST_ATTRIBUTES = 30


def identifiers(run: Run) -> pd.Index:
    """What the user calls the rows: X's index, or else their positions."""
    X = run.data.X
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(run.data))


def leaves(table: pd.DataFrame, run: Run) -> TextTable:
    """The rules by the training rows that they cover, the widest first."""
    shown = table.sort_values("training_rows", ascending=False, kind="stable").head(_MOST_LEAVES)
    notes = cut("largest", len(shown), len(table), "leaves")
    is_thin = shown["training_rows"] < _THIN_RULE
    if is_thin.any():
        notes.append(f"A rule is marked if it covers fewer than {_THIN_RULE} training rows.")
    rules = [rule + " (few rows)" * thin for rule, thin in zip(shown["rule"], is_thin, strict=True)]
    return _cells(shown, rules, ["Rule", "Predicts"], run, notes)


def voters(table: pd.DataFrame, run: Run) -> TextTable:
    shown = table.nlargest(_MOST_VOTERS, "training_rows")
    names = list(map(text, identifiers(run)[shown.index]))
    return _cells(shown, names, ["Kept row", "Votes for"], run, cut("busiest", len(shown), len(table), "kept rows"))


def _cells(table: pd.DataFrame, names: list[str], header: list[str], run: Run, notes: list[str]) -> TextTable:
    is_numeric = run.data.is_numeric
    focus = class_in_focus(run.data)
    rate = "Mean" if is_numeric else "Share right" if focus is None else f"Share {text(focus)}"
    columns = [names, numbers(table["prediction"]) if is_numeric else list(map(text, table["prediction"]))]
    groups = []
    for prefix, heading in {"training": "All training rows", "test": "Test rows"}.items():
        if f"{prefix}_rows" in table:
            rates = table[f"{prefix}_rate"]
            columns += [counts(table[f"{prefix}_rows"]), numbers(rates) if is_numeric else list(map(percent, rates))]
            header = [*header, "Rows", rate]
            groups.append((heading, 2))
    if not is_numeric:
        columns.append(list(map(probability, table["probability"])))
        header = [*header, "Probability"]
        groups.append(("Calibrated", 1))
    return TextTable(header, lines_of(*columns), 2, groups, notes)


def effects(found: Diagnostics, run: Run) -> TextTable:
    table = found.effects
    assert table is not None
    shown = table.head(MOST_LINES)
    has_classes = len(run.data.classes) > 2
    amounts = shown[["before", "after"]].to_numpy(float).ravel()
    written = numbers(amounts, sign="+") if run.data.is_numeric else list(map(_ratio, amounts))
    shown = shown.assign(before=written[::2], after=written[1::2])
    absent = found.absent_levels
    unlearnt = tuple(f"{name}\0{level} against " for name, level, _ in absent.itertuples(index=False))
    lines = []
    last = None
    for name, change, label, _, before, after, weight in shown.itertuples(index=False):
        is_first = name != last
        last = name
        remark = " (no kept row)" * f"{name}\0{change}".startswith(unlearnt)
        names = [text(name) * is_first, text(change) + remark, *[text(label)] * has_classes]
        lines.append([*names, after, before, f"{weight:.0%}" * is_first])
    labels = ["Attribute", "Change", *["Class"] * has_classes]
    header = [*labels, "Kept rows", "All rows", "Share of the effect"]
    return TextTable(header, lines, len(labels), notes=cut("strongest", len(shown), len(table), "effects"))


def distortions(table: pd.DataFrame, run: Run) -> TextTable:
    shown = table.head(_MOST_DISTORTIONS)
    changes = [f"{text(start)} to {text(end)}" for start, end in zip(shown["start"], shown["end"], strict=True)]
    labels = {"Attribute": list(map(text, shown["attribute"])), "Set from": changes}
    if not run.data.is_numeric:
        labels["Rows predicted as"] = list(map(text, shown["decision"]))
    means = shown[["after_start", "after_end", "before_start", "before_end"]].to_numpy(float).ravel()
    written = numbers(means) if run.data.is_numeric else list(map(percent, means))
    moves = [f"{start} \N{RIGHTWARDS ARROW} {end}" for start, end in zip(written[::2], written[1::2], strict=True)]
    lines = lines_of(*labels.values(), moves[::2], moves[1::2], shown["kind"])
    notes = cut("worst", len(shown), len(table), "attributes")
    return TextTable([*labels, "Kept rows", "All rows", "The effect is"], lines, len(labels), notes=notes)


def absent_levels(absent: pd.DataFrame) -> TextTable:
    by_attribute = absent.sort_values("rows", ascending=False, kind="stable").groupby("attribute", sort=False)
    lines = [[text(name), listed(own["level"].tolist()), f"{own['rows'].sum():,}"] for name, own in by_attribute]
    notes = cut("first", MOST_LINES, len(lines), "attributes")
    return TextTable(["Attribute", "Levels", "Training rows with them"], lines[:MOST_LINES], 2, notes=notes)


def missing_values(found: Diagnostics) -> TextTable:
    nominal = found.nominal_attributes
    missing = [
        *found.numeric_attributes[["missing_before", "missing_after"]].itertuples(),
        *nominal.loc[nominal["level"] == MISSING, ["attribute", "before", "after"]].itertuples(index=False),
    ]
    lines = [[text(name), f"{before:,}", f"{after:,}"] for name, before, after in missing if before]
    notes = cut("first", MOST_LINES, len(lines), "attributes")
    return TextTable(["Attribute", "Missing in all rows", "Missing in kept rows"], lines[:MOST_LINES], notes=notes)


def cases(found: Diagnostics, run: Run, target: Any) -> TextTable:
    """The kept rows with their values. Suspect rows come first, so that none is cut off."""
    data = run.data
    doubts = _doubts(found.suspects, len(data.classes))
    shown: Ints = run.rows[np.argsort(~np.isin(run.rows, list(doubts)), kind="stable")][:_MOST_CASES]
    X = take_rows(data.X, shown)
    frame = as_frame(X[:, :_MOST_ATTRIBUTES] if sparse.issparse(X) else X).iloc[:, :_MOST_ATTRIBUTES]
    names = identifiers(run)
    targets = [value + doubts.get(row, "") for row, value in zip(shown, cells(pd.Series(data.y[shown])), strict=True)]
    header = [str(names.name or "Row"), str(target or ("Value" if data.is_numeric else "Class"))]
    columns = [list(map(text, names[shown])), targets]
    if data.weights is not None:
        header.append("Weight")
        columns.append(numbers(data.weights[shown]))
    header += map(str, frame.columns)
    columns += [cells(column) for _, column in frame.items()]
    notes = cut("first", len(shown), len(run.rows), "kept rows")
    notes += cut("first", frame.shape[1], X.shape[1], "attributes")
    return TextTable(header, lines_of(*columns), 2, notes=notes, marked=range(len(doubts)))


def _doubts(suspects: pd.DataFrame | None, n_classes: int) -> dict[int, str]:
    if suspects is None:
        return {}
    if n_classes == 2:
        return dict.fromkeys(suspects.index, " (suspect)")
    likely = map(text, suspects["likely_label"]) if n_classes else numbers(suspects["likely_label"])
    return {row: f" (suspect: likely {label})" for row, label in zip(suspects.index, likely, strict=True)}


def _ratio(value: float) -> str:
    least, most = _RATIO_RANGE
    if pd.isna(value):
        return NONE
    return f"under {least}" if value < least else f"over {most:,}" if value > most else f"{value:,.2f}"
