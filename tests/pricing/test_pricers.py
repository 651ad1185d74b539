import numpy as np
import pytest

from isopt import ColumnGenerationSelector, IsoptError, score_columns
from isopt.colgen import Columns
from tests.solvers.support import blobs

X, y = blobs(60, 3)
QUICK = {"score_on": "training", "guard": False, "max_rounds": 2, "n_initial": 12, "max_size": 9, "random_state": 0}


class Offering:
    def __init__(self, *batches, bound=None):
        self.batches, self.bound = batches, bound

    def price(self, context):
        context.bound = self.bound
        for batch in self.batches:
            if batch is KeyboardInterrupt:
                raise KeyboardInterrupt
            yield Columns.of(batch, context.n_rows)


def one_of_each_class(count):
    rng = np.random.default_rng(0)
    return [sorted(rng.choice(np.flatnonzero(y == label)) for label in range(3)) for _ in range(count)]


def test_repeats_and_infeasible_columns_are_dropped_and_the_rest_priced_by_raw_duals():
    good = one_of_each_class(2)
    pricer = Offering(good, [good[0], range(30), [0], []], bound=1.0)
    finished = ColumnGenerationSelector(pricer=pricer, **QUICK).start(X, y).step()
    assert [rows.tolist() for rows in finished.columns] == good
    charged = finished.duals["one_column"] + 3 * finished.duals["within_budget"]
    assert finished.reduced_costs == pytest.approx(score_columns("naive-bayes", X, y, good) - charged)
    assert finished.bound == 1.0
    assert "ranks   none" in str(finished)


def test_an_interruption_loses_no_batch():
    many = one_of_each_class(300)
    settings = QUICK | {"max_size": 3, "n_initial": 1}
    result = ColumnGenerationSelector(pricer=Offering(many, KeyboardInterrupt), **settings).fit(X, y).result_
    assert result.stop_reason == "interrupted"
    assert result.search_score >= score_columns("naive-bayes", X, y, many).max()


def test_the_exchange_pricer_improves_on_the_initial_columns():
    run = ColumnGenerationSelector("knn", pricer="exchanges", **QUICK | {"n_initial": 1}).start(X, y)
    before = run.search.best().score
    assert run.step().best_score > before


class Returning:
    def price(self, context):
        return Columns.of([[0, 1, 2]], context.n_rows)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pricer": Returning()}, "must yield batches of Columns"),
        ({"pricer": object()}, r"price\(\) method"),
        ({"pricer": "exchange"}, "did you mean 'exchanges'"),
        ({"pricer": Offering(), "pool": "sampled"}, "use for pool"),
    ],
)
def test_a_wrong_pricer_is_named(settings, message):
    with pytest.raises(IsoptError, match=message):
        ColumnGenerationSelector(**settings, **QUICK).fit(X, y)
