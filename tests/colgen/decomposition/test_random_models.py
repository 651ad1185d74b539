"""Small random models with blocks, against the optimum of the compact model, which SciPy solves."""

import pyomo.environ as pyo
import pytest

from benchmarks.random_blocks import random_case
from isopt import InfeasibleError
from isopt.colgen import decompose
from tests.solvers.support import every_solver, installed


def check_random_case(name, seed, pricer=None):
    model, best, unscaled, row_scale = random_case(seed)
    decomposition = decompose(model, blocks=model.part, solver=installed(name), pricer=pricer)
    if best is None:
        with pytest.raises(InfeasibleError):
            decomposition.solve(verbose=False)
        return None
    certificate = decomposition.solve(verbose=False)
    assert certificate.is_optimal, certificate.summary()
    assert unscaled(certificate.objective) == pytest.approx(best, abs=1e-4)
    assert unscaled(certificate.history.bound).max() <= best + 1e-4
    assert unscaled(model.total()) == pytest.approx(best, abs=1e-4)
    for row in model.component_data_objects(pyo.Constraint):
        assert min(row.lslack(), row.uslack()) >= -1e-5 * row_scale
    return certificate


@pytest.mark.parametrize("seed", range(30))
def test_the_optimum_is_that_of_the_compact_model(seed):
    check_random_case("highs", seed)


def test_terms_that_cancel_leave_no_tiny_coefficient_on_which_glpk_would_cycle():
    model, best, unscaled, _ = random_case(1017)
    certificate = decompose(model, blocks=model.part, solver=installed("glpk")).solve(60, verbose=False)
    assert certificate.is_optimal and unscaled(certificate.objective) == pytest.approx(best, abs=1e-4)


@every_solver
def test_every_solver_reaches_it_as_master_and_pricer(name):
    check_random_case(name, 42, pricer="solver")
    check_random_case(name, 39)
