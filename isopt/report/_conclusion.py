"""The verdict in the words that open the page: one conclusion, and its grounds. Only held-out rows have a say."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers import costs_of
from isopt.report._judgement import Judgement
from isopt.report._run import Run
from isopt.report._table import listed
from isopt.report._words import constant_words, learner_noun, tuned_setting
from isopt.selection import side_effect_sentences
from isopt.validation import Finding, Verdict, side_effects


class Conclusion(NamedTuple):
    sentence: str
    is_warning: bool = True


def conclusion(held_out: Judgement) -> Conclusion:
    run, verdict = held_out.run, held_out.verdict
    kept = f"the {len(run.rows):,} kept rows"
    match verdict.finding:
        case Finding.TOO_FEW_ROWS:
            return Conclusion("So few held-out rows cannot settle whether to use this model: judge it on more.")
        case Finding.USELESS:
            return Conclusion(f"Do not rely on this model: {_against_a_constant(held_out)}. {_win(held_out)}".strip())
        case Finding.BEATEN:
            price = f", and only if you accept {_price(verdict)}" if verdict.side_effects else ""
            use = "" if run.keeps_all else f" Use {kept} only if you need few rows{price}."
            return Conclusion(_win(held_out) + use)
        case Finding.KEPT_ALL:
            return Conclusion("Train on all rows: this run offers no smaller selection.", is_warning=False)
        case Finding.UNCHECKED:
            return Conclusion("This model is unchecked: judge it on test rows before you use it.")
        case Finding.WORSE:
            return Conclusion(f"All rows do better: use {kept} only if so few rows are worth the loss.")
        case Finding.SIDE_EFFECTS:
            return Conclusion(f"Use {kept} only if you accept {_price(verdict)}.")
        case Finding.BETTER:
            unbeaten = " or ".join(_rival_name(name, run) for name in verdict.unbeaten_rivals)
            but = f", but not clearly better than {unbeaten}" if unbeaten else ""
            return Conclusion(f"Use {kept}: they do better than all rows{but}.", is_warning=False)
    return Conclusion(f"Use {kept} if you want fewer rows: they show no clear difference from all rows.", False)


def grounds(held_out: Judgement) -> list[str]:
    """The sentences below the conclusion. They leave out what it, or the table of scores, already says."""
    run, report = held_out.run, held_out.report
    wording = run.wording
    sentences = [_kept(run)]
    if run.is_cut_short:
        sentences.append("The run was cut short, so a longer one may do better.")
    if lost := np.setdiff1d(run.data.classes, run.data.y[run.rows]).tolist():
        sentences.append(f"Classes lost, and never predicted: {listed(lost)}.")
    if held_out.unjudged_because:
        sentences.append(f"The kept rows' held-out score was not estimated, because {held_out.unjudged_because}.")
    elif report is None:
        sentences.append(f"The held-out rows give {wording.words} no value, as when they lack a class.")
    elif not run.keeps_all:
        change = wording.change(report.change, report.low, report.high)
        sentences += [f"Against all rows, they change held-out {wording.words} by {change}.", *_side_effects(held_out)]
    if run.certificate is not None:
        sentences.append(f"{run.certificate.summary()} That proof is about the training rows alone.")
    return sentences


def _against_a_constant(held_out: Judgement) -> str:
    baseline = held_out.verdict.baseline
    assert baseline is not None
    amount = "does no" if baseline.change <= 0 else "does hardly" if baseline.low > 0 else "is not clearly"
    return f"it {amount} better than always predicting {constant_words(held_out.run)}"


def _win(held_out: Judgement) -> str:
    """Name the rival that clearly wins, with both scores and the setting to try. It is empty if none does."""
    run, winner = held_out.run, held_out.verdict.winner
    if winner is None:
        return ""
    rival = held_out.verdict.rivals[winner]
    scores = f"{run.wording.words} {run.wording.score(rival.before)} against {run.wording.score(rival.after)}"
    if winner == "tuned":
        return f"Tuning the {learner_noun(run)} on all rows does better ({scores}): try {tuned_setting(held_out)}."
    return f"An ordinary tree with as many leaves does better ({scores}): try scikit-learn's, with max_leaf_nodes."


def _rival_name(name: str, run: Run) -> str:
    return f"the {learner_noun(run)} tuned on all rows" if name == "tuned" else "an ordinary tree with as many leaves"


def _kept(run: Run) -> str:
    n_rows = len(run.data)
    if run.result and run.result.kept_all_because:
        return f"Kept all {n_rows:,} rows, because {run.result.kept_all_because}."
    amount = f"{len(run.rows):,} of {n_rows:,} rows ({len(run.rows) / n_rows:.1%})"
    if run.front is not None:
        point = "knee, where the gain per row slows," if run.point is run.front.knee() else "chosen point"
        return f"The front's {point} keeps {amount}."
    return f"Kept {amount}." if run.result else f"{run.call.function.__name__} kept {amount}."


def _side_effects(held_out: Judgement) -> list[str]:
    """Only a search has the settings that protect these figures, so only its page names them."""
    run, verdict = held_out.run, held_out.verdict
    has_costs = costs_of(run.models.after) is not None
    sentences = side_effect_sentences(verdict, len(run.data.classes), has_costs, bool(run.result or run.front))
    is_from_these_rows = verdict.report is not None and side_effects(verdict.report, verdict.metric)
    return sentences if is_from_these_rows else [f"In cross-validation: {sentence}" for sentence in sentences]


def _price(verdict: Verdict) -> str:
    """The side effects, in a few words."""
    fallen = [effect.label for effect in verdict.side_effects if effect.figure == "recall"]
    classes = f"class {listed(fallen)}" if len(fallen) == 1 else f"{len(fallen):,} classes"
    prices = {"auc": "a lower AUC", "log_loss": "worse raw probabilities", "recall": f"more errors on {classes}"}
    return " and ".join(dict.fromkeys(prices[effect.figure] for effect in verdict.side_effects))
