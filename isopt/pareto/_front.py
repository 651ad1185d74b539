"""The one kind of front that every method gives."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pymoo.indicators.hv import HV

from isopt.core import Data, Floats, InfeasibleError, IsoptError, row_count
from isopt.data import Columns, TrainingSet
from isopt.pareto._point import Point, attached, fitted_on
from isopt.pareto._stored import FRONT, Origin, point_entry, read_description, read_points
from isopt.pareto._task import random_columns
from isopt.scoring import (
    BASIS_WORDS,
    Learner,
    MetricChoice,
    Objective,
    Reference,
    Wording,
    get_metric,
    is_named,
    score_model,
    wording_of,
)
from isopt.selection import EARLY_ENDINGS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RANDOM_SIZES, _RANDOM_DRAWS = 8, 5
_SHOWN = 12  # points in a summary
_PLAIN = ("method", "classifier", "metric", "score_on", "n_rows", "settings", "stop_reason", "seconds")


def origin_of(front: Front) -> Origin:
    """The learners and the metric behind a front, for `diagnose`."""
    return front._origin  # noqa: SLF001


@dataclass(frozen=True, eq=False, repr=False)
class Front:
    """Selections of rising size. Its own scores are search scores; only `held_out` speaks of unseen rows.

    Attributes
    ----------
    points
        Smallest first. Each outscores all smaller ones, except in an ensemble, which has every vote threshold.
    method, classifier, metric, score_on
        Their names. `score_on` is what the search compared predictions with.
    all_rows_score, random_scores
        The search score of all `n_rows` rows, and a DataFrame of the mean for random subsets of some sizes.
    settings
        Plain values, among them the seed, and kNN's `n_neighbors`.
    stop_reason
        "completed", "converged" (NSGA-II bred nothing new), "time-limit" or "interrupted".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import Front, pareto_front
    >>> front = pareto_front("naive-bayes", *load_iris(return_X_y=True), max_size=12, random_state=0)
    >>> front.at(9).size <= 9
    True
    >>> Front.from_json(front.to_json()).knee().size == front.knee().size
    True
    """

    points: tuple[Point, ...]
    method: str
    classifier: str
    metric: str
    score_on: str
    n_rows: int
    all_rows_score: float
    random_scores: pd.DataFrame
    settings: dict[str, Any]
    stop_reason: str
    seconds: float
    _origin: Origin

    def at(self, max_size: int | float) -> Point:
        """The point with the best search score within a budget: an integer is a count, a float a fraction."""
        budget = row_count(max_size, self.n_rows)
        if self.points[0].size > budget:
            raise InfeasibleError(f"The smallest point has {self.points[0].size:,} rows: raise max_size to that.")
        return max((point for point in self.points if point.size <= budget), key=lambda point: point.score)

    def knee(self) -> Point:
        """The point farthest above the straight line from the smallest point to the best, or else the best."""
        first, best = self.points[0], self.at(self.n_rows)
        slope = (best.score - first.score) / max(best.size - first.size, 1)
        between = [point for point in self.points if first.size < point.size < best.size]
        return max([best, *between], key=lambda point: point.score - slope * point.size)

    def smallest_within(self, tolerance: float = 0.0) -> Point:
        """The smallest point whose search score is at most `tolerance` below that of all rows: 0.01 is one point."""
        if isinstance(tolerance, bool) or not (isinstance(tolerance, int | float | np.number) and tolerance >= 0):
            raise IsoptError(f"tolerance must be a number of at least 0, such as 0.01, not {tolerance!r}.")
        for point in self.points:
            if point.score >= self.all_rows_score - tolerance - 1e-12:
                return point
        best = self._wording.score(self.at(self.n_rows).score)
        full = self._wording.score(self.all_rows_score)
        raise InfeasibleError(f"The best point scores {best} against {full} for all rows: raise the tolerance.")

    def hypervolume(self, worst_score: float = 0.0) -> float:
        """The area that the points dominate, over kept shares up to 1 and search scores from `worst_score`.

        The scores of a loss are negative, so give one below them.
        """
        if self._wording.is_loss and (best := self.at(self.n_rows).score) <= worst_score:
            raise IsoptError(f"The best point scores {best:.4g}, and so spans no area: pass a worst_score below that.")
        objectives = np.array([(point.size / self.n_rows, -point.score) for point in self.points])
        return float(HV(ref_point=np.array([1.0, -worst_score]))(objectives))

    def to_frame(self) -> pd.DataFrame:
        """A line per point: `size`, `share`, `search_score`, and `row_value` or `votes` if the method has one."""
        sizes = np.array([point.size for point in self.points])
        frame = pd.DataFrame({"size": sizes, "share": sizes / self.n_rows})
        frame["search_score"] = [point.score for point in self.points]
        for name in ("row_value", "votes"):
            if getattr(self.points[0], name) is not None:
                frame[name] = [getattr(point, name) for point in self.points]
        return frame

    def held_out(self, X_test: Data, y_test: Data, classifier: Any = None) -> pd.DataFrame:
        """`to_frame` with each point's `held_out_score`, and `all_rows_held_out_score` to compare it with.

        Another `classifier` is fitted on the same rows, without weights. Where it cannot be, the score is NaN.
        """
        learner = attached(self._origin.learner)
        baseline = attached(self._origin.baseline)
        votes = [point.weights for point in self.points if point.weights is not None]
        if classifier is not None:
            learner = baseline = Learner(classifier, learner.data, self.settings["random_state"], learner.costs)
            votes = []
        test = self._test(X_test, y_test)
        all_rows = test.of_all_rows(baseline)
        columns = Columns.of((point.sample_indices for point in self.points), self.n_rows)
        scores = test.of_columns(learner, columns, votes or None)
        return self.to_frame().assign(held_out_score=scores, all_rows_held_out_score=all_rows)

    def summary(self, X_test: Data = None, y_test: Data = None) -> str:
        """A table of points along the front, with their held-out scores if test rows are given."""
        frame = self.held_out(X_test, y_test) if _given(X_test, y_test) else self.to_frame()
        return _summary(self, frame, self._wording)

    def plot(self, X_test: Data = None, y_test: Data = None) -> Figure:
        """The front beside all rows and random subsets. Held-out scores get a panel of their own."""
        from isopt.plots import Panel, draw_front  # Matplotlib is slow to load

        wording = self._wording

        def panel(title: str, scores: pd.Series, all_rows: float, random: pd.DataFrame) -> Panel:
            shown = wording.shown
            return Panel(title, shown(scores), shown(all_rows), random["size"], shown(random["search_score"]))

        frame = self.to_frame()
        title = f"Search score: {wording.words} {BASIS_WORDS[self.score_on]}"
        panels = [panel(title, frame["search_score"], self.all_rows_score, self.random_scores)]
        if _given(X_test, y_test):
            tested = self.held_out(X_test, y_test)
            score = partial(self._test(X_test, y_test).of_columns, attached(self._origin.learner))
            random = random_curve(self.points, self.n_rows, self.settings["random_state"], score)
            all_rows = tested["all_rows_held_out_score"][0]
            panels.append(panel(f"Held-out {wording.words}", tested["held_out_score"], all_rows, random))
        knee = self.points.index(self.knee())
        return draw_front(frame["size"], self.n_rows, panels, self.method, knee, wording.is_share)

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The front as versioned JSON, which is also written to `path`, if given. It holds positions, not rows."""
        content = {name: getattr(self, name) for name in (*_PLAIN, "all_rows_score", "random_scores")}
        content["labels_checksum"] = self._origin.checksum
        content["costs"] = self._origin.costs
        content["is_weighted"] = self._origin.is_weighted
        content["points"] = [point_entry(point) for point in self.points]
        return FRONT.write(content, path)

    @classmethod
    def from_json(
        cls,
        source: str | PathLike[str],
        *,
        X: Data = None,
        y: Data = None,
        classifier: Any = None,
        metric: MetricChoice | None = None,
        sample_weight: Data = None,
    ) -> Front:
        """Load a front from JSON text, or from the path of a file.

        Estimators and held-out scores need the training rows X and y again, with any `sample_weight`, and also the
        `classifier` and the `metric` if those were objects rather than names.
        """
        with FRONT.reading(source) as stored:
            description = read_description(stored)
            if metric is None and is_named(stored.metric):
                metric = stored.metric
            origin = Origin(stored.labels_checksum, metric, stored.costs, stored.is_weighted)
            if _given(X, y):
                origin = origin.with_rows(stored, X, y, sample_weight, classifier)
            return cls(read_points(stored, origin), **description, _origin=origin)

    def __repr__(self) -> str:
        sizes = f"{self.points[0].size:,} to {self.points[-1].size:,} of {self.n_rows:,} rows"
        return f"<Front: {len(self.points)} points by {self.method}, {sizes}>"

    @property
    def _wording(self) -> Wording:
        learner = self._origin.learner
        return wording_of(self.metric, None if learner is None else learner.data.classes)

    def _test(self, X_test: Data, y_test: Data) -> HeldOutRows:
        if self._origin.metric is None:
            raise IsoptError(f"This front was scored by the function {self.metric}: pass it to from_json as metric.")
        return HeldOutRows(X_test, y_test, self._origin.metric, attached(self._origin.learner).data.is_numeric)


class HeldOutRows:
    """Test rows, which may hold classes that the training rows lack."""

    def __init__(self, X: Data, y: Data, metric: MetricChoice, numeric: bool = False) -> None:
        self._test = TrainingSet.of(X, y, numeric=numeric)
        self._metric = metric

    def of_all_rows(self, learner: Learner) -> float:
        """The score of the real estimator, which also checks that the test rows are like the training rows."""
        shared = set(self._test.classes.tolist()) & set(learner.data.classes.tolist())
        if not (shared or self._test.is_numeric):
            raise IsoptError("The held-out labels share no class with the training labels: spell them alike.")
        try:
            return self._of_model(learner.on_all_rows)
        except ValueError as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            raise IsoptError(f"Cannot predict the held-out rows ({cause}): give them the columns of X.") from error

    def of_columns(self, learner: Learner, columns: Columns, votes: list[Floats] | None = None) -> Floats:
        """NaN where the learner cannot be fitted. `votes`, for kNN, weights the rows of each column."""
        classes = learner.data.classes
        if votes is None and np.isin(self._test.classes, classes).all():
            labels = self._test.labels if self._test.is_numeric else np.searchsorted(classes, self._test.y)
            metric = get_metric(self._metric, self._test.is_numeric, learner.costs)
            return Objective(learner, metric, Reference(self._test.X, labels)).score(columns)
        scores = np.full(len(columns), np.nan)
        for j, rows in enumerate(columns):
            try:
                scores[j] = self._of_model(fitted_on(learner, rows, None if votes is None else votes[j]))
            except (ValueError, IndexError, np.linalg.LinAlgError):  # too few rows for the user's estimator
                continue
        return scores

    def _of_model(self, fitted: Any) -> float:
        return score_model(self._metric, fitted, self._test)


def _summary(front: Front, frame: pd.DataFrame, wording: Wording) -> str:
    """A heading and a short table. `frame` is the front's `to_frame` or `held_out`."""
    knee, is_tested = front.points.index(front.knee()), "held_out_score" in frame
    shown = frame.iloc[sorted({knee, *_spread(frame["size"])})]
    scale, unit = (100, "points per row") if wording.is_share else (1, "gain per row")

    def scores(name: str, of_all_rows: float) -> list[str]:
        return [wording.score(score) for score in (*shown[name], of_all_rows)]

    table = {
        "rows": [f"{size:,}" for size in (*shown["size"], front.n_rows)],
        "kept": [f"{share:.1%}" for share in (*shown["share"], 1)],
        "search score": scores("search_score", front.all_rows_score),
    }
    if is_tested:
        table["held out"] = scores("held_out_score", frame["all_rows_held_out_score"][0])
    if "row_value" in frame:
        table[unit] = [*(f"{scale * value:.3g}" for value in shown["row_value"]), ""]
    if "votes" in frame:
        table["votes"] = [*map(str, shown["votes"]), ""]
    cells = [[cell.rjust(max(map(len, [name, *column]))) for cell in (name, *column)] for name, column in table.items()]
    notes = ["", *("knee" if position == knee else "" for position in shown.index), "all rows"]
    lines = ["  ".join(line).rstrip() for line in zip(*cells, notes, strict=True)]
    return "\n".join([textwrap.fill(_heading(front, wording, len(shown), is_tested), 100), "", *lines])


def _spread(sizes: pd.Series) -> list[int]:
    """The positions of a few points, about evenly spaced in the logarithm of size."""
    if len(sizes) <= _SHOWN:
        return list(range(len(sizes)))
    return (np.searchsorted(sizes, np.geomspace(sizes.min(), sizes.max(), _SHOWN) + 0.5) - 1).tolist()


def _heading(front: Front, wording: Wording, n_shown: int, is_tested: bool) -> str:
    count, k = len(front.points), front.settings.get("n_neighbors")
    shown = f" ({n_shown} shown)" * (n_shown < count)
    sentences = [
        f"{count} point{'s' * (count != 1)}{shown} for {textwrap.shorten(front.classifier, 40)}, by {front.method}.",
        f"The search score is {wording.words} {BASIS_WORDS[front.score_on]}.",
    ]
    if front.classifier == "knn":
        sentences.append(f"The points use k = {k}, and all rows k = {front.settings['all_rows_n_neighbors']}.")
    if front.stop_reason in EARLY_ENDINGS:
        sentences.append(f"{EARLY_ENDINGS[front.stop_reason]}, so this is the front found so far.")
    if not is_tested:
        sentences.append("Search scores flatter a selection, so check a point on held-out rows before you use it.")
    return " ".join(sentences)


def random_curve(points: Sequence[Point], n_rows: int, seed: int, score: Callable[[Columns], Floats]) -> pd.DataFrame:
    """The mean score of random subsets, at sizes that span the points. One seed gives the same subsets."""
    sizes = np.unique(np.geomspace(points[0].size, points[-1].size, _RANDOM_SIZES).round().astype(int))
    columns = random_columns(n_rows, sizes.repeat(_RANDOM_DRAWS), np.random.default_rng([seed, n_rows]))
    return pd.DataFrame({"size": columns.sizes, "search_score": score(columns)}).groupby("size", as_index=False).mean()


def _given(X: Data, y: Data) -> bool:
    if (X is None) != (y is None):
        raise IsoptError("Rows and their labels go together: give both, or neither.")
    return X is not None
