"""The columns of a decomposition. Each is a solution of one block, and is known by its number in a pool."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from isopt.colgen.decomposition._structure import MASTER, Structure
from isopt.core import Array, Bools, Floats, Ints, compiled
from isopt.solvers import MatrixForm


@dataclass(frozen=True, eq=False)
class Numbers:
    """A `Batch` of columns."""

    numbers: Ints

    def __len__(self) -> int:
        return len(self.numbers)

    def keys(self) -> Array:
        return self.numbers

    def take(self, which: Ints) -> Numbers:
        return Numbers(self.numbers[which])

    @classmethod
    def join(cls, *batches: Numbers) -> Numbers:
        return cls(np.concatenate([batch.numbers for batch in batches]))


NO_COLUMNS = Numbers(np.empty(0, np.int64))


class ColumnPool:
    """Every column so far, as the lines of a sparse matrix over the structure's variables.

    Attributes
    ----------
    groups, costs
        By number, each column's group and its cost. The arrays are longer than the pool, to leave room.
    """

    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        self._numbers: dict[tuple[int, bytes, bytes], int] = {}
        self.groups: Ints = np.zeros(64, np.int64)
        self.costs: Floats = np.zeros(64)
        self._starts: Ints = np.zeros(65, np.int64)
        self._variables: Ints = np.zeros(64, np.int64)
        self._values: Floats = np.zeros(64)
        none = NO_COLUMNS.numbers  # The loops are compiled now, so that a search's time limit does not pay for it.
        self.totals(none, self.points(none).data)
        self.within(none, structure.linking)

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, groups: Ints, x: Floats) -> Numbers:
        """Add these groups' parts of x, and give those that are new."""
        first = len(self)
        for group in groups.tolist():
            span = self._structure.groups[group].span
            variables = np.flatnonzero(x[span]) + span.start
            key = (group, variables.tobytes(), x[variables].tobytes())
            if key not in self._numbers:
                self._append(group, variables, x[variables])
                self._numbers[key] = len(self)
        return Numbers(np.arange(first, len(self)))

    def points(self, numbers: Ints) -> sparse.csr_array:
        """A line for each column, with its value of each variable."""
        entries = _gathered(numbers, self._starts, self._variables, self._values)
        return sparse.csr_array(entries, shape=(len(numbers), len(self._structure.variables)))

    def totals(self, numbers: Ints, prices: Floats) -> Floats:
        """Each column's values times these prices of the variables."""
        return _totals(numbers, self._starts, self._variables, self._values, prices)

    def within(self, numbers: Ints, form: MatrixForm) -> Bools:
        """Which columns meet the form's bounds. They were checked for the continuous ones, which never change."""
        lower = np.where(form.is_integer, form.lower, -np.inf)
        upper = np.where(form.is_integer, form.upper, np.inf)
        group_of = self._structure.group_of
        must_be_there = ((lower > 0) | (upper < 0)) & (group_of != MASTER)
        needed = np.bincount(group_of[must_be_there], minlength=len(self._structure.groups))[self.groups[numbers]]
        return _within(numbers, self._starts, self._variables, self._values, lower, upper, needed)

    def _append(self, group: int, variables: Ints, values: Floats) -> None:
        number = len(self)
        start = self._starts[number]
        end = start + len(variables)
        if number + 2 > len(self.groups):
            self.groups, self.costs = np.resize(self.groups, 2 * number + 4), np.resize(self.costs, 2 * number + 4)
            self._starts = np.resize(self._starts, 2 * number + 4)
        if end > len(self._values):
            self._variables, self._values = np.resize(self._variables, 2 * end), np.resize(self._values, 2 * end)
        self.groups[number] = group
        self.costs[number] = self._structure.linking.costs[variables] @ values
        self._variables[start:end] = variables
        self._values[start:end] = values
        self._starts[number + 1] = end


@compiled
def _gathered(numbers: Ints, starts: Ints, variables: Ints, values: Floats) -> tuple[Floats, Ints, Ints]:
    ends = np.zeros(len(numbers) + 1, np.int64)
    for i, number in enumerate(numbers):
        ends[i + 1] = ends[i] + starts[number + 1] - starts[number]
    taken_variables = np.empty(ends[-1], np.int64)
    taken_values = np.empty(ends[-1])
    for i, number in enumerate(numbers):
        for offset in range(ends[i + 1] - ends[i]):
            taken_variables[ends[i] + offset] = variables[starts[number] + offset]
            taken_values[ends[i] + offset] = values[starts[number] + offset]
    return taken_values, taken_variables, ends


@compiled
def _totals(numbers: Ints, starts: Ints, variables: Ints, values: Floats, prices: Floats) -> Floats:
    totals = np.empty(len(numbers))
    for i, number in enumerate(numbers):
        total = 0.0
        for entry in range(starts[number], starts[number + 1]):
            total += values[entry] * prices[variables[entry]]
        totals[i] = total
    return totals


@compiled
def _within(
    numbers: Ints, starts: Ints, variables: Ints, values: Floats, lower: Floats, upper: Floats, needed: Ints
) -> Bools:
    """A column stores no zeros, so it must also hold the `needed` number of variables that may not be 0."""
    is_within = np.zeros(len(numbers), np.bool_)
    for i, number in enumerate(numbers):
        found = 0
        for entry in range(starts[number], starts[number + 1]):
            j = variables[entry]
            if not lower[j] <= values[entry] <= upper[j]:
                found = -1
                break
            found += lower[j] > 0 or upper[j] < 0
        is_within[i] = found == needed[i]
    return is_within
