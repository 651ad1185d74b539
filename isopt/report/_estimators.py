"""What can be read from a fitted model, also inside a Pipeline or a `LeastCostClassifier`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

from isopt.classifiers import LearnerKind, LeastCostClassifier, inner_model, kind_of
from isopt.core import Data

ODDS_CAUTION = (
    "Odds ratios from the kept rows are not estimates for the population. The rows were chosen with their labels "
    "in view, so these ratios describe the classifier alone. For inference, use all rows."
)
_NUMBERED = re.compile(r"\bx(\d+)(?= [<>=])")


@dataclass(frozen=True)
class Unwrapped:
    """A model taken out of any Pipeline and `LeastCostClassifier` around it."""

    steps: tuple[Any, ...]  # that transform X on its way to `final`
    final: Any
    prefix: str  # of `final`'s parameters, in the whole model's `set_params`
    decider: LeastCostClassifier | None  # which turns `final`'s probabilities into decisions

    @classmethod
    def of(cls, model: Any) -> Unwrapped:
        steps: list[Any] = []
        prefix = ""
        decider = None
        while isinstance(model, Pipeline | LeastCostClassifier):
            if isinstance(model, Pipeline):
                steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
                name, model = model.steps[-1]
            else:
                name = "estimator"
                decider = model
                model = inner_model(model)
            prefix += f"{name}__"
        return cls(tuple(steps), model, prefix, decider)

    @property
    def kind(self) -> LearnerKind | None:
        return kind_of(self.final)

    def prepared(self, X: Data) -> Data:
        """X as the final model sees it."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def input_names(self) -> list[str]:
        """What the final model's attributes are called. They are numbered if a step does not tell."""
        if hasattr(self.final, "feature_names_in_"):
            return list(self.final.feature_names_in_)
        names = None
        try:
            for step in self.steps:
                names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):
            names = None
        return [f"x{j}" for j in range(self.final.n_features_in_)] if names is None else list(names)


def unfrozen(estimator: Any) -> Any:
    """A clone of a learner, without the schema and scales that a selector took from the whole table."""
    frozen = {"schema", "scales"} & estimator.get_params().keys() if kind_of(estimator) else ()
    return clone(estimator).set_params(**dict.fromkeys(frozen))


def named(rules: str, unwrapped: Unwrapped) -> str:
    """Replace x0, x1 and so on in a built-in tree's rules by the names that the Pipeline's steps give them."""
    if not unwrapped.steps or hasattr(unwrapped.final, "feature_names_in_"):
        return rules
    names = unwrapped.input_names()
    return _NUMBERED.sub(lambda match: names[int(match[1])], rules)


def tree_rules(estimator: Any) -> str | None:
    unwrapped = Unwrapped.of(estimator)
    tree = unwrapped.final
    if unwrapped.kind and unwrapped.kind.rules:
        return named(unwrapped.kind.rules(tree), unwrapped)
    if isinstance(tree, DecisionTreeClassifier | DecisionTreeRegressor):
        return export_text(tree, feature_names=unwrapped.input_names(), max_depth=tree.get_depth())
    return None


def count_leaves(estimator: Any) -> int:
    """The leaves of a built-in or scikit-learn tree, and 0 for any other model."""
    unwrapped = Unwrapped.of(estimator)
    if isinstance(unwrapped.final, DecisionTreeClassifier | DecisionTreeRegressor):
        return int(unwrapped.final.get_n_leaves())
    return len(unwrapped.final.leaves()) if unwrapped.kind and unwrapped.kind.rules else 0


def is_logistic(estimator: Any) -> bool:
    unwrapped = Unwrapped.of(estimator)
    has_coefficients = unwrapped.kind is not None and unwrapped.kind.coefficients is not None
    return (has_coefficients and is_classifier(unwrapped.final)) or isinstance(unwrapped.final, LogisticRegression)


def adds_attributes(estimator: Any) -> bool:
    """Whether the model's score is a sum with a term for each attribute that reaches it."""
    unwrapped = Unwrapped.of(estimator)
    if unwrapped.kind is not None:
        return unwrapped.kind.contributions is not None
    return isinstance(unwrapped.final, LogisticRegression | GaussianNB | LinearRegression | Ridge | ElasticNet)


def odds_ratios(before: Any, after: Any) -> pd.DataFrame | None:
    """Both models' ratios against one class: the first that was kept. A lost class has none after."""
    if not is_logistic(before):
        return None
    reference = Unwrapped.of(after).final.classes_[0]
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
    """The coefficients, with a column for every class. Of two classes, the first has zeros."""
    unwrapped = Unwrapped.of(estimator)
    model = unwrapped.final
    if unwrapped.kind and unwrapped.kind.coefficients:
        lines = unwrapped.kind.coefficients(model)
    else:
        lines = pd.DataFrame(model.coef_.T, index=unwrapped.input_names(), columns=model.classes_[-len(model.coef_) :])
    return lines.reindex(columns=model.classes_, fill_value=0.0)
