import json

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, cross_val_score

from isopt import (
    ColumnGenerationSelector,
    DropSelector,
    IsoptError,
    RepresentativeSelector,
    SelectedClassifier,
    evaluate,
    tune,
)
from isopt.colgen import RandomColumns
from isopt.data import folds
from isopt.study import _tune

CHEAP = {"max_rounds": 2, "pool_size": 30, "n_initial": 12, "guard": False, "score_on": "training"}


@pytest.fixture
def selector():
    return ColumnGenerationSelector(preset="bennette", random_state=0, **CHEAP)


def test_the_default_grid_has_the_dissertations_360_settings():
    assert len(ParameterGrid(_tune.DISSERTATION_GRID)) == 2 * 5 * 2 * 3 * 2 * 3


def test_sharing_leaves_each_settings_result_as_a_fit_of_its_own_gives_it(mixed, selector):
    grid = {"initial_columns": ["RU", "B10"], "master": ["packing", "best-column", "budget"], "max_size": [20, None]}
    found = tune(selector, *mixed, grid=grid, choose_by="training")
    frame = found.to_frame()
    assert len(frame) == 12 and frame["score"].is_monotonic_decreasing
    for line in frame.to_dict("records"):
        alone = clone(selector).set_params(**{name: line[name] for name in grid}).fit(*mixed)
        assert line["score"] == pytest.approx(alone.result_.training_score)
        assert line["share_kept"] == pytest.approx(len(alone.sample_indices_) / 120)
    assert found.selector.result_.training_score == pytest.approx(found.best_score)
    assert json.loads(found.to_json())["best_params"] == found.best_params


def test_validation_scores_are_cross_validated_ones(mixed, selector):
    X, y = mixed
    found = tune(selector, X, y, grid={"max_size": [5, 30]})
    splits = folds(np.unique(y, return_inverse=True)[1], None, 3, np.random.default_rng(0))
    expected = {
        size: cross_val_score(SelectedClassifier(clone(selector).set_params(max_size=size)), X, y, cv=splits).mean()
        for size in (5, 30)
    }
    assert found.to_frame().set_index("max_size")["score"].to_dict() == pytest.approx(expected)
    assert found.best_params == {"max_size": max(expected, key=expected.get)}
    assert found.selector.result_.n_rows == 120


def test_initial_columns_are_built_once_for_all_settings_and_not_at_all_on_resuming(mixed, selector, builds, tmp_path):
    run = {"grid": {"pool_size": [10, 20], "ranking": ["frequency", "information"]}, "checkpoint": tmp_path / "saved"}
    first = tune(selector, *mixed, folds=2, **run)
    assert builds == [60, 60, 120]  # each fold, and the refit
    assert tune(selector, *mixed, folds=2, **run).to_frame().equals(first.to_frame())
    assert builds[3:] == [120]


@pytest.fixture
def builds(monkeypatch):
    """The number of rows in each search that built random initial columns."""
    calls, build = [], RandomColumns.build
    monkeypatch.setattr(RandomColumns, "build", lambda self, search: calls.append(search.n_rows) or build(self, search))
    return calls


def test_ctrl_c_chooses_among_the_finished_settings(mixed, selector, monkeypatch):
    search = _tune._shared_selection

    def until_the_third(table, data, settings):
        if settings.max_size == 30:
            raise KeyboardInterrupt
        return search(table, data, settings)

    monkeypatch.setattr(_tune, "_shared_selection", until_the_third)
    found = tune(selector, *mixed, grid={"max_size": [5, 10, 30]}, choose_by="training")
    assert found.interrupted and "after 2 of 3" in found.summary()


@pytest.mark.filterwarnings("ignore:.*kept no row")
def test_drop_is_tuned_on_the_users_grid(mixed):
    found = tune(DropSelector(), *mixed, grid={"variant": [1, 3]})
    assert found.selector.variant == found.best_params["variant"] == found.to_frame()["variant"][0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"grid": {"poolsize": [5]}}, "did you mean 'pool_size'"),
        ({"grid": {"ranking": ["frequency", "informaton"]}}, "did you mean 'information'"),
        ({"grid": {"pool_size": 5}}, "list of values"),
        ({"grid": {"guard": [True, False]}}, "cannot be tuned"),
        ({"choose_by": "test"}, "'validation'"),
    ],
)
def test_mistakes_are_named_before_any_search(mixed, selector, builds, options, words):
    with pytest.raises(IsoptError, match=words):
        tune(selector, *mixed, **options)
    assert not builds


def test_settings_that_differ_in_their_fee_end_as_they_would_alone(mixed):
    selector = ColumnGenerationSelector("logistic", guard=False, score_on="training", random_state=0)
    found = tune(selector, *mixed, grid={"row_fee": [0.0001, 0.01]}, choose_by="training")
    for line in found.to_frame().itertuples():
        alone = clone(selector).set_params(row_fee=line.row_fee).fit(*mixed).result_
        assert (line.score, line.share_kept) == pytest.approx((alone.training_score, len(alone.sample_indices) / 120))


@pytest.mark.parametrize("study", [evaluate, tune])
def test_a_study_refuses_a_selector_whose_weights_it_would_ignore(study):
    with pytest.raises(IsoptError, match="would ignore the weights"):
        study(RepresentativeSelector(10, learner="logistic"), np.arange(30.0)[:, None], np.arange(30) % 2)
