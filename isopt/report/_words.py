"""The page's sentences: its conclusion and the grounds for it, the model, and how that was chosen and judged."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from isopt.classifiers import costs_of
from isopt.report._estimators import Unwrapped, count_leaves
from isopt.report._judgement import Judgement
from isopt.report._run import Run
from isopt.report._table import listed, text
from isopt.selection import constant_in_words, side_effect_sentences
from isopt.validation import Finding, Verdict, side_effects


class _Words(NamedTuple):
    name: str
    missing: str  # what becomes of a missing value


_AT_THE_MEAN = (
    "A missing number counts as the mean of the kept rows, and a missing level as none of the levels. "
    "A level that no kept row has counts as missing."
)
_BY_DISTANCE = {
    "heom": "A missing value counts as the greatest difference from every kept row, so the other attributes decide.",
    "nan-heom": "A missing value is skipped, and the distance is taken from the attributes that both rows have.",
}
_OF_KINDS = {
    "tree": _Words(
        "a decision tree",
        "At a missing value, a row goes down every branch, in the proportions of the kept rows, and the leaves that it "
        "reaches share the decision. A level that no kept row has gets the answer of the test above it.",
    ),
    "logistic": _Words("a logistic regression", _AT_THE_MEAN),
    "linear": _Words("a linear regression", _AT_THE_MEAN),
    "naive-bayes": _Words(
        "a naive Bayes classifier",
        "A missing value leaves its attribute out for that row. A level that no kept row has counts as rare in "
        "every class.",
    ),
    "knn": _Words("a nearest-neighbour classifier", ""),
    "knn-regressor": _Words("a nearest-neighbour regression", ""),
}
_STOPS = {
    "no-improving-column": "it found no better subset",
    "max-rounds": "it had run the rounds that were allowed",
    "time-limit": "the time limit was reached",
    "interrupted": "it was interrupted",
    "callback": "the callback stopped it",
    "gap": "it was near enough to the bound",
}


def learner_noun(run: Run) -> str:
    return "regressor" if run.data.is_numeric else "classifier"


def constant_words(run: Run) -> str:
    return constant_in_words(run.data.is_numeric, costs_of(run.models.after) is not None)


def score(run: Run, value: float) -> str:
    return "unknown" if math.isnan(value) else run.metric.wording.score(value)


def model_name(run: Run) -> str:
    unwrapped = Unwrapped.of(run.models.after)
    words = _OF_KINDS.get(unwrapped.kind.name) if unwrapped.kind else None
    return words.name if words else type(unwrapped.final).__name__


def preparation(run: Run) -> str:
    """The steps of a Pipeline, if there are any."""
    return listed([type(step).__name__ for step in Unwrapped.of(run.models.after).steps])


def missing_values(run: Run) -> str:
    unwrapped = Unwrapped.of(run.models.after)
    words = _OF_KINDS.get(unwrapped.kind.name) if unwrapped.kind else None
    if words is None:
        own = f"{model_name(run)} treats missing values and unseen levels by its own rules, or refuses them."
    elif words.missing:
        own = words.missing
    else:
        own = _BY_DISTANCE.get(unwrapped.final.distance, "Under this distance, a missing number is refused.")
        own += " A level that no kept row has differs equally from all of them."
    if words is not None:
        own += " A level that no training row has, such as a misspelt one, counts as missing."
    if not unwrapped.steps:
        return own
    return f"The Pipeline's steps ({preparation(run)}) come first, and may fill in missing values. After them: {own}"


def guidance(run: Run) -> str:
    """Say that all rows, and perhaps a teacher, shaped a model that looks as if it came from a few rows."""
    if run.settings.get("score_on") != "teacher":
        return "All training rows had a part in choosing the kept rows."
    teacher = run.settings.get("teacher")
    guide = f"Another model, {teacher}," if teacher else "An ensemble of other models,"
    return (
        f"{guide} fitted on all training rows, guided the choice of rows. "
        "It has no part in the predictions, which come from the kept rows alone."
    )


def judged_rows(judged: Judgement) -> str:
    """The rows behind a judgement, in words that can follow "on"."""
    n_rows = len(judged.positions)
    if judged.source in ("test", "training"):
        return f"the {n_rows:,} {judged.source} rows"
    n_folds = len(judged.results)
    return f"{n_rows:,} rows held out in {n_folds} cross-validation fold{'s' * (n_folds > 1)}"


def tuned_setting(held_out: Judgement) -> str:
    return " and ".join(f"{name}={value}" for name, value in held_out.tuned_setting.items())


def tuning(held_out: Judgement) -> str:
    """What tuning chose, unless the conclusion already says so."""
    if "tuned" not in held_out.rivals:
        return f"{model_name(held_out.run)} has none of the usual parameters, so it was not tuned."
    if "tuned" in held_out.verdict.winners:
        return "Tuning never saw the rows that judge it."
    return f"Tuning, without the rows that judge it, chose {tuned_setting(held_out) or 'the present settings'}."


def distorted(distortions: pd.DataFrame) -> str:
    names = [f"“{text(name)}”" for name in distortions["attribute"]]
    return listed(names, most=3)


def stop(run: Run) -> str:
    return _STOPS.get(run.stop_reason, f"of {run.stop_reason}")


class Conclusion(NamedTuple):
    sentence: str
    is_warning: bool = True


def conclusion(held_out: Judgement) -> Conclusion:
    """The verdict as the page's headline. Only held-out rows have a say."""
    run, verdict = held_out.run, held_out.verdict
    kept = f"the {len(run.rows):,} kept rows"
    match verdict.finding:
        case Finding.TOO_FEW_ROWS:
            return Conclusion("So few held-out rows cannot settle whether to use this model: judge it on more.")
        case Finding.USELESS:
            return Conclusion(f"Do not rely on this model: {_against_a_constant(held_out)}. {_wins(held_out)}".strip())
        case Finding.BEATEN:
            price = f", and only if you accept {_price(verdict)}" if verdict.side_effects else ""
            use = "" if run.keeps_all else f" Use {kept} only if you need few rows{price}."
            return Conclusion(_wins(held_out) + use)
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


def _wins(held_out: Judgement) -> str:
    """A sentence for each rival that clearly wins, with both scores and the setting to try."""
    run, verdict = held_out.run, held_out.verdict
    sentences = []
    for name in verdict.winners:
        rival = verdict.rivals[name]
        scores = f"{run.wording.words} {run.wording.score(rival.before)} against {run.wording.score(rival.after)}"
        if name == "tuned":
            subject, setting = f"Tuning the {learner_noun(run)} on all rows", tuned_setting(held_out)
        else:
            subject = "An ordinary tree with as many leaves"
            setting = f"scikit-learn's with max_leaf_nodes={max(count_leaves(run.models.after), 2)}"
        sentences.append(f"{subject} does better ({scores}): try {setting}.")
    return " ".join(sentences)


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
    is_from_these_rows = held_out.report is not None and side_effects(held_out.report, verdict.metric)
    return sentences if is_from_these_rows else [f"In cross-validation: {sentence}" for sentence in sentences]


def _price(verdict: Verdict) -> str:
    """The side effects, in a few words."""
    fallen = [effect.label for effect in verdict.side_effects if effect.figure == "recall"]
    classes = f"class {listed(fallen)}" if len(fallen) == 1 else f"{len(fallen):,} classes"
    prices = {"auc": "a lower AUC", "log_loss": "worse raw probabilities", "recall": f"more errors on {classes}"}
    return " and ".join(dict.fromkeys(prices[effect.figure] for effect in verdict.side_effects))
