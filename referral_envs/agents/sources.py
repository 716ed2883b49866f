"""Reads the text that names an agent: `name`, `file.py:Name`, `module:Name` or `model.zip`, then `,setting=value` …"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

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
