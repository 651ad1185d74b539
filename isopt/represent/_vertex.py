"""Column generation for the totals: the few units whose weights meet them exactly."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import ConcreteModel

from isopt.colgen import ColumnStore, Driver, PricingContext, Problem, RestrictedMaster, Stopping
from isopt.core import Bools, Clock, Floats, Ints
from isopt.models import instantiate, totals_master
from isopt.represent._units import Units
from isopt.solvers import Solver

_PENALTY = 1_000.0  # for an error of one standard deviation, so that errors of 1e-9 still show in the reduced costs
_NEGLIGIBLE = 1e-9  # in standard deviations
_COUNT_IMPORTANCE = 300.0
_MAX_ROUNDS = 200

Pass = Callable[[Callable[[Units], Any]], list[Any]]  # applies a function to every partition of a table


@dataclass(frozen=True)
class Equations:
    """The totals as `shares @ statistics(units) = totals`, each in standard deviations, the most important first."""

    all_statistics: Callable[[Units], Floats]
    totals: Floats

    def __len__(self) -> int:
        return len(self.totals)

    def statistics(self, units: Units) -> Floats:
        return self.all_statistics(units)[:, : len(self)]

    def first(self, count: int) -> Equations:
        return replace(self, totals=self.totals[:count])

    def less(self, units: Units) -> Equations:
        """What remains to be met once these units are kept, with their weights as shares."""
        return replace(self, totals=self.totals - units.weights @ self.statistics(units))


class TotalsMaster(RestrictedMaster):
    """`isopt.models.totals_master` over the known units."""

    def __init__(self, equations: Equations, solver: Solver) -> None:
        super().__init__(solver)
        self._equations = equations

    def instance(self, columns: Units, scores: Floats) -> ConcreteModel:
        data = master_data(self._equations.statistics(columns), self._equations.totals)
        return instantiate(totals_master(), data, pd.DataFrame())

    def coefficients(self, columns: Units) -> Mapping[str, Floats]:
        return {"met": self._equations.statistics(columns)}


@dataclass(frozen=True)
class TotalsPricer:
    """Prices the pool, which is at hand, and passes over the whole table only if no unit in the pool improves."""

    equations: Equations
    pool: Units
    whole_table: Pass

    def price(self, context: PricingContext) -> Iterator[Units]:
        if context.solution.objective <= _PENALTY * _NEGLIGIBLE:
            return
        improving = partial(_most_improving, self.equations, context.duals["met"], context.columns.ids)
        found = improving(self.pool)
        yield found if len(found) else improving(Units.join(*self.whole_table(improving)))


class _NoCostOrLimit:
    """Only the slacks have a cost, and any unit may enter."""

    def score(self, columns: Units, clock: Clock) -> Floats:
        return np.zeros(len(columns))

    def admits(self, columns: Units) -> Bools:
        return np.ones(len(columns), bool)


def find_vertex(
    equations: Equations, pool: Units, whole_table: Pass, solver: Solver, rng: np.random.Generator, clock: Clock
) -> Units:
    """Units whose weights are shares that meet the totals, or come nearest if no shares do or the time runs out."""
    problem = Problem(_NoCostOrLimit(), _NoCostOrLimit(), TotalsMaster(equations, solver), "min")
    store = ColumnStore(pool.take(np.empty(0, int)))
    driver = Driver(problem, store, TotalsPricer(equations, pool, whole_table), Stopping(_MAX_ROUNDS))
    driver.seed(extreme_and_typical(pool, equations, len(equations) + 5, rng))
    driver.step()  # The first round runs whatever the time, so that there is always an answer.
    driver.clock = clock
    for _ in driver:
        pass
    assert driver.solution is not None
    shares = driver.solution.primal
    vertex = store.columns.take(np.flatnonzero(shares > 1e-14))
    shares = polished(shares[shares > 1e-14], equations.statistics(vertex), equations.totals)
    return vertex.with_weights(shares).take(np.flatnonzero(shares))


def extreme_and_typical(units: Units, equations: Equations, n_typical: int, rng: np.random.Generator) -> Units:
    """The units that have the most and the least of each statistic, and so many at random."""
    units = units.take(rng.permutation(len(units)))
    extremes = Units.join(*(_extremes(chunk, equations) for chunk in units.chunks()))
    typical = units.take(np.arange(min(n_typical, len(units))))
    return Units.join(_extremes(extremes, equations), typical).distinct()


def importance(n_totals: int) -> Floats:
    """How much an error in each total counts. The first total is the row count, which outweighs the others."""
    return np.append(_COUNT_IMPORTANCE, np.ones(n_totals - 1))


def master_data(statistics: Floats, totals: Floats) -> dict[str, Any]:
    """The data of `totals_master`, for a matrix of columns x totals."""
    return {
        "columns": list(range(len(statistics))),
        "totals": list(range(len(totals))),
        "t": dict(enumerate(totals.tolist())),
        "f": {s: _without_zeros(line) for s, line in enumerate(statistics.T)},
        "penalty": dict(enumerate((_PENALTY * importance(len(totals))).tolist())),
    }


def polished(shares: Floats, statistics: Floats, totals: Floats) -> Floats:
    """The shares without the small errors that a solver's tolerances leave. Totals with larger ones stay missed."""
    is_met = abs(totals - shares @ statistics) < 1e-5
    if not len(shares) or not is_met.any():
        return shares
    statistics, totals = statistics[:, is_met], totals[is_met]
    errors = totals - shares @ statistics
    corrected = np.maximum(shares + np.linalg.lstsq(statistics.T, errors, rcond=1e-10)[0], 0)
    return corrected if abs(totals - corrected @ statistics).max() < abs(errors).max() else shares


def fitting_vertex(
    find: Callable[[Equations], Units], equations: Equations, room: Callable[[Units], int], least: int
) -> tuple[Units, int]:
    """A vertex for as many of the first totals as leave `room` at 0 or more, but at least `least`, and their count."""
    count = len(equations)
    while True:
        vertex = find(equations.first(count))
        if room(vertex) >= 0 or count <= least:
            return vertex, count
        count = max(count + room(vertex), least)  # Each total takes at most one unit.


def _most_improving(equations: Equations, duals: Floats, known: Ints, units: Units) -> Units:
    reduced_costs = -equations.statistics(units) @ duals
    improving = np.flatnonzero((reduced_costs < -_PENALTY * _NEGLIGIBLE) & ~np.isin(units.ids, known))
    return units.take(improving[np.argsort(reduced_costs[improving], kind="stable")[: len(equations) // 2 + 5]])


def _extremes(units: Units, equations: Equations) -> Units:
    statistics = equations.statistics(units)
    return units.take(np.union1d(statistics.argmax(axis=0), statistics.argmin(axis=0)))


def _without_zeros(line: Floats) -> dict[int, float]:
    columns = np.flatnonzero(abs(line) > 1e-12)
    return dict(zip(columns.tolist(), line[columns].tolist(), strict=True))
