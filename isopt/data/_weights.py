"""How much each row counts."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from isopt.core import Data, Floats, IsoptError
from isopt.data._frames import to_pandas


def check_weights(sample_weight: Data, n_rows: int) -> Floats | None:
    """A copy of the weights as floats, or None if there are none."""
    if sample_weight is None:
        return None
    wrong = IsoptError(f"sample_weight needs {n_rows:,} finite numbers of at least 0, one per row.")
    try:
        weights = np.array(to_pandas(sample_weight), dtype=float)
    except (TypeError, ValueError):
        raise wrong from None
    if weights.shape != (n_rows,):
        raise wrong
    for fault, rows in {"missing": np.isnan(weights), "negative": weights < 0, "infinite": np.isinf(weights)}.items():
        if rows.any():
            raise IsoptError(
                f"sample_weight is {fault} at position {rows.argmax()}: give every row a finite weight of at least 0."
            )
    if not weights.any():
        raise IsoptError("Every sample weight is zero: give at least one row a weight above 0.")
    return weights


def fit_weighted(estimator: Any, X: Data, y: Data, weights: Floats | None) -> Any:
    """Fit any estimator or Pipeline, with the weights if there are any."""
    if weights is None:
        return estimator.fit(X, y)
    return estimator.fit(X, y, **{weight_keyword(estimator): weights})


def weight_keyword(estimator: Any) -> str:
    """The name under which `fit` takes weights. A Pipeline's go to its last step, unless metadata is routed."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last_step = estimator.steps[-1]
        return f"{name}__{weight_keyword(last_step)}"
    if not takes_weights(estimator.fit):
        raise IsoptError(
            f"{type(estimator).__name__} takes no sample_weight: leave the weights out, or use an estimator that "
            "takes them, as every built-in one does."
        )
    return "sample_weight"


def takes_weights(function: Callable[..., object]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(found.name == "sample_weight" or found.kind is found.VAR_KEYWORD for found in parameters)
