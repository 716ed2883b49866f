"""Registered agents, found through the entry-point group `referral_envs.agents`.

An entry point names either one agent, which is registered under the entry's name, or a module with a function
`agents()`, which returns classes that each have a `name`. Agents for different families may share a name.
"""

import functools
import warnings
from importlib import metadata
from types import ModuleType
from typing import Any

from referral_envs import catalog
from referral_envs.core.errors import InputError, unknown

GROUP = "referral_envs.agents"


def families_of(agent: Any) -> tuple[str, ...]:
    """The problem families that an agent plays: those that it names and those that borrow it; all, if it names none."""
    named, known = getattr(agent, "families", None), catalog.families()
    named = (named,) if isinstance(named, str) else tuple(known if named is None else named)
    name = getattr(agent, "__dict__", {}).get("name")
    return (*named, *(family for family, record in known.items() if family not in named and name in record.borrows))


@functools.cache
def registered() -> dict[str, list[Any]]:
    """Every registered name, with its agents. The reference agents come first, and keep their names."""
    found: dict[str, list[Any]] = {}
    for entry in sorted(metadata.entry_points(group=GROUP), key=lambda entry: (not _is_ours(entry), entry.name)):
        for name, agent in _load(entry):
            taken = {family for other in found.get(name, ()) for family in families_of(other)}
            if taken & set(families_of(agent)):
                warnings.warn(f"the agent name {name!r} from {entry.value} is taken, so it is left out", stacklevel=2)
            else:
                found.setdefault(name, []).append(agent)
    return dict(sorted(found.items()))


def names_for(family: str) -> list[str]:
    """The registered agents that play a family."""
    record = catalog.families()[family]
    for name in {*record.borrows, record.reference} - {None, *registered()}:
        warnings.warn(f"the family {family} names an {unknown('agent', name, registered())}", stacklevel=2)
    return [name for name, agents in registered().items() if any(family in families_of(agent) for agent in agents)]


def lookup(name: str) -> list[Any]:
    """The agents registered under a name."""
    if name not in registered():
        raise unknown("agent", name, registered())
    return registered()[name]


def name_of(agent: Any) -> str | None:
    """The name that this very agent is registered under, if any."""
    return next((name for name, agents in registered().items() if any(agent is each for each in agents)), None)


def _is_ours(entry: metadata.EntryPoint) -> bool:
    return entry.dist is not None and entry.dist.name.replace("_", "-") == "referral-envs"


def _load(entry: metadata.EntryPoint) -> list[tuple[str, Any]]:
    try:
        loaded = entry.load()
        return (
            [(agent.name, agent) for agent in loaded.agents()]
            if isinstance(loaded, ModuleType)
            else [(entry.name, loaded)]
        )
    except Exception as error:
        if not _is_ours(entry):  # one broken plug-in must not take the other agents with it
            warnings.warn(f"the agent {entry.name!r} from {entry.value} cannot be loaded: {error!r}", stacklevel=2)
            return []
        raise InputError(
            f"the reference agents cannot be loaded ({error}); if another `baselines` is on the path, such as OpenAI's "
            "package or a file or folder of that name, remove or rename it and reinstall referral-envs"
        ) from error
