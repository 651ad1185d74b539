"""Finding what comes above a table's rows: a title, and a header of one line or several."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from isopt.core import IsoptError
from isopt.tables._numbers import is_date, is_number
from isopt.tables._records import Record, is_word, profiles, ragged
from isopt.tables._source import Options

_MOST_LINES = 4
_COPY = re.compile(r"\d+\.[1-9]\d?")  # R's name for a row that was drawn again
_IMPORT_ID = re.compile(r"""\{['"]ImportId['"]""")  # Qualtrics' last header line
_NO_NAME = re.compile(r"(open-ended )?response|[(\[].*[)\]]", re.IGNORECASE)  # SurveyMonkey's kind of answer; a unit


@dataclass
class Header:
    names: list[str]  # "" for a column without one
    records: list[Record]  # the header's own lines
    first_row: int  # the line before which there is no row
    is_unlike_rows: bool = False  # if so, a line that repeats it is no row
    notes: list[str] = field(default_factory=list)


@dataclass
class _Evidence:
    """How many of a line's cells are like or unlike the columns below them."""

    words: int = 0  # above numbers or dates
    numbers: int = 0  # above numbers
    repeated: int = 0  # of the words and numbers above numbers: the ones that come again
    seen: int = 0  # levels that come again
    unseen: int = 0  # above levels, and not one of them
    options: int = 0  # of the seen ones: a column's only value, as under a survey's tick box
    questions: int = 0  # of the unseen ones
    holes: int = 0  # empty cells above a full column

    @classmethod
    def of(cls, line: Record, below: list[Record]) -> "_Evidence":
        found = cls()
        body = [record for record in below if record.cells != line.cells and len(record.cells) >= len(line.cells) - 1]
        if len(body) > 5:  # the next line may be the header's too, and repeat a name that is merged down
            body = body[1:]
        for cell, column in zip(map(str.strip, line.cells), profiles(body, len(line.cells)), strict=True):
            found.holes += not cell and column.is_full
            if cell in ("", "?") or not column.values:
                continue
            if column.is_numeric:
                found.numbers += is_number(cell)
                found.repeated += cell in column.values
                found.words += is_word(cell)
            elif column.is_dated and is_word(cell) and not is_date(cell):
                found.words += 1
            elif cell in column.values:
                found.seen += 1
                found.options += len(column.values) == 1 and not column.is_full
            elif column.has_levels:
                found.unseen += 1
                found.questions += _is_question(cell, column.values)
        return found


def find_header(sample: list[Record], width: int, options: Options, unit: str, usually_named: bool) -> Header:
    """Find the header among a file's first lines. `options.header` is the user's word on whether there is one."""
    wanted = options.header
    if wanted is False:
        start = _first_possible_row(sample, width)
        found: bool | None = False
    else:
        sample = [_with_hash_joined(record, width) for record in sample]
        if (short := _header_without_row_names(sample, width)) is not None:
            sample[short] = sample[short]._replace(cells=["", *sample[short].cells])
        start = _title_length(sample, width)
        found = _is_comment(sample[start]) or _starts_with_header(sample[start:], usually_named or short == start)
    place = f"{unit.capitalize()} {sample[start].line}"
    if not sample[start].fits(width):
        raise ragged(sample[start], width)
    if wanted is None and found is None:
        raise IsoptError(f"{place} could be a header or a row: set `header` to True (--header) or False (--no-header).")

    if found if wanted is None else wanted:
        header = _named(sample, start, width, unit, may_have_units=options.has_units)
        header.is_unlike_rows = bool(found)
        if found is False:
            remedy = "if it is, set `header` to False (--no-header)"
            header.notes.append(f"{place} was read as the header but looks like data: {remedy}.")
    else:
        header = Header([""] * width, [], sample[start].line)
        if wanted is None:
            remedy = "if it names the columns, set `header` to True (--header)"
            header.notes.append(f"{place} looks like data and was read as a row: {remedy}.")
    top = header.records[0].line if header.records else header.first_row
    if sample[0].line < top:
        header.notes.insert(0, f"The text above {unit} {top} ({sample[0].excerpt!r}) was skipped as a title.")
    return header


def _named(sample: list[Record], start: int, width: int, unit: str, may_have_units: bool) -> Header:
    """The header that has the line at `start` in it. Without units, it ends once every column has its own name."""
    end = start + 1
    while end < min(start + _MOST_LINES, len(sample) - 1) and _continues_header(sample[end - 1], sample[end:], width):
        if not may_have_units and not _names_groups(_names(sample[start:end], width), sample[end].cells[:width]):
            break
        end += 1
    if end > start + 1 and _is_caption(sample[start]):
        start += 1
    elif start and _heads_groups(sample[start - 1], sample[start], width):
        start -= 1
    records = sample[start:end]
    header = Header(_names(records, width), records, records[-1].line + 1)
    for record in records[1:]:
        header.notes.append(f"{unit.capitalize()} {record.line} ({record.excerpt!r}) was read as part of the header.")
    if len(sample) > end + 10 and _is_unlike(_Evidence.of(sample[end], sample[end + 1 :])):
        header.notes.append(
            f"{unit.capitalize()} {sample[end].line} ({sample[end].excerpt!r}) is unlike the rows below it: "
            "if it is part of the header, remove it."
        )
    return header


def _header_without_row_names(sample: list[Record], width: int) -> int | None:
    """The position of a header from R's `write.table`, which has no cell above the rows' names, if there is one."""
    first_row = next((i for i, record in enumerate(sample) if record.fits(width)), 0)
    if not first_row or len(sample[first_row - 1].cells) != width - 1 or width < 3:
        return None
    below = _Evidence.of(sample[first_row], sample[first_row + 1 :])
    is_title = below.words or _is_unlike(below) or sample[first_row - 1].cells[0].startswith("#")
    return first_row - 1 if _start_with_names(sample[first_row:]) and not is_title else None


def _start_with_names(rows: list[Record]) -> bool:
    """Whether each row's first cell is its own: a running number, a whole number or a word."""
    names = [record.cells[0].strip() for record in rows]
    counted = names == [str(number) for number in range(1, len(names) + 1)]
    numbers = [name for name in names if name.isdecimal()]
    copies = [name for name in names if _COPY.fullmatch(name) and name.partition(".")[0] in numbers]
    whole = len(names) >= 5 and len(numbers) + len(copies) == len(names)
    return all(names) and len(set(names)) == len(names) and (counted or whole or not any(map(is_number, names)))


def _title_length(sample: list[Record], width: int) -> int:
    """How many lines come before the header, or before the first row if there is no header."""
    half = max(len(record.filled) for record in sample) / 2
    for start, record in enumerate(sample):
        if record.fits(width) and len(record.filled) > half and not _is_comment(record):
            if start == 0 or _starts_with_header(sample[start:], usually_named=True):
                return start
            break
    first_row = _first_possible_row(sample, width)
    names_in_comment = first_row and _is_comment(sample[first_row - 1]) and sample[first_row - 1].fits(width)
    return first_row - 1 if names_in_comment else first_row


def _first_possible_row(sample: list[Record], width: int) -> int:
    for position, record in enumerate(sample):
        is_remark = _is_comment(record) or (record.cells[0].startswith("#") and len(record.cells) != width)
        if len(record.cells) >= min(width, 2) and not is_remark:
            return position
    return 0


def _is_comment(record: Record) -> bool:
    return record.cells[0].startswith("# ")


def _with_hash_joined(record: Record, width: int) -> Record:
    """Where spaces split the cells, the hash before a comment is a cell too many."""
    if record.cells[0] != "#" or len(record.cells) != width + 1 or not record.cells[-1]:
        return record
    return record._replace(cells=[f"# {record.cells[1]}", *record.cells[2:]])


def _starts_with_header(records: list[Record], usually_named: bool) -> bool | None:
    """Whether the first line is unlike those below it. None if that cannot be told."""
    first = [cell.strip() for cell in records[0].cells]
    has_index = not first[0] and len(records) > 1 and all(record.cells[0].strip() for record in records[1:])
    numbers = list(takewhile(str.isdigit, first[has_index:]))  # pandas calls columns without names 0, 1, 2, ...
    n_counted = len(list(takewhile(lambda pair: pair[1] == str(pair[0]), enumerate(numbers))))
    is_counted = usually_named and n_counted + has_index > 2
    if is_counted and n_counted == len(numbers):
        return True
    found = _Evidence.of(records[0], records[1:])
    if found.words:
        return not (found.seen > found.unseen and found.numbers + found.seen > found.words + found.unseen)
    if found.numbers:
        is_odd = (is_counted and n_counted == len(numbers) - 1) or (has_index and all(first[1:]) and not found.repeated)
        return None if usually_named and (is_odd or found.unseen) and not found.seen else False
    has_rows = any(record.cells != records[0].cells for record in records[1:])
    return usually_named and found.seen <= found.unseen and (has_rows or not any(map(is_number, first)))


def _continues_header(above: Record, records: list[Record], width: int) -> bool:
    """Whether the first of these lines holds units, a survey's questions, or the names within groups of columns."""
    line = records[0]
    if not line.fits(width) or line.cells == above.cells:
        return False
    if set(line.filled.values()) == {"-"} and len(line.filled) < len(above.filled):
        return True  # the unit of a plain number
    if any(_IMPORT_ID.match(record.cells[0]) for record in records[:2]):
        return True
    found = _Evidence.of(line, records[1:])
    if found.seen > found.options or found.repeated:
        return False
    if found.numbers:  # years, say, under a name that spans them
        spanned = any(j not in above.filled and j - 1 in above.filled for j in line.filled)
        return spanned and bool(found.holes or found.unseen) and not above.filled.keys() <= line.filled.keys()
    return bool(found.words or found.questions)


def _is_unlike(found: _Evidence) -> bool:
    return found.unseen >= 2 and not (found.seen or found.numbers)


def _is_question(cell: str, levels: frozenset[str]) -> bool:
    is_sentence = len(cell.split()) >= max(3, *(len(level.split()) + 2 for level in levels))
    return is_sentence or cell.endswith(("?", ":")) or bool(_NO_NAME.fullmatch(cell))


def _is_caption(record: Record) -> bool:
    """A line such as "Exported:, 2024", as wide as the header below it."""
    return any(is_number(cell) or cell.endswith(":") for cell in list(record.filled.values())[:2])


def _heads_groups(above: Record, line: Record, width: int) -> bool:
    """Whether the line above a header has the names that the header lacks, or tells its repeated ones apart."""
    if line.after_gap or not above.fits(width) or len(above.filled) < 2 or _is_caption(above):
        return False
    names = list(line.filled.values())
    return len(set(names)) < len(names) or any(j and j not in line.filled for j in above.filled)


def _names(records: list[Record], width: int) -> list[str]:
    """The top line's names, unless it names groups of columns: then the names within them."""
    lines = [[" ".join(cell.split()) for cell in record.cells[:width]] for record in records]
    names = lines[0]
    for lower in lines[1:]:
        if _names_groups(names, lower):
            names = _within_groups(names, lower)
        else:
            names = [upper or cell for upper, cell in zip(names, lower, strict=True)]
    return names


def _names_groups(upper: list[str], lower: list[str]) -> bool:
    """Whether the upper line has gaps or repeats, so that it cannot name the columns by itself."""
    used = [name for name, cell in zip(upper, lower, strict=True) if name or cell]
    return len(set(used)) < len(used) or "" in used[1:]


def _within_groups(upper: list[str], lower: list[str]) -> list[str]:
    repeats = Counter(lower)
    names = []
    group = ""
    for above, name in zip(upper, lower, strict=True):
        group = above or group
        if not name or name == above or (above and _NO_NAME.fullmatch(name) and upper.count(above) == 1):
            names.append(above)
        else:
            names.append(f"{group} {name}".strip() if repeats[name] > 1 else name)
    return names
