"""A front in words and as a short table."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from isopt.scoring import BASIS_WORDS, wording_of

if TYPE_CHECKING:
    from isopt.pareto._front import Front

_SHOWN = 12
_EARLY = {"time-limit": "The time limit was reached", "interrupted": "The run was interrupted"}


def summarise(front: Front, frame: pd.DataFrame) -> str:
    """`frame` is the front's `to_frame` or `held_out`."""
    knee, is_tested = front.points.index(front.knee()), "held_out_score" in frame
    shown = frame.iloc[sorted({knee, *_spread(frame["size"])})]
    scale, unit = (100, "points per row") if wording_of(front.metric).is_share else (1, "gain per row")

    def scores(name: str, of_all_rows: float) -> list[str]:
        return [wording_of(front.metric).score(score) for score in (*shown[name], of_all_rows)]

    table = {
        "rows": [f"{size:,}" for size in (*shown["size"], front.n_rows)],
        "kept": [f"{share:.1%}" for share in (*shown["share"], 1)],
        "search score": scores("search_score", front.all_rows_score),
    }
    if is_tested:
        table["held out"] = scores("held_out_score", frame["all_rows_held_out_score"][0])
    if "row_value" in frame:
        table[unit] = [*(f"{scale * value:.3g}" for value in shown["row_value"]), ""]
    if "votes" in frame:
        table["votes"] = [*map(str, shown["votes"]), ""]
    cells = [[cell.rjust(max(map(len, [name, *column]))) for cell in (name, *column)] for name, column in table.items()]
    notes = ["", *("knee" if position == knee else "" for position in shown.index), "all rows"]
    lines = ["  ".join(line).rstrip() for line in zip(*cells, notes, strict=True)]
    return "\n".join([textwrap.fill(_heading(front, len(shown), is_tested), 100), "", *lines])


def _spread(sizes: pd.Series) -> list[int]:
    """The positions of a few points, about evenly spaced in the logarithm of size."""
    if len(sizes) <= _SHOWN:
        return list(range(len(sizes)))
    return (np.searchsorted(sizes, np.geomspace(sizes.min(), sizes.max(), _SHOWN) + 0.5) - 1).tolist()


def _heading(front: Front, n_shown: int, is_tested: bool) -> str:
    count, k = len(front.points), front.settings.get("n_neighbors")
    shown = f" ({n_shown} shown)" * (n_shown < count)
    sentences = [
        f"{count} point{'s' * (count != 1)}{shown} for {textwrap.shorten(front.classifier, 40)}, by {front.method}.",
        f"The search score is {wording_of(front.metric).words} {BASIS_WORDS[front.score_on]}.",
    ]
    if front.classifier == "knn":
        sentences.append(f"The points use k = {k}, and all rows k = {front.settings['all_rows_n_neighbors']}.")
    if front.stop_reason in _EARLY:
        sentences.append(f"{_EARLY[front.stop_reason]}, so this is the front found so far.")
    if not is_tested:
        sentences.append("Search scores flatter a selection, so check a point on held-out rows before you use it.")
    return " ".join(sentences)
