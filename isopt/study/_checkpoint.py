"""The file from which a study resumes, and the fingerprints that tie it to one table and one set of settings."""

from __future__ import annotations

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from isopt import __version__
from isopt.core import Data, IsoptError
from isopt.data import TrainingSet, as_frame
from isopt.storage import from_json, to_json

Record = dict[str, Any]

_WITHOUT_EFFECT = ("n_jobs", "verbose")


class Checkpoint:
    """Finished trials by name. With a path, they are loaded from it and saved to it as they come."""

    def __init__(self, path: str | PathLike[str] | None, data: TrainingSet, settings: list[Any]) -> None:
        self.records: dict[str, Record] = {}
        self._path = None if path is None else Path(path).expanduser()
        if self._path is None:
            return
        self._owner = {"table": _table_fingerprint(data), "settings": fingerprint([__version__, *settings])}
        if self._path.exists():
            self.records = self._load(self._path)
        self._save()  # a path that cannot be written fails now, and not after the first trial

    def add(self, name: str, record: Record) -> None:
        self.records[name] = record
        self._save()

    def _load(self, path: Path) -> dict[str, Record]:
        remedy = "name another checkpoint file, or delete this one to start again"
        try:
            saved = from_json("checkpoint", path, ["table", "settings", "records"])
        except IsoptError:
            raise IsoptError(f"{path} is not a checkpoint that isopt can read: name another file.") from None
        for part, other in {"table": "another table", "settings": "other settings"}.items():
            if saved[part] != self._owner[part]:
                raise IsoptError(f"The checkpoint {path} holds results for {other}: {remedy}.")
        return {
            name: {key: np.nan if value is None else value for key, value in record.items()}
            for name, record in saved["records"].items()
        }

    def _save(self) -> None:
        if self._path is not None:
            to_json("checkpoint", self._owner | {"records": self.records}, self._path)


def fingerprint(value: Any) -> str:
    """A digest that is equal for equal settings, in any process."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        content = repr(value).encode()
    elif isinstance(value, list | tuple):
        content = " ".join(map(fingerprint, value)).encode()
    elif isinstance(value, dict):
        content = " ".join(sorted(map(fingerprint, value.items()))).encode()
    elif hasattr(value, "get_params") and not isinstance(value, type):
        parameters = {name: v for name, v in value.get_params(deep=False).items() if name not in _WITHOUT_EFFECT}
        content = fingerprint([type(value).__module__, type(value).__qualname__, parameters]).encode()
    else:
        content = cloudpickle.dumps(value)
    return hashlib.sha256(content).hexdigest()


def _table_fingerprint(data: TrainingSet) -> str:
    X = [data.X.shape, data.X.data, data.X.indices, data.X.indptr] if sparse.issparse(data.X) else _cells(data.X)
    facts = None if data.row_data.empty else _cells(data.row_data)
    return joblib.hash([X, _cells(data.y[:, None]), data.groups, facts, data.weights])


def _cells(table: Data) -> list[Any]:
    frame = as_frame(table)
    return [str(list(frame.dtypes.astype(str).items())), pd.util.hash_pandas_object(frame, index=False).to_numpy()]
