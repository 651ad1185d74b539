"""Which totals the kept rows are to meet, and what they are on the whole table."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Floats, IsoptError, unknown_choice
from isopt.represent._population import ColumnSummary, Population
from isopt.represent._units import Units
from isopt.represent._vertex import Equations

MOST_DEMANDED = 2_000  # totals that a user names, or that a model depends on
RARE_LEVELS = "rare levels together"


class Priority(IntEnum):
    """Totals are met in this order, for as long as the rows suffice."""

    COUNT = 0
    MODEL = 1
    NAMED = 2
    NUMBER = 3
    COMMON_LEVEL = 4
    RARE_LEVEL = 5  # a level with less than one kept row's share
    CHECKED_ONLY = 6


@dataclass(frozen=True)
class Statistics:
    """Some quantities that each row has, such as a 0 or 1 for each level of a column."""

    column: str
    names: Sequence[str]
    priorities: Priority | Sequence[Priority]
    of_rows: Callable[[Units], Floats]  # rows x names
    is_total: bool = False  # whether the check shows their totals, or else their means


class Totals:
    """The statistics' means over the whole table, found in one pass. The first statistic counts the rows.

    Attributes
    ----------
    lines
        A line for each statistic, in the order of the equations, with its `priority`, whether it `is_total`, its
        `mean` and `deviation` over the rows, and its `unit_deviation`, which sets a random sample's error.
    equations
        The totals to meet. A unit's share is its weight over the table's.
    """

    def __init__(self, statistics: Sequence[Statistics], population: Population, sample: Units) -> None:
        demanded = [some for some in statistics if some.priorities in (Priority.MODEL, Priority.NAMED)]
        if (count := sum(len(some.names) for some in demanded)) > MOST_DEMANDED:
            largest = max(demanded, key=lambda some: len(some.names)).column
            raise IsoptError(
                f"This takes {count:,} totals, past the limit of {MOST_DEMANDED:,}, and most of them for {largest}: "
                "group the levels of large columns, or leave them out."
            )
        # Sums are taken about a sample's means, so that large numbers with a small spread keep their digits.
        some = sample.as_rows().take(np.arange(min(len(sample.values), 1_000)))
        pivots = np.average(_of_rows(statistics, some), axis=0, weights=some.weights)
        sums = population.map(partial(_moments, statistics, pivots), "Adding up the totals")
        moments = np.sum(sums, axis=0) / population.weight
        shifts, squares, unit_squares = moments
        lines = pd.concat(
            pd.DataFrame({"column": s.column, "statistic": s.names, "priority": s.priorities, "is_total": s.is_total})
            for s in statistics
        ).set_index(["column", "statistic"])
        if not np.isfinite(moments).all():
            name = lines.index[np.isfinite(moments).all(axis=0).argmin()][0]
            raise IsoptError(f"The values of {name!r} are too large to add up: divide them by a power of ten.")
        lines["mean"] = pivots + shifts
        deviations = np.sqrt(np.maximum(squares - shifts**2, 0))
        varies = deviations > 1e-13 * abs(pivots)
        lines["deviation"] = np.where(varies, deviations, 0)
        lines["unit_deviation"] = np.where(varies, np.sqrt(np.maximum(unit_squares - shifts**2, 0)), 0)

        is_level = lines.priority.isin([Priority.COMMON_LEVEL, Priority.RARE_LEVEL])
        self._order = np.lexsort([-lines["mean"] * is_level, lines.priority])
        self._statistics = statistics
        self.lines = lines.iloc[self._order]
        self.equations = self._equations(population.weight / population.unit_weight)

    def count_up_to(self, priority: Priority) -> int:
        return int((self.lines.priority <= priority).sum())

    def errors_of(self, units: Units) -> Floats:
        """By how much each statistic's mean over these weighted units exceeds its mean over the table."""
        rows, means = units.as_rows(), self.lines["mean"].to_numpy()
        sums = sum(
            chunk.weights @ (_of_rows(self._statistics, chunk)[:, self._order] - means) for chunk in rows.chunks()
        )
        return sums / rows.weights.sum()

    def _equations(self, mean_size: float) -> Equations:
        means, deviations = self.lines["mean"].to_numpy(), self.lines["deviation"].to_numpy()
        # A statistic that is mostly 0 is left uncentred, which keeps the master sparse.
        centres = np.where(abs(means) > deviations, means, 0)
        scales = np.divide(1, deviations, out=np.zeros_like(means), where=deviations > 0)
        centres[0], scales[0] = 0, 1
        standardised = partial(_standardised, self._statistics, self._order, centres, scales / mean_size)
        return Equations(standardised, (means - centres) * scales).first(self.count_up_to(Priority.RARE_LEVEL))


def table_statistics(
    population: Population, sample: Units, size: int, totals: Any, quantiles: Any, by_default: bool
) -> list[Statistics]:
    """The row count, the totals and quantiles that the user named, and each column's total or shares.

    The last are met only `by_default`, and if the user named no totals. They are always checked.
    """
    columns = population.columns
    entries = [totals] if isinstance(totals, str) else list(totals or ())
    pairs = [entry for entry in entries if isinstance(entry, tuple | list)]
    named = {_position(entry, population) for entry in entries if not isinstance(entry, tuple | list)}
    is_default = by_default and totals is None

    statistics = [Statistics("all columns", ["rows"], Priority.COUNT, lambda units: np.ones(len(units.values)), True)]
    for j, column in enumerate(columns):
        priority = Priority.NAMED if j in named else Priority.NUMBER if is_default else Priority.CHECKED_ONLY
        is_numeric = column.level_shares is None
        statistics.append(_mean(j, column, priority) if is_numeric else _shares(j, column, priority, size))
    for pair in pairs:
        if len(pair) != 2:
            raise IsoptError(f"A total within groups is a pair such as ('claims', 'region'), not {pair!r}.")
        statistics.append(_within_groups(*(_position(name, population) for name in pair), columns=columns))
    if quantiles is not None and not isinstance(quantiles, Mapping):
        raise IsoptError(f"quantiles must be a dict such as {{'claims': [0.5, 0.99]}}, not {quantiles!r}.")
    for name, shares in (quantiles or {}).items():
        j = _position(name, population)
        statistics.append(_quantiles(j, columns[j], shares, sample.as_rows()))
    return statistics


def _mean(j: int, column: ColumnSummary, priority: Priority) -> Statistics:
    """A missing value counts as the mean. With the share of such values, that fixes the total of the known ones."""
    if not column.has_missing:
        return Statistics(column.name, ["mean"], priority, lambda units: units.values[:, j])

    def of_rows(units: Units) -> Floats:
        is_missing = np.isnan(units.values[:, j])
        return np.column_stack([is_missing, np.where(is_missing, column.mean, units.values[:, j])])

    return Statistics(column.name, ["share missing", "mean"], priority, of_rows)


def _shares(j: int, column: ColumnSummary, priority: Priority, size: int) -> Statistics:
    """Of a column with more levels than there are rows to keep, the rare levels count as one."""
    assert column.level_shares is not None
    shares = column.level_shares
    if len(shares) > size and priority != Priority.NAMED:
        shares = shares[shares >= 1 / size]
    n_others = len(column.level_shares) - len(shares)
    parts = {code: (f"share of {level}", share) for code, (level, share) in enumerate(shares.items())}
    if n_others:
        parts[len(shares)] = f"share of {n_others:,} {RARE_LEVELS}", column.level_shares.sum() - shares.sum()
    if column.has_missing:
        parts[-1] = "share missing", 1 - column.level_shares.sum()

    def of_rows(units: Units) -> Floats:
        return np.minimum(_codes(units, j), len(shares))[:, None] == list(parts)

    by_share = [Priority.COMMON_LEVEL if share >= 1 / size else Priority.RARE_LEVEL for _, share in parts.values()]
    names = [name for name, _ in parts.values()]
    return Statistics(column.name, names, by_share if priority == Priority.NUMBER else priority, of_rows)


def _within_groups(j: int, by: int, *, columns: Sequence[ColumnSummary]) -> Statistics:
    """A numeric column's total, or the rows of each level of a nominal one, within each level of another column."""
    if columns[by].level_shares is None:
        raise IsoptError(f"Totals by {columns[by].name!r} need its values as levels: bin it, or make it nominal.")
    groups = _levels(columns[by])
    levels = None if columns[j].level_shares is None else _levels(columns[j])
    parts = ["total"] if levels is None else [f"rows of {level}" for level in levels.values()]

    def of_rows(units: Units) -> Floats:
        amounts = np.nan_to_num(units.values[:, [j]]) if levels is None else _codes(units, j)[:, None] == list(levels)
        is_in_group = _codes(units, by)[:, None] == list(groups)
        return (is_in_group[:, :, None] * amounts[:, None, :]).reshape(len(amounts), -1)

    names = [f"{part} where {columns[by].name} is {group}" for group in groups.values() for part in parts]
    return Statistics(columns[j].name, names, Priority.NAMED, of_rows, is_total=True)


def _quantiles(j: int, column: ColumnSummary, shares: Any, sample: Units) -> Statistics:
    """The share of rows up to each quantile, and for a column with missing values their share."""
    shares = np.atleast_1d(shares)
    if shares.dtype.kind != "f" or not ((shares > 0) & (shares < 1)).all():
        raise IsoptError(f"The quantiles of {column.name!r} must lie between 0 and 1, as 0.5 and 0.99 do.")
    is_known = ~np.isnan(sample.values[:, j])
    if column.level_shares is not None or not is_known.any():
        raise IsoptError(f"Column {column.name!r} holds no numbers, so it has no quantiles: leave it out.")
    limits = np.quantile(sample.values[is_known, j], shares, weights=sample.weights[is_known], method="inverted_cdf")
    names = [f"share up to {limit:.6g} (quantile {share:g})" for limit, share in zip(limits, shares, strict=True)]
    if column.has_missing:
        limits, names = np.append(limits, np.inf), [*names, "share known"]
    return Statistics(column.name, names, Priority.NAMED, lambda units: units.values[:, [j]] <= limits)


def _position(name: Any, population: Population) -> int:
    """A table without names of its own has the columns x0, x1 and so on, which may be given as 0, 1."""
    names = population.schema.names
    if str(name) in population.carried:
        raise IsoptError(f"Column {name!r} holds dates, identifiers or free text, which have no total: leave it out.")
    for spelling in (str(name), f"x{name}"):
        if spelling in names:
            return names.index(spelling)
    raise unknown_choice("column", name, names)


def _levels(column: ColumnSummary) -> dict[int, Hashable]:
    """A nominal column's levels by their codes, with missing as a level."""
    assert column.level_shares is not None
    return dict(enumerate(column.level_shares.index)) | ({-1: "missing"} if column.has_missing else {})


def _codes(units: Units, j: int) -> Floats:
    return np.nan_to_num(units.values[:, j], nan=-1)


def _of_rows(statistics: Sequence[Statistics], units: Units) -> Floats:
    lines = np.vstack([some.of_rows(units).T for some in statistics], dtype=float)
    return lines.T


def _moments(statistics: Sequence[Statistics], pivots: Floats, chunk: Units) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return chunk.moments(_of_rows(statistics, chunk) - pivots)


def _standardised(
    statistics: Sequence[Statistics], order: Any, centres: Floats, scales: Floats, units: Units
) -> Floats:
    lines = [chunk.sums((_of_rows(statistics, chunk)[:, order] - centres) * scales) for chunk in units.chunks()]
    return np.vstack([np.empty((0, len(order))), *lines])
