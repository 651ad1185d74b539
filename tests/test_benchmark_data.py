import numpy as np
import pandas as pd
import pytest

from benchmarks import datasets


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "DATA", tmp_path)
    monkeypatch.setattr(datasets, "fetch_openml", unreachable)
    return tmp_path


def unreachable(**_):
    raise OSError("no network")


def load(name):
    return datasets.load.__wrapped__(name)


def test_a_named_folder_is_read_before_openml(folder):
    (folder / "deeper").mkdir()
    (folder / "deeper" / "spect.csv").write_text("F1,class\n0,NA\n1,b\n")
    X, y = load("spect")
    assert X.F1.dtype == "category"
    assert y.tolist() == ["NA", "b"]


@pytest.mark.parametrize("name", ["glass", "rotterdam"])
def test_a_table_that_is_nowhere_says_how_to_supply_it(folder, name):
    with pytest.raises(SystemExit, match="set ISOPT_DATA"):
        load(name)


def test_openmls_horses_are_labelled_by_their_outcome(folder, monkeypatch):
    X = pd.DataFrame({"pulse": [66, 88, 40], "outcome": pd.Categorical(["died", None, "lived"])})
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: (X, pd.Series(["no", "no", "yes"])))
    X, y = load("horse")
    assert X.to_dict("list") == {"pulse": [66, 40]}
    assert y.tolist() == ["died", "lived"]


def test_openmls_waveform_is_cut_to_the_dissertations_shape(folder, monkeypatch):
    fetched = pd.DataFrame(np.zeros((5000, 40))), pd.Series(np.arange(5000) % 4)
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: fetched)
    X, y = load("waveform")
    assert X.shape == (800, 21)
    assert y.value_counts().tolist() == [200] * 4
