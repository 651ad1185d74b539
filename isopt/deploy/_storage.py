"""The model file: the kept rows, and all else that fitting the same model again takes. It holds only data."""

from __future__ import annotations

import datetime
import math
import warnings
from dataclasses import replace
from decimal import Decimal
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct, structs
from sklearn.base import is_classifier

from isopt.classifiers import (
    LEARNERS,
    C45Tree,
    CalibratedClassifier,
    LeastCostClassifier,
    costs_among,
    inner_model,
    is_constant,
    kind_of,
    uses_neighbors,
)
from isopt.core import Array, Floats, IsoptError
from isopt.data import Schema, as_written
from isopt.deploy._parts import KeptRows, ModelParts, Veto, table_of, uncalibrated
from isopt.storage import Count, Document, Format, NonNegative, Number, require

_PROBED_ROWS = 50
_TOLERANCE = 1e-3  # Processors round differently.

# The types that JSON lacks, each with how it becomes plain values and how it comes back. The first that fits is used.
_TYPES: dict[str, tuple[Any, Any, Any]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "timestamp": (datetime.datetime | np.datetime64, lambda value: pd.Timestamp(value).isoformat(), pd.Timestamp),
    "timedelta": (datetime.timedelta | np.timedelta64, lambda value: pd.Timedelta(value).isoformat(), pd.Timedelta),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "tuple": (tuple | list, lambda value: list(map(_tagged, value)), lambda parts: tuple(map(_untagged, parts))),
    "interval": (
        pd.Interval,
        lambda value: [_tagged(value.left), _tagged(value.right), value.closed],
        lambda parts: pd.Interval(*map(_untagged, parts)),
    ),
}


class _StoredAttribute(Struct):
    name: str
    levels: list[Any] | None
    range: tuple[Number | None, Number | None]


class _StoredClasses(Struct):
    labels: list[Any]
    dtype: str

    def restored(self) -> Array:
        return np.fromiter(map(_untagged, self.labels), dtype=object).astype(np.dtype(self.dtype))


class _StoredCosts(Struct):
    classes: _StoredClasses
    matrix: list[list[NonNegative]]
    parameters: dict[str, Any]


class _StoredRows(Struct):
    ids: list[Any]
    values: list[list[Number | None]]  # A level is its position among the attribute's levels.
    targets: list[Number]  # A class is its position among the classes.
    weights: list[NonNegative] | None


class _StoredModel(Struct):
    isopt_version: str
    format_version: int
    learner: str
    parameters: dict[str, Any]
    target: str | None
    metric: str | None
    reading: dict[str, Any] | None
    attributes: list[_StoredAttribute]
    has_names: bool
    classes: _StoredClasses | None
    costs: _StoredCosts | None
    calibration: dict[str, list[Number | list[Number]]] | None
    is_calibrated: bool
    decides_by_calibrated: bool
    mean_contributions: list[list[Number]] | None
    vetoes: list[tuple[Any, str]]
    insisted: tuple[Count, ...]
    probe: list[Number | list[Number]]
    kept: _StoredRows


def _from_version_1(document: Document) -> Document:
    """Version 1 knew neither the training table's mean nor an expert's edits, and calibrated every classifier."""
    added: Document = {"mean_contributions": None, "vetoes": [], "insisted": [], "decides_by_calibrated": False}
    return document | added | {"is_calibrated": document["classes"] is not None}


_MODEL = Format("model", _StoredModel, migrations=(_from_version_1,), sealed=True, writer="save_model()")


def write(parts: ModelParts, path: str | PathLike[str]) -> None:
    kind = kind_of(parts.learner)
    kept = parts.kept
    assert kind is not None and kept is not None and parts.ranges is not None
    attributes = [
        {"name": name, "levels": None if levels is None else list(map(_tagged, levels)), "range": own_range}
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
        "is_calibrated": parts.is_calibrated,
        "decides_by_calibrated": parts.decides_by_calibrated,
        "mean_contributions": parts.mean_contributions,
        "vetoes": [(_tagged_id(veto.id), f"{veto.fingerprint:016x}") for veto in parts.vetoes],
        "insisted": parts.insisted,
        "probe": _probe(parts),
        "kept": {
            "ids": list(map(_tagged_id, kept.ids)),
            "values": kept.values,
            "targets": targets,
            "weights": kept.weights,
        },
    }
    _MODEL.write(content, path)


def read(path: str | PathLike[str]) -> ModelParts:
    """Fit the learner on the stored rows again, and check that it predicts as it did."""
    with _MODEL.reading(path) as stored:
        parts = _refitted(stored)
        if stored.format_version == 1 and (rounded := _constant_but_for_rounding(parts)):
            _warn_of_correction(f"it no longer learns from {rounded[0]!r}, which is constant but for rounding")
            return _without_rounding_noise(stored, parts)
        expected = np.array(stored.probe)
        if not np.allclose(_probe(parts), expected, rtol=0, atol=_TOLERANCE * np.abs(expected).max()):
            raise IsoptError(
                "This model does not predict as it did when it was saved: "
                f"load it with isopt {stored.isopt_version}, which wrote it, or select again."
            )
        return _with_cells_read_anew(stored, parts) if stored.format_version == 1 else parts


def _constant_but_for_rounding(parts: ModelParts) -> list[str]:
    """The attributes whose rounding errors a model of version 1 learnt from."""
    assert parts.kept is not None and parts.ranges is not None
    low, high = np.fmin.reduce(parts.kept.values), np.fmax.reduce(parts.kept.values)
    if uses_neighbors(parts.learner):  # Its distances are divided by the whole table's ranges.
        low, high = parts.ranges
    is_noise = (low < high) & is_constant(low, high)
    return [name for name, found in zip(parts.schema.names, is_noise, strict=True) if found]


def _without_rounding_noise(stored: _StoredModel, parts: ModelParts) -> ModelParts:
    """The learners ignore such attributes by themselves, but kNN's stored scales and a tree's old leaves would not."""
    kept = parts.kept
    assert kept is not None and parts.ranges is not None
    if uses_neighbors(parts.learner):
        scales = np.where(is_constant(*parts.ranges), 0.0, parts.learner.scales_)
        return _refitted(structs.replace(stored, parameters=stored.parameters | {"scales": _tagged(scales)}))
    if isinstance(parts.learner, C45Tree) and parts.calibrated is not None:
        n_leaves, expected = len(parts.calibrated.cell_counts_), np.array(stored.probe)
        if n_leaves != parts.learner.n_leaves_ or not np.allclose(_probe(parts), expected, atol=_TOLERANCE):
            own = uncalibrated(parts.estimator, parts.calibrated.classes_)
            return replace(parts, calibrated=own, is_calibrated=False)
    return parts


def _with_cells_read_anew(stored: _StoredModel, parts: ModelParts) -> ModelParts:
    """Version 1 missed some markers of missing numbers, and stored a single-precision 0.7 as 0.699999988."""
    assert parts.kept is not None and parts.ranges is not None
    if np.isin(parts.ranges, parts.missing_numbers).any():
        _warn_of_correction("it learnt from a marker of missing values as a number, and now takes that as missing")
    old = np.vstack([parts.ranges, parts.kept.values])
    with np.errstate(over="ignore"):
        single = old.astype(np.float32)
    was_single = ((single == old) | np.isnan(old)).all(axis=0)
    written = np.where(was_single, as_written(single.ravel()).reshape(old.shape), old)
    if np.array_equal(written, old, equal_nan=True):
        return parts
    ranges = np.array([np.minimum(old[0], written[0]), np.maximum(old[1], written[1])])
    if isinstance(parts.learner, C45Tree):  # Under the larger of the two, both pass a threshold alike.
        _warn_of_correction("its thresholds were of single precision, and now hold for the numbers as they are written")
        values = np.maximum(old, written)[2:].tolist()
        parts = _refitted(structs.replace(stored, kept=structs.replace(stored.kept, values=values)))
    return replace(parts, ranges=ranges)


def _warn_of_correction(change: str) -> None:
    warnings.warn(
        f"A correction since this model was saved may change its predictions, for {change}: check it, or select again.",
        stacklevel=2,
    )


def _refitted(stored: _StoredModel) -> ModelParts:
    names = tuple(attribute.name for attribute in stored.attributes)
    levels = tuple(None if one.levels is None else tuple(map(_untagged, one.levels)) for one in stored.attributes)
    schema = Schema(names, levels)
    classes = None if stored.classes is None else stored.classes.restored()
    kept = _kept_rows(stored.kept, schema, classes)
    require(all(row < len(kept.ids) for row in stored.insisted), "it insists on a row that it does not keep")
    estimator = _unfitted_estimator(stored, schema)
    table = table_of(schema, kept.values, list(names) if stored.has_names else None)
    with warnings.catch_warnings(action="ignore"):  # They were shown when the model was made.
        estimator.fit(table, kept.targets, sample_weight=kept.weights)
    calibrated = None
    if classes is not None:
        require(stored.calibration, "it has no calibration")
        fitted = inner_model(estimator)
        state = {name: np.array(numbers) for name, numbers in (stored.calibration or {}).items()}
        calibrated = CalibratedClassifier(fitted, costs_among(estimator, classes)).set_state(fitted, classes, state)
    return ModelParts(
        estimator,
        kept,
        calibrated,
        ranges=np.array([attribute.range for attribute in stored.attributes], dtype=float).T,
        metric=stored.metric,
        target=stored.target,
        reading=stored.reading,
        mean_contributions=None if stored.mean_contributions is None else np.array(stored.mean_contributions),
        is_calibrated=stored.is_calibrated,
        decides_by_calibrated=stored.decides_by_calibrated,
        vetoes=tuple(Veto(_untagged(own), int(fingerprint, 16)) for own, fingerprint in stored.vetoes),
        insisted=stored.insisted,
    )


def _unfitted_estimator(stored: _StoredModel, schema: Schema) -> Any:
    require(stored.learner in LEARNERS, "its learner is unknown")
    learner = LEARNERS[stored.learner].estimator(schema=schema, **_parameters(stored.parameters))
    require(is_classifier(learner) == (stored.classes is not None), "its learner does not suit its target")
    if stored.costs is None:
        return learner
    classes = stored.costs.classes.restored()
    costs = pd.DataFrame(stored.costs.matrix, classes, classes)
    return LeastCostClassifier(learner, costs, **_parameters(stored.costs.parameters))


def _kept_rows(stored: _StoredRows, schema: Schema, classes: Array | None) -> KeptRows:
    ids = pd.Index(list(map(_untagged, stored.ids)), tupleize_cols=False)
    values = np.array(stored.values, dtype=float)
    require(values.shape == (len(ids), len(schema.names)), "its kept rows do not fit its attributes")
    numbers = np.array(stored.targets)
    targets = numbers if classes is None else classes[numbers.astype(int)]
    return KeptRows(values, targets, ids, None if stored.weights is None else np.array(stored.weights))


def _probe(parts: ModelParts) -> Floats:
    """What the model says of its first rows. A model that is fitted again must say the same."""
    assert parts.kept is not None
    table = table_of(parts.schema, parts.kept.values[:_PROBED_ROWS], parts.names)
    return parts.estimator.predict(table) if parts.calibrated is None else parts.calibrated.predict_proba(table)


def _stored_parameters(estimator: Any, *left_out: str) -> dict[str, Any]:
    return {name: _tagged(value) for name, value in estimator.get_params(deep=False).items() if name not in left_out}


def _parameters(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: _untagged(entry) for name, entry in stored.items()}


def _stored_costs(estimator: LeastCostClassifier) -> dict[str, Any]:
    return {
        "classes": _stored_classes(estimator.classes_),
        "matrix": estimator.costs_,
        "parameters": _stored_parameters(estimator, "estimator", "costs"),
    }


def _stored_classes(classes: Array) -> dict[str, Any]:
    return {"labels": list(map(_tagged, classes)), "dtype": "str" if classes.dtype.kind == "U" else str(classes.dtype)}


def _tagged(value: Any) -> Any:
    """A label, level or parameter in JSON. A type that JSON lacks is tagged, as in {"date": "2020-01-01"}."""
    if isinstance(value, np.ndarray):
        value = tuple(value)
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for name, (kind, to_plain, _) in _TYPES.items():
        if isinstance(value, kind):
            return {name: to_plain(value)}
    raise IsoptError(f"A model file cannot hold {value!r}, a {type(value).__name__}: convert that column to text.")


def _tagged_id(value: Any) -> Any:
    """An identifier is only shown, so its text will do where its type cannot be kept."""
    try:
        return _tagged(value)
    except IsoptError:
        return str(value)


def _untagged(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    ((name, content),) = entry.items()
    return _TYPES[name][2](content)
