"""The learners that have a kernel: the built-in ones, and those that users register."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from isopt.classifiers import linear, naive_bayes, nearest, tree
from isopt.classifiers._interfaces import Criterion, Kernel, KernelData, LocalSearch, Loss
from isopt.core import Data, Floats, IsoptError
from isopt.data import Schema

MakeKernel = Callable[[Any, KernelData], Kernel]
MakeLocalSearch = Callable[[Any, KernelData, Criterion], LocalSearch]

# A registration is kept on the estimator's class, so that it reaches worker processes along with that class.
_REGISTRATION = "_isopt_kind"


@dataclass(eq=False)
class LearnerKind:
    """What the rest of isopt needs to know of one learner. Each function takes an estimator of this kind first."""

    name: str
    estimator: type
    kernel: MakeKernel
    local_search: MakeLocalSearch | None = None  # `isopt.pricing.local_search` sets those of the built-in learners
    check: Callable[[Any], object] = lambda estimator: None  # raises IsoptError for a parameter outside its range
    loss: Loss = "brier"  # judges its probabilities or numbers when the metric does not; a zero cannot rule this one
    soundness: float = 0.25  # the accuracy that the default search gives up for one unit less of that loss
    has_relative_soundness: bool = False  # whether that counts for more, the less the model of all rows explains
    reference_rows: int = 4_000  # the number of queries that the teacher labels for its local search
    capped_reference_rows: int = 8_000  # the same under `max_size`, where a search has the most to gain from them
    # The parameters, besides `schema`, that the estimator takes from the whole encoded table.
    from_whole_table: Callable[[Any, Schema, Floats], dict[str, Any]] = lambda estimator, schema, values: {}
    # Whether it predicts from the nearest rows. It can then leave a query's own row out, and weight the votes.
    uses_neighbors: bool = False
    rules: Callable[[Any], str] | None = None  # the fitted model as text
    coefficients: Callable[[Any], Any] | None = None  # a DataFrame of its terms by class
    # For a model that predicts from a few cells, such as leaves: a sparse matrix of each row's shares in them.
    cells: Callable[[Any, Data], Any] | None = None
    # For a model that adds up its attributes: rows x classes x (attributes, then a constant), which sum to its scores.
    contributions: Callable[[Any, Data], Floats] | None = None


def register_learner(estimator_class: type, kernel: MakeKernel, local_search: MakeLocalSearch | None = None) -> None:
    """Give a scikit-learn estimator class a fast kernel, and optionally a local search for the default pricer.

    Its subclasses get them too, unless they override one of its methods or change its parameters.

    Parameters
    ----------
    estimator_class : type
        A class of classifiers or regressors.
    kernel : callable
        ``kernel(estimator, data)`` returns a `Kernel` for the estimator's parameters and this `KernelData`.
    local_search : callable, optional
        ``local_search(estimator, data, criterion)`` returns a `LocalSearch` for this `Criterion`.
    """
    if not isinstance(estimator_class, type) or not callable(kernel) or not callable(local_search or kernel):
        raise IsoptError("register_learner takes an estimator's class, and classes or functions that build its parts.")
    if any(estimator_class is kind.estimator for kind in LEARNERS.values()):
        raise IsoptError(f"{estimator_class.__name__} is built in: register a subclass of it.")
    _registered(LearnerKind(estimator_class.__name__, estimator_class, kernel, local_search))


def kind_of(estimator: Any) -> LearnerKind | None:
    """Return the built-in learner that this estimator is, or derives from."""
    return next((kind for kind in LEARNERS.values() if isinstance(estimator, kind.estimator)), None)


def fast_kind_of(estimator: Any) -> LearnerKind | None:
    """Return the built-in or registered learner whose kernel predicts as this estimator does, if there is one."""
    kind = getattr(type(estimator), _REGISTRATION, None)
    return kind if kind is not None and _behaves_as(type(estimator), kind.estimator) else None


def is_built_in(estimator: Any) -> bool:
    """Whether this is a built-in learner, or a subclass of one that changes nothing of how it fits and predicts."""
    return fast_kind_of(estimator) in LEARNERS.values()


def uses_neighbors(estimator: Any) -> bool:
    kind = kind_of(estimator)
    return kind is not None and kind.uses_neighbors


def _behaves_as(subclass: type, parent: type) -> bool:
    """Whether the subclass has the parent's parameters, and inherits everything that fitting or predicting may use."""
    if subclass is parent:
        return True
    # Python and scikit-learn give each class special members and `set_*_request` methods of its own.
    names = [
        name for name in dir(parent) if not name.startswith(("__", "_abc", "_sklearn", "set_")) and name != "score"
    ]
    inherits = all(inspect.getattr_static(subclass, name) is inspect.getattr_static(parent, name) for name in names)
    return inherits and inspect.signature(subclass).parameters.keys() == inspect.signature(parent).parameters.keys()


def _registered(kind: LearnerKind) -> LearnerKind:
    setattr(kind.estimator, _REGISTRATION, kind)
    return kind


_BUILT_IN = (
    LearnerKind(
        name="naive-bayes",
        estimator=naive_bayes.NaiveBayes,
        kernel=lambda estimator, data: naive_bayes.NaiveBayesKernel(data, naive_bayes.smoothing_of(estimator)),
        check=naive_bayes.smoothing_of,
        loss="log",
        soundness=0.05,
        contributions=lambda estimator, X: estimator.contributions(X),
    ),
    LearnerKind(
        name="logistic",
        estimator=linear.Logistic,
        kernel=linear.LogisticKernel,
        check=linear.logistic_settings,
        loss="log",
        soundness=0.3,
        has_relative_soundness=True,
        coefficients=lambda estimator: estimator.coefficients(),
        contributions=lambda estimator, X: estimator.contributions(X),
    ),
    LearnerKind(
        name="tree",
        estimator=tree.C45Tree,
        kernel=lambda estimator, data: tree.TreeKernel(data, tree.tree_settings(estimator)),
        check=tree.tree_settings,
        soundness=1.0,
        reference_rows=12_000,
        cells=lambda estimator, X: estimator.leaf_shares(X),
        rules=lambda estimator: estimator.rules(),
    ),
    LearnerKind(
        name="knn",
        estimator=nearest.KNearest,
        kernel=nearest.NearestKernel,
        check=nearest.check_parameters,
        soundness=1.0,
        reference_rows=6_000,
        capped_reference_rows=32_000,
        from_whole_table=nearest.frozen_scales,
        uses_neighbors=True,
        cells=nearest.KNearest.vote_shares,
    ),
    LearnerKind(
        name="linear",
        estimator=linear.Linear,
        kernel=linear.LinearKernel,
        check=linear.ridge_alpha,
        loss="squared",
        coefficients=lambda estimator: estimator.coefficients(),
        contributions=lambda estimator, X: estimator.contributions(X),
    ),
    LearnerKind(
        name="knn-regressor",
        estimator=nearest.KNearestRegressor,
        kernel=nearest.NearestRegressorKernel,
        check=nearest.check_parameters,
        loss="squared",
        reference_rows=6_000,
        capped_reference_rows=12_000,
        from_whole_table=nearest.frozen_scales,
        uses_neighbors=True,
        cells=nearest.KNearestRegressor.vote_shares,
    ),
)
LEARNERS = {kind.name: _registered(kind) for kind in _BUILT_IN}
