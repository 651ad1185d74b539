"""What each preset fills in for the parameters that are left at None."""

from typing import Any

from isopt.classifiers import LEARNERS, LearnerKind, fast_kind_of
from isopt.core import IsoptError, unknown_choice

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
_KEPT_SOUND = ("accuracy", "expected_cost", "roc_auc", "roc_auc_ovr", "average_precision")


def preset_values(given: dict[str, Any]) -> dict[str, Any]:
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

    kind = _fast_kind(given.get("classifier"))
    is_taught = given.get("score_on", values["score_on"]) == "teacher"
    if given["preset"] == "guided" and is_taught and str(given.get("metric")).partition(":")[0] in _KEPT_SOUND:
        values["soundness"] = _SOUNDNESS if kind is None else kind.soundness
    if _pricer(given, kind) == "marginal":
        values |= _LOCAL_SEARCH
        if given.get("initial_columns", values["initial_columns"]) == "ladder":
            values["n_initial"] = _LOCAL_SEARCH_INITIAL
        if is_taught and kind is not None:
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


def _fast_kind(choice: Any) -> LearnerKind | None:
    if isinstance(choice, str):
        return LEARNERS.get(choice)
    return fast_kind_of(choice)
