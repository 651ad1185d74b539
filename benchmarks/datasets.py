"""The benchmarks' tables.

They are read from the folder that ISOPT_DATA names, or else from ../shared/data: NAME.csv or NAME.csv.gz at any
depth, with the label in a column called `class`. A table that is not there is fetched from OpenML.
"""

import os
from functools import cache
from pathlib import Path

import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.model_selection import train_test_split

SHARED = Path(__file__).parents[2] / "shared"
DATA = Path(os.environ.get("ISOPT_DATA", SHARED / "data"))

BENNETTE = (
    *("balance", "credit", "diabetes", "ecoli", "glass", "horse"),
    *("ionosphere", "landsat", "spect", "tic-tac-toe", "waveform", "wisconsin"),
)
KORDOS = (
    *("balance", "ionosphere", "yeast", "led7digit", "bupa"),
    *("vehicle", "magic", "page-blocks", "twonorm", "penbased"),
)
_ALL_NOMINAL = {"spect", "tic-tac-toe"}
_OPENML = {
    **{"balance": "balance-scale", "credit": "credit-approval", "diabetes": "diabetes", "ecoli": "ecoli"},
    **{"glass": "glass", "horse": "colic", "ionosphere": "ionosphere", "landsat": "satimage", "spect": "SPECT"},
    **{"tic-tac-toe": "tic-tac-toe", "waveform": "waveform-5000", "wisconsin": "breast-w", "yeast": "yeast"},
    **{"led7digit": "LED-display-domain-7digit", "vehicle": "vehicle", "magic": "MagicTelescope"},
    **{"page-blocks": "page-blocks", "twonorm": "twonorm", "penbased": "pendigits", "letter": "letter"},
    **{"adult": "adult", "thoracic-surgery": "thoracic-surgery"},
}
_SAMPLED_ROWS = {"landsat": 444, "waveform": 800}  # the dissertation used samples of these


@cache
def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    if path := next(DATA.rglob(f"{name}.csv*"), None):
        table = pd.read_csv(path, keep_default_na=False, na_values=[""])
        X, y = table.drop(columns="class"), table["class"]
    else:
        X, y = _from_openml(name)
    return X.astype("category") if name in _ALL_NOMINAL else X, y


def split(name: str, seed: int) -> list:
    """X_train, X_test, y_train, y_test: the dissertation's unstratified two thirds and one third."""
    return train_test_split(*load(name), test_size=1 / 3, random_state=seed)


def _from_openml(name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name not in _OPENML:
        raise SystemExit(f"There is no {name}.csv under {DATA}: set ISOPT_DATA to a folder that has it.")
    try:
        X, y = fetch_openml(_OPENML[name], as_frame=True, return_X_y=True)
    except OSError as error:
        raise SystemExit(
            f"Cannot fetch {name} from OpenML ({error}): set ISOPT_DATA to a folder with {name}.csv."
        ) from None
    if name in _SAMPLED_ROWS:
        X, _, y, _ = train_test_split(X, y, train_size=_SAMPLED_ROWS[name], stratify=y, random_state=2014)
    return X, y.astype(str)
