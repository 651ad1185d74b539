"""Areas under the ROC and precision-recall curves. Under a teacher, each query counts for every class in part."""

from typing import Literal

import numpy as np

from isopt._compiled import compiled
from isopt._types import Array, Floats, Ints
from isopt.scoring._metrics.base import Metric, positive_class, require_two_classes
from isopt.scoring._metrics.sorting import sort_into
from isopt.scoring._metrics.wording import Wording
from isopt.scoring._responses import Response
from isopt.scoring._truth import Truth

_CURVES = ("roc", "precision-recall")


class Area(Metric):
    """Of each class against the rest, averaged over the classes that occur. Of two classes, one is enough."""

    def __init__(
        self,
        name: str,
        title: str,
        curve: Literal["roc", "precision-recall"],
        response: Response,
        by_class_size: bool = False,
    ) -> None:
        self.wording = Wording(name, is_share=True, title=title)
        self.response = response
        self._curve = curve
        self._by_class_size = by_class_size

    def check(self, truth: Truth) -> None:
        super().check(truth)
        if self.name == "roc_auc":
            require_two_classes(self.name, truth, instead="roc_auc_ovr")

    def values(self, responses: Array, truth: Truth) -> Floats:
        return self._areas(responses, truth, np.ones((1, len(truth)), np.int32))[:, 0]

    def resampled(self, line: Array, truth: Truth, times: Ints) -> Floats:
        return self._areas(line[None], truth, times)[0]

    def _areas(self, responses: Floats, truth: Truth, times: Ints) -> Floats:
        """Lines x draws."""
        judged = np.arange(len(truth.classes))
        if len(judged) == 2:
            judged = np.array([1 if self._curve == "roc" else positive_class(truth.classes)])
        responses = np.ascontiguousarray(responses, dtype=float)
        times = np.ascontiguousarray(times, dtype=np.int32)
        areas = _areas(responses, judged, truth.by_class, truth.shares, times, _CURVES.index(self._curve))
        sizes = times @ (truth.by_class[judged] * truth.shares).T if self._by_class_size else 1.0
        weights = np.where(np.isnan(areas), 0.0, sizes)
        totals = weights.sum(axis=-1)
        return np.nansum(areas * weights, axis=-1) / np.where(totals > 0, totals, np.nan)


@compiled
def _areas(scores: Floats, judged: Ints, chances: Floats, shares: Floats, times: Ints, curve: int) -> Floats:
    """Lines x draws x judged classes. One sort serves every draw."""
    areas = np.empty((len(scores), len(times), len(judged)))
    order = np.empty(len(shares), np.uint32)
    keys = np.empty(len(shares), np.uint64)
    for j in range(len(scores)):
        for place, label in enumerate(judged):
            sort_into(scores[j, label], keys, order)
            for draw in range(len(times)):
                areas[j, draw, place] = _both_areas(keys, order, chances[label], shares, times[draw])[curve]
    return areas


@compiled
def _both_areas(keys: Ints, order: Ints, chances: Floats, shares: Floats, times: Ints) -> tuple[float, float]:
    """Walk down from the highest score. Queries of equal score pass the threshold together."""
    positive = negative = 0.0  # the weight that has passed
    positive_before = negative_before = 0.0
    under_roc = under_precision = 0.0
    for place in range(len(order) - 1, -1, -1):
        query = order[place]
        weight = shares[query] * times[query]
        positive += weight * chances[query]
        negative += weight * (1 - chances[query])
        if place == 0 or keys[place - 1] != keys[place]:
            under_roc += (negative - negative_before) * (positive + positive_before)
            under_precision += (positive - positive_before) * positive / (positive + negative + 1e-300)
            positive_before = positive
            negative_before = negative
    return under_roc / (2 * positive * negative), under_precision / positive
