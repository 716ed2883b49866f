"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from referral_envs.core.errors import InputError


def write_whole(path: Path, write: Callable[[Path], Any]) -> None:
    """Have `write` make the file under another name, and move it into place once it is safely on disk.

    A link stays a link to the new content, a file keeps its mode, and a device or a pipe is written into.
    """
    try:
        special = path.exists() and not path.is_file()
        target = path if special else Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=None if special else target.parent, prefix=".draft-") as folder:
            draft = Path(folder, path.name)
            write(draft)
            if special:
                target.write_bytes(draft.read_bytes())
                return
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    write_whole(path, lambda draft: draft.write_bytes(text.encode()))
