"""Choosing a selector's parameters from a grid."""

from __future__ import annotations

import textwrap
import uuid
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from isopt import _documents
from isopt._checks import as_seed, check_whole
from isopt._errors import InfeasibleError, IsoptError, unknown_choice
from isopt._types import Data
from isopt.colgen import ColumnGenerationSelector
from isopt.data._training import TrainingSet
from isopt.scoring._learner import Learner
from isopt.scoring._metrics import MetricChoice, get_metric, wording_of
from isopt.selection._settings import Settings, describe
from isopt.study._checkpoint import Checkpoint, Record
from isopt.study._shared_search import check_settings, forget_searches, shared_selection
from isopt.study._splitting import Split, fold_splits
from isopt.study._trials import check_selector, classifier_of, kept_rows, run_trials, seeded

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
_SHOWN = 10


def tune(
    selector: Any,
    X: Data,
    y: Data,
    *,
    grid: Grid | None = None,
    choose_by: str = "validation",
    folds: int = 3,
    groups: Data = None,
    row_data: pd.DataFrame | None = None,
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
    choose_by : "validation" for the mean held-out score over `folds`, or "training" as in the dissertation.
    groups, row_data : as in the selector's `fit`. No fold separates a group.
    checkpoint : a file that holds the finished trials, so that the same call resumes.
    n_jobs : the trials that run at once.
    random_state : seeds the folds, and the selector unless it has a seed of its own.
    """
    check_selector(selector)
    check_whole("folds", folds, 2)
    if choose_by not in _BASES:
        raise unknown_choice("choose_by", choose_by, _BASES)
    data, seed = TrainingSet.of(X, y, groups, row_data), as_seed(random_state)
    data.require_two_classes()
    selector, metric = seeded(selector, seed), getattr(selector, "metric", "accuracy")
    settings = _settings(selector, grid)
    candidates = [clone(selector).set_params(**clone(setting, safe=False)) for setting in settings]
    _check_values(candidates, settings, data)

    everything = np.arange(len(data))
    splits = fold_splits(data, folds, seed) if choose_by == "validation" else [(everything, everything)]
    saved, run = Checkpoint(checkpoint, data, ["tune", selector, settings, choose_by, len(splits), seed]), uuid.uuid4()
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
    best = candidates[scores.index[0]].fit(X, y, groups=groups, row_data=row_data)
    return Tuning(best, settings[scores.index[0]], get_metric(metric).name, choose_by, settings, scores)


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
        if name in ("guard", "callback"):
            raise IsoptError(f"Trials run without the {name}, so it cannot be tuned: take it out of the grid.")
    return settings


def _check_values(candidates: list[Any], settings: list[dict[str, Any]], data: TrainingSet) -> None:
    """Check each value of the grid once, so that a misspelt one does not wait for its turn."""
    seen: set[str] = set()
    for candidate, setting in zip(candidates, settings, strict=True):
        values = set(map(repr, setting.items()))
        if isinstance(candidate, ColumnGenerationSelector) and not values <= seen:
            seen |= values
            try:
                check_settings(data, Settings.of(candidate.get_params(deep=False)))
            except InfeasibleError:
                continue


def _trial(selector: Any, metric: MetricChoice, data: TrainingSet, split: Split, table: Hashable) -> Record:
    training, judged = map(data.take, split)
    seed = 0
    try:
        if isinstance(selector, ColumnGenerationSelector):
            settings = Settings.of(clone(selector).get_params(deep=False))
            rows, seed = shared_selection(table, training, settings), settings.random_state
        else:
            rows = kept_rows(clone(selector), training)
    except InfeasibleError:
        return dict.fromkeys(("score", "all_rows_score", "share_kept"), np.nan)
    learner = Learner(classifier_of(selector), training, seed)
    return {
        "score": get_metric(metric).of_model(learner.fit(rows), judged.X, judged.y),
        "all_rows_score": get_metric(metric).of_model(learner.on_all_rows, judged.X, judged.y),
        "share_kept": len(rows) / len(training),
    }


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
    if scores["score"].isna().all():
        raise InfeasibleError("No setting of the grid can meet the constraints: relax them, or change the grid.")
    return scores.round(12).sort_values(["score", "share_kept"], ascending=[False, True])


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """What `tune` found. Every score is on true labels."""

    selector: Any  # with the best settings, fitted on all rows
    best_params: dict[str, Any]
    metric: str
    choose_by: str
    _settings: list[dict[str, Any]]
    _scores: pd.DataFrame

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
            shown[name] = [wording_of(self.metric).score(s) if np.isfinite(s) else "infeasible" for s in shown[name]]
        shown["share_kept"] = [f"{share:.1%}" if np.isfinite(share) else "" for share in shown["share_kept"]]
        table = shown.rename(columns={"all_rows_score": "all rows", "share_kept": "kept"}).to_string(index=False)
        best = ", ".join(f"{name}={describe(value)!r}" for name, value in self.best_params.items())
        notes = [f"The run was interrupted after {len(self._scores)} of {len(self._settings)} settings."]
        notes = notes * self.interrupted + ["The best of many scores is optimistic: confirm it on held-out rows."]
        metric = self.metric.replace("_", " ")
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
        return _documents.to_json("tuning", content, path)

    def __repr__(self) -> str:
        return f"<Tuning: {len(self._scores):,} settings, the best {wording_of(self.metric).score(self.best_score)}>"
