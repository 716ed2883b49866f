"""Reads the text that names an agent: `name`, `file.py:Name`, `module:Name` or `model.zip`, then `,setting=value` …"""

import ast
import contextlib
import hashlib
import importlib.util
import json
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from referral_envs._jit.fingerprint import is_installed
from referral_envs.agents.registry import lookup
from referral_envs.core.errors import InputError, unknown


def parse_value(text: str) -> Any:
    """JSON, a number such as .5, or else the text itself."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return float(text) if re.fullmatch(r"-?\.[0-9]+", text) else text


def parse_settings(items: list[str], where: str) -> dict[str, Any]:
    """`key=value` items as a dict. `where` says where they stood."""
    settings = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals or not name:
            raise InputError(f"{where} takes key=value, not {item!r}")
        if name in settings:
            raise InputError(f"{where} sets {name} twice")
        settings[name] = parse_value(value)
    return settings


def parse_agent(text: str) -> tuple[str, dict[str, Any]]:
    """The source and the settings. A comma within brackets or quotes belongs to its value."""
    if text.endswith(".zip") and Path(text).is_file():
        return text, {}
    source, *items = re.findall(r"""(?:^|,)((?:"[^"]*"|\[[^\]]*\]|\{[^}]*\}|[^,])*)""", text)
    return source.strip(), parse_settings(items, f"the agent {text!r}")


def absolute(source: str) -> str:
    """The source, with any path in it made absolute, so that a worker elsewhere finds it."""
    place, _, name = source.rpartition(":")
    if source.endswith(".zip"):
        return str(Path(source).expanduser().resolve())
    return f"{Path(place).expanduser().resolve()}:{name}" if place.endswith(".py") else source


def portable(source: str, content: bytes | None) -> str:
    """A name for a source that is the same wherever its file lies, and differs for another file of that name."""
    return source if content is None else f"{Path(source).name}@{hashlib.sha256(content).hexdigest()[:8]}"


def read(source: str) -> bytes | None:
    """The content of the file that a source names, if it names one. It is read once, so that edits cannot reach a run."""
    place = source if source.endswith(".zip") else source.rpartition(":")[0]
    if not place.endswith((".zip", ".py")):
        return None
    try:
        return Path(place).read_bytes()
    except OSError as error:
        raise InputError(f"there is no file {place} to read: {error.strerror}") from error


def load(source: str, content: bytes | None) -> list[Any]:
    """The agents that a source names: one, or for a registered name one for each of some families."""
    if source.endswith(".zip"):
        from referral_envs.agents.models import load_model

        return [load_model(source, content)]
    if source.endswith(".py"):
        raise InputError(f"say which agent of the file to use, as in {source}:MyAgent")
    if ":" not in source:
        return lookup(source)
    place, _, name = source.rpartition(":")
    try:
        module = _import(place) if content is None else _run_file(Path(place), content)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot load {place}: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise InputError(f"{place} has an {unknown('agent', name, [key for key in vars(module) if key[0] != '_'])}")
    return [getattr(module, name)]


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
