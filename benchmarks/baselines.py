"""With no selection, do the classifiers match Weka's? Prints Markdown: python -m benchmarks.baselines"""

import numpy as np
import pandas as pd

from benchmarks import datasets, weka
from isopt.classifiers import C45Tree, Logistic, NaiveBayes

SPLITS = 20
CLASSIFIERS = {"naive-bayes": NaiveBayes, "logistic": Logistic, "tree": C45Tree}
REFERENCE = datasets.DATA.parent / "reference" / "bennette-tables.csv"

HEADING = f"""# Accuracy with no selection

Mean test accuracy in percent, over {SPLITS} random splits into two thirds and one third. Each Weka column is
the reference figure for Weka 3.6.14 with its defaults, which comes from other random splits of the same
tables. The last two columns run J48 on these very splits: its accuracy, and the share of test rows on which
`C45Tree` predicts the same class.

Made by `python -m benchmarks.baselines`.
"""


def measure(name: str, reference: pd.Series) -> dict[str, float]:
    X, y = datasets.load(name)
    splits = [datasets.split(name, seed) for seed in range(SPLITS)]
    truth = np.array([y_test for *_, y_test in splits])
    line, predicted = {}, {}
    for key, kind in CLASSIFIERS.items():
        predicted[key] = np.array(
            [kind().fit(X_train, y_train).predict(X_test) for X_train, X_test, y_train, _ in splits]
        )
        line[kind.__name__] = 100 * np.mean(predicted[key] == truth)
        line[f"Weka {weka.CLASSIFIERS[key].rpartition('.')[2]}"] = reference[key, name]
    everywhere = weka.predict_columns("tree", X, y, [X_train.index for X_train, *_ in splits])
    j48 = np.take_along_axis(everywhere, np.array([X_test.index for _, X_test, *_ in splits]), axis=1)
    return line | {
        "J48, same splits": 100 * np.mean(j48 == truth),
        "agreement": 100 * np.mean(j48 == predicted["tree"]),
    }


def main() -> None:
    reference = pd.read_csv(REFERENCE, index_col=["classifier", "dataset"])["weka_test_on_shared_data"]
    table = pd.DataFrame({name: measure(name, reference) for name in datasets.BENNETTE}).T
    table.loc["**mean**"] = table.mean()
    print(HEADING)
    print("| dataset |", " | ".join(table.columns), "|")
    print("| --- |" + " ---: |" * table.shape[1])
    for name, line in table.iterrows():
        print(f"| {name} |", " | ".join(f"{value:.1f}" for value in line), "|")


if __name__ == "__main__":
    main()
