"""Weka's classifiers with their defaults. Needs a JDK, and Debian's `weka` or a jar named in WEKA_JAR."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import arff
import numpy as np
import pandas as pd

from isopt.core._types import Array, Ints
from isopt.data._encoding import Schema, encode_labels

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
CLASSIFIERS = {
    "naive-bayes": "weka.classifiers.bayes.NaiveBayes",
    "logistic": "weka.classifiers.functions.Logistic",
    "tree": "weka.classifiers.trees.J48",
}
_DRIVER = Path(__file__).with_name("WekaDriver.java")


def available() -> bool:
    return JAR.is_file() and shutil.which("javac") is not None


def predict(classifier: str, X_train: pd.DataFrame, y_train: pd.Series, X_test: pd.DataFrame) -> Array:
    """The test predictions. Levels and classes are those of the training rows."""
    classes, labels = encode_labels(y_train)
    schema = Schema.of(X_train)
    values = np.vstack([schema.encode(X_train), schema.encode(X_test)])
    labels = np.concatenate([labels, np.zeros(len(X_test), int)])
    output = _run(classifier, schema, values, labels, [np.arange(len(X_train))], "predict")
    return classes[np.array(output.split(), int)[len(X_train) :]]


def predict_columns(classifier: str, X: pd.DataFrame, y: pd.Series, columns: Iterable[Ints]) -> Array:
    """Columns x rows: the class that the classifier fitted on each column's row positions gives all of X."""
    classes, labels = encode_labels(y)
    schema = Schema.of(X)
    output = _run(classifier, schema, schema.encode(X), labels, columns, "predict")
    return classes[np.array(output.split(), int).reshape(-1, len(X))]


def microseconds_per_column(
    classifier: str, X: pd.DataFrame, y: pd.Series, columns: Iterable[Ints], seconds: float = 1.0
) -> float:
    """The processor time to fit on a column and score on all of (X, y), inside a warm virtual machine.

    The columns are repeated for twice `seconds` to warm it, and then for `seconds`. The quickest pass counts,
    and garbage collection on other threads does not.
    """
    schema = Schema.of(X)
    return float(_run(classifier, schema, schema.encode(X), encode_labels(y)[1], columns, "time", str(seconds)))


def _run(classifier: str, schema: Schema, values: Array, labels: Ints, columns: Iterable[Ints], *task: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        table, subsets = Path(folder, "table.arff"), Path(folder, "columns.txt")
        table.write_text(_arff(np.column_stack([values, labels]), [*schema.n_levels, labels.max() + 1]))
        subsets.write_text("".join(" ".join(map(str, rows)) + "\n" for rows in columns))
        command = ["java", "-cp", str(JAR), str(_DRIVER), CLASSIFIERS[classifier], str(table), str(subsets)]
        return subprocess.run([*command, *task], check=True, stdout=subprocess.PIPE, text=True).stdout


def _arff(values: Array, n_levels: list[int]) -> str:
    """Attributes and levels are named by their positions."""
    kinds = [[str(float(level)) for level in range(count)] or "NUMERIC" for count in n_levels]
    attributes = [(f"x{j}", kind) for j, kind in enumerate(kinds)]
    return arff.dumps({"relation": "table", "attributes": attributes, "data": values.tolist()})
