"""New rows: lining their columns up with a model's, and flagging what the model has not met."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.core import Array, Bools, Data, Floats, IsoptError
from isopt.data import as_frame, match_levels
from isopt.deploy._parts import ModelParts
from isopt.deploy._words import number, texts


def aligned(parts: ModelParts, X: Data) -> Data:
    """X with the model's columns in the model's order, and with the training file's markers of missing numbers blank.

    Columns are taken by position where X or the training table has no names.
    """
    if isinstance(X, pd.Series) and set(parts.schema.names) <= set(map(str, X.index)):  # one row, from `X.iloc[0]`
        X = X.to_frame().T
    if hasattr(X, "columns") and not sparse.issparse(X):
        X = _by_name(parts, as_frame(X))
    return _without_markers(parts, X)


def _by_name(parts: ModelParts, frame: pd.DataFrame) -> pd.DataFrame:
    """A name is the same whether it is a number or text, and whatever spaces surround it."""
    names = parts.schema.names
    found = [str(name) for name in frame.columns]
    positions = match_levels(names, found)
    if missing := [name for name, position in zip(names, positions, strict=True) if position < 0]:
        has_names = found != [str(j) for j in range(len(found))]
        if not has_names or not (parts.names or parts.schema.is_named):
            return frame
        others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise IsoptError(f"The table lacks the column {missing[0]!r}{others}, which the model needs: add or rename it.")
    counts = Counter(found)
    if repeated := [found[position] for position in positions if counts[found[position]] > 1]:
        raise IsoptError(f"X has two columns called {repeated[0]!r}: rename one.")
    return frame.iloc[:, positions].set_axis(parts.names or range(len(names)), axis=1)


def _without_markers(parts: ModelParts, X: Data) -> Data:
    """What `--missing` declared when the model was made, such as -999, is missing in Python too."""
    markers = (parts.reading or {}).get("missing")
    if not markers or (frame := as_frame(X)).shape[1] != len(parts.schema.names):
        return X
    frame = frame.set_axis(parts.names or range(frame.shape[1]), axis=1)
    for j, levels in enumerate(parts.schema.levels):
        is_marker = frame.iloc[:, j].isin([*markers, *(parts.missing_numbers if levels is None else ())])
        if is_marker.any():
            frame.isetitem(j, frame.iloc[:, j].mask(is_marker))
    return frame


def flags_of(parts: ModelParts, frame: pd.DataFrame, values: Floats) -> pd.DataFrame:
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
