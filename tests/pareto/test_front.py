import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score
from sklearn.naive_bayes import GaussianNB

from isopt import Front, InfeasibleError, IsoptError, pareto_front
from isopt.classifiers import C45Tree

STORED = Path(__file__).with_name("front-v1.json")
QUICK = {"method": "nsga2", "population_size": 12, "generations": 3, "random_state": 0}


@pytest.fixture
def stored():
    """Sizes 1, 2, 4 and 8 of 10 rows score 0.5, 0.8, 0.85 and 0.9; all rows score 0.86."""
    return Front.from_json(STORED)


@pytest.fixture
def halves(mixed):
    X, y = mixed
    return X[:80], y[:80], X[80:], y[80:]


def test_at_takes_the_best_point_within_a_count_or_a_fraction(stored):
    assert [stored.at(budget).size for budget in (1, 3, 0.4, 1.0, 500)] == [1, 2, 4, 8, 8]
    with pytest.raises(InfeasibleError, match="smallest point has 2 rows"):
        replace(stored, points=stored.points[1:]).at(1)


def test_the_knee_is_farthest_above_the_chord(stored):
    assert stored.knee().size == 2
    assert replace(stored, points=stored.points[:2]).knee().size == 2
    assert replace(stored, points=stored.points[:1]).knee().size == 1


def test_smallest_within_measures_from_all_rows(stored):
    assert [stored.smallest_within(tolerance).size for tolerance in (0, 0.01, 0.06, 1)] == [8, 4, 2, 1]
    with pytest.raises(InfeasibleError, match="raise the tolerance"):
        replace(stored, all_rows_score=0.95).smallest_within(0.01)


def test_hypervolume_is_the_area_under_the_steps(stored):
    assert stored.hypervolume() == pytest.approx(0.1 * 0.5 + 0.2 * 0.8 + 0.4 * 0.85 + 0.2 * 0.9)


def test_the_summary_names_the_basis_and_shows_no_held_out_column_without_test_rows(stored):
    heading, table = stored.summary().split("\n\n")
    assert "accuracy as the teacher expects" in " ".join(heading.split())
    assert "held out" not in table
    assert table.splitlines()[2].split() == ["2", "20.0%", "80.0%", "2.5", "knee"]


def test_held_out_scores_are_the_estimators_own_even_on_a_new_class(halves):
    X, y, X_test, y_test = halves
    y_test = y_test.mask(np.arange(40) < 3, "quince")
    front = pareto_front("knn", X, y, **QUICK)
    table = front.held_out(X_test, y_test)
    assert table["held_out_score"].tolist() == pytest.approx([p.estimator.score(X_test, y_test) for p in front.points])
    assert table["search_score"].tolist() == [point.score for point in front.points]


def test_another_classifier_is_fitted_on_the_same_rows(halves):
    X, y, X_test, y_test = halves
    front = pareto_front("knn", X, y, **QUICK)
    last, rows = front.held_out(X_test, y_test, "tree").iloc[-1], front.points[-1].sample_indices
    assert last["held_out_score"] == pytest.approx(C45Tree().fit(X.iloc[rows], y.iloc[rows]).score(X_test, y_test))
    assert last["all_rows_held_out_score"] == pytest.approx(C45Tree().fit(X, y).score(X_test, y_test))


def test_unlike_test_rows_are_refused(halves):
    X, y, X_test, y_test = halves
    front = pareto_front("tree", X, y, **QUICK)
    with pytest.raises(IsoptError, match="columns of X"):
        front.held_out(X_test.drop(columns="ripe"), y_test)
    with pytest.raises(IsoptError, match="share no class"):
        front.held_out(X_test, np.zeros(40, int))
    with pytest.raises(IsoptError, match="give both"):
        front.summary(X_test)


def test_the_plot_keeps_search_and_held_out_scores_in_their_own_panels(halves):
    X, y, X_test, y_test = halves
    front = pareto_front("tree", X, y, **QUICK)
    table, (search, tested) = front.held_out(X_test, y_test), front.plot(X_test, y_test).axes
    assert len(front.plot().axes) == 1
    for axes, title, scores, all_rows in [
        (search, "Search score: accuracy on the training labels", table["search_score"], front.all_rows_score),
        (tested, "Held-out accuracy", table["held_out_score"], table["all_rows_held_out_score"][0]),
    ]:
        lines = {line.get_label(): list(line.get_ydata()) for line in axes.lines}
        assert (axes.get_title("left"), lines["nsga2"], lines["all 80 rows"][0]) == (title, list(scores), all_rows)
        assert lines["random subsets"]


@pytest.mark.parametrize(
    "options",
    [QUICK | {"weighting": "keep"}, {"method": "drop-ensemble"}, {"score_on": "training", "max_rounds": 0}],
    ids=["nsga2", "drop-ensemble", "column-generation"],
)
def test_a_front_survives_json(halves, tmp_path, options):
    X, y, X_test, y_test = halves
    front = pareto_front("knn", X, y, **{"random_state": 0} | options)
    text = front.to_json(tmp_path / "front.json")
    loaded = Front.from_json(tmp_path / "front.json", X=X, y=y)
    assert Front.from_json(text).to_json() == loaded.to_json() == text
    pd.testing.assert_frame_equal(loaded.held_out(X_test, y_test), front.held_out(X_test, y_test))


def test_a_stored_front_asks_for_what_json_cannot_hold(twelve):
    X, y = twelve
    text = pareto_front(GaussianNB(), X, y, metric=accuracy_score, **QUICK).to_json()
    with pytest.raises(IsoptError, match="holds no rows"):
        Front.from_json(text).knee().estimator.predict(X)
    with pytest.raises(IsoptError, match="not the front's 12 training rows"):
        Front.from_json(text, X=X[::-1], y=y[::-1])
    with pytest.raises(IsoptError, match="as classifier"):
        Front.from_json(text, X=X, y=y)
    with pytest.raises(IsoptError, match="as metric"):
        Front.from_json(text, X=X, y=y, classifier=GaussianNB()).held_out(X, y)
    table = Front.from_json(text, X=X, y=y, classifier=GaussianNB(), metric=accuracy_score).held_out(X, y)
    assert table["held_out_score"].tolist() == pytest.approx(table["search_score"].tolist())


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "upgrade isopt"), ({"points": []}, "damaged"), ({"points": [{}]}, "damaged")],
)
def test_an_unreadable_front_is_refused(change, message):
    with pytest.raises(IsoptError, match=message):
        Front.from_json(json.dumps(json.loads(STORED.read_text()) | change))
