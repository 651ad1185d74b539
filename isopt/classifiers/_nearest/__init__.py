"""Nearest neighbours."""

from typing import Any

from isopt._types import Floats
from isopt.classifiers._base import KernelData
from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._nearest.estimator import (
    KNearest,
    KNearestRegressor,
    NearestEstimator,
    check_n_neighbors,
    scales_of,
)
from isopt.classifiers._nearest.heom import heom
from isopt.classifiers._nearest.kernel import NearestKernel, NearestRegressorKernel
from isopt.classifiers._nearest.space import Space
from isopt.data._encoding import Schema


def _scales(estimator: NearestEstimator, schema: Schema, values: Floats) -> dict[str, Any]:
    return {"scales": tuple(scales_of(estimator, values, schema.n_levels).tolist())}


def _space(estimator: NearestEstimator, data: KernelData) -> Space:
    metric = heom(data.values, data.queries, data.n_levels, estimator.scales)
    return Space(metric, data.values, data.queries, data.left_out)


KIND = LearnerKind(
    name="knn",
    estimator=KNearest,
    check=lambda estimator: check_n_neighbors(estimator.n_neighbors),
    kernel=lambda estimator, data: NearestKernel(data, estimator.n_neighbors, _space(estimator, data)),
    loss="brier",
    from_whole_table=_scales,
    uses_neighbors=True,
    cells=KNearest.vote_shares,
)

REGRESSOR_KIND = LearnerKind(
    name="knn-regressor",
    estimator=KNearestRegressor,
    check=lambda estimator: check_n_neighbors(estimator.n_neighbors),
    kernel=lambda estimator, data: NearestRegressorKernel(data, estimator.n_neighbors, _space(estimator, data)),
    loss="squared",
    from_whole_table=_scales,
    uses_neighbors=True,
    cells=KNearestRegressor.vote_shares,
)
