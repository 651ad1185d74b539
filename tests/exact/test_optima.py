"""Each formulation against brute force."""

import math

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from isopt import InfeasibleError, models
from isopt.exact import ExactSelector
from isopt.exact._compact import Cover, Medoids
from isopt.exact._nearest_neighbor import Consistent, NearestNeighbor
from isopt.exact._program import FORMULATIONS
from tests.exact.brute_force import errors, objective, optimum, subsets
from tests.solvers.support import every_solver, example, installed

every_formulation = pytest.mark.parametrize("formulation", FORMULATIONS)


def table(seed, n_rows=10):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    X = rng.normal(y[:, None], 1.0, (n_rows, 2))
    return X, y, cdist(X, X)


def size_for(formulation):
    return 10 if formulation == "consistent" else 3


def assert_proves(selector, distances, y, best, **more):
    certificate = selector.certificate_
    name = selector.formulation
    attained = objective(name, distances, y, selector.sample_indices_, radius=selector.radius_, **more)
    assert attained == pytest.approx(best)
    assert (certificate.objective, certificate.bound) == pytest.approx((best, best))
    assert certificate.is_optimal and certificate.stop_reason == "optimal"
    assert (certificate.history.bound <= best + 1e-7).all()


@pytest.fixture
def poor_guesses(monkeypatch):
    """The heuristics would find every small optimum, and leave the models nothing to do but confirm it."""
    for kind in (Medoids, Cover, Consistent, NearestNeighbor):
        monkeypatch.setattr(kind, "guess", lambda *_: np.array([0]))


@every_solver
@every_formulation
def test_the_optimum_is_that_of_brute_force(formulation, name, poor_guesses):
    X, y, distances = table(3)
    size = size_for(formulation)
    selector = ExactSelector(formulation, max_size=size, distance="euclidean", solver=installed(name), random_state=0)
    selector.fit(X, y)
    assert_proves(selector, distances, y, optimum(formulation, distances, y, size, radius=selector.radius_))


@every_solver
def test_branch_and_price_without_heuristics_closes_a_fractional_optimum(name):
    ring = np.arange(5)
    steps = abs(ring[:, None] - ring)
    distances = np.where((ring[:, None] + 1) % 5 == ring, 0, np.where(steps == 0, 0, 4.5))  # each serves two rows
    distances = np.kron(1 - np.eye(2), np.full((5, 5), 20.5)) + np.kron(np.eye(2), distances)
    selector = ExactSelector(max_size=5, distance="precomputed", heuristics=False, solver=installed(name))
    selector.set_params(random_state=0, smoothing=0.5).fit(distances)
    history = selector.certificate_.history
    assert history.bound[history.node == 1].max() == pytest.approx(0)  # half of every centre serves all
    assert_proves(selector, distances, None, optimum("medoids", distances, None, 5))


@every_formulation
def test_a_users_constraints_bind_the_optimum(formulation):
    X, y, distances = table(5)
    size = size_for(formulation)
    free = ExactSelector(formulation, max_size=size, distance="euclidean", random_state=0).fit(X, y)
    outsider = np.setdiff1d(np.arange(10), free.sample_indices_)[-1]
    facts = pd.DataFrame({"must_keep": np.arange(10) == outsider})
    selector = free.set_params(price_out=example("models/forced_rows.py", "price_out")).fit(X, y, row_data=facts)
    assert outsider in selector.sample_indices_
    best = optimum(formulation, distances, y, size, lambda rows: outsider in rows, radius=selector.radius_)
    assert_proves(selector, distances, y, best)


@every_formulation
def test_a_term_and_a_variable_in_an_extended_model_decide_the_optimum(formulation):
    X, y, distances = table(7)
    site = np.arange(10) // 2
    extended = FORMULATIONS[formulation]()
    model = extended.model
    model.site = pyo.Param(model.instances)
    model.visit = pyo.Var(range(5), domain=pyo.Binary)
    model.visited = pyo.Constraint(model.instances, rule=lambda m, i: m.a[i] <= m.visit[m.site[i]])

    @model.BuildAction()
    def pay_for_visits(m):
        next(m.component_data_objects(pyo.Objective)).expr += 1.7 * sum(m.visit.values())

    size = size_for(formulation)
    selector = ExactSelector(extended, max_size=size, distance="euclidean", random_state=0)
    selector.fit(X, y, row_data=pd.DataFrame({"site": site}))

    def paid(rows):
        return objective(formulation, distances, y, rows, selector.radius_) + 1.7 * len(set(site[list(rows)]))

    best = min(map(paid, subsets(10, size)))
    assert paid(selector.sample_indices_) == pytest.approx(best) == selector.certificate_.objective
    assert selector.certificate_.is_optimal


def test_a_constraint_on_the_errors_holds_for_the_real_classifier():
    X, y, distances = table(2, 12)
    extended = models.nearest_neighbor()
    extended.model.no_miss = pyo.Constraint(rule=lambda m: sum(m.wrong[i] for i in m.rows_of[1]) <= 0)
    selector = ExactSelector(extended, max_size=2, distance="euclidean", random_state=0).fit(X, y)
    assert (selector.estimator_.predict(X[y == 1]) == 1).all()
    best = optimum("nearest-neighbor", distances, y, 2, lambda rows: not errors(distances, y, rows)[y == 1].any())
    assert selector.certificate_.objective == pytest.approx(best)
    assert best > optimum("nearest-neighbor", distances, y, 2)


@pytest.mark.parametrize("formulation", ["medoids", "cover", "nearest-neighbor"])
def test_weights_scale_each_rows_term_and_a_weightless_row_is_left_out(formulation):
    _, y, distances = table(1, 11)
    weights = np.append(np.random.default_rng(0).uniform(0.2, 3, 10), 0)
    selector = ExactSelector(formulation, max_size=3, distance="precomputed", random_state=0)
    selector.fit(distances, y, sample_weight=weights)
    present = (distances[:10, :10], y[:10])
    best = optimum(formulation, *present, 3, radius=selector.radius_, weights=weights[:10])
    assert_proves(selector, *present, best, weights=weights[:10])
    assert selector.sample_weight_.tolist() == weights[selector.sample_indices_].tolist()


points = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(0, 2)), min_size=2, max_size=8)


@every_formulation
@settings(max_examples=25)
@given(points=points, size=st.integers(1, 5), gap=st.sampled_from([0.0, 0.3]), heuristics=st.booleans())
def test_no_bound_passes_the_optimum_with_ties_and_duplicates(formulation, points, size, gap, heuristics):
    X = np.array(points, float)[:, :2] / 10
    y = np.array(points)[:, 2]
    y[0] = (y[1] + 1) % 3
    distances = cdist(X, X).round(12)
    selector = ExactSelector(formulation, max_size=size, distance="euclidean", gap=gap, heuristics=heuristics)
    selector.set_params(random_state=0, radius=0.15 if formulation == "cover" else None)
    best = optimum(formulation, distances, y, size, radius=0.15)
    if best == math.inf:
        with pytest.raises(InfeasibleError):
            selector.fit(X, y)
        return
    certificate = selector.fit(X, y).certificate_
    assert len(selector.sample_indices_) <= size
    assert objective(formulation, distances, y, selector.sample_indices_, 0.15) == pytest.approx(certificate.objective)
    assert certificate.history.bound.max() <= best + 1e-9 <= certificate.history.objective.min() + 2e-9
    assert certificate.history.bound.is_monotonic_increasing
    assert certificate.gap <= gap


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), size=st.integers(2, 4), unit=st.sampled_from([1, 0.37, 1e-9, 1e9]))
def test_medoids_of_any_asymmetric_matrix_are_optimal(seed, size, unit):
    distances = np.random.default_rng(seed).integers(0, 30, (13, 13)) * unit
    selector = ExactSelector(max_size=size, distance="precomputed", random_state=seed).fit(distances)
    best = optimum("medoids", distances, None, size)
    assert len(selector.sample_indices_) == size and selector.certificate_.is_optimal
    assert selector.certificate_.objective == pytest.approx(best, rel=1e-9, abs=0)
    assert selector.certificate_.history.bound.max() <= best * (1 + 1e-9)


@pytest.mark.parametrize("name", ["pmed3", "pmed9", "pmed17"])
def test_or_librarys_published_optima_are_proven(name, shared_data):
    from benchmarks import p_median

    known = p_median.optima().loc[name]
    selector = ExactSelector(max_size=int(known.medians), distance="precomputed", random_state=0)
    certificate = selector.fit(p_median.distances(name)).certificate_
    assert certificate.objective == certificate.bound == known.optimum
