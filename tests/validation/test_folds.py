import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import KFold, cross_val_predict

from isopt.classifiers import NaiveBayes
from isopt.data import TrainingSet
from isopt.scoring import Learner, get_metric
from isopt.validation import Fold, FoldSelection, HeldOut, compare_on_folds, with_copies_grouped
from tests.selection.support import blobs


@pytest.mark.parametrize("n_threads", [1, 2])
def test_pooled_predictions_equal_scikit_learns(n_threads):
    X, y = blobs(gap=0.6)
    data = TrainingSet.of(X, y)
    splits = list(KFold(3).split(X))

    def first_half(fold):
        return FoldSelection(Learner("naive-bayes", data.take(fold.training), 0), np.arange(20))

    folds = [Fold(*split) for split in splits]
    held_out = HeldOut(compare_on_folds(data, folds, first_half, get_metric("accuracy"), n_threads=n_threads))
    halved = [(training[:20], test) for training, test in splits]
    assert np.array_equal(held_out.all_rows.predicted, cross_val_predict(NaiveBayes(), X, y, cv=splits))
    assert np.array_equal(held_out.kept.predicted, cross_val_predict(NaiveBayes(), X, y, cv=halved))


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, lambda X: X[:, :1]], ids=["dense", "sparse", "narrow"])
def test_a_table_that_was_appended_twice_is_grouped_in_pairs(kind):
    X, y = blobs()
    data = TrainingSet.of(kind(np.tile(X, (2, 1))), np.tile(y, 2))
    assert with_copies_grouped(data).groups.tolist() == 2 * list(range(60))


def test_rows_that_are_equal_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(300, 2))
    assert with_copies_grouped(TrainingSet.of(X, X.sum(axis=1) % 3)).groups is None
    one_hot = np.eye(8)[X].reshape(300, 16)
    assert with_copies_grouped(TrainingSet.of(one_hot, rng.integers(2, size=300))).groups is None
