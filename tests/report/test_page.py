import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from isopt import EditedNeighborsSelector, IsoptError, pareto_front, write_report
from isopt.classifiers import Logistic
from isopt.exact import ExactSelector
from isopt.report import _attributes, _model_tables
from tests.report.support import halves, keeping, section, sections, select, words

MARKUP = "\"><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
SYMBOLS = "$\\x$ <b> 果\x01"

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def test_the_page_opens_with_held_out_figures_and_ends_with_the_appendix(mixed, report):
    X, X_test, y, y_test = halves(*mixed)
    selector = select("logistic", X, y, max_size=30, guard=True)
    page = report(selector, X, y, X_test=X_test, y_test=y_test, notes="Read as CSV.", command="isopt select a.csv")
    assert sections(page) == ["verdict", "model", "calibration", "errors", "gaps", "rows", "settings", "appendix"]
    assert re.findall(r'href="#(\w+)"', page.partition("<nav")[2]) == sections(page)[1:]
    opening = section(page, "verdict")
    assert f"Always the commonest class {(y_test == y.mode()[0]).mean():.1%}" in opening
    assert f"All 80 rows {Logistic().fit(X, y).score(X_test, y_test):.1%}" in opening
    assert f"kept rows {selector.estimator_.score(X_test, y_test):.1%}" in opening
    assert "tuned on all rows" in opening and "training" not in opening.lower()
    assert selector.result_.verdict() in section(page, "appendix")
    for phrase in ("not estimates for the population", "Read as CSV.", "isopt select a.csv", "C=1.0", "SHA-256"):
        assert phrase in words(page)
    assert all(name in section(page, "rows") for name in X.index[selector.sample_indices_])
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)"', page))


def test_a_kept_row_with_a_flipped_label_is_marked_and_comes_first(report):
    X = pd.DataFrame({"size": np.arange(80.0)}, index=[f"case-{row}" for row in range(80)])
    y = np.where(X["size"] < 40, "small", "large")
    y[70] = "small"
    selector = keeping([5, 60, 70], X)
    assert "Class size case-70 small (suspect) 70 case-5 small 5" in section(report(selector, X, y), "rows")


def test_a_tree_under_costs_shows_calibrated_leaves_groups_and_its_guide(mixed, report):
    X, y = mixed[0], mixed[1].replace({"plum": "pear"})
    selector = select("tree", X, y, costs=[[0, 1], [4, 0]], score_on="teacher", max_size=40, guard=True)
    page = report(selector, X, y, errors_by=["colour"])
    assert "Always the least costly class" in section(page, "verdict")
    assert "Lower is better" in section(page, "verdict")
    assert "An ensemble of other models, fitted on all training rows, guided the choice" in section(page, "model")
    assert all(rule in section(page, "model") for rule in selector.estimator_.estimator_.leaves()["rule"])
    rarer = selector.calibrated_.classes_.tolist().index(y.value_counts().idxmin())
    assert all(f"{risk:.1%}" in section(page, "model") for risk in selector.calibrated_.cell_probabilities_[:, rarer])
    assert "Error rates by colour" in section(page, "errors")
    assert "Decisions of the kept rows' model by colour" in section(page, "errors")
    assert "An ordinary tree with as many leaves" in section(page, "verdict")
    assert "one good choice among many" in section(page, "rows")
    assert "goes down every branch" in section(page, "gaps")


def test_a_numeric_target_gets_residuals_in_place_of_classes(mixed, report):
    X, X_test, y, y_test = halves(mixed[0].drop(columns="weight"), 1000 * mixed[0]["weight"])
    selector = select("linear", X, y, max_size=30)
    page = report(selector, X, y, X_test=X_test, y_test=y_test, errors_by="ripe", renders=True)
    rmse = np.mean((selector.estimator_.predict(X_test) - y_test) ** 2) ** 0.5
    shown = re.search(r"kept rows ([\d,.]+) ", section(page, "verdict").partition("95% interval Always")[2])[1]
    assert float(shown.replace(",", "")) == pytest.approx(rmse, rel=1e-3)
    for phrase in ("Always the mean", "Predicted against actual", "Residuals", "Mean residual"):
        assert phrase in words(page)
    assert "calibration" not in sections(page)
    for body in re.findall("<tbody>(.*?)</tbody>", page, re.DOTALL):
        lines = [re.findall("<t[dh][^>]*>(.*?)</t[dh]>", line) for line in body.strip().splitlines()]
        for column in zip(*lines, strict=True):
            numbers = [re.fullmatch(r"[-+]?[\d,]+\.?(\d*)%?", cell) for cell in column]
            assert len({len(number[1]) for number in numbers if number}) <= 1, column


def test_an_exact_selection_shows_its_certificate(mixed, report):
    selector = ExactSelector(max_size=6, random_state=0).fit(*mixed)
    opening = section(report(selector, *mixed), "verdict")
    assert selector.certificate_.summary() in opening
    assert "120 rows held out in 3 cross-validation folds" in opening
    with pytest.raises(IsoptError, match="no model to judge"):
        report(selector, mixed[0], None)


def test_a_run_that_ended_before_its_first_column_is_called_unchecked(mixed, report):
    selector = select("knn", *mixed, time_limit=1e-9, max_size=20, score_on="teacher", guard=True)
    page = report(selector, *mixed, renders=True)
    assert section(page, "verdict").startswith("This model is unchecked")
    assert "kept rows not estimated" in section(page, "verdict")
    assert "new rows will fare worse" in section(page, "errors")
    assert not re.search(r"\bnan\b", words(page))


def test_a_polars_frame_gives_the_page_of_its_pandas_twin(mixed, report):
    polars = pytest.importorskip("polars")
    X, y = mixed[0].reset_index(drop=True), mixed[1].reset_index(drop=True)
    twin = polars.DataFrame({name: [None if pd.isna(v) else v for v in X[name].tolist()] for name in X})
    pages = [
        report(select("naive-bayes", table, target, max_size=30), table, target, errors_by=["ripe"])
        for table, target in [(X, y), (twin, polars.Series("fruit", y.tolist()))]
    ]
    assert words(pages[0]) == words(pages[1])


def test_a_long_table_is_cut_and_says_so(report, monkeypatch):
    monkeypatch.setattr(_attributes, "MOST_ROWS", 100)
    monkeypatch.setattr(_model_tables, "_MOST_CASES", 200)
    y = np.arange(450) % 45
    X = pd.DataFrame(np.tile(y[:, None], 35)).add_prefix("a").assign(town=[f"town {label}" for label in y])
    text = words(report(EditedNeighborsSelector().fit(X, y), X, y))
    for phrase in (
        *("EditedNeighborsSelector kept 450 of 450 rows", "first 200 of the 450 kept rows"),
        *("first 30 of the 36 attributes", "(33 rarer levels) 330", "sample of 100 rows", "45 classes are too large"),
    ):
        assert phrase in text


def test_sparse_input_with_a_users_classifier_and_no_rounds(report):
    y = np.arange(40) % 2
    X = sparse.random(40, 35, density=0.3, random_state=0, format="coo")
    text = words(report(select(LogisticRegression(), X, y, max_rounds=0), X, y))
    for phrase in ("no round of improvement", "Confusion matrix", "Odds ratios", "x34"):
        assert phrase in text


def test_an_all_nominal_table_whose_selection_lost_a_class(report):
    X, y = pd.DataFrame({"shape": list("aabbccab")}), [True] * 6 + [False] * 2
    text = words(report(select("logistic", X, y, max_size=1, min_per_class=0), X, y))
    for phrase in ("never predicted: False", "no numeric attribute", "undefined for the kept rows"):
        assert phrase in text


def test_a_run_that_kept_all_rows_says_why(report):
    X, y = np.eye(3), [0, 1, 2]
    text = words(report(select("naive-bayes", X, y), X, y, X_test=X, y_test=y))
    assert "Kept all 3 rows, because" in text
    assert "The kept rows (all) 100.0%" in text


def test_a_handful_of_test_rows_settles_nothing(report):
    X, y = [[0], [1], [2], [3], [1.4]], list("aaaab")
    with pytest.warns(UserWarning, match="kept no row"):
        selector = EditedNeighborsSelector().fit(X, y)
    text = words(report(selector, X, y, X_test=[[1.4]], y_test=["a"]))
    assert "Classes lost, and never predicted: b." in text
    assert "So few held-out rows cannot settle" in text


def test_a_front_is_reported_at_its_knee_or_at_a_chosen_point(mixed, report):
    X, y = mixed
    front = pareto_front("knn", X[:80], y[:80], method="drop-ensemble", n_members=3, random_state=0)
    page = report(front, X[:80], y[:80], X_test=X[80:], y_test=y[80:])
    knee = front.knee()
    assert f"keeps {knee.size} of 80 rows" in words(page)
    line = f"{knee.size} (knee) {knee.size / 80:.1%} {knee.score:.1%} {knee.estimator.score(X[80:], y[80:]):.1%}"
    assert line in words(page)
    other = next(point for point in front.points if point is not knee)
    assert f"chosen point keeps {other.size} of 80 rows" in words(report(front, X[:80], y[:80], point=other))


def test_a_missing_folder_is_named(mixed, tmp_path):
    with pytest.raises(IsoptError, match="Cannot write"):
        write_report(tmp_path / "absent" / "report.html", EditedNeighborsSelector(1).fit(*mixed), *mixed)


@pytest.fixture(scope="module")
def awkward_page(tmp_path_factory):
    """26 classes, and markup, symbols and long unbroken names wherever a user's text goes."""
    names = [MARKUP, SYMBOLS, "long" * 40, *(f"class {number}" for number in range(23))]
    number = np.arange(104) % 26
    y = pd.Series(np.array(names)[number], name=MARKUP)
    X = pd.DataFrame({SYMBOLS: number, MARKUP: np.array(names)[number % 3], "wide" * 40: 0.5})
    X.index = [f"{MARKUP}{row}" for row in range(104)]
    path = tmp_path_factory.mktemp("page") / "report.html"
    text = f"{MARKUP} {'x' * 200} \udc80"
    write_report(path, select("tree", X, y), X, y, title=f"</title>{text}", notes=text, command=text)
    return path


def test_users_text_stays_text_in_the_page_and_its_pictures(awkward_page):
    page = awkward_page.read_text(encoding="utf-8")
    assert not re.search("<script|<b>|<img src=x", page)
    assert MARKUP in words(page)
    pictures = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall('base64,([^"]*)', page)]
    showing = [picture for picture in pictures if "$\\x$ <b> 果" in "".join(picture.itertext())]
    assert len(showing) == 3  # the tree, the classes and the components


# The page allows no script of its own, so the measuring is done from a frame around it. Its policy is
# removed first: escaping alone must keep users' text from running.
FRAME = """<iframe style="width: 380px; height: 800px; border: 0" srcdoc="{page}" onload="
const page = this.contentDocument, root = page.documentElement;
page.querySelectorAll('details').forEach(details => details.open = true);
document.body.textContent = JSON.stringify({{
  title: page.title, scripts: page.scripts.length, overflow: root.scrollWidth - root.clientWidth,
  drawn: [...page.images].map(image => image.naturalWidth > 0 && image.alt.length > 0)}})"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_chromium_shows_the_page_in_a_narrow_window_without_overflow_or_scripts(awkward_page, tmp_path):
    page = re.sub("<meta http-equiv[^>]*>", "", awkward_page.read_text(encoding="utf-8"))
    frame = tmp_path / "frame.html"
    frame.write_text('<!DOCTYPE html><meta charset="utf-8">' + FRAME.format(page=html.escape(page)), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium does not start as root otherwise
    command = [shutil.which("chromium"), *flags, "--dump-dom", frame.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    seen = json.loads(words(shown))
    assert seen["title"].startswith(f"</title>{MARKUP}")
    assert (seen["scripts"], seen["overflow"], seen["drawn"]) == (0, 0, [True] * 7)
