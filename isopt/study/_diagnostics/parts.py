"""The model inside a Pipeline or a `LeastCostClassifier`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from isopt.classifiers import LearnerKind, LeastCostClassifier, inner_model, kind_of
from isopt.core import Data


@dataclass(frozen=True)
class Parts:
    steps: tuple[Any, ...]  # that transform X on its way to `final`
    final: Any
    prefix: str  # of `final`'s parameters, in the whole model's `set_params`
    decider: LeastCostClassifier | None  # which turns `final`'s probabilities into decisions

    @classmethod
    def of(cls, model: Any) -> Parts:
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
    """A clone of a learner without what a selector fixed in it from the whole table."""
    frozen = {"schema", "scales"} & estimator.get_params().keys() if kind_of(estimator) else ()
    return clone(estimator).set_params(**dict.fromkeys(frozen))
