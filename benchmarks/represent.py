"""Weighted rows beside random and stratified rows, k-means rows, kernel herding, kernel thinning and tsam.

python -m benchmarks.represent            # the errors, and then the timed parts
python -m benchmarks.represent errors     # or one part: errors, same-model, million, parquet
"""

import json
import runpy
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin
from sklearn.model_selection import train_test_split

from benchmarks import records
from benchmarks.datasets import DATA, load
from isopt import RepresentativeSelector

TUNING = ("adult", "california", "framingham", "dry-bean", "credit-scoring")
UNTUNED = ("bank-marketing", "online-shoppers", "magic", "abalone")
SAME_MODEL = {  # the rows that the method's first trials needed
    **{("compas", "logistic"): 24, ("compas", "naive-bayes"): 36, ("california", "linear"): 26},
    **{("framingham", "logistic"): 48, ("framingham", "naive-bayes"): 63},
    **{("adult", "logistic"): 111, ("adult", "naive-bayes"): 194},
    **{("dry-bean", "logistic"): 133, ("dry-bean", "naive-bayes"): 217},
}
MOST_ROWS = 12_000
SEEDS = (0, 1)
STAND_IN = DATA / "stand-in"

Weighted = tuple[np.ndarray, np.ndarray]  # positions, and shares that add up to 1


def one_hot(table: pd.DataFrame) -> np.ndarray:
    """Standardised numbers with the mean for a missing one, and a 0 or 1 for each level."""
    numbers = table.select_dtypes("number")
    standardised = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    levels = [pd.get_dummies(table[name], dummy_na=table[name].hasnans) for name in table if name not in numbers]
    return pd.concat([standardised, *levels], axis=1).to_numpy(float)


def equally(rows: np.ndarray) -> Weighted:
    return rows, np.full(len(rows), 1 / len(rows))


def by_isopt(table: pd.DataFrame, size: int, seed: int, **options: object) -> Weighted:
    selector = RepresentativeSelector(size, random_state=seed, **options).fit(table)
    return selector.sample_indices_, selector.sample_weight_ / len(table)


def at_random(table: pd.DataFrame, size: int, seed: int) -> Weighted:
    return equally(np.random.default_rng(seed).permutation(len(table))[:size])


def stratified(table: pd.DataFrame, size: int, seed: int) -> Weighted:
    """By the last column's classes, or its deciles."""
    last = table.iloc[:, -1]
    strata = pd.qcut(last, 10, labels=False, duplicates="drop") if last.nunique() > 20 else last
    return equally(train_test_split(np.arange(len(table)), train_size=size, stratify=strata, random_state=seed)[0])


def k_means(table: pd.DataFrame, size: int, seed: int) -> Weighted:
    """The row nearest each centre, weighted by its cluster."""
    values = one_hot(table)
    clusters = KMeans(size, n_init=1, random_state=seed).fit(values)
    return pairwise_distances_argmin(clusters.cluster_centers_, values), np.bincount(clusters.labels_) / len(table)


def herding(table: pd.DataFrame, size: int, seed: int) -> Weighted:
    """Kernel herding for the energy distance, and then three sweeps of swaps."""
    values = one_hot(table)
    pool = np.random.default_rng(seed).permutation(len(values))[:4_000]
    to_table = np.concatenate(
        [euclidean_distances(values[part], values).mean(axis=1) for part in np.array_split(pool, 20)]
    )
    among = euclidean_distances(values[pool], values[pool])
    rows: list[int] = []
    to_kept = np.zeros(len(pool))
    for step in range(4 * size):
        if step >= size:
            to_kept -= among[rows.pop(0)]
        costs = to_table - to_kept / (len(rows) + 1)
        costs[rows] = np.inf
        rows.append(int(costs.argmin()))
        to_kept += among[rows[-1]]
    return equally(pool[rows])


def thinning(table: pd.DataFrame, size: int, seed: int) -> Weighted:
    """The goodpoints package's kernel thinning of size * 2**m rows, under a Gaussian kernel of the median distance."""
    from goodpoints import kt

    values = one_hot(table)
    halvings = int(np.log2(len(values) / size))
    pool = np.random.default_rng(seed).permutation(len(values))[: size * 2**halvings]
    squared = euclidean_distances(values[pool], squared=True)
    kernel = np.exp(-squared / np.median(squared[:1_000, :1_000]))
    return equally(pool[kt.thin_K(kernel, kernel, halvings, seed=seed)])


RIVALS = {"stratified": stratified, "k-means rows": k_means, "kernel herding": herding, "kernel thinning": thinning}


def unseen_statistics(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Shares of 2 to 98% under three conditions, and waves along random directions. None is from isopt's own check."""
    rng = np.random.default_rng(2024)
    shares: list[np.ndarray] = []
    while len(shares) < 200:
        holds = np.ones(len(table), bool)
        for name in rng.choice(table.columns, 3, replace=False):
            column = table[name]
            if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2:
                holds &= ((column <= column.quantile(rng.uniform(0.2, 0.8))) == (rng.random() < 0.5)).to_numpy()
            else:
                holds &= (column == column.iloc[rng.integers(len(table))]).to_numpy()
        if 0.02 < holds.mean() < 0.98:
            shares.append(holds)
    values = one_hot(table)
    scores = values @ rng.normal(size=(values.shape[1], 200)) / np.sqrt(table.shape[1])
    return {"shares": np.column_stack(shares) * 1.0, "smooth": np.cos(scores + rng.uniform(0, 2 * np.pi, 200))}


def errors(values: np.ndarray, weighted: Weighted) -> np.ndarray:
    """In standard deviations."""
    rows, shares = weighted
    return abs(shares @ values[rows] - values.mean(axis=0)) / values.std(axis=0)


def measure_table(name: str) -> list[dict]:
    X, y = load(name)
    table = X.assign(target=y if name in ("california", "abalone") else y.astype(str))
    table = table.sample(min(len(table), MOST_ROWS), random_state=0)
    values, unseen = one_hot(table), unseen_statistics(table)
    values = values[:, values.std(axis=0) > 0]
    means = values[:, : table.select_dtypes("number").shape[1]]
    samples = [at_random(table, 200, seed) for seed in range(50)]
    luck = {kind: np.mean([errors(found, sample) for sample in samples]) for kind, found in unseen.items()}
    lines = []
    for method, select in {"isopt": by_isopt, "random": at_random, **RIVALS}.items():
        for seed in SEEDS:
            weighted = select(table, 200, seed)
            line = {kind: errors(found, weighted).mean() / luck[kind] for kind, found in unseen.items()}
            line["worst"] = errors(values, weighted).max()
            if method != "k-means rows":
                plain = select(table, 100, seed, **({"weights": "equal"} if method == "isopt" else {}))
                line["equal"] = errors(means, plain).mean()
            lines.append({"table": name, "method": method, **line})
    return lines


def measure_life() -> list[dict]:
    table = pd.read_csv(STAND_IN / "life-policies.csv.gz").merge(pd.read_csv(STAND_IN / "life-base.csv.gz"))
    table = table.drop(columns=["policy_id", "policy_count"])
    base = table.filter(regex="^(cf|pv)_").to_numpy()
    flows = table.filter(regex="^cf_").to_numpy()
    stresses = {
        "mortality up 15%": pd.read_csv(STAND_IN / "life-mortality-stress.csv.gz").pv_net_cf,
        # These two are not sums of the columns, so exact totals alone cannot get them right.
        "claims up 0.5% a year over age 20": table.pv_net_cf
        - table.pv_claims * (1.005 ** (table.age_at_entry - 20) - 1),
        "a tenth of each profitable year's flow lost": table.pv_net_cf - 0.1 * flows.clip(0).sum(axis=1),
    }
    lines = []
    for method, select in {"isopt": by_isopt, "random": at_random, **RIVALS}.items():
        for seed in SEEDS:
            rows, shares = select(table, 200, seed)
            line = {"base run, worst present value": abs(shares @ base[rows] / base.mean(axis=0) - 1)[-5:].max()}
            line |= {name: abs(shares @ npv.iloc[rows] / npv.mean() - 1) for name, npv in stresses.items()}
            lines.append({"method": method} | {name: 100 * error for name, error in line.items()})
    return lines


def measure_days() -> list[dict]:
    import tsam

    hours = pd.read_csv(STAND_IN / "hourly-year.csv.gz", index_col=0, parse_dates=True)
    day = np.arange(len(hours)) // 24
    days = pd.DataFrame(one_hot(hours).reshape(365, -1))

    def line(method: str, kept: pd.DataFrame, weights: np.ndarray) -> dict:
        shares = (np.arange(len(hours)) + 0.5) / len(hours)
        curves = np.quantile(kept[hours.columns], shares, axis=0, weights=weights, method="inverted_cdf")
        rmse = np.sqrt(((curves - np.sort(hours, axis=0)) ** 2).mean(axis=0)) / np.ptp(hours.to_numpy(), axis=0)
        totals = np.average(kept[hours.columns], axis=0, weights=weights) / hours.mean() - 1
        return {"method": method, "duration curves": 100 * rmse.mean(), "worst total": 100 * abs(totals).max()}

    lines = []
    for seed in range(5):
        selector = RepresentativeSelector(12, random_state=seed).fit(hours, groups=day)
        lines.append(line("isopt", selector.kept_rows_, selector.sample_weight_))
        for method, select in {"random days": at_random, "k-means days": k_means}.items():
            chosen, shares = select(days, 12, seed)
            lines.append(
                line(method, hours.iloc[(24 * chosen[:, None] + np.arange(24)).ravel()], np.repeat(shares, 24))
            )
    for method, representation, rescale in [
        ("tsam, real medoid days", "medoid", False),
        ("tsam, rescaled days (not real)", "medoid", True),
        ("tsam, synthetic profiles (not real)", "distribution", True),
    ]:
        cluster = tsam.ClusterConfig(method="hierarchical", representation=representation)
        year = tsam.aggregate(hours, 12, cluster=cluster, preserve_column_means=rescale).reconstructed
        lines.append(line(method, year, np.ones(len(year))))
    return lines


def measure_tasks() -> list[dict]:
    tasks = pd.read_csv(STAND_IN / "benchmark-tasks.csv.gz")
    scores = tasks.filter(regex="_score$")
    price_out = runpy.run_path(str(Path(__file__).parents[1] / "models" / "fixed_charges.py"))["price_out"]
    published = json.loads((STAND_IN / "benchmark-tasks-published.json").read_text())
    chosen = [("the published 50", equally(np.flatnonzero(tasks.id.isin(published))))]
    chosen += [("random, with no budget", at_random(tasks, 50, seed)) for seed in range(50)]
    for weights in ("equal", "free"):
        selector = RepresentativeSelector(50, weights=weights, price_out=price_out, random_state=0)
        selector.fit(scores.iloc[:, ::2], row_data=tasks)
        chosen.append((f"isopt, {weights} weights", (selector.sample_indices_, selector.sample_weight_)))
    lines = []
    for method, (rows, weights) in chosen:
        kept = scores.iloc[rows]
        error = 100 * abs(weights @ kept.fillna(0) / (weights @ kept.notna()) - scores.mean())
        disk = tasks.iloc[rows].groupby("environment").size_in_gb.max().sum()
        lines.append({"method": method, "GB": disk, "seen": error[::2].mean(), "held out": error[1::2].mean()})
    return lines


def seconds(function: object, *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure_same_model(name: str, learner: str) -> list[dict]:
    X, y = load(name)
    X = X.sample(min(len(X), MOST_ROWS), random_state=0)
    y = y[X.index]
    selector = RepresentativeSelector(learner=learner, random_state=0).fit(X[:300], y[:300])  # It loads the kernels.
    forest = (RandomForestRegressor if learner == "linear" else RandomForestClassifier)(random_state=0)
    fits = seconds(selector.fit, X, y) / seconds(forest.fit, one_hot(X), y)
    rows = at_random(X, len(selector.sample_indices_), 0)[0]
    models = [
        type(selector.estimator_)(schema=selector.estimator_.schema).fit(*data)
        for data in ((X, y), (X.iloc[rows], y.iloc[rows]))
    ]
    whole, random, kept = (
        model.predict(X) / y.std() if learner == "linear" else model.predict_proba(X)
        for model in (*models, selector.estimator_)
    )
    changes = {"largest change": f"{abs(kept - whole).max():.0e}", "on random rows": abs(random - whole).max()}
    sizes = {"rows": len(selector.sample_indices_), "trials' rows": SAME_MODEL[name, learner]}
    return [{"table": name, "learner": learner, **sizes, **changes, "forest fits": fits}]


def large_table(n_rows: int, seed: int) -> pd.DataFrame:
    """Twenty correlated numbers, a quarter of them skewed."""
    values = np.random.default_rng(seed).normal(size=(n_rows, 20)) @ np.random.default_rng(99).normal(size=(20, 20))
    values[:, :5] = np.exp(values[:, :5] / 5)
    return pd.DataFrame(values).add_prefix("x")


def measure_million() -> list[dict]:
    table = large_table(1_000_000, 0)
    by_isopt(table[:500], 30, 0)  # It loads the kernel.
    values = one_hot(table)
    times = {
        "isopt": seconds(by_isopt, table, 200, 0),
        "k-means": seconds(KMeans(200, n_init=1, max_iter=20, tol=0, random_state=0).fit, values),
        "k-means from random centres": seconds(KMeans(200, init="random", n_init=1, max_iter=20, tol=0).fit, values),
    }
    return [
        {"method": name, "seconds": time, "isopt's share of it": times["isopt"] / time} for name, time in times.items()
    ]


def measure_parquet() -> list[dict]:
    """Each size is one run of the command in a new process, start-up included."""
    import pyarrow as pa
    from pyarrow import parquet

    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = [sys.executable, "-c", f"from isopt.cli import main; assert not main(); {peak}", "represent"]
    lines = []
    for millions in (1, 10):
        with TemporaryDirectory() as folder:
            with parquet.ParquetWriter(
                f"{folder}/table.parquet", pa.table(large_table(1, 0)).schema, use_dictionary=False
            ) as file:
                for seed in range(millions):
                    file.write_table(pa.table(large_table(1_000_000, seed)))
            start = time.perf_counter()
            arguments = [f"{folder}/table.parquet", "--max-size", "200", "--output", f"{folder}/kept.csv"]
            printed = subprocess.check_output([*command, *arguments], text=True)
            figures = {"seconds": time.perf_counter() - start, "GB": int(printed.split()[-1]) * 1024 / 1e9}
            lines.append({"million rows": millions, **figures, "exact": "Exact: the row count" in printed})
    return lines


def run(part: str) -> None:
    if part == "errors":
        records.run_missing("represent-tables", measure_table, [(name,) for name in (*TUNING, *UNTUNED)])
        for name, measure in {"life": measure_life, "days": measure_days, "tasks": measure_tasks}.items():
            records.run_missing(f"represent-{name}", measure, [()])
    elif part == "same-model":
        records.run_missing("represent-same-model", measure_same_model, SAME_MODEL)
    else:
        records.run_missing(f"represent-{part}", {"million": measure_million, "parquet": measure_parquet}[part], [()])


def publish() -> None:
    def by_method(name: str, digits: int = 2) -> str:
        return records.markdown(records.stored(f"represent-{name}").groupby("method", sort=False).mean(), digits)

    tables = records.stored("represent-tables")
    names = {"worst": "worst mean or share, SD", "equal": "100 equal rows: mean error of the means, SD"}
    means = tables.drop(columns="table").groupby("method", sort=False).mean()
    untuned = tables[tables.table.isin(UNTUNED)].groupby("method")[["shares", "smooth"]].mean().add_suffix(", untuned")
    own = tables[tables.method == "isopt"].drop(columns="method").groupby("table").mean()
    own["worst"] = own.worst.map("{:.0e}".format)
    records.publish(
        "represent",
        "# Weighted rows",
        "`python -m benchmarks.represent`, at the default settings, on one thread.",
        "## 200 rows of a real table",
        f"Means over {tables.table.nunique()} tables of up to {MOST_ROWS:,} rows and two seeds. `shares` (under three "
        "conditions) and `smooth` (functions of all columns) are errors on 200 statistics each that no method saw, "
        f"over the mean error of 50 random samples. No setting was tuned on {', '.join(UNTUNED)}.",
        records.markdown(means.join(untuned).rename(columns=names), 3),
        "isopt on each table:",
        records.markdown(own.rename(columns=names), 3),
        "## 200 of 10,000 life policies",
        "Errors in percent. The stresses are net present values that no method saw. The policies and the mortality "
        "stress are lifelib's, and the other two stresses are worked out from the base run.",
        by_method("life"),
        "## 12 of 365 days",
        "The duration curves' RMSE in percent of each series' range, as a mean of four series and, but for tsam, five "
        "seeds. Totals' errors are in percent. The data are tsam's.",
        by_method("days"),
        "## 50 of 500 benchmark tasks in 5.5 GB",
        "With `models/fixed_charges.py`. The mean error of a system's score, in points. isopt saw eight systems, and "
        "the other eight are held out. The tasks and the published 50 are M. Hobbhahn's, who saw all sixteen.",
        by_method("tasks"),
        "## The same model",
        "The largest change in a probability, or for ridge regression in the target's standard deviations. The time "
        "is in fits of a 100-tree forest on the same rows.",
        records.markdown(records.stored("represent-same-model").set_index(["table", "learner"]), 2),
        "## Large tables",
        "200 rows of a million generated ones with 20 columns, beside scikit-learn's k-means with 200 centres and 20 "
        "iterations.",
        by_method("million"),
        "`isopt represent` on a Parquet file of such rows, in row groups of a million, with its start-up and its "
        "peak memory.",
        records.markdown(records.stored("represent-parquet").set_index("million rows"), 2),
    )


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ("errors", "same-model", "million", "parquet"):
        run(chosen)
    if not sys.argv[1:]:
        publish()
