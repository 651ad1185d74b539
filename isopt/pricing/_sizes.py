"""G and K: the most rows in a generated column, and the columns checked in a round."""

from __future__ import annotations

import math

from isopt.subsets import GreedyUnion, SubsetContext

_GROWTH = 1.15  # how far G may pass the size that the master prefers
_POOL_SIZE = 400
_SLOW_POOL_SIZE = 60
_LEAST_POOL_SIZE = 40
_FULL_POOL_WORK = 60_000  # rows x attributes x classes of a column up to which the pool has its full size


class Sizes:
    """Takes the selector's `column_size` and `pool_size`."""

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
    """The master weighs the size curve against the price of a row, and its solution has the best size."""
    shares = context.solution.primal
    preferred = shares @ context.columns.sizes / max(shares.sum(), 1e-9)
    size = min(math.ceil(_GROWTH * preferred), context.budget)
    return max(size, len(context.incumbent) or int(context.columns.sizes.min()))
