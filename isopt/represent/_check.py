"""The honest check: the kept rows beside the table and beside a random sample, also on what the search never saw."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from isopt.core import Floats
from isopt.represent._kernel import Viewer, Views
from isopt.represent._population import Population
from isopt.represent._totals import Priority, Totals
from isopt.represent._units import Units

ALL_COLUMNS = "all columns"
UNSEEN = ("unseen shares under three conditions", "unseen smooth functions", "unseen losses in the tails")
MODEL_CHANGE = ("largest change in a probability", "largest change in a prediction")
EFFECTIVE_SIZE = "effective sample size"

_EXACT = 1e-7  # in standard deviations
_N_UNSEEN = 60  # statistics of each kind
_MEAN_ABSOLUTE = np.sqrt(2 / np.pi)  # the mean size of a normal error, in its standard deviations
_SHARES = np.linspace(0, 1, 201)


def check(population: Population, sample: Units, totals: Totals, kept: Units, rng: np.random.Generator) -> pd.DataFrame:
    """The table that `RepresentativeSelector.check_` describes. It is worked out apart from the solver."""
    rows = kept.as_rows()
    # A simple random sample of as many units errs by this many of their standard deviations.
    luck = _MEAN_ABSOLUTE * np.sqrt(1 / len(kept) - 1 / population.n_units)

    lines = totals.lines
    deviations = lines.deviation.where(lines.deviation > 0, np.inf)
    excess = totals.errors_of(kept)
    means, errors = lines["mean"] + excess, abs(excess) / deviations
    count_error = abs(rows.weights.sum() / population.weight - 1)
    errors.iloc[0] = count_error
    figures = pd.DataFrame(
        {
            "table": lines["mean"] * np.where(lines.is_total, population.weight, 1),
            "kept": means * np.where(lines.is_total, rows.weights.sum(), 1),
            "error": errors,
            "random_error": luck * lines.unit_deviation / deviations,
            "is_exact": (errors <= _EXACT) & (count_error <= _EXACT or ~lines.is_total),
            "is_named": lines.priority == Priority.NAMED,
        }
    )[lines.priority != Priority.MODEL]

    overall = {EFFECTIVE_SIZE: {"table": population.n_units, "kept": kept.weights.sum() ** 2 / (kept.weights**2).sum()}}
    for name, (error, unit_deviation) in _unseen_errors(population, sample, kept, rng).items():
        overall[name] = {"error": error, "random_error": luck * unit_deviation}
    more = pd.DataFrame(overall.values(), pd.MultiIndex.from_product([[ALL_COLUMNS], overall]))
    whole = pd.concat([figures, more.assign(is_exact=False, is_named=False)]).rename_axis(figures.index.names)
    place = {name: number for number, name in enumerate([ALL_COLUMNS, *population.schema.names])}
    return whole.iloc[np.argsort([place[name] for name, _ in whole.index], kind="stable")]


def unseen_error(checked: pd.DataFrame) -> float:
    """The mean error over the kinds of unseen statistic."""
    return float(checked.loc[ALL_COLUMNS].error.reindex(UNSEEN).mean())


def quantile_curves(population: Population, sample: Units, kept: Units) -> pd.DataFrame:
    """Each numeric column's quantiles, in the table and in the kept rows."""
    curves = {}
    for source, rows in {"table": sample.as_rows(), "kept": kept.as_rows()}.items():
        rows = rows.take(np.arange(0, len(rows), len(rows) // 20_000 + 1))
        for j in np.flatnonzero(population.schema.n_levels == 0):
            is_known = ~np.isnan(rows.values[:, j])
            if is_known.any():
                values, weights = rows.values[is_known, j], rows.weights[is_known]
                curves[population.schema.names[j], source] = np.quantile(
                    values, _SHARES, weights=weights, method="inverted_cdf"
                )
    return pd.DataFrame(curves, _SHARES)


def _unseen_errors(
    population: Population, sample: Units, kept: Units, rng: np.random.Generator
) -> dict[str, tuple[float, float]]:
    """For each kind of unseen statistic, the kept rows' mean error and the units' mean deviation."""
    rows = sample.as_rows()
    reference = rows.values[rng.integers(len(rows), size=2_000)]
    viewer = Viewer(reference, population.schema.n_levels > 0)
    if not sum(map(len, viewer.views(reference))):
        return {}
    unseen = _random_statistics(viewer.views(reference), rng)

    pivots = unseen(viewer.views(reference)).mean(axis=0)
    chunks = sample.with_weights(sample.weights / rows.weights.sum()).chunks()
    sums = np.sum([chunk.moments(unseen(viewer.views(chunk.values)) - pivots) for chunk in chunks], axis=0)
    shifts = sums[0]
    deviations, unit_deviations = np.sqrt(np.maximum(sums[1:] - shifts**2, 0))
    kept_rows = kept.as_rows()
    errors = abs(
        np.average(unseen(viewer.views(kept_rows.values)) - pivots, axis=0, weights=kept_rows.weights) - shifts
    )

    found = {}
    for name, kind in zip(UNSEEN, np.split(np.arange(len(errors)), len(UNSEEN)), strict=True):
        if len(varying := kind[deviations[kind] > 1e-4]):
            found[name] = tuple(
                (figures[varying] / deviations[varying]).mean() for figures in (errors, unit_deviations)
            )
    return found


def _random_statistics(reference: Views, rng: np.random.Generator) -> Callable[[Views], Floats]:
    """A function from rows to random statistics of the three kinds, as rows x statistics."""
    n_numbers, n_rows = reference.ranks.shape
    n_attributes = n_numbers + len(reference.codes)
    # A condition holds a number to one side of a random row's, or a level to that row's.
    attributes = np.array([np.resize(rng.permutation(n_attributes), 3) for _ in range(_N_UNSEEN)])
    limits = np.vstack([reference.ranks, reference.codes])[attributes, rng.integers(n_rows, size=(_N_UNSEEN, 1))]
    is_upper = rng.random(attributes.shape) < 0.5
    is_level = attributes >= n_numbers
    lows = np.where(is_level | ~is_upper, limits, -np.inf)[..., None]
    highs = np.where(is_level | is_upper, limits, np.inf)[..., None]

    # A score adds a random multiple of each number, and a random amount for each level.
    slopes = rng.normal(size=(2 * _N_UNSEEN, n_numbers)).astype(np.float32)
    amounts = rng.normal(size=(len(reference.codes), 64, 2 * _N_UNSEEN)).astype(np.float32)

    def scores(views: Views) -> Floats:
        of_levels = (
            amount[codes.astype(int) % len(amount)] for amount, codes in zip(amounts, views.codes, strict=True)
        )
        return sum(of_levels, views.standardised.T @ slopes.T)

    usual = scores(reference)
    centres, spreads = usual.mean(axis=0), np.maximum(usual.std(axis=0), 1e-9)
    phases = rng.uniform(0, 2 * np.pi, _N_UNSEEN).astype(np.float32)
    thresholds = np.quantile((usual - centres) / spreads, 0.9, axis=0)[_N_UNSEEN:].astype(np.float32)

    def statistics(views: Views) -> Floats:
        tested = np.vstack([views.ranks, views.codes])[attributes]
        shares = ((tested >= lows) & (tested <= highs)).all(axis=1).T
        smooth, tails = np.hsplit((scores(views) - centres) / spreads, 2)
        return np.hstack([shares, np.cos(smooth + phases), np.maximum(tails - thresholds, 0)])

    return statistics
