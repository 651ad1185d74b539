"""A result in a few plain sentences, which end in one conclusion."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scipy import stats

from isopt.scoring import wording_of
from isopt.validation import Comparison, GuardReport

if TYPE_CHECKING:
    from isopt.selection._result import SelectionResult

EARLY = {
    "time-limit": "The time limit was reached",
    "interrupted": "The run was interrupted",
    "callback": "The callback stopped the run",
}

# A change is named when it is beyond doubt and at least this large.
_AUC_LOST = 0.005
_RECALL_LOST = 0.02
_LOG_LOSS_GROWTH = 0.02  # as a share
_ERRORS_AVOIDED = 0.1  # the share of the commonest class's errors that an accuracy of any use avoids
_NAMED_CLASSES = 5


def verdict_of(result: SelectionResult) -> str:
    sentences = [
        _extreme_values(result) or _against_a_constant(result),
        _kept(result),
        _ending(result),
        _change(result),
        _lost_classes(result),
        *_side_effects(result),
        conclusion_of(result),
    ]
    return " ".join(filter(None, sentences))


def _extreme_values(result: SelectionResult) -> str:
    rows = result.extreme_rows
    if not rows:
        return ""
    others = f" and {len(rows) - 1:,} more" if rows[1:] else ""
    return f"The target is so extreme in the row at position {rows[0]:,}{others} that it rules every error here."


def _against_a_constant(result: SelectionResult) -> str:
    """Nothing, if the model is clearly better than predicting the same for every row."""
    wording = wording_of(result.metric)
    baseline = result.guard and result.guard.baseline
    if baseline:
        constant = baseline.before
        score = baseline.after
        is_clear = baseline.low > 0
    else:
        constant = result.baseline_training_score
        score = result.training_score
        is_clear = not score <= constant
    if is_clear and not is_slight(result.metric, constant, score):
        return ""
    if result.class_counts.empty:
        rival = "the mean"
    else:
        rival = "the commonest class" if result.settings.get("costs") is None else "the least costly class"
    rows = "held-out" if baseline else "training"
    margin = "" if score <= constant else ", or hardly so"
    return (
        f"The model does no better than always predicting {rival}{margin}: its {rows} "
        f"{wording.words} is {wording.score(score)} against {wording.score(constant)}, so {_remedy(result)}."
    )


def is_slight(metric: str, constant: float, score: float) -> bool:
    """Whether a score is too near that of a constant prediction to be of use, however certain the gain."""
    return metric == "accuracy" and score - constant < _ERRORS_AVOIDED * (1 - constant)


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
    return f"{EARLY[result.stop_reason]}, so {outcome}."


def _change(result: SelectionResult) -> str:
    guard = result.guard
    if guard is None:
        return f"The held-out change was not estimated: {result.unchecked_because}."
    wording = wording_of(result.metric)
    verb = "would change" if result.kept_all_because else "changes"
    change = wording.change(guard.change, guard.low, guard.high)
    return f"Selection {verb} held-out {wording.words} by an estimated {change}."


def _lost_classes(result: SelectionResult) -> str:
    lost = result.lost_classes
    return f"Classes lost, and never predicted: {', '.join(map(str, lost))}." if lost else ""


def _side_effects(result: SelectionResult) -> list[str]:
    if result.guard is None or result.kept_all_because:
        return []
    has_costs = result.settings.get("costs") is not None
    return side_effects(result.guard, result.metric, len(result.class_counts), has_costs)


def side_effects(guard: GuardReport, metric: str, n_classes: int, has_costs: bool) -> list[str]:
    """A sentence for each figure, other than the metric, that got clearly worse."""
    sentences = []
    auc = guard.auc
    if auc and auc.high < 0 and auc.change <= -_AUC_LOST and not metric.startswith("roc_auc"):
        scorer = "roc_auc" if n_classes == 2 else "roc_auc_ovr"
        sentences.append(f"AUC falls from {auc.before:.1%} to {auc.after:.1%}: metric='{scorer}' protects it.")

    loss = guard.log_loss
    if loss and loss.low > 0 and loss.change >= _LOG_LOSS_GROWTH * loss.before and metric != "neg_log_loss":
        sentences.append(
            f"Log loss rises from {loss.before:.3f} to {loss.after:.3f}: "
            "a higher soundness or metric='neg_log_loss' protects it, and calibrated_ corrects the probabilities."
        )

    if fallen := fallen_recalls(guard):
        named = [f"{label} from {recall.before:.1%} to {recall.after:.1%}" for label, recall in fallen]
        if len(named) > _NAMED_CLASSES:
            named[_NAMED_CLASSES:] = [f"{len(named) - _NAMED_CLASSES} more"]
        if has_costs:
            remedy = "a higher cost for those errors"
        else:
            remedy = "costs" if metric == "balanced_accuracy" else "metric='balanced_accuracy' or costs"
        sentences.append(f"Recall falls for class {', '.join(named)}: setting {remedy} protects it.")
    return sentences


def fallen_recalls(guard: GuardReport) -> list[tuple[object, Comparison]]:
    """The largest fall first. Among many classes some fall by chance, so the intervals widen with their number."""
    widening = stats.norm.isf(0.025 / max(len(guard.recalls), 1)) / stats.norm.isf(0.025)
    fallen = [
        (label, recall)
        for label, recall in guard.recalls.items()
        if recall.change <= -_RECALL_LOST and recall.change + widening * (recall.high - recall.change) < 0
    ]
    return sorted(fallen, key=lambda pair: pair[1].change)


def conclusion_of(result: SelectionResult) -> str:
    guard = result.guard
    if result.extreme_rows:
        return "Mend or drop such rows, or take the target's logarithm, and select again."
    is_forced = guard is not None and guard.high < 0 and (guard.shows_harm or not guard.allowance)
    if is_forced and not result.kept_all_because:
        return "That is the cost of staying within your constraints: all rows would do better."
    if _against_a_constant(result):
        return "Do not rely on this model."
    if result.kept_all_because:
        return "Train on all rows."
    if guard is None:
        return "Training scores flatter a selection, so check it on held-out rows before you use it."
    if guard.high < 0:
        return "That is the price of so few rows: accept it, or lower row_fee to keep more."
    if _side_effects(result):
        return "Select again with that setting, unless this loss does not matter to you."
    if guard.low > 0:
        return "Use the selection."
    if guard.change < 0:
        return "No gain is shown, and there may be a small cost: use the selection if you want fewer rows."
    return "The gain is not certain: use the selection if you want fewer rows."


def _remedy(result: SelectionResult) -> str:
    if result.class_counts.empty:
        return "try another regressor, or other attributes"
    scorer = "roc_auc" if len(result.class_counts) == 2 else "roc_auc_ovr"
    if result.metric == "accuracy":
        return f"select by metric='balanced_accuracy' or '{scorer}', or give costs"
    other = "balanced_accuracy" if result.metric.startswith("roc_auc") else scorer
    return f"try another classifier, or metric='{other}'"
