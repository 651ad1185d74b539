import io
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

from benchmarks import weka
from isopt.classifiers import C45Tree, KernelData, kind_of
from isopt.classifiers.tree._estimator import tree_settings
from isopt.classifiers.tree._growth import estimated_errors
from isopt.core._errors import IsoptError
from isopt.data._columns import Columns
from isopt.data._encoding import Schema, encode_labels


@pytest.fixture
def weather():
    """Quinlan's 14 days."""
    X = pd.DataFrame(
        {
            "outlook": [{"s": "sunny", "o": "overcast", "r": "rainy"}[day] for day in "ssorrrossrsoor"],
            "temperature": [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71],
            "humidity": [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91],
            "windy": [day == "t" for day in "ftfffttfffttft"],
        }
    )
    return X, np.array(["yes" if day == "y" else "no" for day in "nnyyynynyyyyyn"])


def noisy_table(seed, n_rows, missing):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_rows)
    X = pd.DataFrame({f"number {j}": rng.normal(y * j / 3).round(j) for j in range(3)})
    for count in (2, 3, 7):
        X[f"{count} levels"] = pd.Categorical((y + rng.geometric(0.5, n_rows)) % count)
    return X.mask(rng.random(X.shape) < missing), pd.Series(y)


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_weather_gives_quinlans_tree(weather):
    tree = C45Tree().fit(*weather)
    assert tree.rules().splitlines() == [
        "outlook = overcast: yes (4)",
        "outlook = rainy",
        "|   windy = False: yes (3)",
        "|   windy = True: no (2)",
        "outlook = sunny",
        "|   humidity <= 75: yes (2)",  # the sunny days' gap is 70 to 85, and 75 is the last value below 77.5
        "|   humidity > 75: no (3)",
    ]
    assert (tree.n_nodes_, tree.n_leaves_, tree.depth_) == (8, 5, 2)


def test_a_training_row_with_a_missing_value_is_shared_among_the_branches(weather):
    X, y = weather
    X.loc[11, "outlook"] = None
    tree = C45Tree(prune=False).fit(X[["outlook"]], y)
    assert tree.rules().splitlines() == [  # 3/13, 5/13 and 5/13 of a "yes"
        "outlook = overcast: yes (3.23)",
        "outlook = rainy: yes (5.38/2)",
        "outlook = sunny: no (5.38/2.38)",
    ]


@pytest.mark.filterwarnings("ignore:Column .outlook. has levels")
@pytest.mark.parametrize("outlook", [None, "foggy"])
def test_a_missing_or_unseen_level_follows_every_branch(weather, outlook):
    day = pd.DataFrame({"outlook": [outlook], "temperature": 70, "humidity": 90, "windy": True})
    tree = C45Tree().fit(*weather)
    assert tree.predict_proba(day)[0] == pytest.approx([10 / 14, 4 / 14])
    assert tree.predict(day) == ["no"]


def test_a_level_with_no_rows_predicts_as_its_parent():
    X = pd.DataFrame({"kind": list("aaabbbbbc")})
    tree = C45Tree(schema=Schema.of(X)).fit(X[:8], list("xxxyyyyy"))
    assert tree.rules().endswith("kind = c: y (0)")
    assert tree.predict_proba(X[8:])[0] == pytest.approx([3 / 8, 5 / 8])


@pytest.mark.parametrize(("rows", "errors", "rate"), [(6, 0, 0.206), (9, 0, 0.143), (1, 0, 0.75), (16, 1, 0.155)])
def test_error_estimates_match_hand_calculation(rows, errors, rate):
    assert estimated_errors(rows, errors, tree_settings(C45Tree())) / rows == pytest.approx(rate, abs=5e-4)


def test_pruning_replaces_quinlans_voting_subtree_by_a_leaf():
    """Its leaves are estimated to make 3.27 errors, and one leaf 2.48."""
    X, y = pd.DataFrame({"vote": list("n" * 6 + "y" * 9 + "u")}), ["democrat"] * 15 + ["republican"]
    assert C45Tree(prune=False).fit(X, y).n_leaves_ == 3
    assert C45Tree().fit(X, y).rules() == "democrat (16/1)"


def test_a_test_that_corrects_no_error_is_dropped_even_without_pruning():
    X = pd.DataFrame({"kind": list("aaaaabbbbb")})
    assert C45Tree(prune=False).fit(X, list("xxxxxxxxyy")).rules() == "x (10/2)"


def test_two_branches_need_min_leaf_rows():
    X, y = np.arange(6.0)[:, None], list("aaabbb")
    assert [C45Tree(min_leaf=least).fit(X, y).n_leaves_ for least in (3, 4)] == [2, 1]


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e300, 0), (1e-3, 1e9), (2.0**-52, 1)])
def test_thresholds_are_exact_in_any_units(scale, offset):
    X, y = offset + scale * np.r_[:8, 1000][:, None], list("aaaabbbbb")  # The last keeps it from being constant.
    tree = C45Tree().fit(X, y)
    assert float(tree.rules().split()[2].rstrip(":")) == X[3, 0]
    assert list(tree.predict(X)) == y


@pytest.mark.skipif(not weka.available(), reason="Weka or a JDK is absent")
@pytest.mark.parametrize("missing", [0, 0.15])
def test_predictions_are_those_of_j48(missing):
    X, y = noisy_table(0, 500, missing)
    rng = np.random.default_rng(1)
    columns = [rng.choice(500, size, replace=False) for size in range(20, 500, 12)]
    ours = [C45Tree(schema=Schema.of(X)).fit(X.iloc[rows], y.iloc[rows]).predict(X) for rows in columns]
    np.testing.assert_array_equal(ours, weka.predict_columns("tree", X, y, columns))


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("parameters", [{}, {"prune": False, "min_leaf": 1}])
def test_the_kernel_predicts_as_the_estimator(missing, parameters):
    X, y = noisy_table(2, 1500, missing)
    X = X.assign(constant=1.0, absent=np.nan, far=X["number 2"] + 1e9)
    schema, (classes, labels), rng = Schema.of(X), encode_labels(y), np.random.default_rng(3)
    sized = [rng.choice(1500, size, replace=False) for size in (1, 2, 4, 9, 30, 1500, 100, 300)]
    columns = Columns.of([*sized, np.flatnonzero(y == 1), np.flatnonzero(y > 0)], 1500)
    tree, values = C45Tree(schema=schema, **parameters), schema.encode(X)
    kernel = pickle.loads(
        pickle.dumps(kind_of(tree).kernel(tree, KernelData(values, labels, 3, schema.n_levels, values)))
    )
    for rows, predicted in zip(columns, kernel.predict(columns), strict=True):
        tree.fit(X.iloc[rows], y.iloc[rows])
        np.testing.assert_array_equal(classes[predicted], tree.predict(X))
        np.testing.assert_array_equal(classes[predicted], tree.classes_[tree.predict_proba(X).argmax(axis=1)])


def test_a_tree_deeper_than_pythons_stack_fits_prints_and_draws():
    X, y = np.arange(33_000.0)[:, None], np.arange(33_000) // 30 % 2
    tree = C45Tree().fit(X, y)
    assert (tree.depth_, tree.score(X, y)) == (1099, 1.0)
    assert len(tree.rules().splitlines()) == tree.n_nodes_ - 1
    assert any("rows" in text for text in texts(tree.plot()))
    with pytest.raises(IsoptError, match="lower max_depth"):
        tree.plot(max_depth=2000)


def test_a_deep_tree_with_missing_values_keeps_every_run():
    X, y = np.arange(9_000.0)[:, None], np.arange(9_000) // 30 % 2
    tree = C45Tree().fit(np.where(X % 101 == 50, np.nan, X), y)
    assert tree.n_leaves_ == 300


def test_a_tree_may_have_more_nodes_than_rows():
    group, member = np.arange(400) // 8, np.arange(400) // 4
    X = pd.DataFrame({"group": group, "member": (member + member // 2) % 100}).astype("category")
    y = 2 * group + member % 2
    tree = C45Tree(prune=False).fit(X, y)
    assert tree.n_nodes_ > 2 * len(X)
    assert tree.score(X, y) == 1


def test_the_drawing_names_every_test_and_leaf_without_overlap(weather):
    X, y = weather
    figure = C45Tree().fit(X.rename(columns={"windy": "wind " * 30}), y).plot()
    assert {"outlook", "= sunny", "humidity", "<= 75", "yes (4)", "no (3)"} <= set(texts(figure))
    figure.draw_without_rendering()
    extents = [text.get_window_extent() for text in figure.axes[0].texts]
    assert not any(one.overlaps(other) for one, other in combinations(extents, 2))
    assert all(figure.bbox.contains(*corner) for extent in extents for corner in extent.corners())


def test_the_drawing_stops_at_max_depth_on_the_given_axes(weather):
    figure = Figure()
    assert C45Tree().fit(*weather).plot(max_depth=1, ax=figure.subplots()) is figure
    assert "humidity … (5 rows)" in texts(figure)
    assert "<= 75" not in texts(figure)


def test_the_drawing_folds_the_rarest_of_many_levels():
    level = np.arange(400) % 100
    figure = C45Tree().fit(pd.DataFrame({"town": pd.Categorical(level)}), level % 2).plot()
    assert "85 more levels (340 rows)" in texts(figure)


def test_dollar_signs_are_drawn_as_text():
    name = r"$\nonsense{$"
    figure = C45Tree().fit(pd.DataFrame({name: [name, "b"] * 4}), [name, "b"] * 4).plot()
    figure.savefig(io.BytesIO(), format="png")
    assert {name, f"= {name}", f"{name} (4)"} <= set(texts(figure))


def test_a_lone_leaf_prints_and_draws():
    tree = C45Tree().fit([[1.0]], ["only"])
    assert [tree.rules()] == texts(tree.plot()) == ["only (1)"]
    assert (tree.n_nodes_, tree.n_leaves_, tree.depth_) == (1, 1, 0)


@pytest.mark.parametrize(
    "bad", [{"confidence": 0}, {"confidence": 0.6}, {"min_leaf": 0}, {"min_leaf": 0.5}, {"prune": "no"}]
)
def test_a_bad_parameter_is_named(weather, bad):
    with pytest.raises(IsoptError, match=next(iter(bad))):
        C45Tree(**bad).fit(*weather)


def test_rules_need_a_fitted_tree():
    with pytest.raises(NotFittedError):
        C45Tree().rules()
