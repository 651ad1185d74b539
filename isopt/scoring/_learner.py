"""The user's classifier bound to the training rows: seeded, frozen, and with the fastest exact kernel."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.naive_bayes import GaussianNB

from isopt._checks import is_whole
from isopt._errors import IsoptError, unknown_choice
from isopt._types import Array, Data, Floats, Ints
from isopt.classifiers._base import Kernel, KernelData
from isopt.classifiers._naive_bayes.kernel import NaiveBayesKernel, Smoothing
from isopt.classifiers._registry import LEARNERS, is_built_in, kind_of
from isopt.data._columns import Columns
from isopt.data._encoding import take_rows
from isopt.data._training import TrainingSet

UNUSABLE = -2  # what a kernel predicts throughout for a column that the classifier cannot be fitted on


def make_classifier(classifier: Any, seed: int) -> Any:
    """A new estimator from a name or an estimator. Every `random_state` that was left open is set."""
    if isinstance(classifier, str):
        if classifier not in LEARNERS:
            raise unknown_choice("classifier", classifier, LEARNERS)
        return LEARNERS[classifier].estimator()
    methods = all(hasattr(classifier, name) for name in ("fit", "predict", "get_params"))
    if isinstance(classifier, type) or not methods:
        raise IsoptError(
            f"{classifier!r} is not a classifier or a regressor: pass a name such as 'tree', or an instance."
        )
    estimator = clone(classifier)
    states = {name: value for name, value in estimator.get_params().items() if name.endswith("random_state")}
    return estimator.set_params(**{name: seed for name, value in states.items() if not is_whole(value)})


def is_numeric(choice: Any) -> bool:
    """Whether this name or estimator is a regressor, whose target is then read as numbers."""
    return is_regressor(make_classifier(choice, seed=0))


def classifier_name(classifier: Any) -> str:
    return classifier if isinstance(classifier, str) else " ".join(repr(classifier).split())


class Learner:
    def __init__(self, classifier: Any, data: TrainingSet, seed: int) -> None:
        self.data = data
        self.estimator = make_classifier(classifier, seed)
        self.kind = kind_of(self.estimator)
        self.built_in = is_built_in(self.estimator)
        if self.kind is not None:
            self.kind.check(self.estimator)
            self._schema = self.estimator.schema or data.schema
            self.values = data.values if self._schema == data.schema else self._schema.encode(data.X)
            frozen = self.kind.from_whole_table(self.estimator, self._schema, self.values)
            self.estimator.set_params(schema=self._schema, **frozen)
        if not self.built_in:
            self._raise_if_unfit()

    @cached_property
    def on_all_rows(self) -> Any:
        return clone(self.estimator).fit(self.data.X, self.data.y)

    def fit(self, rows: Ints) -> Any:
        """The real estimator, fitted on these rows alone."""
        if len(rows) == len(self.data):
            return self.on_all_rows
        return clone(self.estimator).fit(take_rows(self.data.X, rows), self.data.classes[self.data.labels[rows]])

    @property
    def is_fast(self) -> bool:
        return self.built_in or self._is_plain_gaussian_nb

    @property
    def leaves_out(self) -> bool:
        """Whether the kernel can keep a query's own row from its prediction."""
        return self.kind is not None and self.built_in and self.kind.uses_neighbors

    def kernel(self, X: Data, left_out: Ints | None = None) -> Kernel:
        """What predicts the rows X from many columns. `left_out` is each one's own training row, or -1."""
        if self.kind is not None and self.built_in:
            return self.kind.kernel(self.estimator, self._kernel_data(X, left_out))
        if self._is_plain_gaussian_nb:
            values, queries = (np.array(rows, dtype=float, order="C") for rows in (self.data.X, X))
            numeric = np.zeros(values.shape[1], np.int64)
            data = KernelData(values, self.data.labels, len(self.data.classes), numeric, queries)
            return NaiveBayesKernel(data, Smoothing(0.0, float(self.estimator.var_smoothing), True))
        return _AnyClassifier(self.estimator, self.data.X, self.data.classes, self.data.labels, X)

    def probabilities(self, rows: Ints, queries: Ints) -> Floats:
        """Class probabilities of some training rows, from the classifier fitted on others; uniform if it fails."""
        n_classes = len(self.data.classes)
        uniform = np.full((len(queries), n_classes), 1 / n_classes)
        if not len(rows):
            return uniform
        try:
            with warnings.catch_warnings(action="ignore"):
                found = class_probabilities(self.fit(rows), take_rows(self.data.X, queries), self.data.classes)
        except (ValueError, np.linalg.LinAlgError):
            return uniform
        return np.where(np.isnan(found), uniform, found)

    def _kernel_data(self, X: Data, left_out: Ints | None) -> KernelData:
        queries = self.values if X is self.data.X else self._schema.encode(X)
        n_classes = len(self.data.classes)
        return KernelData(self.values, self.data.labels, n_classes, self._schema.n_levels, queries, left_out)

    @property
    def _is_plain_gaussian_nb(self) -> bool:
        estimator, X = self.estimator, self.data.X
        if type(estimator) is not GaussianNB or estimator.priors is not None or estimator.var_smoothing <= 0:
            return False
        dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [X.dtype]
        return not sparse.issparse(X) and np.float32 not in list(dtypes)  # it would compute in single precision

    def _raise_if_unfit(self) -> None:
        """A failure on all rows is the user's to see; only failures on subsets mark a column as unusable."""
        with failure_explained(type(self.estimator).__name__):
            self.on_all_rows.predict(take_rows(self.data.X, np.arange(min(len(self.data), 100))))


@contextmanager
def failure_explained(name: str) -> Iterator[None]:
    """Turn the failure of a user's estimator on the whole table into one sentence."""
    try:
        yield
    except ValueError as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise IsoptError(
            f"{name} fails on the whole table ({cause}): mend its settings, give it a Pipeline that prepares the "
            "data, or use a built-in classifier such as 'logistic'."
        ) from error


def class_probabilities(fitted: Any, X: Data, classes: Array) -> Floats:
    """`predict_proba` with an entry for each of `classes`, whether or not the classifier has seen it."""
    probabilities = np.zeros((np.shape(X)[0], len(classes)))
    probabilities[:, np.searchsorted(classes, fitted.classes_)] = fitted.predict_proba(X)[:, : len(fitted.classes_)]
    return probabilities


@dataclass(frozen=True)
class _AnyClassifier:
    """The kernel of last resort: fit and predict, column by column."""

    estimator: Any
    X: Data
    classes: Array
    labels: Ints
    queries: Data

    def predict(self, columns: Columns) -> Ints:
        predictions = np.full((len(columns), self.queries.shape[0]), UNUSABLE, np.int16)
        positions = pd.Index(self.classes)
        with warnings.catch_warnings(action="ignore"), config_context(skip_parameter_validation=True):
            for line, rows in zip(predictions, columns, strict=True):
                try:
                    fitted = clone(self.estimator).fit(take_rows(self.X, rows), self.classes[self.labels[rows]])
                    line[:] = positions.get_indexer(np.ravel(fitted.predict(self.queries)))
                except (ValueError, IndexError, np.linalg.LinAlgError):  # LDA raises IndexError on one class
                    continue
        return predictions
