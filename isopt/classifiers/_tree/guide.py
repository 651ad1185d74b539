"""First columns: samples of the rows that agree with a large tree, which is fitted on the criterion's queries."""

from dataclasses import replace

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._tree.arrays import Settings
from isopt.classifiers._tree.kernel import TreeKernel
from isopt.classifiers._tree.payoffs import Judge
from isopt.classifiers._tree.prediction import homes
from isopt.core import Floats, Ints

_QUERIES = 12_000  # that the guide is fitted on
_LEAST_LEAF = 0.003  # of them
_EVENNESS = 0.7  # a leaf gets rows by this power of its weight, so that the small ones at the class borders get some
_SHARPNESS = (2.0, 8.0)  # the range of the power to which a leaf's class rates are raised
_LOG_SHARPNESS = (0.7, 2.0)  # the log loss cannot afford a pure leaf
_BALANCE = 0.5  # how far the guide favours rare classes, so that it finds where they gather although they never win


class Guide:
    def __init__(self, data: KernelData, settings: Settings, judge: Judge) -> None:
        queries = np.ascontiguousarray(judge.queries[:, :_QUERIES].T)
        leanings = _leanings(judge)[:_QUERIES]
        labels = (leanings / (leanings.mean(axis=0) + 1e-9) ** _BALANCE).argmax(axis=1)
        taught = replace(data, values=queries, labels=labels, weights=None)
        tree = TreeKernel(taught, settings._replace(min_leaf=max(2.0, _LEAST_LEAF * len(labels)))).tree()
        self._totals = np.zeros(tree.counts.shape)  # nodes x classes
        np.add.at(self._totals, homes(tree, queries), leanings * judge.weights[:_QUERIES, None])
        self._sharpness = _LOG_SHARPNESS if judge.logarithmic else _SHARPNESS
        leaves = homes(tree, data.values)
        self.groups = leaves * data.n_classes + data.labels  # of rows that share a leaf and a class
        # The guide's probability of each row's own class.
        self.typicality = self._totals[leaves, data.labels] / (self._totals.sum(axis=1)[leaves] + 1e-12)

    def sample(self, size: int, appeal: Floats, rng: np.random.Generator, balance: float = 0.0) -> Ints:
        """At most `size` rows, from each leaf and class in proportion. At `balance` 1 all classes count alike."""
        totals = self._totals / (self._totals.sum(axis=0) + 1e-9) ** balance
        weights = totals.sum(axis=1, keepdims=True) + 1e-12
        rates = (totals / weights) ** rng.uniform(*self._sharpness) + 1e-12
        wanted = (weights**_EVENNESS * rates / rates.sum(axis=1, keepdims=True)).ravel()
        supply = np.bincount(self.groups, minlength=len(wanted))
        chances = appeal * wanted[self.groups] / supply[self.groups]
        order = np.argsort(self.groups + rng.random(len(chances)))
        ends = np.cumsum(chances[order])
        marks = (np.arange(size) + rng.random()) / size * ends[-1]
        return np.unique(order[np.searchsorted(ends, marks)])


def _leanings(judge: Judge) -> Floats:
    """Queries x classes: probabilities, tilted so that the largest is the class that the criterion wants."""
    if len(judge.decision):
        return judge.expected * np.ptp(judge.decision, axis=1)
    if judge.credit.any() and judge.credit.min() >= 0:
        return judge.credit
    return judge.expected
