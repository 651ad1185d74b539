import numpy as np
import pyomo.environ as pyo
import pytest

from isopt import IsoptError
from isopt.scenarios import ScenarioSelector
from tests.scenarios.oracle import demands, stocks

TABLE = demands(12).rename(index="day {}".format)


def add(m, **components):
    for name, component in components.items():
        m.add_component(name, component)
    return m


def pay(m, term):
    m.cost.expr += term


FAULTS = {
    "ZeroDivisionError": lambda m: 1 / 0,
    "no active objective": lambda m: m.cost.deactivate(),
    "2 active objectives": lambda m: add(m, more=pyo.Objective(expr=m.stock["a"])),
    "no Var 'stock'": lambda m: m.del_component(m.stock),
    r"'short\[a,0\]' is integer but not shared": lambda m: setattr(m.short["a", 0], "domain", pyo.Integers),
    r"'stock\[a\]' is integer in only one": lambda m: setattr(m.stock["a"], "domain", pyo.Integers),
    "is unbounded, even with the plan fixed": lambda m: pay(m, add(m, free=pyo.Var()).free),
    r"without end along 'stock\[a\]'": lambda m: pay(m, -1000 * m.stock["a"]),
    "infeasible whatever the plan": lambda m: m.rules.add(m.swap[0] <= -1),
    "not linear": lambda m: m.rules.add(m.swap[0] * m.stock["a"] <= 1),
    "NaN": lambda m: pay(m, np.nan * m.swap[0]),
    "SOSConstraint": lambda m: add(m, one=pyo.SOSConstraint(var=m.short, sos=1)),
    "the other maximises": lambda m: setattr(m.cost, "sense", pyo.maximize),
}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize("max_size", [2, 12])
def test_a_faulty_model_is_named_with_its_cause(cause, max_size):
    def build(rows):
        m = stocks(rows)
        if rows.index[0] == "day 7":
            FAULTS[cause](m)
        return m

    with pytest.raises(IsoptError, match=cause) as error:
        ScenarioSelector(build, shared=["stock"], max_size=max_size, random_state=0).fit(TABLE)
    assert "'day 7'" in str(error.value) and "\n" not in str(error.value)


def test_scenarios_that_no_one_plan_serves_are_refused():
    def build(rows):
        m = stocks(rows)
        m.rules.add(m.stock["a"] + m.swap[0] == rows.a.item())
        m.swap.setub(1)
        return m

    with pytest.raises(IsoptError, match="No one plan serves"):
        ScenarioSelector(build, shared="stock", max_size=3, random_state=0).fit(TABLE)


def test_a_size_too_small_for_the_needed_scenarios_is_refused():
    def build(rows):
        m = stocks(rows)
        m.short.setub(0), m.swap.setub(0)
        return m

    assert TABLE.a.idxmax() != TABLE.b.idxmax()
    with pytest.raises(IsoptError, match=f"'{TABLE.a.idxmax()}'.*raise max_size"):
        ScenarioSelector(build, shared="stock", max_size=1, random_state=0).fit(TABLE)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"build": None}, {}, "build must be a function"),
        ({"build": lambda rows: None}, {}, "build returns None for scenario 'day 0'"),
        ({"build": lambda rows: pyo.AbstractModel()}, {}, "return a Pyomo ConcreteModel"),
        ({"shared": []}, {}, "shared must hold the names"),
        ({"shared": "rules"}, {}, "no Var 'rules'"),
        ({"gap": 5}, {}, "gap must be"),
        ({"max_size": 0}, {}, "max_size must be"),
        ({"max_size": 1}, {"keep": ["day 1", "day 2"]}, "cannot hold the 2 scenarios"),
        ({}, {"keep": "Monday"}, "no scenario 'Monday'"),
        ({}, {"table": TABLE[:0]}, "no rows"),
        ({}, {"table": "days.csv"}, "must be a DataFrame"),
        ({}, {"groups": "prize"}, "did you mean 'price'"),
        ({}, {"groups": [1, 2]}, "needs 12 labels"),
        ({}, {"groups": [1] * 11 + [None]}, "missing at position 11"),
        ({}, {"groups": ["x"] * 12, "sample_weight": range(12)}, "differs within scenario 'x'"),
    ],
)
def test_bad_arguments_are_refused(settings, arguments, message):
    with pytest.raises(IsoptError, match=message):
        ScenarioSelector(**{"build": stocks, "shared": "stock"} | settings).fit(**{"table": TABLE} | arguments)
