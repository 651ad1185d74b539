"""What every master has: columns j with scores c_j, a share x_j of each, and the objective

max  sum_j (c_j - f |S_j|) x_j

The fee f for each row is 0 in the dissertation's masters.
"""

from typing import Any

from pyomo.core import (
    AbstractModel,
    Binary,
    NonNegativeReals,
    Param,
    PositiveReals,
    Set,
    Var,
    maximize,
    quicksum,
)


def master_model(name: str = "master", *, members: bool = True) -> AbstractModel:
    """A master with its objective and no constraints.

    Given all columns it is the master problem, and given the known ones the restricted master. With the
    parameter `integer` set to 1 it is the integer program. Without `members` it knows only the columns'
    scores and sizes, and builds faster.
    """
    model = AbstractModel(name=name)
    model.columns = Set()
    model.score = Param(model.columns, within=PositiveReals)
    if members:
        model.instances = Set()
        model.members = Set(model.columns, within=model.instances)
    model.size = Param(model.columns, initialize=(lambda m, j: len(m.members[j])) if members else None)
    model.row_fee = Param(within=NonNegativeReals, default=0)
    model.integer = Param(within=Binary, default=0)

    # No bound x <= 1: the constraints imply it, and a bound would take the duals that belong to them.
    model.x = Var(model.columns, domain=lambda m, j: Binary if m.integer.value else NonNegativeReals)

    @model.Objective(sense=maximize)
    def total_score(m: Any) -> Any:
        return quicksum((m.score[j] - m.row_fee * m.size[j]) * m.x[j] for j in m.columns)

    return model
