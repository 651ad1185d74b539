"""Searches of one table under many settings, which share their teacher, scores and initial columns.

Sharing changes the time and never the rows: each search ends as the selector's own would, without its guard.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from sklearn.base import clone

from isopt.core import Clock, Ints
from isopt.data import Columns, TrainingSet
from isopt.scoring import Objective
from isopt.selection import (
    ColumnGeneration,
    ColumnGenerationSelector,
    Settings,
    make_method,
    make_objective,
    make_problem,
    search_rng,
)
from isopt.study._checkpoint import fingerprint
from isopt.subsets import InitialColumns, Search
from isopt.validation import splits_of

_MAX_SCORES = 500_000  # carried from one search to the next


def shared_selection(table: Hashable, data: TrainingSet, settings: Settings) -> Ints:
    """The rows that these settings select. `table` names `data` among all that this process has searched."""
    clock = Clock(settings.time_limit)
    shared = _shared(table, fingerprint(settings.shaping("scores")))
    if shared.objective is None:
        shared.objective = make_objective(data, settings)
    if shared.objective.n_scored > _MAX_SCORES:
        shared.objective.forget_scores()

    problem = make_problem(shared.objective, settings, clock)
    method = make_method(problem, settings)
    master = problem.master
    limits = (master.has_budget, master.budget, master.fee, problem.feasibility.column_cap)
    start = (fingerprint(settings.shaping("start")), limits)
    method = replace(method, initial=_BuiltOnce(method.initial, shared.starts, start))
    run = ColumnGeneration(problem, method, clock, search_rng(settings))
    with clock.stoppable():
        for _ in run:
            pass
    if clock.reason == "interrupted":
        raise KeyboardInterrupt
    return run.selection()


def check_settings(selector: Any, data: TrainingSet) -> None:
    """Raise what the selector's search would raise about its settings, without fitting a teacher."""
    if not isinstance(selector, ColumnGenerationSelector):
        return
    settings = Settings.of(clone(selector).get_params(deep=False)).for_table(data)
    if settings.cv is not None:
        splits_of(settings.cv, data, settings.random_state)
    untaught = replace(settings, score_on="training", teacher=None) if settings.score_on == "teacher" else settings
    make_method(make_problem(make_objective(data, untaught), untaught, Clock()), untaught)


def forget_searches() -> None:
    _shared.cache_clear()


@dataclass
class _Shared:
    objective: Objective | None = None
    starts: dict[Hashable, Any] = field(default_factory=dict)


@lru_cache(maxsize=10)
def _shared(table: Hashable, scoring: str) -> _Shared:
    """Each worker process keeps its own, from one trial to the next."""
    return _Shared()


@dataclass
class _BuiltOnce:
    """Initial columns that leave a later search just as building them left the first."""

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
