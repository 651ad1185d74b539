"""What every metric knows: what it reads of a model, which way is better, and how its scores are written."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from isopt.classifiers import Criterion, Loss
from isopt.core import Array, Bools, Floats, Ints, IsoptError, unknown_choice
from isopt.scoring._responses import METHODS, Response
from isopt.scoring._targets import EvaluationTargets

Number = TypeVar("Number", float, Floats)


@dataclass(frozen=True)
class Wording:
    """How a metric's scores are written. Every method takes signed scores, of which higher is better."""

    name: str
    is_share: bool = False  # shown in percent, with changes in points
    is_loss: bool = False  # shown without its minus sign
    title: str = ""  # where the name will not do in a sentence
    positive_class: str | None = None  # of a metric that judges one class, such as F1

    @property
    def words(self) -> str:
        """The metric as a sentence names it."""
        words = self.title or self.name.removeprefix("neg_").replace("_", " ")
        return words if self.positive_class is None else f"{words} of class {self.positive_class!r}"

    def shown(self, score: Number) -> Number:
        """Return a score or a change as people know it: a loss is positive, and falls when things improve."""
        return 0.0 - score if self.is_loss else score

    def score(self, score: float) -> str:
        return f"{score:.1%}" if self.is_share else _figures(self.shown(score), 4)

    def verb(self, change: float) -> str:
        return "lowers" if self.shown(change) < 0 else "raises"

    def change(self, change: float, low: float, high: float) -> str:
        if self.is_share:
            reach = 100 * max(abs(low), abs(high))
            digits = 1 - math.floor(math.log10(reach)) if 1e-9 < reach < 0.05 else 1  # a small interval is not none
            amount = f"{100 * change:+z.{digits}f} points"
            ends = f"{100 * low:+.{digits}f} to {100 * high:+.{digits}f}"
        else:
            amount = _figures(self.shown(change), 3, "+")
            ends = " to ".join(_figures(end, 3, "+") for end in sorted([self.shown(low), self.shown(high)]))
        return amount if np.isnan(low) else f"{amount} (95% interval {ends})"


def _figures(number: float, digits: int, sign: str = "") -> str:
    """Write a number to so many significant digits, but a large amount, such as a price, in full."""
    return f"{number:{sign},.0f}" if 10**digits - 0.5 <= abs(number) < 1e12 else f"{number:{sign}z.{digits}g}"


class Metric(ABC):
    """A measure of a model's predictions that scores a whole batch of models at once.

    A subclass sets `name` and `response`, and implements `values`. Pass an instance of it as `metric`.

    Attributes
    ----------
    name : str
        What results call the metric. That of a loss, where lower is better, must start with ``neg_``.
    response : {"labels", "probabilities", "numbers"}
        What it reads of a model.
    is_sum : bool
        Set it to False unless the metric is close to a mean over rows. The search then tries more true scores.
    """

    response: Response = "labels"
    is_compiled = True  # whether it runs without the GIL
    is_sum = True  # whether `criterion` follows it closely; if not, a search also tries rows on the score itself
    is_proper_loss = False  # whether the true probabilities, and no others, score best

    @property
    def name(self) -> str:
        """The name under which results store the metric."""
        return self.wording.name

    @cached_property
    def wording(self) -> Wording:
        """How scores are written. A built-in metric sets this, and a user's sets only `name`."""
        name = self.name if isinstance(type(self).name, str) else type(self).__name__
        return Wording(name, is_loss=name.startswith("neg_"))

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods of prediction that can serve the metric. An estimator needs one of them."""
        return METHODS[self.response]

    def adapted(self, classes: Array, methods: Collection[str]) -> Metric:
        """Return this metric for a target with these classes, and a model that has these methods of prediction."""
        return self

    @abstractmethod
    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        """Return the metric of each model in a batch. A loss is positive here.

        Parameters
        ----------
        responses : ndarray
            Models by rows of class positions or numbers, or models by classes by rows of probabilities.
        targets : object
            `targets.expected` holds each row's true number, or its class probabilities, which are 0 and 1 unless a
            teacher gave them. `targets.classes` are the sorted classes. Average over rows with `targets.mean(array)`,
            which applies their weights along the last axis.
        """

    def scores(self, responses: Array, targets: EvaluationTargets) -> Floats:
        """Return the values, signed so that higher is better."""
        return self.wording.shown(self.values(responses, targets))

    def resampled(self, line: Array, targets: EvaluationTargets, times: Ints) -> Floats:
        """Return one model's score in each of several draws, which say how many times each query counts."""
        if self.is_compiled:
            return np.array([self.scores(line[None], targets.reweighted(targets.shares * draw))[0] for draw in times])
        draws = (np.repeat(np.arange(len(targets)), draw) for draw in times)
        return np.array([self.scores(line[None, ..., rows], targets.take(rows))[0] for rows in draws])

    def check(self, targets: EvaluationTargets) -> None:
        """Raise IsoptError if the metric cannot judge a target such as this."""
        if targets.is_numeric and self.response not in ("numbers", "model"):
            raise IsoptError(f"The metric {self.name!r} is for classes: with a regressor use 'rmse', 'mae' or 'r2'.")
        if self.response == "numbers" and not targets.is_numeric:
            raise IsoptError(
                f"The metric {self.name!r} is for numbers: use a regressor such as 'linear', or a metric for classes."
            )

    def scale(self, targets: EvaluationTargets) -> float:
        """Return the size of one unit of score, by which fees and tolerances are measured."""
        return 1.0 if self.wording.is_share else self.gap(targets)

    def gap(self, targets: EvaluationTargets) -> float:
        """Return how much better perfect predictions score than a constant one, or 1 where that says nothing."""
        known = EvaluationTargets(targets.classes, targets.labels, weights=targets.weights)
        perfect = known.expected.T
        constant = np.broadcast_to(known.mean(perfect)[..., None], perfect.shape)
        best, plain = self.scores(self.responses_from(np.array([perfect, constant], order="C"), known), known)
        return float(best - plain) if 0 < best - plain < np.inf else 1.0

    def responses_from(self, made_up: Floats, targets: EvaluationTargets) -> Array:
        """Return what the metric would read of models with these lines of probabilities or numbers."""
        return made_up.argmax(axis=1).astype(np.int16) if self.response == "labels" else made_up

    def criterion(self, targets: EvaluationTargets, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        """Return a sum over the queries that moves about as the score does, where that is near `usual_score()`.

        By default it is balanced accuracy for labels and else the learner's loss, stretched to the metric's gap.
        """
        mean = targets.mean(targets.expected.T)
        if self.response == "labels":
            n_present = int(np.count_nonzero(mean))
            stretch = self.gap(targets) / max(n_present - 1, 1)
            credit = stretch * targets.expected / np.where(mean > 0, mean, 1)
            return Criterion(targets.shares, targets.expected, credit, loss, 0.0)
        if loss == "squared":
            loss_of_constant = targets.mean((targets.expected - mean) ** 2) + targets.noise
        else:
            loss_of_constant = 1 - mean @ mean if loss == "brier" else -mean[mean > 0] @ np.log(mean[mean > 0])
        return Criterion(
            targets.shares, targets.expected, None, loss, self.gap(targets) / (float(loss_of_constant) or 1.0)
        )

    def of_labels(self, y_true: Array, y_pred: Array) -> float:
        """Return the score of one vector of predicted labels. Either vector may hold classes that the other lacks."""
        classes, codes = np.unique(np.concatenate([y_true, y_pred]), return_inverse=True)
        true, predicted = np.split(codes, 2)
        return float(self.scores(predicted[None].astype(np.int16), EvaluationTargets(classes, true))[0])


class OfPositiveClass(Metric):
    """A metric that judges how well one class is found. A name such as "f1:fraud" chooses that class."""

    label: str | None = None  # the chosen class, as text

    def of_class(self, label: str) -> OfPositiveClass:
        """Return the same metric for the class that is written like this."""
        chosen = self._naming(label)
        chosen.label = label
        chosen.wording = replace(chosen.wording, name=f"{self.name}:{label}")
        return chosen

    def adapted(self, classes: Array, methods: Collection[str]) -> Metric:
        if self.label is not None or len(classes) != 2:
            return self
        return self._naming(str(classes[self.positive(classes)][0]))

    def positive(self, classes: Array) -> Bools:
        """Return which class is positive: the chosen one, or else the label 1, as in scikit-learn, or else the last."""
        labels = classes.tolist()
        if self.label is None:
            return np.arange(len(labels)) == (0 if labels[0] == 1 else len(labels) - 1)
        return np.array([_is_written(label, self.label) for label in labels])

    def check(self, targets: EvaluationTargets) -> None:
        super().check(targets)
        if not self.positive(targets.classes).any():
            raise unknown_choice("class", self.label, [str(label) for label in targets.classes.tolist()])

    def _naming(self, label: str) -> Self:
        named = copy(self)
        named.wording = replace(self.wording, positive_class=label)
        return named


def _is_written(label: Any, text: str) -> bool:
    """Whether the text stands for this label. The number 1.0 may be written as 1."""
    return text in (str(label), str(label).removesuffix(".0") if isinstance(label, float) else None)


def require_two_classes(name: str, targets: EvaluationTargets, instead: str) -> None:
    if len(targets.classes) > 2:
        raise IsoptError(
            f"The metric {name!r} is for two classes, and the target has {len(targets.classes)}: use {instead!r}."
        )
