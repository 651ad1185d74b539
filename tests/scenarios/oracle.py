"""The whole problem as a user would write it without isopt, and small models to try."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest


def solve_together(build, shared, tables, weights, plan=None):
    """The best weighted mean objective of these scenarios and its plan, or that of a given plan."""
    whole, terms, first = pyo.ConcreteModel(), [], None
    whole.same = pyo.ConstraintList()
    for number, (rows, weight) in enumerate(zip(tables, weights, strict=True)):
        model = build(rows).clone()
        copies = {v.name: v for name in shared for v in model.find_component(name).values()}
        [objective] = model.component_data_objects(pyo.Objective, active=True)
        objective.deactivate()
        whole.add_component(f"scenario_{number}", model)
        terms.append(weight / sum(weights) * objective.expr)
        first = first or copies
        for name, copy in copies.items():
            if copy is not first[name]:
                whole.same.add(copy == first[name])
            elif plan is not None:  # CBC writes only eight digits of a plan.
                whole.same.add((plan[name] - 5e-8 * abs(plan[name]), copy, plan[name] + 5e-8 * abs(plan[name])))
    whole.objective = pyo.Objective(expr=sum(terms), sense=objective.sense)
    pyo.assert_optimal_termination(pyo.SolverFactory("highs").solve(whole, options={"mip_rel_gap": 0}))
    return pyo.value(whole.objective), {name: copy.value for name, copy in first.items()}


def check(selector, table, groups=None, sample_weight=None, within=0.003):
    """Hold a fitted selector to all that it promises."""
    build, shared = selector.build, np.atleast_1d(selector.shared).tolist()
    groups = np.arange(len(table)) if groups is None else np.asarray(groups)
    tables = [rows for _, rows in table.groupby(groups)]
    weights = pd.Series(1.0 if sample_weight is None else np.asarray(sample_weight), range(len(table)))
    weights = weights.groupby(groups).first().tolist()
    proof = selector.certificate_

    optimum, _ = solve_together(build, shared, tables, weights)
    assert proof.objective == pytest.approx(solve_together(build, shared, tables, weights, selector.plan_)[0], 1e-6)
    assert proof.objective == pytest.approx(optimum, within)
    assert proof.bound == pytest.approx(optimum, 0.02)
    for line in proof.history.itertuples():
        assert min(line.bound, line.objective) - 1e-6 * abs(optimum) <= optimum
        assert max(line.bound, line.objective) + 1e-6 * abs(optimum) >= optimum

    rows = selector.sample_indices_
    kept = [rows for _, rows in table.iloc[rows].groupby(groups[rows])]
    kept_weights = pd.Series(selector.sample_weight_).groupby(groups[rows]).first().tolist()
    assert len(kept) <= (selector.max_size or len(tables))
    assert min(kept_weights) > 0 and sum(kept_weights) == pytest.approx(sum(weights))
    small, plan = solve_together(build, shared, kept, kept_weights)
    plan = {name: selector.plan_[name] if value is None else value for name, value in plan.items()}
    assert solve_together(build, shared, tables, weights, plan)[0] == pytest.approx(proof.objective, 2e-5)
    assert pyo.value(selector.model_.objective) == pytest.approx(small, 1e-6)
    return plan


def demands(n_scenarios=30, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.lognormal(3, 0.4, (n_scenarios, 3)).round(2), columns=["a", "b", "price"])


def stocks(rows, *, money=1.0, goods=1.0, sense=pyo.minimize, constant=0.0, domain=pyo.NonNegativeReals):
    """Two stocks, of which a can stand in for b. Each row of the scenario is one occasion of demand."""
    m = pyo.ConcreteModel()
    m.stock = pyo.Var(["a", "b"], domain=domain)
    m.short = pyo.Var(["a", "b"], range(len(rows)), domain=pyo.NonNegativeReals)
    m.swap = pyo.Var(range(len(rows)), domain=pyo.NonNegativeReals)
    m.rules = pyo.ConstraintList()
    for t, row in enumerate(rows.itertuples()):
        m.rules.add(m.stock["a"] + m.short["a", t] - m.swap[t] >= goods * row.a)
        m.rules.add(m.stock["b"] + m.short["b", t] + m.swap[t] >= goods * row.b)
    later = sum(rows.price.iloc[t] * m.short[k, t] for k, t in m.short) + 2 * sum(m.swap.values())
    m.cost = pyo.Objective(
        expr=int(sense) * money * (6 * m.stock["a"] + 5 * m.stock["b"] + later + constant), sense=sense
    )
    return m
