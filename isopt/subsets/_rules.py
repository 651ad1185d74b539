"""The constraints on which rows go together: `max_size`, the class floors, and the user's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pyomo.core import AbstractModel, ConcreteModel, Constraint

from isopt._checks import row_count
from isopt._clock import Clock
from isopt._errors import InfeasibleError, IsoptError
from isopt._types import Bools, Floats, Ints
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.models import PriceOut, price_out_problem
from isopt.models._data import instantiate
from isopt.models._price_out import OWN_CONSTRAINTS
from isopt.solvers import Solver
from isopt.solvers._matrix import LinearRows, linear_rows
from isopt.subsets._sampling import best_rows

SOLVER_SECONDS = 60.0  # for one integer program
_SOLVER_CHECKS = 40  # columns checked at a time against constraints that have variables of their own
_SOLVER_REPAIRS = 12
_CELLS = 1 << 22  # values of constraints held at a time


@dataclass(frozen=True)
class Limits:
    max_size: int | float | None = None
    min_per_class: int = 0
    column_size: int | None = None  # the most rows of a generated column
    price_out: Any = None  # a formulation with the user's constraints
    exhaustive: bool = False  # whether no feasible column may be passed over


class Anchor(NamedTuple):
    """A column from which a new one may differ in only so many rows."""

    rows: Ints
    max_changes: int


class Rules:
    def __init__(self, data: TrainingSet, limits: Limits, solver: Solver, clock: Clock) -> None:
        self.solver = solver
        self.max_size = row_count(limits.max_size, len(data))
        self.column_size = limits.column_size
        self.column_cap = min(self.max_size, limits.column_size or self.max_size)
        self.floors = np.minimum(limits.min_per_class, data.stratum_counts)
        self.required = np.zeros(len(data), bool)
        self.banned = np.zeros(len(data), bool)
        self.is_custom = limits.price_out is not None
        self.exhaustive = limits.exhaustive
        self._data = data
        self._clock = clock
        self._verdicts: dict[tuple[int, bool], bool] = {}  # the solver's, by column
        self._formulation = _as_formulation(limits.price_out)
        if self.floors.sum() > self.column_cap:
            bound = "max_size" if self.column_cap == self.max_size else "column_size"
            raise InfeasibleError(
                f"min_per_class={limits.min_per_class} needs {self.floors.sum():,} rows, but {bound} allows "
                f"{self.column_cap:,}: raise {bound} or lower min_per_class."
            )
        if self.is_custom:
            self._read_custom_constraints()

    @property
    def needs_solver(self) -> bool:
        """Whether the user's constraints have variables of their own, so that checking a column takes a solve."""
        return self.is_custom and self._has_own_variables(self._column_rows)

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
        return instantiate(self._formulation.model, data, self._data.row_data)

    def admits(self, columns: Columns) -> Bools:
        """Which columns may enter the master."""
        if columns.n_rows != len(self._data):
            raise IsoptError(f"These columns are over {columns.n_rows:,} rows: build them over {len(self._data):,}.")
        return self.allow(columns, any_size=self.exhaustive)

    def allow(self, columns: Columns, *, as_selection: bool = False, any_size: bool = False) -> Bools:
        """Which columns satisfy the constraints on a column or, if asked, just those on the final selection."""
        allowed = (columns.sizes > 0) & (any_size | (columns.sizes <= self.max_size))
        if self.floors.any():
            allowed &= (class_counts(columns, self._data.strata, len(self.floors)) >= self.floors).all(axis=1)
        if self.is_custom:
            rows = self._selection_rows if as_selection else self._column_rows
            allowed &= (columns.total(self.required) == self.required.sum()) & (columns.total(self.banned) == 0)
            allowed &= self._within(rows, columns)
            if self._has_own_variables(rows):
                waiting, keys = np.flatnonzero(allowed), columns.keys().tolist()
                allowed[waiting] = False
                for j in waiting if self.exhaustive else waiting[:_SOLVER_CHECKS]:
                    if (key := (keys[j], as_selection)) not in self._verdicts:
                        self._verdicts[key] = self._completes(columns[j], as_selection)
                    allowed[j] = self._verdicts[key]
        return allowed

    def allow_selection(self, rows: Ints) -> bool:
        return bool(self.allow(Columns.of([rows], len(self._data)), as_selection=True)[0])

    def repair(self, columns: Columns, rng: np.random.Generator, *, any_size: bool = False) -> Columns:
        """The columns, with feasible ones nearby in place of the others. Some may be dropped instead."""
        allowed = self.allow(columns, any_size=any_size)
        if allowed.all():
            return columns
        broken, cap = columns.take(~allowed), len(self._data) if any_size else self.max_size
        mended = Columns.of((self._mend(rows, cap, rng) for rows in broken), columns.n_rows)
        feasible = Columns.join(columns.take(allowed), mended.take(self.allow(mended, any_size=any_size)))
        if self.is_custom and len(feasible) < len(columns) / 2:
            spread = np.unique(np.linspace(0, len(broken) - 1, _SOLVER_REPAIRS).astype(int))
            in_time = (j for j in spread if self._clock.remaining)
            solved = Columns.of((self.nearest_feasible(broken[j], rng) for j in in_time), columns.n_rows)
            feasible = Columns.join(feasible, solved)
        return feasible

    def nearest_feasible(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """A feasible column that differs from these rows in as few places as the solver can manage."""
        if not self.is_custom:
            return self._mend(rows, self.max_size, rng)
        gains = rng.uniform(-1.2, -0.8, len(self._data))
        gains[rows] *= -1
        instance = self._whole_instance(gains, self.column_cap)
        outcome = self.solver.solve(instance, SOLVER_SECONDS)
        if outcome not in ("optimal", "feasible"):
            found = "exists" if outcome == "infeasible" else f"was found in {SOLVER_SECONDS:g} s"
            raise InfeasibleError(
                f"The price-out problem is infeasible: no selection {found} that satisfies its constraints with "
                "max_size, column_size and min_per_class, so relax one of them."
            )
        return chosen_rows(instance)

    def _has_own_variables(self, rows: LinearRows) -> bool:
        return len(rows.variables) > len(self._data)

    def _mend(self, rows: Ints, cap: int, rng: np.random.Generator) -> Ints:
        priority = rng.random(len(self._data)) - 1 + 2 * self.required
        priority[rows] += 1
        free = np.flatnonzero(~self.banned)
        return free[best_rows(priority[free], self._data.strata[free], self.floors, cap)]

    def _whole_instance(self, gains: Floats, limit: int) -> ConcreteModel:
        return self.instance(np.arange(len(gains)), gains, np.zeros_like(gains), limit, self.floors)

    def _read_custom_constraints(self) -> None:
        self._checker = instance = self._whole_instance(np.ones(len(self._data)), len(self._data))
        own = [instance.component(name) for name in OWN_CONSTRAINTS]
        added = [c for c in instance.component_objects(Constraint, active=True) if not any(c is o for o in own)]
        if unknown := set(self._formulation.column_only) - {component.name for component in added}:
            raise IsoptError(f"column_only names {unknown.pop()!r}, which was not added to the price-out model.")
        binding = [component for component in added if component.name not in self._formulation.column_only]
        self._column_rows, self._selection_rows = (
            linear_rows([row for component in group for row in component.values()], first=instance.a.values())
            for group in (added, binding)
        )
        self.required, self.banned = _forced_rows(self._selection_rows, len(self._data))

    def _within(self, rows: LinearRows, columns: Columns) -> Bools:
        """Which columns satisfy the constraints that have no variable of their own, given the forced rows."""
        matrix, others = rows.matrix[:, : len(self._data)], rows.matrix[:, len(self._data) :]
        lower, upper = rows.lower - 1e-7, rows.upper + 1e-7
        forced, free = matrix @ self.required, ~(self.required | self.banned)
        can_fail = (forced + matrix.minimum(0) @ free < lower) | (forced + matrix.maximum(0) @ free > upper)
        checked = np.flatnonzero(can_fail & (np.diff(others.indptr) == 0))
        members, within = columns.matrix(), np.ones(len(columns), bool)
        for part in np.array_split(checked, len(checked) * len(columns) // _CELLS + 1):
            values = (members @ matrix[part].T).toarray()
            within &= ((values >= lower[part]) & (values <= upper[part])).all(axis=1)
        return within

    def _completes(self, rows: Ints, as_selection: bool) -> bool:
        """Whether the user's other variables can take values that suit these rows."""
        members = set(rows.tolist())
        for i, variable in self._checker.a.items():
            variable.fix(int(i in members))
        for name in OWN_CONSTRAINTS:
            self._checker.component(name).deactivate()
        for name in self._formulation.column_only:
            component = self._checker.component(name)
            component.deactivate() if as_selection else component.activate()
        return self.solver.solve(self._checker, SOLVER_SECONDS) in ("optimal", "feasible")


def chosen_rows(instance: ConcreteModel) -> Ints:
    return np.array([i for i, variable in instance.a.items() if (variable.value or 0) > 0.5], dtype=np.int32)


def class_counts(columns: Columns, labels: Ints, n_classes: int) -> Ints:
    cells = np.repeat(np.arange(len(columns)) * n_classes, columns.sizes) + labels[columns.rows]
    return np.bincount(cells, minlength=len(columns) * n_classes).reshape(-1, n_classes)


def _forced_rows(rows: LinearRows, n_rows: int) -> tuple[Bools, Bools]:
    """The rows that a bound, or a constraint on that row alone, forces in and out."""
    lower, upper = np.array([(a.value, a.value) if a.fixed else a.bounds for a in rows.variables[:n_rows]], float).T
    matrix = rows.matrix
    for number in np.flatnonzero(np.diff(matrix.indptr) == 1):
        i, coefficient = matrix.indices[matrix.indptr[number]], matrix.data[matrix.indptr[number]]
        if i < n_rows:
            low, high = sorted([rows.lower[number] / coefficient, rows.upper[number] / coefficient])
            lower[i], upper[i] = max(lower[i], low), min(upper[i], high)
    return lower > 1e-7, upper < 1 - 1e-7


def _as_formulation(price_out: Any) -> PriceOut:
    if price_out is None:
        return price_out_problem()
    formulation = PriceOut(price_out) if isinstance(price_out, AbstractModel) else price_out
    if not isinstance(formulation, PriceOut) or any(formulation.model.component(n) is None for n in OWN_CONSTRAINTS):
        raise IsoptError("price_out must be a formulation that starts from isopt.models.price_out_problem().")
    return formulation
