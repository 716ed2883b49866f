"""A grid over the env's keywords and the agents' settings."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from referral_envs import catalog
from referral_envs.agents.given import AgentSource
from referral_envs.agents.sources import shown
from referral_envs.core.errors import InputError, unknown
from referral_envs.evaluation.entries import unused
from referral_envs.evaluation.tasks import Task

AGENT = "agent."
"""Before a name, this says that the agents' setting is meant, where the env has such a keyword too."""
MAX_POINTS = 10_000

Point = dict[str, Any]


def swept(
    env_id: str,
    keywords: Mapping[str, Any] | None,
    sweep: Any,
    task_for: Callable[[Any], Task],
    agents_for: Callable[[Task], Sequence[AgentSource]],
) -> list[tuple[Task, AgentSource]]:
    """A task for each point of the env's part of the grid, and on it each agent at each point of the settings that it has."""
    grid = _checked({} if sweep is None else sweep)
    if not isinstance(keywords, Mapping | None):
        raise InputError("env_kwargs must be a dict of the env's keywords")
    known = catalog.resolved(env_id, dict(keywords or {}))[0].config_class().settings() if grid else {}
    of_env = {name: values for name, values in grid.items() if name in known}
    for name in of_env.keys() & (keywords or {}).keys():
        raise InputError(f"{name} is both swept and set: give it once")
    tasks = [task_for({**(keywords or {}), **given} if given else keywords) for given, _ in _points(of_env)]
    for task, (_, point) in zip(tasks, _points(of_env), strict=True):
        if point:
            name = ", ".join(f"{name}={value}" for name, value in point.items())
            task.info = dataclasses.replace(task.info, name=name, about=task.info.about | {"swept": point})

    agents, offered = [], list(known)
    for source in agents_for(tasks[0]):
        declared = source.declared(tasks[0].info.family)
        offered += [prefix + name for name in declared for prefix in ("", AGENT)]
        own = {
            name: values for name, values in grid.items() if name not in known and name.removeprefix(AGENT) in declared
        }
        for name in {name.removeprefix(AGENT) for name in own} & source.settings.keys():
            raise InputError(f"{name} is both swept and set for {source.label!r}: give it once")
        for given, point in _points(own):
            settings = {name.removeprefix(AGENT): value for name, value in given.items()}
            agents.append(source.varied(settings, point) if given else source)
    for name in grid.keys() - set(offered):
        raise unknown("keyword or setting to sweep", name, [each for each in offered if not each.startswith(AGENT)])
    return [(task, source) for task in tasks for source in agents]


def _checked(sweep: Any) -> dict[str, dict[Any, Any]]:
    """For each name, its values by what the results call them."""
    if not isinstance(sweep, Mapping) or not all(isinstance(name, str) for name in sweep):
        raise InputError('sweep must be a dict from names to lists of values, as in {"drift": [0, 0.05]}')
    grid: dict[str, dict[Any, Any]] = {}
    for name, given in sweep.items():
        values = list(given) if np.iterable(given) and not isinstance(given, str) else []
        if not values:
            raise InputError(f"sweep needs a list of values for {name}, not {given!r:.60}")
        if name in ("task", "agent", "at", "run", "runs", "seed", "instance", "regret", "reward", "cost"):
            raise InputError(f"{name} cannot be swept, since the results have such a column")
        grid[name] = by_name(given if isinstance(given, Mapping) else values)
        if len(grid[name]) < len(values):
            raise InputError(f"sweep lists a value of {name} twice")
    if math.prod(map(len, grid.values())) > MAX_POINTS:
        raise InputError(f"a sweep may have at most {MAX_POINTS:,} points")
    return grid


def by_name(values: Any) -> dict[Any, Any]:
    """Some values, by what the results call them. A dict has named its own, and a number or text stands for itself."""
    if isinstance(values, Mapping):
        return {shown(name): value for name, value in values.items()}
    found: dict[Any, Any] = {}
    for value in values:
        found[
            shown(value) if isinstance(value, str | int | float | np.generic | None) else unused(shown(value), found)
        ] = value
    return found


def _points(grid: dict[str, dict[Any, Any]]) -> Iterator[tuple[Point, Point]]:
    """Each point's values, and what the results call them."""
    for labels in itertools.product(*grid.values()):
        point = dict(zip(grid, labels, strict=True))
        yield {name: grid[name][label] for name, label in point.items()}, point
