"""How well the model predicts, as tables of text."""

from __future__ import annotations

import numpy as np
import pandas as pd

from isopt.classifiers import costs_of
from isopt.report._estimators import Unwrapped
from isopt.report._judgement import Judgement, quietly
from isopt.report._run import Run
from isopt.report._table import MOST_LINES, NONE, Table, count, cut, number, percent, probability, span, text
from isopt.report._words import constant_words, learner_noun
from isopt.scoring import METRICS, Predictions

_MOST_GROUPS = 40


def scores(held_out: Judgement) -> Table:
    run = held_out.run
    wording = run.wording
    names = {
        "constant": f"Always {constant_words(run)}",
        "all rows": f"All {len(run.data):,} rows",
        "tuned": f"The {learner_noun(run)} tuned on all rows",
        "small tree": "An ordinary tree with as many leaves, on all rows",
        "kept rows": "The kept rows (all)" if run.keeps_all else f"The {len(run.rows):,} kept rows",
    }
    lines = []
    for model, score, *ends in held_out.scores.itertuples():
        low, high = sorted(ends, key=wording.shown)
        interval = span(low, high, wording.score)
        lines.append([names[model], "not estimated" if np.isnan(score) else wording.score(score), interval])
    heading = wording.words[:1].upper() + wording.words[1:]
    return Table(["Model", heading, "95% interval"], lines, marked=[len(lines) - 1])


def probability_scores(judged: Judgement) -> Table:
    models = {
        "Kept rows, calibrated": judged.calibrated,
        "Kept rows, raw": judged.kept,
        "All rows, raw": judged.all_rows,
    }
    with_probabilities = {name: found for name, found in models.items() if found.probabilities is not None}
    return _figures(
        with_probabilities, {"Log loss": "neg_log_loss", "Brier score": "neg_brier_score", "AUC": "roc_auc_ovr"}
    )


def number_scores(judged: Judgement) -> Table:
    return _figures({"Kept rows": judged.kept, "All rows": judged.all_rows}, {"RMSE": "rmse", "MAE": "mae", "R²": "r2"})


def _figures(models: dict[str, Predictions], metrics: dict[str, str]) -> Table:
    lines = []
    for name, predictions in models.items():
        with quietly():
            found = [(METRICS[metric].wording, predictions.score(metric)) for metric in metrics.values()]
        lines.append([name, *(NONE if np.isnan(score) else wording.score(score) for wording, score in found)])
    return Table(["Model", *metrics], lines)


def calibration(bands: pd.DataFrame) -> Table:
    lines = [
        [probability(band.stated), count(band.rows), percent(band.observed), span(band.low, band.high)]
        for band in bands.itertuples()
    ]
    return Table(["Calibrated probability", "Rows", "Observed", "95% interval"], lines)


def error_rates(rates: pd.DataFrame, most: int = MOST_LINES) -> Table:
    """By class or by group."""
    shown = rates[rates["rows"].rank(ascending=False, method="first") <= most]
    within = [name for name in rates if name.startswith("among ")]
    lines = [
        [
            text(name),
            count(line["rows"]),
            percent(line["before"]),
            percent(line["after"]),
            span(line["low"], line["high"]),
            *map(percent, line[within]),
        ]
        for name, line in shown.iterrows()
    ]
    header = [
        text(rates.index.name),
        "Rows",
        "Errors",
        "Errors",
        "95% interval",
        *(text(f"Errors {name}") for name in within),
    ]
    groups = [("", 1), ("All rows", 1), ("Kept rows", 2 + len(within))]
    return Table(header, lines, groups=groups, notes=cut("largest", len(shown), len(rates), "groups"))


def group_errors(errors: pd.DataFrame) -> Table:
    if "residual" not in errors:
        return error_rates(errors, _MOST_GROUPS)
    shown = errors[errors["rows"].rank(ascending=False, method="first") <= _MOST_GROUPS]
    lines = [[text(name), count(rows), *map(number, amounts)] for name, rows, *amounts in shown.itertuples()]
    header = [text(errors.index.name), "Rows", "Mean absolute error", "Mean absolute error", "Mean residual"]
    groups = [("", 1), ("All rows", 1), ("Kept rows", 2)]
    return Table(header, lines, groups=groups, notes=cut("largest", len(shown), len(errors), "groups"))


def costs(run: Run) -> Table | None:
    if (matrix := costs_of(Unwrapped.of(run.models.after).decider)) is None:
        return None
    shown = matrix.iloc[:_MOST_GROUPS, :_MOST_GROUPS]
    lines = [[text(name), *map(number, amounts)] for name, *amounts in shown.itertuples()]
    notes = cut("first", len(shown), len(matrix), "classes")
    return Table(["Actual", *map(text, shown.columns)], lines, groups=[("Predicted", len(shown))], notes=notes)
