from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor

from isopt import ColumnGenerationSelector, IsoptError, load_model
from isopt.updating import update
from tests.deploy.models import COSTS, LEARNERS, make_model

QUICK = {"n_folds": 0, "random_state": 0}


def loans(n, seed, numeric=False, changed=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"income": rng.normal(size=n), "debt": rng.normal(size=n), "home": rng.choice(["own", "rent"], n)})
    risk = X["debt"] - X["income"] + (X["home"] == "rent") + rng.normal(size=n) / 4 + 4 * changed * (X["income"] > 0.5)
    X.index = [f"L{number}" for number in range(n)]
    return X, pd.Series(risk.to_numpy() if numeric else np.where(risk > 0.5, "bad", "good"), X.index)


def reloaded(model, folder):
    model.save_model(folder / "model.json")
    return load_model(folder / "model.json")


@pytest.fixture(scope="module", params=LEARNERS)
def selected(request):
    X, y = loans(330, 0, numeric=request.param in ("linear", "knn-regressor"))
    return ColumnGenerationSelector(request.param, guard=False, random_state=0).fit(X[:300], y[:300]).to_model(), X, y


def test_edits_are_obeyed_and_told_and_little_else_changes(selected):
    old, X, y = selected
    ids = old.kept_rows_.index
    new = update(old, X.drop(ids[1]), y.drop(ids[1]), drop=ids[0], keep=["L320"], **QUICK)
    kept, changes = new.kept_rows_.index, new.changes_
    assert changes.left[:2].to_dict() == {ids[0]: "vetoed", ids[1]: "gone"} and changes.came["L320"] == "insisted"
    assert (set(changes.left.index), set(changes.came.index)) == (set(ids) - set(kept), set(kept) - set(ids))
    assert ids[2:].isin(kept).mean() >= 0.8 and len(kept) <= 1.25 * len(ids)
    assert np.array_equal(clone(new.estimator_).fit(X.loc[kept], y[kept]).predict(X), new.predict(X))
    assert set(changes.decisions.index) == set(X.index[old.predict(X) != new.predict(X)]) - {ids[1]}
    X_test, y_test = loans(1000, 1, is_regressor(old))
    assert new.score(X_test, y_test) > old.score(X_test, y_test) - 0.015
    assert is_regressor(old) or np.mean(old.predict(X_test) != new.predict(X_test)) < 0.04


def test_a_real_change_is_followed(selected):
    old, _, _ = selected
    today = loans(330, 0, is_regressor(old), changed=True)
    new = update(old, *today, **QUICK)
    test = loans(1000, 1, is_regressor(old), changed=True)
    before, refitted = old.score(*test), clone(old.estimator_).fit(*today).score(*test)
    assert new.score(*test) - before > 0.7 * (refitted - before) > 0


def test_a_high_stability_holds_on_and_the_held_out_score_shows_what_following_gains():
    old = make_model("knn", *loans(150, 0))
    X, y = loans(150, 0, changed=True)
    X, y = X.assign(debt=X["debt"] + 1e-3)[50:], y[50:]  # Identifiers hold although the values were corrected.
    held = update(old, X, y, stability=1000, **QUICK).changes_
    following = update(old, X, y, random_state=0).changes_
    assert len(held.decisions) < len(following.decisions) / 2 and not held.follows_change and not held.by_values
    found = following.held_out
    others = X.index.difference(old.kept_rows_.index)
    assert found.before == pytest.approx(old.score(X.loc[others], y[others])) and found.after > found.before


@pytest.mark.parametrize("kind", ["identifiers", "positions", "array"])
def test_edits_are_remembered_in_the_file_until_they_are_reversed(tmp_path, kind):
    X, y = loans(120, 0)
    X = X.drop(columns="home")
    y[:1] = "bad" if y.iloc[0] == "good" else "good"  # No search would keep this row unasked.

    def table(rows):
        part = X.iloc[rows]
        return {"identifiers": part, "positions": part.reset_index(drop=True), "array": part.to_numpy()}[kind], y.iloc[
            rows
        ].to_numpy()

    def holds(model, row):
        return X["income"].iloc[row] in model.kept_rows_.iloc[:, 0].tolist()

    name = "L{}".format if kind == "identifiers" else int
    old = make_model("knn", *table(range(100)))
    first = reloaded(update(old, *table(range(110)), drop=[name(3)], keep=[name(0)], **QUICK), tmp_path)
    assert (first.vetoed_ids_, first.insisted_ids_) == ([name(3)], [name(0)])
    assert str(X["income"].iloc[3]) not in (tmp_path / "model.json").read_text()
    absent = update(first, *table([row for row in range(119, -1, -1) if row != 3]), **QUICK)
    assert absent.changes_.by_values == (kind != "identifiers") and len(absent.changes_.left) < 5
    back = update(reloaded(absent, tmp_path), *table(range(120)), stability=0, **QUICK)
    assert holds(back, 0) and not holds(back, 3) and back.vetoed_ids_ == [name(3)]
    reversed_ = update(first, *table(range(110)), drop=[name(0)], keep=[name(3)], **QUICK)
    assert (reversed_.vetoed_ids_, reversed_.insisted_ids_) == ([name(0)], [name(3)])
    assert holds(reversed_, 3) and not holds(reversed_, 0)


def test_shuffled_numbers_that_are_only_positions_are_not_trusted():
    X, y = loans(90, 0)
    old = make_model("logistic", X.reset_index(drop=True), y.to_numpy())
    new = update(old, X.set_axis(np.random.default_rng(0).permutation(90)), y.to_numpy(), stability=1000, **QUICK)
    assert new.changes_.by_values and new.kept_rows_["debt"].tolist() == old.kept_rows_["debt"].tolist()


def test_costs_weights_new_levels_and_respelt_codes_carry_over(mixed):
    X, y = mixed
    weights = np.arange(120) % 4
    old = make_model("knn", X[:100], y[:100], COSTS, weights[:100]).with_calibrated_decisions()
    today = X.assign(ripe=X["ripe"].astype(str), colour=X["colour"].mask(np.arange(120) > 110, "pink"), note="x")
    new = update(old, today.iloc[:, ::-1], y, sample_weight=weights, n_folds=2, random_state=0)
    assert new.schema_.levels[2:] == (("blue", "green", "pink", "red"), (False, True))
    assert new.costs_.tolist() == COSTS and new.sample_weight_.min() > 0
    assert np.array_equal(new.predict(X), new.calibrated_.predict(X))
    assert "Held-out expected cost" in new.changes_.summary()
    with pytest.raises(IsoptError, match="sample_weight"):
        update(old, X, y)


def test_a_target_in_new_units_is_followed():
    X, y = loans(200, 0, numeric=True)
    assert update(make_model("knn-regressor", X, y), X, y, **QUICK).score(X, y) > 0.8  # The old targets pass 100,000.


def test_a_class_may_come_and_another_may_go():
    X, y = loans(120, 0)
    old = make_model("knn", X, y)
    y = y.mask(y == "bad", np.where(X["debt"] > 0.5, "late", "lost"))
    new = update(old, X, y, n_folds=2, random_state=0)
    assert new.classes_.tolist() == ["good", "late", "lost"] and new.score(X, y) > 0.8


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_model_of_version_1_is_updated(learner):
    old = load_model(Path(__file__).parents[1] / "stored" / "model-1" / f"{learner}.json")
    weights = old.sample_weight_
    dropped = old.kept_rows_.index[1]
    new = update(old, old.kept_rows_, old.kept_targets_, drop=[dropped], sample_weight=weights, **QUICK)
    assert new.changes_.left[dropped] == "vetoed" and new.kept_rows_.index.isin(old.kept_rows_.index).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"drop": ["L3", "L999"]}, "No row has the identifier 'L999'"),
        ({"keep": [7]}, "No row has the identifier 7"),
        ({"keep": ["L0"]}, "'L0' is to be kept, but today's table lacks it"),
        ({"drop": ["L5"], "keep": ["L5"]}, "'L5' is both"),
        ({"drop": [f"L{row}" for row in range(30)]}, "Every row"),
        ({"drop": [True, False]}, "not by a mask"),
        ({"stability": -1}, "stability must be"),
        ({"n_folds": 1}, "n_folds must be"),
    ],
)
def test_a_mistake_is_named(arguments, words):
    X, y = loans(30, 0)
    with pytest.raises(IsoptError, match=words):
        update(make_model("tree", X, y), X[1:], y[1:], **arguments)
