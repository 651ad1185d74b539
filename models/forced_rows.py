"""Keep the rows flagged in the column `must_keep` of row_data, and none flagged in `must_drop`.

must_keep_i <= a_i <= 1 - must_drop_i    for each row i

Flags are 0 and 1, or False and True. Either column may be absent.
"""

from typing import Any

from pyomo.environ import Binary, Param

from isopt.models import price_out_problem

price_out = price_out_problem()
model = price_out.model
model.must_keep = Param(model.instances, within=Binary, default=0)
model.must_drop = Param(model.instances, within=Binary, default=0)


@model.Constraint(model.instances)
def kept(m: Any, i: int) -> Any:
    return m.a[i] >= int(m.must_keep[i])


@model.Constraint(model.instances)
def dropped(m: Any, i: int) -> Any:
    return m.a[i] <= 1 - int(m.must_drop[i])
