"""A result's fields to and from its versioned JSON."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any

from isopt.scoring import BASIS_WORDS, wording_of
from isopt.storage import Document, Fields, Format
from isopt.validation import Comparison, GuardReport

_SCORES = ("search_score", "all_rows_search_score", "training_score", "all_rows_training_score")
_COMPARISONS = ("auc", "log_loss", "baseline")
_SHARE = (-1e-9, 1 + 1e-9)
_HISTORY = ("round", "master_objective", "best_score", "columns_checked", "columns_added", "best_reduced_cost")


def _from_version_1(document: Document) -> Document:
    """Version 1 stored a user's function under its bare name, even that of a known metric on another scale."""
    added: Document = {"baseline_training_score": None, "rejected_size": None, "extreme_rows": []}
    name = document.get("metric")
    scores = [score for score in map(document.get, _SCORES) if isinstance(score, int | float)]
    if isinstance(name, str) and scores and all(not _bounds(name)[0] <= score <= _bounds(name)[1] for score in scores):
        added["metric"] = f"{name} (own)"
    return document | added


RESULT = Format("result", migrations=(_from_version_1,))


def guard_content(guard: GuardReport) -> Document:
    """What was not measured is left out. A list holds the recalls, so that each class keeps its type."""
    content = asdict(guard)
    del content["_fold_rows"]
    content["recalls"] = [{"class": label, **recall} for label, recall in content["recalls"].items()]
    optional = ("allowance", "recalls", *_COMPARISONS)
    return {name: value for name, value in content.items() if value or name not in optional}


def read_fields(stored: Fields) -> dict[str, Any]:
    """The arguments of a `SelectionResult`, if they are of a run that could have been."""
    n_rows = stored.whole("n_rows", least=1)
    bounds = _bounds(stored.text("metric"))
    extreme_rows = stored.positions("extreme_rows", n_rows).tolist() if stored.scalars("extreme_rows") else []
    found = {
        "n_rows": n_rows,
        "sample_indices": stored.positions("sample_indices", n_rows),
        "classifier": stored.text("classifier"),
        "metric": stored.text("metric"),
        "score_on": stored.text("score_on", BASIS_WORDS),
        **{name: stored.number(name, *bounds) for name in (*_SCORES, "baseline_training_score")},
        "guard": None if stored["guard"] is None else _guard(stored.part("guard"), bounds),
        "unchecked_because": stored.optional(stored.text, "unchecked_because"),
        "kept_all_because": stored.optional(stored.text, "kept_all_because"),
        "rejected_size": stored.optional(stored.whole, "rejected_size", 1, n_rows),
        "extreme_rows": tuple(extreme_rows),
        "stop_reason": stored.text("stop_reason"),
        "class_counts": stored.frame("class_counts", numeric=("before", "after"), other=("class",)),
        "history": stored.frame("history", numeric=_HISTORY),
        "size_curve": stored.frame("size_curve", numeric=("size", "score")),
        "columns_scored": stored.whole("columns_scored"),
        "columns_unusable": stored.whole("columns_unusable"),
        "seconds": stored.number("seconds", least=0),
        "settings": stored.part("settings").content,
    }
    stored.part("settings").whole("random_state")
    _check_together(stored, found)
    return found


def _check_together(stored: Fields, found: dict[str, Any]) -> None:
    rows = found["sample_indices"]
    n_rows = found["n_rows"]
    stored.require((rows[1:] > rows[:-1]).all(), "its kept rows are out of order")
    stored.require(not found["kept_all_because"] or len(rows) == n_rows, "it says that it kept all rows, and did not")
    stored.require(found["guard"] or found["unchecked_because"], "it has neither the guard's report nor a reason")
    stored.require(found["size_curve"]["size"].between(1, n_rows).all(), "its size curve has an impossible size")
    counts = found["class_counts"]
    if len(counts):
        adds_up = counts["before"].sum() == n_rows and counts["after"].sum() == len(rows)
        is_possible = counts["after"].between(0, counts["before"]).all() and counts["class"].is_unique
        stored.require(adds_up and is_possible, "its class counts do not match its rows")


def _bounds(metric: str) -> tuple[float, float]:
    return _SHARE if wording_of(metric).is_share else (-math.inf, math.inf)


def _guard(stored: Fields, bounds: tuple[float, float]) -> GuardReport:
    present = stored.content
    recalls = stored.parts("recalls") if "recalls" in present else []
    ranges = {"auc": _SHARE, "log_loss": (0.0, math.inf), "baseline": bounds}
    comparisons: dict[str, Any] = {
        name: _comparison(stored.part(name), ranges[name]) for name in _COMPARISONS if name in present
    }
    return GuardReport(
        stored.number("all_rows_score", *bounds),
        stored.number("selected_score", *bounds),
        *_interval(stored),
        folds=stored.whole("folds", least=1),
        allowance=stored.number("allowance", least=0) if "allowance" in present else 0.0,
        recalls={recall["class"]: _comparison(recall, _SHARE) for recall in recalls},
        **comparisons,
    )


def _comparison(stored: Fields, bounds: tuple[float, float]) -> Comparison:
    return Comparison(stored.number("before", *bounds), stored.number("after", *bounds), *_interval(stored))


def _interval(stored: Fields) -> tuple[float, float, float]:
    change = stored.number("change")
    low = stored.number("low")
    high = stored.number("high")
    stored.require(not (low > change or change > high), "a change lies outside its own interval")
    return change, low, high
