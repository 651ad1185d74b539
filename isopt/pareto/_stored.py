"""A front as JSON, and the way back to its learners."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from isopt.classifiers import LEARNERS
from isopt.core import Data, IsoptError
from isopt.data import TrainingSet
from isopt.pareto._point import Point
from isopt.scoring import BASIS_WORDS, Learner, MetricChoice, is_numeric, make_classifier
from isopt.storage import Document, Fields, Format


def _from_version_1(document: Document) -> Document:
    """Version 1 knew neither costs nor weights."""
    return document | {"costs": None, "is_weighted": False}


FRONT = Format("front", migrations=(_from_version_1,))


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

    def with_rows(self, stored: Fields, X: Data, y: Data, sample_weight: Data, classifier: Any) -> Origin:
        """With the stored front's learners on its training rows."""
        name = stored["classifier"]
        choice = name if classifier is None else classifier
        is_unknown = classifier is None and name not in LEARNERS
        data = TrainingSet.of(X, y, sample_weight=sample_weight, numeric=not is_unknown and is_numeric(choice))
        if labels_checksum(data) != self.checksum:
            raise IsoptError(
                f"These are not the front's {stored['n_rows']:,} training rows: give those, in their order."
            )
        if is_unknown:
            raise IsoptError(f"This front was made for {name}: pass that to from_json as classifier.")
        if self.is_weighted != (sample_weight is not None):
            made = "with weights: pass them" if self.is_weighted else "without weights: pass none"
            raise IsoptError(f"This front was made {made} to from_json as sample_weight.")
        settings = stored["settings"]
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


def read_description(stored: Fields) -> dict[str, Any]:
    """The front's plain attributes."""
    stored.part("settings").whole("random_state")
    random_scores = stored.frame("random_scores", numeric=("size", "search_score"))
    return {
        **{name: stored.text(name) for name in ("method", "classifier", "metric", "stop_reason")},
        "score_on": stored.text("score_on", BASIS_WORDS),
        "n_rows": stored.whole("n_rows", least=1),
        "all_rows_score": stored.number("all_rows_score"),
        "random_scores": random_scores.astype({"size": int, "search_score": float}),
        "settings": stored["settings"],
        "seconds": stored.number("seconds", least=0),
    }


def read_points(stored: Fields, origin: Origin) -> tuple[Point, ...]:
    points = []
    for entry in stored.parts("points"):
        rows = entry.positions("sample_indices", stored["n_rows"])
        weights = entry.optional(entry.numbers, "weights", len(rows), least=0)
        score = entry.number("search_score")
        stored.require(not np.isnan(score), "a point has no score")
        order = np.argsort(rows)
        details = entry.optional(entry.number, "row_value"), entry.optional(entry.whole, "votes")
        weights = None if weights is None else weights[order]
        points.append(Point(rows[order], score, *details, weights, _learner=origin.learner, _metric=stored["metric"]))
    stored.require(points, "it has no points")
    stored.require((np.diff([point.size for point in points]) >= 0).all(), "its points are not in order of size")
    return tuple(points)
