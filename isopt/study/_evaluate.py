"""Does selection help on rows that it never saw?"""

from __future__ import annotations

import textwrap
import time
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

from isopt.core import Data, IsoptError, as_seed, check_positive, check_whole
from isopt.data import Schema, TrainingSet, check_costs
from isopt.scoring import (
    Learner,
    Metric,
    MetricChoice,
    Wording,
    classifier_name,
    classifier_of,
    is_numeric,
    metric_for,
    score_model,
)
from isopt.storage import to_json
from isopt.study._trials import (
    Checkpoint,
    Record,
    check_settings,
    check_unweighted_selector,
    failure_on,
    outer_cv,
    run_trials,
    seeded,
    select_on_fold,
)
from isopt.validation import (
    Finding,
    Fold,
    FoldSelection,
    Interval,
    Verdict,
    compare_on_folds,
    fold_splits,
    given_splits,
    holdout_splits,
    paired_interval,
    warn_of_separated_copies,
    widened_if_exact,
)

_SPLITS = 20
_RANDOM_DRAWS = 5
_TITLES = {
    "all_rows": "all rows",
    "selected": "selected rows",
    "random": "as many random rows",
    "svm": "SVM, all rows",
    "random_forest": "random forest, all rows",
    "adaboost": "AdaBoost, all rows",
}
_FINDINGS = {
    Finding.BETTER: "Selection helps on this table.",
    Finding.WORSE: "Selection harms on this table.",
    Finding.NO_CLEAR_CHANGE: "Neither a gain nor a loss is shown.",
}


def evaluate(
    selector: Any,
    X: Data,
    y: Data,
    *,
    n_splits: int | None = None,
    test_size: float = 1 / 3,
    folds: int | None = None,
    cv: Any = None,
    groups: Data = None,
    row_data: pd.DataFrame | None = None,
    sample_weight: Data = None,
    classifier: Any = None,
    metric: MetricChoice | None = None,
    rivals: bool = False,
    checkpoint: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool | int = False,
) -> Evaluation:
    """Select within the training part of each split, and score on its test part. Ctrl-C keeps finished splits.

    Parameters
    ----------
    selector
        Any selector that does not weight its rows anew. Unless it has a seed of its own, it gets each split's.
    n_splits, test_size
        How many unstratified random splits to make (20 by default), and the share of the rows that each holds out.
    folds
        Use this many stratified folds instead.
    cv
        Use this scikit-learn splitter, or list of splits. If none of these four is given, the selector's own is used.
    groups, row_data, sample_weight
        As in the selector's `fit`. The weights count in the test scores too.
    classifier, metric
        What is fitted and measured. By default they are the selector's own, and kNN follows DROP and ENN.
    rivals
        Whether to score an SVM, a random forest and AdaBoost on all training rows too.
    checkpoint
        A file that holds the finished splits, so that the same call resumes.
    n_jobs
        How many splits run at once.
    random_state
        The first split's seed. The others count up from it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import ColumnGenerationSelector, evaluate
    >>> selector = ColumnGenerationSelector("knn", max_size=12, guard=False)
    >>> evaluation = evaluate(selector, *load_iris(return_X_y=True), n_splits=2)
    >>> evaluation.to_frame()["n_test"].tolist()
    [50, 50]
    >>> evaluation.change.low < evaluation.change.high
    True
    """
    check_unweighted_selector(selector)
    check_whole("n_splits", n_splits, 1)
    check_whole("folds", folds, 2)
    check_positive("test_size", test_size, most=1)
    has_holdouts = n_splits is not None or test_size != 1 / 3
    if folds is not None and has_holdouts:
        raise IsoptError("Folds fix the number and size of the splits: leave out n_splits and test_size.")
    cv = outer_cv(selector, cv, has_holdouts or folds is not None, "n_splits, test_size and folds")
    first = as_seed(random_state)
    classifier = classifier_of(selector) if classifier is None else classifier
    metric = getattr(selector, "metric", "accuracy") if metric is None else metric

    data = TrainingSet.of(X, y, groups, row_data, sample_weight, numeric=is_numeric(classifier))
    data.require_two_classes()
    check_settings(seeded(selector, first), data)
    costs = check_costs(getattr(selector, "costs", None), data.classes)
    judge = metric_for(metric, Learner(classifier, data, first, costs))

    if cv is not None:
        splits = given_splits(data, cv, first)
        design = "splits of your own"
    elif folds:
        splits = fold_splits(data, folds, first)
        design = "folds"
    else:
        splits = holdout_splits(data, _seeds(first, n_splits or _SPLITS), test_size)
        design = f"splits that hold out {test_size:.0%}"
    design += " of whole groups" * (groups is not None and cv is None)
    warn_of_separated_copies(data, splits)

    keeps_order = getattr(selector, "cv", None) is not None  # its own splitter may take the rows to be in time order
    trial = partial(_Trial, selector, classifier, judge, costs, rivals, data)
    trials = {
        str(seed): trial(Fold(np.sort(training) if keeps_order else training, test, seed)).run
        for seed, (training, test) in zip(_seeds(first, len(splits)), splits, strict=True)
    }
    own_splits = None if cv is None else splits
    settings = ["evaluate", selector, classifier, metric, test_size, folds, own_splits, rivals, first]
    saved = Checkpoint(checkpoint, data, settings)
    run_trials(trials, saved, "Selecting and testing on each split", n_jobs, verbose)
    if not (records := [saved.records[key] for key in trials if key in saved.records]):
        raise KeyboardInterrupt
    return Evaluation(classifier_name(classifier), judge.name, design, len(data), len(trials), records, judge.wording)


def _seeds(first: int, count: int) -> list[int]:
    return [(first + number) % 2**32 for number in range(count)]


@dataclass(frozen=True)
class _Trial:
    """The work on one split, which may be sent to another process."""

    selector: Any
    classifier: Any
    metric: Metric
    costs: pd.DataFrame | None
    rivals: bool
    data: TrainingSet
    fold: Fold

    def run(self) -> Record:
        fold, metric = self.fold, self.metric
        selector = seeded(self.selector, fold.seed)
        training = self.data.take(fold.training)
        with failure_on(fold, self.data):
            start = time.perf_counter()
            rows = select_on_fold(selector, self.data, fold, training)
            seconds = time.perf_counter() - start
            seed = as_seed(getattr(selector, "random_state", fold.seed))
            learner = Learner(self.classifier, training, seed, self.costs)
            [result] = compare_on_folds(self.data, [fold], lambda _: FoldSelection(learner, rows), metric)
            record = {
                "seed": fold.seed,
                "n_train": len(training),
                "n_test": len(fold.judged),
                "n_kept": len(rows),
                "seconds": seconds,
                "train_all_rows": score_model(metric, result.all_rows_model, training),
                "test_all_rows": result.all_rows.score(metric),
                "train_selected": score_model(metric, result.kept_model, training),
                "test_selected": result.kept.score(metric),
            }
        record["test_random"] = self._random_score(learner, len(rows), result.judged)
        return record | (self._rival_scores(training, result.judged) if self.rivals else {})

    def _random_score(self, learner: Learner, size: int, test: TrainingSet) -> float:
        """The mean test score of a few random subsets of this size."""
        rng = np.random.default_rng(self.fold.seed)
        scores = []
        for _ in range(_RANDOM_DRAWS):
            drawn = np.sort(rng.choice(len(learner.data), size, replace=False))
            with warnings.catch_warnings(action="ignore"), suppress(ValueError, IndexError):  # too few rows of a class
                scores.append(score_model(self.metric, learner.fit(drawn), test))
        return float(pd.Series(scores, dtype=float).mean())

    def _rival_scores(self, training: TrainingSet, test: TrainingSet) -> Record:
        scores = {}
        for name, rival in rival_learners(self.fold.seed, training.is_numeric).items():
            if hasattr(rival, "predict_proba") or self.costs is None:
                with config_context(enable_metadata_routing=False):  # AdaBoost cannot route its weights
                    fitted = Learner(rival, training, self.fold.seed, self.costs).on_all_rows
                    scores[f"test_{name}"] = score_model(self.metric, fitted, test)
        return scores


def rival_learners(seed: int, numeric: bool = False) -> dict[str, Any]:
    """An SVM, a random forest and AdaBoost, with scikit-learn's defaults. Each takes raw X."""
    learners = {
        "svm": TransformedTargetRegressor(SVR(), transformer=StandardScaler()) if numeric else SVC(),
        "random_forest": (RandomForestRegressor if numeric else RandomForestClassifier)(random_state=seed),
        "adaboost": (AdaBoostRegressor if numeric else AdaBoostClassifier)(random_state=seed),
    }
    return {name: make_pipeline(AsNumbers(), learner) for name, learner in learners.items()}


class AsNumbers(TransformerMixin, BaseEstimator):
    """Prepares any table for scikit-learn's learners.

    Numbers are imputed and standardised. Levels become indicators, with one for a missing value.
    """

    def fit(self, X: Data, y: Data = None) -> Self:
        self.schema_ = Schema.of(X)
        nominal = self.schema_.n_levels > 0
        numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        steps = [("numeric", numbers, ~nominal), ("nominal", OneHotEncoder(handle_unknown="ignore"), nominal)]
        with config_context(transform_output="default"):
            self.columns_ = ColumnTransformer(steps, sparse_threshold=0.05).fit(self.schema_.encode(X))
        return self

    def transform(self, X: Data) -> Data:
        with config_context(transform_output="default"):
            return self.columns_.transform(self.schema_.encode(X))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found. Every score is on true labels, and signed so that higher is better."""

    classifier: str
    metric: str
    design: str  # the kind of splits, in words
    n_rows: int
    n_splits: int  # that were asked for
    _records: list[Record]
    _wording: Wording

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C left some splits undone."""
        return len(self._records) < self.n_splits

    @property
    def change(self) -> Interval:
        """The mean test score of the selected rows less that of all rows, with its paired t interval."""
        return self._lead_over("all_rows")

    @property
    def change_over_random(self) -> Interval:
        """The same, against random subsets of the same size."""
        return self._lead_over("random")

    def to_frame(self) -> pd.DataFrame:
        """A line for each split: its seed, its sizes, the selection's seconds, and the scores."""
        return pd.DataFrame(self._records).rename_axis("split")

    def summary(self) -> str:
        """The mean scores, the changes with their intervals, and what they show."""
        frame = self.to_frame()
        means = frame.mean()
        table = [f"{'':24}{'rows':>8}{'train':>10}{'test':>10}"]
        for name in (name for name in _TITLES if f"test_{name}" in frame):
            rows = means["n_kept" if name in ("selected", "random") else "n_train"]
            scores = (means.get(f"{part}_{name}", np.nan) for part in ("train", "test"))
            cells = "".join(f"{'' if np.isnan(score) else self._wording.score(score):>10}" for score in scores)
            table.append(f"{_TITLES[name]:24}{rows:8,.0f}{cells}")
        changes = [
            f"Selected against {title}: {self._wording.change(lead.estimate, lead.low, lead.high)}"
            for title, lead in {"all rows": self.change, "random rows": self.change_over_random}.items()
            if not np.isnan(lead.estimate)
        ]
        classifier = textwrap.shorten(self.classifier, 40)
        heading = f"Mean {self._wording.words} of {classifier} over {len(frame)} {self.design}"
        return "\n".join([heading, "", *table, "", *changes, "", textwrap.fill(self._verdict(frame), 100)])

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The whole evaluation as versioned JSON, which is also written to `path`, if given."""
        content = {name: value for name, value in vars(self).items() if not name.startswith("_")} | {
            "interrupted": self.interrupted,
            "change": asdict(self.change),
            "change_over_random": asdict(self.change_over_random),
            "means": self.to_frame().drop(columns="seed").mean().to_dict(),
            "splits": self._records,
        }
        return to_json("evaluation", content, path)

    def __repr__(self) -> str:
        return f"<Evaluation: {self._wording.change(self.change.estimate, self.change.low, self.change.high)}>"

    def _lead_over(self, other: str) -> Interval:
        frame = self.to_frame()
        differences = (frame["test_selected"] - frame[f"test_{other}"]).dropna().to_numpy()
        if not len(differences):
            return Interval(np.nan, np.nan, np.nan)
        interval = paired_interval(differences)
        if (frame["n_kept"] < frame["n_train"]).any():
            interval = widened_if_exact(
                interval, min(frame["n_test"].sum(), self.n_rows), frame["test_selected"].mean()
            )
        return interval.within_range_of(self._wording)

    def _verdict(self, frame: pd.DataFrame) -> str:
        sentences = [f"The run was interrupted after {len(frame)} of {self.n_splits} splits."] * self.interrupted
        if np.isnan(self.change.estimate):
            return " ".join([*sentences, "The metric has no value on these splits' test rows."])
        if np.isnan(self.change.low):
            return " ".join([*sentences, "One split gives no interval."])
        sentences.append(_FINDINGS[Verdict(metric=self.metric, change=self.change).finding])
        if kept_all := int((frame["n_kept"] == frame["n_train"]).sum()):
            sentences.append(f"All rows were kept in {kept_all} of the splits.")
        return " ".join([*sentences, "The splits share rows, so these paired t intervals are optimistic."])
