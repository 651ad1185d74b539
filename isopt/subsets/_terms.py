"""What the objective of a user's master gives for a column, beyond its score."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import AbstractModel, BuildAction, Constraint, maximize

from isopt.colgen import objective_of
from isopt.core import Floats, IsoptError
from isopt.data import Columns
from isopt.models import instantiate
from isopt.solvers import linear_terms

LEAST_SCORE = 1e-9  # a master's scores are positive


def master_data(model: AbstractModel, columns: Columns, scores: Floats, names: list[int]) -> dict[str, Any]:
    """What every master knows of the columns at these positions."""
    data = {
        "columns": names,
        "score": dict(zip(names, np.maximum(scores[names], LEAST_SCORE).tolist(), strict=True)),
        "size": dict(zip(names, columns.sizes[names].tolist(), strict=True)),
    }
    if model.component("members") is not None:
        data |= {"instances": range(columns.n_rows), "members": {j: columns[j].tolist() for j in names}}
    return data


class MasterObjective:
    """Read from the model itself, so that a term can be written in any way. The fee is left out.

    Attributes
    ----------
    score_weight
        What one unit of score is worth in it.
    has_variables, has_direct_term
        Whether it has variables of the user's own, and whether any x[j] is worth other than score[j].
    """

    def __init__(self, model: AbstractModel, row_data: pd.DataFrame, budget: int) -> None:
        self._model = model.clone()
        if not model.component_map(BuildAction):  # which might refer to the constraints
            for constraint in list(self._model.component_objects(Constraint, descend_into=False)):
                self._model.del_component(constraint)
        self._row_data = row_data
        self._budget = budget

        everything = np.arange(len(row_data))
        probes = Columns.of([everything, everything, everything[::2], everything[:1]], len(row_data))
        scores = np.array([1.0, 0.5, 1.0, 1.0])
        gains, self.has_variables = self._read(probes, scores)
        self.score_weight = float(gains[0] - gains[1]) / 0.5
        self.has_direct_term = not np.allclose(gains, scores, rtol=0, atol=1e-12)

    def gains(self, columns: Columns, scores: Floats) -> Floats:
        """Each column's coefficient in the objective."""
        return self._read(columns, scores)[0] if self.has_direct_term and len(columns) else scores

    @cached_property
    def row_charges(self) -> Floats:
        """What the direct terms charge for each row, beyond what they charge for any column."""
        n_rows = len(self._row_data)
        if not self.has_direct_term:
            return np.zeros(n_rows)
        pair_then_single = Columns.of([[0, 1], *np.arange(n_rows)[:, None]], n_rows)
        pair, *singles = self.gains(pair_then_single, np.ones(n_rows + 1))
        for_any_column = singles[0] + singles[1] - pair
        return np.round(for_any_column - np.array(singles), 12)

    def _read(self, columns: Columns, scores: Floats) -> tuple[Floats, bool]:
        data = master_data(self._model, columns, scores, list(range(len(columns))))
        instance = instantiate(self._model, data | {"budget": self._budget, "parts": []}, self._row_data)
        objective = objective_of(instance)
        if objective.sense != maximize:
            raise IsoptError("A master must maximise its objective: negate it, and give it sense=maximize.")
        terms = linear_terms(objective.expr, objective)
        by_variable = dict(zip(map(id, terms.linear_vars), terms.linear_coefs, strict=True))
        gains = np.array([by_variable.pop(id(x), 0.0) for x in instance.x.values()], dtype=float)
        return gains, bool(by_variable)
