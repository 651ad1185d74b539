"""Keep between L_c and U_c rows of each class c.

L_c <= sum_{i in class c} a_i <= U_c    for each class c
"""

from collections.abc import Mapping
from typing import Any

from isopt.models import PriceOut, price_out_problem


def class_quotas(quotas: Mapping[Any, tuple[int, int]], others: tuple[int, int | None] = (0, None)) -> PriceOut:
    """`quotas` gives (L, U) by class label, and `others` gives it for the classes that are not named."""
    model = price_out_problem().model

    @model.Constraint(model.classes)
    def quota(m: Any, c: Any) -> Any:
        least, most = quotas.get(c, others)
        return least, sum(m.a[i] for i in m.rows_of[c]), most

    return PriceOut(model)


price_out = class_quotas({}, others=(2, 10))
