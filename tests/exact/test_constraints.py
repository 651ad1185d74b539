"""A user's constraints: inside the fast medoids solver, read back afterwards, and explaining themselves."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

from isopt import ExactSelector, InfeasibleError, models
from isopt.exact._program import FORMULATIONS
from isopt.solvers import WritingSolver
from tests.exact.brute_force import objective, optimum
from tests.exact.test_proofs import keeping_row_5, plane
from tests.solvers.support import every_solver, example, installed

N_ROWS = 12


def precomputed(formulation="medoids", **settings):
    return ExactSelector(formulation, distance="precomputed", random_state=0, **settings)


def adding(formulation, **rules):
    for name, rule in rules.items():
        formulation.model.add_component(name, pyo.Constraint(rule=rule))
    return formulation


def random_constraint(rng):
    """The coefficients and limits of a forced or banned row, a quota, a budget, an equality or a limit on the size."""
    one_row = np.eye(N_ROWS)[rng.integers(N_ROWS)]
    group = (rng.permutation(N_ROWS) < rng.integers(2, 8)).astype(float)
    unit = 10.0 ** rng.choice([-9, 0, 0, 9])
    kinds = [
        (one_row * unit, unit, math.inf),
        (one_row, -math.inf, 0),
        (group, rng.integers(1, 3), 2),
        (group, -math.inf, rng.integers(2)),
        (rng.random(N_ROWS) * unit, -math.inf, rng.uniform(0.3, 1.5) * unit),
        (rng.choice([-2.0, -1, 1, 3], N_ROWS), 0, 0),
        (np.ones(N_ROWS), rng.integers(1, 3), rng.integers(2, 5)),
    ]
    return kinds[rng.integers(len(kinds))]


def check_random_case(seed, solver="highs"):
    rng = np.random.default_rng(seed)
    distances = [plane(seed, N_ROWS), rng.integers(0, 30, (N_ROWS, N_ROWS)), rng.random((N_ROWS, N_ROWS))][seed % 3]
    distances = distances * 10.0 ** rng.choice([-9, 0, 0, 9])
    is_wide = seed % 7 == 6
    if is_wide:
        distances = np.where(distances > 0.6 * distances.max(), 1e12, distances)
    weights = rng.choice([1, 1, 2, 0.3 * (seed % 2)], N_ROWS)
    size, gap = int(rng.integers(2, 5)), rng.choice([0, 0, 0.1])
    constraints = [random_constraint(rng) for _ in range(rng.integers(1, 4))]
    is_extended = weights.all() and rng.random() < 0.5

    def rule(line, lower, upper):
        limits = [None if math.isinf(limit) else float(limit) for limit in (lower, upper)]
        return lambda m: (limits[0], sum(c * m.a[i] for i, c in enumerate(line.tolist()) if c), limits[1])

    def allows(rows):
        return weights[rows].all() and all(low <= line[rows].sum() <= high for line, low, high in constraints)

    rules = {f"c{number}": rule(*constraint) for number, constraint in enumerate(constraints)}
    own = adding(models.medoids() if is_extended else models.price_out_problem(), **rules)
    selector = precomputed(max_size=size, gap=gap, solver=solver)
    selector.set_params(**{"formulation" if is_extended else "price_out": own})
    best = optimum("medoids", distances, None, size, allows, weights=weights)
    if best == math.inf:
        with pytest.raises(InfeasibleError):
            selector.fit(distances, sample_weight=weights)
        return
    search = selector.start(distances, sample_weight=weights)
    assert search.tree is not None
    assert max(line.bound for line in search) <= best * (1 + 1e-9)
    certificate, rows = search.certificate(), search.selection()
    assert len(rows) <= size and allows(rows)
    assert math.isclose(certificate.objective, objective("medoids", distances, None, rows, weights=weights))
    assert certificate.gap <= gap or (is_wide and certificate.stop_reason == "cost-range")


def test_random_constraints_stay_in_the_fast_solver_and_match_brute_force():
    for seed in range(40):
        check_random_case(seed)


@every_solver
def test_any_solver_finds_the_feasible_rows(name):
    for seed in (100, 101):
        check_random_case(seed, installed(name))


@pytest.mark.parametrize("heuristics", [True, False])
def test_an_empty_formulation_is_solved_as_none_is(heuristics):
    plain = precomputed(max_size=3, heuristics=heuristics).fit(plane(0)).certificate_
    empty = precomputed(models.medoids(), max_size=3, heuristics=heuristics, price_out=models.price_out_problem())
    assert empty.fit(plane(0)).certificate_.history.bound.tolist() == plain.history.bound.tolist()
    assert empty.variables_ == {} and empty.constraint_costs_.empty


@pytest.mark.parametrize("is_extended", [False, True])
@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_a_row_of_weight_0_does_not_shift_the_rows_that_a_constraint_names(formulation, is_extended):
    distances, y = plane(1, 9), np.arange(9) % 2
    selector = precomputed(formulation, max_size=8 if formulation == "consistent" else 2)
    if is_extended:
        extended = FORMULATIONS[formulation]()
        extended.model.flag = pyo.Param(extended.model.instances)
        selector.formulation = adding(extended, kept=lambda m: m.flag[5] * m.a[5] >= 1)
    else:
        selector.price_out = keeping_row_5()
    facts = pd.DataFrame({"flag": np.eye(9)[5]})
    selector.fit(distances, y, sample_weight=np.arange(9) > 0, row_data=facts)
    present = (distances[1:, 1:], y[1:], selector.max_size)
    best = optimum(formulation, *present, lambda rows: 4 in rows, radius=selector.radius_)
    kept = selector.sample_indices_
    assert 5 in kept and selector.certificate_.objective == pytest.approx(best)
    assert selector.assignment_.tolist() == [-1, *kept[distances[1:, kept].argmin(axis=1)]]


@pytest.mark.parametrize("order", [1, -1], ids=["row-first", "medoid-first"])
def test_a_capacitated_assignment_and_the_users_variables_can_be_read(order):
    points = np.array([0, 1, 3, 4, 6, 20.0])
    distances = abs(points[:, None] - points)
    extended = models.medoids()
    model = extended.model
    model.serves = pyo.Var(model.instances, model.instances, domain=pyo.Binary)
    model.load_limit = pyo.Var(bounds=(3, 3))

    def x(m, i, j):
        return m.serves[(i, j)[::order]]

    model.once = pyo.Constraint(model.instances, rule=lambda m, i: sum(x(m, i, j) for j in m.a) == 1)
    model.if_kept = pyo.Constraint(model.instances, model.instances, rule=lambda m, i, j: x(m, i, j) <= m.a[j])
    model.room = pyo.Constraint(model.instances, rule=lambda m, j: sum(x(m, i, j) for i in m.a) <= m.load_limit)
    model.paid = pyo.Constraint(
        model.instances, rule=lambda m, i: m.reach[i] >= sum(distances[i, j] * x(m, i, j) for j in m.a)
    )
    selector = precomputed(extended, max_size=2).fit(distances)
    assert selector.assignment_.tolist() == [1, 1, 1, 4, 4, 4]
    assert selector.certificate_.objective == pytest.approx(3 + 16)
    assert set(selector.variables_) == {"serves", "load_limit"} and selector.variables_["load_limit"] == 3
    assert selector.variables_["serves"][(5, 4)[::order]] == 1


def test_a_price_out_models_own_variables_are_set_low():
    price_out = models.price_out_problem()
    model = price_out.model
    model.visit = pyo.Var(range(4), domain=pyo.Binary)
    model.visited = pyo.Constraint(model.instances, rule=lambda m, i: m.a[i] <= m.visit[i % 4])
    model.few_visits = pyo.Constraint(rule=lambda m: sum(m.visit.values()) <= 3)
    selector = precomputed(max_size=2, price_out=price_out).fit(plane(0))
    assert set(np.flatnonzero(selector.variables_["visit"])) == set(selector.sample_indices_ % 4)


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_a_conflict_names_only_the_constraints_that_take_part(formulation):
    distances, y = plane(0, 8), np.arange(8) % 2
    price_out = adding(models.price_out_problem(), harmless=lambda m: m.a[7] <= 1, both=lambda m: m.a[0] + m.a[1] >= 2)
    extended = adding(FORMULATIONS[formulation](), not_first=lambda m: m.a[0] <= 0)
    with pytest.raises(InfeasibleError, match=r"constraints 'not_first' and 'both' together"):
        precomputed(extended, max_size=8, price_out=price_out).fit(distances, y)
    if formulation != "consistent":
        with pytest.raises(InfeasibleError, match=r"constraints 'both' and max_size=1 together"):
            precomputed(formulation, max_size=1, price_out=price_out).fit(distances, y)


def test_each_constraints_cost_is_that_of_brute_force():
    distances = plane(3)
    price_out = adding(keeping_row_5(), loose=lambda m: m.a[0] + m.a[1] + m.a[2] + m.a[3] <= 9)
    free = precomputed(max_size=3).fit(distances).sample_indices_.tolist()
    extended = adding(models.medoids(), kept=lambda m: sum(m.a[i] for i in free) <= 1)  # the name is in both models
    selector = pickle.loads(pickle.dumps(precomputed(extended, max_size=3, price_out=price_out).fit(distances)))
    tests = {"kept": lambda rows: len({*rows} & {*free}) <= 1, "price_out.kept": lambda rows: 5 in rows}
    costs = selector.constraint_costs_
    for dropped, other in itertools.permutations(tests):
        gain = selector.certificate_.objective - optimum("medoids", distances, None, 3, tests[other])
        assert costs.cost[dropped] == pytest.approx(gain)
    assert costs.cost.max() > 0 and costs.cost["loose"] == 0 and costs.columns.name == "proven"
    assert costs.slack["loose"] == 9 - (selector.sample_indices_ < 4).sum()
    assert "'price_out.kept'" in selector.certificate_.summary() and "loose" not in selector.certificate_.summary()
    assert "constraint_costs_" not in dir(selector)


@pytest.mark.parametrize("formulation", ["medoids", "cover"])
def test_the_models_are_written_with_the_users_names(formulation, tmp_path):
    quotas = example("models/class_quotas.py", "price_out")
    selector = precomputed(formulation, max_size=4, price_out=quotas, solver=WritingSolver(tmp_path))
    assert selector.fit(plane(0), np.arange(11) % 2).certificate_.is_optimal
    assert any("quota" in path.read_text() for path in tmp_path.glob("*.lp"))
