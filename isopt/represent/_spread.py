"""Spending the rows that the totals leave over on the table's joint distribution.

With a kernel K among the candidates, and each one's mean kernel k to the whole table, the shares x should solve

    min  x'Kx - 2 k'x        the squared maximum mean discrepancy, less a constant
    s.t. Z'x = t             the totals                                                (duals u)
         x >= 0, and at most max_size of them positive

This is column generation again, with a quadratic master. Not every solver takes one, so its optimality conditions
are solved here as a linear system. Each round adds rows of negative reduced cost, and then drops the rows that are
missed least. Every move keeps the totals. The limit on the size makes the search a heuristic.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from isopt.core import Bools, Clock, Floats, Ints

_FEWEST_ROUNDS, _MOST_ROUNDS = 8, 50
_ROUNDS_TIMES_ROWS = 10_000  # between those, since a round costs more the more rows are kept
_GIVE = 1e-10  # how far a total gives way per unit of its dual, so that the linear system is never singular
_PRICED_CLOSELY = 400  # rows whose gain is worked out in each round, beyond those that are added
_EXACT = 1e-8  # in standard deviations


@dataclass(frozen=True)
class Discrepancy:
    """How far some shares of the candidates are from the whole table."""

    kernel: Floats  # candidates x candidates
    mean_kernel: Floats
    statistics: Floats  # candidates x totals, in standard deviations
    totals: Floats

    def placed(self, rows: Ints, shares: Floats | float) -> Floats:
        """Every candidate's share, given those of the kept rows."""
        all_shares = np.zeros(len(self.kernel))
        all_shares[rows] = shares
        return all_shares

    def of_distribution(self, shares: Floats) -> float:
        rows = np.flatnonzero(shares)
        return float(shares[rows] @ (self.kernel[np.ix_(rows, rows)] @ shares[rows] - 2 * self.mean_kernel[rows]))

    def of_totals(self, shares: Floats) -> float:
        return float(np.linalg.norm(shares @ self.statistics - self.totals))

    def best_shares(self, rows: Ints) -> Floats:
        """The best shares of these rows, were they free to be negative, that come near the totals."""
        return np.linalg.solve(*self.optimality_conditions(rows, give=1e-2))[: len(rows)]

    def optimality_conditions(self, rows: Ints, give: float = _GIVE) -> tuple[Floats, Floats]:
        """The linear system whose solution is these rows' best shares, followed by the totals' duals."""
        statistics = self.statistics[rows]
        corner = -give * np.eye(len(self.totals))
        kernel = self.kernel[np.ix_(rows, rows)]
        matrix = np.block([[(kernel + kernel.T) / 2, statistics], [statistics.T, corner]])  # symmetric to the last bit
        return matrix, np.concatenate([self.mean_kernel[rows], self.totals])


def spread(
    discrepancy: Discrepancy, shares: Floats, max_size: int, rng: np.random.Generator, clock: Clock, is_forced: Bools
) -> Floats:
    """Improve on these shares, and keep the totals that they give. A forced row takes a place even with no share."""
    statistics = _orthonormal(discrepancy.statistics)
    problem = replace(discrepancy, statistics=statistics, totals=shares @ statistics)
    with clock.stoppable():
        for _ in range(np.clip(_ROUNDS_TIMES_ROWS // max_size, _FEWEST_ROUNDS, _MOST_ROUNDS)):
            clock.check()
            rows = np.flatnonzero(shares)
            count = max_size // 2 + 1 if len(rows) < 0.9 * max_size else int(rng.integers(1, max(max_size // 3, 6)))
            entering = _QuadraticMaster(problem, shares, rows).best_rows(count, rng)
            if not len(entering):
                break
            master = _QuadraticMaster(problem, shares, np.union1d(np.flatnonzero((shares > 0) | is_forced), entering))
            master.optimise()
            master.prune(max_size - int(is_forced.sum()), ~is_forced)
            trial = master.all_shares()
            if problem.of_totals(trial) <= _EXACT and problem.of_distribution(trial) < problem.of_distribution(shares):
                shares = trial
    return shares


def _orthonormal(statistics: Floats) -> Floats:
    """Uncorrelated statistics of unit size that fix the same totals, without those that the others imply."""
    directions, sizes, _ = np.linalg.svd(statistics / np.sqrt(len(statistics)), full_matrices=False)
    return directions[:, sizes > _EXACT] * np.sqrt(len(statistics))


class _QuadraticMaster:
    """The problem on a few rows. It holds the inverse of its optimality conditions, and updates it as rows leave."""

    def __init__(self, problem: Discrepancy, shares: Floats, rows: Ints) -> None:
        self._problem = problem
        self._rows = rows
        self._shares = shares[rows]
        self._is_in = np.ones(len(rows), bool)
        matrix, right_side = problem.optimality_conditions(rows)
        factors = lu_factor(matrix, check_finite=False)
        self._inverse = lu_solve(factors, np.eye(len(matrix)), check_finite=False).T
        self._solution = lu_solve(factors, right_side)  # its shares may be negative

    def all_shares(self) -> Floats:
        return self._problem.placed(self._rows, self._shares)

    def best_rows(self, count: int, rng: np.random.Generator) -> Ints:
        """Price every candidate, and return some of those whose entry would gain most."""
        problem, rows = self._problem, self._rows
        shares, duals = np.split(self._solution, [len(rows)])
        reduced_costs = shares @ problem.kernel[rows] - problem.mean_kernel + problem.statistics @ duals
        reduced_costs[rows] = 0
        improving = np.flatnonzero(reduced_costs < -1e-12)
        noise = rng.uniform(0.3, 1, len(improving))  # so that a round that failed is not repeated
        priced = improving[np.argsort(reduced_costs[improving] * noise)[: count + _PRICED_CLOSELY]]
        columns = np.hstack([problem.kernel[np.ix_(priced, rows)], problem.statistics[priced]])
        curvatures = problem.kernel[priced, priced] - np.einsum("ij,ij->i", columns @ self._inverse, columns)
        gains = reduced_costs[priced] ** 2 / np.maximum(curvatures, 1e-12)
        return priced[np.argsort(-gains * rng.uniform(0.3, 1, len(priced)))[:count]]

    def optimise(self) -> None:
        """Reach the best shares that are not negative, as Lawson and Hanson's active-set method does."""
        while self._move_towards(self._solution[: len(self._rows)]):
            pass

    def prune(self, most: int, is_free: Bools) -> None:
        """Drop rows, the least useful first, until at most so many of the free ones are left."""
        size = len(self._rows)
        while len(kept := np.flatnonzero(self._is_in & is_free[self._rows])) > most:
            losses = self._shares[kept] ** 2 / np.maximum(self._inverse[kept, kept], 1e-300)
            leaving = kept[losses.argmin()]
            without = (
                self._shares - self._inverse[leaving, :size] * self._shares[leaving] / self._inverse[leaving, leaving]
            )
            without[leaving] = 0
            if not self._move_towards(without):
                self._remove(leaving)
            self.optimise()

    def _move_towards(self, goal: Floats) -> bool:
        """Go as far as no share turns negative. If one stops the move, remove its row and return True."""
        goal = np.where(self._is_in, goal, 0)
        blocking = np.flatnonzero(goal < 0)
        if not len(blocking):
            self._shares = goal
            return False
        steps = self._shares[blocking] / (self._shares[blocking] - goal[blocking])
        self._shares = np.maximum(self._shares + steps.min() * (goal - self._shares), 0)
        self._remove(blocking[steps.argmin()])
        return True

    def _remove(self, position: int) -> None:
        line = self._inverse[position].copy()
        self._solution -= line * (self._solution[position] / line[position])
        self._inverse -= np.outer(line, line / line[position])
        self._is_in[position] = False
        self._shares[position] = 0
