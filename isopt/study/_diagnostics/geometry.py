"""Rows as points: the Dunn index and principal components, at a cost that the table's length does not raise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd

from isopt.core import Bools, Floats, Ints
from isopt.data import sample_rows
from isopt.study._diagnostics.attributes import Attributes

MOST_ROWS = 4_000
_MOST_WORK = 2e9  # pairs of rows times attributes: wide tables get a smaller sample
_BLOCK = 256  # rows whose distances are held at once
_PROJECTED_LEVELS = 20  # of each nominal attribute, the commonest


@dataclass(frozen=True)
class Points:
    """All rows, or a sample of the kept rows and a sample of the dropped ones."""

    rows: Ints
    labels: Ints
    kept: Bools
    weights: Floats  # the rows of the table that each point stands for
    numbers: Floats  # standardised
    levels: Ints  # 0 is a missing value

    @classmethod
    def of(cls, attributes: Attributes, labels: Ints, kept: Bools) -> Points:
        width = max(attributes.numeric.shape[1] + attributes.nominal.shape[1], 1)
        limit, rng = min(MOST_ROWS, int((_MOST_WORK / width) ** 0.5)), np.random.default_rng(0)
        weights = np.zeros(len(labels))
        for part in filter(len, (np.flatnonzero(kept), np.flatnonzero(~kept))):
            others = len(labels) - len(part)
            chosen = part[sample_rows(labels[part], max(limit // 2, limit - others), rng)]
            weights[chosen] = len(part) / len(chosen)
        rows = np.flatnonzero(weights)
        codes = [column.cat.codes.to_numpy(int)[rows] + 1 for _, column in attributes.nominal.items()]
        levels = np.array(codes, dtype=int).reshape(len(codes), len(rows)).T
        return cls(rows, labels[rows], kept[rows], weights[rows], attributes.standardised()[rows], levels)

    def dunn_index(self, among: Bools) -> float:
        """The least distance between classes over the greatest within one. NaN when either does not exist."""
        numbers, levels, labels = self.numbers[among], self.levels[among].astype(float), self.labels[among]
        gap, diameter = np.inf, 0.0
        for start in range(0, len(labels), _BLOCK):
            block = slice(start, start + _BLOCK)
            squares = cdist(numbers[block], numbers[start:], "sqeuclidean")
            if levels.size:
                squares += levels.shape[1] * cdist(levels[block], levels[start:], "hamming")
            same = labels[block, None] == labels[start:]
            gap, diameter = squares.min(where=~same, initial=gap), squares.max(where=same, initial=diameter)
        return float(np.sqrt(gap / diameter)) if diameter and np.isfinite(gap) else np.nan

    def components(self) -> tuple[Floats, Floats]:
        """The points on the first two principal components, and the share of the variance along each."""
        # Indicators are scaled so that two levels lie 1 apart. The two zero columns serve the narrowest tables.
        parts = [self.numbers, np.zeros((len(self.rows), 2))]
        for codes in self.levels.T:
            commonest = np.argsort(-np.bincount(codes), kind="stable")[:_PROJECTED_LEVELS]
            parts.append((codes[:, None] == commonest) * 0.5**0.5)
        centred = np.hstack(parts)
        centred -= np.average(centred, axis=0, weights=self.weights)
        weighted = centred * np.sqrt(self.weights)[:, None]
        _, lengths, directions = randomized_svd(weighted, 2, random_state=0)
        return centred @ directions.T, lengths**2 / (np.square(weighted).sum() or 1)
