"""No certificate is false, whatever the solver, its gap options, the objective's constant or the costs' scale."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from isopt import ExactSelector, IsoptError, models
from isopt.exact._program import FORMULATIONS
from tests.exact.brute_force import objective, optimum
from tests.solvers.support import every_solver, installed

N_ROWS = 11
LOOSE = {
    "highs": [{"mip_rel_gap": 0.3}, {"mip_abs_gap": 2.0}],
    "cbc": [{"ratioGap": 0.3}, {"allow": 2}, {"increment": 2}],
    "glpk": [{"mipgap": 0.3}],
    "gurobi": [{"MIPGap": 0.3}, {"MIPGapAbs": 2}],
    "cplex": [{"mip_tolerances_mipgap": 0.3}, {"mip_tolerances_absmipgap": 2}],
}


def plane(seed, n_rows=N_ROWS):
    points = np.random.default_rng(seed).random((n_rows, 2))
    return cdist(points, points)


def keeping_row_5():
    price_out = models.price_out_problem()
    price_out.model.kept = pyo.Constraint(rule=lambda m: m.a[5] >= 1)
    return price_out


def with_constant(formulation, constant):
    extended = FORMULATIONS[formulation]()

    @extended.model.BuildAction()
    def add_constant(m):
        next(m.component_data_objects(pyo.Objective)).expr += constant

    return extended


def check_random_case(name, seed):
    rng = np.random.default_rng(seed)
    formulation = list(FORMULATIONS)[seed % 4]
    kind = rng.choice(["plain", "constrained", "extended"])
    scale = 10.0 ** rng.choice([-9, -6, -3, 0, 3, 6, 9, 12])
    constant = rng.choice([0, -100, 100, 1e6]) * rng.choice([1, scale]) if kind == "extended" else 0
    options = rng.choice(LOOSE[name]) if rng.random() < 0.3 else {}
    gap = rng.choice([0, 0, 0.2])
    distances, y = plane(seed), rng.permutation(N_ROWS) % 2
    weights = rng.uniform(0.5, 1.5, N_ROWS) * scale
    is_wide = rng.random() < 0.25
    if is_wide and formulation == "medoids":
        distances[distances > rng.uniform(0.3, 0.7)] = 10.0 ** rng.integers(6, 13)
        weights /= scale
    elif is_wide:
        weights *= 10.0 ** -rng.integers(0, 12, N_ROWS)
    size = N_ROWS if formulation == "consistent" else 3

    selector = ExactSelector(
        with_constant(formulation, constant) if kind == "extended" else formulation,
        max_size=size,
        distance="precomputed",
        price_out=keeping_row_5() if kind == "constrained" else None,
        gap=gap,
        solver=installed(name, options),
        random_state=seed,
    )
    certificate = selector.fit(distances, y, sample_weight=weights).certificate_
    more = {"radius": selector.radius_, "weights": weights}
    best = optimum(formulation, distances, y, size, lambda rows: kind != "constrained" or 5 in rows, **more)
    attained = objective(formulation, distances, y, selector.sample_indices_, **more)
    rounding = 1e-7 * best + 1e-15 * abs(constant)
    assert certificate.objective - constant == pytest.approx(attained, rel=1e-7, abs=rounding)
    assert certificate.history.bound.max() - constant <= best + rounding
    assert not certificate.is_optimal or attained <= best + rounding
    is_resolvable = not is_wide and (formulation != "cover" or 1e-3 <= scale <= 1e3)  # cover's fee does not scale
    if is_resolvable and not options:
        assert certificate.gap <= gap, certificate.summary()
    return certificate


@every_solver
def test_no_certificate_is_false_against_brute_force(name):
    for seed in range(8):
        check_random_case(name, 8 * list(LOOSE).index(name) + seed)


@every_solver
@pytest.mark.parametrize("out_of_reach", [1e9, 1e12])
def test_a_huge_distance_that_no_good_solution_pays_does_not_hinder_the_proof(name, out_of_reach):
    distances = plane(0, 24)
    distances[distances > 0.6] = out_of_reach
    compact = with_constant("medoids", 1e-12)  # any change to the objective takes the compact model
    selector = ExactSelector(compact, max_size=3, distance="precomputed", price_out=keeping_row_5(), random_state=0)
    certificate = selector.set_params(solver=installed(name)).fit(distances).certificate_
    assert certificate.is_optimal
    assert certificate.objective == pytest.approx(optimum("medoids", distances, None, 3, lambda rows: 5 in rows))


@pytest.mark.parametrize("formulation", ["medoids", with_constant("medoids", 1e-12)], ids=["tree", "compact"])
def test_a_huge_distance_that_every_solution_pays_leaves_no_proof_and_says_why(formulation):
    distances = plane(2, 14)
    distances[0] = 1e12
    selector = ExactSelector(formulation, max_size=3, distance="precomputed", random_state=0)
    certificate = selector.fit(distances).certificate_
    assert certificate.bound <= optimum("medoids", distances, None, 3)
    assert certificate.stop_reason == "cost-range" and "so wide a range" in certificate.summary()


def test_labelled_distances_are_paired_by_their_labels():
    distances = plane(2)
    best = optimum("medoids", distances, None, 3)
    selector = ExactSelector(max_size=3, distance="precomputed", random_state=0)
    frame = pd.DataFrame(distances, columns=map(str, range(N_ROWS))).sort_index(axis=1)  # "10" comes before "2"
    assert objective("medoids", distances, None, selector.fit(frame).sample_indices_) == pytest.approx(best)
    with pytest.raises(IsoptError, match="another order"):
        selector.fit(frame.set_axis([*map(str, range(1, N_ROWS)), "other"]))
    with pytest.raises(IsoptError, match="repeat a label"):
        selector.fit(pd.DataFrame(distances[:3, :3], index=list("aab"), columns=list("baa")))


def test_a_sparse_matrix_must_hold_every_pair():
    distances = plane(2)
    selector = ExactSelector(max_size=3, distance="precomputed", random_state=0)
    whole = selector.fit(sparse.csr_array(distances)).certificate_
    assert whole.objective == pytest.approx(optimum("medoids", distances, None, 3))
    with pytest.raises(IsoptError, match="leaves pairs out"):
        selector.fit(sparse.csr_array(distances * (distances < 0.5)))
    assert "fit" in dir(selector)


def test_a_row_of_weight_0_sets_no_range():
    X = np.random.default_rng(0).random((N_ROWS, 2))
    y = np.arange(N_ROWS) % 2
    selector = ExactSelector(max_size=3, random_state=0)
    without = selector.fit(X, y).certificate_.objective
    selector.fit(np.vstack([X, [99, 0]]), np.append(y, 0), sample_weight=np.append(np.ones(N_ROWS), 0))
    assert selector.certificate_.objective == pytest.approx(without)
    assert selector.estimator_.kneighbors(X)[0].sum() == pytest.approx(without)
