"""The selector's parameters, checked, with a preset's values in place of those left at None."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from isopt.classifiers import LEARNERS, LearnerKind, fast_kind_of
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
from isopt.validation import reusable

_FILLS = 0.9  # the share of a fold's rows from which a limit on the size leaves next to nothing to choose

# Searches share their scores, or their initial columns, only where the settings that are marked so agree.
_SHAPES_SCORES = {"shapes": "scores"}
_SHAPES_START = {"shapes": "start"}

# What each preset fills in for the parameters that are left at None.
_COMMON = {"max_candidates": 2_000, "solver": "highs", "pricer": "ranks", "rank_coverage": 0.25, "soundness": 0.0}
_GUIDED = {
    "score_on": "teacher",
    "guard": True,
    "master": "budget",
    "initial_columns": "ladder",
    "ranking": "regression",
    "pool": "refining",
    "combine": "best",
    "column_size": "priced",
    "restarts": 10,
    "min_per_class": 1,
    "max_rounds": 20,
}
_BENNETTE_ACCURACY = {
    "score_on": "training",
    "guard": False,
    "master": "best-column",
    "initial_columns": "RU",
    "ranking": "frequency",
    "pool": "sampled",
    "combine": "greedy",
    "column_size": "greedy",
    "pool_size": 10_000,
    "restarts": 3,
    "min_per_class": 0,
    "max_rounds": 100,
}
_BENNETTE_BALANCE = _BENNETTE_ACCURACY | {
    "master": "packing",
    "initial_columns": "B10",
    "ranking": "information",
    "pool_size": 500,
}
_LOCAL_SEARCH = {"pricer": "marginal", "ranking": None, "pool": None, "restarts": 0, "max_candidates": 20_000}
_LOCAL_SEARCH_INITIAL = 14  # random columns, which serve only to give the first duals

_OF_RANKS = ("ranking", "pool", "rank_coverage")
_SOLVER_POOL_SIZES = {"cuts": 25, "native": 500}  # these pools cost far more per column
_SOUNDNESS = 0.25  # for a classifier that is not built in
# Any other metric either judges the probabilities itself, or gains by moving them, as balanced accuracy does.
_METRICS_WITH_SOUNDNESS = ("accuracy", "expected_cost", "roc_auc", "roc_auc_ovr", "average_precision")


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
        chosen = _preset_values(given) | given
        chosen["cv"] = reusable(given.get("cv"))
        chosen["random_state"] = as_seed(parameters["random_state"])
        return cls(**{setting.name: chosen.get(setting.name) for setting in fields(cls)})  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        check_basis(self.score_on)
        for name in ("n_initial", "pool_size", "max_candidates", "max_reference_rows"):
            check_whole(name, getattr(self, name), 1)
        for name in ("restarts", "min_per_class", "max_rounds"):
            check_whole(name, getattr(self, name), 0)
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
    for name in ("costs", "min_per_class", "soundness"):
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


def _preset_values(given: dict[str, Any]) -> dict[str, Any]:
    """The default of each setting. `given` holds the parameters that are not None, since some decide the others."""
    is_balance = given.get("metric") == "class_balance_accuracy"
    presets = {"guided": _GUIDED, "bennette": _BENNETTE_BALANCE if is_balance else _BENNETTE_ACCURACY}
    if given.get("preset") not in presets:
        raise unknown_choice("preset", given.get("preset"), presets)
    values: dict[str, Any] = _COMMON | presets[given["preset"]]
    if not isinstance(given.get("master", ""), str):
        values["combine"] = "integer"  # the user's own master says which columns go together
    if isinstance(given.get("pool"), str) and given["pool"] in _SOLVER_POOL_SIZES:
        values["pool_size"] = _SOLVER_POOL_SIZES[given["pool"]]
    if "teacher" in given:
        values["score_on"] = "teacher"

    classifier = given.get("classifier")
    kind = LEARNERS.get(classifier) if isinstance(classifier, str) else fast_kind_of(classifier)
    has_teacher = given.get("score_on", values["score_on"]) == "teacher"
    metric = str(given.get("metric")).partition(":")[0]  # without any positive class
    if given["preset"] == "guided" and has_teacher and metric in _METRICS_WITH_SOUNDNESS:
        values["soundness"] = _SOUNDNESS if kind is None else kind.soundness
    if _pricer(given, kind) == "marginal":
        values |= _LOCAL_SEARCH
        if given.get("initial_columns", values["initial_columns"]) == "ladder":
            values["n_initial"] = _LOCAL_SEARCH_INITIAL
        if has_teacher and kind is not None:
            values["max_reference_rows"] = max(kind.reference_rows, kind.capped_reference_rows * ("max_size" in given))
    return values


def _pricer(given: dict[str, Any], kind: LearnerKind | None) -> Any:
    """Choose the pricer. A parameter that only the ranks pricer reads implies it, so that no setting is ignored."""
    of_ranks = [name for name in _OF_RANKS if name in given]
    has_local_search = kind is not None and kind.local_search is not None
    if "pricer" not in given:
        return "marginal" if given["preset"] == "guided" and has_local_search and not of_ranks else "ranks"
    if given["pricer"] != "ranks" and of_ranks:
        raise IsoptError(f"Only pricer='ranks' has a use for {of_ranks[0]}: leave one of the two out.")
    if given["pricer"] == "marginal" and not has_local_search:
        raise IsoptError(
            "pricer='marginal' needs a learner with a local search: use a built-in one, or pricer='ranks'."
        )
    return given["pricer"]
