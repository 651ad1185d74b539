"""What a model is made of, once it has left the selector."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from isopt.classifiers import C45Tree, CalibratedClassifier, cost_rule, costs_among, inner_model
from isopt.core import Array, Floats
from isopt.data import Schema

_CHUNK_CELLS = 2_000_000  # rows x attributes x classes
_CHUNK_ROWS = 50_000


@dataclass(frozen=True, eq=False, repr=False)
class KeptRows:
    """The rows that a model was fitted on."""

    values: Floats  # as `Schema.encode` gives them
    targets: Array  # class labels or numbers
    ids: pd.Index
    weights: Floats | None = None


class Veto(NamedTuple):
    """A row that an expert has struck out. A hash stands in for its values, so that the model does not hold them."""

    id: Any
    fingerprint: int


class TreeBranch(NamedTuple):
    """One outcome of a tree's test."""

    node: int  # the one that it leads to
    attribute: int
    threshold: float  # NaN for a nominal attribute
    number: int  # a level's position, or 0 for "at most the threshold" and 1 for "above it"
    share: float  # of a row whose value is missing


@dataclass(frozen=True, eq=False, repr=False)
class ModelParts:
    """Everything that a model knows. For a built-in estimator that no selector fitted, that is `estimator` alone."""

    estimator: Any  # fitted on the kept rows
    kept: KeptRows | None = None
    calibrated: CalibratedClassifier | None = None
    ranges: Floats | None = None  # 2 x attributes: the least and greatest training value, or NaN
    metric: str | None = None
    target: str | None = None
    reading: dict[str, Any] | None = None
    mean_contributions: Floats | None = None  # classes x attributes, at the training table's mean
    is_calibrated: bool = False  # If not, `calibrated` only passes on the estimator's own probabilities.
    decides_by_calibrated: bool = False
    vetoes: tuple[Veto, ...] = ()
    insisted: tuple[int, ...] = ()  # the positions, among the kept rows, of those that an update must keep

    @property
    def decider(self) -> Any:
        """The estimator whose predictions are the model's."""
        return self.calibrated if self.decides_by_calibrated else self.estimator

    @property
    def costs(self) -> Floats | None:
        """True class by predicted class."""
        return costs_among(self.estimator, self.classes) if self.estimator is not self.learner else None

    @property
    def learner(self) -> Any:
        """The built-in estimator, without any costs around it."""
        return inner_model(self.estimator)

    @property
    def schema(self) -> Schema:
        return self.learner.schema_

    @property
    def names(self) -> list[str] | None:
        """The attributes' names, if the table had any."""
        return list(self.learner.feature_names_in_) if hasattr(self.learner, "feature_names_in_") else None

    @property
    def classes(self) -> Array:
        """Every training class of a classifier, whether or not a row of it is kept."""
        return (self.estimator if self.calibrated is None else self.calibrated).classes_

    @property
    def decision_matrix(self) -> Floats:
        """The matrix D for which the prediction is `argmax(p @ D)`, where p are the probabilities that decide."""
        if (costs := self.costs) is None:
            return np.eye(len(self.classes))
        if self.decides_by_calibrated:
            return -costs
        assert self.kept is not None
        totals = np.bincount(pd.Index(self.classes).get_indexer(self.kept.targets), self.kept.weights, len(costs))
        return cost_rule(self.estimator, costs, totals.astype(float)).decision

    @cached_property
    def leaf_counts(self) -> Floats:
        """Of a tree, leaves x classes: the weight of the training rows under each rule."""
        if self.calibrated is not None and self.is_calibrated:
            return self.calibrated.cell_counts_
        return self.by_class(self.learner.leaf_probabilities()) * self.learner.leaves()["rows"].to_numpy()[:, None]

    def by_class(self, own: Floats) -> Floats:
        """A matrix with a column for each of the learner's classes, widened with zeros to all training classes."""
        widened = np.zeros((len(own), len(self.classes)))
        widened[:, pd.Index(self.classes).get_indexer(self.learner.classes_)] = own
        return widened

    @property
    def chunk_rows(self) -> int:
        """How many rows to work on at a time, so that their contributions take little memory."""
        cells_per_row = len(self.schema.names) * len(getattr(self.learner, "classes_", [0]))
        return int(np.clip(_CHUNK_CELLS // cells_per_row, 1, _CHUNK_ROWS))

    @property
    def missing_numbers(self) -> list[float]:
        """The numbers, such as -999, that stood for a missing value in the training file."""
        markers = [marker.replace(",", ".") for marker in (self.reading or {}).get("missing", ())]
        return pd.to_numeric(pd.Series(markers, dtype=object), errors="coerce").dropna().tolist()


def uncalibrated(estimator: Any, classes: Array) -> CalibratedClassifier:
    """A calibration that leaves a fitted classifier's probabilities as they are."""
    learner = inner_model(estimator)
    intercepts = np.where(np.isin(classes, learner.classes_), 0.0, -100.0)  # A class with no row gets no probability.
    state = {"slopes": np.array([1.0, 0.0]), "intercepts": intercepts}
    return CalibratedClassifier(learner, costs_among(estimator, classes)).set_state(learner, classes, state)


def tree_paths(tree: C45Tree) -> list[list[TreeBranch]]:
    """For each leaf, in the order of `leaves()`, the branches that lead to it from the root."""
    nodes = tree.tree_.nodes
    paths = []
    pending: list[tuple[int, list[TreeBranch]]] = [(0, [])]
    while pending:
        at, path = pending.pop()
        attribute, threshold, first, count = nodes[["attribute", "threshold", "first", "branches"]][at].tolist()
        if attribute < 0:
            paths.append(path)
            continue
        for number in reversed(range(count)):
            share = float(nodes["weight"][first + number] / nodes["weight"][at])
            pending.append((first + number, [*path, TreeBranch(first + number, attribute, threshold, number, share)]))
    return paths


def table_of(schema: Schema, values: Floats, names: list[str] | None) -> pd.DataFrame:
    """Encoded rows as a table that encodes to the same values, whatever the types of its levels."""
    columns = {}
    for j, levels in enumerate(schema.levels):
        if levels is None:
            columns[j] = values[:, j]
        else:
            codes = np.nan_to_num(values[:, j], nan=-1).astype(int)
            columns[j] = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object, tupleize_cols=False))
    table = pd.DataFrame(columns)
    return table if names is None else table.set_axis(names, axis=1)
