"""Read CSV as people save it: any common separator, notes above the header, empty rows."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from streamal.replay.cells import CellError, Column, Parser, decimal_mark
from streamal.replay.files import MAX_LINE_CHARACTERS, LineError, Record, TextFile
from streamal.replay.layout import Wanted, assemble, lay_out

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 60
_SURVEY_CHARACTERS = 2**19


class _Header(NamedTuple):
    separator: str
    last_line: int
    names: list[str]


class Table:
    """A CSV file. Opening it takes one pass, which learns what each column holds."""

    def __init__(self, file: TextFile, wanted: Wanted) -> None:
        csv.field_size_limit(MAX_LINE_CHARACTERS)
        self._file = file
        self._header = _find_header(file, wanted)
        try:
            self._places, self.notes = lay_out(self._header.names, wanted)
        except ValueError as error:
            raise LineError(file.name, self._header.last_line, str(error)) from None
        columns = self._survey()
        mark = decimal_mark(columns)
        self._parsers: list[Parser] = [
            place.parser or column.parser(mark)
            for place, column in zip(self._places, columns, strict=True)
        ]
        self.notes += [
            f"the column {column.name!r} is read as text, because its numbers carry a unit or sign"
            for column in columns
            if column.has_units
        ]

    @property
    def names(self) -> list[str]:
        """The header's names."""
        return list(filter(None, self._header.names))

    def records(self) -> Iterator[Record]:
        """Each row as the JSON object that it stands for."""
        for row in self._rows():
            if isinstance(row, LineError):
                yield row
                continue
            line, cells = row
            try:
                values = [parse(cell) for parse, cell in zip(self._parsers, cells, strict=True)]
            except CellError as error:
                yield LineError(self._file.name, line, str(error))
            else:
                yield line, assemble(self._places, values)

    def _survey(self) -> list[Column]:
        columns = [Column(place.name, place.declared) for place in self._places]
        for batch in _in_batches(row[1] for row in self._rows() if isinstance(row, tuple)):
            for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
                column.survey(cells)
        return columns

    def _rows(self) -> Iterator[tuple[int, list[str]] | LineError]:
        """The wanted cells of each row that is not empty."""
        name, (separator, line, names) = self._file.name, self._header
        lines = islice(self._file.lines(), line, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        width = max(index for index, title in enumerate(names) if title) + 1
        try:
            for raw in reader:
                first, line = line + 1, self._header.last_line + reader.line_num
                cells = [cell.strip() for cell in raw]
                if not any(cells) or cells == names:  # joined files repeat their header
                    continue
                if len(cells) < width or any(cells[len(names) :]):
                    yield LineError(name, first, _ragged(len(cells), width, separator))
                else:
                    yield first, [cells[place.column] for place in self._places]
        except csv.Error as error:
            cause = f"a quote is not closed, or not doubled inside a quoted cell ({error})"
            raise LineError(name, line + 1, cause) from None


def _ragged(cells: int, width: int, separator: str) -> str:
    cause = f"{cells} cell{'s' * (cells != 1)}, where the header has {width}"
    return cause + (f"; put quotes round a cell that holds {separator!r}" if cells > width else "")


def _in_batches(rows: Iterator[list[str]]) -> Iterator[list[list[str]]]:
    batch: list[list[str]] = []
    size = 0
    for cells in rows:
        batch.append(cells)
        size += len(cells) + sum(map(len, cells))
        if size > _SURVEY_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _find_header(file: TextFile, wanted: Wanted) -> _Header:
    """The row that names the most of what we look for, and is as wide as the rows round it."""
    lines = list(islice(file.lines(), _HEADER_SEARCH_LINES))
    ranked: list[tuple[tuple[Any, ...], _Header]] = []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [([cell.strip() for cell in cells], reader.line_num) for cells in reader]
        widths = Counter(len(cells) for cells, _ in rows if len(cells) > 1)
        ranked += [
            (_rank(cells, widths, wanted), _Header(separator, line, cells))
            for cells, line in rows
            if any(cells)
        ]
    return max(ranked, key=lambda pair: pair[0])[1]


def _rank(cells: Sequence[str], widths: Counter[int], wanted: Wanted) -> tuple[int, int, bool]:
    filled = sum(map(bool, cells))
    return wanted.count_in(cells), widths[len(cells)], 2 * filled > len(cells)
