"""From the templates to HTML, in which a user's text stays text."""

from __future__ import annotations

import base64
import io
import re
from datetime import datetime
from importlib.metadata import version
from os import PathLike
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from isopt import __version__
from isopt.plots import any_glyph, shortened
from isopt.report import _table
from isopt.storage import write_text

_LIBRARIES = ("scikit-learn", "numpy", "pandas", "pyomo", "highspy")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML or UTF-8 cannot hold these
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# Text in pictures stays text, so that the browser's fonts draw every script.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "isopt", "text.usetex": False, "text.parse_math": True}


class Picture(NamedTuple):
    source: str
    width: int  # in CSS pixels
    height: int


def write_page(path: str | PathLike[str], template: str, heading: str, content: dict[str, Any]) -> None:
    """Fill a template that extends `frame.html` with `content`, and write it as one self-contained file."""
    environment = Environment(
        loader=PackageLoader("isopt.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        shortened=shortened,
        count="{:,}".format,
        percent=_table.percent,
        setting=lambda value: _table.text(_ADDRESS.sub("", str(value))),
    )
    environment.tests.update(missing=pd.isna)
    environment.globals.update(
        picture=_picture,
        heading=heading,
        date=datetime.now().astimezone().date().isoformat(),
        versions={"isopt": __version__} | {name: version(name) for name in _LIBRARIES},
    )
    with any_glyph(), rc_context(_SVG):  # type: ignore[arg-type]
        page = environment.get_template(template).render(content)
    write_text(path, _printable(page))


def _picture(figure: Figure) -> Picture:
    """An SVG for an `img` element, in which browsers run and fetch nothing."""
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    encoded = base64.b64encode(_printable(svg.getvalue()).encode()).decode()
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return Picture(f"data:image/svg+xml;base64,{encoded}", width, height)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)
