"""What every metric knows: what it reads of a model, which way is better, and how its scores are written."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from isopt.classifiers import Criterion, Loss
from isopt.core import Array, Bools, Floats, Ints, IsoptError, unknown_choice
from isopt.scoring._metrics.wording import Wording
from isopt.scoring._responses import METHODS, Response
from isopt.scoring._truth import Truth


class Metric(ABC):
    """A new metric needs `wording`, `response` and `values`. The rest has defaults that follow from them."""

    wording: Wording
    response: Response = "labels"
    is_compiled = True  # whether it runs without the GIL
    is_sum = True  # whether `criterion` follows it closely; if not, a search also tries rows on the score itself
    is_proper_loss = False  # whether the true probabilities, and no others, score best

    @property
    def name(self) -> str:
        return self.wording.name

    @property
    def methods(self) -> tuple[str, ...]:
        """An estimator needs one of them."""
        return METHODS[self.response]

    def adapted(self, classes: Array, methods: Collection[str]) -> Metric:
        """This metric for a target with these classes, and a model that has these methods of prediction."""
        return self

    @abstractmethod
    def values(self, responses: Array, truth: Truth) -> Floats:
        """The metric of each line of responses. A loss is positive."""

    def scores(self, responses: Array, truth: Truth) -> Floats:
        """The values, signed so that higher is better."""
        return self.wording.shown(self.values(responses, truth))

    def resampled(self, line: Array, truth: Truth, times: Ints) -> Floats:
        """One model's score in each of several draws, which say how many times each query counts."""
        if self.is_compiled:
            return np.array([self.scores(line[None], truth.reweighted(truth.shares * draw))[0] for draw in times])
        draws = (np.repeat(np.arange(len(truth)), draw) for draw in times)
        return np.array([self.scores(line[None, ..., rows], truth.take(rows))[0] for rows in draws])

    def check(self, truth: Truth) -> None:
        """Raise IsoptError if the metric cannot judge a target such as this."""
        if truth.is_numeric and self.response not in ("numbers", "model"):
            raise IsoptError(f"The metric {self.name!r} is for classes: with a regressor use 'rmse', 'mae' or 'r2'.")
        if self.response == "numbers" and not truth.is_numeric:
            raise IsoptError(
                f"The metric {self.name!r} is for numbers: use a regressor such as 'linear', or a metric for classes."
            )

    def scale(self, truth: Truth) -> float:
        """The size of one unit of score, by which fees and tolerances are measured."""
        return 1.0 if self.wording.is_share else self.gap(truth)

    def gap(self, truth: Truth) -> float:
        """How much better perfect predictions score than a constant one. It is 1 where that says nothing."""
        known = Truth(truth.classes, truth.labels, weights=truth.weights)
        perfect = known.expected.T
        constant = np.broadcast_to(known.mean(perfect)[..., None], perfect.shape)
        best, plain = self.scores(self.responses_from(np.array([perfect, constant], order="C"), known), known)
        return float(best - plain) if 0 < best - plain < np.inf else 1.0

    def responses_from(self, made_up: Floats, truth: Truth) -> Array:
        """What the metric would read of models with these lines of probabilities or numbers."""
        return made_up.argmax(axis=1).astype(np.int16) if self.response == "labels" else made_up

    def criterion(self, truth: Truth, loss: Loss, usual_score: Callable[[], float]) -> Criterion:
        """A sum over the queries that moves about as the score does, where that is near `usual_score()`.

        By default it is balanced accuracy for labels and else the learner's loss, stretched to the metric's gap.
        """
        mean = truth.mean(truth.expected.T)
        if self.response == "labels":
            n_present = int(np.count_nonzero(mean))
            stretch = self.gap(truth) / max(n_present - 1, 1)
            credit = stretch * truth.expected / np.where(mean > 0, mean, 1)
            return Criterion(truth.shares, truth.expected, credit, loss, 0.0)
        if loss == "squared":
            loss_of_constant = truth.mean((truth.expected - mean) ** 2) + truth.noise
        else:
            loss_of_constant = 1 - mean @ mean if loss == "brier" else -mean[mean > 0] @ np.log(mean[mean > 0])
        return Criterion(truth.shares, truth.expected, None, loss, self.gap(truth) / (float(loss_of_constant) or 1.0))

    def of_labels(self, y_true: Array, y_pred: Array) -> float:
        """The score of one vector of predicted labels. Either vector may hold classes that the other lacks."""
        classes, codes = np.unique(np.concatenate([y_true, y_pred]), return_inverse=True)
        true, predicted = np.split(codes, 2)
        return float(self.scores(predicted[None].astype(np.int16), Truth(classes, true))[0])


class OfPositiveClass(Metric):
    """A metric that judges how well one class is found. A name such as "f1:fraud" chooses that class."""

    label: str | None = None  # the chosen class, as text

    def of_class(self, label: str) -> OfPositiveClass:
        """The same metric for the class that is written like this."""
        chosen = self._naming(label)
        chosen.label = label
        chosen.wording = replace(chosen.wording, name=f"{self.name}:{label}")
        return chosen

    def adapted(self, classes: Array, methods: Collection[str]) -> Metric:
        if self.label is not None or len(classes) != 2:
            return self
        return self._naming(str(classes[self.positive(classes)][0]))

    def positive(self, classes: Array) -> Bools:
        """Which class is positive: the chosen one, or else the label 1, as in scikit-learn, or else the last."""
        labels = classes.tolist()
        if self.label is None:
            return np.arange(len(labels)) == (0 if labels[0] == 1 else len(labels) - 1)
        return np.array([_is_written(label, self.label) for label in labels])

    def check(self, truth: Truth) -> None:
        super().check(truth)
        if not self.positive(truth.classes).any():
            raise unknown_choice("class", self.label, [str(label) for label in truth.classes.tolist()])

    def _naming(self, label: str) -> Self:
        named = copy(self)
        named.wording = replace(self.wording, positive_class=label)
        return named


def _is_written(label: Any, text: str) -> bool:
    """Whether the text stands for this label. The number 1.0 may be written as 1."""
    return text in (str(label), str(label).removesuffix(".0") if isinstance(label, float) else None)


def require_two_classes(name: str, truth: Truth, instead: str) -> None:
    if len(truth.classes) > 2:
        raise IsoptError(
            f"The metric {name!r} is for two classes, and the target has {len(truth.classes)}: use {instead!r}."
        )
