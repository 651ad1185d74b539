"""Choosing a selector's parameters from a grid."""

from __future__ import annotations

import uuid
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from isopt.core import Data, InfeasibleError, IsoptError, as_seed, check_whole, unknown_choice
from isopt.data import TrainingSet, check_costs, check_selector, weights_argument
from isopt.scoring import Learner, Metric, classifier_of, is_numeric, metric_for, score_model
from isopt.selection import ColumnGenerationSelector, Settings
from isopt.study._checkpoint import Checkpoint, Record
from isopt.study._shared_search import check_settings, forget_searches, shared_selection
from isopt.study._splitting import design_of, fold_splits, given_splits
from isopt.study._trials import failure_on, for_part, kept_rows, run_trials, seeded
from isopt.study._tuning import Tuning
from isopt.validation import Split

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
_FOLDS = 3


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
    selector : any isopt selector. It supplies the metric, and the parameters that the grid leaves out.
    grid : each parameter's values, or a list of such dicts. By default the dissertation's 360 settings.
    choose_by : "validation" for the mean held-out score over the folds, or "training" as in the dissertation.
    folds, cv : a number of folds, or a scikit-learn splitter or list of splits. By default the selector's, or three.
    groups, row_data, sample_weight : as in the selector's `fit`. The weights count in the scores too.
    checkpoint : a file that holds the finished trials, so that the same call resumes.
    n_jobs : the trials that run at once.
    random_state : seeds the folds, and the selector unless it has a seed of its own.
    """
    check_selector(selector)
    check_whole("folds", folds, 2)
    if choose_by not in _BASES:
        raise unknown_choice("choose_by", choose_by, _BASES)
    if cv is not None and choose_by == "training":
        raise IsoptError("choose_by='training' has no use for cv: leave one of the two out.")
    cv = design_of(selector, cv, folds is not None, "folds")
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
        splits = fold_splits(data, folds or _FOLDS, seed) if cv is None else given_splits(data, cv, seed)
    saved = Checkpoint(checkpoint, data, ["tune", selector, settings, splits, seed])
    run = uuid.uuid4()
    trials = {
        f"{number}/{fold}": partial(_trial, candidate, metric, data, split, (run, fold))
        for number, candidate in enumerate(candidates)
        for fold, split in enumerate(splits)
    }
    try:
        run_trials(trials, saved, f"Trying {len(settings):,} settings", n_jobs, verbose)
    finally:
        forget_searches()

    scores = _ranked(saved, len(settings), len(splits))
    best = candidates[scores.index[0]].fit(X, y, groups=groups, row_data=row_data, **weights_argument(sample_weight))
    return Tuning(best, settings[scores.index[0]], metric.name, choose_by, settings, scores)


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


def _trial(selector: Any, metric: Metric, data: TrainingSet, split: Split, table: Hashable) -> Record:
    training, judged = map(data.take, split)
    seed = 0
    try:
        with failure_on(training, data):
            selector = for_part(selector, data, split[0], training)
            if isinstance(selector, ColumnGenerationSelector):
                settings = Settings.of(selector.get_params(deep=False))
                seed = settings.random_state
                rows = shared_selection(table, training, settings)
            else:
                rows = kept_rows(selector, training)
            learner = _learner(selector, training, data, seed)
            return {
                "score": score_model(metric, learner.fit(rows), judged),
                "all_rows_score": score_model(metric, learner.on_all_rows, judged),
                "share_kept": len(rows) / len(training),
            }
    except InfeasibleError:
        return dict.fromkeys(("score", "all_rows_score", "share_kept"), np.nan)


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
