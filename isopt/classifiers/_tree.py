"""Quinlan's C4.5 decision tree."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral, Real
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from isopt._errors import IsoptError
from isopt._types import Floats, Ints
from isopt.classifiers import _tree_kernel as kernel
from isopt.classifiers._base import Kernel, KernelData, TableClassifier
from isopt.classifiers._tree_arrays import LEAF, Settings
from isopt.tables._encoding import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DEEPEST_INDENT = 40  # past this, `rules` writes the depth as a number


class C45Tree(TableClassifier):
    """The decision tree of C4.5 release 8, with the defaults of Weka's J48.

    Each test has the best gain ratio among those of at least average gain. A nominal test has a branch per
    level. A row with a missing value or an unseen level goes down every branch, in the proportions of the
    training rows. Unlike J48, which never separates numbers closer than 0.00001, it ignores their units.

    Parameters
    ----------
    confidence
        Of the pessimistic error estimate, above 0 and at most 0.5. Smaller values prune more.
    min_leaf
        The training rows that at least two branches of every test must get.
    prune
        Whether a subtree gives way to a leaf, or to its largest branch, when that is estimated to err no
        more. A subtree that corrects no training error is dropped either way.
    schema
        Attribute kinds and levels. By default they are read from the rows given to `fit`.

    Attributes
    ----------
    n_nodes_, n_leaves_
        The tree's size, counting the leaves of levels that no training row reached.
    depth_
        The number of tests on the longest path.
    """

    def __init__(
        self, *, confidence: float = 0.25, min_leaf: int = 2, prune: bool = True, schema: Schema | None = None
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.prune = prune
        self.schema = schema

    def rules(self) -> str:
        """The tree as indented text, with a line per branch.

        A leaf ends in its class and `(rows)` or `(rows/errors)`, which count training rows. Missing values
        make these fractional.
        """
        check_is_fitted(self)
        nodes, lines = self._tree.nodes, []
        for at, parent, depth in self._walk():
            parts = [f"{self._attribute(parent)} {self._condition(at, parent)}"] if depth else []
            if nodes["attribute"][at] == LEAF:
                parts.append(f"{self.classes_[nodes['label'][at]]} ({self._support(at)})")
            indent = "|   " * min(depth - 1, _DEEPEST_INDENT)
            if parts:
                lines.append(indent + f"[{depth}] " * (depth - 1 > _DEEPEST_INDENT) + ": ".join(parts))
        return "\n".join(lines)

    def _walk(self) -> Iterator[tuple[int, int, int]]:
        """Each node with its parent and depth, in reading order."""
        nodes, stack = self._tree.nodes, [(0, -1, 0)]
        attribute, first, branches = (nodes[field].tolist() for field in ("attribute", "first", "branches"))
        while stack:
            at, parent, depth = stack.pop()
            yield at, parent, depth
            if attribute[at] != LEAF:
                stack += [(first[at] + branch, at, depth + 1) for branch in reversed(range(branches[at]))]

    def _attribute(self, at: int) -> str:
        return self.schema_.names[self._tree.nodes["attribute"][at]]

    def _condition(self, at: int, parent: int) -> str:
        test = self._tree.nodes[parent]
        branch, levels = at - test["first"], self.schema_.levels[test["attribute"]]
        if levels is not None:
            return f"= {levels[branch]}"
        return f"{'>' if branch else '<='} {repr(float(test['threshold'])).removesuffix('.0')}"

    def _support(self, at: int) -> str:
        node = self._tree.nodes[at]
        weights = node["weight"], node["weight"] - self._tree.counts[at, node["label"]]
        rows, errors = (f"{abs(weight):.2f}".rstrip("0").rstrip(".") for weight in weights)
        return rows if errors == "0" else f"{rows}/{errors}"

    def _check_parameters(self) -> None:
        if not (isinstance(self.confidence, Real) and 0 < self.confidence <= 0.5):
            raise IsoptError(f"C45Tree needs a confidence above 0 and at most 0.5, not {self.confidence!r}.")
        if not (isinstance(self.min_leaf, Integral) and self.min_leaf >= 1):
            raise IsoptError(f"C45Tree needs a whole number from 1 up as min_leaf, not {self.min_leaf!r}.")
        if not isinstance(self.prune, bool | np.bool_):
            raise IsoptError(f"C45Tree needs True or False as prune, not {self.prune!r}.")

    def _settings(self) -> Settings:
        confidence = float(self.confidence)
        return Settings(float(self.min_leaf), bool(self.prune), np.log(confidence), -ndtri(confidence))

    def _fit(self, values: Floats, labels: Ints) -> Self:
        self._tree = kernel.fit(values, labels, self.schema_.n_levels, len(self.classes_), self._settings())
        reached, _, depths = np.array(list(self._walk())).T
        self.n_nodes_, self.depth_ = len(reached), int(depths.max())
        self.n_leaves_ = int(np.count_nonzero(self._tree.nodes["attribute"][reached] == LEAF))
        return self

    def _predict(self, values: Floats) -> Ints:
        return kernel.classify(self._tree, values)

    def _probabilities(self, values: Floats) -> Floats:
        return kernel.probabilities(self._tree, values).round(12)  # classes that tie do so exactly

    def _kernel(self, data: KernelData) -> Kernel:
        return kernel.TreeKernel(data, self._settings())
