import json
import os
import stat

import msgspec
import numpy as np
import pandas as pd
import pytest

from isopt import IsoptError
from isopt.storage import Count, Format, Number, atomic_path, final_name, stored_frame, write_text

FIRST = Format("note")
THIRD = Format("note", migrations=(lambda old: old | {"size": len(old["rows"])}, lambda old: old | {"unit": "rows"}))
SEALED = Format("note", sealed=True)


def read(kind, source):
    with kind.reading(source) as stored:
        return stored


def test_an_old_document_passes_through_every_later_migration():
    assert read(THIRD, FIRST.write({"rows": [4, 7]})).items() >= {"size": 2, "unit": "rows"}.items()
    assert "unit" not in read(THIRD, THIRD.write({"rows": [4, 7]}))


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(IsoptError, match="format version 3: upgrade"):
        read(FIRST, THIRD.write({}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FIRST.write({"rows": [1, 2]})[:-5], "cut short"),
        (FIRST.write({"rows": 1}).replace(": 1}", ": NaN}"), "holds NaN"),
        ("[" * 100_000, "nested too deeply"),
        ("[" * 200 + "]" * 200, "nested too deeply"),
        (Format("other").write({}), "not an isopt note"),
        (FIRST.write({"format_version": "1"}), "got `str` at `format_version`"),
        (FIRST.write({"format_version": 0}), ">= 1 at `format_version`"),
        (FIRST.write({}), "lacks 'rows'"),
        (FIRST.write({"rows": 3}), "do not fit together"),
        ("absent.json", "No such file"),
        (None, "no path"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_malformed_document_is_refused_in_one_sentence(text, cause):
    with pytest.raises(IsoptError, match=cause) as caught:
        read(THIRD, text)
    assert "\n" not in str(caught.value)


def test_a_sealed_document_may_be_indented_and_not_edited():
    document = json.loads(SEALED.write({"weights": {"b": 0.1, "a": np.float32(2)}}))
    assert read(SEALED, json.dumps(document, indent=2))["weights"] == {"b": 0.1, "a": 2}
    for edit in ({"weights": {"b": 0.2, "a": 2.0}}, {"weights": {"a": 2.0, "b": 0.1}}, {"checksum": None}):
        with pytest.raises(IsoptError, match="changed after it was saved"):
            read(SEALED, json.dumps(document | edit))


class Note(msgspec.Struct):
    rows: list[Count]
    score: Number | None = None


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ('"rows": [1, true]', r"rows\[1\]"),
        ('"rows": [-1]', r"rows\[0\]"),
        ('"rows": [], "score": 1e999', "score"),
        ('"rows": [], "score": "1"', "score"),
        ('"score": 1', "rows"),
    ],
)
def test_a_field_of_the_wrong_type_or_range_is_named(fields, place):
    with pytest.raises(IsoptError, match=f"^This note is damaged, for .*`{place}`.*: write it again.$"):
        read(Format("note", Note), '{"format": "isopt-note", "format_version": 1, ' + fields + "}")


def test_a_frame_comes_back_whole_unless_its_columns_differ_in_length_or_kind():
    frame = pd.DataFrame({"class": ["a", "b"], "count": [1, 2], "score": [0.5, np.nan]})
    text = FIRST.write({"good": frame, "ragged": {"count": [1], "b": []}, "words": {"count": ["1"]}})
    pd.testing.assert_frame_equal(stored_frame(read(FIRST, text)["good"], ("count", "score")), frame)
    for name in ("ragged", "words"):
        with pytest.raises(IsoptError, match="damaged"), FIRST.reading(text) as stored:
            stored_frame(stored[name], ("count",))


def test_replacing_a_file_keeps_its_permissions_and_the_link_to_it(tmp_path):
    (tmp_path / "private").mkdir()
    real = tmp_path / "private" / "real.txt"
    real.write_text("old")
    real.chmod(0o600)
    os.utime(real, (0, 0))
    link = tmp_path / "latest.txt"
    link.symlink_to("private/real.txt")
    write_text(link, "new")
    assert link.is_symlink() and real.read_text() == "new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    assert real.stat().st_mtime > 0


def test_a_pipe_is_never_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(IsoptError, match="Cannot write a file at"):
        write_text(tmp_path / "pipe", "new")
    assert (tmp_path / "pipe").is_fifo()


def test_a_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "signed.txt"
    path.write_text("old")
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("this user may write to any file")
    with pytest.raises(IsoptError, match="read-only"):
        write_text(path, "new")
    assert path.read_text() == "old"


@pytest.mark.parametrize("name", ["kept.csv.gz", "é" * 120 + ".csv.gz"], ids=["short", "long"])
def test_the_scratch_file_lies_beside_its_target_is_as_private_and_never_stays(tmp_path, name):
    path = tmp_path / name
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as scratch:
        assert (scratch.parent, scratch.suffixes[-2:]) == (tmp_path, [".csv", ".gz"])
        assert name.endswith(final_name(scratch)) and stat.S_IMODE(scratch.stat().st_mode) == 0o600
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
