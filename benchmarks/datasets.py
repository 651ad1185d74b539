"""The benchmarks' tables.

They are read from the folder that ISOPT_DATA names, or else from ../shared/data: NAME.csv or NAME.csv.gz at any
depth, with the label in a column called `class`, or `target` for a number. A table
that is not there is fetched from OpenML.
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
TUNING = ("compas", "credit-scoring", "framingham", "steel-plates", "adult", "letter", "magic", "penbased")
UNTUNED = ("bank-marketing", "dry-bean", "online-shoppers", "phoneme", "students-dropout")  # no default saw these
SUITE = (*TUNING, *UNTUNED)
SUITE_ROWS = 6_000  # the most training rows in the suite's comparisons
_ALL_NOMINAL = {"spect", "tic-tac-toe"}
_CODED = {  # nominal columns that look numeric
    "online-shoppers": ["OperatingSystems", "Browser", "Region", "TrafficType"],
    "students-dropout": [
        *("Marital status", "Application mode", "Course", "Previous qualification", "Nacionality"),
        *("Mother's qualification", "Father's qualification", "Mother's occupation", "Father's occupation"),
    ],
    "auto-mpg": ["origin"],
}
_OPENML_IDS = {  # a name on OpenML may stand for several tables
    **{"balance": 11, "credit": 29, "diabetes": 37, "ecoli": 39, "glass": 41, "horse": 27, "ionosphere": 59},
    **{"landsat": 182, "spect": 336, "tic-tac-toe": 50, "waveform": 60, "wisconsin": 15, "yeast": 181},
    **{"led7digit": 40496, "vehicle": 54, "magic": 1120, "page-blocks": 30, "twonorm": 1507, "penbased": 32},
    **{"letter": 6, "adult": 1590, "thoracic-surgery": 1506},
}
_SAMPLED_ROWS = {"landsat": 444, "waveform": 800}  # the dissertation used samples of these


@cache
def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    if path := next(DATA.rglob(f"{name}.csv*"), None):
        table = pd.read_csv(path, keep_default_na=False, na_values=[""])
        y = table.pop("class" if "class" in table else "target")
        X = table.astype(dict.fromkeys(_CODED.get(name, []), "category"))
    else:
        X, y = _from_openml(name)
    return X.astype("category") if name in _ALL_NOMINAL else X, y


def split(name: str, seed: int, most_rows: int | None = None) -> list:
    """X_train, X_test, y_train, y_test: an unstratified two thirds, cut to `most_rows`, and one third."""
    X, X_test, y, y_test = train_test_split(*load(name), test_size=1 / 3, random_state=seed)
    return [X.iloc[:most_rows], X_test, y.iloc[:most_rows], y_test]


def _from_openml(name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name not in _OPENML_IDS:
        raise SystemExit(f"There is no {name}.csv under {DATA}: set ISOPT_DATA to a folder that has it.")
    try:
        X, y = fetch_openml(data_id=_OPENML_IDS[name], as_frame=True, return_X_y=True)
    except OSError as error:
        raise SystemExit(
            f"Cannot fetch {name} from OpenML ({error}): set ISOPT_DATA to a folder with {name}.csv."
        ) from None
    if name == "horse":  # OpenML's class is the kind of lesion, and the dissertation's is the outcome
        known = X.dropna(subset="outcome")
        X, y = known.drop(columns="outcome"), known["outcome"]
    if name == "waveform":  # OpenML's has 19 more attributes, of pure noise
        X = X.iloc[:, :21]
    if name in _SAMPLED_ROWS:
        X, _, y, _ = train_test_split(X, y, train_size=_SAMPLED_ROWS[name], stratify=y, random_state=2014)
    return X, y.astype(str)
