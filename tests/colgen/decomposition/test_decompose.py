"""`decompose` on models whose optimum is known, as its users call it, and on those that it must refuse."""

import itertools
import re
import subprocess

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.common.collections import ComponentMap

from isopt import InfeasibleError, IsoptError
from isopt.colgen import decompose
from isopt.solvers import get_solver
from tests.solvers.support import example, installed

cutting_stock = example("models/cutting_stock.py", "cutting_stock")
assignment = example("models/generalised_assignment.py", "generalised_assignment")
capacitated_medoids = example("models/capacitated_medoids.py", "capacitated_medoids")
CHVATAL = {45: 97, 36: 610, 31: 395, 14: 211}


def small_assignment(seed=3):
    """The model, and its optimum by brute force."""
    rng = np.random.default_rng(seed)
    cost, use = rng.integers(10, 51, (3, 8)), rng.integers(5, 26, (3, 8))
    capacity = use.sum(axis=1) * 3 // 10
    plans = np.array(list(itertools.product(range(3), repeat=8)))[:, None, :] == np.arange(3)[:, None]
    fits = ((plans * use).sum(axis=2) <= capacity).all(axis=1)
    return assignment(cost, use, capacity), (plans * cost).sum(axis=(1, 2))[fits].min()


def solved(model, blocks, **settings):
    return decompose(model, blocks=blocks, **settings).solve(verbose=False)


def compact_optimum(model):
    twin = model.clone()
    assert get_solver("highs").solve(twin) == "optimal"
    return pyo.value(next(twin.component_data_objects(pyo.Objective)))


def test_chvatals_rolls_are_cut_as_in_his_book_and_the_model_is_left_as_it_was(capsys):
    model = cutting_stock(CHVATAL, 100)
    before = (
        [(x.name, x.bounds, x.domain, x.fixed) for x in model.component_data_objects(pyo.Var)],
        len(list(model.component_objects())),
    )
    certificate = decompose(model, blocks=model.roll).solve()
    assert certificate.is_optimal and certificate.objective == model.rolls_used() == 453
    assert certificate.history.master.min() == pytest.approx(452.25)
    assert all(row.slack() >= 0 for row in model.component_data_objects(pyo.Constraint, active=True))
    after = (
        [(x.name, x.bounds, x.domain, x.fixed) for x in model.component_data_objects(pyo.Var)],
        len(list(model.component_objects())),
    )
    assert before == after
    assert len(capsys.readouterr().err.splitlines()) >= certificate.history["round"].max()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_round_shows_duals_and_reduced_costs_in_the_users_names_units_and_sense(sign):
    model = cutting_stock({45: 9, 36: 61, 31: 39, 14: 21}, 100)
    model.rolls_used.expr = sign * 1000 * model.rolls_used.expr + 7
    model.rolls_used.sense = sign
    decomposition = decompose(model, blocks=model.roll, smoothing=0)
    rounds = [decomposition.step(), *decomposition]
    assert decomposition.step() is rounds[-1] and not rounds[0].is_feasible
    for finished in rounds:
        [best] = finished.best_columns.itertuples()
        worth = sum(finished.duals[f"order[{w}]"] * best.values.get(f"pieces[{w}]", 0) for w in CHVATAL)
        assert best.copies == len(model.roll)
        cost = sign * 1000 * best.values.get("used", 0)
        assert best.reduced_cost == pytest.approx(cost - best.convexity_dual - worth, abs=1e-6)
    last = rounds[-1]
    assert model.rolls_used() == sign * 45_000 + 7
    assert last.master_objective == pytest.approx(last.duals @ [9, 61, 39, 21] + 7)
    assert last.master_objective == pytest.approx(last.columns.share @ last.columns.cost + 7)
    assert all(text in str(last) for text in ("order[45]", "pieces[36] = 2", "bound"))


@pytest.mark.parametrize("format", ["lp", "mps"])
def test_glpsol_solves_the_written_models_to_the_rounds_values(tmp_path, format):
    installed("glpk")
    model, _ = small_assignment()
    decomposition = decompose(model, blocks=model.agent, smoothing=0)
    finished = [decomposition.step() for _ in range(3)][-1]
    values = []
    for path in finished.write_models(tmp_path / "models", format):
        flag = "--lp" if format == "lp" else "--freemps"
        subprocess.run(["glpsol", flag, path, "-o", tmp_path / "out"], check=True, capture_output=True)
        values.append(float(re.search(r"Objective: .* = (\S+)", (tmp_path / "out").read_text())[1]))
    assert values[0] == pytest.approx(finished.master_objective)
    assert finished.bound >= finished.duals.sum() + sum(values[1:]) - 1e-6  # the Lagrangian bound
    for value, best in zip(values[1:], finished.best_columns.itertuples(), strict=True):
        prices = finished.pricing_problems[best.Index]
        for name, variable in prices.x.items():
            variable.value = best.values.get(name.removeprefix(f"{best.Index}."), 0)
        assert prices.cost() == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("kind", ["exact", "poor", "silent"])
def test_a_users_pricer_is_used_and_cannot_make_the_bound_false(kind):
    model, best = small_assignment()
    calls = []

    def pricer(block, costs):
        calls.append(block.name)
        if kind != "exact":
            return [(min(costs, key=costs.get), 1)] if kind == "poor" else None
        block.price = pyo.Objective(expr=sum(cost * x for x, cost in costs.items()))
        get_solver("highs").solve(block)
        del block.price
        return ComponentMap((x, x.value) for x in costs)

    certificate = solved(model, model.agent, pricer=pricer)
    assert certificate.is_optimal and certificate.objective == best >= certificate.history.bound.max()
    assert set(calls) == {"agent[0]", "agent[1]", "agent[2]"}


@pytest.mark.parametrize(
    ("pricer", "message"),
    [
        (lambda block, costs: [(x, 1) for x in costs], r"breaks a constraint.* agent\[0\]"),
        (lambda block, costs: [(block.model().agent[2].does[0], 1)], r"gave agent\[2\].does\[0\]"),
        (lambda block, costs: 3, "pairs of a variable"),
        ("dynamic", "pricer must be"),
    ],
)
def test_a_faulty_pricer_is_named(pricer, message):
    model, _ = small_assignment()
    with pytest.raises(IsoptError, match=message):
        solved(model, model.agent, pricer=pricer)


def test_ctrl_c_and_the_time_limit_leave_a_true_certificate_and_the_search_can_go_on():
    model, best = small_assignment()
    calls = itertools.count()

    def interrupting(block, costs):
        if next(calls) == 10:
            raise KeyboardInterrupt

    decomposition = decompose(model, blocks=model.agent, pricer=interrupting)
    ends = [decomposition.solve(limit, verbose=False) for limit in (1e-9, None, None)]
    assert ends[1].objective < np.inf
    assert [end.stop_reason for end in ends] == ["time-limit", "interrupted", "optimal"]
    assert all(end.bound <= best <= end.objective for end in ends)
    assert "No solution was found" in ends[0].summary() and ends[-1].history.seconds.is_monotonic_increasing


class CountingSolver:
    def __init__(self):
        self.integer_programs = 0

    def solve(self, instance, time_limit=None):
        self.integer_programs += instance.component("dual") is None
        return get_solver("highs").solve(instance, time_limit)


@pytest.mark.parametrize("with_redundant_rows", [False, True])
def test_a_knapsack_with_a_switch_needs_no_solver(with_redundant_rows):
    rng = np.random.default_rng(1)
    model = capacitated_medoids(rng.integers(1, 40, (7, 7)), rng.integers(1, 9, 7) / 10, 3, 1.4)
    for block in model.centre.values() if with_redundant_rows else ():
        block.only_if_open = pyo.Constraint(range(7), rule=lambda b, i: b.serves[i] <= b.open)
    solver = CountingSolver()
    assert solved(model, model.centre, solver=solver).objective == pytest.approx(compact_optimum(model))
    assert solver.integer_programs == 0


def test_identical_blocks_that_no_branch_can_part_end_with_a_true_gap_or_are_told_apart():
    def colouring(n_colours):
        """The linear program colours the edges of Petersen's graph with 3 matchings, though it takes 4."""
        edges = [pair for i in range(5) for pair in ((i, (i + 1) % 5), (i, i + 5), (i + 5, (i + 2) % 5 + 5))]
        model = pyo.ConcreteModel()

        @model.Block(range(n_colours))
        def colour(b, c):
            b.used = pyo.Var(domain=pyo.Binary)
            b.has = pyo.Var(edges, domain=pyo.Binary)
            b.apart = pyo.Constraint(range(10), rule=lambda b, v: sum(b.has[e] for e in edges if v in e) <= b.used)

        model.coloured = pyo.Constraint(edges, rule=lambda m, *e: sum(b.has[e] for b in m.colour.values()) == 1)
        model.colours = pyo.Objective(expr=sum(b.used for b in model.colour.values()))
        return solved(model, model.colour)

    many, few = colouring(13), colouring(4)
    assert (many.bound, many.objective, many.stop_reason) == (3, 4, "unsolved-node")
    assert (few.bound, few.objective) == (4, 4)


def test_lot_sizing_with_continuous_blocks_and_unbounded_overtime_in_the_master():
    rng = np.random.default_rng(0)
    demand, periods = rng.integers(10, 60, (2, 3)), range(3)
    model = pyo.ConcreteModel()
    model.overtime = pyo.Var(periods, domain=pyo.NonNegativeReals)
    model.peak = pyo.Var()

    @model.Block(range(2))
    def item(b, i):
        b.make, b.stock = (pyo.Var(periods, domain=pyo.NonNegativeReals) for _ in range(2))
        b.setup = pyo.Var(periods, domain=pyo.Binary)
        b.needs_setup = pyo.Constraint(periods, rule=lambda b, t: b.make[t] <= 200 * b.setup[t])
        b.flow = pyo.Constraint(
            periods, rule=lambda b, t: (b.stock[t - 1] if t else 0) + b.make[t] == demand[i, t] + b.stock[t]
        )

    items = list(model.item.values())
    model.hours = pyo.Constraint(periods, rule=lambda m, t: sum(b.make[t] for b in items) <= 70 + m.overtime[t])
    model.highest = pyo.Constraint(periods, rule=lambda m, t: m.peak >= m.overtime[t])
    costs = sum(90 * b.setup[t] + b.stock[t] for b in items for t in periods)
    model.cost = pyo.Objective(expr=costs + sum(model.overtime.values()) + model.peak / 2)
    certificate = solved(model, model.item)
    assert certificate.is_optimal and certificate.objective == pytest.approx(compact_optimum(model))


@pytest.mark.parametrize("forbidden", [1e6, 1e12])
def test_a_huge_cost_for_a_forbidden_choice_does_not_hinder_the_proof(forbidden):
    model, _ = small_assignment()
    model.agent[0].does[1].fix(0)
    best = compact_optimum(model)
    model.agent[0].does[1].unfix()
    model.total_cost.expr += forbidden * model.agent[0].does[1]
    certificate = solved(model, model.agent)
    assert certificate.is_optimal and certificate.objective == pytest.approx(best)


def test_variables_that_were_declared_outside_join_the_one_block_that_uses_them():
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(2), range(3), domain=pyo.Binary)
    model.extra = pyo.Var(range(2), domain=pyo.NonNegativeIntegers)
    model.bag = pyo.Block(range(3))
    for k in range(2):
        model.bag[k].fits = pyo.Constraint(expr=sum((2 + j) * model.x[k, j] for j in range(3)) <= 3 + model.extra[k])
        model.bag[k].few = pyo.Constraint(expr=sum(model.x[k, :]) <= 2)
    model.once = pyo.Constraint(range(3), rule=lambda m, j: sum(m.x[:, j]) <= 1)
    model.gain = pyo.Objective(expr=5 * sum(model.x.values()) - 2 * sum(model.extra.values()), sense=pyo.maximize)
    assert solved(model, model.bag).objective == compact_optimum(model) == 10


def nonlinear(m):
    m.agent[1].odd = pyo.Constraint(expr=m.agent[1].does[0] * m.agent[1].does[1] <= 0)


def unbounded_block(m):
    m.agent[1].spare = pyo.Var(domain=pyo.NonNegativeReals)
    m.limited = pyo.Constraint(expr=m.agent[1].spare <= 4)


def shared_from_outside(m):
    m.slack = pyo.Var(bounds=(0, 1))
    for block in m.agent.values():
        block.more = pyo.Constraint(expr=block.does[0] <= m.slack)


def shared_from_a_block(m):
    m.agent[0].more = pyo.Constraint(expr=m.agent[0].does[0] <= m.agent[2].does[5])


def unbounded_master(m):
    m.free = pyo.Var()
    m.total_cost.expr += m.free


def special_set(m):
    m.agent[0].one = pyo.SOSConstraint(var=m.agent[0].does, sos=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (nonlinear, r"'agent\[1\].odd' is not linear"),
        (unbounded_block, r"block agent\[1\] is unbounded.* agent\[1\].spare"),
        (shared_from_outside, "variable slack is shared"),
        (shared_from_a_block, r"agent\[2\].does\[5\] is shared.* agent\[0\].more"),
        (unbounded_master, "unbounded"),
        (special_set, r"agent\[0\].one"),
        (lambda m: m.total_cost.deactivate(), "0 active objectives"),
    ],
)
def test_a_model_that_cannot_be_decomposed_is_refused_by_the_components_name(change, message):
    model, _ = small_assignment()
    change(model)
    with pytest.raises(IsoptError, match=message):
        solved(model, model.agent)


def test_other_things_than_a_concrete_model_and_its_blocks_are_refused():
    model, _ = small_assignment()
    for blocks in (model.done_once, "agent", model.clone().agent):
        with pytest.raises(IsoptError, match="indexed Block of this model"):
            decompose(model, blocks)
    with pytest.raises(IsoptError, match="create_instance"):
        decompose(pyo.AbstractModel(), model.agent)


def test_an_infeasible_model_says_so_and_keeps_its_values():
    model = assignment(np.ones((2, 3)), np.full((2, 3), 2), [3, 3])  # the relaxation is feasible
    with pytest.raises(InfeasibleError):
        solved(model, model.agent)
    assert model.agent[0].does[0].value is None


def test_a_published_optimum_is_proven(shared_data):
    from benchmarks.decomposition import or_library_assignment

    model = or_library_assignment("c1030_1")
    certificate = solved(model, model.agent)
    assert certificate.objective == certificate.bound == 482
