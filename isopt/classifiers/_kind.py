"""What a built-in learner can do, as the rest of isopt asks it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from isopt.classifiers._base import Kernel, KernelData
from isopt.classifiers._marginals import Criterion, Loss, Marginals
from isopt.core import Data, Floats
from isopt.data import Schema


def _nothing_more(estimator: Any, schema: Schema, values: Floats) -> dict[str, Any]:
    return {}


@dataclass(frozen=True)
class LearnerKind:
    """Each function takes an estimator of this kind first."""

    name: str
    estimator: type
    check: Callable[[Any], object]  # raises IsoptError for a parameter outside its range
    kernel: Callable[[Any, KernelData], Kernel]  # the estimator's batched twin
    marginals: Callable[[Any, KernelData, Criterion], Marginals] | None = None
    loss: Loss = "log"  # by which its probabilities, or its numbers, are judged when a metric does not say
    soundness: float = 0.25  # the accuracy that the guided search gives for one unit less of that loss
    reference_rows: int = 4_000  # that its marginal values are taken over, under the teacher
    capped_reference_rows: int = 8_000  # the same under `max_size`, where a search has the most to gain from them
    # The parameters, beside `schema`, that the estimator takes from the whole encoded table.
    from_whole_table: Callable[[Any, Schema, Floats], dict[str, Any]] = _nothing_more
    # Whether it predicts from the nearest rows. It can then leave a query's own row out, and weight the votes.
    uses_neighbors: bool = False
    rules: Callable[[Any], str] | None = None  # the fitted model as text
    coefficients: Callable[[Any], Any] | None = None  # a DataFrame of its terms by class
    # For a model that predicts from a few cells, such as leaves: a sparse matrix of each row's shares in them.
    cells: Callable[[Any, Data], Any] | None = None
    # For a model that adds up its attributes: rows x classes x (attributes, then a constant), which sum to its scores.
    contributions: Callable[[Any, Data], Floats] | None = None
