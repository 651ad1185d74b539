"""What the figures share: colours, quiet axes, and users' names as plain text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import figure
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

INK, RULE, BEFORE, AFTER = "#1f2933", "#d9dee4", "#7b8794", "#0b69a3"


class Figure(figure.Figure):
    """A figure that a notebook displays even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        with any_glyph():
            self.savefig(image, format="png", bbox_inches="tight")
        return image.getvalue()


@contextmanager
def any_glyph() -> Iterator[None]:
    """Silence the warning that Matplotlib gives for each character that its font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


def new_axes(x_label: str, y_label: str, size: tuple[float, float] = (5.0, 3.4)) -> Axes:
    ax = Figure(figsize=size, layout="constrained").add_subplot()
    dress(ax, x_label, y_label)
    return ax


def dress(ax: Axes, x_label: str, y_label: str) -> None:
    """Label the axes, and give them a light grid and no box."""
    ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(BEFORE)
    ax.tick_params(which="both", color=BEFORE, labelcolor=INK, labelsize=9)
    ax.grid(color=RULE, linewidth=0.6)


def finished(ax: Axes) -> figure.Figure:
    """The figure, with a legend above the axes for whatever has a label."""
    whole = ax.figure.figure
    if ax.get_legend_handles_labels()[0]:
        whole.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9, columnspacing=1.2)
    return whole


def shortened(name: object, longest: int = 28) -> str:
    """One line, without its middle if it is long: names often differ only at the end."""
    line = " ".join(str(name).split())
    return line if len(line) <= longest else f"{line[: longest // 2]}…{line[1 - longest // 2 :]}"


def plain(name: object, longest: int = 28) -> str:
    """A short label that Matplotlib never reads as mathematics."""
    return shortened(name, longest).replace("$", r"\$")


def log_x_axis(ax: Axes) -> None:
    """Make the x axis logarithmic, with plain numbers at enough ticks. Call it once the data are drawn."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high / low < 300:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high / low > 6 else MaxNLocator(5, steps=[1, 2, 5]))
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:,.10g}"), minor_formatter=NullFormatter())
