"""One small table, for tests that lay it out in many ways."""

NAMES = ["depth", "glaze", "kiln"]
POTS = [[1 + i / 8, ["matt", "gloss"][i % 3 == 0], ["gas", "wood"][i % 2]] for i in range(40)]


def text_of(rows, separator=",", end=""):
    return "".join(separator.join("" if cell is None else str(cell) for cell in row) + end + "\n" for row in rows)


def assert_is_pots(table, note=""):
    assert [*table.X, table.y.name] == NAMES
    assert table.row_data[NAMES].to_numpy().tolist() == POTS
    assert note in " ".join(table.notes)
