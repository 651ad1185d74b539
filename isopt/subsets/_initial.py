"""Initial columns: Bennette's B0, B10, FB, RB and RU, and the guided method's ladder of sizes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from isopt.colgen import Driver
from isopt.core import Bools, Floats, InfeasibleError, Ints, IsoptError, row_count
from isopt.data import Columns
from isopt.subsets._search import InitialColumns, Search
from isopt.subsets._user_masters import UserMaster

_MAX_RANDOM_COLUMNS = 1_000
_MAX_RANDOM_SIZE = 5_000
_CURVE_SIZES = 16
_CURVE_DRAWS = 100
_LEVELLED_OFF = 0.01
_LADDER_SIZES = 6
_LADDER_DRAWS = 24
_LADDER_SPAN = 3  # the budget over the smallest size
_LADDER_FEES = 0.004  # what the largest column pays under a fee
_MAX_STEPWISE_ROWS = 20_000
_STEPWISE_WORK = 10**8  # columns x steps x rows scored against
_TIE = 1e-12


def seed_master(driver: Driver, search: Search, method: InitialColumns) -> None:
    """Give the restricted master feasible, usable columns. A run that is stopped meanwhile still gets one."""
    rules = search.problem.feasibility
    master = search.problem.master
    columns = Columns.of([], search.n_rows)
    with search.clock.stoppable():
        columns = rules.repair(method.build(search), search.rng, any_size=master.has_budget)
        _, first = np.unique(columns.keys(), return_index=True)
        columns = columns.take(np.sort(first))
        driver.seed(columns)
    # The last resorts: one of the columns that time ran out on, then ever larger random ones.
    sizes = np.repeat(_grid(min(master.budget, rules.column_cap), rules.column_cap, 3), 5).tolist()
    for rows in itertools.chain(columns.take(slice(1)), (_random_columns(search, [size])[0] for size in sizes)):
        # A user's master may refuse each single column until its duals have steered the pricer.
        if len(search.columns) and (isinstance(master, UserMaster) or search.best() is not None):
            return
        driver.seed(Columns.of([rules.nearest_feasible(rows, search.rng)], search.n_rows))
    if not len(search.columns):
        sizes_to_raise = "max_size" if search.problem.objective.data.is_numeric else "max_size or min_per_class"
        raise InfeasibleError(
            "No initial column has a score, because the learner fails on each or the metric is not finite on its "
            f"predictions: raise {sizes_to_raise}, or choose another metric."
        )


@dataclass(frozen=True)
class RandomColumns:
    """Bennette's RU: random columns of one size, each built around a different row.

    Parameters
    ----------
    size
        A count or a fraction. By default it is the smallest size, on a geometric grid, at which the best of many
        random columns comes within one point of the best at any size.
    """

    size: int | float | None = None

    def build(self, search: Search) -> Columns:
        size = _levelling_size(search) if self.size is None else row_count(self.size, search.n_rows, "size")
        seeds = _seed_rows(search, _MAX_RANDOM_COLUMNS)
        others = (search.rng.choice(search.n_rows - 1, size - 1, replace=False) for _ in seeds)
        columns = (np.append(rows + (rows >= seed), seed) for seed, rows in zip(seeds, others, strict=True))
        return Columns.of(columns, search.n_rows)


@dataclass(frozen=True)
class Backward:
    """B0 and B10: from all rows, drop each in turn while the score stays within `loss` of the all-rows score."""

    loss: float

    def build(self, search: Search) -> Columns:
        seeds = _stepwise_seeds(search)
        members = np.ones((len(seeds), search.n_rows), bool)
        with search.clock.stoppable():
            _backward(search, members, seeds, _scores(search, members) - self.loss)
        return Columns.from_mask(members)


class ForwardBackward:
    """FB: from one row, add each that raises the score, then drop each that is no longer needed."""

    def build(self, search: Search) -> Columns:
        seeds = _stepwise_seeds(search)
        members = seeds[:, None] == np.arange(search.n_rows)
        lines = np.arange(len(seeds))
        with search.clock.stoppable():
            scores = _scores(search, members)
            for rows in _visiting_orders(search, members).T:
                is_new = rows != seeds
                members[lines, rows] = True
                trial = _scores(search, members)
                accepted = (trial > scores + _TIE) | (scores == -np.inf)  # an unusable column grows until it fits
                members[lines, rows] = accepted | ~is_new
                scores = np.where(accepted, trial, scores)
            _backward(search, members, seeds, scores)
        return Columns.from_mask(members)


class RandomLikeBest:
    """RB: random columns with the mean size of the best B0, B10 and FB columns."""

    def build(self, search: Search) -> Columns:
        batches = [method.build(search) for method in (Backward(0.0), Backward(0.1), ForwardBackward())]
        sizes = [batch.sizes[np.nan_to_num(search.score(batch), nan=-np.inf).argmax()] for batch in batches]
        return RandomColumns(round(float(np.mean(sizes)))).build(search)


class Ladder:
    """Random columns on a geometric grid of sizes through the budget, so that the master can price a row."""

    def build(self, search: Search) -> Columns:
        master = search.problem.master
        rules = search.problem.feasibility
        budget = min(master.budget, rules.column_cap)
        if master.fee:  # start small: the pricer grows a column while its rows pay for themselves
            budget = min(budget, max(round(_LADDER_FEES * master.unit / master.fee), rules.floors.sum(), 1))
        smallest = min(max(rules.floors.sum(), budget // _LADDER_SPAN, 1), budget)
        sizes = _grid(smallest, budget, _LADDER_SIZES)
        if master.has_budget:
            sizes = np.append(sizes, min(round(1.5 * budget), search.n_rows))
        draws = max((search.n_initial or _LADDER_SIZES * _LADDER_DRAWS) // len(sizes), 1)
        if search.n_initial is None and budget > _MAX_RANDOM_SIZE:
            draws = max(draws * _MAX_RANDOM_SIZE // budget, 2)
        return _random_columns(search, np.repeat(sizes, draws))


def _grid(smallest: int, largest: int, count: int) -> Ints:
    return np.unique(np.geomspace(smallest, largest, count).round().astype(int))


def _random_columns(search: Search, sizes: Iterable[int]) -> Columns:
    return Columns.of((search.rng.choice(search.n_rows, size, replace=False) for size in sizes), search.n_rows)


def _levelling_size(search: Search) -> int:
    """The smallest size at which the best of many random columns scores nearly as well as at any size."""
    sizes = _grid(1, min(search.problem.feasibility.max_size, search.n_rows - 1, _MAX_RANDOM_SIZE), _CURVE_SIZES)
    draws = _CURVE_DRAWS if search.problem.objective.learner.is_fast else _CURVE_DRAWS // 5
    curve = np.full(len(sizes), -np.inf)
    with search.clock.stoppable():
        for step, size in enumerate(sizes):
            search.clock.check()
            columns = _random_columns(search, np.full(draws, size))
            scores = np.nan_to_num(search.score(columns), nan=-np.inf)
            curve[step] = scores.max()
            search.remember(columns)
    return int(sizes[np.argmax(curve >= curve.max() - _LEVELLED_OFF)])


def _seed_rows(search: Search, default_count: int) -> Ints:
    """The rows that get a column of their own: all of them, on a small table."""
    count = search.n_initial or min(search.n_rows, default_count)
    return np.resize(search.rng.permutation(search.n_rows), count)


def _stepwise_seeds(search: Search) -> Ints:
    """As many seed rows as the stepwise methods can afford, at a fit for each row and column."""
    if search.n_rows > _MAX_STEPWISE_ROWS:
        raise IsoptError(
            f"B0, B10, FB and RB fit the classifier once per row and column, and cannot finish above "
            f"{_MAX_STEPWISE_ROWS:,} rows: use initial_columns='RU' or 'ladder'."
        )
    work = _STEPWISE_WORK if search.problem.objective.learner.is_fast else _STEPWISE_WORK // 50
    return _seed_rows(search, max(work // search.n_rows**2, 10))


def _visiting_orders(search: Search, members: Bools) -> Ints:
    return search.rng.permuted(np.tile(np.arange(search.n_rows), (len(members), 1)), axis=1)


def _scores(search: Search, members: Bools) -> Floats:
    search.clock.check()
    return np.nan_to_num(search.score(Columns.from_mask(members)), nan=-np.inf)


def _backward(search: Search, members: Bools, seeds: Ints, least_scores: Floats) -> None:
    """Drop from `members` each row that the score can spare. All columns step together, to be scored in one batch."""
    for rows in _visiting_orders(search, members).T:
        lines = np.flatnonzero(members[np.arange(len(seeds)), rows] & (rows != seeds))
        trial = members[lines]
        trial[np.arange(len(lines)), rows[lines]] = False
        members[lines, rows[lines]] = _scores(search, trial) < least_scores[lines] - _TIE
