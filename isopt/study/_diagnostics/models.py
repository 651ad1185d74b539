"""What can be read from a fitted classifier: a tree's rules, or a logistic regression's odds ratios."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

from isopt.study._diagnostics.cells import named
from isopt.study._diagnostics.parts import Parts

ODDS_CAUTION = (
    "Odds ratios from the kept rows are not estimates for the population. The rows were chosen with their labels "
    "in view, so these ratios describe the classifier alone. For inference, use all rows."
)


def tree_rules(estimator: Any) -> str | None:
    parts = Parts.of(estimator)
    tree = parts.final
    if parts.kind and parts.kind.rules:
        return named(parts.kind.rules(tree), parts)
    if isinstance(tree, DecisionTreeClassifier | DecisionTreeRegressor):
        return export_text(tree, feature_names=parts.input_names(), max_depth=tree.get_depth())
    return None


def is_logistic(estimator: Any) -> bool:
    parts = Parts.of(estimator)
    has_coefficients = parts.kind is not None and parts.kind.coefficients is not None
    return (has_coefficients and is_classifier(parts.final)) or isinstance(parts.final, LogisticRegression)


def adds_attributes(estimator: Any) -> bool:
    """Whether the model's score is a sum with a term for each attribute that reaches it."""
    parts = Parts.of(estimator)
    if parts.kind is not None:
        return parts.kind.contributions is not None
    return isinstance(parts.final, LogisticRegression | GaussianNB | LinearRegression | Ridge | ElasticNet)


def odds_ratios(before: Any, after: Any) -> pd.DataFrame | None:
    """Both models' ratios against one class: the first that was kept. A lost class has none after."""
    if not is_logistic(before):
        return None
    reference = Parts.of(after).final.classes_[0]
    others = before.classes_[before.classes_ != reference]
    ratios = {}
    for when, estimator in {"before": before, "after": after}.items():
        lines = _coefficients(estimator)
        with np.errstate(over="ignore"):
            ratios[when] = np.exp(lines.sub(lines.loc[:, reference].to_numpy(), axis=0).reindex(columns=others))
    terms = ratios["before"].index
    ratios["after"] = ratios["after"] if terms.equals(ratios["after"].index) else ratios["after"].reindex(terms)
    names = {"class": np.repeat(others, len(terms)), "against": reference, "term": np.tile(terms, len(others))}
    return pd.DataFrame(names | {when: table.to_numpy().T.ravel() for when, table in ratios.items()})


def _coefficients(estimator: Any) -> pd.DataFrame:
    """A column for every class. Of two classes, the first has zeros."""
    parts = Parts.of(estimator)
    model = parts.final
    if parts.kind and parts.kind.coefficients:
        lines = parts.kind.coefficients(model)
    else:
        lines = pd.DataFrame(model.coef_.T, index=parts.input_names(), columns=model.classes_[-len(model.coef_) :])
    return lines.reindex(columns=model.classes_, fill_value=0.0)
