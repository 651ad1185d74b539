"""How well the model predicts, as tables of text."""

from __future__ import annotations

import numpy as np
import pandas as pd

from isopt.classifiers import costs_of
from isopt.report import _table
from isopt.report._estimators import Unwrapped
from isopt.report._judgement import Judgement, quietly
from isopt.report._run import Run
from isopt.report._table import (
    MOST_LINES,
    NONE,
    TextTable,
    counts,
    cut,
    lines_of,
    numbers,
    percent,
    probability,
    span,
    text,
)
from isopt.report._words import constant_words, learner_noun
from isopt.scoring import METRICS, Predictions

_MOST_GROUPS = 40


def scores(held_out: Judgement) -> TextTable:
    run = held_out.run
    wording = run.wording
    names = {
        "constant": f"Always {constant_words(run)}",
        "all rows": f"All {len(run.data):,} rows",
        "tuned": f"The {learner_noun(run)} tuned on all rows",
        "small tree": "An ordinary tree with as many leaves, on all rows",
        "kept rows": "The kept rows (all)" if run.keeps_all else f"The {len(run.rows):,} kept rows",
    }
    table = held_out.scores
    ends = ["high", "low"] if wording.is_loss else ["low", "high"]
    written = np.reshape(_table.scores(table[["score", *ends]].to_numpy().ravel(), wording), (-1, 3)).tolist()
    lines = [
        [names[model], "not estimated" if score == NONE else score, span(low, high)]
        for model, (score, low, high) in zip(table.index, written, strict=True)
    ]
    heading = wording.words[:1].upper() + wording.words[1:]
    return TextTable(["Model", heading, "95% interval"], lines, marked=[len(lines) - 1])


def probability_scores(judged: Judgement) -> TextTable:
    models = {
        "Kept rows, calibrated": judged.calibrated,
        "Kept rows, raw": judged.kept,
        "All rows, raw": judged.all_rows,
    }
    with_probabilities = {name: found for name, found in models.items() if found.probabilities is not None}
    return _figures(
        with_probabilities, {"Log loss": "neg_log_loss", "Brier score": "neg_brier_score", "AUC": "roc_auc_ovr"}
    )


def number_scores(judged: Judgement) -> TextTable:
    return _figures({"Kept rows": judged.kept, "All rows": judged.all_rows}, {"RMSE": "rmse", "MAE": "mae", "R²": "r2"})


def _figures(models: dict[str, Predictions], metrics: dict[str, str]) -> TextTable:
    with quietly():
        columns = [
            _table.scores([predictions.score(metric) for predictions in models.values()], METRICS[metric].wording)
            for metric in metrics.values()
        ]
    return TextTable(["Model", *metrics], lines_of(models, *columns))


def calibration(bands: pd.DataFrame) -> TextTable:
    columns = map(probability, bands["stated"]), counts(bands["rows"]), map(percent, bands["observed"])
    return TextTable(
        ["Calibrated probability", "Rows", "Observed", "95% interval"], lines_of(*columns, _intervals(bands))
    )


def error_rates(rates: pd.DataFrame, most: int = MOST_LINES) -> TextTable:
    """The error rates by class or by group."""
    shown, notes = _largest(rates, most)
    within = [name for name in rates if name.startswith("among ")]
    before, after, *among = (map(percent, shown[name]) for name in ["before", "after", *within])
    lines = lines_of(map(text, shown.index), counts(shown["rows"]), before, after, _intervals(shown), *among)
    header = [text(rates.index.name), "Rows", "Errors", "Errors", "95% interval"]
    header += [text(f"Errors {name}") for name in within]
    return TextTable(header, lines, groups=[("", 1), ("All rows", 1), ("Kept rows", 2 + len(within))], notes=notes)


def group_errors(errors: pd.DataFrame) -> TextTable:
    if "residual" not in errors:
        return error_rates(errors, _MOST_GROUPS)
    shown, notes = _largest(errors, _MOST_GROUPS)
    amounts = (numbers(shown[name]) for name in ("before", "after", "residual"))
    header = [text(errors.index.name), "Rows", "Mean absolute error", "Mean absolute error", "Mean residual"]
    lines = lines_of(map(text, shown.index), counts(shown["rows"]), *amounts)
    return TextTable(header, lines, groups=[("", 1), ("All rows", 1), ("Kept rows", 2)], notes=notes)


def group_decisions(errors: pd.DataFrame) -> TextTable:
    """The share of each group's rows that the kept rows' model puts in each class."""
    shown, notes = _largest(errors, _MOST_GROUPS)
    decisions = [name for name in errors if name.startswith("predicted ")]
    notes += cut("first", _MOST_GROUPS, len(decisions), "classes")
    del decisions[_MOST_GROUPS:]
    header = [text(errors.index.name), *(text(name.removeprefix("predicted ")) for name in decisions)]
    lines = lines_of(map(text, shown.index), *(map(percent, shown[name]) for name in decisions))
    return TextTable(header, lines, groups=[("Predicted", len(decisions))], notes=notes)


def _largest(groups: pd.DataFrame, most: int) -> tuple[pd.DataFrame, list[str]]:
    """The lines with the most rows, in their order, and a note if any is left out."""
    shown = groups[groups["rows"].rank(ascending=False, method="first") <= most]
    return shown, cut("largest", len(shown), len(groups), "groups")


def _intervals(rates: pd.DataFrame) -> list[str]:
    return list(map(span, map(percent, rates["low"]), map(percent, rates["high"])))


def costs(run: Run) -> TextTable | None:
    if (matrix := costs_of(Unwrapped.of(run.models.after).decider)) is None:
        return None
    shown = matrix.iloc[:_MOST_GROUPS, :_MOST_GROUPS]
    lines = lines_of(map(text, shown.index), *(numbers(column) for _, column in shown.items()))
    notes = cut("first", len(shown), len(matrix), "classes")
    return TextTable(["Actual", *map(text, shown.columns)], lines, groups=[("Predicted", len(shown))], notes=notes)
