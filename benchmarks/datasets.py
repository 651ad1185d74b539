"""The benchmarks' tables."""

import os
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

DATA = Path(os.environ.get("ISOPT_DATA", Path(__file__).parents[2] / "shared" / "data"))

BENNETTE = (
    *("balance", "credit", "diabetes", "ecoli", "glass", "horse"),
    *("ionosphere", "landsat", "spect", "tic-tac-toe", "waveform", "wisconsin"),
)
KORDOS = (
    *("balance", "ionosphere", "yeast", "led7digit", "bupa"),
    *("vehicle", "magic", "page-blocks", "twonorm", "penbased"),
)
_ALL_NOMINAL = {"spect", "tic-tac-toe"}


def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(next(DATA.rglob(f"{name}.csv*")), keep_default_na=False, na_values=[""])
    X = table.drop(columns="class")
    return X.astype("category") if name in _ALL_NOMINAL else X, table["class"]


def split(name: str, seed: int) -> list:
    """X_train, X_test, y_train, y_test: the dissertation's unstratified two thirds and one third."""
    return train_test_split(*load(name), test_size=1 / 3, random_state=seed)
