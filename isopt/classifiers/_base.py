"""What the built-in learners share: mixed tables in, and a kernel that predicts as they do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, Self

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from isopt._types import Array, Data, Floats, Ints
from isopt.data._columns import Columns
from isopt.data._encoding import Schema, as_frame, encode_labels, encode_numbers
from isopt.data._weights import check_weights


@dataclass(frozen=True)
class KernelData:
    """The encoded rows that columns are drawn from, and the rows that each column's classifier predicts."""

    values: Floats  # training rows, as `Schema.encode` gives them
    labels: Array  # int32 class positions, or a numeric target
    n_classes: int  # 0 for a numeric target
    n_levels: Ints  # per attribute, 0 when numeric
    queries: Floats  # encoded like `values`
    left_out: Ints | None = None  # per query, a training row that may not be its neighbour, or -1
    weights: Floats | None = None  # per training row; a row of weight 0 counts as absent


class Kernel(Protocol):
    """Fits and applies one learner on many columns. Picklable, and safe to call from several threads."""

    def predict(self, columns: Columns) -> Array:
        """Non-empty columns x queries: int16 class positions, or a regressor's numbers."""


class ClassifierKernel(Kernel, Protocol):
    def probabilities(self, columns: Columns) -> Floats:
        """Columns x classes x queries, as `predict_proba` gives them. The first largest is the predicted class."""


class TableEstimator(BaseEstimator):
    """Encodes X and y, and leaves the learning to a subclass that sees only numbers."""

    schema: Schema | None

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit on a table with numeric and nominal attributes, any of which may have missing values.

        A row of weight 0 is left out.
        """
        self._check_parameters()
        frame = as_frame(X)
        validate_data(self, X, skip_check_array=True)
        labels = self._encode_target(y)
        check_consistent_length(frame, labels)
        weights = check_weights(sample_weight, len(labels))
        if weights is not None and not weights.all():
            present = weights > 0
            frame = frame[present]
            labels = labels[present]
            weights = weights[present]
        self.schema_ = self.schema or Schema.of(frame)
        return self._fit(self.schema_.encode(frame), labels, weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _encode(self, X: Data) -> Floats:
        check_is_fitted(self)
        frame = as_frame(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self.schema_.encode(frame)

    def _check_parameters(self) -> None:
        """Raise IsoptError for a parameter outside its range."""
        raise NotImplementedError

    def _encode_target(self, y: Data) -> Array:
        raise NotImplementedError

    def _fit(self, values: Floats, labels: Array, weights: Floats | None) -> Self:
        """Learn from encoded rows, whose weights are above 0. `schema_` and any `classes_` are set."""
        raise NotImplementedError

    def _predict(self, values: Floats) -> Array:
        raise NotImplementedError


class TableClassifier(ClassifierMixin, TableEstimator):
    def predict(self, X: Data) -> Array:
        """The predicted class of each row."""
        positions = self._predict(self._encode(X))
        return self.classes_[positions]

    def predict_proba(self, X: Data) -> Floats:
        """Each row's class probabilities, in the order of `classes_`."""
        return self._probabilities(self._encode(X))

    def _encode_target(self, y: Data) -> Ints:
        self.classes_, labels = encode_labels(y)
        return labels

    def _probabilities(self, values: Floats) -> Floats:
        raise NotImplementedError


class TableRegressor(RegressorMixin, TableEstimator):
    def predict(self, X: Data) -> Floats:
        """The predicted number for each row."""
        return self._predict(self._encode(X))

    def _encode_target(self, y: Data) -> Floats:
        return encode_numbers(y)
