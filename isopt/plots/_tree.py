"""A decision tree, drawn from left to right so that long names stay level and legible."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from isopt.core import Floats
from isopt.plots import _style

# Lengths are in points.
_FONT = 9.0
_LINE = 22.0
_PAD = 4.0
_GAP = 12.0
_LONGEST = 40  # characters
_RULE = "#9aa5b1"


class Box(NamedTuple):
    """One node. In a list of boxes the root comes first, and each subtree follows its top."""

    parent: int  # position in the list, or -1
    condition: str  # on the branch that leads here
    text: str
    note: str = ""
    label: int | None = None  # a leaf's class position, which picks its colour
    folded: bool = False  # whether it stands for nodes that are not drawn


def draw_tree(boxes: Sequence[Box], ax: Axes | None = None) -> Figure:
    """Draw on a new figure of the size that the text needs, or shrink the text to fit `ax`."""
    conditions = [_style.shortened(box.condition, _LONGEST) for box in boxes]
    texts = [f"{_style.shortened(box.text, _LONGEST)} {box.note}".rstrip() for box in boxes]
    widths = np.array([_width(text) + 2 * _PAD for text in texts])
    left = _lefts(boxes, widths, [_width(condition) for condition in conditions])
    y = _heights(boxes)
    size = np.array([(left + widths).max() + _GAP, y.max() + _LINE])
    if ax is None:
        ax = _style.Figure(figsize=tuple(size / 72)).add_axes((0, 0, 1, 1))
    figure = ax.figure.figure
    scale = min(1.0, *(np.array(ax.bbox.size) * 72 / figure.dpi / size))
    style = {"fontsize": _FONT * scale, "color": _style.INK, "parse_math": False, "usetex": False}
    branches = []
    for at, box in enumerate(boxes):
        ax.text(left[at] + _PAD, y[at], texts[at], style, va="center", bbox=_frame(box, scale))
        if at:
            fork = left[box.parent] + widths[box.parent] + _GAP / 2
            corners = (left[box.parent] + _PAD, y[box.parent]), (fork, y[box.parent]), (fork, y[at])
            branches.append([*corners, (left[at] + _PAD, y[at])])
            ax.text(fork + _GAP / 2, y[at] - 1.5, conditions[at], style, va="bottom")
    ax.add_collection(LineCollection(branches, colors=_RULE, linewidths=scale))
    ax.set(xlim=(0, size[0]), ylim=(size[1], 0))
    ax.set_axis_off()
    return figure


def _lefts(boxes: Sequence[Box], widths: Floats, conditions: list[float]) -> Floats:
    """Siblings line up, past their parent and the longest of their conditions."""
    room = np.zeros(len(boxes))
    np.maximum.at(room, [box.parent for box in boxes[1:]], conditions[1:])
    left = np.full(len(boxes), _GAP)
    for at, box in enumerate(boxes[1:], 1):
        left[at] = left[box.parent] + widths[box.parent] + room[box.parent] + 1.5 * _GAP
    return left


def _heights(boxes: Sequence[Box]) -> Floats:
    """Each end gets a line of its own, and a parent stands midway between its outer children."""
    children: list[list[int]] = [[] for _ in boxes]
    for at, box in enumerate(boxes[1:], 1):
        children[box.parent].append(at)
    y = _LINE * np.cumsum([not below for below in children])
    for at, below in reversed(list(enumerate(children))):
        if below:
            y[at] = (y[below[0]] + y[below[-1]]) / 2
    return y


def _frame(box: Box, scale: float) -> dict[str, object]:
    fill = "white" if box.label is None else _tint(box.label)
    return {
        "boxstyle": f"round,pad={_PAD / _FONT}",
        "facecolor": fill,
        "edgecolor": _RULE if box.label is None else fill,
        "linestyle": "--" if box.folded else "-",
        "linewidth": scale,
    }


def _tint(label: int) -> tuple[float, ...]:
    return tuple(0.65 + 0.35 * part for part in colormaps["tab10"](label % 10)[:3])


def _width(text: str) -> float:
    width, _, _ = text_to_path.get_text_width_height_descent(text, FontProperties(size=_FONT), ismath=False)
    return 1.03 * width  # hinting widens text on screen
