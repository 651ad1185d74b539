import json
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.scenarios.oracle import solve_together

MODEL = Path(__file__).parents[2] / "models" / "capacity_planning.py"
COMMAND = "scenarios days.csv --model plant.py --groups day --max-size 4 --gap 0.02"


@pytest.fixture
def build(shell):
    shutil.copy(MODEL, "plant.py")
    defined = runpy.run_path("plant.py")
    defined["example_table"](10).query("hour % 4 == 0").to_csv("days.csv", index=False)
    return defined["build"]


def test_the_written_scenarios_give_the_plan_again(shell, build):
    run = shell(f"{COMMAND} --keep-scenarios 3 --output kept.csv --plot a.png --plot-scenarios b.svg --json")
    result = json.loads(run.out)
    days = pd.read_csv("kept.csv").groupby("day")
    assert 3 in days.groups and len(days) <= 4 and days.weight.first().sum() == pytest.approx(10)
    _, plan = solve_together(build, ["size"], [rows for _, rows in days], days.weight.first().tolist())
    assert plan == pytest.approx(result["plan"], 1e-5, 1e-6)
    assert Path("a.png").exists() and Path("b.svg").exists()


def test_it_prints_the_plan_and_its_progress(shell, build):
    run = shell(f"{COMMAND} --trace")
    assert "of 10 scenarios" in run.out and "size[battery]" in run.out and "round   1" in run.err


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("shared = ['size']", "defines no 'build'"),
        ("def build(rows): pass", "defines no 'shared'"),
        ("shared = ['size']\ndef build(rows): rows['rain']", "scenario 1 (KeyError: 'rain')"),
    ],
)
def test_a_faulty_file_gets_one_sentence(shell, build, code, message):
    Path("plant.py").write_text(code)
    run = shell(COMMAND)
    assert run.status == 2 and message in run.err
