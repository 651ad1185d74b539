"""The tree's probabilities, weights and leaves."""

import numpy as np
import pandas as pd
import pytest

from isopt.classifiers import C45Tree, KernelData, kind_of
from isopt.core._errors import IsoptError
from isopt.data._columns import Columns
from isopt.data._encoding import Schema
from tests.classifiers.tree.test_estimator import noisy_table, texts


def kernel_of(tree, X, y, weights=None):
    values = tree.schema.encode(X)
    data = KernelData(values, y.to_numpy(np.int32), 3, tree.schema.n_levels, values, weights=weights)
    return kind_of(tree).kernel(tree, data)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_kernels_probabilities_are_the_estimators(missing, weighted):
    X, y = noisy_table(4, 700, missing)
    rng = np.random.default_rng(5)
    weights = rng.exponential(size=700) * (rng.random(700) < 0.9) if weighted else None
    columns = Columns.of([rng.choice(700, size, replace=False) for size in (3, 8, 30, 90, 300, 700)], 700)
    tree = C45Tree(schema=Schema.of(X))
    for rows, by_class in zip(columns, kernel_of(tree, X, y, weights).probabilities(columns), strict=True):
        tree.fit(X.iloc[rows], y.iloc[rows], sample_weight=weights[rows] if weighted else None)
        np.testing.assert_array_equal(by_class[tree.classes_].T, tree.predict_proba(X))


def test_a_column_of_weightless_rows_finds_all_classes_equally_likely():
    X, y = noisy_table(4, 20, 0)
    kernel = kernel_of(C45Tree(schema=Schema.of(X)), X, y, np.arange(20.0) // 10)
    np.testing.assert_allclose(kernel.probabilities(Columns.of([range(10)], 20)), 1 / 3)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("seed", range(8))
def test_a_whole_number_weight_equals_repeating_the_row(seed, missing):
    X, y = noisy_table(seed, 15 + 40 * seed, missing)
    weights = np.random.default_rng(seed).choice([0, 1, 1, 2, 3, 40], len(X))
    repeats = np.repeat(np.arange(len(X)), weights)
    weighted = C45Tree().fit(X, y, sample_weight=weights)
    repeated = C45Tree().fit(X.iloc[repeats], y.iloc[repeats])
    assert list(weighted.leaves()["rule"]) == list(repeated.leaves()["rule"])
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


def test_weights_that_are_shares_of_a_whole_grow_the_unweighted_tree():
    X, y = noisy_table(0, 256, 0)
    assert C45Tree().fit(X, y, sample_weight=np.full(256, 1 / 256)).rules() == C45Tree().fit(X, y).rules()


def test_weights_in_the_billions_find_the_threshold():
    tree = C45Tree().fit(np.arange(8.0)[:, None], list("aaabbbbb"), sample_weight=np.full(8, 1e11))
    assert [rule.split(" ", 1)[1] for rule in tree.leaves()["rule"]] == ["<= 2", "> 2"]


def test_a_light_branch_may_hold_most_of_the_rows_at_every_depth():
    X = np.arange(30.0)[:, None]
    y = np.arange(30) % 2
    assert C45Tree().fit(X, y, sample_weight=2 * 2.0 ** np.arange(30)).score(X[15:], y[15:]) == 1


@pytest.mark.parametrize("missing", [0, 0.3])
def test_shares_in_the_leaves_give_the_probabilities(missing):
    X, y = noisy_table(6, 600, missing)
    tree = C45Tree(prune=False, schema=Schema.of(X)).fit(X[:150], y[:150])
    shares = kind_of(tree).cells(tree, X)
    assert shares.shape == (600, tree.n_leaves_)
    np.testing.assert_allclose(shares @ tree.leaf_probabilities(), tree.predict_proba(X), atol=1e-11)
    np.testing.assert_allclose(shares[:150].sum(axis=0), tree.leaves()["rows"], atol=1e-9)


def test_an_empty_leaf_has_a_number_and_its_parents_probabilities():
    X = pd.DataFrame({"kind": [*"aaabbbbbc", None]})
    tree = C45Tree(schema=Schema.of(X)).fit(X[:8], list("xxxyyyyy"))
    np.testing.assert_allclose(tree.leaf_shares(X[8:]).toarray(), [[0, 0, 1], [3 / 8, 5 / 8, 0]])
    np.testing.assert_allclose(tree.leaf_probabilities(), [[1, 0], [0, 1], [3 / 8, 5 / 8]])
    assert list(tree.leaves()["rule"]) == ["kind = a", "kind = b", "kind = c"]


def test_each_rule_picks_out_the_rows_of_its_leaf():
    X, y = noisy_table(7, 400, 0)
    X = X.iloc[:, :3].set_axis(["a", "b", "c"], axis=1)
    tree = C45Tree(prune=False).fit(X, y)
    shares = tree.leaf_shares(X).toarray()
    assert tree.depth_ > 3
    for leaf in tree.leaves().itertuples():
        inside = X.eval(leaf.rule).to_numpy()
        np.testing.assert_array_equal(inside, shares[:, leaf.Index])
        assert leaf.rule.count(" and ") < 3
        assert (leaf.rows, leaf.errors) == (inside.sum(), (y[inside] != leaf.prediction).sum())


def test_a_lone_leaf_always_applies():
    assert C45Tree().fit([[1.0]], ["only"]).leaves().to_numpy().tolist() == [["always", "only", 1, 0]]


def test_notes_take_the_place_of_the_leaves_counts():
    tree = C45Tree().fit(pd.DataFrame({"age": range(6)}), list("aaabbb"))
    assert tree.rules(["9%", "80%"]) == "age <= 2: a (9%)\nage > 2: b (80%)"
    assert {"a (9%)", "b (80%)"} <= set(texts(tree.plot(notes=["9%", "80%"])))
    with pytest.raises(IsoptError, match="one for each"):
        tree.rules(["9%"])
