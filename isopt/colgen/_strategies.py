"""From the settings' names and objects to the steps and sizes of one search."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from isopt._errors import IsoptError, unknown_choice
from isopt.colgen._combine import BestColumn, GreedyUnion, IntegerUnion
from isopt.colgen._initial import Backward, ForwardBackward, Ladder, RandomColumns, RandomLikeBest
from isopt.colgen._master import MasterSolution
from isopt.colgen._pools import CutsPool, ExactPool, KBestPool, NativePool, RefiningPool, SampledPool
from isopt.colgen._ranking import FrequencyRanking, InformationRanking, RegressionRanking
from isopt.colgen._search import Search
from isopt.colgen._steps import Combination, InitialColumns, Pool, Ranking

_INITIAL: Mapping[str, Callable[[], InitialColumns]] = {
    "B0": partial(Backward, 0.0),
    "B10": partial(Backward, 0.1),
    "FB": ForwardBackward,
    "RB": RandomLikeBest,
    "RU": RandomColumns,
    "ladder": Ladder,
}
_RANKINGS = {
    "frequency": FrequencyRanking,
    "information": InformationRanking,
    "regression": RegressionRanking,
}
_POOLS = {
    "k-best": KBestPool,
    "sampled": SampledPool,
    "refining": RefiningPool,
    "cuts": CutsPool,
    "native": NativePool,
    "exact": ExactPool,
}
_COMBINATIONS = {"greedy": GreedyUnion, "integer": IntegerUnion, "best": BestColumn}

_GROWTH = 1.15  # how far G may pass the size that the master prefers
_POOL_SIZE, _SLOW_POOL_SIZE, _LEAST_POOL_SIZE = 400, 60, 40
_FULL_POOL_WORK = 60_000  # rows x attributes x classes of a column up to which the pool has its full size


class Strategies:
    def __init__(self, search: Search) -> None:
        settings = search._settings
        self.initial: InitialColumns = _step("initial_columns", settings.initial_columns, _INITIAL, "build")
        self.ranking: Ranking = _step("ranking", settings.ranking, _RANKINGS, "rank")
        self.pool: Pool = _step("pool", settings.pool, _POOLS, "draw")
        self.combination: Combination = _step("combine", settings.combine, _COMBINATIONS, "combine")
        if settings.pool == "native" and not hasattr(search._solver, "solution_pool"):
            raise IsoptError("pool='native' needs the solver 'gurobi': use that, or pool='k-best' or 'cuts'.")
        self._search = search
        self._fixed_size: int | None = None

    def column_size(self, solution: MasterSolution) -> int:
        """G. "best" and "greedy" are measured once, on the initial columns."""
        search, rule = self._search, self._search._settings.column_size
        best = search._best()
        if rule == "priced":
            # The master weighs the size curve against the price of a row, and its solution has the best size.
            preferred = solution.primal @ search.columns.sizes / max(solution.primal.sum(), 1e-9)
            size = min(math.ceil(_GROWTH * preferred), search._budget)
            return max(size, int(search.columns.sizes.min()) if best is None else len(best[0]))
        if self._fixed_size is None:
            if not isinstance(rule, str) or best is None:
                self._fixed_size = search._rules.column_cap
            else:
                self._fixed_size = len(best[0] if rule == "best" else GreedyUnion().combine(search))
        return self._fixed_size

    def pool_size(self, column_size: int) -> int:
        """K. Unless it was given, it falls where a fit costs much, so that a round's work stays bounded."""
        search = self._search
        if search._settings.pool_size is not None:
            return search._settings.pool_size
        data = search._learner.data
        share = min(_FULL_POOL_WORK / (column_size * data.X.shape[1] * len(data.classes)), 1)
        return max(int(share * (_POOL_SIZE if search._learner.is_fast else _SLOW_POOL_SIZE)), _LEAST_POOL_SIZE)


def _step(parameter: str, choice: Any, named: Mapping[str, Callable[[], Any]], method: str) -> Any:
    if isinstance(choice, str):
        if choice not in named:
            raise unknown_choice(parameter, choice, named)
        return named[choice]()
    if isinstance(choice, type) or not hasattr(choice, method):
        raise IsoptError(f"{parameter} must be one of {', '.join(named)}, or an object with a {method}() method.")
    return copy.deepcopy(choice)
