"""What a selection found, in words and as JSON."""

from __future__ import annotations

import textwrap
from dataclasses import asdict, dataclass, fields
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from isopt import _documents
from isopt._types import Ints
from isopt.scoring._metrics import wording_of
from isopt.scoring._reference import BASIS_WORDS
from isopt.selection._guard import GuardReport

_EARLY = {"time-limit": "The time limit was reached", "interrupted": "The run was interrupted"}
_EARLY["callback"] = "The callback stopped the run"


@dataclass(frozen=True, eq=False, repr=False)
class SelectionResult:
    """The search scores compare predictions with what `score_on` names. Only `guard` speaks of unseen rows."""

    n_rows: int
    sample_indices: Ints
    classifier: str
    metric: str
    score_on: str
    search_score: float
    all_rows_search_score: float
    training_score: float  # on the true labels of all training rows
    all_rows_training_score: float
    guard: GuardReport | None
    unchecked_because: str | None  # why `guard` is None
    kept_all_because: str | None
    stop_reason: str
    class_counts: pd.DataFrame  # class, before, after
    history: pd.DataFrame
    size_curve: pd.DataFrame  # size, and the best search score seen at that size
    columns_scored: int
    columns_unusable: int
    seconds: float
    settings: dict[str, Any]

    @property
    def stopped_early(self) -> bool:
        """Whether this is only the best selection found before the run was cut short."""
        return self.stop_reason in _EARLY

    @property
    def lost_classes(self) -> list[Any]:
        return self.class_counts["class"][self.class_counts["after"] == 0].tolist()

    def verdict(self) -> str:
        """A few plain sentences: what was kept, the expected held-out change, and whether to use it."""
        kept = len(self.sample_indices)
        if self.kept_all_because:
            sentences = [f"Kept all {self.n_rows:,} rows, because {self.kept_all_because}."]
        else:
            sentences = [f"Kept {kept:,} of {self.n_rows:,} rows ({kept / self.n_rows:.1%})."]
        if self.stopped_early:
            sentences.append(f"{_EARLY[self.stop_reason]}, so this is the best selection found so far.")
        if self.guard is None:
            sentences.append(f"The held-out change was not estimated: {self.unchecked_because}.")
        else:
            change = wording_of(self.metric).change(self.guard.change, self.guard.low, self.guard.high)
            verb = "would change" if self.kept_all_because else "changes"
            sentences.append(f"Selection {verb} held-out {self.metric.replace('_', ' ')} by an estimated {change}.")
        if not self.kept_all_because:
            sentences.append(self._advice())
        if self.lost_classes:
            sentences.append(f"Classes lost, and never predicted: {', '.join(map(str, self.lost_classes))}.")
        return " ".join(sentences)

    def summary(self) -> str:
        """The verdict, the scores with all rows and with the kept rows, and how the search went."""
        scores = {"on the training labels": (self.all_rows_training_score, self.training_score)}
        if self.score_on != "training":
            scores[BASIS_WORDS[self.score_on]] = self.all_rows_search_score, self.search_score
        if self.guard is not None:
            rejected = " (of the rejected selection)" * bool(self.kept_all_because)
            scores[f"held out, in {self.guard.folds} folds{rejected}"] = (
                self.guard.all_rows_score,
                self.guard.selected_score,
            )
        heading = f"{self.metric.replace('_', ' ')} of {textwrap.shorten(self.classifier, 40)}"
        width = max(map(len, [heading, *scores])) + 2
        table = [f"{heading:{width}}  all rows  selected"] + [
            f"  {name:{width - 2}}" + "".join(f"{wording_of(self.metric).score(score):>10}" for score in pair)
            for name, pair in scores.items()
        ]
        unusable = f" ({self.columns_unusable:,} unusable)" * bool(self.columns_unusable)
        search = (
            f"{len(self.history)} rounds, {self.columns_scored:,} columns scored{unusable}, {self.seconds:.1f} s, "
            f"seed {self.settings['random_state']}; stopped by {self.stop_reason}."
        )
        return "\n".join([textwrap.fill(self.verdict(), 100), "", *table, "", search])

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The whole result as versioned JSON, which is also written to `path`, if given."""
        content = {
            name: value.to_dict("list") if isinstance(value, pd.DataFrame) else value
            for name, value in vars(self).items()
        }
        return _documents.to_json("result", content | {"guard": self.guard and asdict(self.guard)}, path)

    @classmethod
    def from_json(cls, source: str | PathLike[str]) -> SelectionResult:
        """Load a result from JSON text, or from the path of a file."""
        content = _documents.from_json("result", source, [field.name for field in fields(cls)])
        for name in ("class_counts", "history", "size_curve"):
            content[name] = pd.DataFrame({key: _with_nan(values) for key, values in content[name].items()})
        for name in (name for name in content if name.endswith("_score")):
            [content[name]] = _with_nan([content[name]])
        if guard := content["guard"]:
            content["guard"] = GuardReport(**dict(zip(guard, _with_nan(guard.values()), strict=True)))
        content["sample_indices"] = np.array(content["sample_indices"], dtype=np.int64)
        return cls(**content)

    def __repr__(self) -> str:
        return f"<SelectionResult: {len(self.sample_indices):,} of {self.n_rows:,} rows, {self.stop_reason}>"

    def _advice(self) -> str:
        if self.guard is None:
            return "Training scores flatter a selection, so check it on held-out rows before you use it."
        if self.guard.low > 0:
            return "Use the selection."
        if self.guard.high < 0:
            return "That is the cost of staying within your constraints: all rows would do better."
        if self.guard.change < 0:
            return "No gain is shown, and there may be a small cost: use the selection if you want fewer rows."
        return "The gain is not certain: use the selection if you want fewer rows."


def _with_nan(values: Any) -> list[Any]:
    return [np.nan if value is None else value for value in values]
