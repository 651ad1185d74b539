"""New rows: lining their columns up with a model's, and flagging what the model has not met."""

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.core import Array, Bools, Data, Floats, IsoptError
from isopt.data import as_frame
from isopt.deploy._parts import Parts
from isopt.deploy._words import number, texts


def aligned(parts: Parts, X: Data) -> Data:
    """X with the model's columns in the model's order. A table without names is taken as it comes."""
    names = parts.names
    if isinstance(X, pd.Series) and names and set(names) <= set(X.index):  # one row, as `X.iloc[0]` gives it
        X = X.to_frame().T
    if not hasattr(X, "columns") or sparse.issparse(X):
        return X
    frame = as_frame(X)
    as_text = [str(name) for name in frame.columns]
    if names is None and sorted(as_text) == sorted(parts.schema.names):  # such as whole numbers for names
        return frame.iloc[:, [as_text.index(name) for name in parts.schema.names]]
    if names is None or not any(isinstance(name, str) for name in frame.columns):
        return frame
    if missing := [name for name in names if name not in frame.columns]:
        others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise IsoptError(f"The table lacks the column {missing[0]!r}{others}, which the model needs: add or rename it.")
    frame = frame[names]
    if frame.columns.has_duplicates:
        raise IsoptError(f"X has two columns called {frame.columns[frame.columns.duplicated()][0]!r}: rename one.")
    return frame


def flags_of(parts: Parts, frame: pd.DataFrame, values: Floats) -> pd.DataFrame:
    """For each row of an aligned table and its encoding: the attributes of each kind of trouble, then all in words."""
    unseen = np.full(len(frame), "", object)
    outside = unseen.copy()
    missing = unseen.copy()
    words = unseen.copy()
    for j, name in enumerate(parts.schema.names):
        column = values[:, j]
        if (is_unknown := np.isnan(column)).any():
            is_missing = frame.iloc[:, j].isna().to_numpy()
            _append(missing, is_missing, name, ", ")
            _append(words, is_missing, f"{name} is missing", "; ")
            is_unseen = is_unknown & ~is_missing
            levels = frame.iloc[is_unseen, j].tolist()
            _append(unseen, is_unseen, name, ", ")
            _append(words, is_unseen, texts(f"{name} has the unseen level {level!r}" for level in levels), "; ")
        if parts.ranges is not None:
            low, high = parts.ranges[:, j]
            is_outside = (column < low) | (column > high)
            end = f"is outside the training range of {number(low)} to {number(high)}"
            _append(outside, is_outside, name, ", ")
            _append(words, is_outside, texts(f"{name} {number(value)} {end}" for value in column[is_outside]), "; ")
    columns = {"unseen_levels": unseen, "out_of_range": outside, "missing_values": missing, "flags": words}
    return pd.DataFrame(columns, index=frame.index)


def _append(lines: Array, chosen: Bools, text: str | Array, separator: str) -> None:
    if chosen.any():
        before = lines[chosen]
        lines[chosen] = np.where(before == "", before, before + separator) + text
