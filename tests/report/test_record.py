import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from isopt import DropSelector, pareto_front
from isopt.classifiers import KNearest
from isopt.data import TrainingSet
from isopt.report._record import data_hash, script
from isopt.report._run import run_of
from isopt.study import TimeSplit
from tests.report.support import executed, select, words

FRUIT = ["apple", "pear", "plum"]
PIPELINE = make_pipeline(
    make_column_transformer(
        (SimpleImputer(), ["length", "weight"]), (OneHotEncoder(handle_unknown="ignore"), ["ripe"])
    ),
    LogisticRegression(C=0.5),
)


def repeated(source, X, y, **variables):
    """The lines may use only what they say that they need."""
    lines, needs = script(run_of(source, X, y), setup="")
    variables |= {"X": X, "y": y}
    assert sorted(needs) == sorted(variables)
    exec(lines, variables)
    return variables


@pytest.mark.parametrize(
    ("classifier", "settings"),
    [
        ("naive-bayes", {"random_state": None, "callback": lambda finished: None}),
        (
            "tree",
            {"costs": pd.DataFrame(2 - 2 * np.eye(3), FRUIT, FRUIT), "cv": KFold(2, shuffle=True, random_state=1)},
        ),
        (KNearest(1), {"metric": make_scorer(fbeta_score, beta=2, average="macro"), "pricer": "ranks"}),
        (PIPELINE, {"max_rounds": 0}),
    ],
)
def test_the_lines_select_the_same_rows(mixed, classifier, settings):
    selector = select(classifier, *mixed, max_size=30, **settings)
    assert repeated(selector, *mixed)["selector"].sample_indices_.tolist() == selector.sample_indices_.tolist()


def test_what_only_the_user_has_is_left_to_named_variables(mixed, report):
    def share_right(true, predicted, sample_weight=None):
        return np.average(true == predicted, weights=sample_weight)

    own = {"metric": share_right, "sample_weight": np.arange(120) % 3 + 1}
    selector = select("naive-bayes", *mixed, max_size=30, pricer="ranks", cv=TimeSplit(range(120), 2), **own)
    page = report(selector, *mixed)
    assert "First define X , y , sample_weight , times and metric" in words(page)
    assert " at 0x" not in words(page)
    again = executed(page, X=mixed[0], y=mixed[1], times=range(120), **own)["selector"]
    assert again.sample_indices_.tolist() == selector.sample_indices_.tolist()


def test_the_lines_repeat_drop(mixed):
    selector = DropSelector(2, n_neighbors=1).fit(*mixed)
    assert repeated(selector, *mixed)["selector"].sample_indices_.tolist() == selector.sample_indices_.tolist()


@pytest.mark.parametrize(
    ("classifier", "options"),
    [
        ("naive-bayes", {"max_rounds": 1, "max_size": 20, "score_on": "training", "costs": 1 - np.eye(3)}),
        (KNearest(1), {"method": "nsga2", "generations": 2, "population_size": 8}),
    ],
)
def test_the_lines_repeat_a_front(mixed, classifier, options):
    front = pareto_front(classifier, *mixed, **options)
    assert repeated(front, *mixed)["point"].sample_indices.tolist() == front.knee().sample_indices.tolist()


def test_the_hash_follows_every_value_and_not_the_index(mixed):
    X, y = mixed
    edited = X.copy()
    edited.iloc[7, 1] += 1e-9
    tables = [(X, y), (edited, y), (X, y[::-1]), (X.add_prefix("a"), y), (X.reset_index(drop=True), y)]
    hashes = [data_hash(TrainingSet.of(*table)) for table in tables]
    assert len(set(hashes)) == 4
    assert hashes[0] == hashes[-1]
