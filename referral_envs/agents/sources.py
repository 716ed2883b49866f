"""Reads the text that names an agent: `name`, `file.py:Name`, `module:Name` or `model.zip`, then `,setting=value` …"""

import contextlib
import hashlib
import json
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from referral_envs.agents.registry import lookup
from referral_envs.core.errors import InputError
from referral_envs.core.loading import load_named, read_file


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


def parse_lists(items: list[str], where: str) -> dict[str, list[Any]]:
    """`key=a,b,c` items as a dict of lists."""
    texts = {name: item.partition("=")[2] for name, item in zip(parse_settings(items, where), items, strict=True)}
    found = {name: [part.strip() for part in _parts(text)] for name, text in texts.items()}
    for name in (name for name, parts in found.items() if not all(parts)):
        raise InputError(f"{where} has an empty value for {name}")
    return {name: [*map(parse_value, parts)] for name, parts in found.items()}


def _parts(text: str) -> list[str]:
    """What stands between commas. A comma within brackets or quotes belongs to its part."""
    return re.findall(r"""(?:^|,)((?:"[^"]*"|\[[^\]]*\]|\{[^}]*\}|[^,])*)""", text)


def parse_agent(text: str) -> tuple[str, dict[str, Any]]:
    """The source and the settings."""
    if text.endswith(".zip") and Path(text).is_file():
        return text, {}
    source, *items = _parts(text)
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
    """The content of the file that a source names, if it names one."""
    place = source if source.endswith(".zip") else source.rpartition(":")[0]
    return read_file(place) if place.endswith((".zip", ".py")) else None


def load(source: str, content: bytes | None) -> list[Any]:
    """The agents that a source names: one, or for a registered name one for each of some families."""
    if source.endswith(".zip"):
        from referral_envs.agents.models import load_model

        return [load_model(source, content)]
    if source.endswith(".py"):
        raise InputError(f"say which agent of the file to use, as in {source}:MyAgent")
    if ":" not in source:
        return lookup(source)
    return [load_named(source, content, "agent")]


def shown(value: Any) -> Any:
    """A setting's or keyword's value as results hold it: a plain number or text, or else a short name for it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and math.isfinite(value):  # so 0.0 is 0, and 0.1 + 0.2 is 0.3
        return int(value) if value.is_integer() and abs(value) < 1e15 else float(f"{value:.12g}")
    if isinstance(value, str | int | None):
        return value
    with contextlib.suppress(TypeError, ValueError):
        if len(text := json.dumps(value)) <= 40:
            return text
    return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "__name__", type(value).__name__)


def labelled(label: str, settings: dict[str, Any]) -> str:
    """A label with settings after it, as a user would type them."""
    values = {name: shown(value) for name, value in settings.items()}
    return ",".join([label, *(f"{name}={x if isinstance(x, str) else json.dumps(x)}" for name, x in values.items())])


class Math(str):
    """A label that plots and LaTeX tables set as mathematics, as in `Math(r"$\\epsilon$-greedy")`. With no $, all of it is."""

    def __new__(cls, text: str) -> "Math":
        return super().__new__(cls, text if "$" in text else f"${text}$")
