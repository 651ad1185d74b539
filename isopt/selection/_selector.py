"""`ColumnGenerationSelector`: its parameters, and what it offers once it is fitted."""

from __future__ import annotations

from os import PathLike
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from isopt.classifiers import CalibratedClassifier
from isopt.core import Clock, Data, Floats, progress, termination_as_interrupt
from isopt.data import Sampler, take_rows
from isopt.deploy import Model
from isopt.scoring import MetricChoice
from isopt.selection._assembly import make_objective, plan_search
from isopt.selection._fitted import ConstraintCosts, Fitted, RowValues, name_of, ready_members
from isopt.selection._search import ColumnGeneration
from isopt.selection._selection import Callback, select
from isopt.selection._settings import prepare


def fitted_of(selector: ColumnGenerationSelector) -> Fitted:
    """The fitted selector's model with its training rows, for `diagnose`."""
    return selector._fitted  # noqa: SLF001


class ColumnGenerationSelector(Sampler):
    """Select the training rows from which a classifier or a regressor learns best.

    Parameters
    ----------
    classifier
        "naive-bayes", "logistic", "tree", "knn", or any scikit-learn classifier or Pipeline. For a numeric target
        "linear", "knn-regressor", or any regressor.
    preset
        "guided", or "bennette" for the dissertation's rules of thumb. It fills in the parameters left at None.
    metric
        "class_balance_accuracy", any scikit-learn scorer or its name, or a higher-is-better function of
        `(y_true, y_pred)`. The default, "accuracy", stands for expected cost under `costs`, and RMSE for numbers.
    costs
        True class by predicted class, as a matrix in the order of the sorted classes or a labelled DataFrame.
        `estimator_` then predicts the class of least expected cost.
    score_on
        What a column's predictions are compared with: "training", "teacher", or "leave-one-out" (kNN only).
    teacher
        A classifier with `predict_proba` that takes X as it is, in place of the built-in ensemble.
    guard
        Whether to cross-validate the procedure, and keep more rows, or all, if selection harms.
    cv
        The guard's splits: a number of folds, a scikit-learn splitter, or a list of (training, test) positions.
    row_fee
        The score that each kept row must buy, which sets the size. By default 0.00002 under "guided", a point for
        500 rows, and none when `max_size` or a master of your own is given.
    soundness
        The score that the search gives up for each unit less of loss in the probabilities. 0 ignores them.
    master
        "packing" (RMP1), "best-column" (RMP2), "budget", or an `isopt.models.Master`.
    price_out
        An `isopt.models.PriceOut` with constraints of your own.
    initial_columns, n_initial
        "B0", "B10", "FB", "RB", "RU", "ladder" or an `InitialColumns` object, and how many columns it builds.
    pricer
        "marginal" (the guided default for the built-in learners), "ranks" (the dissertation's, which setting
        `ranking` or `pool` chooses), "exchanges", "nearest-neighbor" (exact) or an `isopt.colgen.Pricer`.
    ranking
        "frequency", "information", "regression" or a `Ranking` object.
    pool
        "k-best", "sampled", "refining", "cuts", "native", "exact" or a `Pool` object.
    combine
        "greedy", "integer", "best" or a `Combination` object.
    rank_coverage
        R: the share of the rows that the columns behind frequency and information ranks must cover.
    column_size
        G: a count, the size of the "best" initial column or of a "greedy" union of them, or "priced" to follow
        the size that the master prefers.
    pool_size
        K: the columns checked in a round.
    restarts
        Further rounds allowed in a row after one that admits nothing.
    max_size
        The most rows to keep: an integer is a count, a float a fraction.
    min_per_class
        The fewest rows to keep of each class, or all of a smaller class.
    max_rounds, max_candidates, max_reference_rows, time_limit
        Bounds on the pricing rounds, the rows priced in a round, the rows scored against, and the seconds.
    solver
        "highs", "cbc", "glpk", "gurobi", "cplex", the path of a .toml profile, or a `Solver` object.
    callback
        Called with each `Round` of the search. Returning True stops the run.
    n_jobs, random_state, verbose
        As in scikit-learn. One seed and solver give one result, whatever `n_jobs` is, unless time runs out.

    Attributes
    ----------
    sample_indices_
        The sorted positions of the kept rows.
    estimator_
        The learner, fitted on those rows alone. It takes X as it was given.
    sample_weight_
        Their weights, or None if none were given.
    committee_
        A `Committee` of small models, if the master is for one, and else None.
    result_
        A `SelectionResult`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import ColumnGenerationSelector
    >>> X, y = load_iris(return_X_y=True)
    >>> selector = ColumnGenerationSelector("knn", max_size=12, random_state=0).fit(X, y)
    >>> len(selector.sample_indices_) <= 12
    True
    >>> selector.estimator_.predict(X[:1])
    array([0])
    """

    def __init__(
        self,
        classifier: Any = "naive-bayes",
        *,
        preset: str = "guided",
        metric: MetricChoice = "accuracy",
        costs: Data = None,
        score_on: str | None = None,
        teacher: Any = None,
        guard: bool | None = None,
        cv: Any = None,
        row_fee: float | None = None,
        soundness: float | None = None,
        master: Any = None,
        price_out: Any = None,
        initial_columns: Any = None,
        n_initial: int | None = None,
        pricer: Any = None,
        ranking: Any = None,
        pool: Any = None,
        combine: Any = None,
        rank_coverage: float | None = None,
        column_size: int | str | None = None,
        pool_size: int | None = None,
        restarts: int | None = None,
        max_size: int | float | None = None,
        min_per_class: int | None = None,
        max_rounds: int | None = None,
        max_candidates: int | None = None,
        max_reference_rows: int | None = None,
        time_limit: float | None = None,
        solver: Any = "highs",
        callback: Callback | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.classifier = classifier
        self.preset = preset
        self.metric = metric
        self.costs = costs
        self.score_on = score_on
        self.teacher = teacher
        self.guard = guard
        self.cv = cv
        self.row_fee = row_fee
        self.soundness = soundness
        self.master = master
        self.price_out = price_out
        self.initial_columns = initial_columns
        self.n_initial = n_initial
        self.pricer = pricer
        self.ranking = ranking
        self.pool = pool
        self.combine = combine
        self.rank_coverage = rank_coverage
        self.column_size = column_size
        self.pool_size = pool_size
        self.restarts = restarts
        self.max_size = max_size
        self.min_per_class = min_per_class
        self.max_rounds = max_rounds
        self.max_candidates = max_candidates
        self.max_reference_rows = max_reference_rows
        self.time_limit = time_limit
        self.solver = solver
        self.callback = callback
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Data,
        y: Data,
        *,
        groups: Data = None,
        row_data: pd.DataFrame | None = None,
        sample_weight: Data = None,
    ) -> Self:
        """Choose the rows to keep. No internal split separates a group, and formulations read `row_data`."""
        data, settings = prepare(self.get_params(deep=False), X, y, groups, row_data, sample_weight)
        # The matrices here are small: threads come from `n_jobs` alone, and never change a sum.
        with termination_as_interrupt(), threadpool_limits(1), progress(self.verbose) as report:
            self.result_, self.estimator_, self.committee_, slacks = select(data, settings, self.callback, report)
        validate_data(self, X, skip_check_array=True)
        self.sample_indices_ = self.result_.sample_indices
        self.sample_weight_ = take_rows(data.weights, self.sample_indices_)
        self._fitted = Fitted(data, self.sample_indices_, self.estimator_, self.result_.metric, name_of(y))
        self._row_values = RowValues(self._fitted, self.sample_indices_, settings)
        self._constraint_costs = ConstraintCosts(self._fitted, data.row_data, settings, slacks)
        return self

    def start(
        self,
        X: Data,
        y: Data,
        *,
        groups: Data = None,
        row_data: pd.DataFrame | None = None,
        sample_weight: Data = None,
    ) -> ColumnGeneration:
        """The search that `fit` would run, with its initial columns built, to step through. It has no guard."""
        data, settings = prepare(self.get_params(deep=False), X, y, groups, row_data, sample_weight)
        clock = Clock(settings.time_limit)
        return ColumnGeneration(plan_search(make_objective(data, settings, clock), settings, clock))

    @property
    def calibrated_(self) -> CalibratedClassifier:
        """`estimator_` with its probabilities corrected on all training rows. Computed on first use."""
        check_is_fitted(self, "result_")
        return self._fitted.calibrated

    @property
    def row_values_(self) -> Floats:
        """The search score lost by dropping each kept row, or gained by adding each other. Computed on first use."""
        check_is_fitted(self, "result_")
        return self._row_values.values

    @property
    def constraint_costs_(self) -> pd.DataFrame:
        """A line for each of your constraints, with its least `slack` and its `cost`. Computed on first use.

        The cost is the search score, net of the fee, that another search gains without the constraint. It is an
        estimate, since both searches are heuristics.
        """
        check_is_fitted(self, "result_")
        return self._constraint_costs.table

    def to_model(self, *, reading: dict[str, Any] | None = None, row_ids: Data = None) -> Model:
        """The model that `save_model` writes."""
        check_is_fitted(self, "result_")
        return self._fitted.to_model(reading=reading, row_ids=row_ids)

    def save_model(
        self, path: str | PathLike[str], *, reading: dict[str, Any] | None = None, row_ids: Data = None
    ) -> None:
        """Write a built-in learner's model as JSON, for `isopt.load_model`. The file holds the kept rows.

        `reading` is a `Table.reading`, and `row_ids` names each training row, by default after X's index.
        """
        self.to_model(reading=reading, row_ids=row_ids).save_model(path)

    def __dir__(self) -> list[str]:
        return ready_members(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.classifier, BaseEstimator):
            of_learner = get_tags(self.classifier).input_tags
            tags.input_tags.allow_nan = of_learner.allow_nan
            tags.input_tags.sparse = of_learner.sparse
            tags.input_tags.positive_only = of_learner.positive_only
        return tags
