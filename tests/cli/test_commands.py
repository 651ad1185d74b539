import io
import json
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import isopt
from isopt.classifiers import NaiveBayes
from isopt.cli import _demo
from isopt.cli._options import GoalOptions, MethodOptions
from tests.report.support import executed

from .conftest import CHEAP, EVEN_ROWS, SETTINGS

STOPPING_PRICER = """
import signal


class Stopping:
    def price(self, context):
        signal.raise_signal(signal.{})
        yield from ()


pricer = Stopping()
"""


def test_help_loads_no_heavy_library():
    script = """
import sys
from isopt.cli import main
for command in ["", "demo", "select", "predict", "audit", "front", "evaluate", "tune", "exact", "solvers"]:
    assert main([*command.split(), "--help"]) == 0
assert not {"numpy", "pandas", "pyomo", "numba", "matplotlib", "sklearn"} & set(sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.count("Usage:") == 10


def test_the_module_is_the_command():
    run = subprocess.run([sys.executable, "-m", "isopt", "--version"], capture_output=True, text=True, check=True)
    assert run.stdout == f"isopt {isopt.__version__}\n"


def test_every_plain_parameter_of_the_selector_has_a_flag():
    flags = {field.name for group in (GoalOptions, MethodOptions) for field in fields(group)}
    named_otherwise = {"cv", "price_out", "solver", "n_jobs", "random_state", "callback", "verbose"}
    assert set(isopt.ColumnGenerationSelector().get_params()) - flags == named_otherwise


def test_select_gives_the_rows_and_scores_that_python_does(shell):
    run = shell("select fruit.csv --seed 3 --max-size 0.2 --groups farm --test test.csv -o kept.csv --json")
    table = isopt.read_table("fruit.csv", ignore="farm")
    test = table.read_like("test.csv")
    selector = isopt.ColumnGenerationSelector(max_size=0.2, random_state=3)
    selector.fit(table.X, table.y, groups=table.row_data["farm"])
    document, lines = json.loads(run.out), Path("fruit.csv").read_text().splitlines()
    assert (run.status, run.err, document["n_rows"]) == (0, "", 90)
    assert document["sample_indices"] == selector.sample_indices_.tolist()
    assert Path("kept.csv").read_text().splitlines()[1:] == [lines[row + 1] for row in selector.sample_indices_]
    assert document["test"]["selected_score"] == pytest.approx(selector.estimator_.score(test.X, test.y))
    assert document["test"]["all_rows_score"] == pytest.approx(NaiveBayes().fit(table.X, table.y).score(test.X, test.y))


def test_the_summary_says_how_the_table_was_read_and_shows_markup_as_text(shell):
    frame = pd.read_csv("fruit.csv").rename(columns={"fruit": "[/bold]"})
    frame.to_csv("odd.csv", sep=";", index=False)
    run = shell(f"select odd.csv {CHEAP} --ignore farm,ripe")
    assert all(words in run.out for words in ("semicolon", "Target: [/bold]", "Left out (2): ripe, farm", "Kept "))


def test_trace_and_solver_log_stay_out_of_the_json_and_models_are_written(shell):
    run = shell(f"select fruit.csv {CHEAP} --json --trace --solver-log --write-models a/b --model-format mps")
    assert json.loads(run.out)["format"] == "isopt-result"
    assert "Round 2: master objective" in run.err and "HiGHS" in run.err
    assert Path("a/b/round-2-price-out.mps").is_file()


def test_a_formulation_file_binds_the_selection(shell):
    Path("even.py").write_text(EVEN_ROWS)
    rows = json.loads(shell(f"select fruit.csv {CHEAP} --formulation even.py --json").out)["sample_indices"]
    assert {row % 2 for row in rows} == {0}


def test_a_solver_file_does_the_solving(shell):
    Path("mine.py").write_text("from isopt.solvers import get_solver\nsolver = get_solver('highs', log=True)")
    run = shell(f"select fruit.csv {CHEAP} --solver mine.py")
    assert run.status == 0 and "HiGHS" in run.err


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_ctrl_c_or_a_request_to_terminate_writes_the_best_selection_so_far_and_marks_it(shell, name, request):
    # A shell starts a background job with SIGINT ignored, and Python leaves it so.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    Path("stop.py").write_text(STOPPING_PRICER.format(name))
    options = "--no-guard --score-on training --formulation stop.py"
    run = shell(f"select fruit.csv {options} --output kept.csv")
    assert run.status == 0 and "interrupted" in run.out and len(pd.read_csv("kept.csv")) >= 3
    run = shell(f"evaluate fruit.csv {options}")
    assert (run.status, run.out) == (130, "")


def test_a_console_that_cannot_show_a_label_spells_it_out(shell, monkeypatch):
    Path("greek.csv").write_text(Path("fruit.csv").read_text().replace("pear", "\u03c0"), encoding="utf-8")
    console = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert shell(f"select greek.csv {CHEAP}").status == 0
    assert rb"\u03c0 (32)" in console.buffer.getvalue()


def test_evaluate_gives_the_scores_that_python_does(shell):
    document = json.loads(shell(f"evaluate fruit.csv {CHEAP} --splits 2 --seed 4 --json").out)
    table = isopt.read_table("fruit.csv")
    found = isopt.evaluate(isopt.ColumnGenerationSelector(**SETTINGS), table.X, table.y, n_splits=2, random_state=4)
    assert [split["test_selected"] for split in document["splits"]] == found.to_frame()["test_selected"].tolist()


def test_tune_names_options_that_repeat_its_rows(shell):
    run = shell(f"tune fruit.csv {CHEAP} --grid max-size=6,0.3 --grid ranking=frequency --output tuned.csv")
    [options] = [line.removeprefix("As options:") for line in run.out.splitlines() if line.startswith("As options:")]
    shell(f"select fruit.csv {CHEAP} {options} --output again.csv")
    assert Path("tuned.csv").read_text() == Path("again.csv").read_text()


def test_a_dask_cluster_gives_the_same_results(shell):
    distributed = pytest.importorskip("distributed")
    commands = [f"{name} fruit.csv {CHEAP} --json" for name in ("select", "evaluate --splits 2")]
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **loopback) as cluster:
        there = [json.loads(shell(f"{line} --scheduler {cluster.scheduler_address}").out) for line in commands]
    here = [json.loads(shell(line).out) for line in commands]
    assert there[0]["sample_indices"] == here[0]["sample_indices"]
    assert there[1]["change"] == here[1]["change"]


def test_front_writes_the_picked_point_a_plot_and_a_report(shell):
    line = "front fruit.csv --method drop-ensemble --test test.csv --pick 0.5 -o kept.csv"
    document = json.loads(shell(f"{line} --plot front.png --report front.html --json").out)
    assert len(pd.read_csv("kept.csv")) == len(document["sample_indices"]) <= 45
    assert Path("front.png").read_bytes().startswith(b"\x89PNG")
    assert "--seed 0" in Path("front.html").read_text(encoding="utf-8")


def test_front_shows_its_table_when_no_point_is_small_enough(shell):
    run = shell("front fruit.csv --method drop-ensemble --pick 1")
    assert run.status == 2 and "search score" in run.out and "raise --pick" in run.err


def test_the_report_holds_the_command_that_repeats_the_run(shell):
    assert shell(f"select fruit.csv {CHEAP} --report report.html").status == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert f"isopt select fruit.csv {CHEAP} --report report.html --seed 0" in page


@pytest.mark.parametrize(
    "line",
    [
        f"select fruit.csv {CHEAP} --classifier knn --param k=1 --costs plum=3 --groups farm --formulation even.py",
        "exact fruit.csv --ignore farm --max-size 5",
    ],
)
def test_the_reports_python_lines_repeat_a_run_from_the_shell(shell, line):
    Path("even.py").write_text(EVEN_ROWS)
    ran = shell(f"{line} --report report.html --errors-by farm,ripe --json")
    assert ran.status == 0, ran.err
    document = json.loads(ran.out)
    page = Path("report.html").read_text(encoding="utf-8")
    assert executed(page)["selector"].sample_indices_.tolist() == document["sample_indices"]
    assert "Error rates by farm" in page and "First define" not in page


def test_a_mistaken_group_column_is_named_before_the_run(shell):
    assert "'farm'" in shell("select fruit.csv --report report.html --errors-by fram").err
    assert "give --report too" in shell("select fruit.csv --errors-by farm").err


def test_demo_compares_all_selected_and_random_rows(shell, monkeypatch):
    monkeypatch.setattr(_demo, "_DEMO_SPLITS", 1)
    run = shell("demo")
    assert all(words in run.out for words in ("569 rows", "all rows", "selected rows", "as many random rows"))


def test_solvers_says_how_to_get_a_missing_one(shell, monkeypatch):
    monkeypatch.setattr("isopt.solvers.is_installed", lambda name: name == "highs")
    assert "glpk    not installed: apt-get install glpk-utils" in shell("solvers").out
    assert json.loads(shell("solvers --json").out)["solvers"]["highs"]["installed"]
