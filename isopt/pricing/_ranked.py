"""The dissertation's pricer: rank the rows, solve the price-out model, and draw a pool around its optimum."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import linalg, stats

from isopt.colgen import MasterSolution
from isopt.core import Floats, Ints, IsoptError
from isopt.data import Columns, sample_rows
from isopt.pricing._pools import Draw, cuts_pool, exact_pool, native_pool, refining_pool
from isopt.pricing._price_out import RESOLVES, Cuts, PriceOutRound, Sizes
from isopt.subsets import Ranking, Rules, Search, SubsetContext, Trace

_KEPT_CUTS = 100  # no-good cuts that the "cuts" pool carries into the next round
_INFORMATION_ROWS = 10_000
_MAX_LEADING_COLUMNS = 500
_REGRESSION_COLUMNS, _REGRESSION_ROWS = 1_500, 6_000
_RIDGE = 0.3  # as a share of the mean squared length of a centred column


class RankedPricer:
    """Prices columns by ranks, a linear stand-in for the score, and so needs nothing of a learner but its fit."""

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
        """Whether the pool heeds the user's term in the price-out objective. Only two pools solve the model itself."""
        if rules.has_other_term:
            return self._pool in (cuts_pool, native_pool)
        return self._pool not in (refining_pool, exact_pool)

    def _renew_cuts(self, context: SubsetContext) -> None:
        """Drop the cuts when the duals change, since a column that was rejected may then improve."""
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


class FrequencyRanking:
    """Ranks a row by how many of the best columns hold it."""

    def __init__(self, coverage: float) -> None:
        self._coverage = coverage

    def rank(self, search: Search) -> Floats:
        leading = search.columns.take(_leading_columns(search, self._coverage))
        return np.bincount(leading.rows, minlength=search.n_rows).astype(float)


class InformationRanking:
    """Ranks a row by what the classifier loses when each of the best columns that hold it leaves their union."""

    def __init__(self, coverage: float) -> None:
        self._coverage = coverage
        self._leading: list[int] = []

    def rank(self, search: Search) -> Floats:
        estimator = search.problem.objective.learner.estimator
        if not hasattr(estimator, "predict_proba"):
            raise IsoptError(
                f"Information ranks need predict_proba, which {type(estimator).__name__} lacks: "
                "use ranking='frequency' or 'regression'."
            )
        if (leading := _leading_columns(search, self._coverage).tolist()) != self._leading:
            columns = search.columns.take(leading)
            union, judged = np.unique(columns.rows), sample_rows(search.labels, _INFORMATION_ROWS, search.rng)
            before = _behaviour(search, union, judged)
            losses = [before - _behaviour(search, np.setdiff1d(union, rows), judged) for rows in columns]
            self._leading, self._ranks = leading, columns.matrix().T @ np.array(losses)
        return self._ranks


class RegressionRanking:
    """Each round adds what a ridge regression of the last pool's scores on its memberships says of each row.

    Size has regressors of its own, so the ranks say which rows to take and leave how many to the master.
    """

    def __init__(self) -> None:
        self._ranks: Floats | None = None

    def rank(self, search: Search) -> Floats:
        if self._ranks is None:
            self._ranks = np.zeros(search.n_rows)
        recent = slice(-_REGRESSION_COLUMNS, None)
        columns, scores = search.checked.take(recent), search.checked_scores[recent]
        holders = np.bincount(columns.rows, minlength=search.n_rows)
        variation = holders * (len(columns) - holders)
        rows = np.argsort(-variation, kind="stable")[: min(np.count_nonzero(variation), _REGRESSION_ROWS)]
        if len(columns) > 3 and len(rows):
            sizes = np.vander(np.log(columns.sizes / columns.sizes.mean()), 3)
            members = _residuals(sizes, columns.matrix()[:, rows].toarray())
            # Order statistics, because a few very poor columns would otherwise decide the fit.
            effects = _ridge(members, _residuals(sizes, stats.rankdata(scores)))
            if effects.std() > 1e-9:
                self._ranks[rows] += effects / effects.std()
        return self._ranks


def _leading_columns(search: Search, coverage: float) -> Ints:
    """The best known columns, as many as it takes to cover the share R of the rows."""
    order = np.argsort(-search.scores, kind="stable")[:_MAX_LEADING_COLUMNS]
    covered = np.zeros(search.n_rows, bool)
    for count, j in enumerate(order, start=1):
        covered[search.columns[j]] = True
        if np.count_nonzero(covered) >= coverage * search.n_rows:
            return order[:count]
    return order


def _behaviour(search: Search, rows: Ints, judged: Ints) -> float:
    """The mean probability of the true class, counted as negative where the prediction is wrong."""
    probabilities, labels = search.problem.objective.learner.probabilities(rows, judged), search.labels[judged]
    true_class = probabilities[np.arange(len(judged)), labels]
    return float(np.where(probabilities.argmax(axis=1) == labels, true_class, -true_class).mean())


def _residuals(regressors: Floats, values: Floats) -> Floats:
    """What is left of the values after a least-squares fit on the regressors."""
    basis = linalg.orth(regressors)
    return values - basis @ (basis.T @ values)


def _ridge(members: Floats, targets: Floats) -> Floats:
    """The coefficients of a ridge regression, from the smaller of the two Gram matrices."""
    wide = members.shape[1] > len(members)
    gram = members @ members.T if wide else members.T @ members
    gram[np.diag_indices_from(gram)] += _RIDGE * np.trace(gram) / len(members) + 1e-6
    factor = linalg.cho_factor(gram)
    return members.T @ linalg.cho_solve(factor, targets) if wide else linalg.cho_solve(factor, members.T @ targets)
