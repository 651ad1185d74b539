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

import isopt
from isopt import ColumnGenerationSelector, EditedNeighborsSelector, IsoptError, pareto_front, write_report
from isopt.study import _diagnostics_geometry as geometry

CHEAP = {"max_rounds": 1, "pool_size": 4, "n_initial": 4, "guard": False, "score_on": "training", "random_state": 0}
MARKUP = "\"><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
SYMBOLS = "$\\x$ <b> 果\x01"

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def report(tmp_path):
    def write(*arguments, **options):
        write_report(tmp_path / "report.html", *arguments, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def select(classifier, X, y, **settings):
    return ColumnGenerationSelector(classifier, **CHEAP | settings).fit(X, y)


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.partition("<body>")[2])).split())


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def test_the_page_leads_with_the_verdict_and_says_how_to_repeat_the_run(mixed, report):
    X, y = mixed[0][:80], mixed[1][:80]
    X_test, y_test = mixed[0][80:], mixed[1][80:]
    selector = select("logistic", X, y, max_size=30, guard=True, random_state=None)
    page = report(selector, X, y, X_test=X_test, y_test=y_test, notes="Read as CSV.", command="isopt select a.csv")
    text = words(page)
    assert sections(page) == [
        "verdict",
        "classes",
        "attributes",
        "overlap",
        "errors",
        "model",
        "search",
        "rows",
        "settings",
    ]
    assert re.findall(r'href="#(\w+)"', page) == sections(page)[1:]
    assert f"{selector.result_.verdict()} On the 40 test rows" in text
    assert f"{selector.estimator_.score(X_test, y_test):.1%} with the kept rows" in text
    for phrase in ("Test confusion matrix", "not estimates for the population", "Read as CSV.", "isopt select a.csv"):
        assert phrase in text
    assert ", ".join(map(str, selector.sample_indices_)) in text
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)"', page))
    repeat = eval(re.search(r"isopt\.ColumnGenerationSelector\(.*?\)", text)[0], {"isopt": isopt})
    np.testing.assert_array_equal(repeat.fit(X, y).sample_indices_, selector.sample_indices_)


def test_a_long_table_is_cut_and_says_so(report, monkeypatch):
    monkeypatch.setattr(geometry, "MOST_ROWS", 100)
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
    for phrase in ("no pricing round", "Training confusion matrix", "Odds ratios", "x34"):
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
    assert "On the 3 test rows, accuracy is 100.0%." in text


def test_a_handful_of_test_rows_settles_nothing(report):
    X, y = [[0], [1], [2], [3], [1.4]], list("aaaab")
    with pytest.warns(UserWarning, match="kept no row"):
        selector = EditedNeighborsSelector().fit(X, y)
    text = words(report(selector, X, y, X_test=[[1.4]], y_test=["a"]))
    assert "Classes lost, and never predicted: b." in text
    assert "So few test rows cannot settle" in text


def test_a_front_comes_before_the_analyses_of_its_knee(mixed, report):
    X, y = mixed
    front = pareto_front("knn", X[:80], y[:80], method="drop-ensemble", n_members=3, random_state=0)
    page = report(front, X[:80], y[:80], X_test=X[80:], y_test=y[80:])
    knee = front.knee()
    assert sections(page)[:3] == ["verdict", "front", "classes"]
    assert f"keeps {knee.size} of 80 rows" in words(page)
    line = f"{knee.size} (knee) {knee.size / 80:.1%} {knee.score:.1%} {knee.estimator.score(X[80:], y[80:]):.1%}"
    assert line in words(page)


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
    assert len(showing) == 4  # the classes, the components and both trees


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
