"""What the four built-in classifiers share: mixed tables in, and a kernel that predicts as they do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, Self

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from isopt._types import Array, Data, Floats, Ints
from isopt.data._columns import Columns
from isopt.data._encoding import Schema, as_frame, encode_labels


@dataclass(frozen=True)
class KernelData:
    """The encoded rows that columns are drawn from, and the rows that each column's classifier predicts."""

    values: Floats  # training rows, as `Schema.encode` gives them
    labels: Ints  # int32 class positions
    n_classes: int
    n_levels: Ints  # per attribute, 0 when numeric
    queries: Floats  # encoded like `values`
    left_out: Ints | None = None  # per query, a training row that may not be its neighbour, or -1


class Kernel(Protocol):
    """Fits and applies one classifier on many columns. Picklable, and safe to call from several threads."""

    def predict(self, columns: Columns) -> Ints:
        """An int16 matrix: the class position that each non-empty column's classifier gives each query."""


class TableClassifier(ClassifierMixin, BaseEstimator):
    """Encodes X and y, and leaves the learning to a subclass that sees only numbers."""

    schema: Schema | None

    def fit(self, X: Data, y: Data) -> Self:
        """Fit on a table with numeric and nominal attributes, any of which may have missing values."""
        return self._fit(*self._encode_training(X, y))

    def predict(self, X: Data) -> Array:
        """The predicted class of each row."""
        positions = self._predict(self._encode(X))
        return self.classes_[positions]

    def predict_proba(self, X: Data) -> Floats:
        """Each row's class probabilities, in the order of `classes_`."""
        return self._probabilities(self._encode(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _encode_training(self, X: Data, y: Data) -> tuple[Floats, Ints]:
        self._check_parameters()
        frame = as_frame(X)
        validate_data(self, X, skip_check_array=True)
        self.classes_, labels = encode_labels(y)
        check_consistent_length(frame, labels)
        self.schema_ = self.schema or Schema.of(frame)
        return self.schema_.encode(frame), labels

    def _encode(self, X: Data) -> Floats:
        check_is_fitted(self)
        frame = as_frame(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self.schema_.encode(frame)

    def _check_parameters(self) -> None:
        """Raise IsoptError for a parameter outside its range."""
        raise NotImplementedError

    def _fit(self, values: Floats, labels: Ints) -> Self:
        """Learn from encoded rows. `classes_` and `schema_` are set."""
        raise NotImplementedError

    def _predict(self, values: Floats) -> Ints:
        raise NotImplementedError

    def _probabilities(self, values: Floats) -> Floats:
        raise NotImplementedError
