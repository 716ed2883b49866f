"""Notices the files that an agent reads as it plays, such as its weights. No digest of its code can see those."""

import contextlib
import functools
import hashlib
import importlib.util
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from referral_envs._jit.cache import cache_folder
from referral_envs._jit.fingerprint import is_installed

_thread = threading.local()
_OURS = ("/proc/", "/sys/", *(f"{Path(__file__).parents[2] / name}{os.sep}" for name in ("referral_envs", "baselines")))


@contextlib.contextmanager
def files_read() -> Iterator[list[tuple[str, str]]]:
    """A list that, after the block, has the path and a digest of each file that this thread opened in it through Python.

    Files that were written in the block are left out: they are the agent's own doing.
    """
    _listen()
    found: list[tuple[str, str]] = []
    opened: dict[str, str | None] = {}
    # A file's time lags the clock, so one that was saved just before the block is never taken for the agent's own.
    _thread.began, _thread.opened = time.time(), opened
    try:
        yield found
    finally:
        _thread.opened = None
    found += [(path, digest) for path, digest in opened.items() if digest]


@functools.cache
def _listen() -> None:
    sys.addaudithook(lambda event, arguments: _note(*arguments) if event == "open" else None)


def _note(name: Any, mode: Any, flags: int) -> None:
    opened = getattr(_thread, "opened", None)
    if opened is None or isinstance(name, int):
        return
    path = os.path.abspath(os.fsdecode(name))
    if flags & (os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_CREAT):
        opened[path] = None
    elif (
        path not in opened and sys._getframe(2).f_globals.get("__name__") != "tokenize"
    ):  # it shows a traceback's lines
        opened[path] = None  # first, since taking the digest opens the file too
        with contextlib.suppress(OSError, ValueError):
            path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
            is_ours = is_installed(path) or path.startswith((*_OURS, str(cache_folder())))
            if not (is_ours or _thread.began <= os.stat(path).st_mtime <= time.time()):
                opened[path] = None
                opened[path] = digest_of(path)


def digest_of(path: str) -> str | None:
    """A digest of a file's content, or None if there is no such file."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return _digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return None


@functools.lru_cache(maxsize=1024)
def _digest(path: str, *version: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
