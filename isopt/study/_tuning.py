"""What `tune` found, in words and as JSON."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from isopt.scoring import wording_of
from isopt.selection import describe
from isopt.storage import to_json

_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """What `tune` found. Every score is on true labels, and signed so that higher is better."""

    selector: Any  # with the best settings, fitted on all rows
    best_params: dict[str, Any]
    metric: str
    choose_by: str
    _settings: list[dict[str, Any]]
    _scores: pd.DataFrame

    @property
    def best_score(self) -> float:
        """The best of many scores, and so an optimistic one."""
        return float(self._scores["score"].iloc[0])

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C left some settings untried."""
        return len(self._scores) < len(self._settings)

    def to_frame(self) -> pd.DataFrame:
        """A line for each setting, best first. One that cannot meet the constraints scores NaN."""
        values = [{name: describe(value) for name, value in setting.items()} for setting in self._settings]
        frame = pd.DataFrame(values, dtype=object).loc[self._scores.index].join(self._scores)
        return frame.reset_index(drop=True)

    def summary(self) -> str:
        """The leading settings, and the best one."""
        shown = self.to_frame().head(_SHOWN)
        for name in ("score", "all_rows_score"):
            shown[name] = [wording_of(self.metric).score(s) if np.isfinite(s) else "infeasible" for s in shown[name]]
        shown["share_kept"] = [f"{share:.1%}" if np.isfinite(share) else "" for share in shown["share_kept"]]
        table = shown.rename(columns={"all_rows_score": "all rows", "share_kept": "kept"}).to_string(index=False)
        best = ", ".join(f"{name}={describe(value)!r}" for name, value in self.best_params.items())
        notes = [f"The run was interrupted after {len(self._scores)} of {len(self._settings)} settings."]
        notes = notes * self.interrupted + ["The best of many scores is optimistic: confirm it on held-out rows."]
        metric = wording_of(self.metric).words
        heading = f"The best {len(shown)} of {len(self._scores):,} settings, by {self.choose_by} {metric}"
        return "\n".join([heading, "", table, "", f"Best: {best}", textwrap.fill(" ".join(notes), 100)])

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """Every setting's scores and the best one's rows as versioned JSON, also written to `path`, if given."""
        content = {
            "metric": self.metric,
            "choose_by": self.choose_by,
            "interrupted": self.interrupted,
            "best_params": {name: describe(value) for name, value in self.best_params.items()},
            "best_score": self.best_score,
            "sample_indices": self.selector.sample_indices_,
            "settings": self.to_frame().to_dict("records"),
        }
        return to_json("tuning", content, path)

    def __repr__(self) -> str:
        return f"<Tuning: {len(self._scores):,} settings, the best {wording_of(self.metric).score(self.best_score)}>"
