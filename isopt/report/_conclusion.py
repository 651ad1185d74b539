"""The one conclusion that opens the page, and its grounds. Only held-out rows have a say."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers import costs_of
from isopt.report._table import listed
from isopt.report._words import constant_words, learner_noun
from isopt.selection import fallen_recalls, is_slight, side_effects
from isopt.study._diagnostics.judgement import Judgement
from isopt.study._diagnostics.run import Run
from isopt.validation import GuardReport

_FEWEST_ROWS = 20  # below this, a bootstrap interval is too narrow to trust


class Conclusion(NamedTuple):
    sentence: str
    is_warning: bool = True


def conclusion(held_out: Judgement) -> Conclusion:
    run = held_out.run
    if held_out.unjudged_because or np.isnan(held_out.report.change):
        return Conclusion("This model is unchecked: judge it on test rows before you use it.")
    if len(held_out.positions) < _FEWEST_ROWS:
        return Conclusion("So few held-out rows cannot settle whether to use this model: judge it on more.")
    report = held_out.report
    baseline = report.baseline
    if baseline and (not baseline.low > 0 or is_slight(run.metric.name, baseline.before, baseline.after)):
        amount = "no" if baseline.change <= 0 else "hardly" if baseline.low > 0 else "not clearly"
        return Conclusion(
            f"Do not rely on this model: it does {amount} better than always predicting {constant_words(run)}."
        )
    if run.keeps_all:
        return Conclusion("Train on all rows: this run offers no smaller selection.", is_warning=False)

    kept = f"the {len(run.rows):,} kept rows"
    if report.high < 0:
        return Conclusion(f"All rows do better: use {kept} only if so few rows are worth the loss.")
    if _side_effects(held_out):
        return Conclusion(f"Use {kept} only if you accept {_price(held_out)}.")
    if _tuning_wins(held_out):
        return Conclusion(
            f"Use {kept} only if you need few rows: tuning the {learner_noun(run)} on all rows does better."
        )
    if report.low > 0:
        return Conclusion(f"Use {kept}: they do better than all rows.", is_warning=False)
    return Conclusion(f"Use {kept} if you want fewer rows: they show no clear difference from all rows.", False)


def grounds(held_out: Judgement) -> list[str]:
    run = held_out.run
    sentences = [_kept(run)]
    if run.is_cut_short:
        sentences.append("The run was cut short, so a longer one may do better.")
    if lost := np.setdiff1d(run.data.classes, run.data.y[run.rows]).tolist():
        sentences.append(f"Classes lost, and never predicted: {listed(lost)}.")
    if held_out.unjudged_because:
        sentences.append(f"The kept rows' held-out score was not estimated, because {held_out.unjudged_because}.")
    elif np.isnan(held_out.report.change):
        sentences.append(f"The held-out rows give {run.metric.wording.words} no value, as when they lack a class.")
    elif not run.keeps_all:
        sentences += [*_changes(held_out), *_side_effects(held_out)]
    if run.certificate is not None:
        sentences.append(f"{run.certificate.summary()} That proof is about the training rows alone.")
    return sentences


def _kept(run: Run) -> str:
    n_rows = len(run.data)
    if run.result and run.result.kept_all_because:
        return f"Kept all {n_rows:,} rows, because {run.result.kept_all_because}."
    amount = f"{len(run.rows):,} of {n_rows:,} rows ({len(run.rows) / n_rows:.1%})"
    if run.front is not None:
        point = "knee, where the gain per row slows," if run.point is run.front.knee() else "chosen point"
        return f"The front's {point} keeps {amount}."
    return f"Kept {amount}." if run.result else f"{run.call.function.__name__} kept {amount}."


def _changes(held_out: Judgement) -> list[str]:
    report = held_out.report
    wording = held_out.run.metric.wording
    change = wording.change(report.change, report.low, report.high)
    sentences = [f"Against all rows, they change held-out {wording.words} by {change}."]
    gain = held_out.gain_from_tuning
    if gain and gain.low > 0 and not np.isclose(gain.estimate, -report.change):  # else tuning changed nothing
        change = wording.change(-gain.estimate, -gain.high, -gain.low)
        sentences.append(f"Against the tuned {learner_noun(held_out.run)}, they change it by {change}.")
    return sentences


def _tuning_wins(held_out: Judgement) -> bool:
    return held_out.gain_from_tuning is not None and held_out.gain_from_tuning.low > 0


def _side_effects(held_out: Judgement) -> list[str]:
    """The settings that would protect these figures belong to searches, so other selectors' pages leave them out."""
    run = held_out.run
    report = _harmed(held_out)
    sentences = _harms(run, report)
    if report is not held_out.report:
        return [f"In cross-validation: {sentence}" for sentence in sentences]
    return sentences if run.result or run.front else [f"{sentence.rpartition(': ')[0]}." for sentence in sentences]


def _harmed(held_out: Judgement) -> GuardReport:
    """The figures in which to look for side effects: few test rows may miss what the guard has seen."""
    run = held_out.run
    guard = run.result.guard if run.result else None
    return held_out.report if guard is None or _harms(run, held_out.report) else guard


def _harms(run: Run, report: GuardReport) -> list[str]:
    has_costs = costs_of(run.models.after) is not None
    return side_effects(report, run.metric.name, len(run.data.classes), has_costs)


def _price(held_out: Judgement) -> str:
    """The side effects, in a reader's words."""
    report = _harmed(held_out)
    fallen = [label for label, _ in fallen_recalls(report)]
    classes = f"class {listed(fallen)}" if len(fallen) == 1 else f"{len(fallen):,} classes"
    prices = {"AUC": "a lower AUC", "Log loss": "worse raw probabilities", "Recall": f"more errors on {classes}"}
    said = _harms(held_out.run, report)
    return " and ".join(price for start, price in prices.items() if any(one.startswith(start) for one in said))
