"""`pareto_front`: from the user's arguments to a method's run, and from its points to a front."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from isopt.classifiers import KNearest, inner_model, is_built_in, uses_neighbors
from isopt.core import (
    Clock,
    Data,
    IsoptError,
    progress,
    row_count,
    termination_as_interrupt,
    unknown_choice,
)
from isopt.data import TrainingSet
from isopt.pareto._ensemble import DropEnsemble
from isopt.pareto._front import Front, random_curve
from isopt.pareto._neighbor_count import k_by_leave_one_out, k_for_small_subsets
from isopt.pareto._nsga2 import Evolution
from isopt.pareto._point import Point
from isopt.pareto._stored import Origin
from isopt.pareto._sweep import Sweep
from isopt.pareto._task import Task
from isopt.scoring import Learner, MetricChoice, classifier_name, is_numeric, make_classifier
from isopt.selection import Settings, describe, make_objective

FrontMethod = Sweep | Evolution | DropEnsemble
METHODS: dict[str, type[FrontMethod]] = {"column-generation": Sweep, "nsga2": Evolution, "drop-ensemble": DropEnsemble}


def pareto_front(
    classifier: Any,
    X: Data,
    y: Data,
    *,
    method: str = "column-generation",
    metric: MetricChoice = "accuracy",
    costs: Any = None,
    score_on: str | None = None,
    teacher: Any = None,
    groups: Data = None,
    row_data: pd.DataFrame | None = None,
    sample_weight: Data = None,
    max_size: int | float | None = None,
    max_reference_rows: int | None = None,
    time_limit: float | None = None,
    solver: Any = "highs",
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool | int = False,
    **options: Any,
) -> Front:
    """The best selections found at every size, from a few rows up to `max_size`.

    Parameters not listed here are as in `ColumnGenerationSelector`. The time limit and Ctrl-C end the search
    and give the front so far.

    Parameters
    ----------
    classifier
        A name or a scikit-learn classifier. With the name "knn", k is chosen from 1 to 7.
    method
        "column-generation", "nsga2" or "drop-ensemble".
    score_on
        By default "teacher" for column generation; otherwise "leave-one-out" for kNN, and "training".
    max_size
        The largest selection to look for, as a count or a fraction. By default there is no bound.
    **options
        The method's own, and no others.
        Column generation: `max_rounds` (2) for each budget, `pool_size`, `min_per_class` (0), `master`,
        `price_out` and `soundness`.
        NSGA-II: `population_size` (96), `generations` (200), and for kNN `weighting` (None, "keep" or
        "to-ones") with `weight_cutoff` (0.01).
        The ensemble: `n_members` (10), and each member's `row_share` (0.8) and `attribute_share` (1.0).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import pareto_front
    >>> X, y = load_iris(return_X_y=True)
    >>> front = pareto_front("knn", X, y, max_size=12, random_state=0)
    >>> front.knee().estimator.predict(X[:1])
    array([0])
    """
    search = _method(method, options, solver)
    if score_on is None:
        score_on = "teacher" if teacher is not None or isinstance(search, Sweep) else _published_basis(classifier)
    scoring = {"classifier": classifier, "metric": metric, "costs": costs, "score_on": score_on, "teacher": teacher}
    limits = {"max_reference_rows": max_reference_rows, "time_limit": time_limit, "n_jobs": n_jobs}
    own = {"soundness": options.get("soundness"), "min_per_class": options.get("min_per_class") or None}
    preset = "guided" if isinstance(search, Sweep) else "bennette"  # the published methods score by the metric alone
    settings = Settings.of(scoring | limits | own | {"preset": preset, "random_state": random_state})
    data = TrainingSet.of(X, y, groups, row_data, sample_weight, numeric=is_numeric(classifier))
    if data.is_numeric and isinstance(search, DropEnsemble):
        raise IsoptError("The DROP5 ensemble has no meaning for a numeric target: use another method, or a classifier.")
    seed = settings.random_state
    largest = row_count(max_size, len(data))
    clock = Clock(time_limit)
    rng = np.random.default_rng(seed)

    with threadpool_limits(1), termination_as_interrupt(), progress(verbose) as report:
        objective = make_objective(data, settings, clock, rng)
        learner = baseline = objective.learner
        judge = objective.metric
        points: list[Point] = []
        with clock.stoppable():
            report("Fitting the teacher" if score_on == "teacher" else "Preparing the rows", 0, 1)
            _ = objective.reference
            if isinstance(classifier, str) and classifier == "knn":
                learner = baseline = Learner(KNearest(k_by_leave_one_out(data, judge, rng)), data, seed, costs)
                if isinstance(search, Sweep):
                    learner = Learner(KNearest(k_for_small_subsets(objective, rng)), data, seed, costs)
            task = Task(objective.for_learner(learner), largest, seed, clock, n_jobs, solver, report)
            on_all_rows = task.objective if baseline is learner else objective.for_learner(baseline)
            all_rows_score = on_all_rows.plain_score_rows(np.arange(len(data)))
            points, stop_reason = search.run(task)
        if not points:
            if clock.reason == "interrupted":
                raise KeyboardInterrupt
            raise IsoptError("The run ended before it found any selection: give it more time.")
        random_scores = random_curve(points, len(data), seed, task.objective.plain_scores)

    recorded = {"teacher": teacher, "max_size": max_size, "max_reference_rows": max_reference_rows}
    recorded |= {"time_limit": time_limit, "random_state": seed, **vars(search)}
    if isinstance(search, Sweep):
        recorded |= {"solver": solver, "soundness": settings.soundness}
    if uses_neighbors(learner.base):
        recorded["n_neighbors"] = learner.base.n_neighbors
        recorded["all_rows_n_neighbors"] = baseline.base.n_neighbors
    return Front(
        points=tuple(replace(point, _learner=learner, _metric=judge.name) for point in points),
        method=method,
        classifier=classifier_name(classifier),
        metric=judge.name,
        score_on=score_on,
        n_rows=len(data),
        all_rows_score=all_rows_score,
        random_scores=random_scores,
        settings={name: describe(value) for name, value in recorded.items()},
        stop_reason=stop_reason,
        seconds=clock.elapsed,
        _origin=Origin.of(learner, baseline, metric),
    )


def _method(method: str, options: dict[str, Any], solver: Any) -> FrontMethod:
    if not isinstance(method, str) or method not in METHODS:
        raise unknown_choice("method", method, METHODS)
    owners = {field.name: name for name, kind in METHODS.items() for field in fields(kind)}
    owners["solver"] = "column-generation"
    given = {name: value for name, value in options.items() if value is not None}
    for name in [*options, *["solver"] * (solver != "highs")]:
        if name not in owners:
            raise unknown_choice("option", name, (option for option in owners if owners[option] == method))
        if owners[name] != method and (name in given or name == "solver"):
            raise IsoptError(f"The method {method!r} has no use for {name}: leave it out, or use {owners[name]!r}.")
    if "weight_cutoff" in given and "weighting" not in given:
        raise IsoptError("weight_cutoff has no use without weighting: leave it out, or set weighting='keep'.")
    return METHODS[method](**given)


def _published_basis(classifier: Any) -> str:
    """What NSGA-II and the DROP5 ensemble score on in their paper. Only the built-in kNN can leave a row out."""
    base = inner_model(make_classifier(classifier, seed=0))
    return "leave-one-out" if is_built_in(base) and uses_neighbors(base) else "training"
