"""What a selection found: its figures, the verdict on them in plain sentences, and its JSON."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Ints
from isopt.data import TrainingSet
from isopt.scoring import BASIS_WORDS, Wording, wording_of
from isopt.selection._stored_result import RESULT, guard_content, read_fields
from isopt.subsets import binding_sentence
from isopt.validation import Comparison, Finding, GuardReport, SideEffect, Verdict, side_effects

_SHOWN_RECALLS = 6

_Line = tuple[str, str, str]  # a figure's name, with all rows, and with the selected rows
EARLY_ENDINGS = {
    "time-limit": "The time limit was reached",
    "interrupted": "The run was interrupted",
    "callback": "The callback stopped the run",
}
_ADVICE = {
    Finding.USELESS: "Do not rely on this model.",
    Finding.KEPT_ALL: "Train on all rows.",
    Finding.UNCHECKED: "Training scores flatter a selection, so check it on held-out rows before you use it.",
    Finding.WORSE: "That is the price of so few rows: accept it, or lower row_fee to keep more.",
    Finding.SIDE_EFFECTS: "Select again with that setting, unless this loss does not matter to you.",
    Finding.BETTER: "Use the selection.",
    Finding.NO_CLEAR_CHANGE: "The gain is not certain: use the selection if you want fewer rows.",
}
_NAMED_CLASSES = 5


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
        return _verdict_in_words(self)

    def summary(self) -> str:
        """The verdict, the scores with all rows and with the kept rows, and how the search went."""
        heading = f"{_wording(self).words} of {textwrap.shorten(self.classifier, 40)}"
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
        return "unknown" if math.isnan(score) else _wording(self).score(score)


def count_classes(data: TrainingSet, kept: Ints) -> pd.DataFrame:
    """Each class's rows before and after selection. The table is empty for a numeric target."""
    after = np.bincount(data.strata[kept], minlength=len(data.classes))[: len(data.classes)]
    return pd.DataFrame({"class": data.classes, "before": data.class_counts, "after": after})


def _verdict_in_words(result: SelectionResult) -> str:
    verdict = _verdict_on(result)
    has_costs = result.settings.get("costs") is not None
    sentences = [
        _extreme_values(result) or _against_a_constant(result, verdict),
        _kept(result),
        _ending(result),
        _change(result),
        _lost_classes(result),
        *side_effect_sentences(verdict, len(result.class_counts), has_costs),
        _advice(result, verdict),
    ]
    return " ".join(filter(None, sentences))


def _verdict_on(result: SelectionResult) -> Verdict:
    """Without the guard's figures, the training scores can still show that a model is useless."""
    guard = result.guard
    kept_all = bool(result.kept_all_because)
    baseline = guard.baseline if guard else None
    gain = result.training_score - result.baseline_training_score
    if baseline is None and not math.isnan(gain):
        baseline = Comparison(result.baseline_training_score, result.training_score, gain, gain, gain)
    harms = [] if guard is None or kept_all else side_effects(guard, result.metric)
    return Verdict(metric=result.metric, kept_all=kept_all, change=guard, baseline=baseline, side_effects=harms)


def _wording(result: SelectionResult) -> Wording:
    """How the result's scores are written. A metric of one class, such as F1, names that class."""
    return wording_of(result.metric, result.class_counts["class"].to_numpy())


def constant_in_words(is_numeric: bool, has_costs: bool) -> str:
    """What the best constant prediction is."""
    if is_numeric:
        return "the mean"
    return "the least costly class" if has_costs else "the commonest class"


def side_effect_sentences(verdict: Verdict, n_classes: int, has_costs: bool, with_remedies: bool = True) -> list[str]:
    """A sentence for each figure that got worse, which may go on to name the setting that protects it."""
    if has_costs:
        for_recall = "a higher cost for those errors"
    else:
        for_recall = "costs" if verdict.metric == "balanced_accuracy" else "metric='balanced_accuracy' or costs"
    remedies = {
        "auc": f"metric='{_auc_name(n_classes)}' protects it",
        "log_loss": (
            "a higher soundness or metric='neg_log_loss' protects it, and calibrated_ corrects the probabilities"
        ),
        "recall": f"setting {for_recall} protects it",
    }
    sentences = []
    for figure, remedy in remedies.items():
        if effects := [effect for effect in verdict.side_effects if effect.figure == figure]:
            sentences.append(f"{_got_worse(effects)}: {remedy}." if with_remedies else f"{_got_worse(effects)}.")
    return sentences


def _got_worse(effects: Sequence[SideEffect]) -> str:
    """Say how one figure changed. Only recall has several effects, one for each class."""
    first = effects[0].comparison
    if effects[0].figure == "auc":
        return f"AUC falls from {first.before:.1%} to {first.after:.1%}"
    if effects[0].figure == "log_loss":
        return f"Log loss rises from {first.before:.3f} to {first.after:.3f}"
    named = [f"{one.label} from {one.comparison.before:.1%} to {one.comparison.after:.1%}" for one in effects]
    if len(named) > _NAMED_CLASSES:
        named[_NAMED_CLASSES:] = [f"{len(named) - _NAMED_CLASSES} more"]
    return f"Recall falls for class {', '.join(named)}"


def _extreme_values(result: SelectionResult) -> str:
    rows = result.extreme_rows
    if not rows:
        return ""
    others = f" and {len(rows) - 1:,} more" if rows[1:] else ""
    return f"The target is so extreme in the row at position {rows[0]:,}{others} that it rules every error here."


def _against_a_constant(result: SelectionResult, verdict: Verdict) -> str:
    baseline = verdict.baseline
    if baseline is None or not verdict.is_useless:
        return ""
    wording = _wording(result)
    constant = constant_in_words(result.class_counts.empty, result.settings.get("costs") is not None)
    rows = "held-out" if result.guard and result.guard.baseline else "training"
    margin = "" if baseline.change <= 0 else ", or hardly so"
    return (
        f"The model does no better than always predicting {constant}{margin}: its {rows} {wording.words} is "
        f"{wording.score(baseline.after)} against {wording.score(baseline.before)}, so {_what_to_try(result)}."
    )


def _kept(result: SelectionResult) -> str:
    if result.kept_all_because:
        return f"Kept all {result.n_rows:,} rows, because {result.kept_all_because}."
    kept = len(result.sample_indices)
    why = f", because {result.rejected_size:,} did worse than all rows" if result.rejected_size else ""
    share = f"{kept / result.n_rows:.1%}" if kept >= result.n_rows / 1_000 else "under 0.1%"
    return f"Kept {kept:,} of {result.n_rows:,} rows ({share}){why}."


def _ending(result: SelectionResult) -> str:
    if not result.stopped_early:
        return ""
    outcome = "a longer run may keep fewer" if result.kept_all_because else "this is the best selection found so far"
    return f"{EARLY_ENDINGS[result.stop_reason]}, so {outcome}."


def _change(result: SelectionResult) -> str:
    guard = result.guard
    if guard is None:
        return f"The held-out change was not estimated: {result.unchecked_because}."
    wording = _wording(result)
    verb = "would change" if result.kept_all_because else "changes"
    change = wording.change(guard.change, guard.low, guard.high)
    return f"Selection {verb} held-out {wording.words} by an estimated {change}."


def _lost_classes(result: SelectionResult) -> str:
    lost = result.lost_classes
    return f"Classes lost, and never predicted: {', '.join(map(str, lost))}." if lost else ""


def _advice(result: SelectionResult, verdict: Verdict) -> str:
    if result.extreme_rows:
        return "Correct or drop such rows, or take the target's logarithm, and select again."
    guard = result.guard
    # Only a constraint makes the guard return rows whose loss no fee excuses.
    if guard and not verdict.kept_all and guard.high < 0 and (guard.shows_harm or not guard.allowance):
        return "That is the cost of staying within your constraints: all rows would do better."
    if guard and guard.change < 0 and verdict.finding is Finding.NO_CLEAR_CHANGE:
        return "No gain is shown, and there may be a small cost: use the selection if you want fewer rows."
    return _ADVICE[verdict.finding]


def _what_to_try(result: SelectionResult) -> str:
    if result.class_counts.empty:
        return "try another regressor, or other attributes"
    scorer = _auc_name(len(result.class_counts))
    if result.metric == "accuracy":
        return f"select by metric='balanced_accuracy' or '{scorer}', or give costs"
    other = "balanced_accuracy" if result.metric.startswith("roc_auc") else scorer
    return f"try another classifier, or metric='{other}'"


def _auc_name(n_classes: int) -> str:
    return "roc_auc" if n_classes == 2 else "roc_auc_ovr"
