"""The sentences that open the page."""

from typing import Any

from isopt.pareto import Front
from isopt.scoring._metrics import wording_of
from isopt.scoring._reference import BASIS_WORDS
from isopt.study._diagnostics import Diagnostics

_UNCHECKED = "Training scores flatter a selection, so check it on held-out rows before you use it."
_NAMED_CLASSES = 10
_FEWEST_TEST_ROWS = 20  # below this, a bootstrap interval is too narrow to trust


def of_selection(selector: Any, found: Diagnostics) -> list[str]:
    if found.result is not None:
        return [found.result.verdict(), *_on_test_rows(found)]
    opening = f"{type(selector).__name__} kept {_kept(found)}.{_lost(found)}"
    return [opening, *(_on_test_rows(found) or [_UNCHECKED])]


def of_front(front: Front, found: Diagnostics) -> list[str]:
    sizes, metric = [point.size for point in front.points], _metric_words(front.metric)
    span = f"{len(sizes):,} selections, of {min(sizes):,} to {max(sizes):,} rows" if sizes[1:] else "one selection"
    knee, all_rows = (wording_of(front.metric).score(score) for score in (front.knee().score, front.all_rows_score))
    opening = (
        f"The front holds {span}. Its knee, where the gain per row slows, keeps {_kept(found)}. "
        f"Its {metric} {BASIS_WORDS[front.score_on]} is {knee}, against {all_rows} with all rows.{_lost(found)}"
    )
    if (best := front.at(front.n_rows)) is not front.knee():
        opening += (
            f" The best-scoring selection keeps {best.size:,} rows, for {wording_of(front.metric).score(best.score)}."
        )
    if front.stop_reason in ("time-limit", "interrupted"):
        opening += " The search was cut short, so this is the best front found so far."
    return [opening, *(_on_test_rows(found) or [_UNCHECKED])]


def _metric_words(metric: str) -> str:
    return metric.replace("_", " ")


def _kept(found: Diagnostics) -> str:
    kept, n_rows = len(found.sample_indices), found.n_rows
    return f"{kept:,} of {n_rows:,} rows ({kept / n_rows:.1%})"


def _lost(found: Diagnostics) -> str:
    lost = found.lost_classes
    names = ", ".join(map(str, lost[:_NAMED_CLASSES]))
    more = f" and {len(lost) - _NAMED_CLASSES:,} more" if lost[_NAMED_CLASSES:] else ""
    return f" Classes lost, and never predicted: {names}{more}." if lost else ""


def _on_test_rows(found: Diagnostics) -> list[str]:
    if not found.n_test_rows:
        return []
    before, after, change, low, high = found.scores.loc["test"]
    wording = wording_of(found.metric)
    opening = f"On the {found.n_test_rows:,} test rows, {wording.words} is {wording.score(before)}"
    if len(found.sample_indices) == found.n_rows:
        return [f"{opening}."]
    if found.n_test_rows < _FEWEST_TEST_ROWS:
        reading = "So few test rows cannot settle which is better."
    elif low > 0:
        reading = "The test rows favour the selection."
    elif high < 0:
        reading = "The test rows favour keeping all rows."
    else:
        reading = "The test rows show no clear difference."
    return [
        f"{opening} with all rows and {wording.score(after)} with the kept rows, "
        f"a change of {wording.change(change, low, high)}. {reading}"
    ]
