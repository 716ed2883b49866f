"""Loads what a user names as `file.py:name` or `module:name`."""

import ast
import contextlib
import hashlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from referral_envs._jit.fingerprint import is_installed
from referral_envs.core.errors import InputError, unknown


def read_file(path: str) -> bytes:
    """A file's content. It is read once, so that edits cannot reach a run."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"there is no file {path} to read: {error.strerror}") from error


def load_named(source: str, content: bytes | None, kind: str) -> Any:
    """The thing that `place:name` names. `content` is the file's, or None if the place is a module."""
    place, _, name = source.rpartition(":")
    try:
        module = _import(place) if content is None else _run_file(Path(place), content)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot load {place}: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise InputError(f"{place} has an {unknown(kind, name, [key for key in vars(module) if key[0] != '_'])}")
    return getattr(module, name)


def load_function(given: Any, keyword: str) -> Callable[..., Any]:
    """A keyword's function, given as itself or by name."""
    if isinstance(given, str) and (place := given.rpartition(":")[0]):
        path = str(Path(place).expanduser().resolve()) if place.endswith(".py") else None
        given = load_named(f"{path or place}{given[len(place) :]}", read_file(path) if path else None, "function")
    if not callable(given):
        raise InputError(f"{keyword} must be a function, or name one as file.py:name, not {given!r:.60}")
    return given


def _import(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:  # as `python -m` has it, but never ahead of installed packages
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _run_file(path: Path, text: bytes) -> ModuleType:
    """The file as a module, run anew whenever its text has changed. It can import its neighbours."""
    name = f"_agent_{hashlib.sha256(bytes(path) + text).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            with _own_neighbours(path, text):
                exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@contextlib.contextmanager
def _own_neighbours(path: Path, text: bytes) -> Iterator[None]:
    """While a file runs, its neighbours go before the user's other modules of those names, such as another agent's `utils`."""
    taken = {each.name for each in pkgutil.iter_modules([str(path.parent)]) if _lies_elsewhere(each.name, path.parent)}
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    for node in (
        node for each in functions for node in ast.walk(each) if isinstance(node, ast.Import | ast.ImportFrom)
    ):
        for name in {(getattr(node, "module", None) or alias.name).partition(".")[0] for alias in node.names} & taken:
            raise InputError(
                f"{path} imports {name} in a function, and another {name} would answer: import it at the top"
            )

    def put_aside() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in taken}

    others, first = put_aside(), [str(path.parent)] * bool(taken)
    sys.path[:0] = first
    try:
        yield
    finally:
        for folder in first:
            sys.path.remove(folder)
        put_aside()
        sys.modules.update(others)


def _lies_elsewhere(name: str, folder: Path) -> bool:
    """Whether importing a name would give a file of the user's that is not in this folder."""
    with contextlib.suppress(ImportError, ValueError):
        found = None if name in ("__main__", "referral_envs", "baselines") else importlib.util.find_spec(name)
        if found and found.origin and found.has_location and not is_installed(found.origin):
            return Path(found.origin).resolve() not in (folder / f"{name}.py", folder / name / "__init__.py")
    return False
