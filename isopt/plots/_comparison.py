"""All rows against the kept rows: classes, principal components, effects, and predictions against the truth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, figure
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from isopt.core import Bools, Floats, Ints
from isopt.plots._style import AFTER, BEFORE, INK, Figure, finished, log_x_axis, new_axes, plain

_MARKERS = "os^DvP"
_MOST_NAMED = 30  # classes in a legend, or along a confusion matrix
_SIZE = (4.6, 3.8)
_MOST_POINTS = 2_000


def draw_class_counts(classes: Sequence[Any], before: Ints, after: Ints) -> figure.Figure:
    ax = _named_lines("Rows", classes)
    ax.barh(range(len(classes)), before, color=BEFORE, alpha=0.5, label="All rows")
    ax.barh(range(len(classes)), after, height=0.5, color=AFTER, label="Kept rows")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return finished(ax)


def draw_effects(names: Sequence[Any], before: Floats, after: Floats, are_ratios: bool) -> figure.Figure:
    ax = _named_lines("Odds ratio" if are_ratios else "Change in the prediction", names, longest=44)
    lines = np.arange(len(names))
    if are_ratios:
        before, after = np.clip([before, after], 1e-12, 1e12)
    ax.axvline(int(are_ratios), color=INK, linewidth=0.8)
    ax.hlines(lines, before, after, color=BEFORE, linewidth=1)
    ax.plot(before, lines, "o", color=BEFORE, markerfacecolor="white", label="All rows")
    ax.plot(after, lines, "o", color=AFTER, label="Kept rows")
    if are_ratios:
        log_x_axis(ax)
    return finished(ax)


def draw_components(points: Floats, labels: Ints, kept: Bools, classes: Sequence[Any], shares: Floats) -> figure.Figure:
    """Colour and shape tell the class. Kept rows are solid, and dropped ones pale and hollow."""
    names = [plain(name, 36) for name in classes[:_MOST_NAMED]]
    per_line = min(len(names), 10, max(1, 70 // (max(map(len, names)) + 6)))
    axis_labels = [f"Component {number} ({share:.0%} of the variance)" for number, share in enumerate(shares, 1)]
    ax = new_axes(axis_labels[0], axis_labels[1], (6.0, 4.6 + 0.21 * np.ceil(len(names) / per_line)))
    handles = []
    for label in range(len(classes)):
        colour = colormaps["tab10"](label % 10)
        style: dict[str, Any] = {"marker": _MARKERS[(label + label // 10) % len(_MARKERS)], "linestyle": ""}
        ax.plot(*points[(labels == label) & ~kept].T, **style, color=colour, ms=4, mfc="none", mew=0.7, alpha=0.55)
        layer = 4 - np.mean(labels == label)  # small classes lie on top
        handles += ax.plot(
            *points[(labels == label) & kept].T, **style, color=colour, ms=5.5, mec="white", mew=0.4, zorder=layer
        )
    key = [Line2D([], [], marker="o", linestyle="", color=INK, mfc=face) for face in (INK, "none")]
    legend: dict[str, Any] = {"frameon": False, "fontsize": 9, "handletextpad": 0.1, "columnspacing": 0.8}
    ax.figure.legend(key, ["Kept", "Dropped"], loc="outside upper center", ncols=2, **legend)
    title = f"The first {len(names)} of {len(classes):,} classes" if len(classes) > len(names) else None
    ax.figure.legend(handles[: len(names)], names, loc="outside lower center", ncols=per_line, title=title, **legend)
    return ax.figure.figure


def draw_confusion(classes: Sequence[Any], before: Ints, after: Ints, rows: str) -> figure.Figure:
    """Two matrices, shaded by each cell's share of its actual class. `rows` says which rows were predicted."""
    named, names = len(classes) <= _MOST_NAMED, [plain(name, 18) for name in classes]
    side = 3 + 0.2 * min(len(classes), _MOST_NAMED)
    whole = Figure(figsize=(2 * side + 1, side + 1), layout="constrained")
    whole.suptitle(f"Predictions for the {rows} rows")
    for ax, counts, fitted in zip(whole.subplots(1, 2, sharey=True), (before, after), ("all", "the kept"), strict=True):
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        ax.set(title=f"Fitted on {fitted} rows", xlabel="Predicted", ylabel="Actual")
        if named:
            ax.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 3 else 0)
            ax.set_yticks(range(len(names)), names)
            for i, j in np.argwhere(counts):
                colour = "white" if shares[i, j] > 0.6 else INK
                ax.text(j, i, str(counts[i, j]), color=colour, ha="center", va="center", fontsize=8)
        ax.label_outer()
    return whole


def _named_lines(x_label: str, names: Sequence[Any], longest: int = 28) -> Axes:
    ax = new_axes(x_label, "", (5.6, 1.2 + 0.24 * len(names)))
    ax.set_yticks(range(len(names)), [plain(name, longest) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.yaxis.grid(False)
    return ax


def draw_calibration(stated: Floats, observed: Floats, low: Floats, high: Floats) -> figure.Figure:
    ax = new_axes("Calibrated probability", "Observed rate", _SIZE)
    ax.errorbar(stated, observed, [observed - low, high - observed], fmt="o", color=AFTER, label="Band of rows")
    _diagonal(ax, 0, min(1.0, 1.05 * np.nanmax([*stated, *high])))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return finished(ax)


def draw_predictions(actual: Floats, predicted: Floats) -> figure.Figure:
    ax = new_axes("Actual", "Predicted", _SIZE)
    _scatter(ax, actual, predicted)
    _diagonal(ax, min(actual.min(), predicted.min()), max(actual.max(), predicted.max()))
    return finished(ax)


def draw_residuals(predicted: Floats, residuals: Floats) -> figure.Figure:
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
