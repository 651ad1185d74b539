import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from isopt import ColumnGenerationSelector, DropSelector, EditedNeighborsSelector, IsoptError, diagnose, pareto_front
from isopt.classifiers import C45Tree, KNearest, Logistic
from isopt.report import _attributes
from isopt.report._estimators import odds_ratios

CHEAP = {"max_rounds": 1, "pool_size": 4, "n_initial": 4, "guard": False, "score_on": "training", "random_state": 0}


def select(classifier, X, y, **settings):
    return ColumnGenerationSelector(classifier, **CHEAP | settings).fit(X, y)


def keeping(rows, X, y, **test):
    """The diagnostics of a selection made by hand."""
    selector = DropSelector(n_neighbors=1)
    selector.sample_indices_, selector.n_features_in_ = np.array(rows), np.shape(X)[1]
    return diagnose(selector, X, y, **test)


@pytest.fixture
def blobs():
    rng = np.random.default_rng(1)
    y = np.arange(300) % 3
    return rng.normal(y[:, None] * [1, 2, 0, 1], [1, 3, 1, 9]), y


def test_counts_summaries_and_outliers_match_a_hand_calculation():
    X = pd.DataFrame({"size": [1, 2, 3, 4, 5, 6, 7, 100, np.nan], "sex": [*"ffmmmmmm", None]})
    found = keeping([0, 1, 2, 7], X, list("aabbbbbbc"))
    assert found.class_counts.to_numpy().tolist() == [["a", 2, 2], ["b", 6, 2], ["c", 1, 0]]
    assert found.lost_classes == ["c"]
    assert found.numeric_attributes.loc["size"].tolist() == [16, 1, 100, 1, 26.5, 1, 100, 0]
    assert found.nominal_attributes.to_numpy().tolist() == [
        ["sex", "f", 2, 2, 2 / 9, 0.5],
        ["sex", "m", 6, 2, 6 / 9, 0.5],
        ["sex", "(missing)", 1, 0, 1 / 9, 0.0],
    ]
    assert found.outlier_share == (1 / 9, 1 / 4)  # 100 is no outlier by the kept rows' own spread


def test_dunn_index_matches_the_full_distance_matrix(blobs):
    X, y = blobs
    kept = np.arange(0, 300, 7)
    distances, same = squareform(pdist(X / X.std(axis=0))), y[:, None] == y
    expected = [distances[at][~same[at]].min() / distances[at][same[at]].max() for at in (..., np.ix_(kept, kept))]
    found = keeping(kept, X, y)
    assert found.dunn_index == pytest.approx(expected)
    assert found.sample_size is None


def test_components_match_scikit_learn(blobs):
    X, y = blobs
    expected = PCA(2).fit_transform((X - X.mean(axis=0)) / X.std(axis=0, ddof=1))
    components = keeping([0, 1, 5], X, y).components
    np.testing.assert_allclose(components[["first", "second"]].abs(), abs(expected), atol=1e-8)
    assert components.index[components["kept"]].tolist() == [0, 1, 5]


def test_a_long_table_is_sampled_without_losing_a_small_selection(blobs, monkeypatch):
    exact = keeping(range(10), *blobs).dunn_index
    monkeypatch.setattr(_attributes, "MOST_ROWS", 60)
    found = keeping(range(10), *blobs)
    assert found.sample_size == len(found.components) == 60
    assert found.dunn_index.after == pytest.approx(exact.after)
    assert exact.before <= found.dunn_index.before <= found.dunn_index.after


def test_an_all_nominal_table_has_distances_and_no_outliers():
    X = pd.DataFrame({"p": list("aabb"), "q": list("abcc"), "r": list("abba")})
    found = keeping([0, 1, 3], X, [0, 0, 1, 1])
    assert found.dunn_index == pytest.approx((1, 1))  # rows 0 and 3 differ twice, as do rows 0 and 1
    assert np.isnan(found.outlier_share).all()
    assert found.numeric_attributes.empty
    assert found.components["first"].std() > 0


def test_one_kept_class_has_no_dunn_index_and_a_constant_column_no_outliers():
    found = keeping([0, 1], [[0.1, 0], [0.1, 1], [0.1, 3]], [0, 0, 1])
    assert found.dunn_index.before == pytest.approx(2)
    assert np.isnan(found.dunn_index.after)
    assert found.outlier_share == (0, 0)


def test_errors_are_those_of_the_real_classifiers_on_the_rows_named(mixed):
    X, y = mixed
    training, X_test, y_test = (X[:80], y[:80]), X[80:], y[80:].replace({"plum": "quince"})
    selector = select("tree", *training, max_size=30)
    found = diagnose(selector, *training, X_test=X_test, y_test=y_test)
    for when, model in {"before": C45Tree().fit(*training), "after": selector.estimator_}.items():
        predicted, matrix = model.predict(X_test), getattr(found.confusion, when)
        assert matrix.index.name == "actual (test rows)"
        expected = confusion_matrix(y_test, predicted, labels=["apple", "pear", "plum", "quince"])
        np.testing.assert_array_equal(matrix, expected)
        assert found.class_errors[when].sum() == (predicted != y_test).sum()
        assert found.scores.loc["test", when] == pytest.approx((predicted == y_test).mean())
        assert getattr(found.tree_rules, when) == model.rules()
    assert found.scores.loc["training", "after"] == selector.result_.training_score
    assert diagnose(selector, *training).confusion.after.index.name == "actual (training rows)"


@pytest.mark.parametrize("kind", [Logistic, LogisticRegression])
@pytest.mark.parametrize("lost", [0, 2])
def test_odds_ratios_share_one_reference_class_when_a_class_is_lost(blobs, kind, lost):
    X, y = blobs
    models = {"before": kind().fit(X, y), "after": kind().fit(X[y != lost], y[y != lost])}
    ratios = odds_ratios(*models.values()).set_index(["class", "term"])
    reference, other = models["after"].classes_
    assert set(ratios["against"]) == {reference}
    assert ratios.loc[lost, "after"].isna().all()
    for when, model in models.items():
        chances = pd.DataFrame(model.predict_proba([[0, 0, 0, 0], [0, 1, 0, 0]]), columns=model.classes_)
        odds = chances[other] / chances[reference]
        assert ratios.loc[(other, "x1"), when] == pytest.approx(odds[1] / odds[0])


def test_a_wide_sparse_matrix_is_analysed_by_its_fullest_columns():
    y = np.arange(40) % 2
    X = sparse.hstack([sparse.csr_matrix((40, 49_999)), sparse.csr_matrix(y[:, None])]).tocsr()
    found = diagnose(select(BernoulliNB(), X, y), X, y)
    assert found.numeric_attributes.loc["x49999", "mean_before"] == 0.5
    assert "1,000 most often non-zero of the 50,000" in found.attributes_note


def test_columns_that_only_the_users_pipeline_understands_are_named(blobs):
    X, y = pd.DataFrame({"a": blobs[0][:, 0], "day": pd.date_range("2020", periods=300)}), blobs[1]
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["a"])), GaussianNB())
    found = diagnose(select(pipeline, X, y), X, y)
    assert found.attributes_note.endswith(": day.")
    assert found.numeric_attributes.index.tolist() == ["a"]
    assert found.tree_rules is None and found.odds_ratios is None


def test_a_scikit_learn_tree_gives_its_rules(blobs):
    found = diagnose(select(DecisionTreeClassifier(max_depth=1), *blobs), *blobs)
    assert f"x{found.estimators.before.tree_.feature[0]} <=" in found.tree_rules.before


def test_enn_is_judged_by_its_own_neighbours_and_has_no_search(mixed):
    found = diagnose(EditedNeighborsSelector(5).fit(*mixed), *mixed)
    assert found.scores.loc["training", "before"] == pytest.approx(KNearest(5).fit(*mixed).score(*mixed))
    assert found.history is None
    for plot in (found.plot_master, found.plot_size_curve, found.plot_tree, found.plot_odds_ratios):
        with pytest.raises(IsoptError, match=r"(?i)only"):
            plot()


def test_a_front_is_diagnosed_at_its_knee_with_its_own_baseline(mixed):
    X, y = mixed
    front = pareto_front("knn", X[:80], y[:80], score_on="training", max_rounds=1, pool_size=5, random_state=0)
    scores = diagnose(front, X[:80], y[:80], X_test=X[80:], y_test=y[80:]).scores.loc["test"]
    knee = front.held_out(X[80:], y[80:]).iloc[front.points.index(front.knee())]
    assert [scores["before"], scores["after"]] == pytest.approx([knee.all_rows_held_out_score, knee.held_out_score])


@pytest.mark.filterwarnings("error")
def test_figures_display_in_a_notebook_whatever_the_names(mixed):
    X, y = mixed[0].add_prefix("$\\x$ 長"), "_$\\y$ 果" + mixed[1]
    found = diagnose(select("logistic", X, y), X, y)
    figures = [found.plot_class_counts(), found.plot_components(), found.plot_confusion(), found.plot_odds_ratios()]
    figures.append(diagnose(select("tree", X, y), X, y).plot_tree(before=True))
    assert all(figure._repr_png_().startswith(b"\x89PNG") for figure in figures)
    assert len(figures[1].legends[1].get_texts()) == 3
    assert found.plot_master().axes[0].lines[0].get_ydata().tolist() == found.history["master_objective"].tolist()


def test_mistakes_are_named(mixed):
    X, y = mixed
    selector = select("tree", X, y, max_size=30)
    for cause, arguments, test in [
        ("holds no selection", (ColumnGenerationSelector(), X, y), {}),
        ("not made from this table", (selector, X[:100], y[:100]), {}),
        ("not made from this table", (selector, X.iloc[:, :2], y), {}),
        ("not made from this table", (selector, X, y.sort_values()), {}),
        ("go together", (selector, X, y), {"X_test": X}),
        ("X_test has 2 attributes", (selector, X, y), {"X_test": X.iloc[:, :2], "y_test": y}),
        ("same spelling and type", (selector, X, y), {"X_test": X, "y_test": np.arange(120) % 3}),
    ]:
        with pytest.raises(IsoptError, match=cause):
            diagnose(*arguments, **test)
