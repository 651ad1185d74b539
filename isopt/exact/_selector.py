"""The public face of the exact formulations."""

from __future__ import annotations

import math
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from isopt.classifiers import DISTANCES, KNearest, KNearestRegressor
from isopt.colgen import Certificate
from isopt.core import (
    Clock,
    Data,
    IsoptError,
    as_seed,
    check_positive,
    check_whole,
    row_count,
    termination_as_interrupt,
    unknown_choice,
)
from isopt.data import Sampler, TrainingSet, has_fractions, looks_numeric, take_rows
from isopt.deploy import Model, model_of
from isopt.exact._medoid_tree import Effort
from isopt.exact._neighbours import check_precomputed, check_size, whole_and_aligned
from isopt.exact._program import FORMULATIONS
from isopt.exact._search import ExactSearch, ExactTask
from isopt.exact._solution import ConstrainedCertificate
from isopt.models import Compact
from isopt.scoring import Learner
from isopt.solvers import Solver, get_solver
from isopt.subsets import Gain, Slack, binding_constraints, constraint_costs

_DISTANCES = (*DISTANCES, "precomputed")
_LOG_SECONDS = 1.0  # between the log lines of nodes that have no round


class _NoClassifier(IsoptError, AttributeError):
    """As an AttributeError, it lets `dir` and notebooks pass over the property."""


class ExactSelector(Sampler):
    """Select rows by a formulation whose optimum on the training rows can be proven.

    Parameters
    ----------
    formulation
        "medoids": `max_size` rows with the least sum of each row's distance to its nearest one. It needs no y.
        "cover": rows whose balls hold their own class and few others.
        "consistent": the fewest rows on which one nearest neighbour classifies all rows correctly.
        "nearest-neighbor": at most `max_size` rows on which it makes the fewest errors.
        Or an `isopt.models.Compact`: one of these with constraints or terms of your own.
    max_size
        The most rows to keep: an integer is a count, a float a fraction. For "medoids" and "nearest-neighbor" it
        defaults to the square root of the number of rows, or the number of classes if that is more.
    distance
        As in `KNearest`, or "precomputed" if `X[i, j]` is the distance from row i to a kept row j.
    radius
        Of the balls of "cover". By default, the median distance from a row to the nearest of another class.
    price_out
        An `isopt.models.PriceOut` whose constraints the kept rows must satisfy.
    gap, time_limit
        The relative gap, and the seconds, at which the search stops. With `time_limit=None` it may take very long.
    smoothing, heuristics, max_nodes
        For the branch-and-price of medoids: how far the duals move towards the best bound's, whether swaps and
        subgradient steps help, and the most nodes.
    solver, random_state
        As in `ColumnGenerationSelector`.
    verbose
        Whether log lines with both bounds go to standard error.

    Attributes
    ----------
    sample_indices_, sample_weight_
        The sorted positions of the kept rows, and their weights or None.
    certificate_
        A `Certificate`, with the `objective` of those rows, a `bound` on the optimum, the `gap` and their `history`.
    estimator_
        One nearest neighbour, fitted on those rows. There is none without y, or with precomputed distances.
    radius_
        The radius that "cover" used, and else None.
    assignment_
        For each row, the position of its medoid: the nearest kept row, unless a variable of your own assigns the rows.
        It is -1 for a row of weight 0, and for one that your variable splits between medoids.
    variables_
        The values of the variables that you added, by name: a series for an indexed one, and else a number.

    Examples
    --------
    >>> from isopt import ExactSelector
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> selector = ExactSelector("medoids", max_size=2, distance="euclidean", random_state=0).fit(X)
    >>> selector.assignment_.tolist()
    [1, 1, 1, 4, 4, 4]
    >>> selector.certificate_.summary()
    'The objective 4 is proven optimal.'
    """

    def __init__(
        self,
        formulation: str | Compact = "medoids",
        *,
        max_size: int | float | None = None,
        distance: str = "heom",
        radius: float | None = None,
        price_out: Any = None,
        gap: float = 0.0,
        time_limit: float | None = 60.0,
        smoothing: float = 0.9,
        heuristics: bool = True,
        max_nodes: int | None = None,
        solver: Any = "highs",
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.formulation = formulation
        self.max_size = max_size
        self.distance = distance
        self.radius = radius
        self.price_out = price_out
        self.gap = gap
        self.time_limit = time_limit
        self.smoothing = smoothing
        self.heuristics = heuristics
        self.max_nodes = max_nodes
        self.solver = solver
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Data,
        y: Data = None,
        *,
        groups: Data = None,
        row_data: pd.DataFrame | None = None,
        sample_weight: Data = None,
    ) -> Self:
        """Choose the rows to keep. A weight scales a row's term in the objective, and formulations read `row_data`."""
        with termination_as_interrupt(), threadpool_limits(1):
            run, learner = self._prepare(X, y, groups, row_data, sample_weight)
            search = run.start()
            with suppress(KeyboardInterrupt):  # between two lines of the search, which catches it elsewhere
                self._follow(search)
        self.certificate_ = search.certificate()
        self.assignment_, self.variables_, slacks = search.solution()
        if binding := binding_constraints(slacks):
            self.certificate_ = ConstrainedCertificate(**vars(self.certificate_), binding_constraints=binding)
        self._constraint_costs = _ConstraintCosts(run if slacks else None, slacks, self.certificate_)
        validate_data(self, X, skip_check_array=True)
        self.sample_indices_ = search.selection()
        self.sample_weight_ = take_rows(run.data.weights, self.sample_indices_)
        self.radius_ = search.radius
        self._data = None if learner is None else run.data
        self._target = getattr(y, "name", None)
        if learner is not None:
            self.estimator_ = learner.fit(self.sample_indices_)
        elif hasattr(self, "estimator_"):
            del self.estimator_
        return self

    def start(
        self, X: Data, y: Data = None, *, row_data: pd.DataFrame | None = None, sample_weight: Data = None
    ) -> ExactSearch:
        """The search that `fit` would run, to step through. Its `time_limit` runs from now."""
        return self._prepare(X, y, None, row_data, sample_weight)[0].start()

    @property
    def constraint_costs_(self) -> pd.DataFrame:
        """A line for each of your constraints, with its least `slack` and its `cost`. Computed on first use.

        The cost is how far the objective falls without the constraint, which takes a search within `time_limit` for
        each. The columns are headed "proven" if every search proved its optimum, and else "estimated".
        """
        check_is_fitted(self, "certificate_")
        return self._constraint_costs.table

    @property
    def classifier(self) -> KNearest:
        """The learner by which `evaluate` and `diagnose` judge the rows."""
        if self.distance == "precomputed":
            raise _NoClassifier("Precomputed distances give no model for new rows: pass the table and name a distance.")
        return KNearest(1, distance=self.distance)

    def to_model(self, *, reading: dict[str, Any] | None = None, row_ids: Data = None) -> Model:
        """The model that `save_model` writes."""
        check_is_fitted(self, "certificate_")
        if self._data is None:
            raise IsoptError("These rows have no model: fit with y, and with a distance other than 'precomputed'.")
        target = None if self._target is None else str(self._target)
        rows = self.sample_indices_
        return model_of(self.estimator_, self._data, rows, target=target, reading=reading, row_ids=row_ids)

    def save_model(
        self, path: str | PathLike[str], *, reading: dict[str, Any] | None = None, row_ids: Data = None
    ) -> None:
        """Write the kept rows' model as JSON, for `isopt.load_model`."""
        self.to_model(reading=reading, row_ids=row_ids).save_model(path)

    def __dir__(self) -> list[str]:
        """scikit-learn reads every member to display an estimator, which must not start further searches."""
        return [name for name in super().__dir__() if name != "constraint_costs_"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.distance in ("heom", "nan-heom")
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.distance == "precomputed"
        tags.target_tags.required = self._name != "medoids"
        return tags

    @property
    def _name(self) -> Any:
        return self.formulation.name if isinstance(self.formulation, Compact) else self.formulation

    def _prepare(
        self, X: Data, y: Data, groups: Data, row_data: Data, sample_weight: Data
    ) -> tuple[_Run, Learner | None]:
        self._check_parameters()
        solver = self.solver if hasattr(self.solver, "solve") else get_solver(self.solver)
        data = self._training_set(X, y, groups, row_data, sample_weight)
        learner = None
        if y is not None and self.distance != "precomputed":
            kind = KNearestRegressor if data.is_numeric else KNearest
            learner = Learner(kind(1, distance=self.distance), data, seed=0)

        extended = self.formulation if isinstance(self.formulation, Compact) else None
        estimator = None if learner is None else learner.base
        task = ExactTask(self._name, extended, self._size(data), self.distance, self.radius, self.price_out, estimator)
        effort = Effort(self.gap, self.smoothing, self.heuristics, self.max_nodes)
        return _Run(data, task, effort, solver, self.time_limit, as_seed(self.random_state)), learner

    def _follow(self, search: ExactSearch) -> None:
        """Run the search to its end, and log it if asked."""
        shown = None
        for line in search:
            is_due = shown is None or line.round > shown.round or line.seconds > shown.seconds + _LOG_SECONDS
            if self.verbose and (is_due or line.gap <= self.gap):
                print(line, file=sys.stderr)
                shown = line

    def _check_parameters(self) -> None:
        if not isinstance(self._name, str):
            raise IsoptError(
                "formulation must be a name such as 'medoids', or an isopt.models.Compact; "
                "a price-out model goes in price_out."
            )
        if self._name not in FORMULATIONS:
            raise unknown_choice("formulation", self._name, FORMULATIONS)
        if self.distance not in _DISTANCES:
            raise unknown_choice("distance", self.distance, _DISTANCES)
        for name, share in {"gap": self.gap, "smoothing": self.smoothing}.items():
            if isinstance(share, bool) or not (isinstance(share, Real) and 0 <= float(share) < 1):
                raise IsoptError(f"{name} must be a number from 0 to below 1, such as 0.01 for 1%, not {share!r}.")
        check_positive("time_limit", self.time_limit)
        check_positive("radius", self.radius)
        check_whole("max_nodes", self.max_nodes, 1)
        if self.radius is not None and self._name != "cover":
            raise IsoptError(f"radius is for the formulation 'cover', not {self._name!r}: leave it out.")

    def _training_set(self, X: Data, y: Data, groups: Data, row_data: Data, sample_weight: Data) -> TrainingSet:
        """Medoids look at no target, so they take numbers too, or none."""
        is_medoids = self._name == "medoids"
        if y is None and is_medoids:
            y = np.zeros(X.shape[0] if hasattr(X, "shape") else len(np.atleast_1d(X)), int)
        is_numeric = looks_numeric(y) if is_medoids else has_fractions(y)
        if is_numeric and not is_medoids:
            raise IsoptError(f"The target is continuous, and {self._name!r} needs classes: bin it, or use 'medoids'.")
        if self.distance == "precomputed":
            X = whole_and_aligned(X)
        data = TrainingSet.of(X, y, groups, row_data, sample_weight, is_numeric)
        check_size(len(data))
        if not is_medoids:
            data.require_two_classes()
        if self.distance == "precomputed":
            check_precomputed(data)
        return data

    def _size(self, data: TrainingSet) -> int:
        if self.max_size is None and self._name in ("medoids", "nearest-neighbor"):
            return max(math.isqrt(len(data)), len(data.classes))
        return row_count(self.max_size, len(data))


@dataclass(frozen=True, eq=False)
class _Run:
    """All that it takes to start a search. It can be pickled, so that a fitted selector can search again."""

    data: TrainingSet
    task: ExactTask
    effort: Effort
    solver: Solver
    time_limit: float | None
    seed: int

    def start(self) -> ExactSearch:
        rng = np.random.default_rng(self.seed)
        return ExactSearch(self.data, self.task, self.effort, self.solver, Clock(self.time_limit), rng)


@dataclass(frozen=True, eq=False)
class _ConstraintCosts:
    """Searches again without each of the user's constraints, when the table is first asked for."""

    run: _Run | None  # None without constraints, so that the table need not be kept
    slacks: dict[str, Slack]
    found: Certificate

    @cached_property
    def table(self) -> pd.DataFrame:
        with threadpool_limits(1):
            return constraint_costs(self.slacks, self._gain_without)

    def _gain_without(self, constraint: str) -> Gain:
        assert self.run is not None
        search = replace(self.run, task=self.run.task.without(constraint)).start()
        for _ in search:
            pass
        other = search.certificate()
        if other.stop_reason == "interrupted":
            raise KeyboardInterrupt
        return Gain(self.found.objective - other.objective, self.found.is_optimal and other.is_optimal)
