"""The model and the way that it was chosen and judged, in a reader's words."""

from __future__ import annotations

import math
from typing import NamedTuple

import pandas as pd

from isopt.classifiers import costs_of
from isopt.report._estimators import Unwrapped
from isopt.report._judgement import Judgement
from isopt.report._run import Run
from isopt.report._table import listed, text
from isopt.selection import constant_in_words


class _Words(NamedTuple):
    name: str
    missing: str  # what becomes of a missing value


_AT_THE_MEAN = (
    "A missing number counts as the mean of the kept rows, and a missing level as none of the levels. "
    "A level that no kept row has counts as missing."
)
_BY_DISTANCE = {
    "heom": "A missing value counts as the greatest difference from every kept row, so the other attributes decide.",
    "nan-heom": "A missing value is skipped, and the distance is taken from the attributes that both rows have.",
}
_OF_KINDS = {
    "tree": _Words(
        "a decision tree",
        "At a missing value, a row goes down every branch, in the proportions of the kept rows, and the leaves that it "
        "reaches share the decision. A level that no kept row has gets the answer of the test above it.",
    ),
    "logistic": _Words("a logistic regression", _AT_THE_MEAN),
    "linear": _Words("a linear regression", _AT_THE_MEAN),
    "naive-bayes": _Words(
        "a naive Bayes classifier",
        "A missing value leaves its attribute out for that row. A level that no kept row has counts as rare in "
        "every class.",
    ),
    "knn": _Words("a nearest-neighbour classifier", ""),
    "knn-regressor": _Words("a nearest-neighbour regression", ""),
}
_STOPS = {
    "no-improving-column": "it found no better subset",
    "max-rounds": "it had run the rounds that were allowed",
    "time-limit": "the time limit was reached",
    "interrupted": "it was interrupted",
    "callback": "the callback stopped it",
    "gap": "it was near enough to the bound",
}


def learner_noun(run: Run) -> str:
    return "regressor" if run.data.is_numeric else "classifier"


def constant_words(run: Run) -> str:
    return constant_in_words(run.data.is_numeric, costs_of(run.models.after) is not None)


def score(run: Run, value: float) -> str:
    return "unknown" if math.isnan(value) else run.metric.wording.score(value)


def model_name(run: Run) -> str:
    parts = Unwrapped.of(run.models.after)
    words = _OF_KINDS.get(parts.kind.name) if parts.kind else None
    return words.name if words else type(parts.final).__name__


def preparation(run: Run) -> str:
    """The steps of a Pipeline, if there are any."""
    return listed([type(step).__name__ for step in Unwrapped.of(run.models.after).steps])


def missing_values(run: Run) -> str:
    parts = Unwrapped.of(run.models.after)
    words = _OF_KINDS.get(parts.kind.name) if parts.kind else None
    if words is None:
        own = f"{model_name(run)} treats missing values and unseen levels by its own rules, or refuses them."
    elif words.missing:
        own = words.missing
    else:
        own = _BY_DISTANCE.get(parts.final.distance, "Under this distance, a missing number is refused.")
        own += " A level that no kept row has differs equally from all of them."
    if words is not None:
        own += " A level that no training row has, such as a misspelt one, counts as missing."
    if not parts.steps:
        return own
    return f"The Pipeline's steps ({preparation(run)}) come first, and may fill in missing values. After them: {own}"


def guidance(run: Run) -> str:
    """What else had a hand in a model that looks as if it came from a few rows."""
    if run.settings.get("score_on") != "teacher":
        return "All training rows had a part in choosing the kept rows."
    teacher = run.settings.get("teacher")
    guide = f"Another model, {teacher}," if teacher else "An ensemble of other models,"
    return (
        f"{guide} fitted on all training rows, guided the choice of rows. "
        "It has no part in the predictions, which come from the kept rows alone."
    )


def judged_rows(judged: Judgement) -> str:
    """The rows behind a judgement, in words that can follow "on"."""
    n_rows = len(judged.positions)
    if judged.source in ("test", "training"):
        return f"the {n_rows:,} {judged.source} rows"
    n_folds = len(judged.results)
    return f"{n_rows:,} rows held out in {n_folds} cross-validation fold{'s' * (n_folds > 1)}"


def tuned_setting(held_out: Judgement) -> str:
    return " and ".join(f"{name}={value}" for name, value in held_out.tuned_setting.items())


def tuning(held_out: Judgement) -> str:
    """What tuning chose, unless the conclusion already says so."""
    if "tuned" not in held_out.rivals:
        return f"{model_name(held_out.run)} has none of the usual parameters, so it was not tuned."
    if held_out.verdict.winner == "tuned":
        return "Tuning never saw the rows that judge it."
    return f"Tuning, without the rows that judge it, chose {tuned_setting(held_out) or 'the present settings'}."


def distorted(distortions: pd.DataFrame) -> str:
    names = [f"“{text(name)}”" for name in distortions["attribute"]]
    return listed(names, most=3)


def stop(run: Run) -> str:
    return _STOPS.get(run.stop_reason, f"of {run.stop_reason}")
