"""`update`, and its account of what changed."""

from __future__ import annotations

import textwrap
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from isopt.classifiers import UnseenLevelWarning, calibrate, inner_model
from isopt.core import Array, Data, Ints, IsoptError, as_seed, check_not_negative, is_whole
from isopt.data import Schema, TrainingSet, as_frame, folds, match_levels, one_per_row, warn_of_reordering
from isopt.deploy import Model, ModelParts, aligned, model_from, model_of
from isopt.scoring import Objective, Predictions, Wording, is_named
from isopt.selection import Settings, make_objective
from isopt.updating._edits import RowMatcher, identifiers_of
from isopt.updating._search import UpdateTask, updated_rows
from isopt.validation import Comparison, compare, with_copies_grouped

_IDS_NAMED = 12
_ENOUGH_HELD_OUT = 5_000  # Once this many rows are judged, the other folds are skipped.
_FEWEST_HELD_OUT = 10


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """What an update changed. It is the new model's `changes_`, and is not saved with it.

    Attributes
    ----------
    left : Series
        Why each old kept row left, by its old identifier: "vetoed", "gone" from the table, or "replaced" by the search.
    came : Series
        Why each new kept row came, by today's identifier: "insisted", or "chosen" by the search.
    decisions : DataFrame
        The prediction `before` and `after`, for each of today's rows where the two differ.
    held_out : Comparison or None
        The score `before` and `after` on rows that the update did not see, with `low` and `high` for its `change`.
    follows_change : bool
        Whether the data had changed enough for the charges on changing the model to be set aside.
    by_values : bool
        Whether the old rows were found by their values, since their identifiers were only positions.
    sample_indices : array
        The sorted positions of the new kept rows in today's table.
    """

    left: pd.Series
    came: pd.Series
    decisions: pd.DataFrame
    held_out: Comparison | None
    follows_change: bool
    by_values: bool
    sample_indices: Ints
    n_rows: int
    wording: Wording
    is_numeric: bool

    def summary(self) -> str:
        """The changes in a few sentences."""
        n_stayed = len(self.sample_indices) - len(self.came)
        matched = ", found by their values" * self.by_values
        lines = [
            f"The new model keeps {n_stayed:,} of the {n_stayed + len(self.left):,} old rows{matched}, and adds "
            f"{len(self.came):,}, which makes {len(self.sample_indices):,}."
        ]
        for verb, reasons in (("Left", self.left), ("Came", self.came)):
            lines += [f"{verb}, {why}: {_some(ids.index)}" for why, ids in reasons.groupby(reasons, sort=False)]
        if self.follows_change:
            lines.append("Today's table calls for a clearly different model, so the update follows it.")
        lines += [self._decisions_line(), self._score_line()]
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ", break_on_hyphens=False) for line in lines)

    def __repr__(self) -> str:
        return f"<Changes: {len(self.left):,} rows left, and {len(self.came):,} came>"

    def _decisions_line(self) -> str:
        changed = self.decisions
        if changed.empty:
            return f"No prediction changed on today's {self.n_rows:,} rows."
        if self.is_numeric:
            moves = (changed["after"] - changed["before"]).abs()
            return (
                f"On today's {self.n_rows:,} rows the predictions moved by {moves.sum() / self.n_rows:.4g} on average, "
                f"and by {moves.max():.4g} at most, in row {moves.idxmax()}."
            )
        kinds = [f"{count:,} from {before} to {after}" for (before, after), count in changed.value_counts().items()]
        return (
            f"{len(changed):,} of today's {self.n_rows:,} decisions changed ({len(changed) / self.n_rows:.1%}): "
            f"{_some(kinds)}. They are those of the rows {_some(changed.index)}."
        )

    def _score_line(self) -> str:
        if (found := self.held_out) is None:
            return "No held-out score was measured."
        words = self.wording
        return (
            f"Held-out {words.words}: {words.score(found.before)} before and {words.score(found.after)} after, a "
            f"change of {words.change(found.change, found.low, found.high)}. The old model may have been chosen with "
            "these rows, which flatters both scores."
        )


def update(
    model: Any,
    X: Data,
    y: Data,
    *,
    drop: Any = (),
    keep: Any = (),
    stability: float = 1.0,
    sample_weight: Data = None,
    groups: Data = None,
    n_folds: int = 3,
    random_state: Any = None,
) -> Model:
    """Make a new model from an old one and today's table, changing as few rows and decisions as the data allow.

    Parameters
    ----------
    model : Model or selector
        A loaded model, a fitted selector or a front's point. It stays as it is.
    X, y : table and array-like
        Today's whole table: the old rows that still hold, and the new ones. The index of X identifies the rows. Where
        it holds only positions, the old rows are found by their values.
    drop, keep : list of identifiers
        Rows to veto and rows to insist on, as in `kept_rows_.index`, or else in the index of X. The new model remembers
        them, so they hold in later updates until the row is named the other way.
    stability : float
        How much a change must gain to be made. 2 asks twice as much as the default, and 0 takes any gain.
    sample_weight, groups : array-like, optional
        As in a selector's `fit`.
    n_folds : int
        The update is repeated on this many folds to measure the held-out score. 0 skips that, and is quicker.
    random_state : int, optional
        The same seed gives the same result.

    Returns
    -------
    Model
        The new model. Its `changes_` tells which rows left and came, which decisions changed, and the held-out scores.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import isopt
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> old = isopt.ColumnGenerationSelector("knn", guard=False, random_state=0).fit(X[::2], y[::2]).to_model()
    >>> vetoed = old.kept_rows_.index[0]
    >>> new = isopt.update(old, X, y, drop=[vetoed], keep=[51], n_folds=0, random_state=0)
    >>> vetoed in new.kept_rows_.index, 51 in new.kept_rows_.index
    (False, True)
    """
    old = _parts_to_update(model, sample_weight)
    check_not_negative("stability", stability)
    if not is_whole(n_folds) or n_folds < 0 or n_folds == 1:
        raise IsoptError(f"n_folds must be 0 or a whole number from 2, not {n_folds!r}.")
    warn_of_reordering(X, y=y)
    data = TrainingSet.of(_like_the_model(old, X), _labels(old, y), groups, None, sample_weight, old.calibrated is None)
    ids = identifiers_of(data.X)
    matcher = RowMatcher(old, data, ids)
    edits = matcher.edits(drop, keep)
    task = UpdateTask(old, data, matcher.kept, edits.banned, edits.required)
    updater = _Updater(old, 1.0 if stability is None else stability, as_seed(random_state))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
        objective, rows, follows_change = updater.run(task)
        facts: dict[str, Any] = {"metric": objective.metric.name, "target": old.target, "reading": old.reading}
        new = model_of(objective.learner.fit(rows), data, rows, **facts)
        new = model_from(replace(new.parts, decides_by_calibrated=old.decides_by_calibrated))
        new = edits.remembered_in(new, rows)
        decisions = pd.DataFrame({"before": old.decider.predict(data.X), "after": new.predict(data.X)}, ids)
        held_out = updater.held_out(task, objective, n_folds)

    assert old.kept is not None
    why_left = np.select([task.old_rows < 0, edits.banned[task.old_rows]], ["gone", "vetoed"], "replaced")
    came = np.setdiff1d(rows, task.old_rows)
    new.changes_ = Changes(
        left=pd.Series(why_left, old.kept.ids)[~np.isin(task.old_rows, rows)],
        came=pd.Series(np.where(edits.required[came], "insisted", "chosen"), ids[came]),
        decisions=decisions[decisions["before"] != decisions["after"]],
        held_out=held_out,
        follows_change=follows_change,
        by_values=matcher.by_values,
        sample_indices=rows,
        n_rows=len(data),
        wording=objective.metric.wording,
        is_numeric=data.is_numeric,
    )
    return new


class _Updater:
    """Runs the same update on the whole table and on its folds."""

    def __init__(self, old: ModelParts, stability: float, seed: int) -> None:
        self._old = old
        self._stability = stability
        self._seed = seed
        metric = old.metric or "accuracy"
        if not is_named(metric):
            warnings.warn(
                f"A model does not hold its own metric {metric!r}, so it is updated by the default one.", stacklevel=3
            )
            metric = "accuracy"
        self._settings = Settings.of(
            {"classifier": old.learner, "preset": "guided", "metric": metric, "random_state": seed}
        )

    def run(self, task: UpdateTask) -> tuple[Objective, Ints, bool]:
        """Today's objective, the new rows, and whether they follow a real change."""
        estimator = clone(self._old.estimator)
        inner_model(estimator).set_params(schema=Schema(self._old.schema.names, task.data.schema.levels))
        objective = make_objective(task.data, replace(self._settings, classifier=estimator))
        return objective, *updated_rows(task, objective, self._stability, np.random.default_rng(self._seed))

    def held_out(self, task: UpdateTask, objective: Objective, n_folds: int) -> Comparison | None:
        """Hide a fold of the rows, update without it, and score both models on it. No old or insisted row is hidden."""
        data = with_copies_grouped(task.data)
        units = np.arange(len(data)) if data.groups is None else data.groups
        can_hide = ~np.isin(units, units[np.union1d(task.edited_rows, task.old_rows[task.old_rows >= 0])])
        candidates = np.intersect1d(np.flatnonzero(can_hide), data.present_rows)
        if not n_folds or len(candidates) < _FEWEST_HELD_OUT:
            return None
        rng = np.random.default_rng(self._seed)
        before, after = [], []
        for _, fold in folds(data.labels[candidates], units[candidates], n_folds, rng):
            hidden = data.take(candidates[fold])
            rest = task.within(np.setdiff1d(np.arange(len(data)), candidates[fold]))
            if not np.ptp(rest.data.labels[rest.data.present_rows]):
                return None
            own_objective, rows, _ = self.run(rest)
            fitted = own_objective.learner.fit(rows)
            if self._old.decides_by_calibrated:
                fitted = calibrate(fitted, rest.data, rows)
            before.append(Predictions.of(self._old.decider, hidden, objective.metric))
            after.append(Predictions.of(fitted, hidden, objective.metric))
            if sum(map(len, after)) >= _ENOUGH_HELD_OUT:
                break
        return compare(objective.metric, Predictions.join(before), Predictions.join(after), rng)


def _parts_to_update(model: Any, sample_weight: Data) -> ModelParts:
    model = model.to_model() if hasattr(model, "to_model") else model
    if not isinstance(model, Model):
        raise IsoptError(
            f"update takes a loaded model or a fitted selector, not {type(model).__name__}: use load_model."
        )
    if model.sample_weight_ is not None and sample_weight is None:
        raise IsoptError(
            "This model's rows have weights: give today's as sample_weight, or run again the selector that chose them."
        )
    return model.parts


def _like_the_model(old: ModelParts, X: Data) -> pd.DataFrame:
    """Today's attributes with the model's names and kinds, and its own levels wherever it knows them."""
    frame = as_frame(aligned(old, X))
    values = old.schema.encode(frame)
    columns = {
        j: values[:, j]
        if levels is None
        else pd.Categorical(_as_known(frame.iloc[:, j].to_numpy(dtype=object), levels))
        for j, levels in enumerate(old.schema.levels)
    }
    return pd.DataFrame(columns).set_axis(old.names or range(len(columns)), axis=1).set_axis(identifiers_of(X))


def _labels(old: ModelParts, y: Data) -> Data:
    if old.calibrated is None or y is None:
        return y
    return _as_known(one_per_row(y, "The target"), old.classes.tolist())


def _as_known(cells: Array, known: Any) -> Array:
    """Each cell as the level or class that it matches. One that matches none is new, and stays as it is."""
    codes, found = pd.factorize(cells)
    matches = zip(found.tolist(), match_levels(found.tolist(), known), strict=True)
    return np.fromiter([*(cell if at < 0 else known[at] for cell, at in matches), None], dtype=object)[codes]


def _some(names: Any) -> str:
    more = f" and {len(names) - _IDS_NAMED:,} more" * (len(names) > _IDS_NAMED)
    return ", ".join(map(str, names[:_IDS_NAMED])) + more
