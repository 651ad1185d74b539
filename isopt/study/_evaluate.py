"""Does selection help on rows that it never saw?"""

from __future__ import annotations

import textwrap
import time
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from isopt import _documents
from isopt._checks import as_seed, check_positive, check_whole
from isopt._errors import IsoptError
from isopt._types import Data
from isopt.data._training import TrainingSet
from isopt.scoring._intervals import Interval, paired_interval
from isopt.scoring._learner import Learner, classifier_name, make_classifier
from isopt.scoring._metrics import MetricChoice, get_metric, wording_of
from isopt.study import _rivals
from isopt.study._checkpoint import Checkpoint, Record
from isopt.study._splitting import Split, fold_splits, holdout_splits
from isopt.study._trials import check_selector, classifier_of, kept_rows, run_trials, seeded

_SPLITS = 20
_RANDOM_DRAWS = 5
_TITLES = {
    **{"all_rows": "all rows", "selected": "selected rows", "random": "as many random rows"},
    **{"svm": "SVM, all rows", "random_forest": "random forest, all rows", "adaboost": "AdaBoost, all rows"},
}


def evaluate(
    selector: Any,
    X: Data,
    y: Data,
    *,
    n_splits: int | None = None,
    test_size: float = 1 / 3,
    folds: int | None = None,
    groups: Data = None,
    row_data: pd.DataFrame | None = None,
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
    selector : any isopt selector. Unless it has a seed of its own, it gets each split's.
    n_splits, test_size : how many unstratified random splits (20 by default), and the share held out.
    folds : use this many stratified folds instead.
    groups, row_data : as in the selector's `fit`. No split separates a group.
    classifier, metric : what is fitted and measured. By default the selector's own; kNN after DROP and ENN.
    rivals : whether to score an SVM, a random forest and AdaBoost on all training rows too.
    checkpoint : a file that holds the finished splits, so that the same call resumes.
    n_jobs : the splits that run at once.
    random_state : the first split's seed. The others count up from it.
    """
    check_selector(selector)
    check_whole("n_splits", n_splits, 1)
    check_whole("folds", folds, 2)
    check_positive("test_size", test_size, most=1)
    if folds is not None and (n_splits is not None or test_size != 1 / 3):
        raise IsoptError("Folds fix the number and size of the splits: leave out n_splits and test_size.")
    data, first = TrainingSet.of(X, y, groups, row_data), as_seed(random_state)
    data.require_two_classes()
    classifier = classifier_of(selector) if classifier is None else classifier
    metric = getattr(selector, "metric", "accuracy") if metric is None else metric
    name = get_metric(metric).name
    make_classifier(classifier, first)

    seeds = [(first + number) % 2**32 for number in range(folds or n_splits or _SPLITS)]
    splits = fold_splits(data, folds, first) if folds else holdout_splits(data, seeds, test_size)
    saved = Checkpoint(checkpoint, data, ["evaluate", selector, classifier, metric, test_size, folds, rivals, first])
    trials = {
        str(seed): partial(_trial, selector, classifier, metric, rivals, data, split, seed)
        for seed, split in zip(seeds, splits, strict=True)
    }
    run_trials(trials, saved, "Selecting and testing on each split", n_jobs, verbose)
    if not (records := [saved.records[key] for key in trials if key in saved.records]):
        raise KeyboardInterrupt
    design = "folds" if folds else f"splits that hold out {test_size:.0%}"
    design += " of whole groups" * (groups is not None)
    return Evaluation(classifier_name(classifier), name, design, len(data), len(trials), records)


def _trial(
    selector: Any, classifier: Any, metric: MetricChoice, rivals: bool, data: TrainingSet, split: Split, seed: int
) -> Record:
    training, test = map(data.take, split)
    start = time.perf_counter()
    selector = seeded(selector, seed)
    rows = kept_rows(selector, training)
    record: Record = {"seed": seed, "n_train": len(training), "n_test": len(test), "n_kept": len(rows)}
    record["seconds"] = time.perf_counter() - start

    def score(fitted: Any, part: TrainingSet) -> float:
        return get_metric(metric).of_model(fitted, part.X, part.y)

    learner = Learner(classifier, training, as_seed(getattr(selector, "random_state", seed)))
    for name, fitted in {"all_rows": learner.on_all_rows, "selected": learner.fit(rows)}.items():
        record |= {f"train_{name}": score(fitted, training), f"test_{name}": score(fitted, test)}

    rng, scores = np.random.default_rng(seed), []
    for _ in range(_RANDOM_DRAWS):
        drawn = np.sort(rng.choice(len(training), len(rows), replace=False))
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, IndexError):  # too few rows of a class
            scores.append(score(learner.fit(drawn), test))
    record["test_random"] = float(np.mean(scores)) if scores else np.nan

    for name, rival in (_rivals.rivals(seed) if rivals else {}).items():
        record[f"test_{name}"] = score(rival.fit(training.X, training.y), test)
    return record


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found. Every score is on true labels."""

    classifier: str
    metric: str
    design: str  # the kind of splits, in words
    n_rows: int
    n_splits: int  # that were asked for
    _records: list[Record]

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
        table = [f"{'':24}{'rows':>8}{'train':>9}{'test':>9}"]
        for name in (name for name in _TITLES if f"test_{name}" in frame):
            rows = means["n_kept" if name in ("selected", "random") else "n_train"]
            scores = (means.get(f"{part}_{name}", np.nan) for part in ("train", "test"))
            cells = "".join(f"{'' if np.isnan(score) else wording_of(self.metric).score(score):>9}" for score in scores)
            table.append(f"{_TITLES[name]:24}{rows:8,.0f}{cells}")
        changes = [
            f"Selected against {title}: {wording_of(self.metric).change(lead.estimate, lead.low, lead.high)}"
            for title, lead in {"all rows": self.change, "random rows": self.change_over_random}.items()
            if not np.isnan(lead.estimate)
        ]
        classifier = textwrap.shorten(self.classifier, 40)
        heading = f"Mean {self.metric.replace('_', ' ')} of {classifier} over {len(frame)} {self.design}"
        return "\n".join([heading, "", *table, "", *changes, "", textwrap.fill(self._verdict(frame), 100)])

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The whole evaluation as versioned JSON, which is also written to `path`, if given."""
        content = {name: value for name, value in vars(self).items() if name != "_records"} | {
            "interrupted": self.interrupted,
            "change": asdict(self.change),
            "change_over_random": asdict(self.change_over_random),
            "means": self.to_frame().drop(columns="seed").mean().to_dict(),
            "splits": self._records,
        }
        return _documents.to_json("evaluation", content, path)

    def __repr__(self) -> str:
        return (
            f"<Evaluation: {wording_of(self.metric).change(self.change.estimate, self.change.low, self.change.high)}>"
        )

    def _lead_over(self, other: str) -> Interval:
        frame = self.to_frame()
        differences = (frame["test_selected"] - frame[f"test_{other}"]).dropna().to_numpy()
        return paired_interval(differences) if len(differences) else Interval(np.nan, np.nan, np.nan)

    def _verdict(self, frame: pd.DataFrame) -> str:
        sentences = [f"The run was interrupted after {len(frame)} of {self.n_splits} splits."] * self.interrupted
        if len(frame) == 1:
            return " ".join([*sentences, "One split gives no interval."])
        if self.change.low > 0:
            sentences.append("Selection helps on this table.")
        elif self.change.high < 0:
            sentences.append("Selection harms on this table.")
        else:
            sentences.append("Neither a gain nor a loss is shown.")
        if kept_all := int((frame["n_kept"] == frame["n_train"]).sum()):
            sentences.append(f"All rows were kept in {kept_all} of the splits.")
        return " ".join([*sentences, "The splits share rows, so these paired t intervals are optimistic."])
