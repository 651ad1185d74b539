"""What selection is compared with: other ways to choose rows, a tuned classifier, the teacher and strong models."""

import warnings

import numpy as np
from imblearn.under_sampling import CondensedNearestNeighbour, EditedNearestNeighbours
from sklearn.model_selection import GridSearchCV, KFold

from benchmarks.datasets import split
from isopt.data._training import TrainingSet
from isopt.scoring._learner import Learner
from isopt.study._evaluate import rival_learners
from isopt.teacher._stack import StackedTeacher
from isopt.teacher._synthetic import Features

GRIDS = {
    "naive-bayes": {"variance_floor": [0.001, 0.01, 0.1, 0.5], "alpha": [0.1, 1.0]},
    "logistic": {"C": [0.01, 0.1, 1.0, 10.0, 100.0]},
    "tree": {"confidence": [0.05, 0.25, 0.5], "min_leaf": [1, 2, 5]},
}


def measure_controls(dataset: str, seed: int) -> list[dict]:
    X, X_test, y, y_test = split(dataset, seed)
    data, features = TrainingSet.of(X, y), Features(X)
    teacher = StackedTeacher(features.of(X), data.labels, len(data.classes), None, np.random.default_rng(seed))
    taught = data.classes[teacher.predict(features.of(X_test)).argmax(axis=1)]
    shared = {"teacher": np.mean(taught == y_test)}
    shared |= {name: model.fit(X, y).score(X_test, y_test) for name, model in rival_learners(seed).items()}
    samplers = {"ENN": EditedNearestNeighbours(), "CNN": CondensedNearestNeighbour(random_state=seed)}
    kept = {
        name: sampler.fit_resample(features.of(X), data.labels) and sampler.sample_indices_
        for name, sampler in samplers.items()
    }
    records = []
    for classifier, grid in GRIDS.items():
        learner = Learner(classifier, data, seed)
        scores = {name: learner.fit(np.unique(rows)).score(X_test, y_test) for name, rows in kept.items()}
        with warnings.catch_warnings(action="ignore"):
            tuned = GridSearchCV(learner.estimator, grid, cv=KFold(5, shuffle=True, random_state=seed)).fit(X, y)
        scores["tuned"] = tuned.score(X_test, y_test)
        records.append({"dataset": dataset, "seed": seed, "classifier": classifier, **scores, **shared})
    return records
