"""The simplest things to do instead of selecting rows: tune the learner on all of them, or grow a small tree."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from isopt.classifiers import costs_of
from isopt.data import TrainingSet, fit_weighted, folds, sample_rows
from isopt.report._estimators import Unwrapped, count_leaves
from isopt.scoring import Learner, Metric, score_model
from isopt.study import AsNumbers
from isopt.validation import with_copies_grouped

# A learner is tuned on the first of these whose parameters it has.
_GRIDS: tuple[dict[str, tuple[float, ...]], ...] = (
    {"confidence": (0.05, 0.25, 0.5), "min_leaf": (2, 5, 20, 50)},
    {"variance_floor": (0.001, 0.01, 0.1, 0.5), "alpha": (0.1, 1.0)},
    {"n_neighbors": (1, 3, 7, 15, 31, 63)},
    {"C": (0.01, 0.1, 1.0, 10.0, 100.0)},
    {"min_samples_leaf": (1, 5, 20, 50)},
    {"var_smoothing": (1e-9, 1e-6, 1e-3, 0.1)},
    {"alpha": (0.01, 0.1, 1.0, 10.0, 100.0)},
)
_FOLDS = 3
_JUDGED_ROWS = 3_000  # over all folds
_FITTED_ROWS = 30_000


def grid_of(model: Any) -> dict[str, tuple[float, ...]]:
    """The values to try for each parameter. It is empty for a learner that has none of the usual ones."""
    parameters = Unwrapped.of(model).final.get_params(deep=False)
    return next((grid for grid in _GRIDS if grid.keys() <= parameters.keys()), {})


def tuned(model: Any, data: TrainingSet, metric: Metric) -> Any:
    """`model`, which was fitted on `data`, with the parameters that cross-validate best within those rows."""
    prefix = Unwrapped.of(model).prefix
    grid = {prefix + name: values for name, values in grid_of(model).items()}
    candidates = [model, *(clone(model).set_params(**parameters) for parameters in ParameterGrid(grid))]
    splits = _splits(with_copies_grouped(data))
    scores = np.array([[_score(candidate, *split, metric) for split in splits] for candidate in candidates])
    best = np.nan_to_num(scores.mean(axis=1), nan=-np.inf).argmax()
    return fit_weighted(candidates[best], data.X, data.y, data.weights) if best else model


def small_tree(model: Any, data: TrainingSet) -> Any:
    """An ordinary tree, fitted on all of `data`, with as many leaves as `model` has. None if that is no tree.

    It is scikit-learn's, which grows the best split first, behind any Pipeline steps of the model and with its costs.
    """
    if not (n_leaves := count_leaves(model)):
        return None
    unwrapped = Unwrapped.of(model)
    steps = [clone(step) for step in unwrapped.steps]
    if unwrapped.kind is not None:  # a built-in tree takes levels and missing values, which scikit-learn's does not
        steps.append(AsNumbers())
    size = {"max_leaf_nodes": n_leaves} if n_leaves > 1 else {"min_samples_split": len(data) + 1}  # it refuses 1 leaf
    ordinary = (DecisionTreeRegressor if data.is_numeric else DecisionTreeClassifier)(**size)
    with config_context(enable_metadata_routing=False):
        return Learner(make_pipeline(*steps, ordinary), data, 0, costs_of(model)).on_all_rows


def _splits(data: TrainingSet) -> list[tuple[TrainingSet, TrainingSet]]:
    rng = np.random.default_rng(0)
    n_needed = -(-_FOLDS * _JUDGED_ROWS // len(data))
    splits = []
    for fitted, judged in folds(data.labels, data.groups, _FOLDS, rng)[:n_needed]:
        if len(fitted):
            fitted = fitted[sample_rows(data.labels[fitted], _FITTED_ROWS, rng)]
            judged = judged[sample_rows(data.labels[judged], _JUDGED_ROWS, rng)]
            splits.append((data.take(fitted), data.take(judged)))
    return splits


def _score(candidate: Any, fitted: TrainingSet, judged: TrainingSet, metric: Metric) -> float:
    try:
        return score_model(metric, fit_weighted(clone(candidate), fitted.X, fitted.y, fitted.weights), judged)
    except (ValueError, np.linalg.LinAlgError):  # such as more neighbours than rows
        return np.nan
