"""What writing a whole table and writing one batch at a time have in common."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

import pandas as pd

from isopt.core import IsoptError
from isopt.storage import check_writable
from isopt.tables._typing import Column


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    check_writable(path)
    if path.exists() and any(read.exists() and path.samefile(read) for read in inputs):
        raise IsoptError(f"Writing {path} would overwrite the input: choose another path.")


def spelt_column(column: Column) -> pd.Series:
    return pd.Series(column.grid.cells[:, column.position].astype(object), dtype=object)


def with_free_names(added: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """New columns under names that the file does not have: a second `prediction` is `prediction_2`."""
    taken = set(names)
    free = []
    for name in map(str, added):
        numbered = (f"{name}_{number}" for number in count(2))
        free.append(next(other for other in numbered if other not in taken) if name in taken else name)
        taken.add(free[-1])
    return added.set_axis(free, axis=1)
