"""The model file: the kept rows, and all else that fitting the same model again takes. It holds only data."""

from __future__ import annotations

import warnings
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from isopt.classifiers import LEARNERS, CalibratedClassifier, LeastCostClassifier, costs_among, inner_model, kind_of
from isopt.core import Array, Floats, IsoptError
from isopt.data import Schema
from isopt.deploy._parts import KeptRows, Parts, table_of
from isopt.deploy._scalars import restored, stored, stored_id
from isopt.storage import Fields, Format

_MODEL = Format("model", sealed=True, writer="save_model()")
_PROBED_ROWS = 50
_TOLERANCE = 1e-3  # processors round differently


def write(parts: Parts, path: str | PathLike[str]) -> None:
    kind = kind_of(parts.learner)
    kept = parts.kept
    assert kind is not None and kept is not None and parts.ranges is not None
    attributes = [
        {"name": name, "levels": None if levels is None else list(map(stored, levels)), "range": own_range}
        for name, levels, own_range in zip(parts.schema.names, parts.schema.levels, parts.ranges.T, strict=True)
    ]
    calibrated = parts.calibrated
    targets = kept.targets if calibrated is None else pd.Index(calibrated.classes_).get_indexer(kept.targets)
    content = {
        "learner": kind.name,
        "parameters": _stored_parameters(parts.learner, "schema"),
        "target": parts.target,
        "metric": parts.metric,
        "reading": parts.reading,
        "attributes": attributes,
        "has_names": parts.names is not None,
        "classes": None if calibrated is None else _stored_classes(calibrated.classes_),
        "costs": None if parts.estimator is parts.learner else _stored_costs(parts.estimator),
        "calibration": None if calibrated is None else calibrated.get_state(),
        "probe": _probe(parts, kept),
        "kept": {
            "ids": list(map(stored_id, kept.ids)),
            "values": kept.values,  # a level as its position among the attribute's
            "targets": targets,  # a class as its position among the classes
            "weights": kept.weights,
        },
    }
    _MODEL.write(content, path)


def read(path: str | PathLike[str]) -> Parts:
    with _MODEL.reading(path) as document:
        attributes = document.parts("attributes")
        schema = Schema(tuple(part.text("name") for part in attributes), tuple(map(_levels, attributes)))
        ranges = np.column_stack([part.numbers("range", 2) for part in attributes])
        classes = None if document["classes"] is None else _classes(document.part("classes"))
        kept = _kept_rows(document.part("kept"), schema, classes)
        learner = LEARNERS[document.text("learner", LEARNERS)].estimator(schema=schema, **_parameters(document))
        document.require(is_classifier(learner) == (classes is not None), "its learner does not suit its target")
        estimator = learner if document["costs"] is None else _with_costs(learner, document.part("costs"))
        table = table_of(schema, kept.values, list(schema.names) if document.flag("has_names") else None)
        with warnings.catch_warnings(action="ignore"):  # they were shown when the model was made
            estimator.fit(table, kept.targets, sample_weight=kept.weights)
        fitted = inner_model(estimator)
        calibrated = None
        if classes is not None:
            state = {name: _array(document.part("calibration"), name) for name in document["calibration"]}
            calibrated = CalibratedClassifier(fitted, costs_among(estimator, classes)).set_state(fitted, classes, state)
        metric = document.optional(document.text, "metric")
        target = document.optional(document.text, "target")
        parts = Parts(estimator, kept, calibrated, ranges, metric, target, document["reading"])
        expected = _array(document, "probe")
        if not np.allclose(_probe(parts, kept), expected, rtol=0, atol=_TOLERANCE * np.abs(expected).max()):
            raise IsoptError(
                "This model does not predict as it did when it was saved: "
                f"load it with isopt {document.text('isopt_version')}, which wrote it, or select again."
            )
        return parts


def _probe(parts: Parts, kept: KeptRows) -> Floats:
    """What the model says of its first rows. A model that is fitted again must say the same."""
    table = table_of(parts.schema, kept.values[:_PROBED_ROWS], parts.names)
    return parts.estimator.predict(table) if parts.calibrated is None else parts.calibrated.predict_proba(table)


def _stored_parameters(estimator: Any, *left_out: str) -> dict[str, Any]:
    return {name: stored(value) for name, value in estimator.get_params(deep=False).items() if name not in left_out}


def _parameters(part: Fields) -> dict[str, Any]:
    return {name: restored(entry) for name, entry in part.part("parameters").content.items()}


def _stored_costs(estimator: LeastCostClassifier) -> dict[str, Any]:
    return {
        "classes": _stored_classes(estimator.classes_),
        "matrix": estimator.costs_,
        "parameters": _stored_parameters(estimator, "estimator", "costs"),
    }


def _with_costs(learner: Any, part: Fields) -> LeastCostClassifier:
    classes = _classes(part.part("classes"))
    return LeastCostClassifier(learner, pd.DataFrame(_array(part, "matrix"), classes, classes), **_parameters(part))


def _stored_classes(classes: Array) -> dict[str, Any]:
    return {"labels": list(map(stored, classes)), "dtype": "str" if classes.dtype.kind == "U" else str(classes.dtype)}


def _classes(part: Fields) -> Array:
    labels = np.fromiter(map(restored, part["labels"]), dtype=object)
    return labels.astype(np.dtype(part.text("dtype")))


def _levels(attribute: Fields) -> tuple[Any, ...] | None:
    return None if attribute["levels"] is None else tuple(map(restored, attribute["levels"]))


def _kept_rows(part: Fields, schema: Schema, classes: Array | None) -> KeptRows:
    ids = pd.Index(list(map(restored, part["ids"])), tupleize_cols=False)
    values = np.array(part["values"], dtype=float)
    part.require(values.shape == (len(ids), len(schema.names)), "its kept rows do not fit its attributes")
    numbers = part.numbers("targets", len(ids))
    targets = numbers if classes is None else classes[numbers.astype(int)]
    return KeptRows(values, targets, ids, part.optional(part.numbers, "weights", len(ids), least=0))


def _array(part: Fields, name: str) -> Floats:
    numbers = np.array(part[name], dtype=float)
    part.require(np.isfinite(numbers).all(), f"{name!r} has a gap")
    return numbers
