"""Numba's cache never runs stale code, and isopt starts where nothing can be cached."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import isopt

CALLEE = """
from typing import NamedTuple
from isopt.core._compiled import compiled

class Point(NamedTuple):
    x: float

START = Point(1.0)

@compiled
def callee(point):
    return point.x + 10
"""
CALLER = """
from isopt.core._compiled import compiled
from isopt.callee import callee
from isopt.constants import FACTOR

@compiled
def caller(point):
    return FACTOR * callee(point)
"""
RUN = """
from isopt.callee import START
from isopt.caller import caller
print(caller(START), len(caller.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of isopt with one more loop, which takes a function and a constant from two other files."""
    copy = shutil.copytree(Path(isopt.__file__).parent, tmp_path / "isopt", ignore=shutil.ignore_patterns("__pyc*"))
    for name, source in {"callee": CALLEE, "caller": CALLER, "constants": "FACTOR = 2"}.items():
        (copy / f"{name}.py").write_text(source)
    return copy


def run(package):
    """The loop's value in a new process, and whether it came from the cache. If not, the process must say so once."""
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["HOME"] = str(package.parent / "home")
    command = [sys.executable, "-B", "-c", RUN]
    ended = subprocess.run(command, cwd=package.parent, env=environment, text=True, capture_output=True, check=True)
    value, hits = ended.stdout.split()
    assert ended.stderr.count("Compiling") == (hits == "0")
    return float(value), hits == "1"


def test_a_loop_is_compiled_again_exactly_when_something_that_it_uses_changes(package):
    assert run(package) == (22, False)
    for file, old, new, expected in [
        ("metrics.py", "Mosley", "L. Mosley", (22, True)),
        ("callee.py", "+ 10", "+ 20", (42, False)),
        ("callee.py", "Point", "Renamed", (42, False)),
        ("constants.py", "2", "3", (63, False)),
        ("__init__.py", isopt.__version__, "99.0.0", (63, False)),
    ]:
        (package / file).write_text((package / file).read_text().replace(old, new))
        assert run(package) == expected, file


@pytest.mark.skipif(sys.platform == "win32", reason="Windows finds the user's cache folder in another way")
def test_loops_run_where_no_folder_can_be_written(package):
    """Files stand where the folders would be, which stops root too."""
    (package / "__pycache__").touch()
    (package.parent / "home").touch()
    assert run(package) == (22, False)
