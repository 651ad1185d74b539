"""The work at each node of the tree: its first columns, its feasibility, dives from it, and the branch."""

from __future__ import annotations

import itertools
import math

import numpy as np

from isopt.colgen._certificate import Certifier
from isopt.colgen._driver import Driver, Step
from isopt.colgen._pricer import Bound
from isopt.colgen._problem import Problem
from isopt.colgen.decomposition._diving import Diver, Mixture, has_final_bound, is_beaten
from isopt.colgen.decomposition._master import LARGEST_PENALTY, BlockMaster
from isopt.colgen.decomposition._node import Branch
from isopt.colgen.decomposition._pricing import BlockPricer
from isopt.core import Floats, Ints

_DIVING_SHARE = 0.15  # of the tree's rounds
_DIVING_ROUNDS = 20  # of one dive, for each linking row
_ROOT_DIVING_ROUNDS = 300  # the same at the root if blocks are identical, since branching can then do little
_SOLVER_EFFORT = 10  # rounds of knapsacks that take about as long as one in which a solver prices
_MOST_UNSPLIT = 20  # nodes that could not be split, after which the search gives up


class BlockBrancher:
    """A `Brancher` on the user's own integer variables. Such a branch is a bound, so a knapsack stays a knapsack.

    `driver` is the tree's, and `duals` are the first ones for its root.
    """

    def __init__(
        self, driver: Driver, pricer: BlockPricer, diver: Diver, certifier: Certifier, duals: Floats, gap: float
    ) -> None:
        self.certifier = certifier
        self._driver = driver
        self._pricer = pricer
        self._diver = diver
        self._first_duals = duals
        self._gap = gap
        self._rounds = 0
        self._n_unsplit = 0
        self._pseudocosts = Pseudocosts(len(pricer.is_switch))

    @property
    def incumbent(self) -> float:
        return self.certifier.objective

    def prepare(self, driver: Driver) -> None:
        """Price at the parent's best duals, which may already rule the node out. A feasible root has a round."""
        self._pricer.start(driver, self._first_duals if driver.bound is None else driver.bound.duals["linking"])
        assert driver.bound is not None
        if driver.bound.value == math.inf or (self._rounds and is_beaten(driver, self.certifier)):
            driver.stop_reason = "bounded"

    def hear(self, step: Step) -> None:
        """Take the master's solution if it is whole. Below the root, end the rounds once the bound is final."""
        self._rounds += 1
        mixture = Mixture.of(self._driver)
        mixture.offer_to(self.certifier)
        if mixture.master.branches and has_final_bound(self._driver, self.certifier):
            self._driver.stop_reason = "bounded"

    def split(self, driver: Driver) -> list[Problem] | None:
        """Two children on a fractional variable, unless a dive ends the node. With None, the node keeps its bound."""
        mixture = Mixture.of(driver)
        master = mixture.master
        if not mixture.is_feasible:
            return self._with_higher_penalty(master)
        if self._n_unsplit >= _MOST_UNSPLIT:
            return None
        self._pseudocosts.learn(mixture)
        self._dive(mixture)
        if self._is_done():
            return None
        if not len(candidates := mixture.fractional):  # The totals are whole, but identical blocks cannot share them.
            self._n_unsplit += 1
            return None

        if self._pricer.is_switch[candidates].any():  # A switch decides about a whole block.
            candidates = candidates[self._pricer.is_switch[candidates]]
        variable = int(candidates[self._pseudocosts.scores(candidates, mixture.values[candidates]).argmax()])
        value = mixture.values[variable]
        children = []
        for branch in (Branch(variable, math.ceil(value), math.inf), Branch(variable, -math.inf, math.floor(value))):
            children.append(BlockMaster(master.program, master.penalty, (*master.branches, branch)))
            self._pseudocosts.expect(children[-1], mixture)
        return [child.problem() for child in children]

    def _is_done(self) -> bool:
        """Whether the node holds no better solution, or the search has reached its gap."""
        return is_beaten(self._driver, self.certifier) or self.certifier.is_within(self._gap)

    def _dive(self, mixture: Mixture) -> None:
        diver, structure = self._diver, mixture.master.program.structure
        size = (len(structure.rows) + 1) / (_SOLVER_EFFORT if self._pricer.uses_solver else 1)
        if structure.has_identical_blocks and not mixture.master.branches:
            last_round = diver.rounds + _ROOT_DIVING_ROUNDS * size
            for discrepancy in itertools.count():
                if not diver.dive(self._driver, discrepancy, last_round, self._is_done):
                    break
        elif not len(mixture.fractional) or diver.rounds <= _DIVING_SHARE * self._rounds:
            diver.dive(self._driver, 1, diver.rounds + _DIVING_ROUNDS * size, self._is_done)

    def _with_higher_penalty(self, master: BlockMaster) -> list[Problem] | None:
        """The master ended with artificial variables. Either the node is infeasible, or their penalty was too low."""
        if self._diver.proves_infeasible(master):
            self._driver.prove(Bound(math.inf, {}, 0.0))
            return None
        if master.penalty >= LARGEST_PENALTY:
            return None
        return [BlockMaster(master.program, 100 * master.penalty, master.branches).problem()]


class Pseudocosts:
    """How much the branches on each variable have raised the master, for each unit by which they moved it."""

    def __init__(self, n_variables: int) -> None:
        self._gains = np.zeros((2, n_variables))  # downwards and upwards
        self._counts = np.zeros((2, n_variables))
        self._parents: dict[tuple[Branch, ...], tuple[float, float]] = {}  # the variable's value, and the master's

    def expect(self, child: BlockMaster, parent: Mixture) -> None:
        self._parents[child.branches] = (parent.values[child.branches[-1].variable], parent.objective)

    def learn(self, solved: Mixture) -> None:
        branches = solved.master.branches
        if branches in self._parents:
            value, before = self._parents.pop(branches)
            variable, lower, upper = branches[-1]
            is_up = int(lower > value)
            moved = lower - value if is_up else value - upper
            self._gains[is_up, variable] += max(solved.objective - before, 0) / moved
            self._counts[is_up, variable] += 1

    def scores(self, variables: Ints, values: Floats) -> Floats:
        """The product of the gains to expect on both sides. A variable without a history has the mean of all."""
        mean = (self._gains.sum(axis=1, keepdims=True) + 1e-6) / (self._counts.sum(axis=1, keepdims=True) + 1e-6)
        down, up = (self._gains[:, variables] + mean / 2) / (self._counts[:, variables] + 0.5)
        return down * (values % 1) * up * (1 - values % 1)
