"""An expert's edits from `select` through `update`, and the model as SQL."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import isopt

from .conftest import CHEAP, EVEN_ROWS


@pytest.mark.parametrize("has_ids", [True, False])
def test_edits_made_in_select_hold_in_a_later_update(shell, has_ids):
    frame = pd.concat([pd.read_csv("fruit.csv"), pd.read_csv("test.csv")], ignore_index=True).drop(columns="farm")
    names = [f"T-{row:03}" for row in range(120)] if has_ids else list(range(120))
    frame = pd.concat([pd.DataFrame({"tag": names} if has_ids else {}), frame], axis=1)
    frame[:90].to_csv("old.csv", index=False, sep=";", decimal=",", na_rep="-999")
    frame[::-1].to_csv("today.csv", index=False, sep=";", decimal=",", na_rep="-999")
    vetoed = ",".join(map(str, names[10:60]))
    edits = f"--drop-rows {vetoed} --keep-rows {names[5]}"
    shell(f"select old.csv {CHEAP} --classifier knn --missing -999 {edits} --model m.json")
    old = isopt.load_model("m.json")
    assert names[5] in old.kept_rows_.index and not old.kept_rows_.index.isin(names[10:60]).any()

    dropped = old.kept_rows_.index[-1]
    run = shell(f"update m.json today.csv --drop-rows {dropped} --folds 0 --model n.json -o kept.csv --changes new.csv")
    assert (run.status, run.err) == (0, "") and f"Left, vetoed: {dropped}\n" in run.out
    new = isopt.load_model("n.json")
    kept = {names.index(own) if has_ids else 119 - own for own in new.kept_rows_.index}
    assert 5 in kept and kept.isdisjoint([*range(10, 60), names.index(dropped)])
    assert len(pd.read_csv("kept.csv", sep=";")) == len(kept) and new.kept_rows_["length"].min() > -999
    assert len(pd.read_csv("new.csv", sep=";")) == (old.predict(frame) != new.predict(frame)).sum()


def test_edits_join_a_formulation_and_survive_the_guard(shell):
    Path("even.py").write_text(EVEN_ROWS)
    line = "select fruit.csv --ignore farm --max-rounds 1 --formulation even.py --drop-rows 0,2 --keep-rows 4 --json"
    document = json.loads(shell(line).out)
    assert document["sample_indices"][0] == 4 and not any(row % 2 for row in document["sample_indices"])
    assert document["guard"] is not None


def test_an_update_saves_nothing_unasked_and_names_its_mistakes(shell):
    shell(f"select fruit.csv {CHEAP} --classifier knn --ignore farm --model m.json")
    before = Path("m.json").read_text()
    document = json.loads(shell("update m.json fruit.csv --folds 2 --json").out)
    assert {"left", "came", "decisions"} <= set(document) and 0 < document["held_out"]["after"] < 1
    for options, words in {"--model m.json": "overwrite", "--drop-rows A7 --model n.json": "'A7'"}.items():
        run = shell(f"update m.json fruit.csv {options}")
        assert (run.status, run.err.count("\n")) == (2, 1) and words in run.err
    assert Path("m.json").read_text() == before and not Path("n.json").exists()


@pytest.mark.parametrize(("learner", "words"), [("tree", "none of the kept rows"), ("knn", "contains the")])
def test_the_exported_query_predicts_and_the_command_says_what_it_holds(shell, learner, words):
    shell(f"select fruit.csv {CHEAP} --classifier {learner} --ignore farm --model m.json")
    run = shell("export m.json --table fruit")
    rows = pd.read_csv("test.csv")
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("fruit", database, index=False)
        assert (
            pd.read_sql(run.out, database)["prediction"].tolist() == isopt.load_model("m.json").predict(rows).tolist()
        )
    assert words in run.err and "untested" in shell("export m.json --dialect postgres -o query.sql").out
