"""Nearest neighbours."""

from typing import Any

from isopt._types import Floats
from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._nearest.estimator import KNearest, check_n_neighbors, scales_of
from isopt.classifiers._nearest.kernel import NearestKernel
from isopt.data._encoding import Schema


def _scales(estimator: KNearest, schema: Schema, values: Floats) -> dict[str, Any]:
    return {"scales": tuple(scales_of(estimator, values, schema.n_levels).tolist())}


KIND = LearnerKind(
    name="knn",
    estimator=KNearest,
    check=lambda estimator: check_n_neighbors(estimator.n_neighbors),
    kernel=lambda estimator, data: NearestKernel(data, estimator.n_neighbors, estimator.scales),
    from_whole_table=_scales,
    uses_neighbors=True,
)
