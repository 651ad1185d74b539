"""The public face of scenario selection."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from isopt.colgen import Progress
from isopt.core import (
    Clock,
    Data,
    Floats,
    Ints,
    IsoptError,
    as_seed,
    check_jobs,
    check_positive,
    row_count,
    termination_as_interrupt,
    unknown_choice,
)
from isopt.data import check_weights, to_pandas
from isopt.scenarios._pricing import in_parallel
from isopt.scenarios._scenario import Build, build_scenario, built_model, check_alike, listed, quoted
from isopt.scenarios._search import ScenarioSearch
from isopt.scenarios._small_model import joined_model
from isopt.solvers import get_solver

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LISTED = 20  # of the scenarios, and of the plan's variables, in a summary


class ScenarioSelector(BaseEstimator):
    """Select the few weighted scenarios from which a planning model decides as it would from all.

    The true problem is to choose one plan, the shared variables, with the best mean objective over all scenarios.
    Given the plan, the scenarios are independent: nothing, such as stored energy, passes from one to the next.

    Parameters
    ----------
    build : callable
        It takes one scenario's rows as a DataFrame, and returns a linear Pyomo `ConcreteModel` whose objective is the
        whole cost or profit were every scenario like this one. Only shared variables may be integer.
    shared : str or list of str
        The names of the `Var` components that are decided first, and are the same in all scenarios.
    max_size : int or float, optional
        The most scenarios to keep: an integer is a count, a float a fraction. Without it, they are added until `gap`
        is reached.
    gap : float, default=0.001
        The search ends once the plan is proven to be within this share of the optimum.
    n_jobs : int, optional
        The processes that build and price scenarios, as in joblib, whose Dask backend serves too.
    solver : str or Solver, default="highs"
        It solves the small model and the bound's. Single scenarios are always priced by HiGHS, from their last basis.
    time_limit : float, optional
        The seconds after which the search ends with the best plan so far. It always goes on until there is one.
    random_state : int, optional
        The same seed gives the same result, whatever `n_jobs` is.
    verbose : bool, default=False
        Whether each round prints both bounds on standard error.

    Attributes
    ----------
    sample_indices_ : ndarray of int
        The sorted positions of the kept scenarios' rows.
    sample_weight_ : ndarray of float
        For each of those rows, its scenario's weight. The weights of the kept scenarios are positive, and sum to the
        number of all scenarios, or to their total weight.
    plan_ : dict
        The value of each shared variable by name, such as "size[solar]". It is optimal for the weighted scenarios.
    certificate_ : Certificate
        Its `objective` is the plan's true mean over all scenarios, and no plan beats its `bound`.
    scenarios_ : DataFrame
        A line for every scenario: its `cost`, which is its objective under the plan; its `weight`, which is 0 unless
        it is kept; and whether it is `needed`, having been brought in because a plan could not serve it.

    Examples
    --------
    A stock costs 1 a unit, and each unit of unmet demand costs 4.

    >>> import pandas as pd
    >>> import pyomo.environ as pyo
    >>> from isopt import ScenarioSelector
    >>> def build(rows):
    ...     model = pyo.ConcreteModel()
    ...     model.stock = pyo.Var(domain=pyo.NonNegativeReals)
    ...     model.unmet = pyo.Var(domain=pyo.NonNegativeReals)
    ...     model.demand = pyo.Constraint(expr=model.stock + model.unmet >= rows["demand"].item())
    ...     model.cost = pyo.Objective(expr=model.stock + 4 * model.unmet)
    ...     return model
    >>> table = pd.DataFrame({"demand": range(1, 11)})
    >>> selector = ScenarioSelector(build, shared="stock", max_size=3, random_state=0).fit(table)
    >>> selector.plan_, round(selector.certificate_.objective, 6)
    ({'stock': 8.0}, 9.2)
    """

    def __init__(
        self,
        build: Build,
        *,
        shared: str | Sequence[str],
        max_size: int | float | None = None,
        gap: float = 0.001,
        n_jobs: int | None = None,
        solver: Any = "highs",
        time_limit: float | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.build = build
        self.shared = shared
        self.max_size = max_size
        self.gap = gap
        self.n_jobs = n_jobs
        self.solver = solver
        self.time_limit = time_limit
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, table: Data, groups: Data = None, sample_weight: Data = None, *, keep: Data = ()) -> Self:
        """Choose the scenarios to keep, and their weights.

        Parameters
        ----------
        table : DataFrame
            Without `groups`, each row is a scenario, and its label is that of the index.
        groups : array-like or str, optional
            The label of each row's scenario, or the name of the column that holds it.
        sample_weight : array-like or str, optional
            For each row, its scenario's probability or any multiple of that, or the name of such a column. A scenario
            of weight 0 adds no cost, but the plan must still serve it.
        keep : list, optional
            The labels of scenarios that must be kept. They count towards `max_size`.

        Returns
        -------
        self
        """
        self._check_parameters()
        clock = Clock(self.time_limit)
        solver = self.solver if hasattr(self.solver, "solve") else get_solver(self.solver)
        rng = np.random.default_rng(as_seed(self.random_state))
        table = _as_table(table)
        scenario_of_row, labels = _scenario_of_each_row(table, _column_or_values(table, groups))
        weights = _weight_of_each_scenario(_column_or_values(table, sample_weight), scenario_of_row, labels)
        max_size = None if self.max_size is None else row_count(self.max_size, len(labels))
        forced = _positions(keep, labels, max_size)
        rows = [rows for _, rows in table.groupby(scenario_of_row)]

        with termination_as_interrupt(), threadpool_limits(1):
            tasks = [(self.build, self._shared, *scenario) for scenario in zip(labels, rows, strict=True)]
            scenarios = list(in_parallel(build_scenario, tasks, self.n_jobs))
            check_alike(scenarios)
            search = ScenarioSearch(
                scenarios,
                weights / weights.sum(),
                max_size=max_size,
                forced=forced,
                gap=self.gap,
                solver=solver,
                n_jobs=self.n_jobs,
                clock=clock,
                rng=rng,
            )
            best, self.certificate_ = search.run(self._report)

        kept = best.selection.kept
        new_weights = np.bincount(kept, best.selection.shares * weights.sum(), len(labels))
        needed = np.isin(np.arange(len(labels)), search.needed_among(kept))
        self.scenarios_ = pd.DataFrame(
            {"cost": scenarios[0].sense * best.priced.costs, "weight": new_weights, "needed": needed},
            pd.Index(labels, name="scenario", tupleize_cols=False),
        )
        self.sample_indices_ = np.flatnonzero(new_weights[scenario_of_row])
        self.sample_weight_ = new_weights[scenario_of_row[self.sample_indices_]]
        self.plan_ = dict(zip(scenarios[0].shared, (best.priced.plan + 0.0).tolist(), strict=True))
        self._kept_rows = {labels[position]: rows[position] for position in kept}
        self._shares, self._solution = best.selection.shares, best.solution
        self.__dict__.pop("model_", None)  # It was cached for the last fit.
        if search.is_tied:
            warnings.warn(
                "The kept scenarios have other optimal plans, whose true cost differs: use plan_, or raise max_size.",
                stacklevel=2,
            )
        return self

    @cached_property
    def model_(self) -> Any:
        """The kept scenarios as one Pyomo model, which holds its optimal solution. It is built on first use.

        `model_.scenario[label]` is the model that `build` gave, `model_.plan[name]` a shared variable, and
        `model_.objective` the weighted mean. That mean is of the kept scenarios, and is not the plan's true cost.
        """
        check_is_fitted(self, "certificate_")
        models = {label: built_model(self.build, label, rows).clone() for label, rows in self._kept_rows.items()}
        return joined_model(models, self._shares, self._shared, self._solution)

    def summary(self) -> str:
        """Say what was kept, what the plan is, and what is proven of it."""
        check_is_fitted(self, "certificate_")
        kept = self.scenarios_[self.scenarios_.weight > 0]
        shown = {"max_rows": _MOST_LISTED, "min_rows": _MOST_LISTED, "float_format": "{:.6g}".format}
        paragraphs = [
            f"Kept {len(kept):,} of {len(self.scenarios_):,} scenarios. Their plan was priced in all of them.\n"
            + self.certificate_.summary(),
            pd.DataFrame({"variable": list(self.plan_), "plan": self.plan_.values()}).to_string(index=False, **shown),
            kept[["weight", "cost"]]
            .rename(columns={"cost": "objective"})
            .reset_index()
            .to_string(index=False, **shown),
        ]
        if needed := kept.index[kept.needed].tolist():
            paragraphs.append(f"Kept because other plans could not serve them: {listed(needed, len(needed))}.")
        return "\n\n".join(paragraphs)

    def plot(self) -> Figure:
        """Draw the kept scenarios among all, by their cost. `certificate_.plot()` draws both bounds by round."""
        from isopt.scenarios._plot import draw_scenarios

        check_is_fitted(self, "certificate_")
        return draw_scenarios(self.scenarios_)

    @property
    def _shared(self) -> list[str]:
        return [self.shared] if isinstance(self.shared, str) else list(self.shared)

    def _report(self, line: Progress) -> None:
        if self.verbose:
            figures = f"objective {line.objective:14.8g}  bound {line.bound:14.8g}  gap {line.gap:7.2%}"
            print(f"round {line.round:3}  {figures}  {line.seconds:5.1f} s", file=sys.stderr)

    def _check_parameters(self) -> None:
        if not callable(self.build):
            raise IsoptError("build must be a function that takes a scenario's rows, and returns a Pyomo model.")
        if not (isinstance(self.shared, Iterable) and {isinstance(name, str) for name in self._shared} == {True}):
            raise IsoptError("shared must hold the names of the variables that are decided first, such as ['size'].")
        if isinstance(self.gap, bool) or not (isinstance(self.gap, Real) and 0 <= float(self.gap) < 1):
            raise IsoptError(f"gap must be a number from 0 to below 1, such as 0.01 for 1%, not {self.gap!r}.")
        check_positive("time_limit", self.time_limit)
        check_jobs(self.n_jobs)


def _as_table(table: Data) -> pd.DataFrame:
    table = to_pandas(table)
    if not isinstance(table, pd.DataFrame | pd.Series | np.ndarray) or table.ndim > 2:
        raise IsoptError(f"The table must be a DataFrame, not of type {type(table).__name__}: read it into one.")
    if not len(table):
        raise IsoptError("The table has no rows: give it at least one scenario.")
    return pd.DataFrame(table)


def _column_or_values(table: pd.DataFrame, given: Data) -> Data:
    if not isinstance(given, str):
        return to_pandas(given)
    if given not in table:
        raise unknown_choice("column", given, table.columns)
    return table[given]


def _scenario_of_each_row(table: pd.DataFrame, groups: Data) -> tuple[Ints, list[Hashable]]:
    """Each row's scenario by position, and the scenarios' labels, in the order in which they first appear."""
    if groups is None:
        return np.arange(len(table)), table.index.tolist() if table.index.is_unique else list(range(len(table)))
    if getattr(groups, "ndim", 1) != 1 or not hasattr(groups, "__len__") or len(groups) != len(table):
        raise IsoptError(f"groups needs {len(table):,} labels, one per row, or the name of a column.")
    positions, labels = pd.factorize(pd.Series(list(groups)))
    if (positions < 0).any():
        raise IsoptError(f"groups is missing at position {positions.argmin()}: give every row a scenario.")
    return positions, labels.tolist()


def _weight_of_each_scenario(sample_weight: Data, scenario_of_row: Ints, labels: list[Hashable]) -> Floats:
    weights = np.ones(len(labels))
    if (of_rows := check_weights(sample_weight, len(scenario_of_row))) is not None:
        weights[scenario_of_row] = of_rows
        if (differs := ~np.isclose(weights[scenario_of_row], of_rows, rtol=1e-9, atol=0)).any():
            label = quoted(labels[scenario_of_row[differs.argmax()]])
            raise IsoptError(f"sample_weight differs within scenario {label}: give all its rows the scenario's weight.")
    return weights


def _positions(keep: Data, labels: list[Hashable], max_size: int | None) -> Ints:
    """The positions of the scenarios that `keep` names, by their labels or by those as text."""
    position_of = {key: position for position, label in enumerate(labels) for key in (str(label), label)}
    wanted = list(keep) if pd.api.types.is_list_like(keep) else [] if keep is None else [keep]
    for label in wanted:
        if label not in position_of:
            raise IsoptError(f"There is no scenario {quoted(label)} to keep: choose from {listed(labels)}.")
    positions = np.unique(np.array([position_of[label] for label in wanted], int))
    if max_size is not None and len(positions) > max_size:
        raise IsoptError(f"max_size={max_size} cannot hold the {len(positions)} scenarios that must be kept: raise it.")
    return positions
