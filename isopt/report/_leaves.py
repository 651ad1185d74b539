"""A tree's leaves or kNN's kept rows, here called cells, and the rates among the rows that reach each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from isopt.classifiers import CalibratedClassifier, LeastCostClassifier, cost_rule, least_cost
from isopt.core import Array, Data, Floats
from isopt.data import TrainingSet, take_rows
from isopt.report._errors import class_in_focus
from isopt.report._estimators import Unwrapped, named
from isopt.report._run import Run

Shares = Callable[[Data], Any]  # prepared rows to a sparse matrix of rows x cells


def leaves(run: Run, calibrated: CalibratedClassifier | None) -> pd.DataFrame | None:
    """A line for each leaf, with its rule and its rates. It is None unless the model is a tree."""
    unwrapped = Unwrapped.of(run.models.after)
    tree = unwrapped.final
    if unwrapped.kind and unwrapped.kind.rules:
        table = tree.leaves().drop(columns="errors").rename(columns={"rows": "kept_rows"})
        table["rule"] = [named(rule, unwrapped) for rule in table["rule"]]
        shares: Shares = tree.leaf_shares
        probabilities = tree.leaf_probabilities()
    elif isinstance(tree, DecisionTreeClassifier | DecisionTreeRegressor):
        nodes, rules = _leaves_of_scikit_learn(tree.tree_, unwrapped.input_names())
        probabilities = tree.tree_.value[nodes, 0]
        predictions = probabilities[:, 0] if run.data.is_numeric else tree.classes_[probabilities.argmax(axis=1)]
        table = pd.DataFrame({"rule": rules, "prediction": predictions, "kept_rows": tree.tree_.n_node_samples[nodes]})
        shares = partial(_passing_through, tree, nodes)
    else:
        return None
    if unwrapped.decider is not None:
        table["prediction"] = _least_costly(unwrapped.decider, run.data.take(run.rows), tree.classes_, probabilities)
    return _with_rates(table.rename_axis("leaf"), shares, run, calibrated)


def neighborhoods(run: Run, calibrated: CalibratedClassifier | None) -> pd.DataFrame | None:
    """A line for each kept row, by its position. None unless the model votes among exactly these rows."""
    unwrapped = Unwrapped.of(run.models.after)
    if getattr(unwrapped.final, "n_samples_fit_", None) != len(run.rows) or not hasattr(unwrapped.final, "kneighbors"):
        return None
    table = pd.DataFrame({"prediction": run.data.y[run.rows]}, pd.Index(run.rows, name="position"))
    shares = unwrapped.final.vote_shares if unwrapped.kind else partial(_equal_votes, unwrapped.final)
    return _with_rates(table, shares, run, calibrated)


def _with_rates(table: pd.DataFrame, shares: Shares, run: Run, calibrated: CalibratedClassifier | None) -> pd.DataFrame:
    """A rate is that of the class in focus, or else of the cell's own class. For numbers it is the mean."""
    unwrapped = Unwrapped.of(run.models.after)
    focus = class_in_focus(run.data)
    counted = table["prediction"].to_numpy() if focus is None else np.full(len(table), focus)
    for name, rows in {"training": run.data, "test": run.test}.items():
        if rows is None:
            continue
        reached = sparse.coo_array(shares(unwrapped.prepared(rows.X)))
        outcomes = rows.y[reached.row] if rows.is_numeric else rows.y[reached.row] == counted[reached.col]
        table[f"{name}_rows"] = reached.sum(axis=0)
        table[f"{name}_rate"] = _cell_means(reached, rows, outcomes)
        if calibrated is not None and rows is run.data:
            table["probability"] = _probabilities(calibrated, reached, rows, counted)
    return table


def _probabilities(calibrated: CalibratedClassifier, reached: Any, data: TrainingSet, counted: Array) -> Floats:
    column = np.searchsorted(calibrated.classes_, counted)
    if calibrated.cell_probabilities_ is not None:
        return calibrated.cell_probabilities_[np.arange(len(counted)), column]
    of_rows = calibrated.predict_proba(take_rows(data.X, reached.row))
    return _cell_means(reached, data, of_rows[np.arange(reached.nnz), column[reached.col]])


def _cell_means(reached: Any, rows: TrainingSet, values: Array) -> Floats:
    weights = reached.data if rows.weights is None else reached.data * rows.weights[reached.row]
    totals = np.bincount(reached.col, weights, reached.shape[1])
    return np.bincount(reached.col, weights * values, reached.shape[1]) / np.where(totals > 0, totals, np.nan)


def _least_costly(model: LeastCostClassifier, kept: TrainingSet, known: Array, probabilities: Floats) -> Array:
    """What the model decides in each leaf, which may not be the leaf's commonest class."""
    of_all_classes = np.zeros((len(model.classes_), len(probabilities)))
    of_all_classes[np.searchsorted(model.classes_, known)] = probabilities.T
    shares = pd.Series(kept.class_shares, kept.classes).reindex(model.classes_, fill_value=0)
    rule = cost_rule(model, model.costs_, shares.to_numpy())
    return model.classes_[least_cost(rule.smoothed(of_all_classes)[None], rule.costs)[0]]


def _leaves_of_scikit_learn(tree: Any, names: list[str]) -> tuple[list[int], list[str]]:
    nodes = []
    rules = []
    stack: list[tuple[int, dict[tuple[int, str], float]]] = [(0, {})]  # a later bound of one kind is the tighter
    while stack:
        node, bounds = stack.pop()
        if tree.children_left[node] < 0:
            nodes.append(node)
            conditions = (f"{names[j]} {sign} {threshold:.8g}" for (j, sign), threshold in bounds.items())
            rules.append(" and ".join(conditions) or "always")
            continue
        for child, sign in ((tree.children_right[node], ">"), (tree.children_left[node], "<=")):
            stack.append((child, bounds | {(tree.feature[node], sign): tree.threshold[node]}))
    return nodes, rules


def _passing_through(tree: Any, nodes: list[int], X: Data) -> Any:
    return tree.decision_path(X)[:, nodes]


def _equal_votes(model: Any, X: Data) -> Any:
    return model.kneighbors_graph(X) / model.n_neighbors
