"""The front by column generation: the budget master, swept over one shared set of columns."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from isopt._checks import check_whole
from isopt._clock import Clock
from isopt.colgen import ColumnGeneration, Search
from isopt.colgen._exchange import ExchangePool, trust
from isopt.colgen._settings import Settings
from isopt.data._columns import Columns
from isopt.pareto._point import Point
from isopt.pareto._sweep_steps import GainRanking, GivenColumns, seed_columns
from isopt.pareto._task import Found, Task, nothing_fits

_ROWS_PER_BUDGET_ROW = (10_000, 2_000, 500, 200, 100, 50, 20, 10, 5, 2)  # from 0.01% through 2, 5, 10, 20 to 50%
_CANDIDATES = 60  # rows in the price-out model; the pool looks at them all
_SEEDS = 30  # the most random columns that a budget starts with
_POOL_SIZE, _SLOW_POOL_SIZE, _LEAST_POOL_SIZE = 500, 40, 10
_FULL_POOL_ROWS = 60  # the budget up to which a pool has its full size


@dataclass(frozen=True)
class Sweep:
    max_rounds: int = 2
    pool_size: int | None = None

    def __post_init__(self) -> None:
        check_whole("max_rounds", self.max_rounds, 0)
        check_whole("pool_size", self.pool_size, 1)

    def run(self, task: Task) -> Found:
        data, clock = task.learner.data, task.clock
        ladder, trusted = budgets(task.n_rows, len(data.classes), task.max_size), trust(data, task.reference)
        sizes = np.unique(np.geomspace(1, ladder[0], 4).round().astype(int)).repeat(_SEEDS // 3)
        initial = seed_columns(trusted, np.empty(0, int), np.append(sizes, ladder), np.random.default_rng(task.seed))
        steps = {"initial_columns": GivenColumns(initial), "ranking": GainRanking(), "pool": ExchangePool()}
        search = Search(data, self._settings(task, steps), clock, task.reference)
        search._scorer = task.scorer
        run = ColumnGeneration(search)

        with clock.stoppable():
            for done, budget in enumerate(ladder):
                clock.check()
                task.report(f"Pricing columns of at most {budget:,} rows", done, len(ladder))
                search._budget = run._strategies._fixed_size = budget
                pool_size = self._pool_size(task, budget)
                search._settings = replace(search._settings, pool_size=pool_size)
                core = np.empty(0, int) if (best := search._best()) is None else best[0]
                search._check(seed_columns(trusted, core, np.full(min(_SEEDS, pool_size), budget), search.rng))
                search._admit(np.argsort(-search.checked_scores, kind="stable")[:1])
                run._restart()
                for _ in run:
                    pass
        return Found(_priced_points(search, task.max_size), clock.reason or "completed")

    def _settings(self, task: Task, steps: dict[str, object]) -> Settings:
        return Settings.of(
            {"classifier": task.learner.estimator, "metric": task.metric, "preset": "guided", "master": "budget"}
            | {"guard": False, "min_per_class": 0, "max_size": task.max_size, "column_size": task.max_size}
            | {"max_rounds": self.max_rounds, "restarts": self.max_rounds, "max_candidates": _CANDIDATES}
            | {"solver": task.solver, "n_jobs": task.n_jobs, "random_state": task.seed, **steps}
        )

    def _pool_size(self, task: Task, budget: int) -> int:
        """Unless it was given, it falls as fits grow dearer, so that each budget takes about the same work."""
        full = _POOL_SIZE if task.learner.is_fast else _SLOW_POOL_SIZE
        share = min(_FULL_POOL_ROWS / budget, 1) / (4 if budget > task.n_rows / 5 > _FULL_POOL_ROWS / 2 else 1)
        return self.pool_size or max(int(full * share), _LEAST_POOL_SIZE)


def budgets(n_rows: int, n_classes: int, max_size: int) -> list[int]:
    """A ladder from about one row per class to `max_size`."""
    rungs = {n_classes, *(n_rows // rows for rows in _ROWS_PER_BUDGET_ROW)}
    return [*sorted(rung for rung in rungs if n_classes <= rung < max_size), max_size]


def _priced_points(search: Search, max_size: int) -> list[Point]:
    """The non-dominated columns, each with the master's dual for a budget just above its size."""
    front = [(rows, score) for rows, score in search._archive.non_dominated() if len(rows) <= max_size]
    if not front:
        raise nothing_fits(max_size)
    columns, scores = Columns.of((rows for rows, _ in front), search.n_rows), np.array([score for _, score in front])
    search._master._shift = None  # these scores may reach lower than the initial ones did
    points, dual, holds_below = [], 0.0, 0
    for rows, score in front:
        if len(rows) >= holds_below:  # one dual holds until the budget reaches the largest column of the solution
            solution = search._master.solve(columns, scores, len(rows) + 0.5, Clock())  # type: ignore[arg-type]
            dual = max(float(solution.duals["within_budget"][0]), 0.0)
            holds_below = columns.sizes[solution.primal > 1e-9].max(initial=0)
        points.append(Point(rows.astype(np.int64), score, row_value=dual))
    return points
