"""A result's fields to and from its versioned JSON."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, field, structs

from isopt.scoring import BASIS_WORDS, wording_of
from isopt.storage import (
    Count,
    Document,
    Format,
    NonNegative,
    Number,
    PositiveCount,
    Scalar,
    or_nan,
    require,
    stored_frame,
)
from isopt.validation import Comparison, GuardReport

_SCORES = ("search_score", "all_rows_search_score", "training_score", "all_rows_training_score")
_SHARE = (-1e-9, 1 + 1e-9)
_NUMERIC_COLUMNS = {
    "class_counts": ("before", "after"),
    "history": ("round", "master_objective", "best_score", "columns_checked", "columns_added", "best_reduced_cost"),
    "size_curve": ("size", "score"),
}

_Bounds = tuple[float, float]


class _StoredChange(Struct):
    change: Number | None
    low: Number | None
    high: Number | None

    def interval(self) -> tuple[float, float, float]:
        change, low, high = map(or_nan, (self.change, self.low, self.high))
        require(not (low > change or change > high), "a change lies outside its own interval")
        return change, low, high


class _StoredComparison(_StoredChange):
    before: Number | None
    after: Number | None

    def restored(self, bounds: _Bounds) -> Comparison:
        return Comparison(_score(self.before, bounds), _score(self.after, bounds), *self.interval())


class _StoredRecall(_StoredComparison):
    label: Scalar = field(name="class")


class _StoredGuard(_StoredChange):
    all_rows_score: Number | None
    selected_score: Number | None
    folds: PositiveCount
    allowance: NonNegative | None = 0.0
    auc: _StoredComparison | None = None
    log_loss: _StoredComparison | None = None
    recalls: list[_StoredRecall] = field(default_factory=list)
    baseline: _StoredComparison | None = None

    def restored(self, bounds: _Bounds) -> GuardReport:
        return GuardReport(
            _score(self.all_rows_score, bounds),
            _score(self.selected_score, bounds),
            *self.interval(),
            folds=self.folds,
            allowance=or_nan(self.allowance),
            auc=None if self.auc is None else self.auc.restored(_SHARE),
            log_loss=None if self.log_loss is None else self.log_loss.restored((0.0, math.inf)),
            recalls={recall.label: recall.restored(_SHARE) for recall in self.recalls},
            baseline=None if self.baseline is None else self.baseline.restored(bounds),
        )


class _StoredResult(Struct):
    """The fields of a `SelectionResult`, in JSON's types."""

    n_rows: PositiveCount
    sample_indices: Annotated[list[Count], Meta(min_length=1)]
    classifier: str
    metric: str
    score_on: str
    search_score: Number | None
    all_rows_search_score: Number | None
    training_score: Number | None
    all_rows_training_score: Number | None
    baseline_training_score: Number | None
    guard: _StoredGuard | None
    unchecked_because: str | None
    kept_all_because: str | None
    rejected_size: PositiveCount | None
    extreme_rows: tuple[Count, ...]
    stop_reason: str
    class_counts: dict[str, list[Scalar]]
    history: dict[str, list[Scalar]]
    size_curve: dict[str, list[Scalar]]
    columns_scored: Count
    columns_unusable: Count
    seconds: NonNegative
    settings: dict[str, Any]
    binding_constraints: tuple[str, ...] = ()


def _from_version_1(document: Document) -> Document:
    """Version 1 stored a user's function under its bare name, even that of a known metric on another scale."""
    added: Document = {"baseline_training_score": None, "rejected_size": None, "extreme_rows": []}
    name = document.get("metric")
    scores = [score for score in map(document.get, _SCORES) if isinstance(score, int | float)]
    if isinstance(name, str) and scores and all(not _bounds(name)[0] <= score <= _bounds(name)[1] for score in scores):
        added["metric"] = f"{name} (own)"
    return document | added


RESULT = Format("result", _StoredResult, migrations=(_from_version_1,))


def guard_content(guard: GuardReport) -> Document:
    """The guard's report without what it did not measure. The recalls are a list, so that classes keep their types."""
    content = asdict(guard)
    del content["_fold_rows"]
    content["recalls"] = [{"class": label, **recall} for label, recall in content["recalls"].items()]
    optional = ("allowance", "recalls", "auc", "log_loss", "baseline")
    return {name: value for name, value in content.items() if value or name not in optional}


def read_fields(stored: _StoredResult) -> dict[str, Any]:
    """The arguments of a `SelectionResult`. Figures that no run could have given are refused."""
    bounds = _bounds(stored.metric)
    found = structs.asdict(stored)
    found |= {name: _score(found[name], bounds) for name in (*_SCORES, "baseline_training_score")}
    found |= {name: stored_frame(found[name], numeric) for name, numeric in _NUMERIC_COLUMNS.items()}
    found["sample_indices"] = rows = np.array(stored.sample_indices, dtype=np.int64)
    found["guard"] = None if stored.guard is None else stored.guard.restored(bounds)

    n_rows = stored.n_rows
    require(stored.score_on in BASIS_WORDS, "its score_on is unknown")
    require(type(stored.settings["random_state"]) is int, "its seed is no whole number")
    require((np.diff(rows) > 0).all(), "its kept rows are out of order")
    require(max((rows[-1], *stored.extreme_rows)) < n_rows, "it names a row past the table's end")
    require(not stored.kept_all_because or len(rows) == n_rows, "it says that it kept all rows, and did not")
    require(stored.guard or stored.unchecked_because, "it has neither the guard's report nor a reason")
    sizes = [*found["size_curve"]["size"], stored.rejected_size or 1]
    require(all(1 <= size <= n_rows for size in sizes), "it has a selection of an impossible size")
    if len(counts := found["class_counts"]):
        adds_up = counts["before"].sum() == n_rows and counts["after"].sum() == len(rows)
        is_possible = counts["after"].between(0, counts["before"]).all() and counts["class"].is_unique
        require(adds_up and is_possible, "its class counts do not match its rows")
    return found


def _bounds(metric: str) -> _Bounds:
    return _SHARE if wording_of(metric).is_share else (-math.inf, math.inf)


def _score(stored: float | None, bounds: _Bounds) -> float:
    require(stored is None or bounds[0] <= stored <= bounds[1], f"a score of {stored} is outside its metric's range")
    return or_nan(stored)
