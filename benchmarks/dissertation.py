"""The dissertation's Tables 12-14 and its comparison with SVM, random forest and AdaBoost, for both presets.

python -m benchmarks.dissertation --jobs 2
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks.datasets import BENNETTE, SHARED, split
from benchmarks.records import markdown, publish, run_missing, stored
from isopt import ColumnGenerationSelector
from isopt.scoring import _reference
from isopt.validation._intervals import paired_interval

CLASSIFIERS = ("naive-bayes", "logistic", "tree")
PARTS = ("guided", *(f"bennette-{classifier}" for classifier in CLASSIFIERS), "controls")
UNTUNED = ("landsat", "spect", "wisconsin")  # no default was chosen with these in view
_EXHAUSTIVE = ("balance", "tic-tac-toe")
_PAPER = SHARED / "reference" / "bennette-tables.csv"


@contextmanager
def shared_teachers() -> Iterator[None]:
    """A teacher depends on its rows and seed alone, so fitting it once for all classifiers changes no result."""
    fit, known = _reference.teacher_reference, {}

    def remembered(data, teacher, limit, rng, clock) -> _reference.Reference:  # noqa: ANN001
        key = joblib.hash((data.X.index.to_numpy(), data.labels, teacher, limit, rng.bit_generator.state))
        if key not in known:
            known[key] = fit(data, teacher, limit, rng, clock)
        return known[key]

    with mock.patch.object(_reference, "teacher_reference", remembered):
        yield


def measure(part: str, dataset: str, seed: int) -> list[dict]:
    if part == "controls":
        from benchmarks.controls import measure_controls

        return measure_controls(dataset, seed)
    preset, _, classifier = part.partition("-")
    with shared_teachers():
        return [_select(preset, name, dataset, seed) for name in ([classifier] if classifier else CLASSIFIERS)]


def _select(preset: str, classifier: str, dataset: str, seed: int) -> dict:
    X, X_test, y, y_test = split(dataset, seed)
    selector = ColumnGenerationSelector(classifier, preset=preset, random_state=seed).fit(X, y)
    result, after = selector.result_, selector.estimator_
    random = np.random.default_rng(seed).choice(len(X), len(selector.sample_indices_), replace=False)
    before = clone(after).fit(X, y)
    return {
        **{"preset": preset, "classifier": classifier, "dataset": dataset, "seed": seed},
        **{"train_before": result.all_rows_training_score, "train_after": result.training_score},
        **{"test_before": before.score(X_test, y_test), "test_after": after.score(X_test, y_test)},
        "random": clone(after).fit(X.iloc[np.sort(random)], y.iloc[np.sort(random)]).score(X_test, y_test),
        **{"kept": len(random) / len(X), "guard": result.guard and {"change": result.guard.change}},
        **{"leaves_before": getattr(before, "n_leaves_", None), "leaves_after": getattr(after, "n_leaves_", None)},
    }


def _by_dataset(runs: pd.DataFrame) -> pd.DataFrame:
    """One of the dissertation's tables."""
    groups = runs.groupby("dataset")
    table = 100 * groups[["train_before", "train_after", "test_before", "test_after"]].mean()
    gains = [paired_interval(100 * (group.test_after - group.test_before).to_numpy()) for _, group in groups]
    table["gain from"], table["gain to"] = [gain.low for gain in gains], [gain.high for gain in gains]
    table["kept %"] = 100 * groups.kept.median()
    if _PAPER.exists():
        paper = pd.read_csv(_PAPER).set_index(["classifier", "dataset"]).loc[runs.classifier.iloc[0]]
        table["dissertation before"], table["dissertation after"] = paper.test_before, paper.test_after
    return table.rename(columns=lambda name: name.replace("_", " "))


def _overview(runs: pd.DataFrame) -> pd.Series:
    table = _by_dataset(runs)
    gain = table["test after"] - table["test before"]
    return pd.Series(
        {
            **{"splits": runs.seed.nunique(), "all rows": table["test before"].mean()},
            **{"selected": table["test after"].mean(), "random rows": 100 * runs.random.mean()},
            **{"median kept %": 100 * runs.kept.median(), "runs keeping all %": 100 * (runs.kept == 1).mean()},
            "significant gains": int((table["gain from"] > 0).sum()),
            "significant losses": int((table["gain to"] < 0).sum()),
            **{"worst change": gain.min(), "gain, untuned tables": gain[list(UNTUNED)].mean()},
        },
        dtype=object,
    )


def _complete(runs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Only the splits that have finished on every dataset."""
    return runs[runs.groupby([*by, "seed"]).dataset.transform("nunique") == len(BENNETTE)]


def report(preset: str) -> None:
    """Each preset has a page, since the dissertation's own method never changes and takes hours to measure."""
    runs = stored("dissertation")
    if runs.empty or preset not in set(runs.preset):
        return
    runs = _complete(runs[runs.preset == preset], ["classifier"])
    groups = runs.groupby("classifier", sort=False)
    overview = pd.DataFrame({name: _overview(group) for name, group in groups}).T.rename_axis("classifier")
    leaves = runs[["leaves_before", "leaves_after"]].mean()
    page = [
        f'# `preset="{preset}"` on the dissertation\'s 12 datasets',
        "`python -m benchmarks.dissertation`. Mean test accuracy in percent with default settings, over unstratified "
        "splits of two thirds and one third with seeds from 0. Gains are 95% paired t intervals of after minus "
        "before; the splits overlap, so the intervals are optimistic. The dissertation's figures are from Bennette "
        f"(2014), Tables 12-14. The untuned tables are {', '.join(UNTUNED)}.",
        markdown(overview, digits=2),
        f"The tree has a mean of {leaves.iloc[0]:.1f} leaves on all rows, and {leaves.iloc[1]:.1f} on the kept rows.",
    ]
    if preset == "guided":
        page += _without_exhaustive(runs) + _guard_section(runs)
        if len(controls := stored("controls")):
            page += _controls_section(runs, _complete(controls, ["classifier"]))
    for classifier, group in groups:
        table = _by_dataset(group)
        table.loc["mean"] = table.drop(columns=["gain from", "gain to"]).mean()
        page += [f"## {classifier} ({group.seed.nunique()} splits)", markdown(table)]
    publish(f"dissertation-{preset}", *page)


def _without_exhaustive(runs: pd.DataFrame) -> list[str]:
    others = runs[~runs.dataset.isin(_EXHAUSTIVE)].groupby("classifier")[["test_before", "test_after"]].mean()
    return [
        f"{' and '.join(_EXHAUSTIVE).capitalize()} list every possible case, and carry much of the gain. Without them:",
        markdown(100 * others.set_axis(["all rows", "selected"], axis=1), digits=2),
    ]


def _guard_section(runs: pd.DataFrame) -> list[str]:
    selecting = runs[runs.guard.notna() & (runs.kept < 1)]
    changes = {
        "estimated change": selecting.guard.map(lambda guard: guard["change"]),
        "test change": selecting.test_after - selecting.test_before,
    }
    return [
        "## The guard's estimate beside the test rows",
        "Means in points, over the guided runs that did not keep all rows.",
        markdown(100 * pd.DataFrame(changes).groupby(selecting.classifier).mean()),
    ]


def _controls_section(runs: pd.DataFrame, controls: pd.DataFrame) -> list[str]:
    keys = ["classifier", "dataset", "seed"]
    guided = runs.merge(controls, on=keys)
    names = {"test_before": "all rows", "test_after": "guided", "random": "random rows"}
    shown = [*names.values(), "ENN", "CNN", "tuned", "teacher"]
    strong = [name for name in controls.columns if name not in (*keys, *shown)]
    comparison = runs[runs.seed.isin(controls.seed)].pivot_table("test_after", "dataset", "classifier")
    comparison = 100 * comparison.join(controls.groupby("dataset")[strong].mean())
    comparison.loc["mean"] = comparison.mean()
    return [
        f"## Controls ({guided.seed.nunique()} splits)",
        "Random rows are as many as the guided run kept. ENN and CNN are imbalanced-learn's, with their defaults, on "
        "standardised and one-hot attributes. Tuned is the classifier with its parameters chosen by five-fold "
        "cross-validation on all rows.",
        markdown(100 * guided.rename(columns=names).groupby("classifier")[shown].mean()),
        "## Selection beside strong classifiers, on the same splits",
        markdown(comparison),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="none to report what is stored")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    for part in options.parts:
        cases = [(part, dataset, seed) for seed in range(options.splits) for dataset in BENNETTE]
        run_missing("controls" if part == "controls" else "dissertation", measure, cases, options.jobs)
    for preset in ("guided", "bennette"):
        report(preset)


if __name__ == "__main__":
    main()
