"""Weka's ARFF files, which hold ASlib's runs, features and folds."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from referral_envs.core.errors import InputError
from referral_envs.readers.columns import Column
from referral_envs.readers.files import open_text, reading
from referral_envs.readers.sheets import Sheet

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
BARE = r"(?:[^\s,%{}]+|%(?=\S*,))+"
TOKEN = re.compile(rf"{QUOTED}|%.*|[{{}}]|{BARE}")
BY_COMMAS = re.compile(rf"{QUOTED}|%.*|{BARE}(?: +{BARE})*|(?<=,)(?= *,)")  # a value may hold spaces, or be empty
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_arff(path: Path) -> list[Column]:
    """A column of text for each attribute. A missing value stays `?`."""
    omitted: list[str] = []  # for each attribute, what a sparse row means by leaving it out
    names = []
    with reading(path), open_text(path) as file:
        for number, line in enumerate(file, 1):
            keyword, *rest = _tokens(line) or [""]
            if keyword.lower() == "@attribute" and rest:
                names.append(_unquote(rest[0]))
                omitted.append(rest[2] if rest[1:2] == ["{"] and rest[2:] else "0")
            elif keyword.lower() == "@data" and names:
                return Sheet(str(path), _rows(file, number, omitted, path)).columns(names)
    raise InputError(f"{path} is not an ARFF file: it has no @ATTRIBUTE lines followed by @DATA")


def _rows(lines: Iterable[str], above: int, omitted: list[str], path: Path) -> Iterator[list[str]]:
    """A row for each line of the file, so that messages give the line's number."""
    yield from [[]] * above
    for number, line in enumerate(lines, above + 1):
        values = _tokens(line, BY_COMMAS)
        if len(values) != len(omitted) or line.lstrip().startswith("{"):
            values = _tokens(line)
        if values[-3::2] == ["{", "}"]:  # the row's weight
            del values[-3:]
        if values[:1] == ["{"] and all(at.isdecimal() and int(at) < len(omitted) for at in values[1:-1:2]):
            given = dict(zip(map(int, values[1:-1:2]), values[2:-1:2], strict=False))
            values = [given.get(j, value) for j, value in enumerate(omitted)]
        if values and len(values) != len(omitted):
            raise InputError(f"{path}, row {number}: {len(values)} values, but there are {len(omitted)} attributes")
        yield [_unquote(value) for value in values]


def _tokens(line: str, pattern: re.Pattern[str] = TOKEN) -> list[str]:
    return [token for token in pattern.findall(line) if not token.startswith("%")]


def _unquote(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), token[1:].removesuffix(token[0]))
