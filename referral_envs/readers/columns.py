"""Whole columns of a user's table as numbers or names. A bad cell is refused with its row and column."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from referral_envs.core.errors import InputError
from referral_envs.readers.sheets import MISSING, NUMBER, Row, Sheet, check_size, reading

BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


@dataclass
class Column:
    source: str
    name: str | int
    cells: Any  # an Arrow array, a Series or a list
    rows: NDArray[np.int64]  # each cell's row number

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """The cells as trimmed text, empty where missing. Durations become seconds."""
        if isinstance(self.cells, pa.ChunkedArray):
            return self.cells
        with reading(f"{self.source}, column {self.name!r}"):
            try:
                cells = pa.array(self.cells, from_pandas=True)
                if pa.types.is_duration(cells.type):
                    cells = pa.array(pd.to_timedelta(pd.Series(self.cells)).dt.total_seconds())
                text = pc.cast(cells, pa.large_string())
            except (pa.ArrowException, OverflowError, TypeError):  # cells of several types
                text = pa.array([None if pd.isna(x) is True else str(x) for x in self.cells], pa.large_string())
        text = pc.utf8_trim_whitespace(text.fill_null(""))
        return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])

    def refuse(self, bad: Any, why: str) -> None:
        """Raise for the first cell where `bad` is true, if there is one."""
        if (bad := np.asarray(bad)).any():
            i = int(bad.argmax())
            cell = self.text[i].as_py()
            shown = repr(cell[:80]) if cell else "an empty cell"
            row = f"{self.rows[i]} (from 0)" if isinstance(self.cells, pd.Series) else self.rows[i]
            raise InputError(f"{self.source}, row {row}, column {self.name!r}: {shown} {why}")

    def names(self) -> tuple[pa.Array, NDArray[np.int32]]:
        """The distinct names in ascending order, and each cell's place among them."""
        self.refuse(pc.equal(self.text, ""), "is not a name")
        return encode(self.text)


def encode(text: Any) -> tuple[pa.Array, NDArray[np.int32]]:
    """Sorted distinct strings, and each one's place. An accent is the same whether it is one character or two."""
    coded = pc.dictionary_encode(text)
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    names, codes = coded.dictionary, coded.indices.to_numpy()
    if not pc.all(pc.string_is_ascii(names)).as_py():
        coded = pa.array([unicodedata.normalize("NFC", x) for x in names.to_pylist()], names.type).dictionary_encode()
        names, codes = coded.dictionary, coded.indices.to_numpy()[codes]
    order = pc.sort_indices(names).to_numpy()
    place = np.empty(len(order), np.int32)
    place[order] = np.arange(len(order))
    return names.take(order), place[codes]


def to_numbers(columns: Sequence[Column], separator: str = "", booleans: bool = False) -> list[NDArray[np.float64]]:
    """Each column as floats, NaN where a cell is missing. Together the columns decide what 1,234 means."""
    values = [_plain_numbers(column) for column in columns]
    if all(value is not None for value in values):
        return [value for value in values if value is not None]
    commas = [np.asarray(pc.match_substring(column.text, ",")) for column in columns]
    if any(comma.any() for comma in commas):
        points = any(pc.any(pc.match_substring(column.text, ".")).as_py() for column in columns)
        doubts = [np.asarray(pc.match_substring_regex(column.text, THOUSANDS)) for column in columns]
        decimal = separator == ";" or any((comma & ~doubt).any() for comma, doubt in zip(commas, doubts, strict=True))
        if points or not decimal:
            for column, comma, doubt in zip(columns, commas, doubts, strict=True):
                column.refuse(doubt & (comma | decimal), "may be thousands; use one decimal mark and no other")
    return [_typed_numbers(c, booleans) if v is None else v for c, v in zip(columns, values, strict=True)]


def _plain_numbers(column: Column) -> NDArray[np.float64] | None:
    if isinstance(column.cells, pd.Series) and column.cells.dtype.kind in "biuf":
        return column.cells.to_numpy(np.float64, na_value=np.nan)
    try:
        return pc.cast(column.text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _typed_numbers(column: Column, booleans: bool) -> NDArray[np.float64]:
    text = pc.ascii_lower(column.text)
    number = pc.match_substring_regex(text, f"^({NUMBER}|[+-]?inf(inity)?)$")
    words = dict.fromkeys(MISSING, np.nan) | (BOOLEANS if booleans else {})
    word = pc.index_in(text, pa.array(list(words)))
    column.refuse(pc.and_not(word.is_null(), number), "is not a number")
    parsed = pc.cast(pc.if_else(number, pc.replace_substring(text, ",", "."), "0"), pa.float64())
    return pc.if_else(number, parsed, pa.array(list(words.values())).take(word)).to_numpy()


def _batches(records: Iterator[list[str]], width: int) -> Iterator[pa.ListArray]:
    """Rows go to Arrow a few at a time, so that they are gone before the garbage collector spends time on them."""
    kind = pa.list_(pa.large_string())
    pieces = (pa.array(rows, kind) for rows in iter(lambda: list(islice(records, 400)), []))
    while batch := list(islice(pieces, 1 + 500 // width)):
        yield pa.concat_arrays(batch)


def sheet_columns(sheet: Sheet, header: Row) -> list[Column]:
    """The columns below a header, without the empty rows. A row that ends early has empty cells."""
    done, names = header
    chunks: list[list[pa.Array]] = [[] for _ in names]
    numbers = [np.empty(0, np.int64)]
    for batch in _batches(islice(sheet.records(), done, None), len(names)):
        check_size((done + len(batch)) * len(names), sheet.path)
        cells, offsets = pc.utf8_trim_whitespace(batch.values), batch.offsets.to_numpy()
        filled = np.flatnonzero(pc.binary_length(cells).to_numpy())
        row = batch.value_parent_indices().to_numpy()[filled]
        if (extra := row[filled - offsets[row] >= len(names)]).size:
            raise InputError(f"{sheet.path}, row {done + 1 + extra[0]}: more cells than the header's {len(names)}")
        kept = np.flatnonzero(np.bincount(row))
        starts, ends = offsets[kept], offsets[kept + 1]
        cells = pa.concat_arrays([cells, pa.array([""], cells.type)])
        for j, chunk in enumerate(chunks):
            chunk.append(cells.take(np.where(starts + j < ends, starts + j, len(cells) - 1)))
        numbers.append(done + 1 + kept)
        done += len(batch)
    rows = np.concatenate(numbers)
    arrays = (pa.chunked_array(chunk, pa.large_string()) for chunk in chunks)
    return [Column(str(sheet.path), name, array, rows) for name, array in zip(names, arrays, strict=True)]


def frame_columns(frame: pd.DataFrame, source: str) -> list[Column]:
    """The columns of a DataFrame, without the empty rows. Its index comes first, unless it only numbers the rows."""
    check_size(frame.size, source)
    if frame.columns.nlevels > 1:
        raise InputError(f"{source} has {frame.columns.nlevels} levels of column names; keep one")
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    named = [
        ("" if level.name is None else level.name, pd.Series(level))
        for level in levels
        if level.name not in list(frame.columns) and (level.name is not None or level.dtype.kind not in "iu")
    ]
    keep = frame.notna().any(axis=1).to_numpy()
    rows = np.flatnonzero(keep)
    return [
        Column(source, str(name).strip(), cells if keep.all() else cells[keep], rows)
        for name, cells in [*named, *frame.items()]
    ]
