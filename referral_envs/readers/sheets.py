"""Delimited text as people save it."""

import csv
import gzip
import json
import os
import re
import statistics
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any

from referral_envs.core.errors import InputError

MAX_CELLS = 100_000_000
HEAD = 200  # the separator and the header are looked for in this many rows
NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
SUMMARIES = ("total", "sum", "mean", "average")  # labels of a last row that is not data

Row = tuple[int, list[str]]  # its number in the file, from 1, and its cells


def is_number(cell: str) -> bool:
    return len(cell) < 400 and re.fullmatch(NUMBER, cell) is not None


def fold(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def kind(path: Path) -> str:
    """The file's extension, in lower case and without .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_size(cells: int, name: object) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{name} has more than the limit of {MAX_CELLS:,} cells")


@contextmanager
def reading(name: object, *faults: type[Exception]) -> Iterator[None]:
    """Turn a failure to read `name`, or one of a parser's `faults`, into an InputError."""
    caught: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, RecursionError, zlib.error, *faults)
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')") from error
    except caught as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(" ".join(f"cannot read {name}: {cause}".split())) from error


def as_path(source: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(source))


def open_text(path: Path) -> IO[str]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")


def read_json(path: Path) -> list[Any] | dict[str, Any]:
    with reading(path), open_text(path) as file:
        data = json.load(file)
    if not isinstance(data, list | dict):
        raise InputError(f"{path} holds a single value, not a list")
    return data


@dataclass
class Sheet:
    """A file of delimited text. Rows are numbered as a spreadsheet would, empty ones included."""

    path: Path
    separator: str = ""  # found from the first rows unless given
    comments: str = ""  # a regular expression for the parts of a line to leave out
    quote: str = '"'
    escape: str | None = None

    def __post_init__(self) -> None:
        self.separator = self.separator or self._find_separator()

    def _lines(self) -> Iterator[str]:
        with reading(self.path), open_text(self.path) as file:
            yield from (re.sub(self.comments, "", line) for line in file) if self.comments else file

    def _find_separator(self) -> str:
        """The one that splits the longest run of rows, and so the header too; spaces if there is none."""
        lines = list(islice(filter(None, map(str.strip, self._lines())), HEAD))
        runs = {" ": 0}
        for separator in "\t;,|":
            try:
                splits = [len(cells) > 1 for cells in csv.reader(lines, delimiter=separator)]
            except csv.Error:  # a cell over the size limit, as a whole line is under the wrong separator
                splits = [separator in line for line in lines]
            run = max((len(list(group)) for split, group in groupby(splits) if split), default=0)
            runs[separator] = run if run > 1 or (run and splits[-1]) else 0
        return max(runs, key=runs.__getitem__)

    def records(self) -> Iterator[list[str]]:
        """Every row's cells, untrimmed."""
        lines = self._lines()
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=True,  # or else a stray quote would swallow the rows below it
        )
        done = 0
        try:
            for cells in reader:
                yield cells
                done += 1
        except csv.Error as error:
            raise InputError(f"{self.path}, row {done + 1}: a stray quote or an overlong cell ({error})") from error

    def rows(self) -> Iterator[Row]:
        """The rows that hold something, with their cells trimmed and the empty cells at their end left out."""
        size = 0
        for number, record in enumerate(self.records(), 1):
            check_size(size := size + len(record), self.path)
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells


def usual_width(rows: Sequence[Row]) -> int:
    return max(statistics.multimode(len(cells) for _, cells in rows))
