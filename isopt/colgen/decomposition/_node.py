"""What is left of the problem below some branches, or after a dive has settled some blocks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isopt.colgen.decomposition._structure import Structure
from isopt.core import Bools, Floats, Ints, compiled
from isopt.solvers import MatrixForm


class Branch(NamedTuple):
    """A variable must lie in this range. Among identical blocks, its total must."""

    variable: int
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Node:
    """The linking program with its present bounds and limits, and how many blocks of each group are still open."""

    form: MatrixForm
    counts: Ints
    settled: tuple[int, ...] = ()  # the column that a dive gave to each of the other blocks
    settled_cost: float = 0.0

    @classmethod
    def below(cls, structure: Structure, branches: tuple[Branch, ...]) -> Node:
        form = structure.linking
        lower, upper = form.lower.copy(), form.upper.copy()
        row_lower, row_upper = form.row_lower.copy(), form.row_upper.copy()
        for variable, least, most in branches:
            if (row := structure.total_row[variable]) >= 0:
                row_lower[row], row_upper[row] = max(row_lower[row], least), min(row_upper[row], most)
            else:
                lower[variable], upper[variable] = max(lower[variable], least), min(upper[variable], most)
        form = replace(form, lower=lower, upper=upper, row_lower=row_lower, row_upper=row_upper)
        return cls(tightened(form, structure.copies(structure.counts)), structure.counts)

    @property
    def is_empty(self) -> bool:
        """Whether some bounds contradict each other."""
        return bool((self.form.lower > self.form.upper).any() or (self.form.row_lower > self.form.row_upper).any())


def tightened(form: MatrixForm, copies: Ints | None = None) -> MatrixForm:
    """The program with the bounds that its rows imply for integer variables. Each variable stands for its `copies`."""
    copies = np.ones(len(form.costs), int) if copies is None else copies
    lower, upper = form.lower.copy(), form.upper.copy()
    matrix = form.matrix
    entries = (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64))
    for _ in range(3):
        for sign, limits in ((1, form.row_upper), (-1, form.row_lower)):
            _tighten(*entries, sign * matrix.data, sign * limits, copies, form.is_integer, lower, upper)
    return replace(form, lower=lower, upper=upper)


@compiled
def _tighten(
    starts: Ints,
    columns: Ints,
    values: Floats,
    limits: Floats,
    copies: Ints,
    is_integer: Bools,
    lower: Floats,
    upper: Floats,
) -> None:
    """Each row is at most its limit. So no variable can move further from its best end than the row's slack allows."""
    for row in range(len(limits)):
        slack = limits[row] + 1e-9 * abs(limits[row])
        for entry in range(starts[row], starts[row + 1]):
            j = columns[entry]
            if copies[j]:
                least = copies[j] * values[entry] * (lower[j] if values[entry] > 0 else upper[j])
                slack -= least - 1e-9 * abs(least)
        if not np.isfinite(slack):
            continue
        for entry in range(starts[row], starts[row + 1]):
            j = columns[entry]
            if is_integer[j] and copies[j]:
                steps = np.floor(slack / abs(values[entry]) + 1e-6)
                if values[entry] > 0:
                    upper[j] = min(upper[j], lower[j] + steps)
                else:
                    lower[j] = max(lower[j], upper[j] - steps)
