"""Whole columns of a user's table as numbers or names. A bad cell is refused with its row and column."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from referral_envs.core.errors import InputError
from referral_envs.readers.files import reading
from referral_envs.readers.words import MISSING, NUMBER, SUMMARIES, clean, plain

MONEY = r"(?:us)?\$|[€£¥₹]|usd|eur|gbp"
THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # or a fraction
# Thousands that leave no doubt: before another mark and a fraction, or after no-break spaces.
GROUPED = r"^[+-]?[1-9][0-9]{0,2}((,[0-9]{3})+\.[0-9]+|(\.[0-9]{3})+,[0-9]+|([^\PZ ][0-9]{3})+([.,][0-9]+)?)$"
Floats = NDArray[np.float64]


class Names(NamedTuple):
    distinct: pa.Array  # in ascending order
    codes: NDArray[np.int32]  # each row's place among them


@dataclass(eq=False)
class Column:
    source: str
    name: str | int
    cells: pa.ChunkedArray | pd.Series  # trimmed text from a file, or a DataFrame's values
    place: Callable[[int], str]  # where a cell is, as in "runs.csv, row 7"
    decimal_comma: bool = False  # as in a file with semicolons, where 1,250 is a fraction

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """The cells as trimmed text, empty where missing. Durations become seconds."""
        if isinstance(self.cells, pa.ChunkedArray):
            return self.cells
        with reading(f"{self.source}, column {self.name!r}"):
            try:
                cells = pa.array(self.cells, from_pandas=True)
                if pa.types.is_duration(cells.type):
                    cells = pa.array(pd.to_timedelta(self.cells).dt.total_seconds())
                text = pc.cast(cells, pa.large_string())
            except (pa.ArrowException, OverflowError, TypeError):  # cells of several types
                text = pa.array([None if pd.isna(x) is True else str(x) for x in self.cells], pa.large_string())
        text = pc.utf8_trim_whitespace(text.fill_null(""))
        return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])

    def take(self, rows: NDArray[np.intp]) -> "Column":
        return replace(self, cells=self.cells.take(rows), place=lambda i: self.place(rows[i]))

    def refuse(self, bad: Any, why: str) -> None:
        """Raise for the first cell where `bad` is true, if there is one."""
        if (bad := np.asarray(bad)).any():
            i = int(bad.argmax())
            shown = repr(cell[:80]) if (cell := self.text[i].as_py()) else "an empty cell"
            raise InputError(f"{self.place(i)}, column {self.name!r}: {shown} {why}")

    def refuse_summary(self) -> None:
        """Raise if the last row, and no other, is labelled as a total or a mean."""
        last = self.text[-1].as_py()
        if plain(last) in SUMMARIES and self.text.index(last).as_py() == len(self.cells) - 1:
            self.refuse(pc.equal(self.text, last), "looks like a summary of the rows above; remove it")

    @cached_property
    def coded(self) -> Names:
        return encode(self.text)

    def names(self) -> Names:
        if self.coded.distinct[:1].to_pylist() == [""]:
            self.refuse(self.coded.codes == 0, "is not a name")
        return self.coded


def encode(text: pa.Array | pa.ChunkedArray) -> Names:
    """Text as names, each as `clean` writes it."""
    coded = pc.dictionary_encode(text)
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    names, codes = coded.dictionary, coded.indices.to_numpy()
    if not pc.all(pc.ascii_is_printable(names)).as_py() or pc.any(pc.match_substring(names, "  ")).as_py():
        coded = pa.array(map(clean, names.to_pylist()), names.type).dictionary_encode()
        names, codes = coded.dictionary, coded.indices.to_numpy()[codes]
    pa.default_memory_pool().release_unused()
    order = pc.sort_indices(names).to_numpy()
    place = np.empty(len(order), np.int32)
    place[order] = np.arange(len(order))
    return Names(names.take(order), place[codes])


def count_distinct(*columns: Column) -> int:
    """How many different rows these columns have."""
    key = np.zeros(len(columns[0].cells), np.int64)
    for distinct, codes in (column.coded for column in columns):
        if int(key.max()) * len(distinct) > 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key *= len(distinct)
        key += codes
    key.sort()
    return 1 + int(np.count_nonzero(key[1:] != key[:-1]))


def to_numbers(
    columns: Sequence[Column], words: Mapping[str, float] | None = None, unit: str = "", per: float = 1
) -> list[Floats]:
    """Each column as floats, NaN where a cell is missing. Together the columns decide what 1,234 means.

    `words` may stand for numbers. A number may have a `unit`, a regular expression, and is then divided by `per`.
    """
    values = {column: value for column in columns if (value := _plain_numbers(column)) is not None}
    if len(values) < len(columns) or columns[0].decimal_comma:
        texts = {column: column.text for column in columns}
        for column in (column for column in columns if column not in values):
            if (value := _cast(pc.replace_substring(column.text, ",", "."))) is None:
                texts[column], marked = _without_unit(column, unit)
                value = _written_numbers(column, texts[column], words or {}) / np.where(marked, per, 1)
            values[column] = value
        _check_marks(texts)
    return [values[column] for column in columns]


def _plain_numbers(column: Column) -> Floats | None:
    if isinstance(column.cells, pd.Series) and column.cells.dtype.kind in "biuf":
        return column.cells.to_numpy(np.float64, na_value=np.nan)
    return _cast(column.text)


def _cast(text: pa.ChunkedArray) -> Floats | None:
    try:
        return pc.cast(text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _matches(text: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern))


def _without_unit(column: Column, unit: str) -> tuple[pa.ChunkedArray, Any]:
    """The cells in lower case, without the unit or the marks between thousands, and which of them had the unit."""
    text = pc.ascii_lower(column.text)
    marked = _matches(text, unit) if unit else np.False_
    if marked.any():
        first = re.escape(re.findall(unit, text[int(marked.argmax())].as_py())[0])
        column.refuse(marked & ~_matches(text, first), "is in another unit than the cells above; use one")
        text = pc.replace_substring_regex(text, rf"^{first}\pZ*([0-9.,].*)$|^(.*[0-9])\pZ*{first}$", r"\1\2")
    if (grouped := _matches(text, GROUPED)).any():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, r"([.,][0-9]+)$|[.,]|\pZ", r"\1"), text)
    return text, marked


def _check_marks(texts: Mapping[Column, pa.ChunkedArray]) -> None:
    """Refuse a number such as 1,250 or 1.250, unless the file and the other numbers show that it is a fraction."""

    def has(mark: str) -> bool:
        return any(pc.any(pc.match_substring(text, mark)).as_py() for text in texts.values())

    def is_decimal(mark: str) -> bool:
        parts = (part for text in texts.values() for part in (text[:100], text))  # the first rows mostly settle it
        return any(not _matches(part.filter(pc.match_substring(part, mark)), THOUSANDS).all() for part in parts)

    semicolons = any(column.decimal_comma for column in texts)
    euros = any(_matches(column.text[:100], "(?i)€|eur").any() for column in texts)
    if not has(","):
        doubted = "[.]" if (semicolons or euros) and not is_decimal(".") else None
    elif semicolons or is_decimal(","):
        doubted = "[.,]" if has(".") else None
    else:
        doubted = ","
    for column, text in texts.items() if doubted else ():
        column.refuse(
            _matches(text, THOUSANDS.replace("[.,]", str(doubted))),
            "may be thousands or a fraction; write it without a mark, or with more or fewer than three decimals",
        )


def _written_numbers(column: Column, text: pa.ChunkedArray, words: Mapping[str, float]) -> Floats:
    words = dict.fromkeys(MISSING, np.nan) | dict(words)
    number = pc.match_substring_regex(text, f"^({NUMBER}|[+-]?inf(inity)?)$")
    word = pc.index_in(text, pa.array(list(words)))
    column.refuse(pc.and_not(word.is_null(), number), "is not a number")
    parsed = pc.cast(pc.if_else(number, pc.replace_substring(text, ",", "."), "0"), pa.float64())
    return pc.if_else(number, parsed, pa.array(list(words.values()), pa.float64()).take(word)).to_numpy()
