"""Metrics that others wrote: functions of (y_true, y_pred), and scorers of (estimator, X, y)."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, Tags

from isopt.core import Array, Data, Floats, IsoptError
from isopt.data import take_rows, takes_weights
from isopt.scoring._metric import Metric, Wording
from isopt.scoring._responses import Applied, Response, cases
from isopt.scoring._targets import EvaluationTargets

_FAILURES = (ValueError, TypeError, IndexError, AttributeError, KeyError)


class Foreign(Metric):
    """A metric that is called once for each model. Under a teacher it sees labels drawn from the probabilities."""

    is_compiled = False
    is_sum = False

    def __init__(self, function: Callable[..., float], wording: Wording, response: Response) -> None:
        self.wording = wording
        self.response = response
        self._function = function

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        return self.wording.shown(self.scores(responses, targets))

    def scores(self, responses: Array, targets: EvaluationTargets) -> Floats:
        """Return NaN where the function has no value, as a logarithmic error has none for negative predictions."""
        scores = np.full(len(responses), np.nan)
        with warnings.catch_warnings(action="ignore"):
            for position, line in enumerate(responses):
                with suppress(ValueError):
                    scores[position] = self._score(line, targets)
        return scores

    def check(self, targets: EvaluationTargets) -> None:
        """Try the function on perfect predictions, on half wrong ones and on wrong ones."""
        super().check(targets)
        if targets.weights is not None and not takes_weights(self._function):
            raise IsoptError(f"The metric {self.name} takes no sample_weight: add that argument, or drop the weights.")
        perfect = targets.expected.T
        wrong = perfect + np.ptp(perfect) if targets.is_numeric else np.roll(perfect, 1, axis=0)
        mixed = np.where(np.arange(len(targets)) % 2, perfect, wrong)
        best, *others = self._try(self.responses_from(np.array([perfect, mixed, wrong], order="C"), targets), targets)
        if best < np.min(others):
            raise IsoptError(
                f"The metric {self.name} scores wrong predictions above perfect ones, so it is a loss: negate it, or "
                "pass make_scorer(function, greater_is_better=False)."
            )

    def _try(self, responses: Array, targets: EvaluationTargets) -> list[float]:
        try:
            with warnings.catch_warnings(action="ignore"):
                return [float(self._score(line, targets)) for line in responses]
        except _FAILURES as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise IsoptError(
                f"The metric {self.name} fails on this target ({cause}): choose another, or give its settings with "
                "make_scorer, such as pos_label, average or response_method='predict_proba'."
            ) from error

    def _score(self, line: Array, targets: EvaluationTargets) -> float:
        raise NotImplementedError


class Function(Foreign):
    """A function of true and predicted labels or numbers. `sign` is -1 if it returns a loss."""

    def __init__(self, function: Callable[..., float], wording: Wording, numeric: bool, sign: int) -> None:
        super().__init__(function, wording, "numbers" if numeric else "labels")
        self._sign = sign

    def _score(self, line: Array, targets: EvaluationTargets) -> float:
        return self._sign * self._function(targets.y, _predicted(line, targets), **_weights(targets))


class Scorer(Foreign):
    """A scorer from `make_scorer`. It reads a single response, so a stand-in model can replay what a kernel gave."""

    def __init__(
        self, scorer: Callable[..., float], wording: Wording, numeric: bool, offered: Collection[str] = ()
    ) -> None:
        """Of the methods that the scorer lists, read the first that is among those `offered` by the model."""
        stated = re.search(r"response_method=('\w+'|[(\[].*?[)\]])", repr(scorer))  # its only public account
        listed = re.findall(r"\w+", stated[1]) if stated else ["predict"]
        self._methods = tuple(sorted(listed, key=lambda method: method not in offered))
        self._numeric = numeric
        responses: dict[str, Response] = {"predict_proba": "probabilities", "decision_function": "rankings"}
        super().__init__(scorer, wording, responses.get(self._methods[0], "numbers" if numeric else "labels"))

    @property
    def methods(self) -> tuple[str, ...]:
        return self._methods

    def adapted(self, classes: Array, methods: Collection[str]) -> Metric:
        return Scorer(self._function, self.wording, self._numeric, methods)

    def _score(self, line: Array, targets: EvaluationTargets) -> float:
        answer = line.T if line.ndim == 2 else _predicted(line, targets)
        model = _Replay(targets.classes, {self._methods[0]: answer})
        return self._function(model, _no_rows(targets), targets.y, **_weights(targets))


class ModelScorer(Foreign):
    """Any other function of (estimator, X, y). It gets the real model; over several folds, its mean counts."""

    def __init__(self, scorer: Callable[..., float], wording: Wording) -> None:
        super().__init__(scorer, wording, "model")

    def responses_from(self, made_up: Floats, targets: EvaluationTargets) -> Array:
        return np.array([cases(Applied(_Replay.of(line, targets), _no_rows(targets))) for line in made_up])

    def gap(self, targets: EvaluationTargets) -> float:
        with suppress(*_FAILURES):  # it may want more of a model, or of X, than a stand-in has
            return super().gap(targets)
        return 1.0

    def _try(self, responses: Array, targets: EvaluationTargets) -> list[float]:
        with suppress(IsoptError):
            return super()._try(responses, targets)
        return [np.nan] * len(responses)

    def _score(self, line: Array, targets: EvaluationTargets) -> float:
        total = 0.0
        origins, models = pd.factorize(line["applied"])
        for origin, applied in enumerate(models):
            own = np.flatnonzero(origins == origin)
            part = targets.take(own)
            X = take_rows(applied.X, line["row"][own])
            total += targets.shares[own].sum() * self._function(applied.model, X, part.y, **_weights(part))
        return total


class _Replay(BaseEstimator):
    """Stands in for a fitted model, with an answer ready for each method that it has."""

    def __init__(self, classes: Array, answers: dict[str, Array]) -> None:
        self.classes = self.classes_ = classes
        self.answers = answers
        for method in answers:
            setattr(self, method, self._answering(method))

    @classmethod
    def of(cls, made_up: Floats, targets: EvaluationTargets) -> _Replay:
        if targets.is_numeric:
            return cls(targets.classes, {"predict": made_up})
        labels = targets.classes[made_up.argmax(axis=0)]
        return cls(
            targets.classes, {"predict": labels, "predict_proba": made_up.T, "decision_function": made_up.T - 0.5}
        )

    def score(self, X: Data, y: Data, sample_weight: Floats | None = None) -> float:
        usual = accuracy_score if len(self.classes) else r2_score
        return usual(y, self.answers["predict"], sample_weight=sample_weight)

    def _answering(self, method: str) -> Callable[[Data], Array]:
        def answer(X: Data) -> Array:
            is_one_margin = method == "decision_function" and len(self.classes) == 2
            return self.answers[method][:, 1] if is_one_margin else self.answers[method]

        answer.__name__ = method  # scikit-learn tells the methods apart by it
        return answer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if len(self.classes) else "regressor"
        tags.classifier_tags = ClassifierTags() if len(self.classes) else None
        return tags


def _predicted(line: Array, targets: EvaluationTargets) -> Array:
    """Turn a line of class positions into labels. No prediction counts as a wrong one."""
    if targets.is_numeric:
        return line
    return targets.classes[np.where(line < 0, (targets.labels + 1) % len(targets.classes), line)]


def _no_rows(targets: EvaluationTargets) -> Floats:
    return np.empty((len(targets), 0))


def _weights(targets: EvaluationTargets) -> dict[str, Any]:
    return {} if targets.weights is None else {"sample_weight": targets.weights}
