"""Resumable runs, and their results as Markdown."""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from isopt.storage._files import write_text

RUNS = Path(__file__).parent / "runs"
RESULTS = Path(__file__).parent / "results"


def run_missing(name: str, measure: Callable[..., list[dict]], cases: Iterable[tuple], jobs: int = 1) -> None:
    """Store `measure(*case)` under runs/NAME/ for each case that has no record there yet."""
    (RUNS / name).mkdir(parents=True, exist_ok=True)
    Parallel(jobs, batch_size=1)(delayed(_run)(RUNS / name, measure, case) for case in cases)


def _run(folder: Path, measure: Callable[..., list[dict]], case: tuple) -> None:
    path = folder / f"{'_'.join(map(str, case))}.json"
    if not path.exists():
        with threadpool_limits(1):
            write_text(path, json.dumps(measure(*case), default=lambda number: number.tolist()))
        print(folder.name, *case, file=sys.stderr)


def stored(name: str) -> pd.DataFrame:
    return pd.DataFrame(
        [line for path in sorted((RUNS / name).glob("*.json")) for line in json.loads(path.read_text())]
    )


def markdown(table: pd.DataFrame, digits: int = 1) -> str:
    """The table, with its index as the first columns."""

    def cell(value: object) -> str:
        return "" if pd.isna(value) else f"{value:,.{digits}f}" if isinstance(value, float) else str(value)

    flat = table.reset_index()
    rule = ["---"] * table.index.nlevels + ["---:"] * table.shape[1]
    lines = [map(str, flat.columns), rule, *(map(cell, line) for line in flat.astype(object).to_numpy())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(name: str, *paragraphs: str) -> None:
    """Print a benchmark's page and write it to results/NAME.md."""
    page = "\n\n".join(paragraphs) + "\n"
    write_text(RESULTS / f"{name}.md", page)
    print(page)
