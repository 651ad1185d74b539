"""The attributes of all rows and of the kept rows: summaries and outliers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.core import Array, Bools, Data, Floats, IsoptError
from isopt.data import Schema, as_frame

_SPARSE_COLUMNS, _SPARSE_CELLS = 1_000, 20_000_000  # the most of a sparse matrix that is made dense
_STATISTICS = ("mean", "min", "max", "missing")
MISSING = "(missing)"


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
