"""The metrics, and the way from a user's choice to one of them. Every score is signed: higher is better."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics as sklearn_metrics

from isopt.core import Data, IsoptError, unknown_choice
from isopt.data import sample_rows
from isopt.scoring._foreign_metrics import Function, ModelScorer, Scorer
from isopt.scoring._label_metrics import (
    Accuracy,
    ExpectedCost,
    FromMargins,
    OfOneClass,
    balanced_accuracy,
    class_balance,
    f1,
    f1_macro,
    precision,
    recall,
)
from isopt.scoring._learner import Learner
from isopt.scoring._loss_metrics import AbsoluteError, Determination, ProperLoss, RootSquaredError, SquaredError
from isopt.scoring._metric import Metric, OfPositiveClass, Wording
from isopt.scoring._ranking_metrics import Area, AveragePrecision
from isopt.scoring._targets import EvaluationTargets

MetricChoice = Any  # a name, a scikit-learn scorer, a function of (y_true, y_pred), or a Metric

_NAMED = (
    Accuracy(),
    FromMargins("class_balance_accuracy", class_balance),
    FromMargins("balanced_accuracy", balanced_accuracy),
    FromMargins("f1_macro", f1_macro),
    ProperLoss("neg_log_loss", "log", "log loss"),
    ProperLoss("neg_brier_score", "brier", "Brier score"),
    Area("roc_auc", "AUC", "roc", "rankings"),
    Area("roc_auc_ovr", "AUC", "roc", "probabilities"),
    AveragePrecision(),
    RootSquaredError("rmse"),
    AbsoluteError("mae"),
    Determination(),
    Area("roc_auc_ovr_weighted", "weighted AUC", "roc", "probabilities", by_class_size=True),
    OfOneClass("f1", f1, "F1"),
    OfOneClass("precision", precision, "precision"),
    OfOneClass("recall", recall, "recall"),
    RootSquaredError("neg_root_mean_squared_error"),
    AbsoluteError("neg_mean_absolute_error"),
    SquaredError(),
)
METRICS = {metric.name: metric for metric in _NAMED}

_BARE = {  # scikit-learn's functions that one of the above computes
    sklearn_metrics.log_loss: "neg_log_loss",
    sklearn_metrics.brier_score_loss: "neg_brier_score",
    sklearn_metrics.roc_auc_score: "roc_auc",
    sklearn_metrics.average_precision_score: "average_precision",
    sklearn_metrics.root_mean_squared_error: "rmse",
    sklearn_metrics.mean_absolute_error: "mae",
    sklearn_metrics.mean_squared_error: "neg_mean_squared_error",
    sklearn_metrics.r2_score: "r2",
}
_SCORERS = {name: sklearn_metrics.get_scorer(name) for name in sklearn_metrics.get_scorer_names()}
_SHARES = ("f1_", "precision_", "recall_", "jaccard", "roc_auc_", "top_k_")
_OF_NUMBERS = re.compile(r"_error|_deviance|explained_variance")  # in the names of scorers
_LOSSES = ("_loss", "_error", "_deviance")  # how scikit-learn's names for them end
_WANTS_PROBABILITIES = re.compile(r"(y_)?(scores?|prob\w*)|pred_decision")  # as a function's second argument
_PROBED_ROWS = 2_000


def metric_for(choice: MetricChoice, learner: Learner) -> Metric:
    """Return the metric by which this learner is judged. Raise IsoptError if it cannot be."""
    data = learner.data
    offered = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(learner.estimator, name)]
    metric = get_metric(choice, data.is_numeric, learner.costs).adapted(data.classes, offered)
    targets = EvaluationTargets(data.classes, data.labels, weights=data.weights)
    present = data.present_rows
    sample = sample_rows(data.labels[present], max(_PROBED_ROWS, len(data.classes)), np.random.default_rng(0))
    metric.check(targets.take(present[sample]))
    if set(metric.methods).isdisjoint(offered):
        raise IsoptError(
            f"The metric {metric.name!r} needs {' or '.join(metric.methods)}, which {type(learner.base).__name__} "
            "lacks: use a classifier that gives probabilities, or a metric of labels such as 'balanced_accuracy'."
        )
    return metric


def get_metric(choice: MetricChoice, numeric: bool = False, costs: pd.DataFrame | None = None) -> Metric:
    """Return the metric that a name, scorer or function stands for.

    The default, accuracy, stands for RMSE with a numeric target, and for the expected cost with labelled costs.
    """
    if isinstance(choice, Metric):
        if is_named(choice.name) and not type(choice).__module__.startswith("isopt."):
            raise IsoptError(f"A metric called {choice.name!r} exists already: give yours another name.")
        return choice
    if isinstance(choice, str):
        return _named(choice, numeric, costs)
    if type(choice) is type(_SCORERS["accuracy"]):
        return _of_scorer(choice, numeric)
    if not callable(choice) or repr(choice).startswith("MultiMetricScorer"):
        raise IsoptError(f"metric must be one name, scorer or function, not {choice!r}: pass one such as 'roc_auc'.")
    return _of_function(choice, numeric)


def is_named(name: str) -> bool:
    """Whether `get_metric` can rebuild a metric from this name."""
    return _built_in(name) is not None or name in _SCORERS or name == ExpectedCost.wording.name


def wording_of(name: str, classes: Data = None) -> Wording:
    """Return the wording for a stored result, which holds only its metric's name.

    The sorted `classes` tell the positive one.

    A user's function may be on any scale.
    """
    if metric := _built_in(name):
        return metric.wording if classes is None else metric.adapted(np.asarray(classes), ()).wording
    if name == ExpectedCost.wording.name:
        return ExpectedCost.wording
    return Wording(name, is_share=name in _SCORERS and name.startswith(_SHARES), is_loss=name.startswith("neg_"))


def _built_in(name: str) -> Metric | None:
    """Return the compiled metric of this name, which may choose a positive class after a colon."""
    base, colon, label = name.partition(":")
    metric = METRICS.get(base)
    if not colon:
        return metric
    return metric.of_class(label) if isinstance(metric, OfPositiveClass) else None


def _named(name: str, numeric: bool, costs: pd.DataFrame | None) -> Metric:
    if name == "accuracy" and numeric:
        return METRICS["rmse"]
    if name in ("accuracy", "expected_cost") and costs is not None:
        return ExpectedCost(costs)
    if name == "expected_cost":
        raise IsoptError("The metric 'expected_cost' needs costs: give them, true class by predicted class.")
    if metric := _built_in(name):
        return metric
    if name.partition(":")[0] in METRICS:
        raise IsoptError(f"Only f1, precision, recall and average_precision take a class: drop it from {name!r}.")
    if name not in _SCORERS:
        raise unknown_choice("metric", name, METRICS | _SCORERS)
    return Scorer(_SCORERS[name], wording_of(name), numeric=bool(_OF_NUMBERS.search(name)))


def _of_scorer(scorer: Any, numeric: bool) -> Metric:
    try:
        printed = repr(scorer)
    except AttributeError:  # scikit-learn 1.6.0 cannot print the scorer of a function without a name.
        return ModelScorer(scorer, _own_wording("scorer", is_loss=False))
    for name, known in _SCORERS.items():
        if repr(known) == printed and vars(known) == vars(scorer):
            metric = METRICS.get(name) or _named(name, numeric, None)
            return metric if _suits(metric, numeric) else Scorer(scorer, wording_of(name), numeric=False)
    name = re.findall(r"\w+", printed.replace("functools.partial(<function", ""))[1]  # make_scorer(name, ...)
    return Scorer(scorer, _own_wording(name, is_loss="greater_is_better=False" in printed), numeric)


def _of_function(function: Callable[..., float], numeric: bool) -> Metric:
    if inspect.isfunction(function) and function in _BARE and _suits(METRICS[_BARE[function]], numeric):
        return METRICS[_BARE[function]]
    name = getattr(function, "__name__", type(function).__name__)
    parameters = inspect.signature(function).parameters.values()
    required = [one.name for one in parameters if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD]
    if len(set(required) - {"sample_weight"}) == 3 or required == ["estimator"]:
        return ModelScorer(function, _own_wording(name, is_loss=False))
    is_from_sklearn = getattr(sklearn_metrics, name, None) is function
    is_loss = is_from_sklearn and name.endswith(_LOSSES)
    if is_from_sklearn and len(required) == 2 and not numeric and _WANTS_PROBABILITIES.fullmatch(required[1]):
        raise IsoptError(
            f"The metric {name} takes {required[1]}, and a plain function is given labels: pass make_scorer(function, "
            "response_method='predict_proba'), with greater_is_better=False for a loss."
        )
    return Function(function, _own_wording(name, is_loss), numeric, sign=-1 if is_loss else 1)


def _suits(metric: Metric, numeric: bool) -> bool:
    """Whether a compiled metric can judge this target. If not, the user's function gets the labels, such as grades."""
    return numeric or metric.response != "numbers"


def _own_wording(name: str, is_loss: bool) -> Wording:
    """Name a user's metric so that a stored result can tell a loss, and cannot take it for a known metric."""
    name = f"neg_{name}" if is_loss else name
    return Wording(f"{name} (own)" if is_named(name) else name, is_loss=name.startswith("neg_"))
