"""One round's price-out problem: from ranks and duals to columns that are worth checking."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from pyomo.core import ConcreteModel

from isopt._errors import IsoptError
from isopt._types import Floats, Ints
from isopt.colgen._ranking import scaled
from isopt.colgen._rules import SOLVER_SECONDS, chosen_rows
from isopt.colgen._search import Search
from isopt.colgen._steps import Pool
from isopt.data._columns import Columns

_TIE_BREAK = 1e-3  # the largest perturbation of a rank; far above the solvers' tolerances
_RESOLVES = 2  # after the solver proposes a column that was already checked
_KEPT_CUTS = 100  # written cuts that are carried into the next round by the pool that lives on them
_FALLBACK_SOLVES = 4


@dataclass
class Cuts:
    """Every checked column is cut off by its hash. Only those that the solver proposes are written as rows."""

    keys: set[int] = field(default_factory=set)
    written: list[Ints] = field(default_factory=list)

    def add(self, columns: Columns) -> None:
        self.keys.update(columns.keys().tolist())


def widest_column(search: Search) -> int:
    """The largest column of the full master. A master with a budget may mix in columns above `max_size`."""
    size = search._settings.column_size
    widest = search.n_rows if search._master.has_budget else search._rules.max_size
    return widest if isinstance(size, str) else min(size, widest)


class Pricing:
    """What a pool works with.

    Attributes
    ----------
    rows, weights
        The positions of the rows that are priced this round, and each one's scaled rank minus scaled dual.
    limit
        How many of those rows a column may take.
    rng
        The seeded source of all randomness.
    """

    def __init__(self, search: Search, ranks: Floats, prices: Floats, size: int, cuts: Cuts, age: int) -> None:
        if np.shape(ranks) != (search.n_rows,) or not np.isfinite(ranks).all():
            raise IsoptError(f"A ranking must return one finite number for each of the {search.n_rows:,} rows.")
        self.rng = search.rng
        size = widest_column(search) if search._rules.exhaustive else size
        self._search, self._rules, self._cuts, self._size, self._age = search, search._rules, cuts, size, age
        self._ranks, self._prices = (
            scaled(np.asarray(ranks, float), if_constant=1),
            scaled(prices, if_constant=0),
        )
        self._perturbed = self._ranks + _TIE_BREAK * self.rng.random(search.n_rows)
        self._incumbent = np.empty(0, int) if (best := search._best()) is None else best[0]
        self.rows, self._fixed = self._choose_rows(search._settings.max_candidates)
        self.weights = (self._perturbed - self._prices)[self.rows]
        self.limit = min(size - len(self._fixed), len(self.rows))
        self._labels = search.labels[self.rows]
        held = np.bincount(search.labels[self._fixed], minlength=len(self._rules.floors))
        self._floors = np.maximum(self._rules.floors - held, 0)
        self._instance: ConcreteModel | None = None
        self._proposed: set[int] = set()
        del cuts.written[: -_KEPT_CUTS if search._settings.pool == "cuts" else -_RESOLVES]

    def columns(self, choices: Columns) -> Columns:
        """Columns of training rows, from subsets of `rows` that are given by position within `rows`."""
        n_rows = self._search.n_rows
        if len(self._fixed):
            return Columns.of((np.append(self.rows[choice], self._fixed) for choice in choices), n_rows)
        return Columns(choices.starts, self.rows[choices.rows], n_rows)

    def solve(self) -> Columns:
        """The best column of the Pyomo model that is neither cut off nor proposed before, or no column."""
        column = self._solve(self._perturbed, resolves=10_000)
        self._cuts.written.extend(column)
        return column

    def _draw(self, pool: Pool, count: int) -> Columns:
        """The model's optimum, then the pool's columns: all distinct, feasible and cut off from now on."""
        drawn = self._solve(self._perturbed, _RESOLVES)
        self._cuts.add(drawn)
        if self._rules.exhaustive:  # the forced rows alone are a column too, and no pool lists it
            more = self._fresh(Columns.join(pool.draw(self, count), Columns.of([self._fixed], drawn.n_rows)))
            self._cuts.add(more)
            return Columns.join(drawn, more)
        if count > len(drawn) and self.limit > 0:
            more = self._fresh(pool.draw(self, count - len(drawn)))
            drawn = Columns.join(drawn, more)
            self._cuts.add(more)
        if self._rules.is_custom and len(drawn) < count / 4:
            more = self._fresh(self._near_solver_optima(drawn, count - len(drawn)))
            drawn = Columns.join(drawn, more)
            self._cuts.add(more)
        return drawn

    def _fresh(self, columns: Columns) -> Columns:
        keys = columns.keys()
        keep = np.zeros(len(columns), bool)
        keep[np.unique(keys, return_index=True)[1]] = True
        keep &= np.array([key not in self._cuts.keys for key in keys.tolist()], bool) & (columns.sizes <= self._size)
        columns = columns.take(keep)
        return columns.take(self._rules.allow(columns, any_size=self._rules.exhaustive))

    def _estimates(self, columns: Columns) -> Floats:
        return columns.total(self._perturbed - self._prices)

    def _choose_rows(self, most: int) -> tuple[Ints, Ints]:
        """The rows to price and those fixed in every column.

        A large table is priced over the best column's rows, the best-ranked rows and some random ones. What
        does not fit of the best column is fixed.
        """
        rules = self._rules
        rows, fixed = np.flatnonzero(~(rules.required | rules.banned)), np.flatnonzero(rules.required)
        if len(rows) > most:
            own = self.rng.permutation(np.setdiff1d(self._incumbent, fixed))
            n_fixed = max(min(len(own), self._size - len(fixed)) - (most + 1) // 2, 0)
            fixed, own = np.append(fixed, own[:n_fixed]), own[n_fixed:][: (most + 1) // 2]
            others = np.setdiff1d(rows, np.append(fixed, own), assume_unique=True)
            room = most - len(own)
            order = np.argpartition((self._prices - self._perturbed)[others], min(room // 2, len(others) - 1))
            random = self.rng.choice(order[room // 2 :], min(room, len(others)) - len(order[: room // 2]), False)
            rows = np.sort(np.concatenate([own, others[order[: room // 2]], others[random]]))
        return rows.astype(np.int32), fixed

    def _model(self, ranks: Floats) -> ConcreteModel:
        """The user's constraints may involve any row, so their model has them all, with the unpriced fixed."""
        rules, written = self._rules, self._cuts.written
        if not rules.is_custom:
            inside, needed = np.zeros(len(ranks), bool), len(self._fixed)
            inside[self.rows] = inside[self._fixed] = True
            cuts = [cut for cut in written if inside[cut].all() and np.isin(self._fixed, cut).sum() == needed]
            return rules.instance(self.rows, ranks[self.rows], self._prices[self.rows], self.limit, self._floors, cuts)
        everything = np.arange(len(ranks))
        instance = rules.instance(everything, ranks, self._prices, self._size, rules.floors, written)
        fixed = set(self._fixed.tolist())
        for i in np.setdiff1d(everything, self.rows).tolist():
            instance.a[i].bounds = (int(i in fixed),) * 2
        return instance

    def _solve(self, ranks: Floats, resolves: int) -> Columns:
        search = self._search
        nothing = Columns.of([], search.n_rows)
        for _ in range(resolves + 1 if self._is_feasible else 0):
            search._clock.check()
            instance = self._model(ranks)
            self._instance = instance if self._instance is None else self._instance
            outcome = search._solver.solve(instance, search._clock.solver_limit(SOLVER_SECONDS))
            if outcome not in ("optimal", "feasible"):
                break
            column = Columns.of([np.union1d(chosen_rows(instance), self._fixed)], search.n_rows)
            if (key := int(column.keys()[0])) not in self._cuts.keys and key not in self._proposed:
                self._proposed.add(key)
                return column
            self._cuts.written.extend(column)
        return nothing

    @property
    def _is_feasible(self) -> bool:
        available = np.bincount(self._labels, minlength=len(self._floors))
        return self.limit >= max(self._floors.sum(), 1) and bool((available >= self._floors).all())

    def _near_solver_optima(self, drawn: Columns, count: int) -> Columns:
        """Where few of a pool satisfy the user's constraints: optima under noise, and exchanges of rows in them."""
        noise = (self.rng.normal(scale=0.2, size=len(self._ranks)) for _ in range(_FALLBACK_SOLVES))
        solved = Columns.join(drawn.take(slice(1)), *(self._solve(self._perturbed + e, resolves=0) for e in noise))
        centres = [np.isin(self.rows, rows) for rows in (*solved, self._incumbent) if len(rows)]
        if not centres:
            return solved
        members = np.array(centres)[np.arange(4 * count) % len(centres)]
        for line in members:
            inside, outside = np.flatnonzero(line), np.flatnonzero(~line)
            if len(inside) and len(outside):
                exchanges = self.rng.geometric(0.5)
                line[self.rng.choice(inside, exchanges)] = False
                line[self.rng.choice(outside, exchanges)] = True
        return Columns.join(solved, self._fresh(self.columns(Columns.from_mask(members)))).take(slice(count))
