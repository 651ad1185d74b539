"""Parts of the reference rows, for a master that has a constraint on each part's accuracy."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.core import Floats, Ints, IsoptError
from isopt.data import Columns
from isopt.models import Reweighting
from isopt.scoring import Objective

MAX_PARTS = 2_000  # more are sampled, since each is a dense constraint
_CELLS = 1 << 22  # of correctness, held at a time


class Parts:
    """A synthetic reference row belongs to no part."""

    def __init__(self, reweighting: Reweighting, objective: Objective | None) -> None:
        if objective is None:
            raise IsoptError("A front cannot follow a master that weights the rows: use ColumnGenerationSelector.")
        data = objective.data
        if data.is_numeric or objective.metric.name != "accuracy":
            raise IsoptError(
                f"This master is about the accuracy on parts of the rows, not {objective.metric.name}: "
                "use a classifier, and leave metric and costs out."
            )
        try:
            names = pd.Series(reweighting.parts(data.row_data, data.y))
        except KeyError as error:
            raise IsoptError(f"The master needs {error} for each row: pass row_data with such a column.") from error
        self._part_of = pd.factorize(names)[0]
        if len(names) != len(data) or (self._part_of < 0).any():
            raise IsoptError("The master needs each training row's group or part, with none missing: fill them in.")
        self.constraint = reweighting.constraint
        self._objective = objective
        self._credits: dict[int, Floats] = {}

    def __len__(self) -> int:
        return self._shares.shape[0]

    def credits(self, columns: Columns) -> Floats:
        """Columns x parts: the accuracy on each part."""
        keys = columns.keys().tolist()
        new = np.array([j for j, key in enumerate(keys) if key not in self._credits], dtype=int)
        step = max(_CELLS // self._shares.shape[1], 1)
        for start in range(0, len(new), step):
            some = new[start : start + step]
            found = self._objective.correctness(columns.take(some)) @ self._shares.T
            self._credits.update(zip([keys[j] for j in some], found.round(6), strict=True))
        return np.array([self._credits[key] for key in keys]).reshape(len(keys), len(self))

    def row_weights(self, duals: Floats, score_weight: float) -> Floats:
        """The weights on the reference rows under which accuracy is the reduced cost, but for a constant."""
        return np.maximum(duals, 0) @ self._shares + score_weight * self._weights / self._weights.sum()

    @cached_property
    def _weights(self) -> Floats:
        reference = self._objective.reference
        return np.ones(len(reference.labels)) if reference.weights is None else reference.weights

    @cached_property
    def _shares(self) -> sparse.csr_array:
        """Parts x reference rows: each row's share of its part."""
        rows = self._training_rows()
        real = np.flatnonzero(rows >= 0)
        _, parts = np.unique(self._part_of[rows[real]], return_inverse=True)
        shares = self._weights[real] / np.bincount(parts, self._weights[real])[parts]
        matrix = sparse.csr_array((shares, (parts, real)), shape=(parts.max() + 1, len(rows)))
        return matrix[np.sort(np.random.default_rng(0).permutation(matrix.shape[0])[:MAX_PARTS])]

    def _training_rows(self) -> Ints:
        """Each reference row's position among the training rows, or -1."""
        data = self._objective.data
        reference = self._objective.reference
        if reference.left_out is not None:
            return reference.left_out
        present = data.present_rows
        if len(present) != len(reference.labels):
            raise IsoptError(
                f"With score_on='training', this master needs all rows as reference rows: "
                f"set max_reference_rows={len(present)}, or score_on='teacher'."
            )
        return present
