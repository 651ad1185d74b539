"""What every compact model has: a binary a_i for each row, and 1 <= sum_i a_i <= k."""

from typing import Any

from pyomo.core import AbstractModel, Binary, Param, Set, Var, quicksum


def kept_rows_model(name: str) -> AbstractModel:
    """`instances`, `classes`, `rows_of` and `a` mean what they do in the price-out model."""
    model = AbstractModel(name=name)
    model.instances = Set()
    model.classes = Set()
    model.rows_of = Set(model.classes)
    model.k = Param()

    model.a = Var(model.instances, domain=Binary)

    @model.Constraint()
    def at_most_k(m: Any) -> Any:
        return quicksum(m.a.values()) <= m.k

    @model.Constraint()
    def not_empty(m: Any) -> Any:
        return quicksum(m.a.values()) >= 1

    return model
