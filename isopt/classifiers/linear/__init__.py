"""Logistic and ridge regression, which share a design matrix and the algebra on it."""

from isopt.classifiers.linear._design import LinearModel, design_of, first_terms, linear_rows, scores_of, tiled_queries
from isopt.classifiers.linear._logistic import (
    ClassLabels,
    Logistic,
    LogisticKernel,
    LogisticModel,
    LogisticSettings,
    fit_logistic,
    logistic_settings,
    ridge_of,
)
from isopt.classifiers.linear._ridge import Linear, LinearKernel, fit_ridge, ridge_alpha
