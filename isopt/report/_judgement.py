"""The kept rows' model beside its rivals, all judged on the same rows.

The rivals are the simplest things to do instead of selecting: tune the learner on all of them, or grow a small tree.
"""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from isopt.classifiers import calibrate, costs_of
from isopt.data import TrainingSet, fit_weighted, folds, sample_rows, weights_argument
from isopt.report._estimators import Unwrapped, count_leaves
from isopt.report._run import Forgotten, Run
from isopt.scoring import Learner, Metric, Predictions, score_model
from isopt.study import AsNumbers, select_on_fold
from isopt.validation import (
    N_FOLDS,
    Fold,
    FoldResult,
    FoldSelection,
    GuardReport,
    HeldOut,
    Interval,
    NoEstimate,
    Verdict,
    compare,
    compare_on_folds,
    make_folds,
    measure,
    no_estimate_on_failure,
    reusable,
    score_interval,
    selections_of,
    side_effects,
    widened_if_exact,
    with_baseline,
    with_copies_grouped,
)

_LONGEST_REPEATED = 120.0  # seconds of the run itself
# A learner is tuned on the first of these whose parameters it has.
_GRIDS: tuple[dict[str, tuple[float, ...]], ...] = (
    {"confidence": (0.05, 0.25, 0.5), "min_leaf": (2, 5, 20, 50)},
    {"variance_floor": (0.001, 0.01, 0.1, 0.5), "alpha": (0.1, 1.0)},
    {"n_neighbors": (1, 3, 7, 15, 31, 63)},
    {"C": (0.01, 0.1, 1.0, 10.0, 100.0)},
    {"min_samples_leaf": (1, 5, 20, 50)},
    {"var_smoothing": (1e-9, 1e-6, 1e-3, 0.1)},
    {"alpha": (0.01, 0.1, 1.0, 10.0, 100.0)},
)
_JUDGED_ROWS = 3_000  # the most on which a setting is scored, over all folds
_FITTED_ROWS = 30_000  # the most on which it is fitted


@contextmanager
def quietly() -> Iterator[None]:
    """Work on one thread and without warnings, which would be about a fold and so would puzzle the user."""
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        yield


@dataclass(frozen=True, eq=False)
class Judgement(HeldOut):
    """A run's models on the rows that `source` names. The rivals are fitted when they are first asked for."""

    run: Run
    source: Literal["test", "guard", "cross-validation", "training"]
    unjudged_because: str = ""  # why the kept rows have no held-out predictions

    @cached_property
    def calibrated(self) -> Predictions:
        """The kept rows' predictions, with each fold's model calibrated on that fold's training rows."""
        with quietly():
            return self._predictions([calibrate(one.kept_model, one.training, one.rows) for one in self.results])

    @cached_property
    def rivals(self) -> dict[str, Predictions]:
        """The predictions of the "tuned" learner and of the "small tree", for a learner that has them."""
        with quietly():
            models = {"tuned": self._tuned_models}
            if not (self.unjudged_because or self.run.keeps_all):
                models["small tree"] = [small_tree(one.kept_model, one.training) for one in self.results]
            return {name: self._predictions(own) for name, own in models.items() if own and own[0] is not None}

    @property
    def tuned_setting(self) -> dict[str, Any]:
        """The parameters that tuning changed, as it most often changed them. It is empty if it changed nothing."""
        present = Unwrapped.of(self.run.models.before).final.get_params()
        changes: Counter[tuple[tuple[str, Any], ...]] = Counter()
        for model in self._tuned_models:
            chosen = Unwrapped.of(model).final.get_params()
            changes[tuple((name, chosen[name]) for name in grid_of(model) if chosen[name] != present[name])] += 1
        return next((dict(change) for change, _ in changes.most_common() if change), {})

    @cached_property
    def report(self) -> GuardReport | None:
        """The kept rows against all rows and against a constant. The guard's own figures stand where it has them."""
        if self.unjudged_because:
            return None
        if self.source == "guard":
            return self.run.guard
        with quietly():
            report = measure(self, self.run.metric, _rng())
            return report and with_baseline(report, self, self.run.metric, _rng())

    @cached_property
    def verdict(self) -> Verdict:
        run, report = self.run, self.report
        if report is None:
            return Verdict(metric=run.metric.name, kept_all=run.keeps_all)
        # A tuning that changed nothing is all rows again, and no further rival.
        rivals = {name: rival for name, rival in self.rivals.items() if name != "tuned" or self.tuned_setting}
        with quietly():
            compared = {name: compare(run.metric, rival, self.kept, _rng()) for name, rival in rivals.items()}
        harms = side_effects(report, run.metric.name) or side_effects(run.guard or report, run.metric.name)
        return Verdict(
            metric=run.metric.name,
            kept_all=run.keeps_all,
            change=report,
            baseline=report.baseline,
            side_effects=[] if run.keeps_all else harms,  # few test rows may miss one that the guard saw
            rivals={name: comparison for name, comparison in compared.items() if comparison},
            n_judged=len(self.positions),
        )

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each model's score and its interval, signed so that higher is better. One that was not judged has NaN."""
        models: dict[str, Predictions | None] = dict.fromkeys(["constant", "all rows", "tuned"])
        if self.results:
            models |= {"constant": self.constant, "all rows": self.all_rows} | self.rivals
        models["kept rows"] = None if self.unjudged_because else self.kept
        lines = {name: (np.nan,) * 3 if own is None else astuple(self._interval(own)) for name, own in models.items()}
        return pd.DataFrame.from_dict(lines, orient="index", columns=["score", "low", "high"])

    def _interval(self, predictions: Predictions) -> Interval:
        with quietly():
            interval = score_interval(self.run.metric, predictions, _rng())
        if not self.run.metric.wording.is_share:
            return interval
        if interval.estimate in (0, 1):
            interval = widened_if_exact(interval, len(predictions), interval.estimate)
        return Interval(*np.clip(astuple(interval), 0, 1))

    @cached_property
    def _tuned_models(self) -> list[Any]:
        if not grid_of(self.run.models.before):
            return []
        with quietly():
            return [tuned(one.all_rows_model, one.training, self.run.metric) for one in self.results]

    def _predictions(self, models: Sequence[Any]) -> Predictions:
        """Pool what each fold's model predicts for that fold's judged rows."""
        pairs = zip(models, self.results, strict=True)
        return Predictions.join([Predictions.of(model, one.judged, self.run.metric) for model, one in pairs])


def judge_on_training_rows(run: Run) -> Judgement:
    return Judgement([_returned_models_on(run.data, run)], run, "training")


def judge_held_out(run: Run) -> Judgement:
    """Judge on the test rows, or else on the guard's folds, or else on new folds in which the selection is repeated."""
    if run.test is not None:
        return Judgement([_returned_models_on(run.test, run)], run, "test")
    try:
        with quietly(), no_estimate_on_failure():
            return _on_guard_folds(run) or _on_new_folds(run)
    except NoEstimate as reason:
        return Judgement([], run, "cross-validation", str(reason))


def _returned_models_on(judged: TrainingSet, run: Run) -> FoldResult:
    with quietly():
        before, after = (Predictions.of(model, judged, run.metric) for model in run.models)
    fold = Fold(np.arange(len(run.data)), np.arange(len(judged)))
    return FoldResult(fold, run.data, judged, run.rows, run.models.before, run.models.after, before, after)


def _on_guard_folds(run: Run) -> Judgement | None:
    """Fit the guard's models again, on the rows that it remembers. If all rows were returned, each fold keeps all."""
    kept = selections_of(run.guard) if run.guard else {}
    if not kept:
        return None

    def select(fold: Fold) -> FoldSelection:
        everything = _keep_all(run, fold)
        return everything if run.keeps_all else everything._replace(rows=kept[fold])

    return Judgement(compare_on_folds(with_copies_grouped(run.data), list(kept), select, run.metric), run, "guard")


def _on_new_folds(run: Run) -> Judgement:
    """Where the selection cannot be repeated, the folds still judge the models of all rows."""
    table, folds = make_folds(run.data, reusable(run.call.arguments.get("cv")), 0, _rng())
    unjudged_because = ""
    if not run.keeps_all:
        try:
            _check_repeatable(run)
            with no_estimate_on_failure():
                results = compare_on_folds(table, folds, partial(_select_again, run), run.metric)
            return Judgement(results, run, "cross-validation")
        except NoEstimate as reason:
            unjudged_because = str(reason)
        except KeyboardInterrupt:
            unjudged_because = "the cross-validation was interrupted"
    results = compare_on_folds(table, folds, partial(_keep_all, run), run.metric)
    return Judgement(results, run, "cross-validation", unjudged_because)


def _check_repeatable(run: Run) -> None:
    if run.is_cut_short:
        raise NoEstimate("the run was cut short")
    if run.seconds > _LONGEST_REPEATED:
        raise NoEstimate("the run took too long to repeat on each fold")
    if any(isinstance(value, Forgotten) for value in run.call.arguments.values()):
        raise NoEstimate("a front does not keep the objects that it was given")


def _keep_all(run: Run, fold: Fold) -> FoldSelection:
    return FoldSelection(run.learner_of(run.data.take(fold.training), fold.seed), np.arange(len(fold.training)))


def _select_again(run: Run, fold: Fold) -> FoldSelection:
    learner = _keep_all(run, fold).learner
    training = learner.data
    if run.front is None:
        return FoldSelection(learner, select_on_fold(run.call.function(**run.call.arguments), run.data, fold, training))
    per_row = {"groups": training.groups, "row_data": training.row_data, **weights_argument(training.weights)}
    front = run.call.function(X=training.X, y=training.y, **run.call.arguments, **per_row)
    if front.stop_reason == "interrupted":  # the front took Ctrl-C for itself, and the other folds would go on
        raise KeyboardInterrupt
    point = front.knee() if run.point is run.front.knee() else front.at(len(run.rows))
    return FoldSelection(learner, point.sample_indices, point.estimator)


def grid_of(model: Any) -> dict[str, tuple[float, ...]]:
    """The values to try for each parameter. It is empty for a learner that has none of the usual ones."""
    parameters = Unwrapped.of(model).final.get_params(deep=False)
    return next((grid for grid in _GRIDS if grid.keys() <= parameters.keys()), {})


def tuned(model: Any, data: TrainingSet, metric: Metric) -> Any:
    """`model`, which was fitted on `data`, with the parameters that cross-validate best within those rows."""
    prefix = Unwrapped.of(model).prefix
    grid = {prefix + name: values for name, values in grid_of(model).items()}
    candidates = [model, *(clone(model).set_params(**parameters) for parameters in ParameterGrid(grid))]
    splits = _tuning_splits(with_copies_grouped(data))
    scores = np.array([[_score(candidate, *split, metric) for split in splits] for candidate in candidates])
    best = np.nan_to_num(scores.mean(axis=1), nan=-np.inf).argmax()
    return fit_weighted(candidates[best], data.X, data.y, data.weights) if best else model


def small_tree(model: Any, data: TrainingSet) -> Any:
    """An ordinary tree, fitted on all of `data`, with as many leaves as `model` has. None if that is no tree.

    It is scikit-learn's, which grows the best split first, behind any Pipeline steps of the model and with its costs.
    """
    if not (n_leaves := count_leaves(model)):
        return None
    unwrapped = Unwrapped.of(model)
    steps = [clone(step) for step in unwrapped.steps]
    if unwrapped.kind is not None:  # a built-in tree takes levels and missing values, which scikit-learn's does not
        steps.append(AsNumbers())
    size = {"max_leaf_nodes": n_leaves} if n_leaves > 1 else {"min_samples_split": len(data) + 1}  # it refuses 1 leaf
    ordinary = (DecisionTreeRegressor if data.is_numeric else DecisionTreeClassifier)(**size)
    with config_context(enable_metadata_routing=False):
        return Learner(make_pipeline(*steps, ordinary), data, 0, costs_of(model)).on_all_rows


def _tuning_splits(data: TrainingSet) -> list[tuple[TrainingSet, TrainingSet]]:
    """Only as many folds as hold out enough rows, with both sides sampled if they are large."""
    rng = np.random.default_rng(0)
    n_needed = -(-N_FOLDS * _JUDGED_ROWS // len(data))
    splits = []
    for fitted, judged in folds(data.labels, data.groups, N_FOLDS, rng)[:n_needed]:
        if len(fitted):
            fitted = fitted[sample_rows(data.labels[fitted], _FITTED_ROWS, rng)]
            judged = judged[sample_rows(data.labels[judged], _JUDGED_ROWS, rng)]
            splits.append((data.take(fitted), data.take(judged)))
    return splits


def _score(candidate: Any, fitted: TrainingSet, judged: TrainingSet, metric: Metric) -> float:
    try:
        return score_model(metric, fit_weighted(clone(candidate), fitted.X, fitted.y, fitted.weights), judged)
    except (ValueError, np.linalg.LinAlgError):  # such as more neighbours than rows
        return np.nan


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)
