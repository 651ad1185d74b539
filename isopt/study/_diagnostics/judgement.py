"""The kept rows' model beside its simplest rivals, all judged on the same rows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from isopt.classifiers import calibrate
from isopt.core import Ints
from isopt.scoring import Predictions
from isopt.study._diagnostics import trials
from isopt.study._diagnostics.parts import Parts
from isopt.study._diagnostics.run import Run
from isopt.study._diagnostics.trials import Trial, Unjudged
from isopt.study._diagnostics.tuned import grid_of, tuned
from isopt.validation import GuardReport, Interval, change_interval, compare, measure, not_exact, score_interval

Source = Literal["test", "guard", "cross-validation", "training"]


@contextmanager
def quietly() -> Iterator[None]:
    """For work on parts of the table, whose warnings would puzzle."""
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        yield


class Judgement:
    """Each model's predictions are made when first asked for, and pooled over the trials."""

    def __init__(self, run: Run, source: Source, found: list[Trial], unjudged_because: str = "") -> None:
        self.run = run
        self.source = source
        self.trials = found
        self.unjudged_because = unjudged_because  # why the kept rows have no held-out predictions

    @classmethod
    def held_out(cls, run: Run) -> Judgement:
        if run.test is not None:
            return cls(run, "test", [trials.on_whole(run, run.test)])
        try:
            with quietly():
                if trials.guard_folds(run):
                    return cls(run, "guard", trials.of_guard(run))
                return cls(run, "cross-validation", *trials.cross_validated(run))
        except Unjudged as reason:
            return cls(run, "cross-validation", [], str(reason))

    @classmethod
    def on_training_rows(cls, run: Run) -> Judgement:
        return cls(run, "training", [trials.on_whole(run, run.data)])

    @property
    def positions(self) -> Ints:
        """Of the judged rows, among the test rows if there are any, and else among the training rows."""
        return np.concatenate([trial.positions for trial in self.trials])

    @cached_property
    def all_rows(self) -> Predictions:
        return self._predictions(lambda trial: trial.on_all_rows)

    @cached_property
    def kept(self) -> Predictions:
        return self._predictions(lambda trial: trial.on_kept_rows)

    @cached_property
    def calibrated(self) -> Predictions:
        """Each trial's model is corrected on that trial's training rows."""
        return self._predictions(lambda trial: calibrate(trial.on_kept_rows, trial.training, trial.rows))

    @cached_property
    def constant(self) -> Predictions:
        ends = np.cumsum([len(trial.judged) for trial in self.trials])
        parts = np.split(np.arange(ends[-1]), ends[:-1])
        pairs = zip(parts, self.trials, strict=True)
        return Predictions.join([self.all_rows.take(part).baseline(trial.training) for part, trial in pairs])

    @cached_property
    def tuned(self) -> Predictions | None:
        if not grid_of(self.run.models.before):
            return None
        return self._predictions(lambda trial: self._tuned_models[id(trial)])

    @property
    def tuned_parameters(self) -> dict[str, list[Any]]:
        """The values that the trials chose."""
        chosen = [Parts.of(model).final.get_params() for model in self._tuned_models.values()]
        return {name: list(dict.fromkeys(one[name] for one in chosen)) for name in grid_of(self.run.models.before)}

    @cached_property
    def report(self) -> GuardReport:
        """The kept rows against all rows and against a constant. The guard's own figures stand where it has them."""
        result = self.run.result
        if self.source == "guard" and result and result.guard:
            return result.guard
        metric = self.run.metric
        with quietly():
            report = measure(metric, self.all_rows, self.kept, len(self.trials), 0.0, _rng())
            return replace(report, baseline=compare(metric, self.constant, self.kept, _rng()))

    @cached_property
    def gain_from_tuning(self) -> Interval | None:
        """Of the tuned model over the kept rows' model."""
        if self.tuned is None:
            return None
        with quietly():
            return change_interval(self.run.metric, self.kept, self.tuned, _rng())

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Signed, so that higher is better. A model that could not be judged has NaN."""
        lines = dict.fromkeys(["constant", "all rows", "tuned", "kept rows"], (np.nan,) * 3)
        if self.trials:
            kept = None if self.unjudged_because else self.kept
            for name, predictions in zip(lines, [self.constant, self.all_rows, self.tuned, kept], strict=True):
                if predictions is not None:
                    lines[name] = astuple(self._interval(predictions))
        return pd.DataFrame.from_dict(lines, orient="index", columns=["score", "low", "high"])

    def _interval(self, predictions: Predictions) -> Interval:
        with quietly():
            interval = score_interval(self.run.metric, predictions, _rng())
        if not self.run.metric.wording.is_share:
            return interval
        if interval.estimate in (0, 1):
            interval = not_exact(interval, len(predictions), interval.estimate)
        return Interval(*np.clip(astuple(interval), 0, 1))

    @cached_property
    def _tuned_models(self) -> dict[int, Any]:
        with quietly():
            return {id(trial): tuned(trial.on_all_rows, trial.training, self.run.metric) for trial in self.trials}

    def _predictions(self, model_of: Callable[[Trial], Any]) -> Predictions:
        with quietly():
            parts = [Predictions.of(model_of(trial), trial.judged, self.run.metric) for trial in self.trials]
        return Predictions.join(parts)


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)
