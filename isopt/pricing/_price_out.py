"""One round of the dissertation's price-out problem, and its sizes G and K."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from pyomo.core import ConcreteModel

from isopt.core import Floats, Ints, IsoptError
from isopt.data import Columns
from isopt.subsets import SOLVER_SECONDS, GreedyUnion, SubsetContext, chosen_rows

RESOLVES = 2  # after the solver proposes a column that was already checked
_TIE_BREAK = 1e-3  # the largest perturbation of a rank; far above the solvers' tolerances
_FALLBACK_SOLVES = 4
_GROWTH = 1.15  # how far G may pass the size that the master prefers
_POOL_SIZE = 400
_SLOW_POOL_SIZE = 60
_LEAST_POOL_SIZE = 40
_FULL_POOL_WORK = 60_000  # rows x attributes x classes of a column up to which the pool has its full size


@dataclass
class Cuts:
    """The checked columns, by their hashes. One is `written` as a no-good cut only if the solver proposes it again."""

    keys: set[int] = field(default_factory=set)
    written: list[Ints] = field(default_factory=list)

    def add(self, columns: Columns) -> None:
        self.keys.update(columns.keys().tolist())


class PriceOutRound:
    """The price-out problem with one round's ranks and duals, each scaled to [0, 1].

    Attributes
    ----------
    size, ranks, all_weights
        G, and for every training row its rank and its coefficient in the objective.
    rows, fixed
        The rows that are priced, and those that are in every column.
    weights, labels, limit, floors
        The same problem over the priced rows alone: their coefficients and classes, the most that a column may take,
        and the fewest of each class.
    """

    def __init__(self, context: SubsetContext, ranks: Floats, size: int, cuts: Cuts, max_candidates: int) -> None:
        if np.shape(ranks) != (context.n_rows,) or not np.isfinite(ranks).all():
            raise IsoptError(f"A ranking must return one finite number for each of the {context.n_rows:,} rows.")
        self.context = context
        self.rules = context.problem.feasibility
        self.rng: np.random.Generator = context.rng
        self.size = context.problem.widest_column if self.rules.exhaustive else size
        self.ranks = scaled(np.asarray(ranks, float), if_constant=1)
        self._prices = scaled(context.row_prices, if_constant=0)
        self._perturbed = self.ranks + _TIE_BREAK * self.rng.random(context.n_rows)
        self.all_weights = self._perturbed - self._prices + self.rules.row_term
        self._cuts = cuts
        self._proposed: set[int] = set()
        self.first_instance: ConcreteModel | None = None

        self.rows, self.fixed = self._choose_rows(max_candidates)
        self.weights: Floats = self.all_weights[self.rows]
        self.limit: int = min(self.size - len(self.fixed), len(self.rows))
        self.labels = context.search.labels[self.rows]
        held = np.bincount(context.search.labels[self.fixed], minlength=len(self.rules.floors))
        self.floors = np.maximum(self.rules.floors - held, 0)

    def columns(self, choices: Columns) -> Columns:
        """Columns of training rows, from subsets of `rows` that are given by position within `rows`."""
        n_rows = self.context.n_rows
        if len(self.fixed):
            return Columns.of((np.append(self.rows[choice], self.fixed) for choice in choices), n_rows)
        return Columns(choices.starts, self.rows[choices.rows], n_rows)

    def optimum(self) -> Columns:
        """The model's best column that is not cut off, unless that takes more than a few solves."""
        return self._solve(self._perturbed, RESOLVES)

    def solve(self) -> Columns:
        """The model's best column that is neither cut off nor proposed before, or no column."""
        column = self._solve(self._perturbed, resolves=10_000)
        self._cuts.written.extend(column)
        return column

    def instance(self) -> ConcreteModel:
        return self._model(self._perturbed)

    def fresh(self, columns: Columns) -> Columns:
        """The columns that are distinct, not cut off, within the size and feasible."""
        keys = columns.keys()
        is_first = np.zeros(len(columns), bool)
        is_first[np.unique(keys, return_index=True)[1]] = True
        is_uncut = np.array([key not in self._cuts.keys for key in keys.tolist()], bool)
        columns = columns.take(is_first & is_uncut & (columns.sizes <= self.size))
        return columns.take(self.rules.admits(columns))

    def near_solver_optima(self, first: Columns, count: int) -> Columns:
        """The model's optima under noise and columns near them, for when few of a pool satisfy the constraints."""
        optima = [first]
        for _ in range(_FALLBACK_SOLVES):
            noise = self.rng.normal(scale=0.2, size=len(self.ranks))
            optima.append(self._solve(self._perturbed + noise, resolves=0))
        solved = Columns.join(*optima)
        centres = [np.isin(self.rows, rows) for rows in (*solved, self.context.incumbent) if len(rows)]
        if not centres:
            return solved
        members = np.array(centres)[np.arange(4 * count) % len(centres)]
        for line in members:
            inside = np.flatnonzero(line)
            outside = np.flatnonzero(~line)
            if len(inside) and len(outside):
                exchanges = self.rng.geometric(0.5)
                line[self.rng.choice(inside, exchanges)] = False
                line[self.rng.choice(outside, exchanges)] = True
        nearby = self.fresh(self.columns(Columns.from_mask(members)))
        return Columns.join(solved, nearby).take(slice(count))

    def _choose_rows(self, most: int) -> tuple[Ints, Ints]:
        """The rows to price and those fixed in every column.

        A large table is priced over the best column's rows, the best-ranked rows and some random ones. What
        does not fit of the best column is fixed.
        """
        free = np.flatnonzero(~(self.rules.required | self.rules.banned))
        fixed = np.flatnonzero(self.rules.required)
        if len(free) <= most:
            return free.astype(np.int32), fixed

        half = (most + 1) // 2
        own = self.rng.permutation(np.setdiff1d(self.context.incumbent, fixed))
        n_fixed = max(min(len(own), self.size - len(fixed)) - half, 0)
        fixed = np.append(fixed, own[:n_fixed])
        own = own[n_fixed : n_fixed + half]

        others = np.setdiff1d(free, np.append(fixed, own), assume_unique=True)
        room = most - len(own)
        order = np.argpartition(-self.all_weights[others], min(room // 2, len(others) - 1))
        leading = order[: room // 2]
        random = self.rng.choice(order[room // 2 :], min(room, len(others)) - len(leading), replace=False)
        return np.sort(np.concatenate([own, others[leading], others[random]])).astype(np.int32), fixed

    def _model(self, ranks: Floats) -> ConcreteModel:
        """The user's constraints may involve any row, so their model has them all, with the unpriced fixed."""
        rules = self.rules
        if not rules.is_custom:
            cuts = self._cuts_within_reach()
            return rules.instance(self.rows, ranks[self.rows], self._prices[self.rows], self.limit, self.floors, cuts)
        everything = np.arange(len(ranks))
        instance = rules.instance(everything, ranks, self._prices, self.size, rules.floors, self._cuts.written)
        fixed = set(self.fixed.tolist())
        for i in np.setdiff1d(everything, self.rows).tolist():
            instance.a[i].bounds = (int(i in fixed),) * 2
        return instance

    def _cuts_within_reach(self) -> list[Ints]:
        """The written cuts on columns that this round's rows can form."""
        inside = np.zeros(self.context.n_rows, bool)
        inside[self.rows] = True
        inside[self.fixed] = True
        return [cut for cut in self._cuts.written if inside[cut].all() and np.isin(self.fixed, cut).all()]

    def _solve(self, ranks: Floats, resolves: int) -> Columns:
        context = self.context
        for _ in range(resolves + 1 if self._is_feasible else 0):
            context.clock.check()
            instance = self._model(ranks)
            if self.first_instance is None:
                self.first_instance = instance
            outcome = self.rules.solver.solve(instance, context.clock.solver_limit(SOLVER_SECONDS))
            if outcome not in ("optimal", "feasible"):
                break
            column = Columns.of([np.union1d(chosen_rows(instance), self.fixed)], context.n_rows)
            key = int(column.keys()[0])
            if key not in self._cuts.keys and key not in self._proposed:
                self._proposed.add(key)
                return column
            self._cuts.written.extend(column)
        return Columns.of([], context.n_rows)

    @property
    def _is_feasible(self) -> bool:
        available = np.bincount(self.labels, minlength=len(self.floors))
        return self.limit >= max(self.floors.sum(), 1) and bool((available >= self.floors).all())


class Sizes:
    """G, the most rows of a generated column, and K, the columns checked in a round, from the selector's settings."""

    def __init__(self, column_size: int | str, pool_size: int | None) -> None:
        self._rule = column_size
        self._pool_size = pool_size
        self._fixed_size: int | None = None

    def column_size(self, context: SubsetContext) -> int:
        """G. "best" and "greedy" are measured once, on the initial columns."""
        if self._rule == "priced":
            return _priced_size(context)
        if self._fixed_size is None:
            self._fixed_size = self._measure(context)
        return self._fixed_size

    def pool_size(self, context: SubsetContext, column_size: int) -> int:
        """K. Unless it was given, it falls where a fit costs much, so that a round's work stays bounded."""
        if self._pool_size is not None:
            return self._pool_size
        learner = context.problem.objective.learner
        work = column_size * learner.data.X.shape[1] * len(learner.data.stratum_counts)
        full = _POOL_SIZE if learner.is_fast else _SLOW_POOL_SIZE
        return max(int(min(_FULL_POOL_WORK / work, 1) * full), _LEAST_POOL_SIZE)

    def _measure(self, context: SubsetContext) -> int:
        cap = context.problem.feasibility.column_cap
        if not isinstance(self._rule, str):
            return min(self._rule, cap)
        if not len(context.incumbent):
            return cap
        return len(context.incumbent if self._rule == "best" else GreedyUnion().combine(context.search))


def _priced_size(context: SubsetContext) -> int:
    """A little more than the mean size in the master's solution, which weighs score against the price of a row."""
    shares = context.solution.primal
    preferred = shares @ context.columns.sizes / max(shares.sum(), 1e-9)
    size = min(math.ceil(_GROWTH * preferred), context.budget)
    return max(size, len(context.incumbent) or int(context.columns.sizes.min()))


def scaled(values: Floats, if_constant: float) -> Floats:
    """The values scaled to span [0, 1], or `if_constant` for each where they are all the same."""
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-9 else np.full(len(values), if_constant)
