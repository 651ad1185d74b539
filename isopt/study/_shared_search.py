"""Searches of one table under many settings, which share their teacher, scores and initial columns.

Sharing changes the time and never the rows: each search ends as the selector's own would, without its guard.
"""

from __future__ import annotations

import copy
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from isopt._clock import Clock
from isopt._types import Ints
from isopt.colgen._driver import ColumnGeneration
from isopt.colgen._search import Search
from isopt.colgen._settings import Settings
from isopt.colgen._steps import InitialColumns
from isopt.colgen._strategies import Strategies
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.scoring._reference import Reference
from isopt.study._checkpoint import fingerprint

_SCORE_SETTINGS = ("classifier", "metric", "score_on", "teacher", "max_reference_rows", "random_state")
_INITIAL_SETTINGS = ("initial_columns", "n_initial", "max_size", "min_per_class", "price_out")
_MAX_SCORES = 500_000  # carried from one search to the next


def shared_selection(table: Hashable, data: TrainingSet, settings: Settings) -> Ints:
    """The rows that these settings select. `table` names `data` among all that this process has searched."""
    store, clock = _store(table, _key(settings, _SCORE_SETTINGS)), Clock(settings.time_limit)
    search = Search(data, settings, clock, store.reference)
    store.reference = search._reference
    if len(store.scores) > _MAX_SCORES:
        store.scores = {}
    search._scorer._known = store.scores

    key = _key(settings, _INITIAL_SETTINGS), search._master.has_budget, search._rules.column_cap
    initial = _BuiltOnce(Strategies(search).initial, store.starts, key)
    search._settings = replace(settings, initial_columns=initial)
    run = ColumnGeneration(search)
    with clock.stoppable():
        for _ in run:
            pass
    if clock.reason == "interrupted":
        raise KeyboardInterrupt
    return run.selection()


def check_settings(data: TrainingSet, settings: Settings) -> None:
    """Raise what a search would raise about its settings, without fitting a teacher or scoring a column."""
    Strategies(Search(data, settings, Clock(), Reference(data.X, data.labels)))


def forget_searches() -> None:
    _store.cache_clear()


@dataclass
class _Store:
    reference: Reference | None = None
    scores: dict[int, float] = field(default_factory=dict)
    starts: dict[Hashable, Any] = field(default_factory=dict)


@lru_cache(maxsize=10)
def _store(table: Hashable, scoring: str) -> _Store:
    """Each worker process keeps its own, from one trial to the next."""
    return _Store()


def _key(settings: Settings, names: tuple[str, ...]) -> str:
    return fingerprint([getattr(settings, name) for name in names])


@dataclass
class _BuiltOnce:
    """Initial columns that leave a later search just as building them left the first."""

    method: InitialColumns
    starts: dict[Hashable, Any]
    key: Hashable

    def build(self, search: Search) -> Columns:
        if self.key in self.starts:
            columns, search.rng.bit_generator.state, archive = self.starts[self.key]
            search._archive = copy.deepcopy(archive)
            return columns
        columns = self.method.build(search)
        if search._clock.reason is None:
            self.starts[self.key] = columns, search.rng.bit_generator.state, copy.deepcopy(search._archive)
        return columns

    def __deepcopy__(self, memo: dict[int, Any]) -> _BuiltOnce:
        return self
