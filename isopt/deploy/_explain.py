"""A reason for each prediction."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers import CalibratedClassifier, UnseenLevelWarning, inner_model, is_built_in, kind_of
from isopt.core import Array, Data, Floats, IsoptError
from isopt.data import as_frame
from isopt.deploy._model import Model
from isopt.deploy._parts import ModelParts
from isopt.deploy._reasons import Chunk, Contributions, Rule, Votes
from isopt.deploy._rows import aligned, cut_off, flags_of
from isopt.deploy._words import percent, rounded, texts

Reasons = Callable[[Chunk], dict[str, Any]]


def explain(model: Any, X: Data) -> pd.DataFrame:
    """The prediction for each row of X and the model's reasons for it, indexed like X.

    Parameters
    ----------
    model : estimator
        A fitted selector, a front's point, a loaded model or a built-in estimator, alone or ending a Pipeline.
    X : table
        The rows to explain. A DataFrame's columns are taken by name.

    Returns
    -------
    DataFrame
        `prediction`; for a classifier, the `probability` of that class, calibrated if the model has come from a
        selection; `explanation`, in words; `flags`, as in `Model.flags`; the leading reasons for the prediction,
        `reason_1` to `reason_4`; and the columns of the learner's own that the manual lists.

    Examples
    --------
    >>> import pandas as pd
    >>> import isopt
    >>> from isopt.classifiers import C45Tree
    >>> X = pd.DataFrame({"income": [10, 20, 30, 60, 70, 80]})
    >>> tree = C45Tree().fit(X, ["decline"] * 3 + ["approve"] * 3)
    >>> isopt.explain(tree, X)["reason_1"][0]
    'income <= 30'
    """
    if isinstance(getattr(model, "estimator_", None), Pipeline):  # a selector of rows for one
        model = model.estimator_
    if isinstance(model, Pipeline):
        return _through_pipeline(model, X)
    parts = _parts_of(model)
    frame = as_frame(aligned(parts, X))
    reasons = _reasons_of(parts)
    if len(parts.schema.names) == frame.shape[1]:
        frame = frame.set_axis(parts.names or range(frame.shape[1]), axis=1)
    step = parts.chunk_rows
    with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):  # the flags name them
        chunks = [_explained(parts, reasons, frame.iloc[start : start + step]) for start in range(0, len(frame), step)]
    return pd.concat(chunks)


def _through_pipeline(pipeline: Pipeline, X: Data) -> pd.DataFrame:
    """The reasons are in terms of what the last step sees. A sampler acts only in `fit`."""
    prepared = X
    for _, step in pipeline.steps[:-1]:
        if hasattr(step, "transform"):
            prepared = step.transform(prepared)
    explained = explain(pipeline[-1], prepared)
    return explained.set_axis(X.index) if isinstance(X, pd.DataFrame) else explained


def _parts_of(model: Any) -> ModelParts:
    if hasattr(model, "to_model"):
        model = model.to_model()
    if isinstance(model, Model):
        return model.parts
    is_calibrated = isinstance(model, CalibratedClassifier)
    if is_calibrated or hasattr(model, "fit"):
        check_is_fitted(model)
    learner = model.estimator_ if is_calibrated else inner_model(model)
    if not is_built_in(learner):
        raise IsoptError(
            f"explain knows only isopt's built-in learners, not {type(learner).__name__}: pass a loaded model or a "
            "selector fitted with one, such as 'tree', or use sklearn.inspection for your own estimator."
        )
    if is_calibrated:
        raise IsoptError("explain gives the reasons of the kept rows' model: pass the selector, not its calibrated_.")
    return ModelParts(model)


def _reasons_of(parts: ModelParts) -> Reasons:
    kind = kind_of(parts.learner)
    assert kind is not None
    if kind.uses_neighbors:
        return Votes(parts, kind)
    return Rule(parts, kind) if kind.contributions is None else Contributions(parts, kind)


def _explained(parts: ModelParts, reasons: Reasons, frame: pd.DataFrame) -> pd.DataFrame:
    values = parts.schema.encode(frame)
    predictions = parts.decider.predict(frame)
    columns = {"prediction": predictions}
    if is_classifier(parts.learner):
        judge = parts.estimator if parts.calibrated is None else parts.calibrated
        own = pd.Index(judge.classes_).get_indexer(predictions)
        columns["probability"] = judge.predict_proba(frame)[np.arange(len(frame)), own]
        verdicts = _class_verdicts(parts, predictions, columns["probability"])
    else:
        verdicts = texts(f"Predicted {rounded(value)}. " for value in predictions.tolist())
    details = reasons(Chunk(frame, values, predictions))
    columns["explanation"] = verdicts + details.pop("explanation")
    flags = flags_of(parts, frame, values)
    if "against_costs" in flags:
        columns["explanation"] += texts(f" Note that {remark}." if remark else "" for remark in flags["against_costs"])
    columns["flags"] = flags["flags"].to_numpy()
    return pd.DataFrame(columns | details, index=frame.index)


def _class_verdicts(parts: ModelParts, predictions: Array, probabilities: Floats) -> Array:
    why = rule = ""
    if parts.costs is not None:
        kind = "calibrated" if parts.decides_by_calibrated else "model's raw"
        why = f", of least expected cost by the {kind} probabilities"
    if (found := cut_off(parts)) is not None:
        rule = f"The costs set the cut-off for {parts.classes[found[0]]} at {percent(found[1])}. "
    basis = "calibrated on all training rows" if parts.is_calibrated else "not calibrated"
    return texts(
        f"Predicted {label}{why} (probability {percent(probability)}, {basis}). {rule}"
        for label, probability in zip(predictions.tolist(), probabilities.tolist(), strict=True)
    )
