"""The sweep's own steps: the columns that each budget starts from, and ranks that favour the best of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import stats

from isopt.core import Floats, Ints
from isopt.data import Columns
from isopt.subsets import Search

_TRUST_POWERS = (0, 2, 8)  # from no regard for the teacher's opinion of a row to a strong one
_MEMORY = 0.5  # of the ranks, from one round to the next


def seed_columns(trusted: Floats, core: Ints, sizes: Ints, rng: np.random.Generator) -> Columns:
    """Random columns that lean towards trusted rows. Every other one holds as much of `core` as fits."""
    columns = []
    for number, size in enumerate(sizes):
        keys = _TRUST_POWERS[number % len(_TRUST_POWERS)] * np.log(trusted) + rng.gumbel(size=len(trusted))
        keys[core] += 1e3 * (number % 2)
        columns.append(np.argpartition(keys, -size)[-size:])
    return Columns.of(columns, len(trusted))


@dataclass(frozen=True)
class GivenColumns:
    columns: Columns

    def build(self, search: Search) -> Columns:
        return self.columns


class GainRanking:
    """The best column's rows first, then each row by how its presence went with the scores of recent pools."""

    def __init__(self) -> None:
        self._gain: Floats | float = 0.0

    def rank(self, search: Search) -> Floats:
        order = stats.rankdata(search.checked_scores)
        gain = search.checked.matrix().T @ (order - (len(order) + 1) / 2)
        self._gain = _MEMORY * self._gain + gain / max(np.abs(gain).max(), 1e-9)
        ranks = np.array(self._gain)
        if (best := search.best()) is not None:
            ranks[best.rows] += 1
        return ranks
