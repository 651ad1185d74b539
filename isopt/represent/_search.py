"""From the totals to the kept rows: a vertex that meets them, more rows for the distribution, and then the weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from isopt.core import Clock, Floats, InfeasibleError, Ints, Report
from isopt.represent._constraints import LinearLimits, UsersConstraints
from isopt.represent._kernel import kernels
from isopt.represent._population import Population
from isopt.represent._spread import Discrepancy, spread
from isopt.represent._totals import Priority, Totals
from isopt.represent._units import Units
from isopt.represent._vertex import Equations, extreme_and_typical, find_vertex, fitting_vertex, polished
from isopt.represent._weights import ShareBounds, merit, restricted_shares, whole_shares
from isopt.solvers import Solver

MOST_KEPT = 2_000
USUAL_SIZE = 200  # the most units that are kept unasked, unless the totals need more

_POOL_SIZE = 3_000
_POOL_ROWS = 16_000
_FILLER_RANKS = (0.05, 0.3, 0.6, 0.8, 0.9, 0.95)  # of the unkept rows beside the kept ones' 1, for each new start


@dataclass(frozen=True)
class Request:
    """What the user asked of the kept units."""

    max_size: int | None
    weights: str
    min_weight: float | None
    max_weight: float | None

    @property
    def is_free(self) -> bool:
        return self.weights == "free" and self.min_weight is None and self.max_weight is None


def pool_size(population: Population, size: int) -> int:
    """How many candidates are drawn at random."""
    return max(min(_POOL_SIZE, _POOL_ROWS * population.n_units // population.n_rows), 3 * size)


@dataclass
class WeightedSearch:
    """One search. A unit's share is its weight over `population.unit_weight`."""

    population: Population
    sample: Units
    totals: Totals
    request: Request
    constraints: UsersConstraints | None
    solver: Solver
    rng: np.random.Generator
    clock: Clock
    report: Report

    def run(self) -> Units:
        """The kept units, with their weights."""
        request, population = self.request, self.population
        is_plain = request.is_free and self.constraints is None
        if is_plain and request.max_size == population.n_units:
            return Units.join(*population.map(lambda chunk: chunk))

        self.report("Meeting the totals", 0, 3)
        forced, feasible = self._constrained_units()
        pool = self._pool(feasible)
        vertex, equations = self._vertex(pool, forced)
        if is_plain and request.max_size is None and self.totals.count_up_to(Priority.MODEL) > 1:
            return self._weighted(vertex, vertex.weights)

        self.report("Matching the distribution", 1, 3)
        usual = max(2 * len(vertex), min(math.isqrt(population.n_units), USUAL_SIZE)) + len(feasible)
        usual = max(usual, math.ceil(1.25 * population.unit_weight / (request.max_weight or math.inf)))
        size = self._within_bounds(request.max_size or min(usual, population.n_units, MOST_KEPT))
        pool = Units.join(pool, vertex).distinct()
        kernel, mean_kernel = kernels(pool, self.sample, population.schema.n_levels > 0, self.rng)
        discrepancy = Discrepancy(kernel, mean_kernel, equations.statistics(pool), equations.totals)
        # A forced unit stands at least for itself. The search spreads the shares above those floors.
        floors, above = _shares_in(pool, forced), _shares_in(pool, vertex)
        rest = replace(discrepancy, mean_kernel=mean_kernel - floors[floors > 0] @ kernel[floors > 0])
        shares: Floats = floors + spread(rest, above, size, self.rng, self.clock, floors > 0)
        rows = np.flatnonzero(shares)
        shares[rows] = polished(shares[rows], discrepancy.statistics[rows], equations.totals)

        if not is_plain:
            self.report("Fitting the weights", 2, 3)
            shares = self._restricted(discrepancy, pool, shares, size)
        return self._weighted(pool.take(np.flatnonzero(shares)), shares[shares > 0])

    def _constrained_units(self) -> tuple[Units, Units]:
        """The units that the user's constraints force in, with their own shares, and one feasible selection."""
        population, max_size = self.population, self.request.max_size
        if self.constraints is None:
            nothing = self.sample.take(np.empty(0, int))
            return nothing, nothing
        ids = np.concatenate(population.map(lambda chunk: chunk.ids))
        ranks = self.rng.uniform(0.9, 1, len(ids)) * (1 if max_size else -1)
        chosen = self.constraints.choose(ids, ranks, *self._size_range(self._most_units()))
        forced = population.units(self.constraints.required)
        return forced.with_weights(forced.weights / population.unit_weight), population.units(chosen)

    def _most_units(self) -> int:
        return self._within_bounds(self.request.max_size or min(MOST_KEPT, self.population.n_units))

    def _allowed(self, units: Units) -> Units:
        if self.constraints is None:
            return units
        return units.take(np.flatnonzero(~np.isin(units.ids, self.constraints.banned)))

    def _pool(self, feasible: Units) -> Units:
        """The candidates. With the feasible selection among them, the constraints can always be met."""
        size = self.request.max_size or USUAL_SIZE
        sample = Units.join(self._allowed(self.sample), feasible)
        drawn = extreme_and_typical(
            sample, self.totals.equations.first(2 * size), pool_size(self.population, size), self.rng
        )
        return Units.join(drawn, feasible).distinct()

    def _vertex(self, pool: Units, forced: Units) -> tuple[Units, Equations]:
        """Shares that meet, beside the forced units', as many of the totals as fit. Returns those totals too."""
        size = self._most_units()
        equations = self.totals.equations

        def whole_table(price: Callable[[Units], Any]) -> list[Any]:
            return self.population.map(lambda chunk: price(self._allowed(chunk)))

        def find(first: Equations) -> Units:
            if len(forced) >= size:
                return find_vertex(first, forced, lambda price: [price(forced)], self.solver, self.rng, self.clock)
            return find_vertex(first, pool, whole_table, self.solver, self.rng, self.clock)

        def room(vertex: Units) -> int:
            return size - len(np.union1d(vertex.ids, forced.ids))

        demanded = self.totals.count_up_to(Priority.NAMED)
        remaining = equations.less(forced)
        # The rare levels get rows of their own only if all of them can.
        count = len(equations)
        if count > max(2 * size, demanded) or room(vertex := find(remaining)) < 0:
            count = min(self.totals.count_up_to(Priority.COMMON_LEVEL), max(2 * size, demanded))
            vertex, count = fitting_vertex(find, remaining.first(count), room, demanded)
        if room(vertex) < 0:
            what = "The same model" if self.totals.count_up_to(Priority.MODEL) > 1 else "Meeting the named totals"
            raise InfeasibleError(
                f"{what} needs {size - room(vertex):,} {self.population.unit_name}, and only {size:,} may be kept: "
                "raise max_size, or ask for less."
            )
        return vertex, equations.first(count)

    def _weight_range(self) -> tuple[float, float]:
        request = self.request
        least, most = request.min_weight or 0.0, request.max_weight or math.inf
        return (max(math.ceil(least), 1), np.floor(most)) if request.weights == "whole" else (least, most)

    def _within_bounds(self, size: int) -> int:
        """The most units, up to this size, that can each have the least weight."""
        least, _ = self._weight_range()
        return max(min(size, math.floor(self.population.unit_weight / least + 1e-9)), 1) if least else size

    def _size_range(self, size: int) -> tuple[int, int]:
        """The fewest and the most units whose weights can add up to the table's."""
        least, most = self._weight_range()
        total = self.population.unit_weight
        is_equal = self.request.weights == "equal"
        if size * most < total * (1 - 1e-9) or least > min(most, total) or (is_equal and size != self.request.max_size):
            raise InfeasibleError(
                f"No {self.request.max_size or size:,} weights from {least:g} to {most:g} add up to the table's "
                f"{total:,.6g}: change max_size, min_weight or max_weight."
            )
        return size if is_equal else max(math.ceil(total / most - 1e-9), 1), size

    def _restricted(self, discrepancy: Discrepancy, pool: Units, free: Floats, size: int) -> Floats:
        """From the best free shares to ones that the bounds and the user's constraints allow."""
        one = 1 / self.population.unit_weight
        fewest, size = self._size_range(size)
        least, most = self._weight_range()
        # A kept unit has some weight, even where the totals would be better off without it.
        bounds = ShareBounds(
            least * one or min(one, 1e-3 / size), min(most * one, 1 / discrepancy.statistics[:, 0].min())
        )
        if self.request.weights == "equal":
            bounds = ShareBounds(1 / size, 1 / size)

        def improved(rows: Ints, limits: LinearLimits) -> Floats:
            if bounds.hold(free) and np.array_equal(rows, np.flatnonzero(free)):
                return free
            return restricted_shares(discrepancy, rows, bounds, limits, self.solver, self.clock)

        if self.constraints is None:
            count = max(np.count_nonzero(free), fewest) if bounds.hold(free) else size
            rows = np.sort(np.lexsort([self.rng.random(len(pool)), -free])[:count])
            shares = improved(rows, LinearLimits.none(len(pool)))
        else:
            shares = self._best_of_starts(self.constraints, discrepancy, pool, free, (fewest, size), improved)
        return whole_shares(discrepancy, shares, one, bounds) if self.request.weights == "whole" else shares

    def _best_of_starts(
        self,
        constraints: UsersConstraints,
        discrepancy: Discrepancy,
        pool: Units,
        free: Floats,
        sizes: tuple[int, int],
        improved: Callable[[Ints, LinearLimits], Floats],
    ) -> Floats:
        """The user's model turns the free selection into feasible ones, which are less and less like it."""
        found: list[Floats] = []
        is_allowed = ~np.isin(pool.ids, constraints.banned)
        with self.clock.stoppable():
            for filler in _FILLER_RANKS:
                # A unit with a small share is often the only one of its level, so it is the last to go.
                ranks = np.where(free > 0, 1.2 - 0.2 * free / free.max(), filler * self.rng.uniform(0.8, 1, len(pool)))
                chosen = constraints.choose(pool.ids[is_allowed], ranks[is_allowed], *sizes)
                found.append(improved(np.searchsorted(pool.ids, chosen), constraints.limits(pool.ids)))
                if found[-1] is free:
                    break
                self.clock.check()
        return min(found, key=lambda shares: merit(discrepancy, shares))

    def _weighted(self, kept: Units, shares: Floats) -> Units:
        """The weights add up to the table's, unless whole or bounded weights of unequal groups cannot."""
        weights = shares * self.population.unit_weight
        if self.request.weights == "whole":
            return kept.with_weights(weights.round())
        weights *= self.population.weight / (weights @ kept.sizes)
        weights = np.array([float(f"{weight:.13g}") for weight in weights])  # so that 1.9999999999999936 reads as 2
        return kept.with_weights(weights.clip(*self._weight_range()))


def _shares_in(pool: Units, units: Units) -> Floats:
    return np.bincount(np.searchsorted(pool.ids, units.ids), units.weights, len(pool)).astype(float)
