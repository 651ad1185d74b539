"""`ExactSelector` as a sampler, when it is cut short, and when it is misused."""

import pickle

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from isopt import ExactSelector, InfeasibleError, IsoptError, SelectedClassifier, diagnose, evaluate, load_model, models
from isopt.solvers import get_solver
from tests.exact.brute_force import objective, optimum
from tests.solvers.support import blobs, example, installed


@parametrize_with_checks([ExactSelector(max_nodes=1, random_state=0)])
def test_scikit_learn_conventions_hold(estimator, check):
    check(estimator)


@pytest.mark.parametrize("formulation", ["medoids", "cover", "consistent", "nearest-neighbor"])
def test_a_mixed_table_comes_back_as_it_is_with_the_model_of_its_rows(formulation, mixed):
    X, y = (part.iloc[:16] for part in mixed)
    selector = ExactSelector(formulation, random_state=0)
    X_kept, y_kept = selector.fit_resample(X, y)
    pd.testing.assert_frame_equal(X_kept, X.iloc[selector.sample_indices_])
    predicted = selector.estimator_.predict(X)
    assert (clone(selector.estimator_).fit(X_kept, y_kept).predict(X) == predicted).all()
    distances, _ = selector.estimator_.kneighbors(X)
    attained = {"medoids": distances.sum(), "nearest-neighbor": (predicted != y).sum(), "consistent": len(X_kept)}
    assert selector.certificate_.objective == pytest.approx(attained.get(formulation, selector.certificate_.bound))
    assert formulation != "consistent" or (predicted == y).all()
    assert pickle.loads(pickle.dumps(selector)).certificate_.is_optimal


def test_it_serves_wherever_a_selector_does(mixed, tmp_path):
    X, y = mixed
    selector = ExactSelector(max_size=6, max_nodes=1, random_state=0)
    model = SelectedClassifier(selector).fit(X, y)
    selector.fit(X, y).save_model(tmp_path / "model.json")
    assert (load_model(tmp_path / "model.json").predict(X) == model.predict(X)).all()
    assert diagnose(selector, X, y).class_counts.after.sum() == 6
    assert "accuracy" in evaluate(selector, X, y, folds=2).summary()


def test_medoids_need_no_target_and_take_a_numeric_one():
    X, _ = blobs(30)
    selector = ExactSelector(max_size=3, distance="cosine", random_state=0)
    rows = selector.fit(X, X[:, 0]).sample_indices_
    assert selector.estimator_.predict(X[rows]) == pytest.approx(X[rows, 0])
    X_kept, nothing = selector.fit_resample(X)
    assert (X_kept == X[rows]).all() and nothing is None and not hasattr(selector, "estimator_")
    assert selector.certificate_.objective == pytest.approx(cdist(X, X[rows], "cosine").min(axis=1).sum())


def test_the_log_and_the_plot_show_both_bounds(capsys):
    certificate = ExactSelector(max_size=3, heuristics=False, verbose=True).fit(blobs(9)[0]).certificate_
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) > 3 and all("objective" in line and "bound" in line for line in lines)
    drawn = {line.get_label(): line.get_ydata() for line in certificate.plot().axes[0].lines}
    assert drawn["Proven bound"].tolist() == certificate.history.bound.tolist()
    assert drawn["Best solution"].tolist() == certificate.history.objective.tolist()


class PressesCtrlC:
    """A solver whose user loses patience with the first linear program."""

    def solve(self, instance, time_limit=None):
        if not any(variable.is_integer() for variable in instance.component_data_objects(pyo.Var)):
            raise KeyboardInterrupt
        return get_solver("highs").solve(instance, time_limit)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"heuristics": False},
        {"price_out": example("models/class_quotas.py", "class_quotas")({0: (2, 2)})},
        {"formulation": "nearest-neighbor"},
        {"formulation": "cover"},
    ],
    ids=["medoids", "textbook", "quota", "nearest-neighbor", "cover"],
)
def test_a_search_that_is_cut_short_anywhere_gives_a_true_certificate(settings):
    distances = np.random.default_rng(5).integers(1, 30, (11, 11)).astype(float)
    y = np.arange(11) % 2
    selector = ExactSelector(max_size=3, distance="precomputed", random_state=0, **settings)
    search = selector.start(distances, y)
    endings = [(search.selection(), search.certificate()) for _ in search]
    for change, reason in [({"time_limit": 1e-9}, "time-limit"), ({"solver": PressesCtrlC()}, "interrupted")]:
        stopped = clone(selector).set_params(**change).fit(distances, y)
        assert stopped.certificate_.stop_reason == reason or (
            reason == "interrupted" and stopped.certificate_.is_optimal
        )
        endings.append((stopped.sample_indices_, stopped.certificate_))

    def allows(rows):
        return "price_out" not in settings or (y[rows] == 0).sum() == 2

    best = optimum(selector.formulation, distances, y, 3, allows, radius=search.radius)
    for rows, certificate in endings:
        attained = objective(selector.formulation, distances, y, rows, search.radius)
        assert allows(rows) and certificate.bound - 1e-9 <= best <= certificate.objective + 1e-9
        assert certificate.objective == pytest.approx(attained)
        assert certificate.gap == pytest.approx((attained - certificate.bound) / attained)


@pytest.mark.parametrize(
    ("name", "one_node"),
    [
        ("highs", {"mip_max_nodes": 1}),
        ("cbc", {"maxNodes": 1, "cuts": "off"}),
        ("gurobi", {"NodeLimit": 1, "Cuts": 0}),
        ("cplex", {"mip_limits_nodes": 1}),
    ],
)
def test_an_integer_program_that_the_solver_cuts_short_gives_a_valid_bound(name, one_node):
    X, _ = blobs(18)
    y = np.random.default_rng(0).integers(2, size=18)
    selector = ExactSelector("nearest-neighbor", max_size=3, distance="euclidean", solver=installed(name, one_node))
    certificate = selector.set_params(random_state=0).fit(X, y).certificate_
    assert 0 <= certificate.bound <= optimum("nearest-neighbor", cdist(X, X), y, 3) <= certificate.objective
    assert certificate.stop_reason == ("optimal" if certificate.is_optimal else "solver-limit")


def test_a_solver_with_only_the_released_method_gives_the_relaxations_bound_when_cut_short():
    class Hasty:
        def solve(self, instance, time_limit=None):
            is_integer = instance.a[0].is_binary()
            return "unfinished" if is_integer else get_solver("highs").solve(instance, time_limit)

    X, y = blobs(14)
    certificate = ExactSelector("consistent", solver=Hasty(), random_state=0).fit(X, y).certificate_
    assert 2 <= certificate.bound < certificate.objective and "limit of the solver" in certificate.summary()


def test_max_nodes_and_the_gap_end_the_search():
    distances = 10 * np.random.default_rng(1).random((40, 40))
    selector = ExactSelector(max_size=4, distance="precomputed", random_state=0)
    at_root = clone(selector).set_params(max_nodes=1).fit(distances).certificate_
    near = clone(selector).set_params(gap=at_root.gap / 2).fit(distances).certificate_
    best = selector.fit(distances).certificate_
    assert (at_root.stop_reason, near.stop_reason, best.stop_reason) == ("max-nodes", "gap", "optimal")
    assert at_root.bound < near.bound < best.objective and near.gap <= at_root.gap / 2


def with_term():
    price_out = models.price_out_problem()
    price_out.model.del_component("estimated_reduced_cost")
    price_out.model.fewest = pyo.Objective(rule=lambda m: sum(m.a.values()))
    return price_out


X, y = blobs(8)


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"formulation": "medoid"}, (X, y), "did you mean 'medoids'"),
        ({"formulation": models.price_out_problem()}, (X, y), "goes in price_out"),
        ({"distance": "manhattan"}, (X, y), "Unknown distance"),
        ({"gap": 1}, (X, y), "gap must be"),
        ({"smoothing": -0.1}, (X, y), "smoothing must be"),
        ({"radius": 1}, (X, y), "radius is for"),
        ({"max_size": 0}, (X, y), "max_size must be"),
        ({"price_out": with_term()}, (X, y), "only the constraints"),
        ({"distance": "precomputed"}, (X,), "square matrix"),
        ({"distance": "precomputed"}, (-np.ones((3, 3)),), "at least 0"),
        ({"distance": "precomputed"}, (np.full((3, 3), 1e30),), "smaller units"),
        ({"formulation": "cover"}, (X,), "requires y"),
        ({"formulation": "cover"}, (X, X[:, 0]), "needs classes"),
        ({}, (np.zeros((10_001, 1)),), "at most 10,000 rows"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(settings, data, message):
    with pytest.raises(IsoptError, match=message):
        ExactSelector(**settings).fit(*data)


def test_what_cannot_be_satisfied_says_so():
    with pytest.raises(InfeasibleError, match="positions 0 and 2"):
        ExactSelector("consistent").fit([[0], [1], [0]], ["a", "a", "b"])
    quotas = example("models/class_quotas.py", "price_out")
    with pytest.raises(InfeasibleError, match="max_size"):
        ExactSelector(max_size=3, price_out=quotas).fit(X, y)


def test_a_constraint_cannot_keep_a_row_that_has_no_weight():
    price_out = models.price_out_problem()
    price_out.model.first = pyo.Constraint(rule=lambda m: m.a[0] >= 1)
    with pytest.raises(InfeasibleError, match="weight 0"):
        ExactSelector(max_size=2, price_out=price_out).fit(X, y, sample_weight=np.arange(len(X)))
