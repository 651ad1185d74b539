"""Conflicts, slacks and costs of a user's constraints, against brute force and hand calculation."""

import re
from itertools import product

import highspy
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

from isopt import ColumnGenerationSelector, InfeasibleError, IsoptError, RepresentativeSelector
from isopt.classifiers import KNearest
from isopt.models import PriceOut, price_out_problem
from isopt.solvers import UnboundedError, WritingSolver
from isopt.subsets import (
    Gain,
    Slack,
    added_constraints,
    binding_constraints,
    binding_sentence,
    conflict_error,
    constraint_costs,
    without_constraint,
)
from tests.solvers.support import blobs, every_solver, example, installed
from tests.subsets.test_extensions import at_most_two_sites, costed_master, worked

N_ROWS = 9
X, y = blobs(N_ROWS, 3)
FACTS = pd.DataFrame({"cost": np.arange(N_ROWS) + 1, "group": np.arange(N_ROWS) // 3})
EVERY_MASK = np.array(list(product([0, 1], repeat=N_ROWS)))[1:]


def start(facts=FACTS, **settings):
    quick = {"score_on": "training", "guard": False, "n_initial": 4, "min_per_class": 0, "random_state": 0}
    return ColumnGenerationSelector(KNearest(1), **quick | settings).start(X, y, row_data=facts)


def limited(**limits):
    """A price-out model with a constraint `coefficients @ a <= limit` for each keyword."""
    model = price_out_problem().model

    def constraint(coefficients, limit):
        return pyo.Constraint(rule=lambda m: sum(float(coefficients[i]) * m.a[i] for i in m.instances) <= limit)

    for name, sides in limits.items():
        model.add_component(name, constraint(*sides))
    return PriceOut(model)


def error_of(**settings):
    with pytest.raises(InfeasibleError) as caught:
        run = start(max_rounds=1, **settings)
        list(run)
        run.selection()
    return str(caught.value)


@pytest.mark.parametrize("seed", range(8))
def test_the_named_constraints_conflict_and_none_of_them_can_be_spared(seed):
    rng = np.random.default_rng(seed)
    holds = {"max_size": EVERY_MASK.sum(axis=1) <= 4, "min_per_class": (EVERY_MASK @ np.eye(3)[y] >= 1).all(axis=1)}
    limits = {}
    while np.all(list(holds.values()), axis=0).any():
        coefficients, limit = rng.integers(-3, 4, N_ROWS), int(rng.integers(-4, 1))
        limits[f"rule{len(limits)}"] = coefficients, limit
        holds[list(limits)[-1]] = EVERY_MASK @ coefficients <= limit

    named = re.findall(
        r"rule\d+|max_size|min_per_class", error_of(price_out=limited(**limits), max_size=4, min_per_class=1)
    )
    assert named and not np.all([holds[name] for name in named], axis=0).any()
    for spared in named:
        assert np.all([holds[name] for name in named if name != spared], axis=0).any()


@every_solver
def test_settings_are_not_blamed_where_the_users_constraints_conflict_alone(name):
    ones = np.ones(N_ROWS)
    price_out = limited(at_least_five=(-ones, -5), harmless=(ones, 8), cheap=(FACTS.cost, 14))
    message = error_of(price_out=price_out, max_size=4, min_per_class=1, solver=installed(name))
    assert message == "No selection satisfies the constraints 'at_least_five' and 'cheap' together: relax one of them."


@pytest.mark.parametrize(
    ("facts", "settings", "culprits"),
    [
        ({"must_keep": FACTS.cost > 6, "must_drop": FACTS.cost % 4 == 0}, {}, "'kept[7]' and 'dropped[7]'"),
        ({"must_keep": FACTS.cost > 6}, {"max_size": 2}, "'kept' and max_size=2"),
        ({"must_drop": y == 1}, {"min_per_class": 1}, "'dropped' and min_per_class=1"),
    ],
)
def test_a_conflict_names_an_index_where_one_is_enough(facts, settings, culprits):
    forced = example("models/forced_rows.py", "price_out")
    assert f"the constraints {culprits} together" in error_of(facts=pd.DataFrame(facts), price_out=forced, **settings)


def test_a_constraint_with_tiny_coefficients_is_found_in_a_conflict():
    model = pyo.ConcreteModel()
    model.a = pyo.Var(range(2), domain=pyo.Binary)
    model.tiny = pyo.Constraint(expr=1e-9 * model.a[1] >= 1e-9)
    model.harmless = pyo.Constraint(expr=model.a[0] + model.a[1] <= 1)
    model.never = pyo.Constraint(expr=model.a[1] <= 0)
    error = conflict_error(model, installed("highs"), added_constraints(model, ()))
    assert "the constraints 'tiny' and 'never' together" in str(error)


@pytest.mark.parametrize(("most", "subject"), [(-1, "No mix of the initial columns"), (0.5, "No single column")])
def test_a_masters_constraint_is_named_without_a_claim_that_nothing_satisfies_it(most, subject):
    assert re.fullmatch(f"{subject}.* the constraint 'spending': relax it.", error_of(master=costed_master(most)))


@pytest.mark.parametrize(
    ("settings", "slacks"),
    [
        ({"price_out": worked("labelling_budget", 8.5)}, {"within_budget": Slack(1.5, True)}),
        ({"price_out": worked("labelling_budget", 20)}, {"within_budget": Slack(13, False)}),
        ({"price_out": worked("equal_groups", 2)}, {"balanced": Slack(0, True)}),
        ({"price_out": worked("equal_groups", 3)}, {"balanced": Slack(1, False)}),
        ({"price_out": at_most_two_sites()}, {"visited": Slack(0, True), "two_sites": Slack(0, True)}),
        ({"master": costed_master(8)}, {"spending": Slack(1, True)}),
        ({"master": costed_master(30)}, {"spending": Slack(23, False)}),
        ({"master": worked("worst_group")}, {}),
        ({}, {}),
    ],
)
def test_the_slacks_of_three_rows_that_cost_seven(settings, slacks):
    assert start(**settings).search.problem.slacks(np.array([0, 1, 3])) == slacks


def test_a_constraint_that_nothing_could_break_does_not_bind():
    run = start(pd.DataFrame({"must_keep": FACTS.cost == 1}), price_out=example("models/forced_rows.py", "price_out"))
    binding = binding_constraints(run.search.problem.slacks(np.array([0, 1, 3])))
    assert binding_sentence(binding) == "The constraint 'kept' binds."


def solved(**settings):
    run = start(pool="exact", max_size=4, max_rounds=2, **settings)
    list(run)
    return run.search.problem, run.selection()


def test_a_limit_on_the_columns_counts_those_of_the_union():
    problem, rows = solved(master=worked("disjoint_columns", 2), column_size=1, combine="greedy")
    assert len(rows) == 2
    assert problem.slacks(rows)["at_most_p"] == Slack(0, True)


@pytest.mark.parametrize(
    ("kind", "formulation", "name"),
    [("price_out", worked("labelling_budget", 4), "within_budget"), ("master", costed_master(4), "spending")],
)
def test_a_constraints_cost_is_that_of_brute_force(kind, formulation, name):
    masks = EVERY_MASK[EVERY_MASK.sum(axis=1) <= 4].astype(bool)
    model = KNearest(1, scales=tuple(np.ptp(X, axis=0)))
    scores = np.array([model.fit(X[mask], y[mask]).score(X, y) for mask in masks])
    expected = scores.max() - scores[masks @ FACTS.cost.to_numpy() <= 4].max()

    problem, rows = solved(**{kind: formulation})
    gain = problem.gain(rows, *solved(**{kind: without_constraint(formulation, name)}))
    assert expected > 0 and gain.amount == pytest.approx(expected)
    assert name in start(**{kind: formulation}).search.problem.slacks(rows)  # the original is left as it was


def test_better_rows_that_satisfy_the_constraint_are_no_cost_of_it():
    problem, rows = solved(price_out=worked("labelling_budget", 100))
    assert problem.objective.score_rows(rows) > problem.objective.score_rows(rows[:1])
    assert problem.gain(rows[:1], problem, rows).amount == 0


def test_the_table_of_costs_says_whether_it_is_proven():
    def gain_without(name):
        if name == "bounding":
            raise UnboundedError("unbounded")
        return Gain({"dear": 2.0, "loose": -1e-9}[name], is_proven=True)

    slacks = {"dear": Slack(0, True), "loose": Slack(3, False)}
    costs = constraint_costs(slacks, gain_without)
    assert costs.to_dict() == {"slack": {"dear": 0, "loose": 3}, "cost": {"dear": 2, "loose": 0}}
    assert costs.columns.name == "proven"
    costs = constraint_costs(slacks | {"bounding": Slack(0, True)}, gain_without)
    assert np.isnan(costs.cost["bounding"]) and costs.columns.name == "estimated"


@pytest.mark.parametrize(("format", "sign"), [("lp", 1), ("mps", -1)])
def test_every_solved_model_is_written_with_the_same_optimum(format, sign, tmp_path):
    optima = []

    class Noting:
        def solve(self, instance, time_limit=None):
            outcome = installed("highs").solve(instance, time_limit)
            optima.append(pyo.value(next(instance.component_data_objects(pyo.Objective, active=True))))
            return outcome

    solver = WritingSolver(tmp_path, Noting(), format)
    run = start(price_out=worked("equal_groups"), master=costed_master(30), solver=solver)
    run.step()
    run.selection()
    paths = sorted(tmp_path.iterdir())
    assert {path.stem[6:] for path in paths} == {"best_column", "price_out"}
    for path, optimum in zip(paths, optima, strict=True):
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(path))
        highs.run()
        assert sign * highs.getObjectiveValue() == pytest.approx(optimum, abs=1e-3)


@pytest.mark.parametrize("selector", [ColumnGenerationSelector, RepresentativeSelector])
def test_a_constraint_below_the_tolerance_is_refused_and_never_broken_in_silence(selector):
    price_out = example("models/labelling_budget.py", "labelling_budget")(3e-9)
    with pytest.raises(IsoptError, match="'within_budget' has no coefficient above 1e-09"):
        selector(price_out=price_out).fit(X, y, row_data=pd.DataFrame({"cost": np.full(N_ROWS, 1e-9)}))
