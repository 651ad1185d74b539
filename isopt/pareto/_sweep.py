"""The front by column generation: the budget master, swept over one shared set of columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from isopt._checks import check_whole
from isopt._clock import Clock
from isopt.colgen._driver import Stopping
from isopt.data._columns import Columns
from isopt.pareto._point import Point
from isopt.pareto._sweep_steps import GainRanking, GivenColumns, seed_columns
from isopt.pareto._task import Found, Task, nothing_fits
from isopt.selection._assembly import make_solver
from isopt.subsets._archive import Archive
from isopt.subsets._combine import BestColumn
from isopt.subsets._generation import Method, started_driver
from isopt.subsets._master import SubsetMaster
from isopt.subsets._pools import exchange_pool
from isopt.subsets._problem import SubsetProblem
from isopt.subsets._ranked import RankedPricer
from isopt.subsets._rules import Limits, Rules
from isopt.subsets._search import Search
from isopt.subsets._sizes import Sizes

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
        clock = task.clock
        trusted = task.objective.trust
        ladder = budgets(task.n_rows, len(task.learner.data.classes), task.max_size)
        ranking = GainRanking()

        def pricer(budget: int) -> RankedPricer:
            return RankedPricer(ranking, exchange_pool, Sizes(budget, self._pool_size(task, budget)), _CANDIDATES)

        sizes = np.unique(np.geomspace(1, ladder[0], 4).round().astype(int)).repeat(_SEEDS // 3)
        initial = seed_columns(trusted, np.empty(0, int), np.append(sizes, ladder), np.random.default_rng(task.seed))
        stopping = Stopping(self.max_rounds, restarts=self.max_rounds)
        method = Method(GivenColumns(initial), pricer(ladder[0]), BestColumn(), stopping)
        _, rng = np.random.default_rng(task.seed).spawn(2)
        driver = started_driver(_problem(task), method, clock, rng)
        search = Search(driver)

        with clock.stoppable():
            for done, budget in enumerate(ladder):
                clock.check()
                task.report(f"Pricing columns of at most {budget:,} rows", done, len(ladder))
                driver.take_up(search.problem.with_budget(budget), pricer(budget))
                core = np.empty(0, int) if (best := search.best()) is None else best.rows
                n_seeds = min(_SEEDS, self._pool_size(task, budget))
                driver.seed(seed_columns(trusted, core, np.full(n_seeds, budget), rng), most=1)
                for _ in driver:
                    pass
        return Found(_priced_points(search, task.max_size), clock.reason or "completed")

    def _pool_size(self, task: Task, budget: int) -> int:
        """Unless it was given, it falls as fits grow dearer, so that each budget takes about the same work."""
        full = _POOL_SIZE if task.learner.is_fast else _SLOW_POOL_SIZE
        share = min(_FULL_POOL_ROWS / budget, 1) / (4 if budget > task.n_rows / 5 > _FULL_POOL_ROWS / 2 else 1)
        return self.pool_size or max(int(full * share), _LEAST_POOL_SIZE)


def _problem(task: Task) -> SubsetProblem:
    data = task.learner.data
    solver = make_solver(task.solver)
    rules = Rules(data, Limits(max_size=task.max_size), solver, task.clock)
    return SubsetProblem(task.objective, rules, SubsetMaster("budget", data.row_data, solver, task.max_size))


def budgets(n_rows: int, n_classes: int, max_size: int) -> list[int]:
    """A ladder from about one row per class to `max_size`."""
    rungs = {n_classes, *(n_rows // rows for rows in _ROWS_PER_BUDGET_ROW)}
    return [*sorted(rung for rung in rungs if n_classes <= rung < max_size), max_size]


def _priced_points(search: Search, max_size: int) -> list[Point]:
    """The non-dominated columns, each with the master's dual for a budget just above its size."""
    archive = Archive()
    archive.add(*search.best_of_each_size())
    front = [(rows, score) for rows, score in archive.non_dominated() if len(rows) <= max_size]
    if not front:
        raise nothing_fits(max_size)
    columns = Columns.of((rows for rows, _ in front), search.n_rows)
    scores = np.array([score for _, score in front])
    master = search.problem.master.shifted_for(columns, scores)  # these may reach lower than the initial scores did
    points = []
    dual = 0.0
    holds_below = 0
    for rows, score in front:
        if len(rows) >= holds_below:  # one dual holds until the budget reaches the largest column of the solution
            solution = master.with_budget(len(rows) + 0.5).solve(columns, scores, Clock())  # type: ignore[arg-type]
            dual = master.unit * max(float(solution.duals["within_budget"][0]), 0.0)
            holds_below = columns.sizes[solution.primal > 1e-9].max(initial=0)
        points.append(Point(rows.astype(np.int64), score, row_value=dual))
    return points
