"""The user's estimator bound to the training rows: seeded, with the whole table's levels, and its kernel."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import get_tags

from isopt.classifiers import (
    LEARNERS,
    CostRule,
    Criterion,
    Kernel,
    KernelData,
    LearnerKind,
    LeastCostClassifier,
    LeastCostKernel,
    LocalSearch,
    class_probabilities,
    cost_rule,
    fast_kind_of,
    inner_model,
    is_built_in,
    kind_of,
    uses_neighbors,
)
from isopt.classifiers.naive_bayes import NaiveBayesKernel, Smoothing
from isopt.classifiers.nearest import KNearest
from isopt.core import Data, Floats, Ints, IsoptError, is_whole, unknown_choice
from isopt.data import (
    Columns,
    Schema,
    TrainingSet,
    as_frame,
    check_costs,
    equal_costs,
    fit_weighted,
    take_rows,
    weight_keyword,
)
from isopt.scoring._responses import ByFitting, FromKernel, Responder, Response, response_of

_TRIED_ROWS = 100
_LEAST_AGREEMENT = 0.95  # of a user's kernel with its estimator: rounding may decide a few ties otherwise


def make_classifier(classifier: Any, seed: int) -> Any:
    """Return a new estimator from a name or an estimator. Every `random_state` that was left open is set."""
    if isinstance(classifier, str):
        if classifier not in LEARNERS:
            raise unknown_choice("classifier", classifier, LEARNERS)
        return LEARNERS[classifier].estimator()
    methods = all(hasattr(classifier, name) for name in ("fit", "predict", "get_params"))
    if isinstance(classifier, type) or not methods:
        raise IsoptError(
            f"{classifier!r} is not a classifier or a regressor: pass a name such as 'tree', or an instance."
        )
    estimator = clone(classifier)
    if get_tags(estimator).input_tags.pairwise:
        raise IsoptError(
            f"{type(estimator).__name__} takes a precomputed matrix of pairs, whose columns would change with the kept "
            "rows: give it the table itself, with a kernel or a distance by name or as a function."
        )
    states = {name: value for name, value in estimator.get_params().items() if name.endswith("random_state")}
    if seeds := {name: seed for name, value in states.items() if not is_whole(value)}:
        estimator.set_params(**seeds)
    return estimator


def classifier_of(selector: Any) -> Any:
    """Return the learner that a selector chooses rows for."""
    if hasattr(selector, "learner"):  # as a RepresentativeSelector calls it
        if selector.learner is None:
            raise IsoptError("This selector has no learner to fit: give it one, such as learner='logistic'.")
        return selector.learner
    names_one = hasattr(type(selector), "classifier") or hasattr(selector, "classifier")  # A property may raise.
    return selector.classifier if names_one else KNearest(getattr(selector, "n_neighbors", 3))


def is_numeric(choice: Any) -> bool:
    """Whether this name or estimator is a regressor, whose target is then read as numbers."""
    return is_regressor(make_classifier(choice, seed=0))


def classifier_name(classifier: Any) -> str:
    return classifier if isinstance(classifier, str) else " ".join(repr(classifier).split())


class Learner:
    """An estimator that is ready to be fitted on any subset of one training set.

    `estimator` is what gets fitted. Under costs it wraps `base`, and otherwise the two are one.
    """

    def __init__(self, classifier: Any, data: TrainingSet, seed: int, costs: Any = None) -> None:
        self.data = data
        self.estimator = make_classifier(classifier, seed)
        self.base = inner_model(self.estimator)
        if clone(self.base) is self.base:
            raise IsoptError(
                f"A {type(self.base).__name__} stays as it is on any rows, so none can be chosen for it: pass an "
                "estimator that can be fitted, and this one as the teacher."
            )
        if is_regressor(self.base) != data.is_numeric:
            needed = "regressor such as 'linear'" if data.is_numeric else "classifier such as 'tree'"
            raise IsoptError(f"{classifier_name(classifier)} cannot learn this target: use a {needed}.")
        if data.weights is not None:
            weight_keyword(self.base)
        self.costs = check_costs(costs, data.classes)
        self.cost_rule = self._freeze_costs() if costs is not None or self.estimator is not self.base else None
        if self.kind is not None:
            self.kind.check(self.base)
            frozen = {"schema": self._schema, **self.kind.from_whole_table(self.base, self._schema, self.values)}
            self.base.set_params(**{name: value for name, value in frozen.items() if name in self.base.get_params()})
        if not is_built_in(self.base):
            self._try_on_all_rows()

    @property
    def kind(self) -> LearnerKind | None:
        """The built-in learner that the estimator is, or derives from."""
        return kind_of(self.base)

    @property
    def fast_kind(self) -> LearnerKind | None:
        """The built-in or registered learner whose kernel and local search serve the estimator."""
        return fast_kind_of(self.base)

    @cached_property
    def on_all_rows(self) -> Any:
        return fit_weighted(clone(self.estimator), self.data.X, self.data.y, self.data.weights)

    def fit(self, rows: Ints) -> Any:
        """Return the real estimator, fitted on these rows alone."""
        if len(rows) == len(self.data):
            return self.on_all_rows
        X = take_rows(self.data.X, rows)
        return fit_weighted(clone(self.estimator), X, self.data.target.y_of(rows), take_rows(self.data.weights, rows))

    @property
    def is_fast(self) -> bool:
        """Whether a kernel scores the columns, so that none needs a fit of its own."""
        return self.fast_kind is not None or self._is_plain_gaussian_nb

    @property
    def has_probabilities(self) -> bool:
        return not self.data.is_numeric and hasattr(self.estimator, "predict_proba")

    @property
    def leaves_out(self) -> bool:
        """Whether the kernel can keep a query's own row from its prediction."""
        return is_built_in(self.base) and uses_neighbors(self.base)

    def kernel(self, X: Data, left_out: Ints | None = None) -> Kernel:
        """Return what predicts the rows X from many columns. `left_out` is each one's own training row, or -1."""
        return self.responder(X, left_out).kernel

    def responder(self, X: Data, left_out: Ints | None = None, response: Response = "labels") -> Responder:
        """Return what gives this response of many columns' models to the rows X: a kernel, or else real fits."""
        needs_model = response == "model" or (response == "rankings" and hasattr(self.estimator, "decision_function"))
        if needs_model or not self.is_fast:
            return ByFitting(self.estimator, self.data.X, self.data.target, self.data.weights, X)
        kernel = self._compiled_kernel(X, left_out)
        if self.cost_rule is None:
            return FromKernel(kernel)
        return FromKernel(LeastCostKernel(kernel, self.cost_rule), self.cost_rule.costs)

    def local_search(self, X: Data, left_out: Ints | None, criterion: Criterion) -> LocalSearch | None:
        """Return the learner's local search for the queries X, if it has one."""
        kind = self.fast_kind
        if kind is None or kind.local_search is None:
            return None
        return kind.local_search(self.base, self.kernel_data(X, left_out), criterion)

    def kernel_data(self, X: Data, left_out: Ints | None) -> KernelData:
        data = self.data
        queries = self.values if X is data.X else self._schema.encode(X)
        n_levels = self._schema.n_levels
        return KernelData(self.values, data.labels, len(data.classes), n_levels, queries, left_out, data.weights)

    def probabilities(self, rows: Ints, queries: Ints) -> Floats:
        """Fit on some rows, and return the class probabilities of others. They are uniform if it fails."""
        n_classes = len(self.data.classes)
        uniform = np.full((len(queries), n_classes), 1 / n_classes)
        if not len(rows):
            return uniform
        try:
            with warnings.catch_warnings(action="ignore"):
                found = class_probabilities(self.fit(rows), take_rows(self.data.X, queries), self.data.classes)
        except (ValueError, np.linalg.LinAlgError):
            return uniform
        return np.where(np.isnan(found), uniform, found)

    @cached_property
    def _schema(self) -> Schema:
        return self.base.schema if self.kind is not None and self.base.schema else self.data.schema

    @cached_property
    def values(self) -> Floats:
        """The training rows as numbers. A row of weight 0 gets another's values, so that its own affect nothing."""
        data = self.data
        values = data.values if self._schema == data.schema else self._schema.encode(data.X)
        if data.weights is None or data.weights.all():
            return values
        return np.where(data.weights[:, None] > 0, values, values[data.present_rows[0]])

    def _freeze_costs(self) -> CostRule:
        """Wrap the classifier with the costs and class shares of all rows, so that a subset's clone has them too."""
        classes = self.data.classes
        if self.estimator is self.base:
            self.estimator = LeastCostClassifier(self.base)
        if self.costs is None:
            self.costs = equal_costs(classes) if self.estimator.costs is None else self.estimator.costs
            self.costs = check_costs(self.costs, classes)
        own_costs = self.costs.reindex(index=classes, columns=classes)
        shares = self.estimator.class_shares
        if shares is None or len(own_costs) < len(self.costs):
            shares = tuple(self.data.class_shares.tolist())
        self.estimator.set_params(costs=own_costs, class_shares=shares)
        return cost_rule(self.estimator, own_costs.to_numpy(), self.data.class_shares)

    def _compiled_kernel(self, X: Data, left_out: Ints | None) -> Any:
        if (kind := self.fast_kind) is not None:
            return kind.kernel(self.base, self.kernel_data(X, left_out))
        values, queries = (np.array(as_frame(rows), dtype=float, order="C") for rows in (self.data.X, X))
        numeric = np.zeros(values.shape[1], np.int64)
        data = KernelData(values, self.data.labels, len(self.data.classes), numeric, queries)
        return NaiveBayesKernel(data, Smoothing(0.0, float(self.base.var_smoothing), True))

    @cached_property
    def _is_plain_gaussian_nb(self) -> bool:
        if type(self.base) is not GaussianNB or self.base.priors is not None or self.base.var_smoothing <= 0:
            return False
        if self.data.weights is not None or sparse.issparse(self.data.X):
            return False
        return np.float32 not in list(as_frame(self.data.X).dtypes)  # it would compute in single precision

    def _try_on_all_rows(self) -> None:
        """Raise if a user's estimator fails on the whole table, or if its registered kernel disagrees with it there.

        A failure on a subset only marks that column as unusable, and so would hide such mistakes.
        """
        name = type(self.base).__name__
        data = self.data
        X = take_rows(data.X, data.present_rows[:_TRIED_ROWS])
        with failure_explained(name):
            expected = response_of(self.on_all_rows, X, data.classes, "numbers" if data.is_numeric else "labels")
        if self.fast_kind is None:
            return
        if self.has_probabilities and not hasattr(self._compiled_kernel(X, None), "probabilities"):
            raise IsoptError(f"{name} has predict_proba, so its kernel needs a method `probabilities`: add it.")
        [found] = self.kernel(X).predict(Columns.of([np.arange(len(data))], len(data)))
        if np.isclose(found, expected, rtol=1e-4, atol=1e-4 * expected.std()).mean() < _LEAST_AGREEMENT:
            raise IsoptError(
                f"The kernel of {name} predicts otherwise than {name} itself on the whole table: correct it."
            )


@contextmanager
def failure_explained(name: str) -> Iterator[None]:
    """Turn the failure of a user's estimator on the whole table into one sentence."""
    try:
        yield
    except (ValueError, TypeError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise IsoptError(
            f"{name} fails on the whole table ({cause}): correct its settings, give it a Pipeline that prepares the "
            "data, or use a built-in learner such as 'logistic' or 'linear'."
        ) from error
