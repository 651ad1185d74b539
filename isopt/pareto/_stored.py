"""A front as JSON. It holds positions and no rows, so its learners come back only when it is given the table."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from sklearn.base import clone

from isopt.classifiers import LEARNERS
from isopt.core import Data, IsoptError
from isopt.data import TrainingSet
from isopt.pareto._point import Point
from isopt.scoring import BASIS_WORDS, Learner, MetricChoice, is_numeric, make_classifier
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


class _StoredPoint(Struct):
    sample_indices: Annotated[list[Count], Meta(min_length=1)]
    search_score: Number
    row_value: Number | None
    votes: Count | None
    weights: list[NonNegative] | None


class _StoredFront(Struct):
    method: str
    classifier: str
    metric: str
    score_on: str
    stop_reason: str
    n_rows: PositiveCount
    all_rows_score: Number | None
    random_scores: dict[str, list[Scalar]]
    settings: dict[str, Any]
    seconds: NonNegative
    labels_checksum: Count
    costs: list[list[NonNegative]] | None
    is_weighted: bool
    points: Annotated[list[_StoredPoint], Meta(min_length=1)]


def _from_version_1(document: Document) -> Document:
    """Version 1 knew neither costs nor weights."""
    return document | {"costs": None, "is_weighted": False}


FRONT = Format("front", _StoredFront, migrations=(_from_version_1,))


@dataclass(frozen=True)
class Origin:
    """What a front was made from. A stored front has no learners until it is given its rows again."""

    checksum: int
    metric: MetricChoice | None
    costs: list[list[float]] | None
    is_weighted: bool
    learner: Learner | None = None
    baseline: Learner | None = None  # for all rows, on which kNN may have a larger k than the points have

    @classmethod
    def of(cls, learner: Learner, baseline: Learner, metric: MetricChoice) -> Origin:
        data = learner.data
        costs = None if learner.costs is None else learner.costs.loc[data.classes, data.classes].to_numpy().tolist()
        return cls(labels_checksum(data), metric, costs, data.weights is not None, learner, baseline)

    def with_rows(self, stored: _StoredFront, X: Data, y: Data, sample_weight: Data, classifier: Any) -> Origin:
        """This origin with learners again, once the rows are checked to be those that the front was made from."""
        name = stored.classifier
        choice = name if classifier is None else classifier
        is_unknown = classifier is None and name not in LEARNERS
        data = TrainingSet.of(X, y, sample_weight=sample_weight, numeric=not is_unknown and is_numeric(choice))
        if labels_checksum(data) != self.checksum:
            raise IsoptError(f"These are not the front's {stored.n_rows:,} training rows: give those, in their order.")
        if is_unknown:
            raise IsoptError(f"This front was made for {name}: pass that to from_json as classifier.")
        if self.is_weighted != (sample_weight is not None):
            made = "with weights: pass them" if self.is_weighted else "without weights: pass none"
            raise IsoptError(f"This front was made {made} to from_json as sample_weight.")
        settings = stored.settings
        seed = settings["random_state"]
        for_points = for_all_rows = make_classifier(choice, seed)
        if name == choice == "knn":
            for_points = clone(for_points).set_params(n_neighbors=settings["n_neighbors"])
            for_all_rows = clone(for_all_rows).set_params(n_neighbors=settings["all_rows_n_neighbors"])
        learner = Learner(for_points, data, seed, self.costs)
        return replace(self, learner=learner, baseline=Learner(for_all_rows, data, seed, self.costs))


def labels_checksum(data: TrainingSet) -> int:
    """Tells whether rows are the ones, in the order, that a stored front's positions refer to."""
    return zlib.crc32(data.labels.astype("<f8" if data.is_numeric else "<i4").tobytes())


def point_entry(point: Point) -> Document:
    return {
        "sample_indices": point.sample_indices,
        "search_score": point.score,
        "row_value": point.row_value,
        "votes": point.votes,
        "weights": point.weights,
    }


def read_description(stored: _StoredFront) -> dict[str, Any]:
    """The front's plain attributes."""
    require(stored.score_on in BASIS_WORDS, "its score_on is unknown")
    require(type(stored.settings["random_state"]) is int, "its seed is no whole number")
    names = ("method", "classifier", "metric", "stop_reason", "score_on", "n_rows", "settings", "seconds")
    random_scores = stored_frame(stored.random_scores, ("size", "search_score"))
    return {name: getattr(stored, name) for name in names} | {
        "all_rows_score": or_nan(stored.all_rows_score),
        "random_scores": random_scores.astype({"size": int, "search_score": float}),
    }


def read_points(stored: _StoredFront, origin: Origin) -> tuple[Point, ...]:
    points = []
    for point in stored.points:
        rows, order = np.unique(point.sample_indices, return_index=True)
        require(len(rows) == len(point.sample_indices), "a point names a row twice")
        require(rows[-1] < stored.n_rows, "a point names a row past the table's end")
        require(point.weights is None or len(point.weights) == len(rows), "a point's weights do not match its rows")
        weights = None if point.weights is None else np.array(point.weights)[order]
        details = point.search_score, point.row_value, point.votes, weights
        points.append(Point(rows, *details, _learner=origin.learner, _metric=stored.metric))
    require((np.diff([point.size for point in points]) >= 0).all(), "its points are not in order of size")
    return tuple(points)
