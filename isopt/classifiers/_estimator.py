"""The base of the built-in estimators: it encodes a mixed table, and leaves the learning to a subclass."""

from __future__ import annotations

import warnings
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from isopt.core import Array, Data, Floats, Ints
from isopt.data import Schema, as_frame, check_weights, encode_labels, encode_numbers, warn_of_reordering

_LEVELS_NAMED = 5


class UnseenLevelWarning(UserWarning):
    """A prediction met a level that the model does not know, and took it for a missing value."""


class TableEstimator(BaseEstimator):
    """Encodes X and y, and leaves the learning to a subclass that sees only numbers."""

    schema: Schema | None

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit on a table with numeric and nominal attributes, any of which may have missing values.

        A row of weight 0 is left out, and so is a class that has no other rows.
        """
        self._check_parameters()
        frame = as_frame(X)
        validate_data(self, X, skip_check_array=True)
        labels = self._encode_target(y)
        check_consistent_length(frame, labels)
        weights = check_weights(sample_weight, len(labels))
        warn_of_reordering(X, y=y, sample_weight=sample_weight)
        if weights is not None and not weights.all():
            present = weights > 0
            frame = frame[present]
            labels = self._targets_left(labels[present])
            weights = weights[present]
        self.is_weighted_ = weights is not None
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
        values = self.schema_.encode(frame)
        _warn_of_unseen_levels(self.schema_, frame, values)
        return values

    def _check_parameters(self) -> None:
        """Raise IsoptError for a parameter outside its range."""
        raise NotImplementedError

    def _encode_target(self, y: Data) -> Array:
        raise NotImplementedError

    def _targets_left(self, labels: Array) -> Array:
        """Return the encoded targets of the rows that remain once those of weight 0 are left out."""
        return labels

    def _fit(self, values: Floats, labels: Array, weights: Floats | None) -> Self:
        """Learn from encoded rows, whose weights are above 0. `schema_` and any `classes_` are set."""
        raise NotImplementedError

    def _predict(self, values: Floats) -> Array:
        raise NotImplementedError


class TableClassifier(ClassifierMixin, TableEstimator):
    """A `TableEstimator` whose subclass predicts class positions and probabilities."""

    def predict(self, X: Data) -> Array:
        """Return the predicted class of each row."""
        positions = self._predict(self._encode(X))
        return self.classes_[positions]

    def predict_proba(self, X: Data) -> Floats:
        """Return each row's class probabilities, in the order of `classes_`."""
        return self._probabilities(self._encode(X))

    def _encode_target(self, y: Data) -> Ints:
        self.classes_, labels = encode_labels(y)
        return labels

    def _targets_left(self, labels: Ints) -> Ints:
        return self._encode_target(self.classes_[labels])

    def _probabilities(self, values: Floats) -> Floats:
        raise NotImplementedError


class TableRegressor(RegressorMixin, TableEstimator):
    """A `TableEstimator` whose subclass predicts numbers."""

    def predict(self, X: Data) -> Floats:
        """Return the predicted number for each row."""
        return self._predict(self._encode(X))

    def _encode_target(self, y: Data) -> Floats:
        return encode_numbers(y)


def _warn_of_unseen_levels(schema: Schema, frame: pd.DataFrame, values: Floats) -> None:
    for j in np.flatnonzero(schema.n_levels):
        unknown = np.isnan(values[:, j])
        if not unknown.any():
            continue
        unseen = frame.iloc[unknown, j].dropna()
        if unseen.empty:
            continue
        levels = unseen.unique().tolist()
        named = ", ".join(map(repr, levels[:_LEVELS_NAMED]))
        if len(levels) > _LEVELS_NAMED:
            named += f" and {len(levels) - _LEVELS_NAMED:,} more"
        message = (
            f"Column {schema.names[j]!r} has levels that the model never saw ({named}) in {len(unseen):,} of "
            f"{len(frame):,} rows, where they count as missing: check their spelling, or fit on rows that have them."
        )
        warnings.warn(message, UnseenLevelWarning, stacklevel=4)
