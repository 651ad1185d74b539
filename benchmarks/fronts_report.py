"""The tables and figures of `benchmarks.fronts`, from its records."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from benchmarks.records import markdown, publish, stored
from isopt.storage._files import atomic_path
from isopt.validation._intervals import paired_interval

ROOT = Path(__file__).parents[1]
FOLDS, SHARES, CLASSIFIERS = 10, (2, 5, 10, 20), ("naive-bayes", "tree", "knn")
NAMES = {
    "column-generation": "column generation",
    "nsga2": "NSGA-II",
    "nsga2-teacher": "NSGA-II, teacher",
    "drop-ensemble": "DROP5 ensemble",
    "random": "random rows",
    "all-rows": "all rows",
}
TIMED = {
    "column-generation": "column generation",
    "nsga2-paper": "NSGA-II, 20 to 200 generations",
    "drop-ensemble": "DROP5 ensemble",
}
COLOURS = {"column-generation": "#0072b2", "nsga2": "#e69f00", "nsga2-paper": "#e69f00", "drop-ensemble": "#cc79a7"}
TARGETS = (("naive-bayes", "nsga2", 1), ("tree", "nsga2", 1), ("knn", "nsga2", 0), ("knn", "drop-ensemble", 0))
GRID = np.geomspace(0.002, 1, 40)  # kept shares at which folds' fronts are averaged

HEADING = """# Fronts

Made by `python -m benchmarks.fronts`. Of the {all_folds} folds, this page holds {folds}.

Each figure is test accuracy in percent, averaged over budgets of 2, 5, 10 and 20% of the training rows. Within a
budget, a method's point is the one with its best search score, or the majority class if it has none.

All methods share the folds. *NSGA-II* is scored on the training labels as in the paper, and runs for the CPU time
that column generation took with its teacher. *NSGA-II, teacher* has the same time, and is scored by a teacher's
expected accuracy. For kNN, it and random rows choose k for small subsets as column generation does, and
the others choose k by leave-one-out.
"""


def write_report(names: Sequence[str]) -> None:
    runs = finished_runs(names)
    if runs.empty:
        print("No fold is complete yet, so there is nothing to report.")
        return
    counts = runs.groupby("dataset")["fold"].nunique()
    folds = "; and ".join(f"**{count}** of {', '.join(group.index)}" for count, group in counts.groupby(counts))
    sections = [HEADING.format(folds=folds, all_folds=FOLDS), targets(runs)]
    for classifier in CLASSIFIERS:
        own = runs[runs["classifier"] == classifier]
        table = by_dataset(own).loc[list(names)]
        for position, share in enumerate(SHARES):
            at_share = own.assign(accuracy=100 * own["at_budgets"].str[position])
            table.loc[f"mean at {share}%"] = by_dataset(at_share).mean()
        table.loc["**mean**"] = by_dataset(own).mean()
        sections.append(f"## {classifier}\n\n{markdown(table.rename(columns=NAMES))}\n")
    nearest = runs[runs["classifier"] == "knn"]
    publish("fronts", *(section.strip() for section in [*sections, findings(nearest)]))
    (ROOT / "docs" / "images").mkdir(exist_ok=True)
    for name, figure in {"fronts": fronts_figure(nearest, names), "front-times": times_figure(nearest)}.items():
        with atomic_path(ROOT / "docs" / "images" / f"{name}.png") as path:
            figure.savefig(path, dpi=80)


def finished_runs(names: Sequence[str]) -> pd.DataFrame:
    """The records of these datasets, or none until each has a fold."""
    runs = stored("fronts")
    if runs.empty or not set(names) <= set(runs["dataset"]):
        return pd.DataFrame()
    runs = runs[runs["dataset"].isin(names)]
    return runs.assign(accuracy=100 * runs["at_budgets"].map(np.mean))


def by_dataset(runs: pd.DataFrame) -> pd.DataFrame:
    table = runs.pivot_table("accuracy", "dataset", "method")
    return table[[method for method in NAMES if method in table]]


def targets(runs: pd.DataFrame) -> str:
    lines = ["## Column generation's lead\n"]
    lines.append("| classifier | over | points | 95% interval over datasets | datasets won | target |")
    lines.append("| --- | --- | ---: | ---: | ---: | --- |")
    for classifier, rival, least in (*TARGETS, *((name, "nsga2-teacher", None) for name in CLASSIFIERS)):
        table = by_dataset(runs[runs["classifier"] == classifier])
        leads = table["column-generation"] - table[rival]
        lead = paired_interval(leads.to_numpy())
        target = "" if least is None else f"at least {least}: {'met' if lead.estimate >= least else '**missed**'}"
        lines.append(
            f"| {classifier} | {NAMES[rival]} | {lead.estimate:+.1f} | {lead.low:+.1f} to {lead.high:+.1f} "
            f"| {(leads > 0).sum()} of {len(leads)} | {target} |"
        )
    return "\n".join(lines) + "\n"


def findings(nearest: pd.DataFrame) -> str:
    accuracy, seconds = by_dataset(nearest), first_fold_seconds(nearest)
    first = nearest[nearest["fold"] == 0].pivot_table("accuracy", "dataset", "method")
    better = (accuracy["nsga2"] > accuracy["drop-ensemble"]).sum()
    better_as_published = (first["nsga2-paper"] > first["drop-ensemble"]).sum()
    faster = (seconds["nsga2-paper"] < seconds["drop-ensemble"]).sum()

    def verdict(count: int) -> str:
        return "holds" if count > len(accuracy) / 2 else "does not hold"

    table = seconds.rename(columns=TIMED).set_axis([f"{name} ({rows:,})" for name, rows in seconds.index])
    return f"""## The paper's two findings, for kNN

- *NSGA-II usually gives the better front* **{verdict(better)}**: it beats the DROP5 ensemble on {better} of
  {len(accuracy)} datasets, and on {better_as_published} with the paper's 20 to 200 generations (first fold).
- *NSGA-II is faster* **{verdict(faster)}**: with those generations it is faster on {faster} of {len(seconds)}.

![Test accuracy against the share of rows kept](../../docs/images/fronts.png)

CPU seconds for one front, on the first fold. Column generation's include its teacher.

{markdown(table.rename_axis("dataset (training rows)"), digits=2)}

![Seconds against rows](../../docs/images/front-times.png)
"""


def first_fold_seconds(nearest: pd.DataFrame) -> pd.DataFrame:
    table = nearest[nearest["fold"] == 0].pivot_table("seconds", ["dataset", "n_rows"], "method")
    return table[list(TIMED)].sort_index(level="n_rows")


def along_grid(run: pd.Series) -> list[float]:
    """Test accuracy of the point with the best search score within each share; NaN where there is none."""
    counts = np.searchsorted(run["sizes"], GRID * run["n_rows"], side="right")
    return [100 * run["test"][np.argmax(run["search"][:count])] if count else np.nan for count in counts]


def fronts_figure(nearest: pd.DataFrame, names: Sequence[str]) -> Figure:
    """The paper's Figures 2 to 6. A line starts where every fold has a point."""
    figure = Figure(figsize=(13, 5.6), layout="constrained")
    for position, name in enumerate(names):
        axes, own = figure.add_subplot(2, -(-len(names) // 2), position + 1), nearest[nearest["dataset"] == name]
        for method in ("column-generation", "nsga2", "drop-ensemble"):
            curve = np.mean([along_grid(run) for _, run in own[own["method"] == method].iterrows()], axis=0)
            axes.plot(100 * GRID, curve, color=COLOURS[method], label=NAMES[method])
        random = 100 * np.mean(own[own["method"] == "random"]["at_budgets"].tolist(), axis=0)
        axes.plot(SHARES, random, ".:", color="#8793a1", label=NAMES["random"])
        all_rows = own[own["method"] == "all-rows"]["accuracy"].mean()
        axes.axhline(all_rows, color="#1f2933", linestyle="--", linewidth=1, label=NAMES["all-rows"])
        axes.set(xscale="log", title=name, xlim=(100 * GRID[0], 100))
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.supxlabel("training rows kept (%)")
    figure.supylabel("test accuracy of kNN (%)")
    return figure


def times_figure(nearest: pd.DataFrame) -> Figure:
    figure, seconds = Figure(figsize=(6.4, 4.2), layout="constrained"), first_fold_seconds(nearest)
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="training rows", ylabel="CPU seconds for a kNN front")
    for method, name in TIMED.items():
        axes.plot(seconds.index.get_level_values("n_rows"), seconds[method], "o-", color=COLOURS[method], label=name)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
