"""What a built-in learner can do, as the rest of isopt asks it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from isopt._types import Floats
from isopt.classifiers._base import Kernel, KernelData
from isopt.data._encoding import Schema


def _nothing_more(estimator: Any, schema: Schema, values: Floats) -> dict[str, Any]:
    return {}


@dataclass(frozen=True)
class LearnerKind:
    """Each function takes an estimator of this kind first."""

    name: str
    estimator: type
    check: Callable[[Any], object]  # raises IsoptError for a parameter outside its range
    kernel: Callable[[Any, KernelData], Kernel]  # the estimator's batched twin
    # The parameters, beside `schema`, that the estimator takes from the whole encoded table.
    from_whole_table: Callable[[Any, Schema, Floats], dict[str, Any]] = _nothing_more
    # Whether it predicts from the nearest rows. It can then leave a query's own row out, and weight the votes.
    uses_neighbors: bool = False
    rules: Callable[[Any], str] | None = None  # the fitted model as text
    coefficients: Callable[[Any], Any] | None = None  # a DataFrame of its terms by class
