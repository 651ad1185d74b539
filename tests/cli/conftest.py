from types import SimpleNamespace

import pytest

from isopt.cli import main

CHEAP = "--max-rounds 2 --pool-size 30 --no-guard --score-on training"
SETTINGS = {"max_rounds": 2, "pool_size": 30, "guard": False, "score_on": "training"}
EVEN_ROWS = """
from isopt.models import price_out_problem

print("loading")
price_out = price_out_problem()


@price_out.model.Constraint(price_out.model.instances)
def even_rows_only(m, i):
    print("building")
    return m.a[i] <= 1 - i % 2
"""


@pytest.fixture
def shell(mixed, tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds fruit.csv and, with other rows, test.csv."""
    X, y = mixed
    frame = X.assign(farm=[f"f{row // 6}" for row in range(len(X))], fruit=y)
    monkeypatch.chdir(tmp_path)
    frame[:90].to_csv("fruit.csv", index=False)
    frame[90:].to_csv("test.csv", index=False)

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
