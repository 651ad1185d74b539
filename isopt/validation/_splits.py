"""Ways to split a table into training and held-out rows. isopt's own splits never separate a group.

Copies of a row make a held-out score too good when one is tested and another is trained on, so they are found here too.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import PredefinedSplit, train_test_split

from isopt.core import Array, Data, Ints, IsoptError, check_whole, is_whole
from isopt.data import TrainingSet, as_frame, folds, to_pandas

Split = tuple[Ints, Ints]  # the training positions, and the held-out positions

_KINDS = "cv must be a number of folds, a scikit-learn splitter, or a list of (training, test) row positions"
_NOTABLE_SHARE = 0.05  # of the rows; fewer copies than this hardly move a score
_MOST_DISAGREEING = 0.25  # the share of the sets of equal rows that may differ in their targets, if they are copies


class TimeSplit:
    """Holds out the later half of the rows in consecutive periods, each with all earlier rows to train on.

    Unlike scikit-learn's `TimeSeriesSplit`, it takes rows in any order, and never separates rows of one time.
    With groups, a period leaves out the rows whose group it trains on.

    Parameters
    ----------
    times
        A date, a number or an ordered category for each row. Text must start with the year, as "2024-03-01" does.
    n_splits
        The number of periods. There are fewer where many rows share a time.

    Examples
    --------
    >>> from isopt.study import TimeSplit
    >>> years = [2024, 2021, 2023, 2022]
    >>> [(training.tolist(), test.tolist()) for training, test in TimeSplit(years, n_splits=2).split(years)]
    [([1, 3], [2]), ([1, 2, 3], [0])]
    """

    def __init__(self, times: Data, n_splits: int = 3) -> None:
        check_whole("n_splits", n_splits, 1)
        self.times = times
        self.n_splits = n_splits

    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[Split]:
        """The training and held-out positions of each period, earliest first."""
        ranks = _ranks(self.times)
        if len(ranks) != np.shape(X)[0]:
            raise IsoptError(f"There are {len(ranks):,} times for {np.shape(X)[0]:,} rows: give one per row.")
        starts = self._starts(ranks)
        for start, end in zip(starts, [*starts[1:], np.inf], strict=False):
            earlier = ranks < start
            period = ~earlier & (ranks < end)
            if groups is not None:
                period &= ~np.isin(groups, np.asarray(groups)[earlier])
            if period.any():
                yield np.flatnonzero(earlier), np.flatnonzero(period)

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        """How many splits `split` gives."""
        return sum(1 for _ in self.split(self.times, groups=groups))

    def __repr__(self) -> str:
        return f"TimeSplit(<{len(self.times):,} times>, n_splits={self.n_splits})"

    def _starts(self, ranks: Ints) -> list[int]:
        """The first time of each period. The earliest time of all is always left to train on."""
        shares = np.linspace(0.5, 1, self.n_splits, endpoint=False)
        starts = np.quantile(ranks, shares, method="higher")
        return np.unique(np.maximum(starts, 1)).tolist()


def reusable(cv: Any) -> Any:
    """Turn a generator of splits into a list, so that `cv` can be read more than once."""
    if cv is None or is_whole(cv) or _is_splitter(cv):
        return cv
    if isinstance(cv, str) or not isinstance(cv, Iterable):
        raise IsoptError(f"{_KINDS}, not {cv!r}.")
    return list(cv)


def splits_of(cv: Any, data: TrainingSet, seed: int) -> list[Split]:
    """The splits that `cv` describes, checked to have rows on either side. A splitter with no seed gets this one."""
    if is_whole(cv):
        check_whole("cv", cv, 2)
        return folds(data.labels, data.groups, cv, np.random.default_rng(seed))
    pairs = _drawn(cv, data, seed) if _is_splitter(cv) else cv
    try:
        splits = [(_positions(training, len(data)), _positions(test, len(data))) for training, test in pairs]
    except (TypeError, ValueError, IndexError):
        raise IsoptError(f"{_KINDS} from 0 to {len(data) - 1:,}.") from None
    if not splits or not all(len(training) and len(test) for training, test in splits):
        raise IsoptError("cv gives no split with rows both to train and to test on: give more rows, or other splits.")
    if any(np.isin(test, training).any() for training, test in splits):
        raise IsoptError("A split of cv tests on rows that it trains on: keep the two parts apart.")
    return splits


def holdout_splits(data: TrainingSet, seeds: list[int], test_size: float) -> list[Split]:
    """scikit-learn's unstratified `train_test_split` of the rows, or of whole groups, for each seed."""
    count, unit = _units(data)
    if np.ceil(test_size * count) >= count:
        raise IsoptError(f"Holding out {test_size:.0%} of {count:,} {unit} leaves none to train on: give more {unit}.")
    splits = [train_test_split(np.arange(count), test_size=test_size, random_state=seed) for seed in seeds]
    if data.groups is not None:
        splits = [[np.flatnonzero(np.isin(data.groups, part)) for part in split] for split in splits]
    return _learnable(data, [(training, test) for training, test in splits])


def fold_splits(data: TrainingSet, n_folds: int, seed: int) -> list[Split]:
    """Stratified k-fold splits."""
    count, unit = _units(data)
    if n_folds > count:
        raise IsoptError(f"{n_folds:,} folds need as many {unit}, and there are {count:,}: use fewer folds.")
    return _learnable(data, folds(data.labels, data.groups, n_folds, np.random.default_rng(seed)))


def given_splits(data: TrainingSet, cv: Any, seed: int) -> list[Split]:
    """The splits of the user's `cv`, each of which must leave something to learn."""
    return fold_splits(data, cv, seed) if is_whole(cv) and cv > 1 else _learnable(data, splits_of(cv, data, seed))


def cv_within(cv: Any, rows: Ints, data: TrainingSet) -> Any:
    """Restrict `cv` to these sorted rows of the table, so that it can split them as a table of their own.

    Splits that list positions keep those that are among the rows. The result is None if no such split is left.
    """
    if isinstance(cv, TimeSplit):
        return TimeSplit(_ranks(cv.times)[rows], cv.n_splits)
    if not isinstance(cv, list | PredefinedSplit):
        return cv
    cut = [[np.flatnonzero(np.isin(rows, part)) for part in split] for split in splits_of(cv, data, seed=0)]
    return [(training, test) for training, test in cut if len(training) and len(test)] or None


def with_copies_grouped(data: TrainingSet) -> TrainingSet:
    """The table with each row and its copies as one group, if it has many copies and no groups of its own."""
    groups = _copy_groups(data) if data.groups is None else None
    return data if groups is None else replace(data, groups=groups)


def warn_of_separated_copies(data: TrainingSet, splits: Sequence[Split]) -> None:
    """Warn if the table has many copies, and these splits test on copies of their training rows."""
    groups = _copy_groups(data)
    if groups is None:
        return
    share = np.concatenate([np.isin(groups[test], groups[training]) for training, test in splits]).mean()
    if share >= _NOTABLE_SHARE:
        warnings.warn(
            f"{share:.0%} of the held-out rows are copies of training rows, so the held-out scores may be too good: "
            "drop the duplicates, or give the copies of a row one label in groups.",
            stacklevel=3,
        )


def _copy_groups(data: TrainingSet) -> Ints | None:
    """A number that rows with equal attributes share, or None unless many of them look like copies.

    Where the attributes take few values, different cases are often equal, and new cases will be equal to them too.
    Such rows are no copies. They show themselves by differing in their targets, or by repeating just as often when each
    column is shuffled on its own.
    """
    present = data.present_rows
    groups = pd.factorize(_fingerprints(data.X))[0]
    notable = _NOTABLE_SHARE * len(present)
    n_distinct = len(np.unique(groups[present]))
    if len(present) - n_distinct < notable:
        return None
    targets = pd.Series(data.labels[present]).groupby(groups[present])
    if (targets.nunique()[targets.size() > 1] > 1).mean() > _MOST_DISAGREEING:
        return None
    if sparse.issparse(data.X) or data.X.shape[1] == 1:  # a lone column can only be shuffled against the target
        columns = [groups, data.labels]
    else:
        columns = [_hashed(column) for _, column in as_frame(data.X).items()]
    rng = np.random.default_rng(0)
    shuffled = pd.DataFrame({at: rng.permutation(column[present]) for at, column in enumerate(columns)})
    return groups if len(np.unique(_hashed(shuffled))) - n_distinct >= notable else None


def _fingerprints(X: Data) -> Array:
    """A number for each row, which is the same for equal rows alone."""
    return X @ np.random.default_rng(0).random(X.shape[1]) if sparse.issparse(X) else _hashed(as_frame(X))


def _hashed(cells: pd.DataFrame | pd.Series) -> Array:
    try:
        return pd.util.hash_pandas_object(cells, index=False).to_numpy()
    except TypeError:  # a user's Pipeline may read cells that are lists
        return _hashed(cells.astype(str))


def _ranks(given: Data) -> Ints:
    """Each row's place in time, from 0. Rows of one moment share a place."""
    times = pd.Series(to_pandas(given))
    if times.isna().any():
        raise IsoptError(f"The time of the row at position {times.isna().argmax()} is missing: fill it in.")
    if isinstance(times.dtype, pd.CategoricalDtype):
        times = times.cat.codes if times.cat.ordered else times.astype(times.cat.categories.dtype)
    try:
        if pd.api.types.infer_dtype(times) == "string":  # the alphabet is no order in time
            if not times.str.match(r"\s*[12]\d{3}").all():  # pandas would read "0124", January 2024, as a year
                raise ValueError
            times = pd.to_datetime(times, format="ISO8601", utc=True)
        return np.unique(times.to_numpy(), return_inverse=True)[1]
    except (TypeError, ValueError):
        raise IsoptError(
            "The times cannot be put in order: give only dates, as pandas.to_datetime makes them, only numbers, or "
            "only text that starts with the year, such as '2024-03-01'."
        ) from None


def _is_splitter(cv: Any) -> bool:
    return hasattr(cv, "split") and not isinstance(cv, str | type)


def _drawn(splitter: Any, data: TrainingSet, seed: int) -> list[Any]:
    if getattr(splitter, "random_state", seed) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    try:
        return list(splitter.split(data.X, data.y, data.groups))
    except IsoptError:
        raise
    except ValueError as error:
        cause = " ".join(str(error).split()).rstrip(".")
        name = type(splitter).__name__
        raise IsoptError(
            f"{name} cannot split these {len(data):,} rows ({cause}): correct cv, or its groups."
        ) from error


def _positions(part: Data, n_rows: int) -> Ints:
    """One side of a split as positions, whether it was given as positions or as a mask."""
    if np.ndim(part) != 1:
        raise IndexError
    return np.arange(n_rows)[np.asarray(part)] if len(part) else np.empty(0, int)


def _units(data: TrainingSet) -> tuple[int, str]:
    return (len(data), "rows") if data.groups is None else (int(data.groups.max()) + 1, "groups")


def _learnable(data: TrainingSet, splits: list[Split]) -> list[Split]:
    if any(np.ptp(data.labels[training]) == 0 for training, _ in splits):
        value = "value" if data.is_numeric else "class"
        raise IsoptError(f"A split leaves only one {value} to train on: give each {value} more {_units(data)[1]}.")
    return splits
