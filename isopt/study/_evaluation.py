"""What `evaluate` found, in words and as JSON."""

from __future__ import annotations

import textwrap
from dataclasses import asdict, dataclass
from os import PathLike

import numpy as np
import pandas as pd

from isopt.scoring import wording_of
from isopt.storage import to_json
from isopt.study._checkpoint import Record
from isopt.validation import Interval, not_exact, paired_interval

_TITLES = {
    "all_rows": "all rows",
    "selected": "selected rows",
    "random": "as many random rows",
    "svm": "SVM, all rows",
    "random_forest": "random forest, all rows",
    "adaboost": "AdaBoost, all rows",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found. Every score is on true labels, and signed so that higher is better."""

    classifier: str
    metric: str
    design: str  # the kind of splits, in words
    n_rows: int
    n_splits: int  # that were asked for
    _records: list[Record]

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C left some splits undone."""
        return len(self._records) < self.n_splits

    @property
    def change(self) -> Interval:
        """The mean test score of the selected rows less that of all rows, with its paired t interval."""
        return self._lead_over("all_rows")

    @property
    def change_over_random(self) -> Interval:
        """The same, against random subsets of the same size."""
        return self._lead_over("random")

    def to_frame(self) -> pd.DataFrame:
        """A line for each split: its seed, its sizes, the selection's seconds, and the scores."""
        return pd.DataFrame(self._records).rename_axis("split")

    def summary(self) -> str:
        """The mean scores, the changes with their intervals, and what they show."""
        frame = self.to_frame()
        means = frame.mean()
        table = [f"{'':24}{'rows':>8}{'train':>10}{'test':>10}"]
        for name in (name for name in _TITLES if f"test_{name}" in frame):
            rows = means["n_kept" if name in ("selected", "random") else "n_train"]
            scores = (means.get(f"{part}_{name}", np.nan) for part in ("train", "test"))
            cells = "".join(
                f"{'' if np.isnan(score) else wording_of(self.metric).score(score):>10}" for score in scores
            )
            table.append(f"{_TITLES[name]:24}{rows:8,.0f}{cells}")
        changes = [
            f"Selected against {title}: {wording_of(self.metric).change(lead.estimate, lead.low, lead.high)}"
            for title, lead in {"all rows": self.change, "random rows": self.change_over_random}.items()
            if not np.isnan(lead.estimate)
        ]
        classifier = textwrap.shorten(self.classifier, 40)
        heading = f"Mean {wording_of(self.metric).words} of {classifier} over {len(frame)} {self.design}"
        return "\n".join([heading, "", *table, "", *changes, "", textwrap.fill(self._verdict(frame), 100)])

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The whole evaluation as versioned JSON, which is also written to `path`, if given."""
        content = {name: value for name, value in vars(self).items() if name != "_records"} | {
            "interrupted": self.interrupted,
            "change": asdict(self.change),
            "change_over_random": asdict(self.change_over_random),
            "means": self.to_frame().drop(columns="seed").mean().to_dict(),
            "splits": self._records,
        }
        return to_json("evaluation", content, path)

    def __repr__(self) -> str:
        return (
            f"<Evaluation: {wording_of(self.metric).change(self.change.estimate, self.change.low, self.change.high)}>"
        )

    def _lead_over(self, other: str) -> Interval:
        frame = self.to_frame()
        differences = (frame["test_selected"] - frame[f"test_{other}"]).dropna().to_numpy()
        if not len(differences):
            return Interval(np.nan, np.nan, np.nan)
        interval = paired_interval(differences)
        if (frame["n_kept"] < frame["n_train"]).any():
            interval = not_exact(interval, min(frame["n_test"].sum(), self.n_rows), frame["test_selected"].mean())
        return interval.within_range_of(wording_of(self.metric))

    def _verdict(self, frame: pd.DataFrame) -> str:
        sentences = [f"The run was interrupted after {len(frame)} of {self.n_splits} splits."] * self.interrupted
        if np.isnan(self.change.estimate):
            return " ".join([*sentences, "The metric has no value on these splits' test rows."])
        if np.isnan(self.change.low):
            return " ".join([*sentences, "One split gives no interval."])
        if self.change.low > 0:
            sentences.append("Selection helps on this table.")
        elif self.change.high < 0:
            sentences.append("Selection harms on this table.")
        else:
            sentences.append("Neither a gain nor a loss is shown.")
        if kept_all := int((frame["n_kept"] == frame["n_train"]).sum()):
            sentences.append(f"All rows were kept in {kept_all} of the splits.")
        return " ".join([*sentences, "The splits share rows, so these paired t intervals are optimistic."])
