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
from isopt.scoring._metrics.base import Metric
from isopt.scoring._metrics.wording import Wording
from isopt.scoring._responses import Applied, Response, cases
from isopt.scoring._truth import Truth

_FAILURES = (ValueError, TypeError, IndexError, AttributeError, KeyError)


class Foreign(Metric):
    """Called once for each line. Under a teacher it sees labels that are drawn from the probabilities."""

    is_compiled = False
    is_sum = False

    def __init__(self, function: Callable[..., float], wording: Wording, response: Response) -> None:
        self.wording = wording
        self.response = response
        self._function = function

    def values(self, responses: Array, truth: Truth) -> Floats:
        return self.wording.shown(self.scores(responses, truth))

    def scores(self, responses: Array, truth: Truth) -> Floats:
        """NaN where the function has no value, as a logarithmic error has none for negative predictions."""
        scores = np.full(len(responses), np.nan)
        with warnings.catch_warnings(action="ignore"):
            for position, line in enumerate(responses):
                with suppress(ValueError):
                    scores[position] = self._score(line, truth)
        return scores

    def check(self, truth: Truth) -> None:
        """Try the function on perfect predictions, on half wrong ones and on wrong ones."""
        super().check(truth)
        if truth.weights is not None and not takes_weights(self._function):
            raise IsoptError(f"The metric {self.name} takes no sample_weight: add that argument, or drop the weights.")
        perfect = truth.expected.T
        wrong = perfect + np.ptp(perfect) if truth.is_numeric else np.roll(perfect, 1, axis=0)
        mixed = np.where(np.arange(len(truth)) % 2, perfect, wrong)
        best, *others = self._try(self.responses_from(np.array([perfect, mixed, wrong], order="C"), truth), truth)
        if best < np.min(others):
            raise IsoptError(
                f"The metric {self.name} scores wrong predictions above perfect ones, so it is a loss: negate it, or "
                "pass make_scorer(function, greater_is_better=False)."
            )

    def _try(self, responses: Array, truth: Truth) -> list[float]:
        try:
            with warnings.catch_warnings(action="ignore"):
                return [float(self._score(line, truth)) for line in responses]
        except _FAILURES as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise IsoptError(
                f"The metric {self.name} fails on this target ({cause}): choose another, or give its settings with "
                "make_scorer, such as pos_label, average or response_method='predict_proba'."
            ) from error

    def _score(self, line: Array, truth: Truth) -> float:
        raise NotImplementedError


class Function(Foreign):
    """Of true and predicted labels or numbers. `sign` is -1 if it returns a loss."""

    def __init__(self, function: Callable[..., float], wording: Wording, numeric: bool, sign: int) -> None:
        super().__init__(function, wording, "numbers" if numeric else "labels")
        self._sign = sign

    def _score(self, line: Array, truth: Truth) -> float:
        return self._sign * self._function(truth.y, _predicted(line, truth), **_weights(truth))


class Scorer(Foreign):
    """One of `make_scorer`. It reads a single response, so a stand-in can replay what a kernel gave."""

    def __init__(
        self, scorer: Callable[..., float], wording: Wording, numeric: bool, offered: Collection[str] = ()
    ) -> None:
        """Of the methods that the scorer lists, it reads the first that is among those `offered` by the model."""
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

    def _score(self, line: Array, truth: Truth) -> float:
        answer = line.T if line.ndim == 2 else _predicted(line, truth)
        model = _Replay(truth.classes, {self._methods[0]: answer})
        return self._function(model, _no_rows(truth), truth.y, **_weights(truth))


class ModelScorer(Foreign):
    """Any other function of (estimator, X, y). It gets the real model; over several folds, its mean counts."""

    def __init__(self, scorer: Callable[..., float], wording: Wording) -> None:
        super().__init__(scorer, wording, "model")

    def responses_from(self, made_up: Floats, truth: Truth) -> Array:
        return np.array([cases(Applied(_Replay.of(line, truth), _no_rows(truth))) for line in made_up])

    def gap(self, truth: Truth) -> float:
        with suppress(*_FAILURES):  # it may want more of a model, or of X, than a stand-in has
            return super().gap(truth)
        return 1.0

    def _try(self, responses: Array, truth: Truth) -> list[float]:
        with suppress(IsoptError):
            return super()._try(responses, truth)
        return [np.nan] * len(responses)

    def _score(self, line: Array, truth: Truth) -> float:
        total = 0.0
        origins, models = pd.factorize(line["applied"])
        for origin, applied in enumerate(models):
            own = np.flatnonzero(origins == origin)
            part = truth.take(own)
            X = take_rows(applied.X, line["row"][own])
            total += truth.shares[own].sum() * self._function(applied.model, X, part.y, **_weights(part))
        return total


class _Replay(BaseEstimator):
    """Stands in for a fitted model, with an answer ready for each method that it has."""

    def __init__(self, classes: Array, answers: dict[str, Array]) -> None:
        self.classes = self.classes_ = classes
        self.answers = answers
        for method in answers:
            setattr(self, method, self._answering(method))

    @classmethod
    def of(cls, made_up: Floats, truth: Truth) -> _Replay:
        if truth.is_numeric:
            return cls(truth.classes, {"predict": made_up})
        labels = truth.classes[made_up.argmax(axis=0)]
        return cls(truth.classes, {"predict": labels, "predict_proba": made_up.T, "decision_function": made_up.T - 0.5})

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


def _predicted(line: Array, truth: Truth) -> Array:
    """No prediction counts as a wrong one."""
    if truth.is_numeric:
        return line
    return truth.classes[np.where(line < 0, (truth.labels + 1) % len(truth.classes), line)]


def _no_rows(truth: Truth) -> Floats:
    return np.empty((len(truth), 0))


def _weights(truth: Truth) -> dict[str, Any]:
    return {} if truth.weights is None else {"sample_weight": truth.weights}
