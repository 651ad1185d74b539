"""What a selection found, in words and as JSON."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Ints
from isopt.data import TrainingSet
from isopt.scoring import BASIS_WORDS
from isopt.selection._stored_result import RESULT, guard_content, read_fields
from isopt.selection._words import EARLY_ENDINGS, metric_wording, verdict_in_words
from isopt.subsets import binding_sentence
from isopt.validation import GuardReport

_SHOWN_RECALLS = 6

_Line = tuple[str, str, str]  # a figure's name, with all rows, and with the selected rows


@dataclass(frozen=True, eq=False, repr=False)
class SelectionResult:
    """What a selection kept, how it scores, and how the search went.

    The search scores compare predictions with what `score_on` names. Only `guard` speaks of unseen rows. Scores are
    signed so that higher is better. One is NaN if the run ended with no time left to compute it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import ColumnGenerationSelector, SelectionResult
    >>> result = ColumnGenerationSelector(max_size=12, random_state=0).fit(*load_iris(return_X_y=True)).result_
    >>> result.n_rows, result.guard.folds
    (150, 3)
    >>> SelectionResult.from_json(result.to_json()).verdict() == result.verdict()
    True
    """

    n_rows: int
    sample_indices: Ints
    classifier: str
    metric: str
    score_on: str
    search_score: float
    all_rows_search_score: float
    training_score: float  # on the true labels of all training rows
    all_rows_training_score: float
    guard: GuardReport | None
    unchecked_because: str | None  # why `guard` is None
    kept_all_because: str | None
    stop_reason: str
    class_counts: pd.DataFrame  # class, before, after; empty for a numeric target
    history: pd.DataFrame
    size_curve: pd.DataFrame  # size, and the best search score seen at that size
    columns_scored: int
    columns_unusable: int
    seconds: float
    settings: dict[str, Any]
    baseline_training_score: float = math.nan  # of predicting the same for every row
    rejected_size: int | None = None  # of a smaller selection that did worse than all rows
    extreme_rows: tuple[int, ...] = ()  # whose numeric targets are so extreme that they dominate every error
    binding_constraints: tuple[str, ...] = ()  # the names of the user's constraints that leave no room for another row

    @property
    def stopped_early(self) -> bool:
        """Whether the run was cut short."""
        return self.stop_reason in EARLY_ENDINGS

    @property
    def lost_classes(self) -> list[Any]:
        """The classes of which no row was kept."""
        return self.class_counts["class"][self.class_counts["after"] == 0].tolist()

    def verdict(self) -> str:
        """A few plain sentences: what was kept, the expected held-out change, and whether to use it."""
        return verdict_in_words(self)

    def summary(self) -> str:
        """The verdict, the scores with all rows and with the kept rows, and how the search went."""
        heading = f"{metric_wording(self).words} of {textwrap.shorten(self.classifier, 40)}"
        lines = [(heading, "all rows", "selected"), *self._score_lines(), *self._other_lines()]
        width = max(len(name) for name, _, _ in lines)
        table = [f"{name:{width}} {before:>9} {after:>9}".rstrip() for name, before, after in lines]
        unusable = f" ({self.columns_unusable:,} unusable)" * bool(self.columns_unusable)
        search = (
            f"{len(self.history)} rounds, {self.columns_scored:,} columns scored{unusable}, {self.seconds:.1f} s, "
            f"seed {self.settings['random_state']}; stopped by {self.stop_reason}."
        )
        words = self.verdict()
        if self.binding_constraints:
            words += f" {binding_sentence(self.binding_constraints)} See constraint_costs_ for what that costs."
        return "\n".join([textwrap.fill(words, 100), "", *table, "", search])

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The whole result as versioned JSON, which is also written to `path`, if given."""
        return RESULT.write(vars(self) | {"guard": self.guard and guard_content(self.guard)}, path)

    @classmethod
    def from_json(cls, source: str | PathLike[str]) -> SelectionResult:
        """Load a result from JSON text, or from the path of a file."""
        with RESULT.reading(source) as stored:
            return cls(**read_fields(stored))

    def __repr__(self) -> str:
        return f"<SelectionResult: {len(self.sample_indices):,} of {self.n_rows:,} rows, {self.stop_reason}>"

    def _score_lines(self) -> list[_Line]:
        """The summary's lines in the metric itself."""
        targets = "values" if self.class_counts.empty else "labels"
        scores = {f"on the training {targets}": (self.all_rows_training_score, self.training_score)}
        if self.score_on != "training":
            scores[BASIS_WORDS[self.score_on]] = (self.all_rows_search_score, self.search_score)
        if guard := self.guard:
            folds = "1 fold" if guard.folds == 1 else f"{guard.folds} folds"
            rejected = " (of the rejected selection)" * bool(self.kept_all_because)
            scores[f"held out, in {folds}{rejected}"] = (guard.all_rows_score, guard.selected_score)
        return [(f"  {name}", self._shown(before), self._shown(after)) for name, (before, after) in scores.items()]

    def _other_lines(self) -> list[_Line]:
        """The summary's lines on what else the guard measured. Of many recalls, those that fell most are shown."""
        guard = self.guard
        if guard is None:
            return []
        lines = []
        if guard.auc:
            lines.append(("  AUC", f"{guard.auc.before:.1%}", f"{guard.auc.after:.1%}"))
        if guard.log_loss:
            lines.append(("  log loss", f"{guard.log_loss.before:.3f}", f"{guard.log_loss.after:.3f}"))
        worst = sorted(guard.recalls, key=lambda label: guard.recalls[label].change)[:_SHOWN_RECALLS]
        for label, recall in guard.recalls.items():
            if label in worst:
                lines.append((f"  recall of {str(label)[:30]}", f"{recall.before:.1%}", f"{recall.after:.1%}"))
        return [("also held out", "", ""), *lines] if lines else []

    def _shown(self, score: float) -> str:
        return "unknown" if math.isnan(score) else metric_wording(self).score(score)


def count_classes(data: TrainingSet, kept: Ints) -> pd.DataFrame:
    """Each class's rows before and after selection. The table is empty for a numeric target."""
    after = np.bincount(data.strata[kept], minlength=len(data.classes))[: len(data.classes)]
    return pd.DataFrame({"class": data.classes, "before": data.class_counts, "after": after})
