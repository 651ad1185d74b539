"""The attributes of all rows and of the kept rows: summaries, outliers, the Dunn index and principal components."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd

from isopt.core import Array, Bools, Data, Floats, Ints, IsoptError
from isopt.data import Schema, as_frame, sample_rows

_SPARSE_COLUMNS, _SPARSE_CELLS = 1_000, 20_000_000  # the most of a sparse matrix that is made dense
_STATISTICS = ("mean", "min", "max", "missing")
MISSING = "(missing)"
MOST_ROWS = 4_000
_MOST_WORK = 2e9  # pairs of rows times attributes: wide tables get a smaller sample
_BLOCK = 256  # rows whose distances are held at once
_PROJECTED_LEVELS = 20  # of each nominal attribute, the commonest


@dataclass(frozen=True)
class Attributes:
    """The columns that can be summarised. A user's classifier may read others, such as dates."""

    numeric: pd.DataFrame
    nominal: pd.DataFrame  # of `category` columns
    note: str  # what was left out, if anything

    @classmethod
    def of(cls, X: Data) -> Attributes:
        frame, note = _densest_columns(X) if sparse.issparse(X) else (as_frame(X), "")
        columns, left_out = [pd.DataFrame(index=range(len(frame)))], []
        for j, name in enumerate(frame.columns):
            column = frame.iloc[:, [j]]
            try:
                schema = Schema.of(column)
                columns.append(schema.decode(schema.encode(column)))
            except (IsoptError, TypeError):
                left_out.append(str(name))
        if left_out:
            note = f"Left out, as neither finite numbers nor categories: {', '.join(left_out)}."
        usable = pd.concat(columns, axis=1)
        return cls(usable.select_dtypes("number"), usable.select_dtypes("category"), note)

    def numeric_summary(self, kept: Bools) -> pd.DataFrame:
        summary: dict[str, Array] = {}
        for when, rows in {"before": self.numeric, "after": self.numeric[kept]}.items():
            found = rows.mean(), rows.min(), rows.max(), rows.isna().sum()
            summary |= {f"{name}_{when}": values.to_numpy() for name, values in zip(_STATISTICS, found, strict=True)}
        return pd.DataFrame(summary, index=pd.Index(self.numeric.columns, name="attribute"))

    def nominal_summary(self, kept: Bools) -> pd.DataFrame:
        lines = []
        for name, column in self.nominal.items():
            levels = [*column.cat.categories, MISSING]
            codes = column.cat.codes.to_numpy(int) % len(levels)
            before, after = (np.bincount(rows, minlength=len(levels)) for rows in (codes, codes[kept]))
            lines += [(name, *line) for line in zip(levels, before, after, strict=True) if line[1]]
        counts = pd.DataFrame(lines, columns=["attribute", "level", "before", "after"])
        return counts.assign(share_before=counts["before"] / len(kept), share_after=counts["after"] / kept.sum())

    def absent_levels(self, kept: Bools) -> pd.DataFrame:
        summary = self.nominal_summary(kept)
        absent = summary[(summary["after"] == 0) & (summary["level"] != MISSING)]
        return absent[["attribute", "level"]].assign(rows=absent["before"]).reset_index(drop=True)

    def standardised(self) -> Floats:
        """Numeric values in standard deviations from the mean of all rows. Missing and constant ones are 0."""
        varying = self.numeric.max() > self.numeric.min()
        spread = np.where(varying, self.numeric.std(), np.inf)
        return np.nan_to_num((self.numeric.to_numpy(float) - self.numeric.mean().to_numpy(float)) / spread)

    def outlier_shares(self, kept: Bools) -> tuple[float, float]:
        if self.numeric.empty:
            return np.nan, np.nan
        outlying = abs(self.standardised()).max(axis=1) > 2
        return float(outlying.mean()), float(outlying[kept].mean())


def _densest_columns(X: Data) -> tuple[pd.DataFrame, str]:
    n_rows, n_columns = X.shape
    limit = int(np.clip(_SPARSE_CELLS // n_rows, 2, _SPARSE_COLUMNS))
    chosen = np.sort(np.argsort(-np.bincount(X.indices, minlength=n_columns), kind="stable")[:limit])
    note = f"Only the {limit:,} most often non-zero of the {n_columns:,} attributes are analysed."
    return pd.DataFrame(X[:, chosen].toarray(), columns=[f"x{j}" for j in chosen]), note * (n_columns > limit)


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
