"""The verdict on a result, in a few plain sentences that end in one piece of advice."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from isopt.scoring import Wording, wording_of
from isopt.validation import Comparison, Finding, SideEffect, Verdict, side_effects

if TYPE_CHECKING:
    from isopt.selection._result import SelectionResult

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


def verdict_in_words(result: SelectionResult) -> str:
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
    return Verdict(metric=result.metric, kept_all=kept_all, report=guard, baseline=baseline, side_effects=harms)


def metric_wording(result: SelectionResult) -> Wording:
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
    wording = metric_wording(result)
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
    wording = metric_wording(result)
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
