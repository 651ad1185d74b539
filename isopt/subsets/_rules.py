"""The constraints on which rows go together: `max_size`, the class floors, and the user's own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pyomo.core import AbstractModel, ConcreteModel, Objective

from isopt.core import Bools, Clock, Floats, InfeasibleError, Ints, IsoptError, row_count
from isopt.data import Columns, TrainingSet
from isopt.models import OWN_CONSTRAINTS, PriceOut, instantiate, price_out_problem
from isopt.solvers import Solver
from isopt.subsets._diagnosis import Slack, added_constraints, conflict_error, replace_objective, slacks_of
from isopt.subsets._repair import SideConstraints
from isopt.subsets._sampling import best_rows
from isopt.subsets._user_constraints import SOLVER_SECONDS, UserConstraints, fix, objective_term

_SOLVER_CHECKS = 40  # columns checked at a time against constraints that have variables of their own
_REPAIRS = 12  # of a batch of columns that break the user's constraints
_REPAIR_CANDIDATES = 200  # rows that may enter in one, beyond as many as the column has


@dataclass(frozen=True)
class Limits:
    """The settings from which `Rules` are built."""

    max_size: int | float | None = None
    min_per_class: int = 0
    column_size: int | None = None  # the most rows of a generated column
    price_out: Any = None  # a formulation with the user's constraints
    exhaustive: bool = False  # whether no feasible column may be passed over
    fixed: Mapping[Any, float] = field(default_factory=dict)  # values of the user's own variables


class Anchor(NamedTuple):
    """A column from which a new one may differ in only so many rows."""

    rows: Ints
    max_changes: int


class Rules:
    """Which columns and selections are feasible.

    Attributes
    ----------
    max_size, column_cap
        The most rows of a selection, and of a generated column.
    floors
        The fewest rows of each class.
    required, banned
        Whether each row must be in every selection, or in none.
    user_constraints
        The constraints of the user's price-out model, or None if there is no such model.
    row_term, has_other_term
        What the user's objective adds to each row's rank, and whether it differs from isopt's in any other way.
    """

    def __init__(self, data: TrainingSet, limits: Limits, solver: Solver, clock: Clock) -> None:
        self.solver = solver
        self.max_size = row_count(limits.max_size, len(data))
        self.column_size = limits.column_size
        self.column_cap = min(self.max_size, limits.column_size or self.max_size)
        present = data.strata if data.weights is None else data.strata[data.weights > 0]
        self.floors = np.minimum(limits.min_per_class, np.bincount(present, minlength=len(data.stratum_counts)))
        self.required = np.zeros(len(data), bool)
        self.banned = np.zeros(len(data), bool)
        self.exhaustive = limits.exhaustive
        self._data = data
        self._clock = clock
        self.user_constraints: UserConstraints | None = None
        self.row_term: Floats = np.zeros(len(data))
        self.has_other_term = False
        self._limits = limits
        self._formulation = _as_formulation(limits.price_out)
        self._cap_name = "max_size" if self.column_cap == self.max_size else "column_size"
        if self.floors.sum() > self.column_cap:
            raise InfeasibleError(
                f"min_per_class={limits.min_per_class} needs {self.floors.sum():,} rows, but {self._cap_name} allows "
                f"{self.column_cap:,}: raise {self._cap_name} or lower min_per_class."
            )
        if limits.price_out is not None:
            self._read_user_model()

    @property
    def is_custom(self) -> bool:
        """Whether the user gave a price-out model."""
        return self.user_constraints is not None

    @property
    def needs_solver(self) -> bool:
        """Whether the user's constraints have variables of their own, so that checking a column takes a solve."""
        return self.user_constraints is not None and self.user_constraints.needs_solver()

    @property
    def fewest_rows(self) -> int:
        """A lower bound on the size of a feasible column."""
        by_constraints = 0 if self.user_constraints is None else self.user_constraints.fewest_rows()
        return int(max(self.floors.sum(), self.required.sum(), by_constraints, 1))

    @property
    def has_term(self) -> bool:
        """Whether the user changed the price-out objective."""
        return self.has_other_term or bool(self.row_term.any())

    @cached_property
    def side_constraints(self) -> SideConstraints:
        """Those of the user's constraints that are on several rows and have no variable of their own."""
        assert self.user_constraints is not None
        return SideConstraints(*self.user_constraints.upper_limits(), self._data.strata, self.floors)

    def fixing(self, values: Mapping[Any, float]) -> Rules:
        """These rules with some of the user's own variables fixed, each given by its name and index."""
        return Rules(self._data, replace(self._limits, fixed=values), self.solver, self._clock)

    def constraints(self, as_selection: bool = True) -> ConcreteModel:
        """An instance over all rows with no objective, whose constraints are those on a selection or on a column.

        It has no limit on the size.
        """
        instance = self.whole_instance(np.zeros(len(self._data)), len(self._data))
        for name in self._formulation.column_only if as_selection else ():
            instance.component(name).deactivate()
        for objective in instance.component_objects(Objective):
            objective.deactivate()
        return instance

    def whole_instance(self, ranks: Floats, limit: int | None = None) -> ConcreteModel:
        """The price-out problem over all rows, with no prices."""
        return self.instance(np.arange(len(ranks)), ranks, np.zeros_like(ranks), limit or self.column_cap, self.floors)

    def instance(
        self,
        rows: Ints,
        ranks: Floats,
        prices: Floats,
        limit: int,
        floors: Ints,
        cuts: Sequence[Ints] = (),
        anchor: Anchor | None = None,
    ) -> ConcreteModel:
        """The price-out problem over these rows."""
        names = rows.tolist()
        classes = self._data.classes.tolist() or ["all"]  # a numeric target is one class
        labels = self._data.strata[rows]
        data = {
            "instances": names,
            "rank": dict(zip(names, ranks.tolist(), strict=True)),
            "price": {name: price for name, price in zip(names, prices.tolist(), strict=True) if price},
            "G": limit,
            "classes": classes,
            "rows_of": {name: rows[labels == label].tolist() for label, name in enumerate(classes)},
            "floor": dict(zip(classes, floors.tolist(), strict=True)),
            "cuts": list(range(len(cuts))),
            "cut_rows": {number: cut.tolist() for number, cut in enumerate(cuts)},
        }
        if anchor is not None:
            data |= {"anchor_rows": anchor.rows.tolist(), "max_changes": anchor.max_changes}
        instance = instantiate(self._formulation.model, data, self._data.row_data)
        fix(instance, self._limits.fixed)
        return instance

    def admits(self, columns: Columns) -> Bools:
        """Which columns may enter the master."""
        if columns.n_rows != len(self._data):
            raise IsoptError(f"These columns are over {columns.n_rows:,} rows: build them over {len(self._data):,}.")
        return self.allow(columns, any_size=self.exhaustive)

    def allow(self, columns: Columns, *, as_selection: bool = False, any_size: bool = False) -> Bools:
        """Which columns satisfy the constraints on a column or, if asked, just those on the final selection."""
        allowed = (columns.sizes > 0) & (any_size | (columns.sizes <= self.max_size))
        if self.floors.any():
            allowed &= (_class_counts(columns, self._data.strata, len(self.floors)) >= self.floors).all(axis=1)
        if self.user_constraints is not None:
            allowed &= self.user_constraints.hold_on_rows(columns, as_selection)
            if self.user_constraints.needs_solver(as_selection):
                allowed[allowed] = self._solved_feasible(self.user_constraints, columns.take(allowed), as_selection)
        return allowed

    def allow_selection(self, rows: Ints) -> bool:
        """Whether these rows may be the final selection."""
        return bool(self.allow(Columns.of([rows], len(self._data)), as_selection=True)[0])

    def repair(self, columns: Columns, rng: np.random.Generator, *, any_size: bool = False) -> Columns:
        """The columns, with feasible ones nearby in place of the others. Some may be dropped instead."""
        allowed = self.allow(columns, any_size=any_size)
        if allowed.all():
            return columns
        broken = columns.take(~allowed)
        feasible = Columns.join(columns.take(allowed), self.repaired_directly(broken, rng, any_size=any_size))
        if self.is_custom and len(feasible) < len(columns) / 2:
            spread = np.unique(np.linspace(0, len(broken) - 1, _REPAIRS).astype(int))
            repaired = Columns.of(self._repaired_in_time(broken.take(spread), rng), columns.n_rows)
            feasible = Columns.join(feasible, repaired)
        return feasible

    def repaired_directly(self, columns: Columns, rng: np.random.Generator, *, any_size: bool = False) -> Columns:
        """Fit each column to the size, the floors and the forced rows, with no solver, and keep the feasible ones."""
        cap = len(self._data) if any_size else self.max_size
        fitted = Columns.of((self._within_limits(rows, cap, rng) for rows in columns), columns.n_rows)
        return fitted.take(self.allow(fitted, any_size=any_size))

    def nearest_feasible(self, rows: Ints, rng: np.random.Generator, seconds: float = SOLVER_SECONDS) -> Ints:
        """A feasible column near these rows: by a greedy repair, or else the nearest that the solver finds.

        It is empty if the solver was given less than its usual time, and found none in that.
        """
        if not self.is_custom:
            return self._within_limits(rows, self.max_size, rng)
        if not self.needs_solver and len(repaired := self._greedily_repaired(rows, rng)):
            return repaired
        gains = rng.uniform(-1.2, -0.8, len(self._data))
        gains[rows] *= -1
        instance = self.whole_instance(gains)
        outcome = self.solver.solve(instance, seconds)
        if outcome == "unfinished" and seconds < SOLVER_SECONDS:
            return np.empty(0, int)
        if outcome == "infeasible":
            raise self._conflict_error(instance)
        if outcome == "unfinished":
            raise InfeasibleError(
                f"No selection was found in {SOLVER_SECONDS:g} s that satisfies the constraints: relax one of them."
            )
        return chosen_rows(instance)

    def slacks(self, rows: Ints) -> dict[str, Slack]:
        """The slack of each of the user's constraints at this selection. Their own variables are set low."""
        if self.user_constraints is None:
            return {}
        instance = self.whole_instance(np.zeros(len(self._data)))
        constraints = added_constraints(instance, OWN_CONSTRAINTS)
        instance.a.fix(0)
        for i in rows.tolist():
            instance.a[i].fix(1)
        if self.needs_solver:
            for name in (*OWN_CONSTRAINTS, *self._formulation.column_only):
                instance.component(name).deactivate()
            replace_objective(instance, self.user_constraints.total_of_variables(instance))
            self.solver.solve(instance, SOLVER_SECONDS)
            for constraint in constraints.values():
                constraint.activate()
        instance.a.unfix()
        return slacks_of(constraints)

    def _conflict_error(self, instance: ConcreteModel) -> InfeasibleError:
        settings = {
            f"{self._cap_name}={self.column_cap}": instance.at_most_G_rows,
            f"min_per_class={self._limits.min_per_class}": instance.class_floor,
        }
        return conflict_error(instance, self.solver, added_constraints(instance, OWN_CONSTRAINTS), settings)

    def _greedily_repaired(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """A feasible column that swaps some of these rows for random others, or no rows if none was found."""
        rows = self._within_limits(rows, self.column_cap, rng)
        others = np.setdiff1d(np.flatnonzero(~self.banned), rows)
        movable = np.append(rows, self.side_constraints.sample(others, _REPAIR_CANDIDATES + len(rows), rng))
        repair = self.side_constraints.repair_among(movable, rng.random(len(movable)), self.column_cap)
        is_kept = repair(np.arange(len(movable)) < len(rows), self.required[movable]) if repair else None
        repaired = Columns.of([rows[:0] if is_kept is None else movable[is_kept]], len(self._data))
        return repaired[0] if self.allow(repaired)[0] else rows[:0]

    def _repaired_in_time(self, columns: Columns, rng: np.random.Generator) -> Iterator[Ints]:
        for rows in columns:
            seconds = min(self._clock.remaining, SOLVER_SECONDS)
            if seconds and len(repaired := self.nearest_feasible(rows, rng, seconds)):
                yield repaired

    def _solved_feasible(self, constraints: UserConstraints, columns: Columns, as_selection: bool) -> Bools:
        """Which columns the solver finds feasible. Those past the limit on solves count as infeasible."""
        allowed = np.zeros(len(columns), bool)
        n_solves = 0
        for j, key in enumerate(columns.keys().tolist()):
            is_feasible = constraints.known_feasibility(key, as_selection)
            if is_feasible is None and (self.exhaustive or n_solves < (_SOLVER_CHECKS if self._clock.remaining else 1)):
                is_feasible = constraints.solve_feasibility(columns[j], key, as_selection)
                n_solves += 1
            allowed[j] = bool(is_feasible)
        return allowed

    def _within_limits(self, rows: Ints, cap: int, rng: np.random.Generator) -> Ints:
        """The required rows, what the floors need, and as many of these rows as the cap allows."""
        priority = rng.random(len(self._data)) - 1 + 2 * self.required
        priority[rows] += 1
        free = np.flatnonzero(~self.banned)
        return free[best_rows(priority[free], self._data.strata[free], self.floors, cap)]

    def _read_user_model(self) -> None:
        """Read the user's constraints and objective term. A term that changes with the ranks is no sum over rows."""
        ones = np.ones(len(self._data))
        instance = self.whole_instance(ones)
        self.row_term, self.has_other_term = objective_term(instance, ones)
        if self.row_term.any():
            at_other_ranks, _ = objective_term(self.whole_instance(2 * ones), 2 * ones)
            self.has_other_term |= not np.allclose(at_other_ranks, self.row_term)
        self.user_constraints = UserConstraints(instance, self._formulation.column_only, self.solver)
        self.required = self.user_constraints.required
        self.banned = self.user_constraints.banned


def chosen_rows(instance: ConcreteModel) -> Ints:
    """The rows that a solved price-out instance keeps."""
    return np.array([i for i, variable in instance.a.items() if (variable.value or 0) > 0.5], dtype=np.int32)


def _class_counts(columns: Columns, labels: Ints, n_classes: int) -> Ints:
    cells = np.repeat(np.arange(len(columns)) * n_classes, columns.sizes) + labels[columns.rows]
    return np.bincount(cells, minlength=len(columns) * n_classes).reshape(-1, n_classes)


def _as_formulation(price_out: Any) -> PriceOut:
    if price_out is None:
        return price_out_problem()
    formulation = PriceOut(price_out) if isinstance(price_out, AbstractModel) else price_out
    if not isinstance(formulation, PriceOut) or any(formulation.model.component(n) is None for n in OWN_CONSTRAINTS):
        raise IsoptError("price_out must be a formulation that starts from isopt.models.price_out_problem().")
    return formulation
