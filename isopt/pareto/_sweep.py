"""The front by column generation: the budget master, swept over one shared set of columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from isopt.colgen import Driver, Pricer, Stopping
from isopt.core import Clock, Floats, Ints, IsoptError, check_not_negative, check_whole
from isopt.data import Columns
from isopt.pareto._point import Point
from isopt.pareto._task import Found, Task, nothing_fits
from isopt.pricing import LocalSearchLimits, LocalSearchPricer, RankedPricer, Sizes, exchange_pool, thinned_out
from isopt.selection import SearchPlan, Settings, plan_search, started_driver
from isopt.subsets import Archive, Search

_ROWS_PER_BUDGET_ROW = (10_000, 2_000, 500, 200, 100, 50, 20, 10, 5, 2)  # from 0.01% through 2, 5, 10, 20 to 50%
_CANDIDATES = 60  # rows in the price-out model of the ranks; their pool looks at them all
_SEEDS = 30  # the most random columns that a budget starts with
_LOCAL_SEARCH_SEEDS = 3  # the same for a learner with a local search, which gains little from random columns
_POOL_SIZE = 500
_SLOW_POOL_SIZE = 40
_LEAST_POOL_SIZE = 10
_FULL_POOL_ROWS = 60  # the budget up to which a pool has its full size
_LARGEST_SEARCHED = 2_000  # rows, for a local search, unless `max_size` asks for more
_UNFILLED = 0.4  # a best column below this share of its budget shows that more rows will not help
_TRUST_POWERS = (0, 2, 8)  # from no regard for the teacher's opinion of a row to a strong one
_MEMORY = 0.5  # the share of a row's gain that carries over to the next round


@dataclass(frozen=True)
class Sweep:
    """The options of the method "column-generation", which `pareto_front` describes."""

    max_rounds: int = 2
    pool_size: int | None = None
    min_per_class: int = 0
    master: Any = "budget"
    price_out: Any = None
    soundness: float | None = None  # of the task's objective

    def __post_init__(self) -> None:
        check_whole("max_rounds", self.max_rounds, 0)
        check_whole("pool_size", self.pool_size, 1)
        check_whole("min_per_class", self.min_per_class, 0)
        check_not_negative("soundness", self.soundness)
        if getattr(self.master, "reweighting", None) is not None:
            raise IsoptError("A front cannot follow a master that weights the rows: use ColumnGenerationSelector.")

    def run(self, task: Task) -> Found:
        """Search each budget in turn, from the smallest. Each starts from the columns of those before it."""
        plan = self._plan(task)
        rules = plan.problem.feasibility
        least = max(len(rules.floors), rules.fewest_rows)
        budgets = budget_ladder(task.n_rows, least, task.max_size)
        ranking = _GainRanking()

        sizes = np.unique(np.geomspace(1, budgets[0], 4).round().astype(int)).repeat(_SEEDS // 3)
        seeds = np.append(sizes, budgets)
        initial = seed_columns(task.objective.trust, np.empty(0, int), seeds, np.random.default_rng(task.seed))
        stopping = Stopping(self.max_rounds, restarts=0 if task.objective.local_search else self.max_rounds)
        pricer = self._pricer(task, budgets[0], ranking)
        cheap = initial.take((initial.sizes <= _LARGEST_SEARCHED) & task.learner.is_fast)
        task.objective.score(cheap)  # whatever the clock says, so that a run cut short still spans the sizes
        driver = started_driver(replace(plan, initial=_GivenColumns(initial), pricer=pricer, stopping=stopping))
        search = Search(driver)
        if task.clock.reason is not None:
            search.remember(cheap)

        with task.clock.stoppable():
            for done, budget in enumerate(budgets):
                task.clock.check()
                task.report(f"Pricing columns of at most {budget:,} rows", done, len(budgets))
                driver.take_up(search.problem.with_budget(budget), self._pricer(task, budget, ranking))
                if not self._search_budget(task, driver, below=budgets[done - 1] if done else 0):
                    break
        return Found(_priced_points(search, task.max_size), task.clock.reason or "completed")

    def _search_budget(self, task: Task, driver: Driver, below: int) -> bool:
        """Search one budget, and the sizes down to the one `below`. Returns whether a larger one may help."""
        search = Search(driver)
        objective = task.objective
        budget = search.problem.master.budget
        core = np.empty(0, int) if (best := search.best()) is None else best.rows
        n_seeds = _LOCAL_SEARCH_SEEDS if objective.local_search else min(_SEEDS, self._pool_size(task, budget))
        seeds = seed_columns(objective.trust, core, np.full(n_seeds, budget), search.rng)
        driver.seed(search.problem.feasibility.repair(seeds, search.rng), most=1)
        for _ in driver:
            pass
        if objective.local_search is None or (best := search.best()) is None:
            return True
        for column in thinned_out(search.problem, best.rows, np.ones(task.n_rows), below):
            search.clock.check()
            search.remember(column)
        is_filled = len(best.rows) > _UNFILLED * budget or budget <= _FULL_POOL_ROWS
        return is_filled and (budget < _LARGEST_SEARCHED or task.max_size < task.n_rows)

    def _plan(self, task: Task) -> SearchPlan:
        """The selector's own search, but with no fee, since the budget alone sets each point's size."""
        parameters = {"classifier": task.learner.base, "preset": "guided", "random_state": task.seed}
        problem = {"master": self.master, "price_out": self.price_out, "max_size": task.max_size, "row_fee": 0.0}
        settings = Settings.of(parameters | problem | {"solver": task.solver})
        return plan_search(task.objective, replace(settings, min_per_class=self.min_per_class), task.clock)

    def _pricer(self, task: Task, budget: int, ranking: _GainRanking) -> Pricer:
        if task.objective.local_search is not None:
            return LocalSearchPricer(LocalSearchLimits(max_columns=self.pool_size))
        return RankedPricer(ranking, exchange_pool, Sizes(budget, self._pool_size(task, budget)), _CANDIDATES)

    def _pool_size(self, task: Task, budget: int) -> int:
        """The columns to check in a round. By default larger budgets get fewer, so that each takes about as long."""
        full = _POOL_SIZE if task.learner.is_fast else _SLOW_POOL_SIZE
        share = min(_FULL_POOL_ROWS / budget, 1) / (4 if budget > task.n_rows / 5 > _FULL_POOL_ROWS / 2 else 1)
        return self.pool_size or max(int(full * share), _LEAST_POOL_SIZE)


def budget_ladder(n_rows: int, least: int, max_size: int) -> list[int]:
    """The budgets to search, rising from `least`, about one row per class, to `max_size`."""
    rungs = {least, *(n_rows // rows for rows in _ROWS_PER_BUDGET_ROW)}
    return [*sorted(rung for rung in rungs if least <= rung < max_size), max_size]


def _priced_points(search: Search, max_size: int) -> list[Point]:
    """The non-dominated columns, each with the budget master's dual for a budget just above its size."""
    problem = search.problem
    seen, _ = search.best_of_each_size()
    seen = seen.take(
        [j for j, rows in enumerate(seen) if len(rows) <= max_size and problem.permits([rows])] or slice(0)
    )
    archive = Archive()
    archive.add(seen, problem.objective.plain_scores(seen))
    front = archive.non_dominated()
    if not front:
        raise nothing_fits(max_size)
    columns = Columns.of((rows for rows, _ in front), search.n_rows)
    scores = np.array([score for _, score in front])
    master = problem.master.budget_master().shifted_for(columns, scores)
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


def seed_columns(trusted: Floats, core: Ints, sizes: Ints, rng: np.random.Generator) -> Columns:
    """Random columns that favour rows whose label the teacher trusts. Every second one starts from `core`'s rows."""
    columns = []
    for number, size in enumerate(sizes):
        keys = _TRUST_POWERS[number % len(_TRUST_POWERS)] * np.log(trusted) + rng.gumbel(size=len(trusted))
        keys[core] += 1e3 * (number % 2)
        columns.append(np.argpartition(keys, -size)[-size:])
    return Columns.of(columns, len(trusted))


@dataclass(frozen=True)
class _GivenColumns:
    columns: Columns

    def build(self, search: Search) -> Columns:
        return self.columns


class _GainRanking:
    """Ranks the best column's rows first, and the others by how well the recent columns that held them scored."""

    def __init__(self) -> None:
        self._gain: Floats | float = 0.0

    def rank(self, search: Search) -> Floats:
        order = stats.rankdata(search.checked_scores)
        gain = search.checked.matrix().T @ (order - (len(order) + 1) / 2)
        self._gain = _MEMORY * self._gain + gain / max(np.abs(gain).max(), 1e-9)
        ranks = np.array(self._gain)
        if (best := search.best()) is not None:
            ranks[best.rows] += 1
        return ranks
