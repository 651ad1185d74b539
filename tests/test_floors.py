"""One pass through every dependency. CI also runs this file alone, on the lowest versions that setup.cfg allows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import isopt
from isopt.cli import main

X, y = load_iris(return_X_y=True, as_frame=True)
X = X.assign(bed=list("abc") * 50)
X.iloc[::11, 0] = np.nan
y = y.map(dict(enumerate(["setosa", "versicolor", "virginica"]))).rename("species")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_file_becomes_a_report_a_model_and_explained_predictions(suffix, tmp_path):
    table, model, page, out = (str(tmp_path / name) for name in (f"iris{suffix}", "m.json", "r.html", "out.csv"))
    frame = X.join(y)
    frame.to_csv(table, index=False) if suffix == ".csv" else frame.to_excel(table, index=False)
    assert main(["select", table, "--max-size", "12", "--model", model, "--report", page]) == 0
    assert main(["predict", model, table, "--explain", "--output", out]) == 0
    predicted = pd.read_csv(out)
    assert (predicted["prediction"] == y).mean() > 0.9
    assert predicted["explanation"].notna().all()
    assert "of 150 rows" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_users_classifier_is_evaluated_by_a_scorer_with_weights():
    quick = {"score_on": "training", "guard": False, "max_rounds": 1, "pool_size": 10, "n_initial": 7, "max_size": 30}
    selector = isopt.ColumnGenerationSelector(DecisionTreeClassifier(), metric="roc_auc_ovr", **quick)
    found = isopt.evaluate(selector, X.iloc[:, 1:4], y, n_splits=2, sample_weight=np.arange(150) % 3 + 1, rivals=True)
    assert found.to_frame()["test_selected"].min() > 0.85


def test_an_evolved_front_is_stored_and_measured():
    front = isopt.pareto_front("naive-bayes", X, y, method="nsga2", generations=3, population_size=12, random_state=0)
    assert isopt.Front.from_json(front.to_json()).hypervolume() == pytest.approx(front.hypervolume())
    assert front.hypervolume() > 0.8


def test_a_wrong_label_is_found():
    wrong = y.mask(y.index == 3, "virginica")
    assert isopt.audit(X, wrong, random_state=0)["label_probability"].idxmin() == 3


def test_weighted_rows_keep_the_totals_within_bounds(tmp_path):
    selector = isopt.RepresentativeSelector(25, max_weight=9, quantiles={X.columns[1]: 0.5}, random_state=0).fit(X, y)
    assert selector.sample_weight_ @ selector.kept_rows_.iloc[:, 2] == pytest.approx(X.iloc[:, 2].sum())
    isopt.write_report(tmp_path / "r.html", selector)
    assert "anonymise nothing" in (tmp_path / "r.html").read_text(encoding="utf-8")
