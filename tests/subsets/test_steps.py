"""Initial columns and combinations against their literal definitions."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from isopt import ColumnGenerationSelector, score_columns
from isopt.classifiers import NaiveBayes
from isopt.colgen import Columns, RandomColumns

rng = np.random.default_rng(1)
Y = np.arange(30) % 2
X = rng.normal(size=(30, 2)) + Y[:, None]


class Given:
    def __init__(self, *columns):
        self.columns = columns

    def build(self, search):
        return Columns.of(self.columns, search.n_rows)


def start(classifier="naive-bayes", **options):
    return ColumnGenerationSelector(classifier, preset="bennette", random_state=0, **options).start(X, Y)


def score(rows):
    return NaiveBayes().fit(X[sorted(rows)], Y[sorted(rows)]).score(X, Y)


@pytest.mark.parametrize("method", ["B0", "B10", "FB"])
def test_stepwise_columns_equal_a_one_at_a_time_implementation(method):
    draws = np.random.default_rng(0).spawn(2)[1]
    seeds = draws.permutation(30)[:3]
    orders = [draws.permuted(np.tile(np.arange(30), (3, 1)), axis=1) for _ in range(2)]
    expected = []
    for line, seed in enumerate(seeds):
        rows = {seed} if method == "FB" else set(range(30))
        for row in orders[0][line] if method == "FB" else ():
            rows = rows | {row} if score(rows | {row}) > score(rows) else rows
        least = score(rows) - 0.1 * (method == "B10") - 1e-9
        for row in orders[method == "FB"][line]:
            rows = rows - {row} if row != seed and score(rows - {row}) >= least else rows
        expected.append(sorted(rows))
    assert [rows.tolist() for rows in start(initial_columns=method, n_initial=3).search.columns] == expected


@pytest.mark.parametrize("method", ["RB", "RU", RandomColumns(7)])
def test_random_columns_have_one_size_and_cover_every_row(method):
    columns = start(initial_columns=method).search.columns
    assert len(set(columns.sizes)) == 1
    assert set(columns.rows) == set(range(30))


def test_a_forward_column_grows_until_the_classifier_can_be_fitted():
    search = start(LinearDiscriminantAnalysis(), initial_columns="FB", n_initial=2).search
    assert len(search.columns) == 2
    assert (search.scores > 0.5).all()


def test_the_greedy_union_equals_a_literal_implementation():
    run = start(initial_columns=RandomColumns(3), n_initial=12)
    columns = [set(run.search.columns[j]) for j in np.argsort(-run.search.scores, kind="stable")]
    rows = columns[0]
    while score(best := max((rows | column for column in columns), key=score)) > score(rows):
        rows = best
    assert run.selection().tolist() == sorted(rows)


@pytest.mark.parametrize("master", ["packing", "best-column", "budget"])
@pytest.mark.parametrize("ranking", ["frequency", "information", "regression"])
def test_admitted_columns_truly_improve_and_the_objective_never_falls(master, ranking):
    options = {"initial_columns": RandomColumns(5), "column_size": "best", "pool_size": 60, "max_rounds": 8}
    rounds = list(start(master=master, ranking=ranking, **options))
    assert any(len(finished.admitted) for finished in rounds)
    assert (np.diff([finished.master_objective for finished in rounds]) >= -1e-9).all()
    for finished in rounds:
        duals = {"one_column": [0], "within_budget": [0], "used_at_most_once": np.zeros(30)} | finished.duals
        assert len(finished.admitted) <= 1 or master != "packing"
        for rows in finished.columns.take(finished.admitted).take(slice(3)):
            cost = (
                duals["one_column"][0] + duals["within_budget"][0] * len(rows) + duals["used_at_most_once"][rows].sum()
            )
            assert score(rows) - cost > 1e-6


@pytest.mark.parametrize("restarts", [0, 2])
def test_the_run_ends_when_the_last_restart_finds_nothing(restarts):
    run = start(restarts=restarts, pool_size=30)
    added = [len(finished.admitted) for finished in run]
    assert run.stop_reason == "no-improving-column"
    assert "".join("x" if count else "." for count in added).index("." * (restarts + 1)) == len(added) - restarts - 1


def test_a_negative_metric_selects_as_its_positive_twin_does():
    def minus_errors(true, predicted):
        return np.mean(true == predicted) - 1

    selector = ColumnGenerationSelector(preset="bennette", pool_size=30, random_state=0)
    twin = clone(selector).set_params(metric=minus_errors).fit(X, Y)
    assert twin.sample_indices_.tolist() == selector.fit(X, Y).sample_indices_.tolist()
    assert twin.result_.search_score == pytest.approx(score_columns("naive-bayes", X, Y, [twin.sample_indices_])[0] - 1)
