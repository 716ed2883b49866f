"""Read DIMACS CNF files, plain or compressed."""

import bz2
import gzip
import lzma
import re
import zlib
from pathlib import Path
from typing import Any

from referral_envs.core.errors import InputError, require
from referral_envs.experts.sat.formula import Formula
from referral_envs.system.limits import check_memory

MAX_CHARACTERS = 200_000_000
BYTES_PER_CHARACTER = 40  # the peak while a file is parsed
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".lzma": lzma.open}
NAME = re.compile(rf"[^.].*\.(cnf|dimacs)({'|'.join(map(re.escape, OPENERS))})?", re.IGNORECASE)
HEADER = re.compile(r"p\s+cnf\s+\d+\s+(\d{1,18})", re.IGNORECASE)
NOT_A_LITERAL = re.compile(r"(?<!\S)(?![-+]?[0-9]{1,18}(?!\S))\S+")


def dimacs_files(folder: Path) -> list[Path]:
    """The DIMACS files in a folder and its subfolders, known by their names."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    files = sorted(path for path in folder.rglob("*") if NAME.fullmatch(path.name) and not path.is_dir())
    if not files:
        raise InputError(f"{folder} has no .cnf or .dimacs files (plain, .gz, .bz2 or .xz)")
    return files


def read_dimacs(path: str | Path) -> Formula:
    """The formula in a file. One whose clauses are not as many as its header says is refused: it may be cut short."""
    path = Path(path)
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"it has more than {MAX_CHARACTERS:,} characters")
        check_memory(BYTES_PER_CHARACTER * len(text), "its clauses")
        declared, body = _tidy(text)
        clauses = require("pysat.formula", "sat").CNF(from_string=body).clauses
        if declared is None and not clauses:
            raise InputError("it has no clauses")
        if declared not in (None, len(clauses)):
            raise InputError(f"its header promises {declared:,} clauses, and it has {len(clauses):,}")
        return Formula.of(clauses)
    except (InputError, OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _tidy(text: str) -> tuple[int | None, str]:
    """The header's clause count, and the clauses one to a line. PySAT needs that; DIMACS ends a clause only at 0."""
    declared, lines = None, []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith("%"):  # SATLIB's files end with "%" and a stray 0
            break
        if line.startswith(("c", "C")):
            continue
        if declared is None and (header := HEADER.fullmatch(line)):
            declared = int(header[1])
        elif stray := NOT_A_LITERAL.search(line):
            raise InputError(f"line {number} is not a clause or a 'p cnf' header: it has {stray[0][:20]!r}")
        else:
            lines.append(line)
    *clauses, last = re.split(r"(?<!\S)[-+]?0+(?!\S)", " ".join(lines))
    if last.strip():  # the last clause may do without its 0, if the header confirms the count
        if declared is None:
            raise InputError("its last clause does not end in 0")
        clauses.append(last)
    return declared, "".join(" ".join([*clause.split(), "0\n"]) for clause in clauses)
