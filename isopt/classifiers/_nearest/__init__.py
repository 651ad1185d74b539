"""Nearest neighbours."""

from typing import Any

from isopt.classifiers._base import KernelData
from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._marginals import Criterion
from isopt.classifiers._nearest.distances import distance_named
from isopt.classifiers._nearest.estimator import (
    KNearest,
    KNearestRegressor,
    NearestEstimator,
    check_parameters,
    scales_of,
)
from isopt.classifiers._nearest.kernel import NearestKernel, NearestRegressorKernel
from isopt.classifiers._nearest.marginals import NearestMarginals
from isopt.classifiers._nearest.space import Space
from isopt.core import Floats
from isopt.data import Schema


def _scales(estimator: NearestEstimator, schema: Schema, values: Floats) -> dict[str, Any]:
    return {"scales": tuple(scales_of(estimator, values, schema).tolist())}


def _space(estimator: NearestEstimator, data: KernelData) -> Space:
    distance = distance_named(estimator.distance)
    return Space(*distance.prepare(data.values, data.queries, data.n_levels, estimator.scales), data.left_out)


def _marginals(estimator: NearestEstimator, data: KernelData, criterion: Criterion) -> NearestMarginals:
    return NearestMarginals(data, estimator.n_neighbors, _space(estimator, data), criterion)


KIND: LearnerKind = LearnerKind(
    name="knn",
    estimator=KNearest,
    check=check_parameters,
    kernel=lambda estimator, data: NearestKernel(data, estimator.n_neighbors, _space(estimator, data)),
    marginals=_marginals,
    loss="brier",
    soundness=1.0,
    reference_rows=6_000,
    capped_reference_rows=32_000,
    from_whole_table=_scales,
    uses_neighbors=True,
    cells=KNearest.vote_shares,
)

REGRESSOR_KIND: LearnerKind = LearnerKind(
    name="knn-regressor",
    estimator=KNearestRegressor,
    check=check_parameters,
    kernel=lambda estimator, data: NearestRegressorKernel(data, estimator.n_neighbors, _space(estimator, data)),
    marginals=_marginals,
    loss="squared",
    reference_rows=6_000,
    capped_reference_rows=12_000,
    from_whole_table=_scales,
    uses_neighbors=True,
    cells=KNearestRegressor.vote_shares,
)
