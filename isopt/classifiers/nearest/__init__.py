"""Nearest neighbours for mixed tables: the estimators, their kernels, and the distances under them."""

from isopt.classifiers.nearest._distances import (
    DISTANCES,
    MAX_ROWS,
    ZERO,
    Heom,
    attribute_ranges,
    distance_matrix,
    distance_named,
    heom_of,
    tile_keys,
)
from isopt.classifiers.nearest._estimators import (
    KNearest,
    KNearestRegressor,
    NearestEstimator,
    check_n_neighbors,
    check_parameters,
    frozen_scales,
)
from isopt.classifiers.nearest._kernels import NearestKernel, NearestRegressorKernel, key_space
from isopt.classifiers.nearest._space import KeySpace
