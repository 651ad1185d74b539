import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_classification
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from isopt import ColumnGenerationSelector, DropSelector, IsoptError, SelectedClassifier
from isopt.solvers import PyomoSolver
from tests.selection.support import by_ranks, quick, unguarded

IRIS = load_iris(return_X_y=True)


@pytest.mark.parametrize("classifier", ["naive-bayes", "logistic", "tree", "knn"])
def test_a_clone_fitted_on_the_kept_rows_is_the_same_model(mixed, classifier):
    X, y = mixed
    selector = unguarded(classifier, max_size=9)
    X_kept, y_kept = selector.fit_resample(X, y)
    refitted = clone(selector.estimator_).fit(X_kept, y_kept)
    assert X_kept.equals(X.iloc[selector.sample_indices_])
    assert np.array_equal(refitted.predict_proba(X), selector.estimator_.predict_proba(X))
    assert selector.result_.training_score == refitted.score(X, y)


@pytest.mark.parametrize("preset", ["guided", "bennette"])
@pytest.mark.parametrize("combine", ["greedy", "integer", "best"])
@pytest.mark.parametrize("master", ["packing", "best-column", "budget"])
def test_size_and_class_bounds_hold(mixed, preset, combine, master):
    options = {"preset": preset, "combine": combine, "master": master, "max_size": 0.1, "min_per_class": 3}
    _, y_kept = by_ranks(**options).fit_resample(*mixed)
    assert len(y_kept) <= 12
    assert y_kept.nunique() == 3
    assert y_kept.value_counts().min() >= 3


def test_a_large_table_is_priced_and_scored_in_bounded_parts():
    X, y = make_classification(3000, 6, random_state=0)
    rounds = []
    options = {"max_candidates": 60, "max_reference_rows": 200, "max_size": 300, "max_rounds": 4, "pricer": "ranks"}
    selector = by_ranks(callback=rounds.append, **options).fit(X, y)
    assert [len(finished.price_out.a) for finished in rounds] == [60] * 4
    assert all(finished.columns_checked > 10 for finished in rounds)
    assert 60 < len(selector.sample_indices_) <= 300
    assert selector.result_.training_score == selector.estimator_.score(X, y)


def test_a_seed_repeats_a_run_and_an_unseeded_run_records_its_seed(mixed):
    first = unguarded(random_state=None).fit(*mixed)
    again = unguarded(random_state=first.result_.settings["random_state"], n_jobs=2).fit(*mixed)
    assert np.array_equal(first.sample_indices_, again.sample_indices_)


def test_a_pipeline_gets_raw_rows_real_and_synthetic(mixed):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]), ("passthrough", ["weight"]))
    selector = by_ranks(make_pipeline(encoder, DecisionTreeClassifier()), score_on="teacher")
    X_kept, y_kept = selector.fit_resample(*mixed)
    assert np.array_equal(
        clone(selector.estimator_).fit(X_kept, y_kept).predict(mixed[0]), selector.estimator_.predict(mixed[0])
    )


def test_unusable_columns_are_counted_and_never_returned():
    selector = by_ranks(QuadraticDiscriminantAnalysis(), max_size=18).fit(*IRIS)
    assert selector.result_.columns_unusable > 0
    assert selector.estimator_.score(*IRIS) == selector.result_.search_score


@pytest.mark.parametrize(
    "metric", ["class_balance_accuracy", "balanced_accuracy", "f1_macro", lambda t, p: np.mean(t == p)]
)
def test_every_metric_improves_under_a_teacher(mixed, metric):
    result = (
        by_ranks(metric=metric, score_on="teacher", teacher="logistic", max_rounds=5, pool_size=100).fit(*mixed).result_
    )
    assert result.search_score > result.all_rows_search_score


@pytest.mark.parametrize("solver", ["highs", PyomoSolver("appsi_highs")])
def test_selectors_in_several_threads_agree_with_one_alone(solver):
    def rows(_):
        return unguarded(solver=solver, max_rounds=4).fit(*IRIS).sample_indices_.tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(rows, range(4))) == [rows(0)] * 4


def test_numpy_integers_count_as_integers(mixed):
    history = by_ranks(column_size=np.int64(9), n_jobs=np.int64(1)).fit(*mixed).result_.history
    assert set(history.column_size) == {9}


def test_leave_one_out_never_counts_a_row_as_its_own_neighbour():
    X, y = np.arange(20.0)[:, None], np.arange(20) % 2
    assert unguarded("knn", score_on="leave-one-out").fit(X, y).result_.all_rows_search_score < 0.2


class TestInputKinds:
    def test_nullable_dtypes_and_the_index_come_back(self, mixed):
        X = mixed[0].convert_dtypes().astype({"colour": "category"}).set_axis([7] * 120)
        y = mixed[1].astype("category").set_axis(X.index)
        X_kept, y_kept = (selector := unguarded()).fit_resample(X, y)
        assert X_kept.dtypes.equals(X.dtypes)
        assert y_kept.dtype == y.dtype
        assert np.array_equal(selector.sample_indices_, unguarded().fit(*mixed).sample_indices_)

    def test_lists_with_text_come_back_as_lists(self, mixed):
        rows, labels = mixed[0].to_numpy().tolist(), mixed[1].tolist()
        X_kept, y_kept = unguarded().fit_resample(rows, labels)
        expected = unguarded().fit(*mixed).sample_indices_
        assert (X_kept, y_kept) == ([rows[i] for i in expected], [labels[i] for i in expected])

    @pytest.mark.parametrize("kind", [sparse.csr_array, sparse.coo_matrix])
    def test_sparse_input_stays_sparse_for_a_users_classifier(self, kind):
        class SparseOnly(BernoulliNB):
            def fit(self, X, y):
                assert sparse.issparse(X)
                return super().fit(X, y)

        X = kind(IRIS[0] > IRIS[0].mean(axis=0))
        assert type(by_ranks(SparseOnly(), score_on="teacher").fit_resample(X, IRIS[1])[0]) is kind

    def test_a_sparse_matrix_too_large_to_copy_is_refused(self):
        with pytest.raises(IsoptError, match="dense copy"):
            quick().fit(sparse.eye_array(100_000), np.arange(100_000) % 2)

    @pytest.mark.parametrize("dtype", [bool, float, "Int64", "boolean", "string", object])
    def test_labels_of_any_usual_type_give_the_same_rows(self, dtype):
        X, y = IRIS[0], (IRIS[1] == 1).astype(int)
        selector = unguarded().fit(X, pd.Series(y).astype(dtype))
        assert np.array_equal(selector.sample_indices_, unguarded().fit(X, y).sample_indices_)


class TestInScikitLearn:
    def test_an_imbalanced_learn_pipeline_trains_on_the_kept_rows(self):
        pipeline = make_sampling_pipeline(unguarded(max_size=12), GaussianNB()).fit(*IRIS)
        assert pipeline[-1].class_count_.sum() == len(pipeline[0].sample_indices_) <= 12

    def test_a_grid_search_reaches_the_selectors_parameters(self):
        search = GridSearchCV(SelectedClassifier(unguarded(min_per_class=0)), {"selector__max_size": [1, 30]}, cv=2)
        assert search.fit(*IRIS).best_params_ == {"selector__max_size": 30}

    def test_a_lost_class_is_named_and_keeps_its_place(self):
        model = SelectedClassifier(unguarded(min_per_class=0, max_size=2)).fit(*IRIS)
        [lost] = model.selector_.result_.lost_classes
        assert model.classes_.tolist() == [0, 1, 2]
        assert not model.predict_proba(IRIS[0])[:, lost].any()
        assert "Classes lost" in model.selector_.result_.summary()

    def test_drop_is_followed_by_nearest_neighbours_and_pickles(self):
        assert pickle.loads(pickle.dumps(SelectedClassifier(DropSelector()).fit(*IRIS))).score(*IRIS) > 0.9


class TestStoppingEarly:
    @pytest.mark.parametrize("initial_columns", ["ladder", "RU", "B0", "FB", "RB"])
    def test_the_time_limit_gives_a_feasible_selection_marked_as_such(self, mixed, initial_columns):
        result = by_ranks(time_limit=1e-6, guard=True, initial_columns=initial_columns, max_size=30).fit(*mixed).result_
        assert result.stop_reason == "time-limit"
        assert 3 <= len(result.sample_indices) <= 30
        assert "best selection found so far" in result.verdict()

    @pytest.mark.parametrize("calls", [3, 30, 70], ids=["initial columns", "pricing", "guard"])
    def test_ctrl_c_gives_the_best_selection_so_far(self, mixed, calls):
        countdown = iter(range(calls, -10_000, -1))

        def metric(true, predicted):
            if next(countdown) == 0:
                raise KeyboardInterrupt
            return np.mean(true == predicted)

        selector = by_ranks(metric=metric, guard=True).fit(*mixed)
        assert selector.result_.stop_reason == "interrupted"
        assert selector.result_.training_score == selector.estimator_.score(*mixed)

    def test_a_callback_can_stop_the_run(self, mixed):
        result = by_ranks(max_rounds=9, callback=lambda finished: finished.number == 2).fit(*mixed).result_
        assert (result.stop_reason, len(result.history)) == ("callback", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifier": "tre"}, "did you mean 'tree'"),
        ({"classifier": GaussianNB}, "not a classifier"),
        ({"preset": "benette"}, "did you mean 'bennette'"),
        ({"metric": "auc"}, "Unknown metric"),
        ({"pool": "kbest"}, "did you mean 'k-best'"),
        ({"pool": "native"}, "needs the solver 'gurobi'"),
        ({"master": "RMP9"}, "Unknown master"),
        ({"solver": "gurobbi"}, "did you mean 'gurobi'"),
        ({"solver": 3}, "solver must be"),
        ({"ranking": 3}, r"rank\(\) method"),
        ({"score_on": "leave-one-out"}, "for the 'knn' classifier"),
        ({"teacher": "tree"}, "no use with score_on='training'"),
        ({"max_size": 5, "min_per_class": 2}, "needs 6 rows, but max_size allows 5"),
        ({"column_size": 2}, "column_size allows 2"),
        ({"max_size": 1.5}, "max_size must be"),
        ({"max_size": 0.001}, "less than one row"),
        ({"pool_size": 0}, "pool_size must be"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"rank_coverage": 25}, "at most 1"),
        ({"random_state": -1}, "random_state must be"),
        ({"metric": lambda true, predicted: np.nan}, "metric is not finite"),
        ({"score_on": "teacher", "teacher": GaussianNB(priors=[1.0])}, "The teacher GaussianNB fails"),
        ({"callback": 3}, "callback must be"),
    ],
)
def test_a_wrong_setting_gets_one_sentence(options, message):
    with pytest.raises(IsoptError, match=message) as error:
        by_ranks(**options).fit(*IRIS)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (IRIS[0], np.zeros(150), "only one class"),
        (IRIS[0], IRIS[0][:, 0], "continuous"),
        (IRIS[0], ["a", "b", np.nan] * 50, "missing"),
        (IRIS[0], ["a", "b", 3] * 50, "mix text"),
        (IRIS[0], IRIS[1][:9], "150 rows but y has 9"),
        (pd.DataFrame({"x": []}), [], "empty"),
        ([], [], "empty"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1], "two columns called 'a'"),
        (np.eye(2) * 1e200, [0, 1], "past 1e"),
        (np.full((4, 1), np.inf), [0, 1] * 2, "infinite"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=4)}), [0, 1] * 2, "'day' holds datetime"),
        (np.zeros((2002, 1)), np.arange(2002) // 2, "limit of 1,000 classes"),
    ],
)
def test_unusable_data_gets_one_sentence(X, y, message):
    with pytest.raises(IsoptError, match=message):
        quick().fit(X, y)


@pytest.mark.parametrize(
    ("options", "way_out"), [({"master": "packing"}, "'best-column'"), ({"initial_columns": "B0"}, "'RU'")]
)
def test_what_cannot_finish_is_refused_with_the_way_out(options, way_out):
    with pytest.raises(IsoptError, match=way_out):
        ColumnGenerationSelector(**options).fit(np.zeros((30_000, 1)), np.arange(30_000) % 2)
