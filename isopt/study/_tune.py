"""Choosing a selector's parameters from a grid."""

from __future__ import annotations

import textwrap
import uuid
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from isopt.core import Clock, Data, InfeasibleError, Ints, IsoptError, as_seed, check_whole, unknown_choice
from isopt.data import Columns, TrainingSet, check_costs, weights_argument
from isopt.scoring import Learner, Metric, Objective, Wording, classifier_of, is_numeric, metric_for
from isopt.selection import ColumnGenerationSelector, Settings, describe, make_objective, plan_search, run_search
from isopt.storage import to_json
from isopt.study._trials import (
    Checkpoint,
    Record,
    check_settings,
    check_unweighted_selector,
    failure_on,
    fingerprint,
    outer_cv,
    run_trials,
    seeded,
    select_on_fold,
    settings_of,
)
from isopt.subsets import InitialColumns, Search
from isopt.validation import (
    N_FOLDS,
    Fold,
    FoldSelection,
    Split,
    compare_on_folds,
    fold_splits,
    given_splits,
    warn_of_separated_copies,
)

Grid = Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]

# Bennette (2014), Table 3
DISSERTATION_GRID: Grid = {
    "master": ["packing", "best-column"],
    "initial_columns": ["B0", "B10", "FB", "RB", "RU"],
    "ranking": ["information", "frequency"],
    "rank_coverage": [0.1, 0.25, 0.5],
    "column_size": ["best", "greedy"],
    "pool_size": [500, 2_500, 10_000],
    "combine": ["greedy"],
    "restarts": [3],
}
_BASES = ("validation", "training")
_SHOWN = 10  # settings in a summary
_MAX_SCORES = 500_000  # carried from one search to the next


def tune(
    selector: Any,
    X: Data,
    y: Data,
    *,
    grid: Grid | None = None,
    choose_by: str = "validation",
    folds: int | None = None,
    cv: Any = None,
    groups: Data = None,
    row_data: pd.DataFrame | None = None,
    sample_weight: Data = None,
    checkpoint: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool | int = False,
) -> Tuning:
    """Try every setting of a grid, and refit the best on all rows. Ctrl-C chooses among the finished settings.

    Parameters
    ----------
    selector
        A selector, as for `evaluate`. It supplies the metric, and the parameters that the grid leaves out.
    grid
        Each parameter's values, or a list of such dicts. By default it is the dissertation's 360 settings.
    choose_by
        "validation" for the mean held-out score over the folds, or "training" as in the dissertation.
    folds, cv
        A number of folds, or a scikit-learn splitter or list of splits. By default the selector's, or three folds.
    groups, row_data, sample_weight
        As in the selector's `fit`. The weights count in the scores too.
    checkpoint
        A file that holds the finished trials, so that the same call resumes.
    n_jobs
        How many trials run at once.
    random_state
        The seed of the folds, and of the selector unless it has one of its own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import ColumnGenerationSelector, tune
    >>> selector = ColumnGenerationSelector("knn", guard=False, min_per_class=0)
    >>> tune(selector, *load_iris(return_X_y=True), grid={"max_size": [2, 12]}, folds=2).best_params
    {'max_size': 12}
    """
    check_unweighted_selector(selector)
    check_whole("folds", folds, 2)
    if choose_by not in _BASES:
        raise unknown_choice("choose_by", choose_by, _BASES)
    if cv is not None and choose_by == "training":
        raise IsoptError("choose_by='training' has no use for cv: leave one of the two out.")
    cv = outer_cv(selector, cv, folds is not None, "folds")
    seed = as_seed(random_state)
    selector = seeded(selector, seed)
    data = TrainingSet.of(X, y, groups, row_data, sample_weight, numeric=is_numeric(classifier_of(selector)))
    data.require_two_classes()
    metric = metric_for(getattr(selector, "metric", "accuracy"), _learner(selector, data, data, seed))
    settings = _settings(selector, grid)
    candidates = [clone(selector).set_params(**clone(setting, safe=False)) for setting in settings]
    _check_values(candidates, settings, data)

    if choose_by == "training":
        splits: list[Split] = [(np.arange(len(data)), np.arange(len(data)))]
    else:
        splits = fold_splits(data, folds or N_FOLDS, seed) if cv is None else given_splits(data, cv, seed)
        warn_of_separated_copies(data, splits)
    saved = Checkpoint(checkpoint, data, ["tune", selector, settings, splits, seed])
    run = uuid.uuid4()
    trials = {
        f"{number}/{fold}": partial(_trial, candidate, metric, data, Fold(*split), (run, fold))
        for number, candidate in enumerate(candidates)
        for fold, split in enumerate(splits)
    }
    try:
        run_trials(trials, saved, f"Trying {len(settings):,} settings", n_jobs, verbose)
    finally:
        _shared.cache_clear()

    scores = _ranked(saved, len(settings), len(splits))
    best = candidates[scores.index[0]].fit(X, y, groups=groups, row_data=row_data, **weights_argument(sample_weight))
    return Tuning(best, settings[scores.index[0]], metric.name, choose_by, settings, scores, metric.wording)


def _settings(selector: Any, grid: Grid | None) -> list[dict[str, Any]]:
    if grid is None and not isinstance(selector, ColumnGenerationSelector):
        raise IsoptError("The default grid is for column generation: pass a grid such as {'n_neighbors': [1, 3, 5]}.")
    try:
        settings = list(ParameterGrid(DISSERTATION_GRID if grid is None else grid))
    except (TypeError, ValueError):
        settings = []
    if not settings:
        raise IsoptError("The grid must give a list of values for each parameter, as in {'pool_size': [100, 500]}.")
    known = selector.get_params()
    for name in sorted({name for setting in settings for name in setting}):
        if name not in known:
            raise unknown_choice("parameter", name, known)
        if name in ("guard", "cv", "callback"):
            raise IsoptError(f"Trials run without the {name}, so it cannot be tuned: take it out of the grid.")
    return settings


def _check_values(candidates: list[Any], settings: list[dict[str, Any]], data: TrainingSet) -> None:
    """Check each value of the grid once, so that a misspelt one does not wait for its turn."""
    seen: set[str] = set()
    for candidate, setting in zip(candidates, settings, strict=True):
        values = set(map(repr, setting.items()))
        if not values <= seen:
            seen |= values
            with suppress(InfeasibleError):
                check_settings(candidate, data)


def _learner(selector: Any, part: TrainingSet, data: TrainingSet, seed: int) -> Learner:
    return Learner(classifier_of(selector), part, seed, check_costs(getattr(selector, "costs", None), data.classes))


def _trial(selector: Any, metric: Metric, data: TrainingSet, fold: Fold, table: Hashable) -> Record:
    """The scores of one setting on one fold. They are NaN if the setting cannot meet the constraints there."""

    def select(fold: Fold) -> FoldSelection:
        training = data.take(fold.training)
        if not isinstance(selector, ColumnGenerationSelector):
            rows = select_on_fold(selector, data, fold, training)
            return FoldSelection(_learner(selector, training, data, seed=0), rows)
        settings = settings_of(selector, data)
        rows = _shared_selection(table, training, replace(settings, **settings.limits_on_fold(data, training)))
        return FoldSelection(_learner(selector, training, data, settings.random_state), rows)

    try:
        with failure_on(fold, data):
            [result] = compare_on_folds(data, [fold], select, metric)
            return {
                "score": result.kept.score(metric),
                "all_rows_score": result.all_rows.score(metric),
                "share_kept": len(result.rows) / len(fold.training),
            }
    except InfeasibleError:
        return dict.fromkeys(("score", "all_rows_score", "share_kept"), np.nan)


def _shared_selection(table: Hashable, data: TrainingSet, settings: Settings) -> Ints:
    """The rows that the selector would keep under these settings, without its guard.

    Searches of one table share their teacher, scores and initial columns, which changes the time and never the rows.
    `table` names `data` among all the tables that this process has searched.
    """
    clock = Clock(settings.time_limit)
    shared = _shared(table, fingerprint(settings.shaping("scores")))
    if shared.objective is None:
        shared.objective = make_objective(data, settings)
    if shared.objective.n_scored > _MAX_SCORES:
        shared.objective.forget_scores()

    plan = plan_search(shared.objective, settings, clock)
    master = plan.problem.master
    limits = (master.has_budget, master.budget, master.fee, plan.problem.feasibility.column_cap)
    start = (fingerprint(settings.shaping("start")), limits)
    run = run_search(replace(plan, initial=_BuiltOnce(plan.initial, shared.starts, start)))
    if clock.reason == "interrupted":
        raise KeyboardInterrupt
    return run.selection()


@dataclass
class _Shared:
    """What the searches of one table have in common, if they score columns alike."""

    objective: Objective | None = None
    starts: dict[Hashable, Any] = field(default_factory=dict)


@lru_cache(maxsize=10)
def _shared(table: Hashable, scoring: str) -> _Shared:
    """Each worker process keeps its own, from one trial to the next."""
    return _Shared()


@dataclass
class _BuiltOnce:
    """Builds initial columns once. A later search gets them, with the random state that building them left."""

    method: InitialColumns
    starts: dict[Hashable, Any]
    key: Hashable

    def build(self, search: Search) -> Columns:
        if self.key in self.starts:
            columns, rng_state, seen = self.starts[self.key]
            search.rng.bit_generator.state = rng_state
            search.remember(seen)
            return columns
        columns = self.method.build(search)
        if search.clock.reason is None:
            seen, _ = search.best_of_each_size()
            self.starts[self.key] = columns, search.rng.bit_generator.state, seen
        return columns


def _ranked(saved: Checkpoint, n_settings: int, n_folds: int) -> pd.DataFrame:
    """The means of each finished setting, by its position in the grid: best first, and the smallest of equals."""
    means = {}
    for number in range(n_settings):
        records = [saved.records.get(f"{number}/{fold}") for fold in range(n_folds)]
        if all(records):
            means[number] = pd.DataFrame(records).mean(skipna=False)
    if not means:
        raise KeyboardInterrupt
    scores = pd.DataFrame.from_dict(means, orient="index")
    if scores["share_kept"].isna().all():
        raise InfeasibleError("No setting meets the constraints on every fold: relax them, or change the grid.")
    if scores["score"].isna().all():
        raise IsoptError("The metric has no value on a fold's held-out rows: use fewer folds, or another metric.")
    return scores.round(12).sort_values(["score", "share_kept"], ascending=[False, True])


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """What `tune` found. Every score is on true labels, and signed so that higher is better."""

    selector: Any  # with the best settings, fitted on all rows
    best_params: dict[str, Any]
    metric: str
    choose_by: str
    _settings: list[dict[str, Any]]
    _scores: pd.DataFrame
    _wording: Wording

    @property
    def best_score(self) -> float:
        """The best of many scores, and so an optimistic one."""
        return float(self._scores["score"].iloc[0])

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C left some settings untried."""
        return len(self._scores) < len(self._settings)

    def to_frame(self) -> pd.DataFrame:
        """A line for each setting, best first. One that cannot meet the constraints scores NaN."""
        values = [{name: describe(value) for name, value in setting.items()} for setting in self._settings]
        frame = pd.DataFrame(values, dtype=object).loc[self._scores.index].join(self._scores)
        return frame.reset_index(drop=True)

    def summary(self) -> str:
        """The leading settings, and the best one."""
        shown = self.to_frame().head(_SHOWN)
        for name in ("score", "all_rows_score"):
            shown[name] = [self._wording.score(s) if np.isfinite(s) else "infeasible" for s in shown[name]]
        shown["share_kept"] = [f"{share:.1%}" if np.isfinite(share) else "" for share in shown["share_kept"]]
        table = shown.rename(columns={"all_rows_score": "all rows", "share_kept": "kept"}).to_string(index=False)
        best = ", ".join(f"{name}={describe(value)!r}" for name, value in self.best_params.items())
        notes = [f"The run was interrupted after {len(self._scores)} of {len(self._settings)} settings."]
        notes = notes * self.interrupted + ["The best of many scores is optimistic: confirm it on held-out rows."]
        metric = self._wording.words
        heading = f"The best {len(shown)} of {len(self._scores):,} settings, by {self.choose_by} {metric}"
        return "\n".join([heading, "", table, "", f"Best: {best}", textwrap.fill(" ".join(notes), 100)])

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """Every setting's scores and the best one's rows as versioned JSON, also written to `path`, if given."""
        content = {
            "metric": self.metric,
            "choose_by": self.choose_by,
            "interrupted": self.interrupted,
            "best_params": {name: describe(value) for name, value in self.best_params.items()},
            "best_score": self.best_score,
            "sample_indices": self.selector.sample_indices_,
            "settings": self.to_frame().to_dict("records"),
        }
        return to_json("tuning", content, path)

    def __repr__(self) -> str:
        return f"<Tuning: {len(self._scores):,} settings, the best {self._wording.score(self.best_score)}>"
