"""New rows: lining their columns up with a model's, and flagging strange cells and doubtful decisions."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.classifiers import C45Tree
from isopt.core import Array, Bools, Data, Floats, IsoptError
from isopt.data import as_frame, match_levels
from isopt.deploy._parts import ModelParts, table_of
from isopt.deploy._words import number, percent, texts

_FEW_ROWS = 5  # A rule under which fewer training rows fall is flagged.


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
    columns = {"unseen_levels": unseen, "out_of_range": outside, "missing_values": missing}
    for name, remarks in _doubts(parts, table_of(parts.schema, values, parts.names)).items():
        columns[name] = remarks
        _append(words, remarks != "", remarks[remarks != ""], "; ")
    return pd.DataFrame(columns | {"flags": words}, index=frame.index)


def cut_off(parts: ModelParts) -> tuple[int, float] | None:
    """Of two classes under costs: the one that is dearer to miss, and the probability above which it is predicted."""
    costs = parts.costs
    if costs is None or len(costs) != 2:
        return None
    missed = np.array([costs[0, 1] - costs[0, 0], costs[1, 0] - costs[1, 1]])
    dearer = int(missed[1] >= missed[0])
    return dearer, float(missed[1 - dearer] / missed.sum())


def _doubts(parts: ModelParts, table: pd.DataFrame) -> dict[str, Array]:
    """For each kind of doubt that this model's decisions can raise, a remark on each row or an empty text."""
    doubts = {}
    if isinstance(parts.learner, C45Tree) and parts.is_calibrated:
        doubts["thin_rule"] = _thin_rules(parts, table)
    if parts.costs is not None and parts.is_calibrated:
        doubts["against_costs"] = _against_costs(parts, table)
    return doubts


def _thin_rules(parts: ModelParts, table: pd.DataFrame) -> Array:
    """Remark on each row whose rule covers few training rows. A divided row goes by the leaf that gets most of it."""
    covered = parts.leaf_counts.sum(axis=1)
    remarks = texts(f"its rule covers {'few' if rows else 'no'} training rows" for rows in covered)
    remarks[~are_few(parts, covered)] = ""
    return remarks[np.ravel(parts.learner.leaf_shares(table).argmax(axis=1))]


def are_few(parts: ModelParts, covered: Floats) -> Bools:
    """Whether each of these sums of weights stands for too few rows to trust a rule by."""
    weights = None if parts.kept is None else parts.kept.weights
    return covered < _FEW_ROWS * (1.0 if weights is None else np.median(weights[weights > 0]))


def _against_costs(parts: ModelParts, table: pd.DataFrame) -> Array:
    """Where the calibrated probabilities, which are the printed ones, would lead to another decision, say why."""
    assert parts.calibrated is not None
    remarks = np.full(len(table), "", object)
    cheapest = parts.calibrated.predict(table)
    differs = cheapest != parts.decider.predict(table)
    if not differs.any():
        return remarks
    if (found := cut_off(parts)) is None:
        why = "would cost less by the calibrated probabilities, but the model decides by its raw ones"
        remarks[differs] = texts(f"{label} {why}" for label in cheapest[differs].tolist())
        return remarks
    dearer, threshold = found
    risks = parts.calibrated.predict_proba(table[differs])[:, dearer]
    raw_risks = parts.estimator.predict_proba(table[differs])[:, dearer]
    remarks[differs] = texts(
        f"the calibrated probability of {parts.classes[dearer]} ({percent(risk)}) is "
        f"{'past' if risk > threshold else 'below'} the cut-off of {percent(threshold)}, "
        f"but the model decides by its raw probability ({percent(raw)})"
        for risk, raw in zip(risks.tolist(), raw_risks.tolist(), strict=True)
    )
    return remarks


def _append(lines: Array, chosen: Bools, text: str | Array, separator: str) -> None:
    if chosen.any():
        before = lines[chosen]
        lines[chosen] = np.where(before == "", before, before + separator) + text
