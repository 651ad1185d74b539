"""Searches of one table under many settings, which share their teacher, scores and initial columns.

Sharing changes the time and never the rows: each search ends as the selector's own would, without its guard.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from isopt.core import Clock, Ints
from isopt.data import Columns, TrainingSet
from isopt.scoring import Objective
from isopt.selection import Settings, make_objective, plan_search, run_search
from isopt.study._trials import fingerprint
from isopt.subsets import InitialColumns, Search

_MAX_SCORES = 500_000  # carried from one search to the next


def shared_selection(table: Hashable, data: TrainingSet, settings: Settings) -> Ints:
    """The rows that these settings select. `table` names `data` among all that this process has searched."""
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
