"""The page of `benchmarks.suite`."""

import pandas as pd

from benchmarks.datasets import SUITE, SUITE_ROWS, UNTUNED
from benchmarks.records import markdown, publish, stored

CLASSIFIERS = ("naive-bayes", "logistic", "tree", "knn")
NEAREST_CASES = {("letter", 260): 84.0, ("letter", 1000): 89.0, ("penbased", 50): 97.5, ("magic", 50): 84.5}  # targets
_BY_MEDIAN = ("kept", "kept, %", "forest fits", "seconds")
_PICKED = {"random": "random rows", "medoids": "medoids", "facilities": "facility location"}

_HEADING = f"""# Real tables

`python -m benchmarks.suite`. One split of each table: a third to test on, and up to {SUITE_ROWS:,} of the other rows to
train on. Accuracy and AUC are in percent, on the test rows. No default was tuned on the tables marked †.

Random rows, FasterPAM's medoids of each class and apricot's facility location pick as many rows as isopt kept. *Tuned*
is the classifier on all rows with cross-validated parameters."""


def write_report() -> None:
    sections = [_HEADING]
    if not (runs := stored("suite-default")).empty:
        runs = runs.set_index(["table", "classifier"])
        rivals = stored("suite-rivals")
        runs = runs if rivals.empty else runs.join(rivals.set_index(["table", "classifier"]))
        sections += _default(runs.reindex(columns=list(dict.fromkeys([*runs, *_PICKED, "tuned"]))))
    for name, section in {"nearest": _nearest, "logistic": _logistic, "tree": _tree}.items():
        if not (runs := stored(f"suite-{name}")).empty:
            sections += section(runs.set_index("table"))
    publish("suite", *sections)


def _default(runs: pd.DataFrame) -> list[str]:
    lines = pd.DataFrame(
        {
            "kept": runs["kept"],
            "kept, %": 100 * runs["kept"] / runs["rows"],
            "all rows": runs["all_accuracy"],
            "selected": runs["accuracy"],
            **{title: runs[name] for name, title in _PICKED.items()},
            "tuned": runs["tuned"],
            "AUC change": runs["auc"] - runs["all_auc"],
            "log loss ratio": runs["log_loss"] / runs["all_log_loss"],
            "forest fits": runs["forest_fits"],
            "seconds": runs["seconds"],
        }
    )
    untuned = lines[lines.index.get_level_values("table").isin(UNTUNED)]
    sections = [
        "## The default",
        "Medians of the rows kept and of time, and means of the rest. AUC and log loss are set against all rows. Time "
        "is the whole run on one thread, guard included, in fits of a 100-tree random forest on the same rows.",
        markdown(_summary(lines), 2),
        "On the tables marked † alone:",
        markdown(_summary(untuned), 2),
    ]
    for classifier in CLASSIFIERS:
        sections += [f"### {classifier}", markdown(_by_table(lines.xs(classifier, level="classifier")), 2)]
    return sections


def _summary(lines: pd.DataFrame) -> pd.DataFrame:
    statistics = {name: "median" if name in _BY_MEDIAN else "mean" for name in lines}
    return lines.groupby("classifier").agg(statistics).reindex(CLASSIFIERS).astype({"kept": int})


def _by_table(lines: pd.DataFrame) -> pd.DataFrame:
    lines = lines.reindex([table for table in SUITE if table in lines.index])
    return lines.rename(index={table: f"{table} †" for table in UNTUNED})


def _with_mean(lines: pd.DataFrame, title: str = "**mean**", of: pd.DataFrame | None = None) -> pd.DataFrame:
    mean = (lines if of is None else of).select_dtypes(float).mean().to_frame(title).T
    return pd.concat([lines.astype(object), mean]).rename_axis("table")


def _nearest(runs: pd.DataFrame) -> list[str]:
    runs = runs.set_index("size", append=True).reindex(list(NEAREST_CASES))
    lines = runs.rename(columns={"all_accuracy": "all rows", "accuracy": "selected"} | _PICKED)
    lines["target"] = list(NEAREST_CASES.values())
    return [
        "## One nearest neighbour under a cap",
        "From all of the training two thirds.",
        markdown(lines[["all rows", "selected", "target", *_PICKED.values()]]),
    ]


def _logistic(runs: pd.DataFrame) -> list[str]:
    lines = pd.DataFrame(
        {
            "classes": runs["classes"],
            "AUC, all rows": runs["all_auc"],
            "AUC change": runs["auc"] - runs["all_auc"],
            "log loss ratio": runs["log_loss"] / runs["all_log_loss"],
            "AUC change, random rows": runs["random_auc"] - runs["all_auc"],
            "log loss ratio, random rows": runs["random_log_loss"] / runs["all_log_loss"],
        }
    )
    table = _with_mean(_by_table(lines), "**mean, two classes**", lines[lines["classes"] == 2])
    table = _with_mean(table, "**mean**", lines)
    return ["## Logistic regression on 50 rows", '`max_size=50, metric="neg_log_loss"`.', markdown(table, 2)]


def _tree(runs: pd.DataFrame) -> list[str]:
    titles = {"kept": "kept", "leaves": "leaves", "accuracy": "selected", "ordinary": "ordinary tree"}
    titles |= {"optimal": "optimal tree", **_PICKED, "agreement": "agreement"}
    return [
        "## The tree on at most 500 rows",
        "The ordinary tree is scikit-learn's, on all rows and with as many leaves. The optimal tree is ConTree's of "
        "depth 3 on all rows, or its best after 10 s. Agreement is the share of test rows on which the selections of "
        "two seeds, with at most 200 rows, decide alike.",
        markdown(_with_mean(_by_table(runs[list(titles)].rename(columns=titles)))),
    ]
