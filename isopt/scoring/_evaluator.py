"""From columns to their metric and loss, a bounded number of predictions at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from isopt.classifiers import Loss
from isopt.core import Array, Floats
from isopt.data import Columns
from isopt.scoring._metrics import Metric
from isopt.scoring._metrics.losses import mean_loss
from isopt.scoring._responders import Responder
from isopt.scoring._responses import Response, are_usable
from isopt.scoring._truth import Truth

_PREDICTIONS = 1 << 19  # held at a time


@dataclass(frozen=True)
class Evaluator:
    """All that a worker needs to measure columns."""

    responder: Responder
    metric: Metric
    truth: Truth
    loss: Loss | None = None

    @property
    def kernel(self) -> Any:
        return self.responder.kernel

    def __call__(self, columns: Columns) -> Floats:
        """For each column its metric and its loss (0 if none is asked for). Both are NaN if it is unusable."""
        measured = np.full((len(columns), 2), np.nan)
        filled = np.flatnonzero(columns.sizes)
        wanted: list[Response] = [self.metric.response, "probabilities"] if self.loss else [self.metric.response]
        per_query = 1 if wanted[-1] in ("labels", "numbers") else max(len(self.truth.classes), 1)
        step = max(_PREDICTIONS // (len(self.truth) * per_query), 1)
        for start in range(0, len(filled), step):
            part = filled[start : start + step]
            batches = self.responder.respond(columns if len(part) == len(columns) else columns.take(part), wanted)
            usable = are_usable(batches[0])
            if usable.any():
                measured[part[usable]] = self._measure(batches if usable.all() else [b[usable] for b in batches])
        measured[~np.isfinite(measured).all(axis=1)] = np.nan
        return measured

    def _measure(self, batches: list[Array]) -> Floats:
        scores = self.metric.scores(batches[0], self.truth)
        losses = mean_loss(self.loss, batches[-1], self.truth) if self.loss else np.zeros(len(scores))
        return np.column_stack([scores, losses])
