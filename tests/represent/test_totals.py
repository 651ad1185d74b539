"""What the weighted rows keep, and what their check says."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isopt import InfeasibleError, IsoptError, RepresentativeSelector
from isopt.represent import match_totals
from isopt.solvers import get_solver
from tests.represent.support import as_numbers, errors
from tests.solvers.support import every_solver, installed


def fitted(table, max_size=40, y=None, fit=None, **options):
    return RepresentativeSelector(max_size, random_state=0, **options).fit(table, y, **fit or {})


@every_solver
def test_the_count_the_totals_and_the_shares_are_exact(policies, name):
    selector = fitted(policies, solver=installed(name))
    assert len(selector.sample_indices_) == 40 and (selector.sample_weight_ > 0).all()
    assert errors(selector, policies).max() < 1e-6
    assert selector.check_.dropna().is_exact.all()
    pd.testing.assert_frame_equal(selector.kept_rows_, policies.iloc[selector.sample_indices_])


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(1, 60), st.integers(1, 20), st.sampled_from([1e-9, 1, 1e12]))
def test_the_check_calls_exact_just_what_is(seed, n_rows, max_size, scale):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(scale * rng.integers(0, 4, (n_rows, 5)) * rng.lognormal(size=5))
    weights = np.append(1.0, rng.integers(0, 3, n_rows - 1))
    selector = fitted(table, min(max_size, np.count_nonzero(weights)), fit={"sample_weight": weights})
    rows = selector.sample_indices_
    assert len(rows) <= max_size and weights[rows].all()
    assert selector.sample_weight_.sum() == pytest.approx(weights.sum())
    kept, whole = selector.sample_weight_ @ table.iloc[rows], weights @ table
    is_exact = np.isclose(kept, whole, rtol=0, atol=1e-6 * scale * weights.sum())
    assert selector.check_.xs("mean", level="statistic").is_exact.tolist() == is_exact.tolist()
    assert is_exact.all() or max_size < 6


def test_spare_rows_beat_random_ones_on_statistics_that_nobody_named(policies):
    rng = np.random.default_rng(1)
    values = as_numbers(policies)
    unseen = np.tanh(values @ rng.normal(size=(values.shape[1], 100)) / 2 + rng.normal(size=100))
    selector = fitted(policies, 60)
    error = abs(selector.sample_weight_ @ unseen[selector.sample_indices_] / 600 - unseen.mean(axis=0)).mean()
    at_random = np.mean([abs(unseen[rng.permutation(600)[:60]].mean(axis=0) - unseen.mean(axis=0)) for _ in range(30)])
    assert error < 0.4 * at_random


def test_the_checks_random_error_is_that_of_real_samples(policies):
    rng = np.random.default_rng(0)
    age = (policies.age / policies.age.std()).to_numpy()
    simulated = np.mean([abs(age[rng.permutation(600)[:40]].mean() - age.mean()) for _ in range(2_000)])
    selector = fitted(policies)
    assert selector.check_.random_error["age", "mean"] == pytest.approx(simulated, rel=0.05)
    weights = selector.sample_weight_
    assert selector.check_.kept["all columns", "effective sample size"] == pytest.approx(600**2 / (weights @ weights))
    assert "anonymise nothing" in selector.summary() and "Unseen smooth functions" in selector.summary()


def test_a_small_budget_keeps_the_numbers_first_and_says_what_it_lost(policies):
    selector = fitted(policies, 7)
    assert errors(selector, policies.select_dtypes("number")).max() < 1e-6
    assert "Not exact" in selector.summary() and "region" in selector.summary()


def test_named_totals_and_quantiles_are_met_or_refused_with_the_rows_that_they_need(policies):
    named = {"totals": ["age", ("claims", "region"), ("smokes", "region")], "quantiles": {"premium": [0.5, 0.9]}}
    with pytest.raises(InfeasibleError, match=r"needs \d+ rows, and only 5") as refusal:
        fitted(policies, 5, **named)
    selector = fitted(policies, int(str(refusal.value).split("needs ")[1].split()[0]), **named)
    kept = selector.kept_rows_.assign(weight=selector.sample_weight_)
    for column in ("claims", "smokes"):
        totals = (kept[column] * kept.weight).groupby(kept.region, dropna=False).sum()
        assert totals.tolist() == pytest.approx(policies.groupby("region", dropna=False)[column].sum().tolist())
    assert kept.weight[kept.premium <= np.sort(policies.premium)[539]].sum() == pytest.approx(540)


def test_groups_are_kept_whole_with_one_weight(policies):
    groups = np.random.default_rng(0).integers(120, size=600)
    selector = fitted(policies, 25, fit={"groups": groups})
    kept = groups[selector.sample_indices_]
    assert len(set(kept)) == 25 and np.isin(groups, kept).sum() == len(kept)
    assert pd.Series(selector.sample_weight_).groupby(kept).nunique().max() == 1
    assert errors(selector, policies).max() < 1e-6


def test_given_weights_that_differ_within_groups_are_kept_in_proportion(policies):
    weights = np.random.default_rng(0).lognormal(size=600)
    selector = fitted(policies, 25, fit={"groups": np.arange(600) // 5, "sample_weight": weights})
    assert errors(selector, policies, weights).max() < 1e-6


def test_a_target_is_one_more_column_and_an_array_is_a_table(policies):
    selector = fitted(policies[["age", "premium"]].to_numpy(), 12, policies.smokes.to_numpy())
    assert errors(selector, policies[["age", "premium", "smokes"]]).max() < 1e-6
    assert pickle.loads(pickle.dumps(selector)).summary() == selector.summary()


def test_identifiers_dates_and_rare_levels_are_carried_along_and_named(policies):
    rng = np.random.default_rng(0)
    table = policies.assign(
        id=[f"P{number}" for number in range(600)],
        since=pd.date_range("2020-01-01", periods=600),
        town=np.where(rng.random(600) < 0.3, "capital", rng.integers(200, size=600).astype(str)),
        weight=rng.normal(80, 10, 600),
    )
    selector = fitted(table)
    assert list(selector.kept_rows_) == list(table)
    assert errors(selector, table.drop(columns=["id", "since"]).assign(town=table.town == "capital")).max() < 1e-6
    assert "identifiers or free text: id, since." in selector.summary()
    assert "rare levels" in selector.summary()


def test_more_rows_than_there_are_gives_them_all(policies):
    with pytest.warns(UserWarning, match="only 10 rows"):
        selector = fitted(policies[:10], 50)
    assert selector.sample_weight_.tolist() == [1] * 10


def test_a_time_limit_still_gives_rows_that_count_the_table(policies):
    selector = fitted(policies, time_limit=1e-6)
    assert selector.sample_weight_.sum() == pytest.approx(600) and "ended early" in selector.summary()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"age": np.inf}, {}, "'age' holds an infinite value"),
        ({"age": 1e200 * np.arange(600)}, {}, "'age' are too large"),
        ({}, {"totals": ["claim"]}, "did you mean 'claims'"),
        ({}, {"totals": [("claims", "age")]}, "'age' need its values as levels"),
        ({}, {"quantiles": {"age": [50]}}, "between 0 and 1"),
        ({}, {"quantiles": {"region": [0.5]}}, "holds no numbers"),
        ({}, {"weights": "integer"}, "Unknown kind of weights"),
        ({}, {"weights": "equal", "max_size": 601}, "only 600 rows"),
        ({}, {"max_weight": 10}, "add up to the table's 600"),
        ({"id": [f"P{i}" for i in range(600)]}, {"learner": "linear", "y": np.arange(600)}, "cannot use 'id'"),
        ({"a": np.arange(600).astype(str).astype("<U2")}, {"totals": [("a", "a")]}, "past the limit of 2,000"),
        ({}, {"max_size": 0}, "max_size must be"),
    ],
)
def test_mistakes_are_named(policies, change, options, message):
    with pytest.raises(IsoptError, match=message):
        fitted(policies.assign(**change), **options)


def test_partitions_of_a_dask_frame_are_priced_for_rows_that_no_sample_holds(policies, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("isopt.represent._selector._SAMPLE_ROWS", 1)
    monkeypatch.setattr("isopt.represent._search._POOL_SIZE", 1)
    table = policies.reset_index(drop=True).assign(exposure=np.where(np.arange(600) // 150 == 2, 0, 2.5))
    selector = fitted(dd.from_pandas(table, npartitions=4), 20, fit={"sample_weight": "exposure"})
    assert errors(selector, table.drop(columns="exposure"), table.exposure.to_numpy()).max() < 1e-6
    assert selector.kept_rows_.index.tolist() == selector.sample_indices_.tolist()
    with pytest.raises(IsoptError, match="groups needs the table in memory"):
        fitted(dd.from_pandas(table, npartitions=4), fit={"groups": table.age})


def test_arrays_of_statistics_are_matched_with_forced_rows():
    rng = np.random.default_rng(0)
    exact, approximate, weights = rng.lognormal(size=(300, 3)), rng.normal(size=(300, 20)), rng.random(300)
    rows, shares = match_totals(exact, approximate, weights, 8, solver=get_solver("highs"), rng=rng, forced=[5])
    assert 5 in rows and len(rows) <= 8
    assert shares @ exact[rows] == pytest.approx(np.average(exact, axis=0, weights=weights))
