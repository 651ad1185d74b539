"""The dissertation's pricer: rank the rows, solve the price-out model, and draw a pool around its optimum."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from isopt.colgen import MasterSolution
from isopt.data import Columns
from isopt.pricing._pools import Draw, cuts_pool, exact_pool, native_pool, refining_pool
from isopt.pricing._price_out import RESOLVES, Cuts, PriceOutRound
from isopt.pricing._sizes import Sizes
from isopt.subsets import Ranking, Rules, SubsetContext, Trace

_KEPT_CUTS = 100  # written cuts that are carried into the next round by the pool that lives on them


class RankedPricer:
    def __init__(self, ranking: Ranking, pool: Draw, sizes: Sizes, max_candidates: int) -> None:
        self._ranking = ranking
        self._pool = pool
        self._sizes = sizes
        self._max_candidates = max_candidates
        self._cuts = Cuts()
        self._solution: MasterSolution | None = None

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        self._renew_cuts(context)
        n_cuts = len(self._cuts.keys)
        size = self._sizes.column_size(context)
        ranks = self._ranking.rank(context.search)
        price_out = PriceOutRound(context, ranks, size, self._cuts, self._max_candidates)

        yield from self._draw(price_out, self._sizes.pool_size(context, size))

        context.trace = Trace(
            ranks=price_out.ranks,
            weights=price_out.all_weights,
            column_size=price_out.size,
            cuts=n_cuts,
            price_out=price_out.first_instance,
        )

    def follows_term(self, rules: Rules) -> bool:
        """Whether the pool follows a user's objective. Most draw from the rows' weights, and two solve the model."""
        if rules.has_other_term:
            return self._pool in (cuts_pool, native_pool)
        return self._pool not in (refining_pool, exact_pool)

    def _renew_cuts(self, context: SubsetContext) -> None:
        """Under other duals, a rejected column may improve."""
        previous = self._solution
        are_permanent = context.problem.master.formulation.permanent_cuts
        if context.age == 0 or previous is None or not (are_permanent or context.solution.has_duals_of(previous)):
            self._cuts = Cuts()
            self._cuts.add(context.columns)
        self._solution = context.solution
        del self._cuts.written[: -_KEPT_CUTS if self._pool is cuts_pool else -RESOLVES]

    def _draw(self, price_out: PriceOutRound, count: int) -> Iterator[Columns]:
        """The model's optimum, then the pool's columns: all distinct, feasible and cut off from now on."""
        drawn = [price_out.optimum()]
        self._cuts.add(drawn[0])
        yield drawn[0]

        def fresh(batches: Iterable[Columns]) -> Iterator[Columns]:
            for batch in batches:
                drawn.append(price_out.fresh(batch))
                self._cuts.add(drawn[-1])
                yield drawn[-1]

        if price_out.rules.exhaustive:  # the forced rows alone are a column too, and no pool lists it
            yield from fresh([*self._pool(price_out, count), Columns.of([price_out.fixed], drawn[0].n_rows)])
            return
        if count > len(drawn[0]) and price_out.limit > 0:
            yield from fresh(self._pool(price_out, count - len(drawn[0])))
        n_drawn = sum(map(len, drawn))
        if price_out.rules.is_custom and n_drawn < count / 4:
            first = Columns.join(*drawn).take(slice(1))
            yield from fresh([price_out.near_solver_optima(first, count - n_drawn)])
