"""Files as rows of text: delimited text, the sheets of a workbook, and JSON Lines."""

import csv
import datetime
import json
import re
import statistics
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import reduce
from itertools import chain, compress, count, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from referral_envs.core.errors import InputError
from referral_envs.readers.columns import Column
from referral_envs.readers.files import check_size, kind, open_text, reading

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")  # the last two only to be refused by name
HEAD = 200  # the separator and the header are looked for in this many rows
Row = tuple[int, list[str]]  # its number in the file, from 1, and its cells


class Sheet:
    """A grid of trimmed text. Its rows are numbered as a spreadsheet would, empty ones included."""

    def __init__(self, source: str, records: Iterable[Sequence[str]], decimal_comma: bool = False) -> None:
        self.source, self.decimal_comma = source, decimal_comma
        empty = pa.table({"0": pa.array([], pa.large_string())})
        grid = pa.concat_tables([empty, *_blocks(iter(records), source)], promote_options="default")
        filled = np.asarray(reduce(pc.or_, (pc.not_equal(cells, "").fill_null(False) for cells in grid.columns)))
        self.numbers = 1 + np.flatnonzero(filled)
        self.cells = [c.fill_null("") for c in (grid if filled.all() else grid.filter(filled)).columns]

    def rows(self, limit: int | None = None) -> list[Row]:
        """The first rows that hold something, without the empty cells at their end."""
        rows = [list(row) for row in zip(*(cells[:limit].to_pylist() for cells in self.cells), strict=True)]
        for row in rows:
            while not row[-1]:
                row.pop()
        return list(zip(self.numbers[:limit].tolist(), rows, strict=True))

    def columns(self, names: Sequence[str | int], below: int = 0) -> list[Column]:
        """The columns under the row with this number. No cell may lie beyond the last of their names."""
        start = int(np.searchsorted(self.numbers, below, "right"))
        source, numbers = self.source, self.numbers[start:]
        for cells in self.cells[len(names) :]:
            for number in numbers[np.asarray(pc.not_equal(cells[start:], ""))][:1]:
                raise InputError(f"{source}, row {number}: more cells than the header's {len(names)}")
        return [
            Column(source, name, cells[start:], lambda i: f"{source}, row {numbers[i]}", self.decimal_comma)
            for name, cells in zip(names, self.cells, strict=False)
        ]


def _blocks(records: Iterator[Sequence[str]], source: str) -> Iterator[pa.Table]:
    """Rows go to Arrow a few at a time, so that they are gone before the garbage collector spends time on them."""
    batches = iter(lambda: list(islice(records, 300)), [])
    pieces = ((pa.array([*chain.from_iterable(rows)], pa.large_string()), [*map(len, rows)]) for rows in batches)
    height, width = 0, 1  # a block has some 60,000 cells
    while block := list(islice(pieces, 1 + 200 // width if height else 1)):
        cells = pc.utf8_trim_whitespace(pa.concat_arrays([cells for cells, _ in block]))
        lengths = np.concatenate([lengths for _, lengths in block])
        check_size((height := height + len(lengths)) * (width := max(width, int(lengths.max()))), source)
        starts = lengths.cumsum() - lengths
        columns = (cells.take(pa.array(starts + j, mask=lengths <= j)).fill_null("") for j in range(width))
        yield pa.table({str(j): pa.concat_arrays([column]) for j, column in enumerate(columns)})  # a copy with no slack


def usual_width(rows: Sequence[Row]) -> int:
    return max(statistics.multimode(len(cells) for _, cells in rows), default=0)


def read_sheet(path: Path, comments: str) -> Sheet:
    """Delimited text, or a workbook with one sheet."""
    sheets = list(read_workbook(path).values()) if kind(path) in WORKBOOKS else [read_text(path, comments)]
    if len(sheets) != 1:
        raise InputError(f"{path} has {len(sheets)} sheets with cells; save the one that is meant as a file of its own")
    return sheets[0]


def read_text(path: Path, comments: str = "") -> Sheet:
    """Delimited text, without the parts of each line that match the regular expression `comments`."""
    with reading(path), open_text(path) as file:
        lines: Iterable[str] = (re.sub(comments, "", line) for line in file) if comments else file
        head = list(islice(lines, 50 * HEAD))
        separator, lines = _separator(list(filter(None, map(str.strip, head)))[:HEAD]), chain(head, lines)
        if separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        # Unlike pandas and Arrow, a strict reader does not let two stray quotes swallow the rows between them.
        reader, done = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), count(1)
        try:
            return Sheet(str(path), compress(reader, done), decimal_comma=separator == ";")
        except csv.Error as error:
            raise InputError(f"{path}, row {next(done)}: a stray quote or an overlong cell ({error})") from error


def _separator(lines: list[str]) -> str:
    """The one that splits the longest run of rows, and so the header too; spaces if there is none."""
    runs = {" ": 0}
    for separator in "\t;,|":
        try:
            splits = [len(cells) > 1 for cells in csv.reader(lines, delimiter=separator)]
        except csv.Error:  # a cell over the size limit, as a whole line is under the wrong separator
            splits = [separator in line for line in lines]
        run = max((len(list(group)) for split, group in groupby(splits) if split), default=0)
        runs[separator] = run if run > 1 or (run and splits[-1]) else 0
    return max(runs, key=runs.__getitem__)


def read_workbook(path: Path) -> dict[str, Sheet]:
    """The visible sheets that hold something, by name. A formula is the value that was saved with it."""
    import openpyxl

    if kind(path) in (".xls", ".ods"):
        raise InputError(f"{path} is a kind of workbook that is not read; save it as .xlsx or as 'CSV UTF-8'")
    sheets = {}
    with (
        reading(path, Exception),  # it raises all kinds for a damaged file, and its warnings concern styles
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        for page in (page for page in book.worksheets if page.sheet_state == "visible"):
            page.reset_dimensions()  # some programs state too few rows
            rows = ([_text(value) for value in row] for row in page.iter_rows(values_only=True))
            sheets[page.title] = Sheet(f"{path}, sheet {page.title!r}", rows)
    return {name: sheet for name, sheet in sheets.items() if len(sheet.numbers)}


def read_json_lines(path: Path) -> list[Column]:
    """A column for each key that any line has."""
    keys: dict[str, Any] = {}

    def rows(lines: Iterable[str]) -> Iterator[list[str]]:
        for number, line in enumerate(lines, 1):
            try:
                record = {**json.loads(line.strip() or "{}")}
            except (ValueError, TypeError) as error:
                raise InputError(f"{path}, row {number}: not one whole JSON object ({error})") from error
            keys.update(record)
            yield [_text(record.get(key)) for key in keys]

    with reading(path), open_text(path) as file:
        return Sheet(str(path), rows(file)).columns([key.strip() for key in keys])


def _text(value: Any) -> str:
    """A cell's value as text. Durations, which a workbook may hold as times of day, become seconds."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    return "" if value is None else str(value.total_seconds() if isinstance(value, datetime.timedelta) else value)
