"""Several small models that vote."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score

from isopt.core import Array, Data, Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class Committee:
    """The columns of a master's fractional optimum, each with its share as the weight of its vote.

    Attributes
    ----------
    estimators_, sample_indices_, weights_
        For each member, heaviest first: the classifier fitted on its rows alone, their positions, and its weight.
    classes_
        All training classes.
    """

    estimators_: list[Any]
    sample_indices_: list[Ints]
    weights_: Floats
    classes_: Array

    def predict_proba(self, X: Data) -> Floats:
        """Each class's share of the vote, which is no calibrated probability."""
        votes = [np.asarray(member.predict(X))[:, None] == self.classes_ for member in self.estimators_]
        return np.average(votes, axis=0, weights=self.weights_)

    def predict(self, X: Data) -> Array:
        """The class with the largest share, and the first of equal ones."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def __len__(self) -> int:
        return len(self.estimators_)

    def __repr__(self) -> str:
        return f"<a committee of {len(self)} models on {len(np.unique(np.concatenate(self.sample_indices_)))} rows>"
