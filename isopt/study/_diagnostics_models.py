"""What can be read from a fitted classifier: a tree's rules, or a logistic regression's odds ratios."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, export_text

from isopt.classifiers._registry import kind_of

ODDS_CAUTION = (
    "Odds ratios from the kept rows are not estimates for the population. The rows were chosen with their labels "
    "in view, so these ratios describe the classifier alone. For inference, use all rows."
)


def tree_rules(estimator: Any) -> str | None:
    if (kind := kind_of(estimator)) and kind.rules:
        return kind.rules(estimator)
    if isinstance(estimator, DecisionTreeClassifier):
        return export_text(estimator, feature_names=_attribute_names(estimator), max_depth=estimator.get_depth())
    return None


def odds_ratios(before: Any, after: Any) -> pd.DataFrame | None:
    """Both models' ratios against one class: the first that was kept. A lost class has none after."""
    kind = kind_of(before)
    if not ((kind and kind.coefficients) or isinstance(before, LogisticRegression)):
        return None
    reference = after.classes_[0]
    others = before.classes_[before.classes_ != reference]
    ratios = {}
    for when, estimator in {"before": before, "after": after}.items():
        lines = _coefficients(estimator)
        with np.errstate(over="ignore"):
            ratios[when] = np.exp(lines.sub(lines.loc[:, reference].to_numpy(), axis=0).reindex(columns=others))
    terms = ratios["before"].index
    names = {"class": np.repeat(others, len(terms)), "against": reference, "term": np.tile(terms, len(others))}
    return pd.DataFrame(names | {when: table.to_numpy().T.ravel() for when, table in ratios.items()})


def strongest(ratios: pd.DataFrame, limit: int) -> pd.DataFrame:
    """The lines whose ratio is farthest from 1, before or after, in their own order."""
    strength = np.log(ratios[["before", "after"]].clip(lower=1e-300)).abs().max(axis=1)
    return ratios.loc[strength.nlargest(limit).index].sort_index()


def _coefficients(estimator: Any) -> pd.DataFrame:
    """A column for every class. Of two classes, the first has zeros."""
    if (kind := kind_of(estimator)) and kind.coefficients:
        lines = kind.coefficients(estimator)
    else:
        classes = estimator.classes_[-len(estimator.coef_) :]
        lines = pd.DataFrame(estimator.coef_.T, index=_attribute_names(estimator), columns=classes)
    return lines.reindex(columns=estimator.classes_, fill_value=0.0)


def _attribute_names(estimator: Any) -> list[str]:
    return list(getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(estimator.n_features_in_)]))
