import socket
import sys
from pathlib import Path

import pytest

from isopt.cli import _job
from isopt.cli._messages import in_shell_words

FILES = {
    "empty.py": "",
    "syntax.py": "master = (",
    "raises.py": "\n1 / 0",
    "wrong.py": "master = price_out = solver = 3",
    "late.py": "class Mine:\n    def solve(self, *_, **__):\n        raise KeyError('oops')\nsolver = Mine()",
    "highs.toml": 'solver = "highs"',
}


def assert_one_sentence(run, words):
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("selct", "did you mean 'select'"),
        ("select", "isopt select --help"),
        ("select fruit.csv --sed 1", "--seed"),
        ("select fruit.csv --seed one", "--seed"),
        ("select fruit.csv --seed -1", "--seed must"),
        ("select absent.csv", "no file absent.csv"),
        ("select fruit.csv --target [/red]", "'[/red]'"),
        ("select fruit.csv --target weight", "in --target"),
        ("select fruit.csv --target weight", "'linear' or 'knn-regressor'"),
        ("select fruit.csv --regressor linear", "needs numbers, and the target 'fruit' has"),
        ("select fruit.csv --regressor linear --target weight --costs a=2", "--costs"),
        ("select fruit.csv --classifier tree --param minleaf=3", "did you mean 'min-leaf'"),
        ("select fruit.csv --classifier tree --param min-leaf=few", "min-leaf takes a number"),
        ("select fruit.csv --metric roc_uac", "did you mean 'roc_auc'"),
        ("select fruit.csv --costs 0,1;5,0", "3 rows of 3 numbers, for the classes apple, pear, plum"),
        ("select fruit.csv --costs plumb=5", "did you mean 'plum'"),
        ("select fruit.csv --costs plum=high", "'high' is not a number"),
        ("select fruit.csv --costs costs.csv", "no file costs.csv"),
        ("select fruit.csv --weights length", "on line"),
        ("select fruit.csv --time-order colour", "is no date or number"),
        ("select fruit.csv --row-values", "give --output too"),
        ("select fruit.csv --model fruit.csv", "overwrite the input"),
        ("audit fruit.csv --task numbers", "--task"),
        ("exact fruit.csv --formulation wrong.py", "--constraints"),
        ("select fruit.csv --groups frm", "did you mean 'farm'"),
        ("select fruit.csv --classifier tre", "did you mean 'tree'"),
        ("select fruit.csv --max-size half", "--max-size must"),
        ("select fruit.csv --max-size 2", "--min-per-class"),
        ("select fruit.csv --restarts -1", "--restarts must"),
        ("select fruit.csv --score-on leave-one-out", "--score-on 'leave-one-out'"),
        ("select fruit.csv --solver-option threads", "NAME=VALUE"),
        ("select fruit.csv --model-format xml", "--model-format"),
        ("select fruit.csv --formulation absent.py", "no file absent.py"),
        ("select fruit.csv --formulation empty.py", "defines no 'master' or 'price_out'"),
        ("select fruit.csv --formulation syntax.py", "line 1 (SyntaxError"),
        ("select fruit.csv --formulation raises.py", "line 2 (ZeroDivisionError"),
        ("select fruit.csv --formulation wrong.py", "must be a formulation"),
        ("select fruit.csv --solver wrong.py", "solve()"),
        ("select fruit.csv --solver late.py --score-on training", "line 3 (KeyError"),
        ("select fruit.csv --output ./fruit.csv", "overwrite the input"),
        ("select fruit.csv --report link.csv", "overwrite the input"),
        ("select fruit.csv --test test.csv --output test.csv", "test table"),
        ("select fruit.csv --formulation empty.py --report empty.py", "formulation"),
        ("select fruit.csv --solver highs.toml --report highs.toml", "solver"),
        ("select fruit.csv --output a.csv --report a.csv", "the file of --output"),
        ("select fruit.csv --output a.csv --write-models a.csv", "the file of --output"),
        ("select fruit.csv --write-models empty.py/models", "Cannot write into"),
        ("select fruit.csv --report absent/a.html", "no folder absent"),
        ("select fruit.csv --output a.doc", "output extension"),
        ("evaluate fruit.csv --checkpoint fruit.csv", "overwrite the input"),
        ("evaluate fruit.csv --folds 3 --splits 3", "--splits"),
        ("tune fruit.csv --grid pool-size", "NAME=VALUE"),
        ("front fruit.csv --plot a.doc", "--plot"),
        ("front fruit.csv --pick elbow", "'knee'"),
        ("front fruit.csv --pick 5 --within 0.1", "only one"),
    ],
)
def test_a_mistake_exits_with_one_sentence_and_touches_no_file(shell, line, words):
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("link.csv").symlink_to("fruit.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert_one_sentence(shell(line), words)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_scheduler_needs_dask(shell, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert_one_sentence(shell("select fruit.csv --scheduler cluster"), "dask[distributed]")


def test_a_scheduler_that_does_not_answer_is_named(shell, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(_job, "_PATIENCE", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = shell(f"select fruit.csv --scheduler 127.0.0.1:{silent.getsockname()[1]}")
    assert_one_sentence(run, "No Dask scheduler answers")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("pass row_data with such a column.", "give the table such a column."),
        ("raise max_size or min_per_class.", "raise --max-size or --min-per-class."),
        ("The master has no use for pool='cuts'.", "The master has no use for --pool 'cuts'."),
        ("setting metric='f1' or costs protects it.", "setting --metric 'f1' or --costs protects it."),
        ("Column 'max_size' of runs/max_size.csv", "Column 'max_size' of runs/max_size.csv"),
        ("set `header` to True (--header) or False (--no-header).", "set --header or --no-header."),
    ],
)
def test_parameters_become_flags_and_users_text_does_not(message, expected):
    assert in_shell_words(message) == expected
