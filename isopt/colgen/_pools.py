"""Pools: K columns from one price-out problem."""

from __future__ import annotations

import numpy as np

from isopt._errors import IsoptError
from isopt.colgen._exchange import ExchangePool
from isopt.colgen._pricing import Pricing
from isopt.colgen._sampling import noisy_optima, ranked_solutions
from isopt.data._columns import Columns

MAX_ENUMERATED_ROWS = 16
_MAX_RANKED_CELLS = 1 << 28
_SMALLEST_SHARE = 0.88  # of G, for a sampled column's own size limit
_NOISE, _COOLING, _LEAST_NOISE = 2.0, 0.68, 0.12  # in standard deviations of the weights
_NOISE_SPREAD = 0.3  # between the columns of a pool, on a logarithmic scale
_SAMPLED_ROUNDS = 12


class SampledPool:
    """Optima of the price-out objective under noise, which shrinks from round to round as the ranks firm up."""

    def draw(self, pricing: Pricing, count: int) -> Columns:
        rng, limit = pricing.rng, pricing.limit
        least = min(max(int(_SMALLEST_SHARE * limit), pricing._floors.sum(), 1), limit)
        noise = max(_NOISE / (1 + pricing._age) ** _COOLING, _LEAST_NOISE) * max(pricing.weights.std(), 1e-3)
        scales = noise * rng.lognormal(sigma=_NOISE_SPREAD, size=count)
        scales[: count // 10] *= rng.random(count // 10)  # some columns stay close to the optimum
        limits = rng.integers(least, limit + 1, size=count)
        return pricing.columns(noisy_optima(pricing.weights, pricing._labels, pricing._floors, limits, scales, rng))


class RefiningPool:
    """Sampled columns until the ranks have settled, then exchanges of rows, which find what no linear rank can."""

    def draw(self, pricing: Pricing, count: int) -> Columns:
        is_sampled = pricing._age < _SAMPLED_ROUNDS or pricing._rules.needs_solver
        return (SampledPool() if is_sampled else ExchangePool()).draw(pricing, count)


class KBestPool:
    """The exact next-best solutions, by ranked enumeration under the size limit."""

    def draw(self, pricing: Pricing, count: int) -> Columns:
        asked, most = (
            count + 1,
            max(min(_MAX_RANKED_CELLS // len(pricing.rows), 64 * count + 4096), count + 1),
        )
        while True:
            ranked = ranked_solutions(pricing.weights, 1, pricing.limit, asked)
            fresh = pricing._fresh(pricing.columns(ranked))
            if len(fresh) >= count or len(ranked) < asked:
                return fresh.take(slice(count))
            if asked == most:  # the floors or the user's constraints rule out most of the leading solutions
                return Columns.join(fresh, SampledPool().draw(pricing, count - len(fresh)))
            asked = min(4 * asked, most)


class CutsPool:
    """Solve the model, cut its optimum off, and repeat."""

    def draw(self, pricing: Pricing, count: int) -> Columns:
        found = [pricing.solve()]
        while len(found) < count and len(found[-1]):
            found.append(pricing.solve())
        return Columns.join(*found)


class NativePool:
    """The solver's own pool of best solutions."""

    def draw(self, pricing: Pricing, count: int) -> Columns:
        search, instance = pricing._search, pricing._model(pricing._perturbed)
        binaries = [instance.a[i] for i in pricing.rows.tolist()]
        for asked in (count, 4 * count, 16 * count):
            found = search._solver.solution_pool(instance, binaries, asked, search._clock.solver_limit())  # type: ignore[union-attr]
            fresh = pricing._fresh(pricing.columns(Columns.from_mask(found)))
            if len(fresh) >= count or len(found) < asked:
                break
        return fresh.take(slice(count))


class ExactPool:
    """Every column, whatever K is. Only with this pool does "no improving column" prove optimality."""

    def draw(self, pricing: Pricing, count: int) -> Columns:
        return pricing.columns(every_column(len(pricing.rows)))


def every_column(n_rows: int) -> Columns:
    if n_rows > MAX_ENUMERATED_ROWS:
        raise IsoptError(
            f"Every column can be listed for at most {MAX_ENUMERATED_ROWS} rows, not {n_rows:,}: use fewer."
        )
    return Columns.from_mask((np.arange(1, 1 << n_rows)[:, None] >> np.arange(n_rows)) & 1 == 1)
