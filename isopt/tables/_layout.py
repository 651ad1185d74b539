"""Finding the table among the lines of a text file or a sheet."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

import numpy as np

from isopt.core import Array, Bools, Ints, IsoptError
from isopt.tables._footer import of_one_table, unmarked_totals, without_footer
from isopt.tables._header import find_header
from isopt.tables._records import SAMPLE, Record, ragged
from isopt.tables._source import TEXT, Declared, Grid, Options, batches, check_size

_BLOCK_ROWS = 500


class Layout:
    """Finds the header and the columns from a file's first lines. `grids` then reads all the rows.

    After the first grid, `columns` holds the positions of the table's columns among a line's cells, and
    `is_rectangle` says whether every line so far has had those cells and no more.
    """

    def __init__(
        self, records: Iterable[Record], n_lines: int, options: Options, unit: str, usually_named: bool = True
    ) -> None:
        remaining = _marking_gaps(records, keep_empty_rows=options.predicting)
        opening = _opening(remaining)
        sample = [record for record in opening if not record.is_empty]
        if not sample:
            raise IsoptError("The file is empty: give a table with data in it.")
        self._options = options
        self._unit = unit
        self._width = _width([record.cells for record in sample])
        check_size(n_lines, self._width)

        self._edge = _right_edge(sample, self._width)
        within = sample if self._edge == self._width else [_cleared(record, self._edge) for record in sample]
        within = [record for record in within if not record.is_empty]
        self._header = find_header(within, self._width, options, unit, usually_named)
        self._notes = self._header.notes
        self._names = self._header.names
        if self._edge < self._width and self._header.records:
            top = next(record for record in sample if record.line == self._header.records[0].line)
            self._names[self._edge :] = [top.filled.get(j, "") for j in range(self._edge, self._width)]

        first_row = self._header.first_row
        rows = (record for record in chain(opening, remaining) if record.line >= first_row and self._is_row(record))
        first_rows = [record for record in within if record.line >= first_row]
        above_footer = without_footer(rows, first_rows, unit, self._notes, keep=options.predicting)
        self._rows = of_one_table(above_footer, first_rows, self._header.records, unit)
        self.columns: Ints = np.empty(0, int)
        self.is_rectangle = all(len(record.cells) == self._width for record in self._header.records)

    def grids(self) -> Iterator[Grid]:
        """All rows at once or a batch at a time, as the options say."""
        for batch in batches(self._rows, self._options.batch_rows(self._width)):
            cells, lines = self._stack(batch)
            if not self.columns.size:
                self._choose_columns(cells)
                self.is_rectangle &= len(self.columns) == self._edge == self._width
            is_row = self._true_rows(cells, lines)
            if is_row.any() or not self._options.predicting or not len(cells):
                yield self._grid(cells, lines, is_row)

    def _stack(self, records: Iterator[Record]) -> tuple[Array, Ints]:
        """These records' cells as one array, and their lines."""
        blocks: list[Array] = [np.empty((0, self._width), TEXT)]
        lines = []
        while block := list(islice(records, _BLOCK_ROWS)):
            for record in block:
                if len(record.cells) != self._width:
                    self.is_rectangle = False
                    if not record.fits(self._width):
                        raise ragged(record, self._width)
                lines.append(record.line)
            blocks.append(np.array([record.cells[: self._width] for record in block], TEXT))
        return np.concatenate(blocks), np.array(lines, int)

    def _is_row(self, record: Record) -> bool:
        if self._options.predicting:
            return not record.is_empty or record.fits(self._width)
        return self._edge == self._width or not self._header.records or not _cleared(record, self._edge).is_empty

    def _choose_columns(self, cells: Array) -> None:
        """Keep the columns with a name or a value. Nameless, mostly empty ones at the right lie beside the table."""
        filled = (cells != "").sum(axis=0)
        if not self._header.records:  # positions are these columns' only names
            self._edge = self._width
            last = self._width - 1 if self._options.predicting else np.flatnonzero(filled).max(initial=0)
            self.columns = np.arange(last + 1)
            return
        is_named = np.array([bool(name) for name in self._names])
        belongs = np.flatnonzero(is_named[: self._edge] | (filled[: self._edge] > len(cells) / 2))
        self._edge = int(belongs.max(initial=0)) + 1
        more_may_come = len(cells) == self._options.batch_rows(self._width)
        self.columns = np.flatnonzero(is_named | (filled > 0) | more_may_come)
        nameless = np.flatnonzero(~is_named[self.columns] & (self.columns < self._edge))
        if nameless.size and is_named[: self.columns[nameless[-1]]].any():
            self._notes.append(f"A column without a name is called by its position, as 'x{nameless[-1]}' is.")

    def _true_rows(self, cells: Array, lines: Ints) -> Bools:
        """Mark the lines that are rows: not totals, not the header again, and not only a remark beside the table."""
        if not len(cells):
            return np.zeros(0, bool)
        inside = cells[:, self.columns[0] : self._edge]
        repeats = np.zeros(len(cells), bool)
        for record in self._header.records:
            if record.fits(self._width):
                repeats |= (cells[:, : self._edge] == np.array(record.cells[: self._edge], TEXT)).all(axis=1)
        if repeats.any() and self._header.is_unlike_rows:
            self._notes.append(f"The header comes again on {self._unit} {lines[repeats][0]}: its repeats were skipped.")
        totals = np.zeros(len(cells), bool) if self._options.predicting else unmarked_totals(inside)
        if totals.any():
            others = f", and so were {totals.sum() - 1:,} more" if totals.sum() > 1 else ""
            self._notes.append(f"{self._unit.capitalize()} {lines[totals][0]} was skipped as a row of totals{others}.")
        is_row = ~totals & ~(repeats & self._header.is_unlike_rows)
        if self._edge < self._width and not self._options.predicting:
            is_row &= (inside != "").any(axis=1)
        return is_row

    def _grid(self, cells: Array, lines: Ints, is_row: Bools) -> Grid:
        declared: dict[int, Declared] = {j: "beside" for j, column in enumerate(self.columns) if column >= self._edge}
        target = len(self.columns) - len(declared) - 1
        notes = self._notes.copy()
        self._notes.clear()
        return Grid(
            [self._names[j] for j in self.columns],
            cells[np.ix_(is_row, self.columns)],
            lines[is_row],
            self._unit,
            header_lines=[record.line for record in self._header.records],
            blanks=("", "?"),
            declared=declared,
            target=target,
            notes=notes,
        )


def _marking_gaps(records: Iterable[Record], keep_empty_rows: bool) -> Iterator[Record]:
    after_gap = False
    for record in records:
        is_empty = record.is_empty
        if not is_empty or (keep_empty_rows and record.cells and not record.filled):
            yield record._replace(after_gap=True) if after_gap else record
        after_gap = is_empty


def _opening(records: Iterator[Record]) -> list[Record]:
    """The first lines that decide the layout. Any long run of empty lines before them is passed over."""
    opening = list(islice(records, SAMPLE))
    while opening and all(record.is_empty for record in opening):
        opening = list(islice(records, SAMPLE))
    return opening


def _width(rows: list[list[str]]) -> int:
    """The usual number of cells in a line, less a separator that ends the rows and not the header."""
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    width = max(lengths, key=lambda length: (lengths[length], length), default=1)
    dangling = width - 1 in lengths and not any(row[-1].strip() for row in rows if len(row) == width)
    return width - dangling


def _right_edge(sample: list[Record], width: int) -> int:
    """Where the table ends, if an empty column parts it from a few cells further right, such as remarks or sums."""
    filled = Counter(j for record in sample for j in record.filled)
    blocks = [list(block) for is_used, block in groupby(range(width), lambda j: j in filled) if is_used]
    heights = [max(filled[j] for j in block) for block in blocks]
    tall = [block for block, height in zip(blocks, heights, strict=True) if height > max(heights) / 2]
    return tall[-1][-1] + 1 if tall and tall[-1] is not blocks[-1] else width


def _cleared(record: Record, edge: int) -> Record:
    """The record with nothing beside the table."""
    return record._replace(cells=record.cells[:edge] + [""] * len(record.cells[edge:]))
