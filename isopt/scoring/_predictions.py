"""A fitted model's predictions of rows whose targets are known, ready for any metric."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from isopt.classifiers import UnseenLevelWarning, costs_of
from isopt.core import Array, Floats, Ints, IsoptError
from isopt.data import TrainingSet, take_rows
from isopt.scoring._metric import Metric
from isopt.scoring._metric_choice import MetricChoice, get_metric
from isopt.scoring._responses import LOWEST_RANK, METHODS, Response, response_of
from isopt.scoring._targets import EvaluationTargets


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """One model's responses with the true targets. Those of several folds can be joined."""

    targets: EvaluationTargets
    responses: dict[Response, Array]
    groups: Ints | None = None
    costs: pd.DataFrame | None = None  # by which the model decided

    @classmethod
    def of(cls, fitted: Any, data: TrainingSet, metric: MetricChoice = None) -> Predictions:
        """Collect the labels and any probabilities, or the numbers, and whatever else `metric` reads."""
        costs = costs_of(fitted)
        wanted: list[Response] = ["numbers" if data.is_numeric else "labels"]
        targets = EvaluationTargets(data.classes, data.labels, weights=data.weights)
        if not data.is_numeric:
            targets = _in_classes(targets, _all_classes([data.classes, getattr(fitted, "classes_", data.classes)]))
            wanted += ["probabilities"] if hasattr(fitted, "predict_proba") else []
            wanted += ["rankings"] if hasattr(fitted, "decision_function") else []
        if metric is not None and get_metric(metric, data.is_numeric, costs).response == "model":
            wanted.append("model")
        with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
            responses = {response: response_of(fitted, data.X, targets.classes, response) for response in wanted}
        return cls(targets, responses, data.groups, costs)

    @classmethod
    def join(cls, parts: Sequence[Predictions]) -> Predictions:
        """Join the predictions for parts of one table, whose models may know different classes.

        A response that some part lacks is dropped.
        """
        first = parts[0]
        classes = _all_classes([part.classes for part in parts])
        parts = [part.in_classes(classes) for part in parts]
        shared = [response for response in first.responses if all(response in part.responses for part in parts)]
        responses = {name: np.concatenate([part.responses[name] for part in parts], axis=-1) for name in shared}
        labels = np.concatenate([part.targets.labels for part in parts])
        weights = None if first.weights is None else np.concatenate([part.weights for part in parts])
        groups = None if first.groups is None else np.concatenate([part.groups for part in parts])
        costs = None if first.costs is None else reduce(pd.DataFrame.combine_first, [part.costs for part in parts])
        return cls(EvaluationTargets(classes, labels, weights=weights), responses, groups, costs)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def classes(self) -> Array:
        return self.targets.classes

    @property
    def weights(self) -> Any:
        return self.targets.weights

    @property
    def true(self) -> Array:
        return self.targets.y

    @cached_property
    def predicted(self) -> Array:
        return self.responses["numbers"] if self.targets.is_numeric else self.classes[self.responses["labels"]]

    @property
    def probabilities(self) -> Floats | None:
        """Rows x classes."""
        return self.responses["probabilities"].T if "probabilities" in self.responses else None

    def take(self, rows: Ints) -> Predictions:
        responses = {response: line.take(rows, axis=-1) for response, line in self.responses.items()}
        return replace(self, targets=self.targets.take(rows), responses=responses, groups=take_rows(self.groups, rows))

    def in_classes(self, classes: Array) -> Predictions:
        """Return the same predictions, among these sorted classes, which include its own."""
        if len(classes) == len(self.classes):
            return self
        positions = np.searchsorted(classes, self.classes)
        responses = dict(self.responses)
        responses["labels"] = positions[responses["labels"]].astype(np.int16)
        for response, line in self.responses.items():
            if line.ndim == 2:
                responses[response] = np.full((len(classes), len(self)), LOWEST_RANK if response == "rankings" else 0.0)
                responses[response][positions] = line
        return replace(self, targets=_in_classes(self.targets, classes), responses=responses)

    def metric(self, choice: MetricChoice) -> Metric:
        """Return the metric for these predictions. "accuracy" means RMSE for numbers, or the expected cost."""
        offered = [METHODS[response][0] for response in self.responses]
        return get_metric(choice, self.targets.is_numeric, self.costs).adapted(self.classes, offered)

    def score(self, choice: MetricChoice) -> float:
        """Return the signed score, or NaN if the model does not give what the metric reads."""
        metric = self.metric(choice)
        line = self._line(metric)
        return np.nan if line is None else float(metric.scores(line[None], self.targets)[0])

    def resampled(self, choice: MetricChoice, times: Ints) -> Floats:
        """Return the score in each bootstrap draw. `times` says how often each row counts in each."""
        metric = self.metric(choice)
        line = self._line(metric)
        with np.errstate(invalid="ignore", divide="ignore"):  # a draw may have no weight
            return np.full(len(times), np.nan) if line is None else metric.resampled(line, self.targets, times)

    def recalls(self) -> pd.Series:
        """Return each class's recall, or NaN for one that has no rows here."""
        [correct], _, actual = self.targets.margins(self.responses["labels"][None])
        return pd.Series(correct / np.where(actual > 0, actual, np.nan), self.classes)

    def baseline(self, training: TrainingSet) -> Predictions:
        """Predict from the training target alone: its mean, or its commonest or least costly class."""
        if training.is_numeric:
            mean = np.average(training.labels, weights=training.weights)
            return replace(self, responses={"numbers": np.full(len(self), mean)})
        own = self.in_classes(_all_classes([self.classes, training.classes]))
        shares = pd.Series(training.class_shares, training.classes)
        best = shares.idxmax()
        if self.costs is not None:
            best = (shares.reindex(self.costs.index, fill_value=0) @ self.costs).idxmin()
        probabilities = shares.reindex(own.classes, fill_value=0).to_numpy()
        responses: dict[Response, Array] = {
            "labels": np.full(len(self), own.classes.tolist().index(best), np.int16),
            "probabilities": np.repeat(probabilities[:, None], len(self), axis=1),
        }
        return replace(own, responses=responses)

    def _line(self, metric: Metric) -> Array | None:
        if metric.response == "rankings" and "rankings" not in self.responses:
            return self.responses.get("probabilities")
        return self.responses.get(metric.response)


def score_model(metric: MetricChoice, fitted: Any, data: TrainingSet) -> float:
    """Return a fitted model's score on these rows, under their weights."""
    return Predictions.of(fitted, data, metric).score(metric)


def _all_classes(known: Sequence[Array]) -> Array:
    if len({isinstance(label, str) for classes in known for label in np.asarray(classes).tolist()}) > 1:
        raise IsoptError("Either the test labels or the training labels are text, not both: give them the same type.")
    return np.unique(np.concatenate(known))


def _in_classes(targets: EvaluationTargets, classes: Array) -> EvaluationTargets:
    return replace(targets, classes=classes, labels=np.searchsorted(classes, targets.classes)[targets.labels])
