"""From a selection or a front to the page."""

from __future__ import annotations

import base64
import copy
import io
import re
from importlib.metadata import version
from os import PathLike
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from isopt import __version__
from isopt._files import write_text
from isopt._types import Data
from isopt.classifiers import C45Tree
from isopt.data._training import TrainingSet
from isopt.pareto import Front
from isopt.plots._style import any_glyph, shortened
from isopt.report import _tables, _verdict
from isopt.scoring._metrics import wording_of
from isopt.scoring._reference import BASIS_WORDS
from isopt.study._diagnostics import Diagnostics, diagnose

_LIBRARIES = ("scikit-learn", "numpy", "pandas", "pyomo", "highspy")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML or UTF-8 cannot hold these
# Text in pictures stays text, so that the browser's fonts draw every script.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "isopt", "text.usetex": False, "text.parse_math": True}


class Picture(NamedTuple):
    source: str
    width: int  # in CSS pixels
    height: int


def write_report(
    path: str | PathLike[str],
    selector: Any,
    X: Data,
    y: Data,
    *,
    X_test: Data = None,
    y_test: Data = None,
    title: str | None = None,
    notes: str = "",
    command: str | None = None,
) -> None:
    """Write one HTML page with the verdict, the analyses of `diagnose`, the kept rows and the settings.

    The page has no scripts and needs no network. It holds values from the table, so share it as you would the data.

    Parameters
    ----------
    selector
        A fitted selector, or a front.
    X, y, X_test, y_test
        As for `diagnose`.
    title
        The page's heading.
    notes
        Plain text on how the table was read.
    command
        The shell line that repeats the run.
    """
    found = diagnose(selector, X, y, X_test=X_test, y_test=y_test)
    if isinstance(selector, Front):
        template, content = "front.html", _front_content(selector, found, () if X_test is None else (X_test, y_test))
    else:
        template, content = "selection.html", _selection_content(selector, found)
    with any_glyph(), rc_context(_SVG):  # type: ignore[arg-type]
        page = (
            _environment(found.metric)
            .get_template(template)
            .render(
                content,
                found=found,
                title=title,
                notes=notes,
                command=command,
                n_rows=found.n_rows,
                kept_rows=_tables.kept_rows(TrainingSet.of(X, y), found.sample_indices, getattr(y, "name", None)),
                draws_trees=isinstance(found.estimators.after, C45Tree),
                versions={"isopt": __version__} | {name: version(name) for name in _LIBRARIES},
            )
        )
    write_text(path, _printable(page))


def _selection_content(selector: Any, found: Diagnostics) -> dict[str, Any]:
    result, seeded = found.result, copy.copy(selector)
    if result is not None:
        seeded.random_state = result.settings["random_state"]
    return {
        "result": result,
        "verdict": _verdict.of_selection(selector, found),
        "classifier": result.classifier if result else f"knn, with {selector.n_neighbors} neighbours",
        "settings": result.settings if result else selector.get_params(),
        "call": re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(seeded.__repr__(N_CHAR_MAX=10_000).split())),
    }


def _front_content(front: Front, found: Diagnostics, test: tuple[Data, ...]) -> dict[str, Any]:
    return {
        "result": None,
        "front": front,
        "test": test,
        "front_table": _tables.front_points(front, front.held_out(*test) if test else front.to_frame()),
        "verdict": _verdict.of_front(front, found),
        "classifier": front.classifier,
        "settings": {name: getattr(front, name) for name in ("method", "classifier", "metric", "score_on")}
        | front.settings,
        "call": None,
    }


def _environment(metric: str) -> Environment:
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
        number=_tables.number,
        percent=_tables.percent,
        score=wording_of(metric).score,
    )
    environment.tests.update(missing=pd.isna)
    environment.globals.update(
        metric=metric.replace("_", " "),
        change=wording_of(metric).change,
        picture=_picture,
        tables=_tables,
        basis=BASIS_WORDS,
    )
    return environment


def _picture(figure: Figure) -> Picture:
    """An SVG for an `img` element, in which browsers run and fetch nothing."""
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    encoded = base64.b64encode(_printable(svg.getvalue()).encode()).decode()
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return Picture(f"data:image/svg+xml;base64,{encoded}", width, height)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)
