import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def test_the_output_has_the_rows_as_written_with_weights_that_give_the_totals(shell):
    run = shell("represent fruit.csv --max-size 20 --ignore farm --output kept.csv --report check.html")
    table, kept = pd.read_csv("fruit.csv"), pd.read_csv("kept.csv")
    assert run.status == 0 and "anonymise nothing" in run.out and "so the new one has a number" in run.out
    assert kept.weight_2 @ kept.weight == pytest.approx(table.weight.sum())
    assert kept.groupby("fruit").weight_2.sum().tolist() == pytest.approx(table.groupby("fruit").size().tolist())
    written = {line.rpartition(",")[0] for line in Path("kept.csv").read_text().splitlines()}
    assert written <= set(Path("fruit.csv").read_text().splitlines())
    assert Path("check.html").read_text(encoding="utf-8").count("<img") == 3


def test_named_totals_groups_and_json(shell):
    run = shell("represent fruit.csv --max-size 8 --groups farm --total-by weight=ripe --quantile length=0.5 --json")
    result, table = json.loads(run.out), pd.read_csv("fruit.csv")
    kept = table.iloc[result["sample_indices"]]
    assert kept.farm.nunique() <= 8
    assert result["sample_weight"] @ (kept.weight * kept.ripe) == pytest.approx(table.weight @ table.ripe)


def test_the_same_model_is_saved_and_applied(shell):
    assert "The model is the same" in shell("represent fruit.csv --learner logistic --ignore farm --model m.json").out
    assert shell("predict m.json test.csv --explain --output decisions.csv").status == 0
    assert len(pd.read_csv("decisions.csv")) == 30


def test_a_large_parquet_file_is_read_in_partitions_and_keeps_its_types(shell, monkeypatch):
    monkeypatch.setattr("isopt.cli._large_parquet._MOST_CELLS", 1)
    table = pd.read_csv("fruit.csv").drop(columns="weight").assign(id=pd.array(2**60 + np.arange(90), "Int64"))
    table.to_parquet("fruit.parquet", row_group_size=25)
    run = shell("represent fruit.parquet --max-size 30 --id id --whole --output kept.parquet")
    kept = pd.read_parquet("kept.parquet")
    assert "partitions" in run.out and kept.pop("weight").sum() == 90
    pd.testing.assert_frame_equal(kept, table[table.id.isin(kept.id)].reset_index(drop=True))


def test_a_users_text_stays_text_in_the_page(shell):
    pd.DataFrame({"<b>$x$": np.arange(40) % 7 / 3, "level": ["<script>", "$a"] * 20}).to_csv("odd.csv", index=False)
    assert shell("represent odd.csv --max-size 6 --report check.html").status == 0
    page = Path("check.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>" not in page
