import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

from isopt import IsoptError
from isopt.teacher import _audit, audit


@pytest.mark.parametrize("teacher_rows", [20_000, 100], ids=["whole", "halved"])
def test_flipped_labels_are_the_suspects(monkeypatch, teacher_rows):
    monkeypatch.setattr(_audit, "_TEACHER_ROWS", teacher_rows)
    X, positions = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    is_flipped = np.arange(300) % 20 == 0
    names = np.array(["a", "b", "c"])
    found = audit(pd.DataFrame(X, index=range(900, 600, -1)), names[(positions + is_flipped) % 3], random_state=0)
    assert found.index.tolist() == list(range(900, 600, -1))
    assert found["suspect"].tolist() == is_flipped.tolist()
    assert found["likely_label"].tolist() == names[positions].tolist()
    assert found["label_probability"][is_flipped].max() < found["label_probability"][~is_flipped].min()


def test_a_rare_class_is_not_suspect_for_being_rare():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="True is hard to predict, so few suspects do not mean clean labels"):
        assert audit(rng.normal(size=(500, 3)), np.arange(500) % 10 == 0, random_state=0)["suspect"].sum() < 5


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [np.tile(range(120), 3), np.r_[0:120, 0:40, 0:40]], ids=["tripled", "in part"])
def test_copies_do_not_vouch_for_a_wrong_or_a_misspelt_label(kind, rows):
    X, positions = make_blobs(120, centers=[[0, 0], [7, 7]], random_state=0)
    labels = np.array(["birch", "maple"])[positions ^ np.isin(range(120), [0, 11, 20])]
    labels[[5, 100]] = ["brich", "mapel"]
    found = audit(kind(X[rows]), labels[rows], random_state=0)
    assert set(rows[found["suspect"]]) == {0, 5, 11, 20, 100}


def test_rows_that_are_equal_by_chance_testify_on_each_other():
    X = np.random.default_rng(0).integers(2, size=(900, 5))
    y = (X.sum(axis=1) % 2) ^ (np.arange(900) == 7)  # No other combination of values says anything of a row's label.
    assert np.flatnonzero(audit(X, y, random_state=0)["suspect"]).tolist() == [7]


def test_a_group_cannot_vouch_for_its_own_wrong_label():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X = rng.normal(size=(60, 4))[groups]
    y = (X[:, 0] > 0) ^ (is_wrong := groups == groups[X[:, 0].argmax()])
    X += rng.normal(size=X.shape) / 1000
    assert not audit(X, y, random_state=0)["suspect"][is_wrong].any()
    assert audit(X, y, groups=groups, random_state=0)["suspect"][is_wrong].all()


@pytest.mark.parametrize("kind", [np.asarray, sparse.coo_array])
def test_equal_rows_with_different_labels_share_a_conflict(kind):
    X = np.array([0, 1, 2, 2, 3, 3, 4, 5, 0, 6, 7, 2.0])[:, None]
    y = [0, 0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 0]
    assert audit(kind(X), y, random_state=0)["conflict"].fillna(0).tolist() == [1, 0, 2, 2, 0, 0, 0, 0, 1, 0, 0, 2]


def test_implausible_numbers_are_the_suspects_in_any_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = 50 + 10 * X[:, 0] + rng.normal(size=400)
    y[[5, 9]] = [1e9, y[9] - 15]
    found = audit(X, y, random_state=0)
    assert np.flatnonzero(found["suspect"]).tolist() == [5, 9]
    assert audit(X, y / 1000, random_state=0)["deviation"].to_numpy() == pytest.approx(found["deviation"].to_numpy())
    assert found["label_probability"].nsmallest(2).index.tolist() == [5, 9]
    assert audit(X, np.round(y), random_state=0, task="regression")["suspect"].equals(found["suspect"])
    assert audit(X, np.round(100 * y), random_state=0)["suspect"].equals(found["suspect"])


def test_rows_that_no_others_can_judge_are_refused(mixed):
    X, y = mixed
    with pytest.raises(IsoptError, match="one group"):
        audit(X, y, groups=np.zeros(120))
    with pytest.raises(IsoptError, match="only 3"):
        audit(X[:3], y[:3])


def test_where_most_values_are_zero_the_others_are_not_suspect_for_that():
    rng = np.random.default_rng(0)
    claims = np.where(np.arange(300) % 12 == 0, rng.uniform(50, 150, 300), 0.0)
    assert not audit(rng.normal(size=(300, 2)), claims, random_state=0)["suspect"].any()
