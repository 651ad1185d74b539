"""Scoring a saved model on those rows of a later file that have a label."""

from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Array, Floats, some
from isopt.scoring import METRICS, EvaluationTargets, Metric, Predictions, is_named

_MOST_CELLS = 6_000_000  # of the labels, predictions and probabilities that are held: past it, rows are thinned


class Checking:
    """Collects the labelled rows' predictions batch by batch, and scores them at the end."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._classes: Any = getattr(model, "classes_", None)
        self._held: list[Floats] = []  # a line for each row: its target, its prediction and any probabilities
        self._share = 1.0  # of the labelled rows, that are held
        self._rng = np.random.default_rng(0)
        self._n_labelled = 0
        self._n_strange = 0
        self._strange_label: Any = None

    def add(self, y: pd.Series, predictions: Array, probabilities: Floats | None) -> None:
        has_target = y.notna().to_numpy()
        if probabilities is None:
            is_known = ~y.map(lambda cell: isinstance(cell, str)).to_numpy(bool) & has_target
            lines = np.column_stack([y.where(is_known).to_numpy(float), predictions])
        else:
            classes = pd.Index(self._classes.tolist(), dtype=object)
            true = classes.get_indexer(pd.Index(y, dtype=object))
            lines = np.column_stack([true, np.searchsorted(self._classes, predictions), probabilities])
            is_known = true >= 0
        if (is_strange := has_target & ~is_known).any():
            self._n_strange += int(is_strange.sum())
            self._strange_label = y[is_strange].iloc[0]
        self._n_labelled += int(is_known.sum())
        self._held.append(self._sampled(lines[is_known], self._share))
        if sum(part.size for part in self._held) > _MOST_CELLS:
            self._held = [self._sampled(part, 0.5) for part in self._held]
            self._share /= 2

    def to_dict(self) -> dict[str, Any]:
        """Scores are signed as in scikit-learn, so that higher is better."""
        found = self._predictions()
        content: dict[str, Any] = {"n_labelled": self._n_labelled, "n_unknown_labels": self._n_strange, "scores": None}
        if found is not None:
            content["scores"] = {metric.name: score for metric, score in self._scores(found)}
            content["recalls"] = None if self._classes is None else found.recalls().to_dict()
        return content

    def summary(self) -> str:
        lines = []
        if (found := self._predictions()) is not None:
            sample = f" (a random {len(found):,} of them)" if len(found) < self._n_labelled else ""
            unweighted = ", each counted once" * (self._model.sample_weight_ is not None)
            lines.append(f"Scores on the {self._n_labelled:,} rows whose target is known{sample}{unweighted}:")
            lines += [
                f"  {metric.wording.words} {metric.wording.score(score)}" for metric, score in self._scores(found)
            ]
            if self._classes is not None:
                recalls = [f"{label} {recall:.1%}" for label, recall in found.recalls().dropna().items()]
                counts = pd.Series(found.true).value_counts(normalize=True)
                lines.append(f"  recall by class: {some(recalls)}")
                lines.append(f"  Always predicting {counts.index[0]} would be right on {counts.iloc[0]:.1%}.")
        if self._n_strange:
            fault = "is no number"
            if self._classes is not None:
                fault = f"is none of the model's classes ({some(list(map(str, self._classes)))})"
            lines.append(
                f"Not scored: {self._n_strange:,} of the rows, whose target, such as {str(self._strange_label)!r}, "
                f"{fault}."
            )
        return "\n".join(lines)

    def _sampled(self, lines: Floats, share: float) -> Floats:
        return lines if share == 1 else lines[self._rng.random(len(lines)) < share]

    def _predictions(self) -> Predictions | None:
        if not self._n_labelled:
            return None
        self._held = [np.concatenate(self._held)]
        true, predicted, *_ = self._held[0].T
        if self._classes is None:
            return Predictions(EvaluationTargets(np.empty(0), true.copy()), {"numbers": predicted.copy()})
        costs = self._model.costs_
        return Predictions(
            EvaluationTargets(self._classes, true.astype(np.int32)),
            {"labels": predicted.astype(np.int16), "probabilities": self._held[0][:, 2:].T.copy()},
            costs=None if costs is None else pd.DataFrame(np.asarray(costs), self._classes, self._classes),
        )

    def _scores(self, found: Predictions) -> list[tuple[Metric, float]]:
        """By the model's own metric first, and then by the usual ones, where these rows can tell."""
        own = [self._model.metric_] if self._model.metric_ and is_named(self._model.metric_) else []
        costs = [] if found.costs is None else ["expected_cost"]
        usual = ("rmse", "mae", "r2") if self._classes is None else ("accuracy", "roc_auc_ovr", "neg_log_loss")
        by_words: dict[str, Metric] = {}
        for metric in [*map(found.metric, own + costs), *(METRICS[name] for name in usual)]:
            by_words.setdefault(metric.wording.words, metric)
        with np.errstate(all="ignore"):
            scores = [(metric, found.score(metric)) for metric in by_words.values()]
        return [(metric, score) for metric, score in scores if np.isfinite(score)]
