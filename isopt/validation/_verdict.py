"""What held-out rows say of a selection: the figures, and the verdict that follows from them.

The verdict is data. A result's summary, an evaluation and the report each put it into their own words.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Literal

import numpy as np
from scipy import stats

from isopt.core import Clock, Ints
from isopt.scoring import Metric, get_metric, recall_of
from isopt.validation._folds import Fold, HeldOut
from isopt.validation._intervals import Comparison, Interval, compare, compare_in, widened_if_exact

_MOST_RECALLS = 100  # classes
_FEWEST_JUDGED = 20  # rows, below which a bootstrap interval is too narrow to trust
_ERRORS_AVOIDED = 0.1  # the share of the commonest class's errors that an accuracy of any use avoids

# A side effect counts when it is beyond doubt and at least this large.
_AUC_LOST = 0.005
_RECALL_LOST = 0.02
_LOG_LOSS_GROWTH = 0.02  # as a share


@dataclass(frozen=True)
class GuardReport:
    """Scores on the true labels of held-out rows, and a 95% bootstrap interval for their difference.

    Attributes
    ----------
    all_rows_score, selected_score, change, low, high
        In the selector's metric, signed so that higher is better.
    folds
        How many splits were judged.
    allowance
        The loss of score that the fee for the dropped rows excuses.
    auc, log_loss, recalls
        All rows against the selected rows; `recalls` by class. Absent where the model or the target has none.
    baseline
        A constant prediction, such as the commonest class, against the model that was returned, in the metric.
    """

    all_rows_score: float
    selected_score: float
    change: float
    low: float
    high: float
    folds: int
    allowance: float = 0.0
    auc: Comparison | None = None
    log_loss: Comparison | None = None
    recalls: dict[Any, Comparison] = field(default_factory=dict, hash=False)
    baseline: Comparison | None = None
    _fold_rows: tuple[tuple[Fold, Ints], ...] = field(default=(), kw_only=True, compare=False, repr=False)

    @property
    def shows_harm(self) -> bool:
        """Whether the loss passes the allowance by more than a standard error. Less than that is no evidence."""
        standard_error = max(self.change - self.low, self.high - self.change) / 2  # one end may have been cut
        return self.change + self.allowance < -standard_error


def selections_of(report: GuardReport) -> dict[Fold, Ints]:
    """The rows that each fold kept, from which `diagnose` fits the same models again. A stored report has none."""
    return dict(report._fold_rows)  # noqa: SLF001


def measure(
    held_out: HeldOut, metric: Metric, rng: np.random.Generator, allowance: float = 0.0, clock: Clock | None = None
) -> GuardReport | None:
    """Compare the kept rows with all rows in the metric, AUC, log loss and recalls. None if the metric has no value."""
    before, after = held_out.all_rows, held_out.kept
    classes = before.classes.tolist() if len(before.classes) <= _MOST_RECALLS else []
    ranking = "roc_auc" if len(before.classes) == 2 and before.probabilities is None else "roc_auc_ovr"
    of_probabilities = [] if before.targets.is_numeric else [ranking, "neg_log_loss"]
    metrics = [metric, *map(get_metric, of_probabilities), *map(recall_of, classes)]
    main, *others = compare_in(metrics, before, after, rng, clock)
    if main is None:
        return None

    auc, neg_log_loss = others[:2] if of_probabilities else (None, None)
    recalls = dict(zip(classes, others[len(of_probabilities) :], strict=True))
    interval = widened_if_exact(Interval(main.change, main.low, main.high), len(before), main.before)
    interval = interval.within_range_of(metric.wording)
    return GuardReport(
        all_rows_score=main.before,
        selected_score=main.after,
        change=main.change,
        low=interval.low,
        high=interval.high,
        folds=len(held_out.results),
        allowance=allowance,
        auc=auc,
        log_loss=neg_log_loss and neg_log_loss.negated(),
        recalls={label: recall for label, recall in recalls.items() if recall},
        _fold_rows=tuple((result.fold, result.rows) for result in held_out.results),
    )


def with_baseline(
    report: GuardReport,
    held_out: HeldOut,
    metric: Metric,
    rng: np.random.Generator,
    kept_all: bool = False,
    clock: Clock | None = None,
) -> GuardReport:
    """The report, with the model that is returned compared with a constant prediction."""
    returned = held_out.all_rows if kept_all else held_out.kept
    return replace(report, baseline=compare(metric, held_out.constant, returned, rng, clock))


@dataclass(frozen=True)
class SideEffect:
    """A figure other than the metric that selection made clearly worse."""

    figure: Literal["auc", "log_loss", "recall"]
    comparison: Comparison
    label: Any = None  # the class of a recall


def side_effects(report: GuardReport, metric: str) -> list[SideEffect]:
    """The AUC, the log loss, and then the recalls with the largest fall first."""
    found = []
    auc, loss = report.auc, report.log_loss
    if auc and auc.high < 0 and auc.change <= -_AUC_LOST and not metric.startswith("roc_auc"):
        found.append(SideEffect("auc", auc))
    if loss and loss.low > 0 and loss.change >= _LOG_LOSS_GROWTH * loss.before and metric != "neg_log_loss":
        found.append(SideEffect("log_loss", loss))
    # Among many classes some recall falls by chance, so the intervals get Bonferroni's correction.
    widening = stats.norm.isf(0.025 / max(len(report.recalls), 1)) / stats.norm.isf(0.025)
    for label, recall in sorted(report.recalls.items(), key=lambda pair: pair[1].change):
        if recall.change <= -_RECALL_LOST and recall.change + widening * (recall.high - recall.change) < 0:
            found.append(SideEffect("recall", recall, label))
    return found


class Finding(Enum):
    """The one thing that a user most needs to know of a selection. Where several hold, the first is the finding."""

    TOO_FEW_ROWS = auto()  # were held out to settle anything
    USELESS = auto()  # the model is not clearly better than a constant prediction
    BEATEN = auto()  # by a rival, such as the learner tuned on all rows
    KEPT_ALL = auto()
    UNCHECKED = auto()
    WORSE = auto()  # than all rows
    SIDE_EFFECTS = auto()
    BETTER = auto()  # than all rows
    NO_CLEAR_CHANGE = auto()


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The evidence on a selection, and the `finding` that follows. In a comparison, `after` is the returned model."""

    metric: str
    change: GuardReport | Interval | None = None  # against all rows, if that was estimated
    kept_all: bool = False
    baseline: Comparison | None = None  # against a constant prediction
    side_effects: Sequence[SideEffect] = ()
    rivals: Mapping[str, Comparison] = field(default_factory=dict)  # against other models of all rows, by name
    n_judged: int | None = None

    @property
    def finding(self) -> Finding:
        change = self.change
        holds = {
            Finding.TOO_FEW_ROWS: self.n_judged is not None and self.n_judged < _FEWEST_JUDGED,
            Finding.USELESS: self.is_useless,
            Finding.BEATEN: bool(self.winners),
            Finding.KEPT_ALL: self.kept_all,
            Finding.UNCHECKED: change is None,
            Finding.WORSE: change is not None and change.high < 0,
            Finding.SIDE_EFFECTS: bool(self.side_effects),
            Finding.BETTER: change is not None and change.low > 0,
            Finding.NO_CLEAR_CHANGE: True,
        }
        return next(finding for finding in Finding if holds[finding])

    @property
    def is_useless(self) -> bool:
        """Whether the gain over a constant prediction is in doubt, or is certain but too slight to be of use."""
        baseline = self.baseline
        if baseline is None:
            return False
        is_slight = self.metric == "accuracy" and baseline.change < _ERRORS_AVOIDED * (1 - baseline.before)
        return is_slight or not baseline.low > 0

    @property
    def winners(self) -> list[str]:
        """The rivals that are clearly better than the returned model."""
        return [name for name, rival in self.rivals.items() if rival.high < 0]

    @property
    def unbeaten_rivals(self) -> list[str]:
        """The rivals that the returned model does not clearly beat."""
        return [name for name, rival in self.rivals.items() if not rival.low > 0]
