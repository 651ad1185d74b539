"""Weighted rows for statistics that the caller has worked out, such as the costs and slopes of scenarios."""

from collections.abc import Sequence

import numpy as np

from isopt.core import Clock, Floats, Ints
from isopt.represent._spread import Discrepancy, spread
from isopt.represent._units import Units
from isopt.represent._vertex import Equations, find_vertex, fitting_vertex
from isopt.solvers import Solver

_POOL_SIZE = 1_000


def match_totals(
    exact: Floats,
    approximate: Floats,
    weights: Floats,
    max_size: int,
    *,
    solver: Solver,
    rng: np.random.Generator,
    forced: Sequence[int] | Ints = (),
) -> tuple[Ints, Floats]:
    """At most `max_size` rows, and shares that sum to 1, whose means are those of all rows under `weights`.

    Both matrices are rows x statistics. As many means of `exact` are met as the size allows, in their order. The
    other rows go to the squared errors in the means of `approximate`, in the units that it has. The `forced` rows
    must be fewer than `max_size`, or as many. They are always returned, if need be with a share of 0.
    """
    forced = np.asarray(forced, int)
    shares = weights / weights.sum()
    deviations = exact - shares @ exact
    scales = np.sqrt(shares @ deviations**2)
    varies = scales > 1e-12 * abs(exact).max(axis=0, initial=0)
    statistics = np.column_stack([np.ones(len(shares)), deviations[:, varies] / scales[varies]])
    everything = Units.of_rows(np.arange(len(shares)), shares, statistics)
    candidates = everything if len(forced) < max_size else everything.take(forced)

    def find(equations: Equations) -> Units:
        return find_vertex(equations, candidates, lambda price: [price(candidates)], solver, rng, Clock())

    equations = Equations(lambda units: units.values, shares @ statistics).first(max(max_size - len(forced), 1))
    vertex, count = fitting_vertex(find, equations, lambda units: max_size - len(np.union1d(units.ids, forced)), 1)

    deviations = approximate - shares @ approximate
    extremes = [deviations.argmax(axis=0), deviations.argmin(axis=0)]
    pool = np.unique(np.concatenate([vertex.ids, forced, *extremes, rng.permutation(len(shares))[:_POOL_SIZE]]))
    kernel = deviations[pool] @ deviations[pool].T
    kernel /= max(kernel.diagonal().mean(), 1e-300)
    kernel[np.diag_indices(len(pool))] += 1e-9  # Rows that are alike then leave the kernel regular.
    start = np.zeros(len(pool))
    start[np.searchsorted(pool, vertex.ids)] = vertex.weights
    is_forced = np.isin(pool, forced)
    discrepancy = Discrepancy(kernel, np.zeros(len(pool)), statistics[pool, :count], equations.totals[:count])
    found = spread(discrepancy, start, max_size, rng, Clock(), is_forced)
    is_kept = (found > 0) | is_forced
    return pool[is_kept], found[is_kept] / found.sum()
