"""Which of today's rows are a model's kept rows, which are vetoed, and which are insisted on."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pyomo.core import Constraint, Param

from isopt.core import Array, Bools, Floats, Ints, IsoptError
from isopt.data import Schema, TrainingSet, match_levels
from isopt.deploy import Model, ModelParts, Veto, model_from
from isopt.models import PriceOut, price_out_problem

_FINGERPRINT_BITS = 36  # of a number's 53, since its last ones may not survive a text file
_EDIT_COLUMN = "experts_edit"  # of `row_data`: 1 for an insisted row, -1 for a vetoed one, and else 0


@dataclass(frozen=True, eq=False)
class RowEdits:
    """An expert's say on a table's rows."""

    banned: Bools
    required: Bools
    vetoes: tuple[Veto, ...]  # to remember, including those of rows that the table lacks today

    @classmethod
    def of(cls, data: TrainingSet, drop: Any, keep: Any) -> RowEdits:
        """The edits of a first selection, which name rows by the index of X."""
        ids = identifiers_of(data.X)
        dropped, insisted = ([_position(own, ids) for own in _listed(named)] for named in (drop, keep))
        hashes = fingerprints(data.schema, data.values[dropped])
        vetoes = tuple(map(Veto, ids[dropped].tolist(), hashes.tolist()))
        rows = np.arange(len(data))
        return cls(np.isin(rows, dropped), np.isin(rows, insisted), vetoes).checked(data, ids)

    def checked(self, data: TrainingSet, ids: pd.Index) -> RowEdits:
        """These edits, unless no selection could obey them."""
        if (both := self.banned & self.required).any():
            raise IsoptError(f"Row {ids[both].tolist()[0]!r} is both to be dropped and to be kept: name it only once.")
        if data.weights is not None and (absent := self.required & (data.weights == 0)).any():
            raise IsoptError(f"Row {ids[absent].tolist()[0]!r} is to be kept, but has weight 0: raise it, or drop it.")
        if self.banned[data.present_rows].all():
            raise IsoptError("Every row of the table is vetoed: leave some to choose from.")
        return self

    def as_constraints(self, price_out: Any, row_data: pd.DataFrame) -> tuple[PriceOut, pd.DataFrame]:
        """The user's pricing problem, or the usual one, with these edits added, and the `row_data` that it reads.

        As a column of `row_data`, the edits follow their rows into the guard's folds.
        """
        formulation = price_out_problem() if price_out is None else price_out
        formulation = formulation if isinstance(formulation, PriceOut) else PriceOut(formulation)
        model = formulation.model.clone()
        model.add_component(_EDIT_COLUMN, Param(model.instances))
        model.experts_edits = Constraint(model.instances, rule=_as_the_expert_says)
        return replace(formulation, model=model), row_data.assign(**{_EDIT_COLUMN: 1 * self.required - self.banned})

    def remembered_in(self, model: Model, rows: Ints) -> Model:
        """The model of these kept rows, with the edits stored for later updates."""
        insisted = tuple(np.flatnonzero(self.required[rows]).tolist())
        return model_from(replace(model.parts, vetoes=self.vetoes, insisted=insisted))


class EditedSelection(NamedTuple):
    """A selector that was fitted under edits."""

    selector: Any
    edits: RowEdits

    def save_model(self, path: Path, *, reading: dict[str, Any] | None) -> None:
        """As the selector's `save_model`, with the edits in the file."""
        model = self.selector.to_model(reading=reading)
        self.edits.remembered_in(model, self.selector.sample_indices_).save_model(path)


def _as_the_expert_says(model: Any, row: int) -> Any:
    edit = model.component(_EDIT_COLUMN)[row]
    return model.a[row] == int(edit > 0) if edit else Constraint.Skip


class RowMatcher:
    """Finds a model's rows in today's table, by their identifiers or, where those are only positions, by their values.

    Attributes
    ----------
    by_values : bool
        Whether the identifiers are not to be trusted.
    kept : array
        Today's position of each of the model's kept rows, or -1 for one that is gone.
    """

    def __init__(self, parts: ModelParts, data: TrainingSet, ids: pd.Index) -> None:
        assert parts.kept is not None
        self._parts = parts
        self._data = data
        self._ids = ids
        self._old_ids = parts.kept.ids
        self._hashes = fingerprints(data.schema, data.values)
        self._old_hashes = fingerprints(parts.schema, parts.kept.values)
        self.kept = match_levels(self._old_ids, ids.tolist())
        agrees = (self.kept >= 0) & (self._hashes[self.kept] == self._old_hashes)
        self.by_values = self._are_only_positions(agrees)
        if self.by_values:
            self.kept = self._matched_by_values(np.where(agrees, self.kept, -1), parts.kept.targets)

    def edits(self, drop: Any, keep: Any) -> RowEdits:
        """The model's remembered edits and these new ones. A new one overrules an old one of the same row."""
        insisted = [self._row_to_keep(own) for own in _listed(keep)]
        dropped = [self._row_to_drop(own) for own in _listed(drop)]
        banned = np.zeros(len(self._ids), bool)
        banned[[row for row, _ in dropped if row >= 0]] = True
        vetoes = [veto for _, veto in dropped]
        vetoes += [veto for veto in self._parts.vetoes if not np.isin(self._rows_under(veto), insisted).any()]

        positions = np.arange(len(banned))
        required = np.isin(positions, self.kept[list(self._parts.insisted)]) & ~banned | np.isin(positions, insisted)
        is_spared = required | np.isin(positions, self.kept)  # It may only look like a vetoed row.
        for veto in vetoes:
            rows = self._rows_under(veto)
            banned[rows[~is_spared[rows]]] = True
        return RowEdits(banned, required, tuple(dict.fromkeys(vetoes))).checked(self._data, self._ids)

    def _are_only_positions(self, agrees: Bools) -> bool:
        """Whether the identifiers count the rows from 0, or lead away from rows that are still in the table."""
        ids = self._ids
        if ids.has_duplicates or self._old_ids.has_duplicates or ids.equals(pd.RangeIndex(len(ids))):
            return True
        if (self.kept < 0).all():
            return True
        are_elsewhere = np.isin(self._old_hashes[~agrees], self._hashes)
        return ids.dtype.kind in "iuf" and 2 * are_elsewhere.sum() > len(are_elsewhere)

    def _matched_by_values(self, matched: Ints, targets: Array) -> Ints:
        """Give each unmatched row an equal one of its own, which if possible has its target too."""
        free = np.setdiff1d(np.flatnonzero(np.isin(self._hashes, self._old_hashes)), matched)
        equal_rows = {own: list(rows) for own, rows in pd.Index(free).groupby(self._hashes[free]).items()}
        y = self._data.y
        for needs_target in (True, False):
            for old in np.flatnonzero(matched < 0):
                rows = equal_rows.get(int(self._old_hashes[old]), [])
                if suitable := [row for row in rows if not needs_target or y[row] == targets[old]]:
                    matched[old] = suitable[0]
                    rows.remove(suitable[0])
        return matched

    def _rows_under(self, veto: Veto) -> Ints:
        if self.by_values:
            return np.flatnonzero(self._hashes == np.uint64(veto.fingerprint))
        return np.flatnonzero(self._ids.isin([veto.id]) | (self._hashes == np.uint64(veto.fingerprint)))

    def _row_to_drop(self, own: Any) -> tuple[int, Veto]:
        """Today's position of the named row, or -1, and its veto. A kept row's identifier names that row."""
        if (old := _position(own, self._old_ids, must_exist=False)) >= 0:
            if (row := int(self.kept[old])) < 0:
                return -1, Veto(self._old_ids.tolist()[old], int(self._old_hashes[old]))
        elif (earlier := match_levels([own], [veto.id for veto in self._parts.vetoes])[0]) >= 0:
            return -1, self._parts.vetoes[earlier]
        else:
            row = _position(own, self._ids)
        return row, Veto(self._ids[[row]].tolist()[0], int(self._hashes[row]))

    def _row_to_keep(self, own: Any) -> int:
        if (old := _position(own, self._old_ids, must_exist=False)) < 0:
            return _position(own, self._ids)
        if (row := int(self.kept[old])) < 0:
            raise IsoptError(f"Row {own!r} is to be kept, but today's table lacks it: put it back, or leave it out.")
        if self._ids[row] != self._old_ids[old] and self.by_values:
            warnings.warn(
                f"Row {own!r} is taken as the model's kept row of that name, which is now row {self._ids[row]}: "
                "give the rows lasting identifiers to name them beyond doubt.",
                stacklevel=4,
            )
        return row


def identifiers_of(X: Any) -> pd.Index:
    return X.index.to_flat_index() if isinstance(X, pd.DataFrame) else pd.RangeIndex(np.shape(X)[0])


def fingerprints(schema: Schema, values: Floats) -> Array:
    """A hash of each encoded row, which is the same whatever other levels its table has."""
    cells = {}
    for j, (levels, column) in enumerate(zip(schema.levels, values.T, strict=True)):
        if levels is None:
            mantissas, exponents = np.frexp(column + 0.0)
            rounded = np.ldexp(np.round(mantissas * 2**_FINGERPRINT_BITS), exponents - _FINGERPRINT_BITS)
            cells[j] = np.where(np.isnan(column), np.inf, rounded)
        else:
            cells[j] = np.array([*map(str, levels), ""], dtype=object)[np.nan_to_num(column, nan=-1).astype(int)]
    return pd.util.hash_pandas_object(pd.DataFrame(cells), index=False).to_numpy()


def _listed(identifiers: Any) -> list[Any]:
    if identifiers is None:
        return []
    return (
        list(identifiers) if isinstance(identifiers, Iterable) and not isinstance(identifiers, str) else [identifiers]
    )


def _position(own: Any, ids: pd.Index, must_exist: bool = True) -> int:
    if isinstance(own, bool | np.bool_):
        raise IsoptError("Rows are named by their identifiers, not by a mask: pass X.index[mask].")
    [position] = match_levels([own], ids.tolist())
    if position < 0 and must_exist:
        example = ids[:1].tolist()[0]
        raise IsoptError(f"No row has the identifier {own!r}: name the rows as the table does, such as {example!r}.")
    if position >= 0 and ids.duplicated(keep=False)[position]:
        raise IsoptError(f"Several rows have the identifier {own!r}: give each row one of its own.")
    return int(position)
