"""The selector's parameters, checked, with a preset's values in place of those left at None."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import (
    Data,
    IsoptError,
    as_seed,
    check_jobs,
    check_not_negative,
    check_positive,
    check_whole,
    is_whole,
    row_count,
    unknown_choice,
)
from isopt.data import TrainingSet, check_costs
from isopt.scoring import MetricChoice, check_basis, classifier_name, get_metric, is_numeric
from isopt.selection._presets import preset_values
from isopt.validation import reusable

_LEAST = {
    **{"n_initial": 1, "pool_size": 1, "restarts": 0, "min_per_class": 0, "max_rounds": 0},
    **{"max_candidates": 1, "max_reference_rows": 1},
}
_OF_CLASSES = ("costs", "min_per_class", "soundness")
_FILLS = 0.9  # the share of a fold's rows from which a limit on the size leaves next to nothing to choose

# Searches share their scores, or their initial columns, only where the settings that are marked so agree.
_SHAPES_SCORES = {"shapes": "scores"}
_SHAPES_START = {"shapes": "start"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`ColumnGenerationSelector` describes each field. Those still None are chosen from the table's size."""

    classifier: Any = field(metadata=_SHAPES_SCORES)
    preset: str
    metric: MetricChoice = field(metadata=_SHAPES_SCORES)
    costs: Any = field(metadata=_SHAPES_SCORES)
    score_on: str = field(metadata=_SHAPES_SCORES)
    teacher: Any = field(metadata=_SHAPES_SCORES)
    guard: bool
    cv: Any
    row_fee: float | None
    soundness: float = field(metadata=_SHAPES_SCORES)
    master: Any
    price_out: Any = field(metadata=_SHAPES_START)
    initial_columns: Any = field(metadata=_SHAPES_START)
    n_initial: int | None = field(metadata=_SHAPES_START)
    pricer: Any
    ranking: Any
    pool: Any
    combine: Any
    rank_coverage: float
    column_size: int | str
    pool_size: int | None
    restarts: int
    max_size: int | float | None = field(metadata=_SHAPES_START)
    min_per_class: int = field(metadata=_SHAPES_START)
    max_rounds: int
    max_candidates: int
    max_reference_rows: int | None = field(metadata=_SHAPES_SCORES)
    time_limit: float | None
    solver: Any
    n_jobs: int | None
    random_state: int = field(metadata=_SHAPES_SCORES)

    @classmethod
    def of(cls, parameters: dict[str, Any]) -> Settings:
        """Check the selector's parameters, and fill in those left at None from the preset."""
        given = {name: value for name, value in parameters.items() if value is not None}
        if is_numeric(given.get("classifier")):
            _refuse_what_needs_classes(given)
        chosen = preset_values(given) | given
        chosen["cv"] = reusable(given.get("cv"))
        chosen["random_state"] = as_seed(parameters["random_state"])
        return cls(**{setting.name: chosen.get(setting.name) for setting in fields(cls)})  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        check_basis(self.score_on)
        for name, least in _LEAST.items():
            check_whole(name, getattr(self, name), least)
        check_positive("rank_coverage", self.rank_coverage, most=1)
        for name in ("row_fee", "soundness"):
            check_not_negative(name, getattr(self, name))
        check_positive("time_limit", self.time_limit)
        if not isinstance(self.column_size, str):
            check_whole("column_size", self.column_size, 1)
        elif self.column_size not in (rules := ("best", "greedy", "priced")):
            raise unknown_choice("column_size", self.column_size, rules)
        if self.guard not in (True, False):
            raise IsoptError(f"guard must be True or False, not {self.guard!r}.")
        check_jobs(self.n_jobs)
        if not (isinstance(self.solver, str | PathLike) or hasattr(self.solver, "solve")):
            raise IsoptError("solver must be a name, the path of a .toml profile, or an object with a solve() method.")
        if self.teacher is not None and self.score_on != "teacher":
            raise IsoptError(f"A teacher has no use with score_on={self.score_on!r}: set score_on='teacher'.")

    def for_table(self, data: TrainingSet) -> Settings:
        """Check the settings against the table, and label the costs by class, so that they serve any fold."""
        data.require_two_classes()
        costs = check_costs(self.costs, data.classes)
        get_metric(self.metric, data.is_numeric, costs)
        return replace(self, costs=costs)

    def limits_on_fold(self, whole: TrainingSet, fold: TrainingSet) -> dict[str, Any]:
        """Scale `max_size`, `column_size` and `min_per_class` to a fold, and return those that change.

        A count that would keep nearly all of the fold's rows shrinks in proportion. A fraction that would be too small
        for `min_per_class` grows until it is feasible.
        """
        share = len(fold) / len(whole)
        changed: dict[str, Any] = {}

        floor = self.min_per_class
        if _rows_needed(floor, fold) > _FILLS * len(fold) and _rows_needed(floor, whole) < len(whole) and floor > 1:
            floor = changed["min_per_class"] = max(math.floor(floor * share), 1)
        fewest = max(_rows_needed(floor, fold), 1)

        for name in ("max_size", "column_size"):
            count = getattr(self, name)
            if is_whole(count) and _FILLS * len(fold) < count < len(whole):
                changed[name] = max(math.floor(count * share), fewest)

        fraction = self.max_size
        if fraction is not None and not is_whole(fraction):
            fits_whole = row_count(fraction, len(whole)) >= fewest
            if fits_whole and fraction * len(fold) < fewest:
                changed["max_size"] = fewest
        return changed

    def shaping(self, what: str) -> list[Any]:
        """The values of the settings that shape a search's "scores", or its "start"."""
        return [getattr(self, setting.name) for setting in fields(self) if setting.metadata.get("shapes") == what]

    def described(self) -> dict[str, Any]:
        """Plain values for a result. An object is described by its name."""
        plain = {name: describe(value) for name, value in vars(self).items() if name != "n_jobs"}
        if isinstance(self.cv, list):
            plain["cv"] = f"<{len(self.cv)} splits>"
        metric = get_metric(self.metric, is_numeric(self.classifier), self.costs)
        return plain | {"classifier": classifier_name(self.classifier), "metric": metric.name}


def prepare(
    parameters: dict[str, Any], X: Data, y: Data, groups: Data = None, row_data: Data = None, sample_weight: Data = None
) -> tuple[TrainingSet, Settings]:
    """The table and the settings, each checked against the other. The learner says whether y holds numbers."""
    settings = Settings.of(parameters)
    data = TrainingSet.of(X, y, groups, row_data, sample_weight, numeric=is_numeric(settings.classifier))
    return data, settings.for_table(data)


def _refuse_what_needs_classes(given: dict[str, Any]) -> None:
    for name in _OF_CLASSES:
        if name in given and not (name == "soundness" and given[name] == 0):
            raise IsoptError(f"{name} has no meaning for a numeric target: leave it out, or use a classifier.")
    if given.get("ranking") == "information":
        raise IsoptError("ranking='information' has no meaning for a numeric target: use 'regression' or 'frequency'.")


def _rows_needed(min_per_class: int, data: TrainingSet) -> int:
    return int(np.minimum(min_per_class, data.stratum_counts).sum())


def describe(value: Any) -> Any:
    """A setting as a value that JSON can hold. An object is described by its name."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pd.DataFrame | np.ndarray):
        return np.asarray(value).tolist()
    text = classifier_name(value)
    return f"<{type(value).__name__}>" if " at 0x" in text else text
