"""The check of weighted rows, in words."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from isopt.core import some
from isopt.represent._check import ALL_COLUMNS, EFFECTIVE_SIZE, MODEL_CHANGE, UNSEEN
from isopt.represent._population import Population
from isopt.represent._search import Request
from isopt.represent._totals import RARE_LEVELS
from isopt.represent._units import Units
from isopt.subsets import binding_sentence

SAME_MODEL = 1e-4  # the most by which a probability may move, or a number in the target's standard deviations

_MOST_NAMED = 5


@dataclass(frozen=True)
class Facts:
    """What the summary says that is not in the check."""

    kept: str  # such as "12 of 365 groups (288 rows)"
    unit_name: str
    weight_range: tuple[float, float]
    carried: list[str]
    request: Request
    binding: tuple[str, ...]
    is_for_model_alone: bool
    stop_reason: str | None

    @classmethod
    def of(
        cls,
        population: Population,
        kept: Units,
        request: Request,
        binding: tuple[str, ...],
        is_for_model_alone: bool,
        stop_reason: str | None,
    ) -> Facts:
        count = f"{len(kept):,} of {population.n_units:,} {population.unit_name}"
        count += "" if population.unit_name == "rows" else f" ({len(kept.values):,} rows)"
        weights = float(kept.weights.min()), float(kept.weights.max())
        circumstances = request, binding, is_for_model_alone, stop_reason
        return cls(count, population.unit_name, weights, population.carried, *circumstances)


def summary(check: pd.DataFrame, facts: Facts) -> str:
    overall = check.loc[ALL_COLUMNS]
    least, most = facts.weight_range
    weights = (
        f"each of weight {_number(least)}"
        if f"{least:.4g}" == f"{most:.4g}"
        else f"with weights from {_number(least)} to {_number(most)}"
    )
    sentences = [
        f"Kept {facts.kept}, {weights}. Their effective sample size is {overall.kept[EFFECTIVE_SIZE]:,.0f}.",
        *_model(overall, facts),
        *_totals(check, facts),
        *_unseen(overall, facts),
    ]
    if lumped := [column for column, statistic in check.index if statistic.endswith(RARE_LEVELS)]:
        sentences.append(
            f"With more levels than kept rows, the rare levels count as one in: {some(lumped, _MOST_NAMED)}."
        )
    if facts.binding:
        sentences.append(binding_sentence(facts.binding))
    if facts.carried:
        sentences.append(
            f"Not matched, since they hold dates, identifiers or free text: {some(facts.carried, _MOST_NAMED)}."
        )
    if facts.stop_reason is not None:
        sentences.append(f"The search ended early ({facts.stop_reason}).")
    return "\n".join([*sentences, "The kept rows are real records: they anonymise nothing."])


def _model(overall: pd.DataFrame, facts: Facts) -> list[str]:
    sentences = []
    for name in overall.index.intersection(MODEL_CHANGE):
        is_same = overall.is_exact[name]
        verdict = "The model is the same as on all rows" if is_same else "The model is NOT the same as on all rows"
        sentences.append(f"{verdict}: the {name} is {overall.error[name]:.1e}.")
        if is_same:
            sentences[-1] += " That holds for these hyperparameters alone."
    if facts.is_for_model_alone:
        sentences.append("The rows were chosen for the model alone: set max_size, and they stand for the table too.")
    return sentences


def _totals(check: pd.DataFrame, facts: Facts) -> list[str]:
    lines = check[check.table.notna() & check.error.notna()]
    missed = lines[~lines.is_exact]
    if missed.empty:
        return [f"Exact: the row count, and all {len(lines) - 1:,} means, shares and totals."]
    (column, statistic), worst = missed.error.idxmax(), missed.error.max()
    columns = list(missed.index.unique("column"))
    sentences = [
        f"Exact: {len(lines) - len(missed):,} of the {len(lines):,} counts, means, shares and totals. "
        f"Not exact: {len(missed):,}, in {some(columns, _MOST_NAMED)}.",
        f"These are off by {missed.error.mean():.2g} standard deviations on average, against "
        f"{missed.random_error.mean():.2g} for random {facts.unit_name}. "
        f"The worst is {column} ({statistic}), by {worst:.2g}.",
    ]
    if not facts.request.is_free:
        sentences.append("Free weights without bounds could make more of them exact.")
    elif not facts.is_for_model_alone:
        sentences.append("To make more of them exact, raise max_size, or name the totals that matter.")
    return sentences


def _unseen(overall: pd.DataFrame, facts: Facts) -> list[str]:
    lines = overall.loc[overall.index.intersection(UNSEEN, sort=False)]
    lines = lines[lines.random_error > 0]
    if lines.empty:
        return []
    sentences = [
        f"Anything else is an estimate. The error in standard deviations, beside that of random {facts.unit_name}:"
    ]
    sentences += [
        f"  {name.capitalize()}: {line.error:.3f} against {line.random_error:.3f}." for name, line in lines.iterrows()
    ]
    if (lines.error > lines.random_error).any():
        sentences.append(f"So beyond what is exact, these {facts.unit_name} can do worse than random ones.")
    return sentences


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1_000 else f"{value:.3g}"
