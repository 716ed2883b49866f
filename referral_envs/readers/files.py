"""Opening a user's file, and the limit on its size."""

import gzip
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from referral_envs.core.errors import InputError

MAX_CELLS = 100_000_000


def as_path(source: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(source))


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


def open_text(path: Path) -> IO[str]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")


def read_json(path: Path) -> list[Any] | dict[str, Any]:
    with reading(path), open_text(path) as file:
        data = json.load(file)
    if not isinstance(data, list | dict):
        raise InputError(f"{path} holds a single value, not a list")
    return data
