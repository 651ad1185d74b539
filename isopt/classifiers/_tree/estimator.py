"""Quinlan's C4.5 decision tree."""

from __future__ import annotations

from numbers import Integral, Real
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from isopt._errors import IsoptError
from isopt._types import Floats, Ints
from isopt.classifiers._base import KernelData, TableClassifier
from isopt.classifiers._tree import kernel
from isopt.classifiers._tree.arrays import LEAF, Settings
from isopt.classifiers._tree.view import TreeView, walk
from isopt.data._encoding import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
        return self._view().rules()

    def plot(self, max_depth: int | None = None, ax: Axes | None = None) -> Figure:
        """Draw the tree, on a new figure or on `ax`. Leaves read as in `rules`.

        Dashed boxes stand for what is left out: tests below `max_depth`, which by default is as deep as
        stays easy to read, and the rarest levels of an attribute that has many.
        """
        from isopt.plots._tree import draw_tree

        if not (max_depth is None or (isinstance(max_depth, Integral) and max_depth >= 0)):
            raise IsoptError(f"plot needs None or a whole number from 0 up as max_depth, not {max_depth!r}.")
        return draw_tree(self._view().boxes(max_depth), ax)

    def _view(self) -> TreeView:
        check_is_fitted(self)
        return TreeView(self._tree, self.schema_, self.classes_)

    def _check_parameters(self) -> None:
        settings_of(self)

    def _fit(self, values: Floats, labels: Ints, weights: Floats | None) -> Self:
        data = KernelData(values, labels, len(self.classes_), self.schema_.n_levels, queries=values[:0])
        self._tree = kernel.TreeKernel(data, settings_of(self)).tree()
        reached, _, depths = np.array(list(walk(self._tree))).T
        self.n_nodes_, self.depth_ = len(reached), int(depths.max())
        self.n_leaves_ = int(np.count_nonzero(self._tree.nodes["attribute"][reached] == LEAF))
        return self

    def _predict(self, values: Floats) -> Ints:
        return kernel.classify(self._tree, values)

    def _probabilities(self, values: Floats) -> Floats:
        return kernel.probabilities(self._tree, values).round(12)  # classes that tie do so exactly


def settings_of(estimator: C45Tree) -> Settings:
    """The parameters as the kernel takes them. Raises for one outside its range."""
    if not (isinstance(estimator.confidence, Real) and 0 < estimator.confidence <= 0.5):
        raise IsoptError(f"C45Tree needs a confidence above 0 and at most 0.5, not {estimator.confidence!r}.")
    if not (isinstance(estimator.min_leaf, Integral) and estimator.min_leaf >= 1):
        raise IsoptError(f"C45Tree needs a whole number from 1 up as min_leaf, not {estimator.min_leaf!r}.")
    if not isinstance(estimator.prune, bool | np.bool_):
        raise IsoptError(f"C45Tree needs True or False as prune, not {estimator.prune!r}.")
    confidence = float(estimator.confidence)
    return Settings(float(estimator.min_leaf), bool(estimator.prune), np.log(confidence), -ndtri(confidence))
