"""Any source of a table as named columns."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from referral_envs.core.errors import InputError
from referral_envs.readers.arff import read_arff
from referral_envs.readers.columns import Column
from referral_envs.readers.files import as_path, check_size, kind, read_json, reading
from referral_envs.readers.sheets import HEAD, WORKBOOKS, Sheet, read_json_lines, read_text, read_workbook, usual_width
from referral_envs.readers.words import fold, is_number, plain

PARQUET, JSON_LINES = (".parquet", ".pq"), (".jsonl", ".ndjson")
KINDS = (".csv", ".tsv", ".json", *JSON_LINES, *PARQUET, *WORKBOOKS)  # what is read from a folder


@dataclass
class Table:
    columns: list[Column]
    part: Column | None = None  # the name of each row's file or sheet, if the table was joined from several
    skipped: list[str] = field(default_factory=list)  # files and sheets that hold no table


def read_columns(source: Any, known: Collection[str] = ()) -> Table:
    """Read a file, a folder or list of files, a DataFrame, a list of records or a dict of columns.

    `known` are folded names that columns may have. They tell a header from the titles above it.
    """
    if isinstance(source, str | os.PathLike):
        path = as_path(source)
        if os.path.isdir(path) and kind(path) not in PARQUET:
            with reading(path):
                files = sorted(file for file in path.iterdir() if not file.name.startswith((".", "~$")))
            table = _read_files([file for file in files if kind(file) in KINDS], str(path), known)
            table.skipped += [file.name for file in files if kind(file) not in KINDS]
            return table
        return _read_file(path, known)
    if isinstance(source, list | tuple) and source and all(isinstance(x, str | os.PathLike) for x in source):
        return _read_files([as_path(file) for file in source], "the list of files", known)
    return Table(_in_memory(source, "the table"))


def _read_file(path: Path, known: Collection[str]) -> Table:
    if kind(path) in WORKBOOKS:
        sheets = read_workbook(path)
        parts = {name: _headed(sheet, known) for name, sheet in sheets.items() if len(sheet.cells) > 1}
        table = Table(next(iter(parts.values()))) if len(parts) == 1 else _join(parts, str(path), "sheet name")
        table.skipped += [name for name in sheets if name not in parts]
        return table
    if kind(path) in PARQUET:
        with reading(path, Exception):  # pandas raises all kinds for damaged metadata
            path.stat()
            data = pq.ParquetDataset(path.absolute())
            check_size(sum(part.count_rows() for part in data.fragments) * len(data.schema), path)
            return Table(_in_memory(data.read().to_pandas(), str(path)))
    if kind(path) == ".json":
        return Table(_in_memory(read_json(path), str(path)))
    if kind(path) in JSON_LINES:
        return Table(read_json_lines(path))
    return Table(read_arff(path) if kind(path) == ".arff" else _headed(read_text(path), known))


def _read_files(paths: list[Path], source: str, known: Collection[str]) -> Table:
    """Each file is named by its path from the folder that they share, without its extension."""
    parts: dict[str, list[Column]] = {}
    skipped: list[str] = []
    root = os.path.commonpath([os.path.abspath(path.parent) for path in paths] or ["."])
    for path in paths:
        name = Path(os.path.relpath(path, root)).as_posix()
        name = name[: name.lower().rfind(kind(path))]
        if name in parts:
            raise InputError(f"{source} has two files named {name!r}; keep one, or give a list of the files to read")
        table = _read_file(path, known)
        if table.part:
            raise InputError(f"{path} has several sheets of results, so it cannot be joined with other files")
        parts[name], skipped = table.columns, skipped + table.skipped
    return _join(parts, source, "file name", skipped)


def _join(parts: dict[str, list[Column]], source: str, label: str, skipped: Collection[str] = ()) -> Table:
    """One table under another, with columns matched by name. Where a part lacks a column, its cells are empty."""
    if not parts or not all(parts.values()):
        raise InputError(f"{source} has no table, or an empty one; tables are read from {', '.join(KINDS[:-2])} files")
    named = [{plain(column.name): column for column in part} for part in parts.values()]
    for part, columns in zip(parts.values(), named, strict=True):
        if len(columns) < len(part):
            raise InputError(f"{part[0].source} has two columns with the same name")
        if len(columns.keys() & named[0].keys()) < min(2, len(columns) - 1) or not columns.keys() & named[0].keys():
            raise InputError(f"{part[0].source} has other columns than {next(iter(parts))!r}; read it on its own")
    firsts = [part[0] for part in parts.values()]
    starts = np.cumsum([0, *(len(first.cells) for first in firsts)])
    names = {key: column.name for columns in reversed(named) for key, column in columns.items()}
    check_size(int(starts[-1]) * len(names), source)

    def place(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return firsts[part].place(row - starts[part])

    def joined(name: str | int, pieces: list[Column | str]) -> Column:
        chunks: list[pa.Array] = []
        for piece, size in zip(pieces, np.diff(starts), strict=True):
            chunks += piece.text.chunks if isinstance(piece, Column) else [pa.repeat(piece, size).cast("large_string")]
        return Column(
            source, name, pa.chunked_array(chunks, "large_string"), place, all(c.decimal_comma for c in firsts)
        )

    keys = dict.fromkeys(key for columns in named for key in columns)
    table = [joined(names[key], [columns.get(key, "") for columns in named]) for key in keys]
    return Table(table, joined(label, list(parts)), list(skipped))


def _headed(sheet: Sheet, known: Collection[str]) -> list[Column]:
    """The columns under the header: the row near the top with most known names, or else the first of full width."""
    rows = sheet.rows(HEAD)
    if not rows:
        raise InputError(f"{sheet.source} is empty")
    width = usual_width(rows)
    full = next(i for i, (_, cells) in enumerate(rows) if len(cells) >= width)
    hits = [sum(name in known for name in set(map(fold, cells))) * (len(cells) > 1) for _, cells in rows]
    named = [i for i, n in enumerate(hits) if (n and i <= full + 1) or (n > 1 and not any(map(is_number, rows[i][1])))]
    rank = {i: (hits[i] > 1 and len(rows[i][1]) == width, len(rows[i][1]) >= width, hits[i]) for i in named}
    number, names = rows[max(rank, key=rank.__getitem__, default=full)]
    if not named and all(map(is_number, names)):
        raise InputError(f"{sheet.source}, row {number}: numbers, where a header should name the columns")
    return sheet.columns(names, below=number)


def _in_memory(data: Any, source: str) -> list[Column]:
    """The columns without the empty rows. A DataFrame's index comes first, unless it only numbers the rows."""
    if isinstance(data, Mapping) or (isinstance(data, list | tuple) and all(isinstance(x, dict) for x in data)):
        with reading(source, TypeError):
            data = pd.DataFrame(data, dtype=object)
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"{source} must be a file, a folder, a DataFrame, a list of files or records, or a dict of columns"
        )
    check_size(data.size, source)
    if data.columns.nlevels > 1:
        raise InputError(f"{source} has {data.columns.nlevels} levels of column names; keep one")
    index = [
        ("" if level.name is None else level.name, pd.Series(level))
        for level in map(data.index.get_level_values, range(data.index.nlevels))
        if level.name not in list(data.columns) and (level.name is not None or level.dtype.kind not in "iu")
    ]
    columns = [
        Column(source, str(name).strip(), cells, lambda i: f"{source}, row {i} (from 0)")
        for name, cells in [*index, *data.items()]
    ]
    filled = data.notna().any(axis=1).to_numpy()
    return columns if filled.all() else [column.take(np.flatnonzero(filled)) for column in columns]
