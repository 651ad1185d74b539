"""The planning model on a few weighted scenarios, which share the plan x. With all of them it is the whole problem.

    min  sum_s w_s (f_s x + c_s y_s)
    s.t. row_lower_s <= T_s x + W_s y_s <= row_upper_s    for each kept scenario s
         x and y_s within the bounds of each kept scenario, and x integer where the user says so

The search joins the scenarios' matrices, which is quick. The user gets it joined from their own Pyomo models.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.core import Block, ConcreteModel, ConstraintList, Objective, Param, Set, Suffix, Var, quicksum
from scipy import sparse

from isopt.core import Floats, Ints
from isopt.scenarios._scenario import Scenario, read_model
from isopt.solvers import MatrixForm, one_at_a_time

LEAST_SHARE = 1e-6  # A scenario that is kept only for its constraints has this share of the weight.


@dataclass(frozen=True, eq=False)
class Selection:
    """Some scenarios by position, and their shares of the weight, which are positive and sum to 1."""

    kept: Ints
    shares: Floats

    @classmethod
    def of(cls, kept: Ints, weights: Floats) -> Selection:
        """From weights of any sum, which may be 0."""
        weights = np.where(weights > 0, weights, LEAST_SHARE * (weights.sum() or 1.0))
        return cls(kept, weights / weights.sum())


def small_model(scenarios: Sequence[Scenario], selection: Selection) -> MatrixForm:
    """The model above. Its columns are the plan, and then each kept scenario's own variables."""
    kept = [scenarios[position] for position in selection.kept]
    programs = [scenario.program for scenario in kept]
    n_shared = len(kept[0].shared)
    offsets = np.cumsum([0, *(len(program.costs) - n_shared for program in programs)])
    n_columns = n_shared + offsets[-1]

    blocks = []
    for program, offset in zip(programs, offsets, strict=False):
        rows = program.matrix
        columns = np.where(rows.indices < n_shared, rows.indices, rows.indices + offset)
        blocks.append(sparse.csr_array((rows.data, columns, rows.indptr), shape=(rows.shape[0], n_columns)))
    costs = [share * program.costs for share, program in zip(selection.shares, programs, strict=True)]
    lower, upper = shared_bounds(kept)
    return MatrixForm(
        np.concatenate([np.sum([own[:n_shared] for own in costs], axis=0), *(own[n_shared:] for own in costs)]),
        sparse.vstack(blocks, format="csr"),
        np.concatenate([program.row_lower for program in programs]),
        np.concatenate([program.row_upper for program in programs]),
        np.concatenate([lower, *(program.lower[n_shared:] for program in programs)]),
        np.concatenate([upper, *(program.upper[n_shared:] for program in programs)]),
        np.concatenate([kept[0].is_integer, np.zeros(offsets[-1], bool)]),
    )


def shared_bounds(scenarios: Sequence[Scenario]) -> tuple[Floats, Floats]:
    """The bounds of the shared variables that hold in all these scenarios."""
    n_shared = len(scenarios[0].shared)
    lower = np.max([scenario.program.lower[:n_shared] for scenario in scenarios], axis=0)
    upper = np.min([scenario.program.upper[:n_shared] for scenario in scenarios], axis=0)
    is_integer = scenarios[0].is_integer
    return np.where(is_integer, np.ceil(lower - 1e-9), lower), np.where(is_integer, np.floor(upper + 1e-9), upper)


@one_at_a_time
def joined_model(
    models: Mapping[Hashable, Any], shares: Floats, shared: Sequence[str], solution: Floats
) -> ConcreteModel:
    """The small model with the user's models as blocks, whose variables hold this solution of `small_model`."""
    joined = ConcreteModel(name="kept_scenarios")
    joined.scenarios = Set(initialize=list(models))
    joined.share = Param(joined.scenarios, initialize=dict(zip(models, shares.tolist(), strict=True)))
    joined.scenario = Block(joined.scenarios)

    objectives, copies, start = {}, {}, 0
    for label, model in models.items():
        scenario, variables = read_model(model, shared, label)
        n_shared, end = len(scenario.shared), start + len(variables) - len(scenario.shared)
        for variable, value in zip(variables, [*solution[:n_shared], *solution[n_shared:][start:end]], strict=True):
            variable.set_value(float(value), skip_validation=True)
        copies[label], start = dict(zip(scenario.shared, variables, strict=False)), end
        [objectives[label]] = model.component_data_objects(Objective, active=True)
        objectives[label].deactivate()
        for suffix in list(model.component_objects(Suffix)):  # Asking for duals fails if the plan has integers.
            suffix.direction = Suffix.LOCAL
        joined.scenario[label].transfer_attributes_from(model)

    plan = dict(zip(scenario.shared, solution.tolist(), strict=False))
    joined.plan = Var(list(plan), initialize=plan)
    joined.follows_the_plan = ConstraintList()
    for label in models:
        for name, copy in copies[label].items():
            joined.follows_the_plan.add(copy == joined.plan[name])
    mean = quicksum(joined.share[label] * objective.expr for label, objective in objectives.items())
    joined.objective = Objective(expr=mean, sense=scenario.sense)
    return joined
