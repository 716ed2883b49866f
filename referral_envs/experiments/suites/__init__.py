"""Suites: versioned lists of tasks, in TOML. The built-in ones are the files beside this one."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from referral_envs import catalog
from referral_envs.agents.factory import AgentSource
from referral_envs.agents.registry import names_for
from referral_envs.core.errors import InputError, unknown
from referral_envs.evaluation.entries import unused
from referral_envs.evaluation.tasks import Task

BUILT_IN = ("quick", "full")
_SUITE_KEYS = {"name": str, "version": int, "runs": int, "seed": int, "agents": dict, "tasks": list}
_TASK_KEYS = {
    "name": str,
    "env": str,
    "keywords": dict,
    "runs": int,
    "at": list,
    "episodes": int,
    "reference": str,
    "agents": list,
}
_FILE_KEYWORDS = ("table", "graph", "expertise", "means", "rewards", "transitions", "start")


@dataclass(frozen=True)
class Suite:
    """Tasks, each with the agents that always play it."""

    name: str
    version: int
    tasks: list[tuple[Task, list[str]]]

    @classmethod
    def named(cls, name: str | os.PathLike[str], families: Sequence[str] = ()) -> "Suite":
        """A built-in suite, or one from a file; all of it, or only the tasks of some families.

        Each multi-agent id that another package adds joins the built-in ones, with its default keywords.
        """
        known = catalog.families()
        for family in set(families) - set(known):
            raise unknown("family", family, known)
        path = Path(__file__).with_name(f"{name}.toml") if name in BUILT_IN else Path(name).expanduser()
        if not path.is_file():
            raise InputError(f"there is no file {path}") if path.suffix else unknown("suite", str(name), BUILT_IN)
        try:
            suite = _checked(tomllib.loads(path.read_text(encoding="utf-8-sig")), _SUITE_KEYS, "the suite")
            for family in set(suite.get("agents", ())) - set(known):
                raise unknown("family under [agents]", family, known)
            added = [each.id for each in catalog.usable() if each.id not in catalog.BUILT_IN and not each.one_seat]
            if name in BUILT_IN:
                suite["tasks"] += [{"name": env_id, "env": env_id} for env_id in added]
            tasks = [_task(each, number, suite, path.parent) for number, each in enumerate(suite.get("tasks", ()), 1)]
            names = [task.info.name for task, _ in tasks]
            for repeated in {name for name in names if names.count(name) > 1}:
                raise InputError(f"two tasks are named {repeated!r}")
            tasks = [each for each in tasks if not families or each[0].info.family in families]
            if not tasks:
                raise InputError("there are no [[tasks]]" + f" of {' or '.join(families)}" * bool(families))
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path.name}: {error}") from error
        return cls(suite.get("name", path.stem), suite.get("version", 1), tasks)

    def work(self, guests: Sequence[AgentSource]) -> list[tuple[Task, AgentSource]]:
        """Each task with its own agents, and with each of the guests that supports it."""
        work = []
        refusals: dict[AgentSource, list[InputError]] = {guest: [] for guest in guests}
        own = {name: AgentSource(name) for _, names in self.tasks for name in names}
        for guest in guests:  # only the very same agent may take a name that the suite uses
            if guest.label in own and (guest.source, guest.settings) != (
                own[guest.label].source,
                own[guest.label].settings,
            ):
                guest.label = unused(guest.label, [*own, *(other.label for other in guests)])
        for task, names in self.tasks:
            work += [(task, own[name]) for name in names if name not in (guest.label for guest in guests)]
            for guest in guests:
                try:
                    guest.factory(task.game)
                    work.append((task, guest))
                except InputError as refusal:
                    refusals[guest].insert(0 if guest.plays(task.info.family) else len(refusals[guest]), refusal)
        for refused in refusals.values():
            if len(refused) == len(self.tasks):
                raise refused[0]
        return work


def _checked(table: Any, keys: dict[str, type], what: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{what} must be a table")
    for key, value in table.items():
        if key not in keys:
            raise unknown(f"key of {what}", key, keys)
        if type(value) is not keys[key]:
            kinds = {str: "text", int: "a whole number", dict: "a table", list: "a list"}
            raise InputError(f"{key} of {what} must be {kinds[keys[key]]}")
    return table


def _task(table: Any, number: int, suite: dict[str, Any], folder: Path) -> tuple[Task, list[str]]:
    table = _checked(table, _TASK_KEYS, f"task {number}")
    name = table.get("name", f"task {number}")
    keywords = {
        key: str(folder / Path(value).expanduser()) if key in _FILE_KEYWORDS and isinstance(value, str) else value
        for key, value in table.get("keywords", {}).items()
    }
    try:
        if "env" not in table:
            raise InputError("it needs an env")
        runs, seed = table.get("runs", suite.get("runs", 30)), suite.get("seed", 0)
        task = Task(
            table["env"], keywords, runs, table.get("at"), seed, table.get("episodes"), name, table.get("reference")
        )
        listed = table.get("agents", suite.get("agents", {}).get(task.info.family, ["*"]))
        if not isinstance(listed, list) or not all(isinstance(agent, str) for agent in listed):
            raise InputError("agents must be a list of names")
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    agents = [each for agent in listed for each in (names_for(task.info.family) if agent == "*" else [agent])]
    return task, [agent for agent in dict.fromkeys(agents) if agent[:1] != "-" and f"-{agent}" not in listed]
