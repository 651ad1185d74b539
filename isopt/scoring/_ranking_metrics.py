"""Areas under the ROC and precision-recall curves. Under a teacher, each query counts for every class in part."""

from typing import Literal

import numpy as np

from isopt.core import Array, Floats, Ints, in_place
from isopt.scoring._metric import Metric, OfPositiveClass, Wording, require_two_classes
from isopt.scoring._responses import Response
from isopt.scoring._targets import EvaluationTargets

_CURVES = ("roc", "precision-recall")
_FEW_SCORES = 128
_HASH_BITS = 10
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing


class Area(Metric):
    """An area of each class against the rest, averaged over the classes that occur. Of two classes, one is enough."""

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

    def check(self, targets: EvaluationTargets) -> None:
        super().check(targets)
        if self.name == "roc_auc":
            require_two_classes(self.name, targets, instead="roc_auc_ovr")

    def values(self, responses: Array, targets: EvaluationTargets) -> Floats:
        judged = self._judged(targets)
        masses = _masses(targets, judged)
        areas = _areas(np.ascontiguousarray(responses, dtype=float), judged, masses)
        return self._average(areas, masses[:, :, 0].sum(axis=1))

    def resampled(self, line: Array, targets: EvaluationTargets, times: Ints) -> Floats:
        judged = self._judged(targets)
        masses = _masses(targets, judged)
        areas = _drawn_areas(np.ascontiguousarray(line, dtype=float), judged, masses, times.astype(np.int32))
        return self._average(areas, times @ masses[:, :, 0].T if self._by_class_size else 1.0)

    def _judged(self, targets: EvaluationTargets) -> Ints:
        return np.array([1]) if len(targets.classes) == 2 else np.arange(len(targets.classes))

    def _average(self, both_areas: Floats, class_sizes: Floats | float) -> Floats:
        areas = both_areas[..., _CURVES.index(self._curve)]
        weights = np.where(np.isnan(areas), 0.0, class_sizes if self._by_class_size else 1.0)
        totals = weights.sum(axis=-1)
        return np.nansum(areas * weights, axis=-1) / np.where(totals > 0, totals, np.nan)


class AveragePrecision(Area, OfPositiveClass):
    """Of the positive class. With more than two classes and none chosen, it is the mean over all."""

    def __init__(self) -> None:
        super().__init__("average_precision", "average precision", "precision-recall", "rankings")

    def _judged(self, targets: EvaluationTargets) -> Ints:
        if self.label is None and len(targets.classes) != 2:
            return super()._judged(targets)
        return np.flatnonzero(self.positive(targets.classes))


def _masses(targets: EvaluationTargets, judged: Ints) -> Floats:
    """Return judged classes x queries x 2: each query's weight as a member of the class, and as a non-member."""
    members = targets.by_class[judged] * targets.shares
    return np.stack([members, targets.shares - members], axis=-1)


def _areas(scores: Floats, judged: Ints, masses: Floats) -> Floats:
    """Return the areas as models x judged classes x curves."""
    areas = np.empty((len(scores), len(judged), len(_CURVES)))
    once = np.ones(scores.shape[2], np.int32)
    for model, place in np.ndindex(areas.shape[:2]):
        merged_scores, merged_masses = _merge_ties(scores[model, judged[place]], masses[place])
        areas[model, place] = _walk(merged_scores, merged_scores.argsort(), merged_masses, once)
    return areas


def _drawn_areas(scores: Floats, judged: Ints, masses: Floats, times: Ints) -> Floats:
    """Return one model's areas as draws x judged classes x curves. One sort serves every draw."""
    areas = np.empty((len(times), len(judged), len(_CURVES)))
    for place, label in enumerate(judged):
        order = scores[label].argsort()
        areas[:, place] = [_walk(scores[label], order, masses[place], draw) for draw in times]
    return areas


def _merge_ties(scores: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Merge equal scores and add up their masses, if few scores differ, as in a tree. That saves most of a sort."""
    entry_at = np.full(1 << _HASH_BITS, -1, np.int32)
    merged_scores = np.empty(_FEW_SCORES)
    merged_masses = np.zeros((_FEW_SCORES, 2))
    count = _tally_by_hash(scores.view(np.uint64), masses, entry_at, merged_scores.view(np.uint64), merged_masses)
    return (merged_scores[:count], merged_masses[:count]) if count else (scores, masses)


@in_place
def _tally_by_hash(bits: Ints, masses: Floats, entry_at: Ints, merged_bits: Ints, merged_masses: Floats) -> int:
    """Return the number of different scores, or 0 if there are too many."""
    count = 0
    for query in range(len(bits)):
        slot = (bits[query] * _GOLDEN) >> np.uint64(64 - _HASH_BITS)
        while entry_at[slot] >= 0 and merged_bits[entry_at[slot]] != bits[query]:
            slot = (slot + np.uint64(1)) % np.uint64(len(entry_at))
        if entry_at[slot] < 0:
            if count == _FEW_SCORES:
                return 0
            entry_at[slot] = count
            merged_bits[count] = bits[query]
            count += 1
        entry = np.uint32(entry_at[slot])
        merged_masses[entry, 0] += masses[query, 0]
        merged_masses[entry, 1] += masses[query, 1]
    return count


@in_place
def _walk(scores: Floats, order: Ints, masses: Floats, times: Ints) -> tuple[float, float]:
    """Return both areas, by lowering the threshold from the highest score. Queries of equal score pass it together."""
    positive = negative = 0.0  # the weight that has passed
    positive_before = negative_before = 0.0
    under_roc = under_precision = 0.0
    for place in range(len(order) - 1, -1, -1):
        query = order[place]
        positive += masses[query, 0] * times[query]
        negative += masses[query, 1] * times[query]
        if place == 0 or scores[order[place - 1]] != scores[query]:
            under_roc += (negative - negative_before) * (positive + positive_before)
            under_precision += (positive - positive_before) * positive / (positive + negative + 1e-300)
            positive_before = positive
            negative_before = negative
    return under_roc / (2 * positive * negative), under_precision / positive
