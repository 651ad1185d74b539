"""Checks of numeric parameters."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from isopt.core._errors import IsoptError


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def check_whole(name: str, value: Any, least: int) -> None:
    """None passes, since it stands for a default."""
    if value is not None and not (is_whole(value) and value >= least):
        raise IsoptError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_positive(name: str, value: Any, most: float = math.inf) -> None:
    if value is not None and (isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) <= most)):
        bound = "" if most == math.inf else f" and at most {most:g}"
        raise IsoptError(f"{name} must be a number above 0{bound}, not {value!r}.")


def check_not_negative(name: str, value: Any) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if value is not None and not (is_number and 0 <= float(value) < math.inf):
        raise IsoptError(f"{name} must be a number of at least 0, not {value!r}.")


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and not (is_whole(n_jobs) and n_jobs):
        raise IsoptError(f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}.")


def row_count(size: Any, n_rows: int, name: str = "max_size") -> int:
    """An integer is a count, and a float a fraction of `n_rows`, rounded down. None is all of them."""
    if size is None:
        return n_rows
    if is_whole(size) and size >= 1:
        return min(int(size), n_rows)
    if isinstance(size, bool) or is_whole(size) or not (isinstance(size, Real) and 0 < float(size) <= 1):
        raise IsoptError(f"{name} must be a whole number of rows from 1, or a fraction in (0, 1], not {size!r}.")
    if (count := math.floor(float(size) * n_rows + 1e-9)) == 0:
        raise IsoptError(f"{name}={size} of {n_rows:,} rows is less than one row: raise it.")
    return count


def as_seed(random_state: Any) -> int:
    """A whole number that repeats the run."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    if not (is_whole(random_state) and 0 <= random_state < 2**32):
        raise IsoptError(f"random_state must be a whole number from 0 to 2**32 - 1, not {random_state!r}.")
    return int(random_state)
