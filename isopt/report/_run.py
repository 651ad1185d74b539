"""A finished selection of any kind, with the rows and the call that it was made from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from sklearn.base import clone, is_regressor

from isopt.classifiers import LEARNERS, KNearestRegressor, costs_of
from isopt.colgen import Certificate
from isopt.core import Data, Ints, IsoptError
from isopt.data import TrainingSet, fit_weighted, looks_numeric
from isopt.pareto import Front, Point, attached, origin_of, pareto_front
from isopt.report._estimators import unfrozen
from isopt.represent import RepresentativeSelector
from isopt.scenarios import ScenarioSelector
from isopt.scoring import Learner, Metric, Wording, classifier_of, get_metric
from isopt.selection import EARLY_ENDINGS, SelectionResult, fitted_of
from isopt.validation import GuardReport

T = TypeVar("T")
_ONLY_WATCH = ("callback", "verbose")
_FOUND_BY_THE_FRONT = ("n_neighbors", "all_rows_n_neighbors")


class Change(NamedTuple, Generic[T]):
    """A pair of values: `before` is from all rows, and `after` from the kept rows."""

    before: T
    after: T


class Forgotten:
    """Stands for an object of the user's, of which a front remembers only the description."""


@dataclass(frozen=True)
class Call:
    """The call that made a selection or a front, from which it can be made again."""

    function: Callable[..., Any]  # a selector's class, or `pareto_front`
    arguments: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run:
    """What the analyses need to know of a selection, whichever selector or front made it."""

    data: TrainingSet
    test: TrainingSet | None = None
    rows: Ints
    models: Change[Any]
    metric: Metric
    learner: Any  # a name or an unfitted estimator, for all rows of a fold
    call: Call
    seconds: float = 0.0
    stop_reason: str = ""
    result: SelectionResult | None = None
    certificate: Certificate | None = None
    front: Front | None = None
    point: Point | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def is_cut_short(self) -> bool:
        return self.stop_reason in EARLY_ENDINGS

    @property
    def wording(self) -> Wording:
        """How the metric's scores are written. A metric of one class, such as F1, names that class."""
        return self.metric.adapted(self.data.classes, ()).wording

    @property
    def guard(self) -> GuardReport | None:
        return None if self.result is None else self.result.guard

    @property
    def keeps_all(self) -> bool:
        return len(self.rows) == len(self.data)

    def learner_of(self, part: TrainingSet, seed: int) -> Learner:
        return Learner(self.learner, part, seed, costs_of(self.models.after))


def run_of(
    source: Any,
    X: Data,
    y: Data,
    *,
    X_test: Data = None,
    y_test: Data = None,
    sample_weight_test: Data = None,
    point: Point | None = None,
    **per_row: Data,
) -> Run:
    """Check the arguments of `diagnose`, and gather them. `per_row` are `groups`, `row_data` and `sample_weight`."""
    if (X_test is None) != (y_test is None):
        raise IsoptError("X_test and y_test go together: pass both or neither.")
    source = getattr(source, "selector_", source)
    if isinstance(source, RepresentativeSelector | ScenarioSelector):
        raise IsoptError(f"A {type(source).__name__} checks its own weighted rows: read its summary().")
    if isinstance(source, Front):
        run = _of_front(source, point, X, y, per_row)
    elif point is not None:
        raise IsoptError("point chooses among the points of a front: leave it out for a selector.")
    elif hasattr(source, "result_"):
        run = _of_search(source, X, y, per_row)
    elif hasattr(source, "sample_indices_"):
        run = _of_other_selector(source, X, y, per_row)
    else:
        raise IsoptError(f"This {type(source).__name__} holds no selection: pass a fitted selector or a front.")
    if X_test is None:
        return run
    test = TrainingSet.of(X_test, y_test, sample_weight=sample_weight_test, numeric=run.data.is_numeric)
    _check_test_rows(run.data, test)
    return replace(run, test=test)


def _of_search(selector: Any, X: Data, y: Data, per_row: dict[str, Data]) -> Run:
    data = _as_selected_from(fitted_of(selector).data, X, y, per_row)
    result = selector.result_
    before = after = selector.estimator_
    if len(result.sample_indices) < len(data):
        before = fit_weighted(clone(after), data.X, data.y, data.weights)
    return Run(
        data=data,
        rows=result.sample_indices,
        models=Change(before, after),
        metric=get_metric(selector.metric, data.is_numeric, costs_of(after)),
        learner=selector.classifier,
        call=_selector_call(selector, random_state=result.settings["random_state"]),
        seconds=result.seconds,
        stop_reason=result.stop_reason,
        result=result,
        settings=result.settings,
    )


def _of_front(front: Front, point: Point | None, X: Data, y: Data, per_row: dict[str, Data]) -> Run:
    if point is not None and point not in front.points:
        raise IsoptError("point is not on this front: pass one of its points, such as front.at(100).")
    origin = origin_of(front)
    baseline = attached(origin.baseline)  # kNN may have another k on all rows
    data = _as_selected_from(baseline.data, X, y, per_row)
    point = point or front.knee()
    return Run(
        data=data,
        rows=point.sample_indices,
        models=Change(baseline.on_all_rows, point.estimator),
        metric=get_metric(origin.metric or "accuracy", data.is_numeric, baseline.costs),
        learner=unfrozen(baseline.base),
        call=_front_call(front),
        seconds=front.seconds,
        stop_reason=front.stop_reason,
        front=front,
        point=point,
        settings={name: getattr(front, name) for name in ("method", "metric", "score_on")} | front.settings,
    )


def _of_other_selector(selector: Any, X: Data, y: Data, per_row: dict[str, Data]) -> Run:
    certificate = getattr(selector, "certificate_", None)
    if certificate is not None and (y is None or selector.distance == "precomputed"):
        raise IsoptError(
            "Without y, or with precomputed distances, these rows have no model to judge: "
            "read certificate_.summary(), or select from attributes and a target."
        )
    choice = unfrozen(getattr(selector, "estimator_", classifier_of(selector)))
    if certificate is not None and looks_numeric(y):  # medoids may have been chosen without it
        choice = KNearestRegressor(1, distance=selector.distance)
    data = TrainingSet.of(X, y, **per_row, numeric=is_regressor(choice))
    rows = selector.sample_indices_
    _check_table(rows[-1] < len(data) and data.X.shape[1] == selector.n_features_in_, data)
    if data.weights is None and getattr(selector, "sample_weight_", None) is not None:
        raise IsoptError("This selection was made with weights: pass those of all rows as sample_weight.")
    learner = Learner(choice, data, seed=0)
    return Run(
        data=data,
        rows=rows,
        models=Change(learner.on_all_rows, learner.fit(rows)),
        metric=get_metric("accuracy", data.is_numeric),
        learner=choice,
        call=_selector_call(selector),
        seconds=certificate.seconds if certificate else 0.0,
        stop_reason=certificate.stop_reason if certificate else "",
        certificate=certificate,
        settings=selector.get_params(deep=False),
    )


def _as_selected_from(known: TrainingSet, X: Data, y: Data, per_row: dict[str, Data]) -> TrainingSet:
    """The user's table, with the weights and groups that the selection remembers."""
    data = TrainingSet.of(X, y, **per_row, numeric=known.is_numeric)
    _check_table(data.X.shape == known.X.shape and np.array_equal(data.labels, known.labels), data)
    if data.weights is not None and not np.array_equal(data.weights, np.asarray(known.weights)):
        raise IsoptError("The selection was not made with this sample_weight: leave it out, for it knows its own.")
    return replace(
        data,
        weights=known.weights,
        groups=data.groups if known.groups is None else known.groups,
        row_data=known.row_data if data.row_data.empty else data.row_data,
    )


def _check_table(fits: bool, data: TrainingSet) -> None:
    if not fits:
        n_rows, n_attributes = data.X.shape
        raise IsoptError(
            f"The selection was not made from this table of {n_rows:,} rows and {n_attributes:,} attributes: "
            "pass the X and y that it was made from, in the same order."
        )


def _check_test_rows(data: TrainingSet, test: TrainingSet) -> None:
    if test.X.shape[1] != data.X.shape[1]:
        raise IsoptError(f"X_test has {test.X.shape[1]} attributes: give it the {data.X.shape[1]} of X.")
    if not data.is_numeric and set(data.classes.tolist()).isdisjoint(test.classes.tolist()):
        raise IsoptError(
            f"No test label, such as {test.classes.tolist()[0]!r}, is a training class, such as "
            f"{data.classes.tolist()[0]!r}: give both the same spelling and type."
        )


def _selector_call(selector: Any, **overrides: Any) -> Call:
    arguments = selector.get_params(deep=False) | overrides
    return Call(type(selector), {name: value for name, value in arguments.items() if name not in _ONLY_WATCH})


def _front_call(front: Front) -> Call:
    origin = origin_of(front)
    arguments = {
        "classifier": front.classifier if front.classifier in LEARNERS else unfrozen(attached(origin.learner).base),
        "method": front.method,
        "metric": origin.metric or Forgotten(),
        "costs": origin.costs,
        "score_on": front.score_on,
    }
    for name, value in front.settings.items():
        if value is not None and name not in _FOUND_BY_THE_FRONT:
            is_description = isinstance(value, str) and value.endswith((")", ">"))
            arguments[name] = Forgotten() if is_description else value
    if "weighting" not in arguments:
        arguments.pop("weight_cutoff", None)
    return Call(pareto_front, arguments)
