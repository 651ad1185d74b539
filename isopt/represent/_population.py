"""The table that the kept rows stand for, in memory or in Dask's partitions, and passes over it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from isopt.core import MAX_LEVELS, Floats, Ints, IsoptError, Report, silent
from isopt.data import Schema, check_weights
from isopt.represent._units import Units

Result = TypeVar("Result")

_PIECE_ROWS = 64_000  # of a Dask partition that are encoded at a time, so that it is never held twice
_FEW_LEVELS = 20  # a column with no more is never taken for an identifier


def is_dask_frame(X: Any) -> bool:
    return hasattr(X, "npartitions") and hasattr(X, "columns")


@dataclass(frozen=True)
class ColumnSummary:
    """What the first pass learns of one column. Shares are of the table's weight."""

    name: str
    has_missing: bool
    mean: float  # of the known values of a numeric column
    level_shares: pd.Series | None  # of a nominal column, the largest first


class Population:
    """A pandas or Dask DataFrame as weighted units. Rows of weight 0 are absent.

    Attributes
    ----------
    columns, schema
        The columns that the kept rows stand for, and their encoding.
    carried
        The names of the others, which hold dates, identifiers or free text.
    n_rows, n_units
        The rows and the units that are present.
    weight, unit_weight
        The sum of the rows' weights, and of the units'.
    """

    def __init__(self, frame: Any, weights: Floats | str | None, groups: Ints | None, report: Report = silent) -> None:
        """`weights` are one for each row of a pandas frame, or the name of a Dask frame's column."""
        self._frame = frame
        self._weights = weights
        self._report = report
        self._units: Units | None = None
        self.unit_name = "rows" if groups is None else "groups"
        names = [name for name in frame.columns if not (isinstance(weights, str) and name == weights)]
        surveys = self._over_partitions("Reading the columns", partial(_survey, names, weights))
        self._offsets = np.cumsum([0, *(survey.length for survey in surveys)])
        self.n_rows = self.n_units = sum(survey.n_present for survey in surveys)
        self.weight = self.unit_weight = sum(survey.weight for survey in surveys)
        if not self.n_rows:
            raise IsoptError("The table has no rows, or none of a weight above 0: give it some.")

        summaries = {name: _summary(name, surveys, self.weight) for name in names}
        self.carried = [str(name) for name, summary in summaries.items() if summary is None]
        self.columns = [summary for summary in summaries.values() if summary is not None]
        if not self.columns:
            raise IsoptError("Every column holds dates, identifiers or free text: derive numbers or levels from some.")
        levels = (None if column.level_shares is None else tuple(column.level_shares.index) for column in self.columns)
        self.schema = Schema(tuple(column.name for column in self.columns), tuple(levels))
        self._encode = partial(_encoded, self.schema, [name for name in names if summaries[name]], weights)
        if not is_dask_frame(frame):
            self._units = self._encode(frame, 0) if groups is None else _grouped(self._encode(frame, 0), groups)
            self.n_units = len(self._units)
            self.unit_weight = self._units.weights.sum()

    @property
    def has_uneven_groups(self) -> bool:
        """Whether the given weights differ within a group."""
        return self._units is not None and not np.allclose(self._units.row_weights, 1)

    def map(self, function: Callable[[Units], Result], doing: str = "Pricing the rows") -> list[Result]:
        """One pass: the function's result for each chunk of the units."""
        if self._units is not None:
            return [function(chunk) for chunk in self._units.chunks()]
        encode = self._encode

        def over_chunks(partition: pd.DataFrame, offset: int) -> list[Result]:
            pieces = (
                encode(partition.iloc[first : first + _PIECE_ROWS], offset + first)
                for first in range(0, len(partition), _PIECE_ROWS)
            )
            return [function(chunk) for piece in pieces for chunk in piece.chunks()]

        return [result for part in self._over_partitions(doing, over_chunks, self._offsets[:-1]) for result in part]

    def sample(self, size: int, seed: int) -> Units:
        """About so many units, drawn in proportion to their weights, and weighted to stand for all."""
        rate = np.inf if size >= self.n_units else size / self.unit_weight
        return Units.join(*self.map(partial(_poisson_sample, rate, seed), "Drawing a sample"))

    def units(self, ids: Ints) -> Units:
        return Units.join(*self.map(lambda chunk: chunk.take(np.flatnonzero(np.isin(chunk.ids, ids)))))

    def rows(self, positions: Ints) -> pd.DataFrame:
        """The rows at these sorted positions, with all their columns."""

        def among(partition: pd.DataFrame, offset: int) -> pd.DataFrame:
            return partition.iloc[positions[(positions >= offset) & (positions < offset + len(partition))] - offset]

        return pd.concat(self._over_partitions("Fetching the kept rows", among, self._offsets[:-1]))

    def _over_partitions(self, doing: str, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Each further argument has an entry for each partition. Dask's scheduler, or its cluster, does the work."""
        if not is_dask_frame(self._frame):
            return [function(self._frame, *(argument[0] for argument in arguments))]
        import dask
        from dask.callbacks import Callback

        def show(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
            n_done = len(state["finished"])
            self._report(doing, n_done, n_done + sum(len(state[kind]) for kind in ("ready", "waiting", "running")))

        partitions = zip(self._frame.to_delayed(), *arguments, strict=True)
        with Callback(posttask=show):
            return list(dask.compute(*(dask.delayed(function)(*entries) for entries in partitions)))


@dataclass(frozen=True)
class _Survey:
    """One partition's counts. A column that is in neither `sums` nor `levels` cannot be encoded."""

    length: int
    n_present: int
    weight: float
    n_known: dict[Any, int]
    sums: dict[Any, Floats]  # of a numeric column: the weighted sum of its known values, and their weight
    levels: dict[Any, pd.Series]  # of a nominal column: each level's weight


def _present_rows(partition: pd.DataFrame, weights: Floats | str | None) -> tuple[Ints, Floats]:
    """The positions and the weights of the rows whose weight is above 0."""
    if weights is None:
        return np.arange(len(partition)), np.ones(len(partition))
    if isinstance(weights, str):
        # A partition may have no weight at all, which `check_weights` would refuse.
        weights = check_weights(np.append(partition[weights], 1), len(partition) + 1)
        assert weights is not None
        weights = weights[:-1]
    return np.flatnonzero(weights), weights[weights > 0]


def _survey(names: list[Any], given_weights: Floats | str | None, partition: pd.DataFrame) -> _Survey:
    rows, weights = _present_rows(partition, given_weights)
    survey = _Survey(len(partition), len(rows), float(weights.sum()), {}, {}, {})
    for name in names if len(rows) else ():
        column = partition[[name]] if len(rows) == len(partition) else partition[[name]].iloc[rows]
        try:
            schema = Schema.of(column)
        except (IsoptError, TypeError):  # It holds dates, lists, or more values than a column may have levels.
            continue
        values = schema.encode(column)[:, 0]
        is_known = ~np.isnan(values)
        survey.n_known[name] = int(is_known.sum())
        if (levels := schema.levels[0]) is None:
            survey.sums[name] = np.array([weights @ np.where(is_known, values, 0), weights @ is_known])
        else:
            level_weights = np.bincount(values[is_known].astype(int), weights[is_known], len(levels))
            survey.levels[name] = pd.Series(level_weights, pd.Index(levels, dtype=object, tupleize_cols=False))
    return survey


def _summary(name: Any, surveys: list[_Survey], weight: float) -> ColumnSummary | None:
    """None for a column of dates, identifiers or free text."""
    surveys = [survey for survey in surveys if survey.n_present]
    if any(name not in survey.n_known for survey in surveys):
        return None
    n_known = sum(survey.n_known[name] for survey in surveys)
    has_missing = n_known < sum(survey.n_present for survey in surveys)
    level_weights = [survey.levels[name] for survey in surveys if name in survey.levels]
    if not level_weights:
        total, known_weight = np.sum([survey.sums[name] for survey in surveys], axis=0)
        return ColumnSummary(str(name), has_missing, total / known_weight if known_weight else 0.0, None)
    shares = pd.concat(level_weights).groupby(level=0, sort=False).sum() / weight
    if len(shares) > min(max(n_known / 2, _FEW_LEVELS), MAX_LEVELS):
        return None
    return ColumnSummary(str(name), has_missing, np.nan, shares.sort_values(ascending=False, kind="stable"))


def _encoded(
    schema: Schema, names: list[Any], given_weights: Floats | str | None, partition: pd.DataFrame, offset: int
) -> Units:
    rows, weights = _present_rows(partition, given_weights)
    present = partition[names] if len(rows) == len(partition) else partition[names].iloc[rows]
    return Units.of_rows(offset + rows, weights, schema.encode(present) if len(rows) else np.empty((0, len(names))))


def _grouped(rows: Units, groups: Ints) -> Units:
    """A group's weight is the mean of its rows' weights."""
    rows = rows.take(np.argsort(groups[rows.positions], kind="stable"))
    ids, starts, sizes = np.unique(groups[rows.positions], return_index=True, return_counts=True)
    weights = np.add.reduceat(rows.weights, starts) / sizes
    return Units(ids, weights, sizes, rows.positions, rows.values, rows.weights / np.repeat(weights, sizes))


def _poisson_sample(rate: float, seed: int, chunk: Units) -> Units:
    chances = np.minimum(rate * chunk.weights, 1)
    draws = np.random.default_rng([seed, chunk.ids[0]]).random(len(chunk))
    return chunk.with_weights(chunk.weights / chances).take(np.flatnonzero(draws < chances))
