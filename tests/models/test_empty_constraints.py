import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

from isopt import ColumnGenerationSelector, InfeasibleError
from isopt.models import PriceOut, price_out_problem
from tests.solvers.support import blobs

QUICK = {"score_on": "training", "guard": False, "max_rounds": 1, "pool_size": 10, "n_initial": 6, "random_state": 0}


def fit(rule, *index):
    model = price_out_problem().model
    model.flag = pyo.Param(model.instances)
    model.flagged = pyo.Constraint(*index, rule=rule)
    facts = pd.DataFrame({"flag": (np.arange(20) == 4).astype(int)})
    return ColumnGenerationSelector(price_out=PriceOut(model), **QUICK).fit(*blobs(20), row_data=facts)


def kept(m, flag):
    return sum(m.a[i] for i in m.instances if m.flag[i] == flag)


@pytest.mark.parametrize("none", [0, np.int64(0)])
def test_an_empty_constraint_that_holds_is_passed_over_and_the_others_bind(none):
    assert 4 not in fit(lambda m, flag: kept(m, flag) <= none, [1, 2]).sample_indices_
    assert len(fit(lambda m: kept(m, 2) <= none).sample_indices_)


def test_an_empty_constraint_that_fails_is_named():
    with pytest.raises(InfeasibleError, match=r"flagged\[2\] cannot hold"):
        fit(lambda m, flag: kept(m, flag) >= 1, [1, 2])
