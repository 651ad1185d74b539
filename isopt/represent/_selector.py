"""The public face of weighted rows."""

from __future__ import annotations

import warnings
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from isopt.core import (
    Clock,
    Data,
    Floats,
    InfeasibleError,
    IsoptError,
    Report,
    as_seed,
    check_positive,
    progress,
    row_count,
    termination_as_interrupt,
    unknown_choice,
)
from isopt.data import Sampler, TrainingSet, as_frame, fit_weighted, looks_numeric, take_rows
from isopt.deploy import Model, model_of
from isopt.represent._check import ALL_COLUMNS, MODEL_CHANGE, check, quantile_curves, unseen_error
from isopt.represent._constraints import UsersConstraints
from isopt.represent._population import Population, is_dask_frame
from isopt.represent._same_model import check_learner, largest_change, model_statistics
from isopt.represent._search import MOST_KEPT, USUAL_SIZE, Request, WeightedSearch, pool_size
from isopt.represent._summary import SAME_MODEL, Facts, summary
from isopt.represent._totals import Totals, table_statistics
from isopt.scoring import Learner, is_numeric, make_classifier
from isopt.solvers import get_solver
from isopt.subsets import Gain, binding_constraints, constraint_costs, without_constraint

_WEIGHTS = ("free", "whole", "equal")
_SAMPLE_ROWS = 60_000  # on which the distribution is matched and checked


class RepresentativeSelector(Sampler):
    """Select a few real rows, with weights, that stand in for the whole table.

    By default the weighted rows have exactly the table's row count, each numeric column's total and each level's
    share. The other rows are spent on the joint distribution. Columns of dates, identifiers and free text are carried
    along, and not matched. The kept rows are real records, so they anonymise nothing.

    Parameters
    ----------
    max_size
        The most rows, or groups, to keep: an integer is a count, a float a fraction. By default, twice as many as the
        totals need, or the square root of the rows up to 200 if that is more.
    learner
        "logistic", "naive-bayes" or "linear", or such a built-in estimator. The weighted rows then give the same
        model as all rows. Without `max_size`, only the rows that this needs are kept, and they stand for nothing else.
    weights
        "free", "whole" for whole numbers, or "equal", which keeps exactly `max_size` rows. The last two seldom meet
        the totals exactly.
    min_weight, max_weight
        Bounds on the weight of each kept row, or group.
    totals
        The totals that matter, in place of the default ones: names of columns, and pairs such as
        `("claims", "region")` for a total within each level of another column. With free weights they are met, or
        refused with the number of rows that they need.
    quantiles
        Such as `{"claims": [0.5, 0.99]}`. The share of rows up to each quantile is kept like a named total.
    price_out
        An `isopt.models.PriceOut` whose constraints the kept rows must satisfy.
    solver, random_state
        As in `ColumnGenerationSelector`.
    time_limit
        The seconds after which the search ends with what it has. Reading the table and the check come on top.
    verbose
        Whether progress goes to standard error.

    Attributes
    ----------
    sample_indices_, sample_weight_
        The sorted positions of the kept rows, and their weights, which add up to the table's rows or total weight.
    kept_rows_
        Those rows of X as a DataFrame.
    check_
        A DataFrame with a line for each `column` and `statistic`: its figure in the `table` and in the `kept` rows,
        the `error` in standard deviations, the usual `random_error` of as many random rows, and whether it `is_exact`
        and `is_named`. The lines of "all columns" have the effective sample size, and the errors on statistics that
        the search never saw.
    quantile_curves_
        Each numeric column's quantiles, in the table and in the kept rows.
    estimator_
        With `learner`, its model of the weighted rows.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_diabetes
    >>> from isopt import RepresentativeSelector
    >>> table = load_diabetes(as_frame=True, scaled=False).frame
    >>> selector = RepresentativeSelector(30, random_state=0).fit(table)
    >>> totals = selector.sample_weight_ @ table.iloc[selector.sample_indices_]
    >>> len(selector.sample_indices_), np.allclose(totals, table.sum())
    (30, True)
    """

    sample_weight_: Floats

    def __init__(
        self,
        max_size: int | float | None = None,
        *,
        learner: Any = None,
        weights: str = "free",
        min_weight: float | None = None,
        max_weight: float | None = None,
        totals: Any = None,
        quantiles: Any = None,
        price_out: Any = None,
        solver: Any = "highs",
        time_limit: float | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.max_size = max_size
        self.learner = learner
        self.weights = weights
        self.min_weight = min_weight
        self.max_weight = max_weight
        self.totals = totals
        self.quantiles = quantiles
        self.price_out = price_out
        self.solver = solver
        self.time_limit = time_limit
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
        """Choose the rows to keep, and their weights.

        Parameters
        ----------
        X
            A table. A Dask DataFrame is read in passes, and need not fit in memory.
        y
            The learner's target. It is matched as one more column.
        groups
            Each row's group, such as its day or its customer. Groups are kept whole.
        row_data
            The columns that `price_out` reads.
        sample_weight
            How much each row counts. For a Dask DataFrame, the name of its column.
        """
        self._check_parameters()
        clock = Clock(self.time_limit)
        with termination_as_interrupt(), threadpool_limits(1), progress(self.verbose) as report:
            if is_dask_frame(X):
                self._check_dask_arguments(X, sample_weight, y=y, groups=groups, row_data=row_data)
                validate_data(self, pd.DataFrame(columns=X.columns), skip_check_array=True)
                data, population = None, Population(X, sample_weight, None, report)
            else:
                data = self._training_set(X, y, groups, row_data, sample_weight)
                validate_data(self, X, skip_check_array=True)
                population = Population(_with_target(data, y), data.weights, data.groups)
            if self.learner is not None and population.carried:
                name = population.carried[0]
                raise IsoptError(
                    f"A learner cannot use {name!r}, which holds dates, identifiers or free text: drop it."
                )
            learner = None if data is None or self.learner is None else Learner(self.learner, data, seed=0)
            self._select(population, data, learner, clock, report)
            rows = self.sample_indices_
            self.kept_rows_ = population.rows(rows) if data is None else as_frame(data.X).iloc[rows]
        self._data = None if learner is None else data
        self._target = getattr(y, "name", None)
        self._arguments = (
            {"X": X, "y": y, "groups": groups, "row_data": row_data, "sample_weight": sample_weight}
            if self._slacks
            else {}
        )
        for stale in ("estimator_", "constraint_costs_"):
            self.__dict__.pop(stale, None)
        if learner is not None:
            self._fit_learner(learner)
        self._report_what_was_missed()
        return self

    def fit_resample(
        self,
        X: Data,
        y: Data = None,
        *,
        groups: Data = None,
        row_data: pd.DataFrame | None = None,
        sample_weight: Data = None,
    ) -> tuple[Data, Data]:
        """Choose the rows to keep, and return those of X and y. Use them with `sample_weight_`."""
        self.fit(X, y, groups=groups, row_data=row_data, sample_weight=sample_weight)
        rows = self.sample_indices_
        return self.kept_rows_ if is_dask_frame(X) else take_rows(X, rows), take_rows(y, rows)

    def summary(self) -> str:
        """What is exact, what is not, and the errors on unseen statistics, in a few sentences."""
        check_is_fitted(self, "check_")
        return summary(self.check_, self._facts)

    @cached_property
    def constraint_costs_(self) -> pd.DataFrame:
        """Each of the user's constraints with its least `slack` and its `cost`, which takes a search without it.

        The cost is an estimate of how far the mean error on unseen statistics then falls, in standard deviations.
        """
        check_is_fitted(self, "check_")

        def gain_without(name: str) -> Gain:
            other = clone(self).set_params(price_out=without_constraint(self.price_out, name), random_state=self._seed)
            return Gain(unseen_error(self.check_) - unseen_error(other.fit(**self._arguments).check_))

        return constraint_costs(self._slacks, gain_without)

    def to_model(self, *, reading: dict[str, Any] | None = None, row_ids: Data = None) -> Model:
        """The model that `save_model` writes. It is not recalibrated, since it is the model of all rows."""
        check_is_fitted(self, "check_")
        if self._data is None:
            raise IsoptError("These rows have no model: set learner, such as 'logistic', and fit with y.")
        target = None if self._target is None else str(self._target)
        details = {"weights": self.sample_weight_, "target": target, "reading": reading, "row_ids": row_ids}
        return model_of(self.estimator_, self._data, self.sample_indices_, recalibrate=False, **details)

    def save_model(
        self, path: str | PathLike[str], *, reading: dict[str, Any] | None = None, row_ids: Data = None
    ) -> None:
        """Write the learner's model as JSON, for `isopt.load_model`."""
        self.to_model(reading=reading, row_ids=row_ids).save_model(path)

    def __dir__(self) -> list[str]:
        """Displaying an estimator reads every attribute that it lists, and this one would start searches."""
        return [name for name in super().__dir__() if name != "constraint_costs_"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.learner is not None
        return tags

    def _select(
        self, population: Population, data: TrainingSet | None, learner: Learner | None, clock: Clock, report: Report
    ) -> None:
        solver = self.solver if hasattr(self.solver, "solve") else get_solver(self.solver)
        seed = as_seed(self.random_state)
        rng = np.random.default_rng(seed)
        request = self._request(population)
        size = request.max_size or USUAL_SIZE
        sample_size = max(_SAMPLE_ROWS * population.n_units // population.n_rows, pool_size(population, size))
        sample = population.sample(sample_size, seed)

        is_for_model_alone = learner is not None and request.max_size is None
        statistics = table_statistics(population, sample, size, self.totals, self.quantiles, not is_for_model_alone)
        totals = Totals([*statistics, *([model_statistics(learner)] if learner else [])], population, sample)
        constraints = None
        if data is not None and self.price_out is not None:
            constraints = UsersConstraints(self.price_out, data, solver, clock)
        kept = WeightedSearch(population, sample, totals, request, constraints, solver, rng, clock, report).run()

        rows = kept.as_rows().distinct()
        self.sample_indices_, self.sample_weight_ = rows.positions, rows.weights
        self.check_ = check(population, sample, totals, kept, np.random.default_rng([seed, 1]))
        self.quantile_curves_ = quantile_curves(population, sample, kept)
        self._seed = seed
        self._slacks = {} if constraints is None else constraints.rules.slacks(self.sample_indices_)
        binding = binding_constraints(self._slacks)
        self._facts = Facts.of(population, kept, request, binding, is_for_model_alone, clock.reason)

    def _fit_learner(self, learner: Learner) -> None:
        data, rows = learner.data, self.sample_indices_
        self.estimator_ = fit_weighted(
            clone(learner.estimator), take_rows(data.X, rows), data.y[rows], self.sample_weight_
        )
        change = largest_change(learner, self.estimator_)
        line = {"error": change, "is_exact": change < SAME_MODEL, "is_named": True}
        index = pd.MultiIndex.from_tuples([(ALL_COLUMNS, MODEL_CHANGE[data.is_numeric])], names=self.check_.index.names)
        self.check_ = pd.concat([pd.DataFrame(line, index), self.check_])[self.check_.columns]

    def _report_what_was_missed(self) -> None:
        """What was asked for by name is never missed in silence."""
        missed = self.check_.index[self.check_.is_named & ~self.check_.is_exact]
        if not len(missed):
            return
        column, statistic = missed[0]
        what = "the same model" if statistic in MODEL_CHANGE else f"the {statistic} of {column!r}"
        if self._facts.request.is_free and self.price_out is not None and self._facts.stop_reason is None:
            raise InfeasibleError(
                f"No rows were found that keep {what} under the constraints: relax them, or raise max_size."
            )
        warnings.warn(f"The kept rows do not keep {what} exactly: see the summary for the error.", stacklevel=3)

    def _check_parameters(self) -> None:
        if self.weights not in _WEIGHTS:
            raise unknown_choice("kind of weights", self.weights, _WEIGHTS)
        if self.weights == "equal" and self.max_size is None:
            raise IsoptError("Equal weights keep exactly max_size rows: set it.")
        for name in ("min_weight", "max_weight", "time_limit"):
            check_positive(name, getattr(self, name))
        if self.learner is not None:
            check_learner(make_classifier(self.learner, seed=0))

    def _check_dask_arguments(self, X: Any, sample_weight: Any, **per_row: Any) -> None:
        for name, value in (per_row | {"learner": self.learner, "price_out": self.price_out}).items():
            if value is not None:
                raise IsoptError(f"{name} needs the table in memory: compute the Dask DataFrame, or leave {name} out.")
        if sample_weight is not None and not (isinstance(sample_weight, str) and sample_weight in X.columns):
            raise IsoptError("With a Dask DataFrame, sample_weight must be the name of one of its columns.")

    def _training_set(self, X: Data, y: Data, groups: Data, row_data: Data, sample_weight: Data) -> TrainingSet:
        if self.learner is None:
            labels = np.zeros(X.shape[0] if hasattr(X, "shape") else len(np.atleast_1d(X)), int) if y is None else y
            return TrainingSet.of(X, labels, groups, row_data, sample_weight, looks_numeric(labels))
        data = TrainingSet.of(X, y, groups, row_data, sample_weight, is_numeric(self.learner))
        data.require_two_classes()
        return data

    def _request(self, population: Population) -> Request:
        size = None if self.max_size is None else row_count(self.max_size, population.n_units)
        request = Request(size, self.weights, self.min_weight, self.max_weight)
        units = population.unit_name
        if self.max_size is not None and self.max_size > population.n_units:
            too_many = f"max_size is {self.max_size:,}, and the table has only {population.n_units:,} {units}"
            if self.weights == "equal":
                raise IsoptError(f"{too_many}: lower it.")
            warnings.warn(f"{too_many}.", stacklevel=4)
        keeps_all = size == population.n_units and request.is_free and self.price_out is None
        if size is not None and size > MOST_KEPT and not keeps_all:
            raise IsoptError(f"max_size is {size:,}, past the limit of {MOST_KEPT:,} weighted {units}: lower it.")
        if self.weights == "whole" and abs(population.weight - round(population.weight)) > 1e-6:
            raise IsoptError(f"Whole weights cannot add up to {population.weight:,.10g}: round the given weights.")
        if self.weights != "free" and population.has_uneven_groups:
            raise IsoptError(
                f"The weights of a kept group can be {self.weights} only if its given weights are all alike."
            )
        return request


def _with_target(data: TrainingSet, y: Data) -> pd.DataFrame:
    """X as a DataFrame, with y as one more column if there is one."""
    frame = as_frame(data.X)
    if y is None:
        return frame
    name = getattr(y, "name", None) or "y"
    while name in frame.columns:
        name = f"{name} (target)"
    frame = frame.copy(deep=False)
    frame[name] = data.y if data.is_numeric else pd.Categorical(data.y)
    return frame
