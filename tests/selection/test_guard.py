import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict, train_test_split

from isopt import ColumnGenerationSelector, evaluate
from isopt.classifiers import KNearest, NaiveBayes
from isopt.subsets import SubsetProblem
from tests.selection.support import blobs, by_ranks, quick


def guarded(classifier="naive-bayes", **options):
    return ColumnGenerationSelector(classifier, **{"max_rounds": 3, "pool_size": 50, "random_state": 0} | options)


@pytest.fixture(scope="module")
def needs_every_row():
    """Forty tight clusters with alternating labels: a small selection must miss most of them."""
    rng = np.random.default_rng(0)
    return np.repeat(np.arange(40.0), 3)[:, None] + rng.normal(0, 0.01, (120, 1)), np.repeat(np.arange(40) % 2, 3)


def test_all_rows_are_kept_when_selection_harms(needs_every_row):
    result = guarded(KNearest(1), score_on="training", column_size=6).fit(*needs_every_row).result_
    assert len(result.sample_indices) == 120
    assert result.guard.high < 0
    assert "Kept all 120 rows, because selection did worse" in result.verdict()


def test_max_size_returns_a_subset_and_states_its_cost(needs_every_row):
    result = guarded(KNearest(1), score_on="training", max_size=6).fit(*needs_every_row).result_
    assert len(result.sample_indices) <= 6
    assert "cost of staying within your constraints" in result.verdict()


def test_on_shuffled_labels_the_estimate_stays_at_chance():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 10)), rng.permutation(np.arange(150) % 2)
    guard = guarded("tree", max_size=0.5).fit(X, y).result_.guard
    assert guard.selected_score < 0.5 + 1.96 * (0.25 / 150) ** 0.5


def tripled_coin_flips():
    rng = np.random.default_rng(0)
    return np.tile(rng.normal(size=(60, 4)), (3, 1)), np.tile(rng.permutation(60) % 2, 3)


@pytest.mark.parametrize("cv", [None, 4])
def test_copies_of_a_row_share_a_fold_so_coin_flips_stay_at_chance(cv):
    guard = guarded(KNearest(1), max_size=0.3, cv=cv).fit(*tripled_coin_flips()).result_.guard
    assert guard.all_rows_score < 0.5 + 1.96 * (0.25 / 60) ** 0.5


def test_splits_that_separate_copies_are_warned_of():
    with pytest.warns(UserWarning, match="100% of the held-out rows are copies"):
        guarded(max_size=9, cv=KFold(3)).fit(*tripled_coin_flips())
    with pytest.warns(UserWarning, match="are copies"):
        evaluate(guarded(max_size=9, guard=False), *tripled_coin_flips(), n_splits=1)


@pytest.mark.parametrize("guard", [False, True])
def test_the_verdict_says_when_every_smaller_selection_failed(guard):
    class NeedsAll(NaiveBayes):
        def fit(self, X, y):
            if len(y) < 60:
                raise ValueError("too few rows")
            return super().fit(X, y)

    result = guarded(NeedsAll(), score_on="training", guard=guard, pool_size=5).fit(*blobs()).result_
    assert "could not be fitted or scored on any smaller selection" in result.verdict()


def test_no_fold_shows_its_teacher_a_held_out_row_or_part_of_a_group():
    seen = []

    class Spy(NaiveBayes):
        def fit(self, X, y):
            seen.append(set(X.index))
            return super().fit(X, y)

    X, groups = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2))), np.arange(60) // 5
    guarded(teacher=Spy()).fit(X, np.arange(60) % 2, groups=groups)
    held_out = [seen[0] - rows for rows in seen[1:]]
    assert sorted(row for rows in held_out for row in rows) == list(range(60))
    assert all(len(rows) == 5 * len(set(groups[list(rows)])) for rows in held_out)


@pytest.mark.parametrize("n_rows", [2, 3, 9])
def test_a_tiny_table_is_selected_from_without_the_guard(n_rows):
    result = guarded().fit(np.arange(n_rows)[:, None], np.arange(n_rows) >= n_rows // 2).result_
    assert "too few rows" in result.verdict()
    assert not result.lost_classes


@pytest.mark.parametrize("preset", ["guided", "bennette"])
def test_naive_bayes_gains_on_unseen_credit_applications(shared_data, preset):
    table = pd.read_csv(shared_data / "column-generation" / "credit.csv")
    X, X_test, y, y_test = train_test_split(table.drop(columns="class"), table["class"], random_state=0)
    selector = guarded(preset=preset, pool_size=300, guard=False).fit(X, y)
    assert selector.estimator_.score(X_test, y_test) > NaiveBayes().fit(X, y).score(X_test, y_test) + 0.02


def test_whatever_the_metric_the_guard_measures_as_scikit_learn_does():
    X, y = blobs(90, gap=0.6)
    guard = quick(cv=KFold(3), max_size=12).fit(X, y).result_.guard
    probabilities = cross_val_predict(NaiveBayes(), X, y, cv=KFold(3), method="predict_proba")
    recalls = recall_score(y, probabilities.argmax(axis=1), average=None)
    assert guard.auc.before == pytest.approx(roc_auc_score(y, probabilities, multi_class="ovr"))
    assert guard.log_loss.before == pytest.approx(log_loss(y, probabilities))
    assert [guard.recalls[label].before for label in range(3)] == pytest.approx(recalls)
    assert (guard.baseline.before, guard.baseline.after) == pytest.approx((1 / 3, guard.selected_score))


def test_folds_in_threads_give_the_report_of_folds_in_turn(mixed):
    alone, together = (guarded("knn", n_jobs=n_jobs).fit(*mixed).result_ for n_jobs in (1, 2))
    assert alone.guard == together.guard
    assert np.array_equal(alone.sample_indices, together.sample_indices)


def test_a_loss_that_the_fee_pays_for_is_no_harm(needs_every_row):
    result = guarded(KNearest(1), score_on="training", row_fee=0.1).fit(*needs_every_row).result_
    assert len(result.sample_indices) < 10
    assert result.guard.high < 0


def test_where_few_rows_harm_the_guard_returns_more_with_their_own_estimate(needs_every_row, monkeypatch):
    monkeypatch.setattr(SubsetProblem, "allowance", lambda self, size: 0.15)
    result = guarded(KNearest(1), score_on="training", pricer="marginal", row_fee=0.05).fit(*needs_every_row).result_
    assert result.rejected_size < 10
    assert 35 < len(result.sample_indices) < 120
    assert result.guard.change > -0.2
    assert f"because {result.rejected_size} did worse" in result.verdict()


@pytest.mark.parametrize(("n_rows", "folds"), [(1_200, 3), (1_500, 2), (2_700, 1)])
def test_folds_stop_once_900_rows_are_held_out(n_rows, folds):
    assert quick(score_on="training", max_size=12).fit(*blobs(n_rows, gap=20)).result_.guard.folds == folds


def test_a_loss_that_is_in_doubt_brings_in_the_other_folds():
    """Two kept rows miss the class that has three rows, and so one held-out row in each fold."""
    X, y = blobs(2_400, gap=20)
    y = np.minimum(y, 1)
    X[:3], y[:3] = -100, 2
    guard = quick(KNearest(1), score_on="training", max_size=2, min_per_class=0).fit(X, y).result_.guard
    assert (guard.folds, guard.change) == (3, pytest.approx(-3 / 2_400))


def test_a_frozen_teacher_is_warned_of():
    X, y = blobs()
    with pytest.warns(UserWarning, match="frozen teacher"):
        quick(teacher=FrozenEstimator(NaiveBayes().fit(X, y))).fit(X, y)


def test_a_classifier_with_margins_alone_gets_an_auc():
    X, y = np.random.default_rng(0).normal(size=(90, 2)), np.arange(90) % 2
    guard = by_ranks(RidgeClassifier(), guard=True, max_size=12).fit(X + 3 * y[:, None], y).result_.guard
    assert guard.auc.before > 0.95
    assert guard.log_loss is None
