"""Predictions against what was observed."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from isopt.core import Floats
from isopt.plots._style import AFTER, INK, finished, new_axes

_SIZE = (4.6, 3.8)
_MOST_POINTS = 2_000


def draw_calibration(stated: Floats, observed: Floats, low: Floats, high: Floats) -> Figure:
    ax = new_axes("Calibrated probability", "Observed rate", _SIZE)
    ax.errorbar(stated, observed, [observed - low, high - observed], fmt="o", color=AFTER, label="Band of rows")
    _diagonal(ax, 0, min(1.0, 1.05 * np.nanmax([*stated, *high])))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return finished(ax)


def draw_predictions(actual: Floats, predicted: Floats) -> Figure:
    ax = new_axes("Actual", "Predicted", _SIZE)
    _scatter(ax, actual, predicted)
    _diagonal(ax, min(actual.min(), predicted.min()), max(actual.max(), predicted.max()))
    return finished(ax)


def draw_residuals(predicted: Floats, residuals: Floats) -> Figure:
    ax = new_axes("Predicted", "Actual less predicted", _SIZE)
    _scatter(ax, predicted, residuals)
    ax.axhline(0, color=INK, linestyle="--", linewidth=0.8, label="No error")
    return finished(ax)


def _diagonal(ax: Axes, low: float, high: float) -> None:
    ax.plot([low, high], [low, high], color=INK, linestyle="--", linewidth=0.8, label="Exact agreement")


def _scatter(ax: Axes, x: Floats, y: Floats) -> None:
    """Of many points, some at even steps of y, so that the extremes are among them."""
    shown = np.argsort(y)[np.linspace(0, len(y) - 1, min(len(y), _MOST_POINTS)).round().astype(int)]
    label = "Row" if len(shown) == len(y) else f"{len(shown):,} of {len(y):,} rows"
    ax.plot(x[shown], y[shown], "o", color=AFTER, markersize=3.5, markeredgewidth=0, alpha=0.5, label=label)
