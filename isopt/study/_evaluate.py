"""Does selection help on rows that it never saw?"""

from __future__ import annotations

import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from isopt.core import Data, IsoptError, as_seed, check_positive, check_whole
from isopt.data import TrainingSet, check_costs, check_selector
from isopt.scoring import (
    Learner,
    Metric,
    MetricChoice,
    classifier_name,
    classifier_of,
    is_numeric,
    metric_for,
    score_model,
)
from isopt.study import _rivals
from isopt.study._checkpoint import Checkpoint, Record
from isopt.study._evaluation import Evaluation
from isopt.study._shared_search import check_settings
from isopt.study._splitting import design_of, fold_splits, given_splits, holdout_splits, in_table_order
from isopt.study._trials import failure_on, for_part, kept_rows, run_trials, seeded
from isopt.validation import Split, warn_of_separated_copies

_SPLITS = 20
_RANDOM_DRAWS = 5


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
    selector : any isopt selector. Unless it has a seed of its own, it gets each split's.
    n_splits, test_size : how many unstratified random splits (20 by default), and the share held out.
    folds : use this many stratified folds instead.
    cv : or this scikit-learn splitter, or list of splits. With none of the four given, the selector's own.
    groups, row_data, sample_weight : as in the selector's `fit`. The weights count in the test scores too.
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
    has_holdouts = n_splits is not None or test_size != 1 / 3
    if folds is not None and has_holdouts:
        raise IsoptError("Folds fix the number and size of the splits: leave out n_splits and test_size.")
    cv = design_of(selector, cv, has_holdouts or folds is not None, "n_splits, test_size and folds")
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

    compared = _Comparison(selector, classifier, judge, costs, rivals, data)
    trials = {
        str(seed): partial(compared.on_split, split, seed)
        for seed, split in zip(_seeds(first, len(splits)), in_table_order(selector, splits), strict=True)
    }
    own_splits = None if cv is None else splits
    settings = ["evaluate", selector, classifier, metric, test_size, folds, own_splits, rivals, first]
    saved = Checkpoint(checkpoint, data, settings)
    run_trials(trials, saved, "Selecting and testing on each split", n_jobs, verbose)
    if not (records := [saved.records[key] for key in trials if key in saved.records]):
        raise KeyboardInterrupt
    return Evaluation(classifier_name(classifier), judge.name, design, len(data), len(trials), records)


def _seeds(first: int, count: int) -> list[int]:
    return [(first + number) % 2**32 for number in range(count)]


@dataclass(frozen=True)
class _Comparison:
    selector: Any
    classifier: Any
    metric: Metric
    costs: pd.DataFrame | None
    rivals: bool
    data: TrainingSet

    def on_split(self, split: Split, seed: int) -> Record:
        metric = self.metric
        training, test = map(self.data.take, split)
        selector = for_part(seeded(self.selector, seed), self.data, split[0], training)
        with failure_on(training, self.data):
            start = time.perf_counter()
            rows = kept_rows(selector, training)
            record: Record = {"seed": seed, "n_train": len(training), "n_test": len(test), "n_kept": len(rows)}
            record["seconds"] = time.perf_counter() - start

            learner = Learner(self.classifier, training, as_seed(getattr(selector, "random_state", seed)), self.costs)
            for name, fitted in {"all_rows": learner.on_all_rows, "selected": learner.fit(rows)}.items():
                record[f"train_{name}"] = score_model(metric, fitted, training)
                record[f"test_{name}"] = score_model(metric, fitted, test)

        rng = np.random.default_rng(seed)
        scores = []
        for _ in range(_RANDOM_DRAWS):
            drawn = np.sort(rng.choice(len(training), len(rows), replace=False))
            with warnings.catch_warnings(action="ignore"), suppress(ValueError, IndexError):  # too few rows of a class
                scores.append(score_model(metric, learner.fit(drawn), test))
        record["test_random"] = float(pd.Series(scores, dtype=float).mean())

        for name, rival in (_rivals.rivals(seed, training.is_numeric) if self.rivals else {}).items():
            if hasattr(rival, "predict_proba") or self.costs is None:
                with config_context(enable_metadata_routing=False):  # AdaBoost cannot route its weights
                    fitted = Learner(rival, training, seed, self.costs).on_all_rows
                    record[f"test_{name}"] = score_model(metric, fitted, test)
        return record
