from types import SimpleNamespace

import pytest

from isopt.cli import main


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
