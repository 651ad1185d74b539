"""A selection's model, on its own: it predicts, flags strange rows, and can be saved."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, gen_batches, get_tags

from isopt.classifiers import C45Tree, CalibratedClassifier, calibrate, inner_model, is_built_in, kind_of
from isopt.core import Array, Data, Floats, Ints, IsoptError
from isopt.data import TrainingSet, as_frame, take_rows
from isopt.deploy import _storage
from isopt.deploy._parts import KeptRows, ModelParts, table_of, uncalibrated
from isopt.deploy._rows import aligned, are_few, flags_of
from isopt.deploy._sql import to_sql


class Model(BaseEstimator):
    """A fitted estimator that takes raw rows. A DataFrame may have its columns in any order, and others beside them.

    It comes from `load_model`, or from the `to_model` of a selector or a front's point. Like scikit-learn's
    `FrozenEstimator` it stays as it is when it is cloned or fitted.

    Attributes
    ----------
    estimator_, calibrated_
        As the selector's. A regressor's `calibrated_` is None.
    kept_rows_, kept_targets_, sample_weight_
        The kept rows and their labels or numbers, indexed by their identifiers; and their weights, or None.
    schema_
        The attributes' `names` and `levels`.
    classes_, costs_
        Of a classifier: every training class, and the matrix of true by predicted class, or None.
    metric_, target_, reading_
        The names of the metric and the target, and how the table's file was read. Each may be None.
    vetoed_ids_, insisted_ids_
        The identifiers of the rows that every later `update` leaves out, and of those that it keeps.
    changes_
        Of a model that `update` has just returned: what it changed. Otherwise None.
    """

    changes_: Any = None

    def __init__(self, parts: ModelParts) -> None:
        kept = parts.kept
        assert kept is not None
        self.parts = parts
        self.estimator_ = parts.estimator
        self.calibrated_ = parts.calibrated
        self.schema_ = parts.schema
        self.kept_rows_ = table_of(parts.schema, kept.values, list(parts.schema.names)).set_axis(kept.ids)
        self.kept_targets_ = pd.Series(kept.targets, kept.ids, name=parts.target)
        self.sample_weight_ = kept.weights
        self.costs_ = parts.costs
        self.metric_ = parts.metric
        self.target_ = parts.target
        self.reading_ = parts.reading
        self.vetoed_ids_ = [veto.id for veto in parts.vetoes]
        self.insisted_ids_ = kept.ids[list(parts.insisted)].tolist()
        self.n_features_in_ = len(parts.schema.names)
        if parts.names is not None:
            self.feature_names_in_ = np.array(parts.names, dtype=object)
        if parts.calibrated is not None:
            self.classes_ = parts.calibrated.classes_

    def fit(self, X: Data, y: Data = None) -> Self:
        """Do nothing: the model is fitted already."""
        return self

    def predict(self, X: Data) -> Array:
        """The prediction for each row: that of `estimator_`, unless the model decides by calibrated probabilities."""
        return self.parts.decider.predict(aligned(self.parts, X))

    def flags(self, X: Data) -> pd.DataFrame:
        """What is strange about each row, as text that is empty if nothing is. The result is indexed like X.

        `unseen_levels`, `out_of_range` and `missing_values` name the attributes, and `flags` says it all in words.
        Levels and ranges are those of all training rows. A tree adds `thin_rule`, for a rule that covers fewer than
        five training rows. Costs add `against_costs`, where the calibrated probabilities favour another decision.
        """
        frame = as_frame(aligned(self.parts, X))
        return flags_of(self.parts, frame, self.schema_.encode(frame))

    def to_sql(self, table: str, dialect: str = "sqlite") -> str:
        """One `SELECT` that gives a table's columns, `prediction`, and a classifier's `probability_LABEL` columns.

        Only the query of a kNN contains the kept rows. SQLGlot is needed: install `isopt[sql]`.

        Parameters
        ----------
        table : str
            The name of a table or view that has the model's attributes. It is one identifier, and is quoted.
        dialect : str
            "sqlite" or "duckdb", which are tested, or any other dialect of SQLGlot, which is translated but untested.
        """
        return to_sql(self.parts, table, dialect)

    def save_model(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON. The file holds the kept rows of the table."""
        _storage.write(self.parts, path)

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.parts.learner).input_tags
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"<Model: {type(self.parts.learner).__name__} on {len(self.kept_rows_):,} rows>"


class ClassifierModel(ClassifierMixin, Model):
    def predict_proba(self, X: Data) -> Floats:
        """The calibrated probabilities, in the order of `classes_`. The largest need not be the predicted class's."""
        assert self.calibrated_ is not None
        return self.calibrated_.predict_proba(aligned(self.parts, X))

    def with_calibrated_decisions(self) -> Model:
        """A copy that predicts the likeliest class, or under costs the cheapest, by the calibrated probabilities."""
        return model_from(replace(self.parts, decides_by_calibrated=True))

    def rules(self) -> pd.DataFrame:
        """A tree's rules, those that cover most training rows first, indexed by their leaves.

        Each has its `prediction`, the `training_rows` under it or their weight, the `training_rate` of the predicted
        class among them, and whether they are so few that the rule is `thin`.
        """
        parts = self.parts
        if not isinstance(parts.learner, C45Tree):
            raise IsoptError(f"Only a tree has rules, not {type(parts.learner).__name__}: use explain for its reasons.")
        covered = parts.leaf_counts.sum(axis=1)
        probabilities = parts.by_class(parts.learner.leaf_probabilities())
        if parts.decides_by_calibrated and parts.is_calibrated:
            probabilities = parts.decider.cell_probabilities_
        decided = (probabilities @ parts.decision_matrix).argmax(axis=1)
        rules = parts.learner.leaves()[["rule"]].assign(prediction=self.classes_[decided], training_rows=covered)
        rules["training_rate"] = parts.leaf_counts[np.arange(len(rules)), decided] / rules["training_rows"]
        rules["thin"] = are_few(parts, covered)
        return rules.sort_values("training_rows", ascending=False, kind="stable")


class RegressorModel(RegressorMixin, Model):
    pass


def load_model(path: str | PathLike[str]) -> Model:
    """The model that `save_model` wrote. Loading runs no code from the file, and refuses one that was changed.

    Parameters
    ----------
    path : str or path
        A file of this or any earlier version. If a later correction changes the model, a warning says so.

    Returns
    -------
    Model
        A fitted scikit-learn estimator.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_iris
    >>> import isopt
    >>> X, y = load_iris(return_X_y=True)
    >>> selector = isopt.ColumnGenerationSelector(max_size=9, guard=False, random_state=0).fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     selector.save_model(f"{folder}/iris.json")
    ...     model = isopt.load_model(f"{folder}/iris.json")
    >>> model.predict(X[:2]).tolist()
    [0, 0]
    """
    return model_from(_storage.read(path))


def model_of(
    estimator: Any,
    data: TrainingSet,
    rows: Ints,
    *,
    calibrated: CalibratedClassifier | None = None,
    weights: Floats | None = None,
    metric: str | None = None,
    target: str | None = None,
    reading: dict[str, Any] | None = None,
    row_ids: Data = None,
    recalibrate: bool = True,
) -> Model:
    """The model of an estimator that was fitted on these `rows` of `data`.

    `weights` are those of the kept rows, if they differ from the data's. `row_ids` has one entry per training row.
    Without `recalibrate`, a classifier's probabilities stay the estimator's own.
    """
    learner = inner_model(estimator)
    if not is_built_in(learner):
        raise IsoptError(
            f"Only isopt's built-in learners can be saved as JSON or explained, not {type(learner).__name__}: store "
            "the fitted estimator_ with joblib.dump or skops, and inspect it with sklearn.inspection."
        )
    if calibrated is None and is_classifier(learner):
        calibrated = calibrate(estimator, data, rows) if recalibrate else uncalibrated(estimator, data.classes)
    schema = learner.schema_
    values = data.values if schema == data.schema else schema.encode(data.X)
    present = values[data.present_rows]
    weights = take_rows(data.weights, rows) if weights is None else np.asarray(weights, dtype=float)
    parts = ModelParts(
        estimator,
        KeptRows(values[rows], data.y[rows], _identifiers(data, row_ids)[rows], weights),
        calibrated,
        ranges=np.where(schema.n_levels > 0, np.nan, [np.fmin.reduce(present), np.fmax.reduce(present)]),
        metric=metric,
        target=target,
        reading=reading,
        is_calibrated=recalibrate and calibrated is not None,
    )
    means = _mean_contributions(parts, present, take_rows(data.weights, data.present_rows))
    return model_from(replace(parts, mean_contributions=means))


def model_from(parts: ModelParts) -> Model:
    """The classifier or the regressor that these parts make."""
    return RegressorModel(parts) if parts.calibrated is None else ClassifierModel(parts)


def _mean_contributions(parts: ModelParts, values: Floats, weights: Floats | None) -> Floats | None:
    """What each attribute adds to each class's score at the table's mean, if the learner adds up its attributes.

    For a number that is its contribution at its mean. For a nominal attribute it is its levels' mean contribution.
    """
    kind = kind_of(parts.learner)
    if kind is None or kind.contributions is None:
        return None
    weights = np.ones(len(values)) if weights is None else weights
    means = np.ma.filled(np.ma.average(np.ma.masked_invalid(values), axis=0, weights=weights), np.nan)
    total: Any = 0.0
    for chunk in gen_batches(len(values), parts.chunk_rows):
        at_mean = table_of(parts.schema, np.where(parts.schema.n_levels > 0, values[chunk], means), parts.names)
        total += np.tensordot(weights[chunk], kind.contributions(parts.learner, at_mean)[:, :, :-1], 1)
    return total / weights.sum()


def _identifiers(data: TrainingSet, row_ids: Data) -> pd.Index:
    if row_ids is None:
        row_ids = data.X.index if isinstance(data.X, pd.DataFrame) else range(len(data))
    if np.ndim(row_ids) != 1 or len(row_ids) != len(data):
        raise IsoptError(f"row_ids needs one identifier for each of the {len(data):,} training rows.")
    return pd.Index(row_ids).to_flat_index()
