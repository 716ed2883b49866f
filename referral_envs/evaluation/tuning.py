"""The referral paper's tuning protocol: random configurations, all on the same training instances."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

from referral_envs.agents.given import AgentSource
from referral_envs.agents.sources import shown
from referral_envs.core.errors import InputError, unknown
from referral_envs.core.settings import Search, Setting, checked_int
from referral_envs.evaluation import statistics
from referral_envs.evaluation.evaluate import checked, run
from referral_envs.evaluation.results import PathLike, Results
from referral_envs.evaluation.runner import Runner
from referral_envs.evaluation.sweeps import by_name
from referral_envs.evaluation.tasks import Task
from referral_envs.experiments.suites import BUILT_IN, Suite


@dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` found."""

    table: pd.DataFrame
    """A row per configuration, best first: its settings, its `regret` with a 95% interval, and whether it is `tied`."""
    configurations: list[AgentSource]
    """The agent with each row's settings."""
    results: Results

    @property
    def best(self) -> AgentSource:
        """The agent with the best settings, ready for `evaluate`."""
        return self.configurations[0]

    @property
    def settings(self) -> dict[str, Any]:
        """The best settings."""
        return dict(self.best.settings)

    def __repr__(self) -> str:
        return self.table.drop(columns="agent").head(10).to_string(index=False)


def tune(
    problem: PathLike,
    agent: Any,
    space: Mapping[str, Any] | None = None,
    trials: int = 100,
    runs: int = 20,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    jobs: int | None = None,
    *,
    at: int | Iterable[int] | None = None,
    episodes: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    progress: bool = True,
    timeout: float | None = None,
) -> Tuning:
    """Try random configurations of an agent on training instances, and rank them by their regret at the end.

    Args:
        problem: An env's id, or a suite as for `leaderboard`. Over several tasks, regret is the geometric mean.
        agent: As for `evaluate`. Settings that it is given stay fixed.
        space: For each setting to search, a `Search`, a tuple `(low, high)` or a list of values. By default, those that
            are annotated with `Search`.
        trials: How many configurations to draw.
        runs: How many training instances each plays, of each task.

    The other arguments are as for `evaluate`.
    """
    source = AgentSource(agent)
    tasks = training_tasks(problem, source, runs, seed, env_kwargs, at, episodes)
    found = search(tasks, source, space, trials, seed, Runner(jobs, scheduler, out, progress, timeout, in_python=True))
    checked(found.results)
    return found


def training_tasks(
    problem: PathLike, source: AgentSource, runs: int, seed: int, keywords: Any, at: Any, episodes: int | None
) -> list[Task]:
    """An env's one, or those of a suite's that the agent can play."""
    name = os.fspath(problem)
    if name in gymnasium.registry or not (name in BUILT_IN or name.endswith(".toml") or os.path.isdir(name)):
        return [Task(name, keywords, runs, at, seed, episodes, training=True)]
    if keywords or at or episodes:
        raise InputError("a suite's tasks have their own keywords, checkpoints and episodes: leave those out")
    return [task.for_training(runs, seed) for task, each in Suite.named(name).work([source]) if each is source]


def search(tasks: Sequence[Task], source: AgentSource, space: Any, trials: int, seed: int, runner: Runner) -> Tuning:
    """`tune`, on these tasks."""
    spaces, random = _spaces(source, {task.info.family for task in tasks}, space), np.random.RandomState(seed)
    drawn: dict[str, AgentSource] = {}
    for _ in range(checked_int("trials", trials, 1, 100_000)):
        point = {name: _draw(each, whole, random) for name, (each, whole) in spaces.items()}
        settings = {
            name: each[point[name]] if isinstance(each, dict) else point[name] for name, (each, _) in spaces.items()
        }
        varied = source.varied(settings, point)
        drawn[varied.label] = varied
    results = run([(task, each) for each in drawn.values() for task in tasks], runner)

    by_run: dict[str, np.ndarray] = {}
    for label in results.agents:  # each run's part in the geometric mean
        regrets = np.array([entry.metric("regret") for entry in results.select(agent=label).entries])
        means = np.maximum(regrets.mean(axis=1, keepdims=True), 1e-12)
        if len(regrets) == len(tasks):
            by_run[label] = np.exp(np.log(means).mean()) * (regrets / means).mean(axis=0)
    order, rows = sorted(by_run, key=lambda label: by_run[label].mean()), []
    for label in order:
        ends = np.maximum(statistics.interval(by_run[label]), 0).tolist()
        tied = not statistics.paired_t(by_run[label] - by_run[order[0]]) < 0.05
        rows.append([label, *drawn[label].swept.values(), *ends, tied])
    table = pd.DataFrame(rows, columns=["agent", *spaces, "regret", "regret_low", "regret_high", "tied"])
    return Tuning(table, [AgentSource(drawn[label]) for label in order], results)


def _spaces(source: AgentSource, families: set[str], given: Any) -> dict[str, tuple[Search | dict[Any, Any], bool]]:
    """Each setting's range or values, and whether it is a whole number."""
    first, *others = (source.declared(family) for family in sorted(families))
    declared = {name: each for name, each in first.items() if all(name in other for other in others)}
    if given is None:
        given = {
            name: each.mark(Search)
            for name, each in declared.items()
            if each.mark(Search) and name not in source.settings
        }
    if not isinstance(given, Mapping):
        raise InputError('space must be a dict, as in {"bonus": (0.01, 2), "mode": ["a", "b"]}')
    if not given:
        raise InputError(
            f"the agent {source.label!r} has no settings to tune: give a space to search, or annotate a setting with Search"
        )
    spaces: dict[str, tuple[Search | dict[Any, Any], bool]] = {}
    for name, each in given.items():
        if name not in declared:
            raise unknown(f"setting of {source.label}", name, declared)
        if name in source.settings:
            raise InputError(f"{name} is both searched and set for {source.label!r}: give it once")
        each = Search(*each) if isinstance(each, tuple) and len(each) == 2 else each
        if isinstance(each, Search):
            low, high = (
                Setting(f"each end of the range of {name}", float).checked(end) for end in (each.low, each.high)
            )
            if not (low <= high and (low > 0 or not each.log)):
                raise InputError(
                    f"the range of {name} must go upward{' from above 0' * each.log}, not from {low} to {high}"
                )
            spaces[name] = each, declared[name].takes_whole(each.low, each.high)
        elif isinstance(each, list | range | np.ndarray) and len(each):
            spaces[name] = by_name(each), False
        else:
            raise InputError(
                f"the space of {name} must be a Search, a tuple (low, high) or a list, not {json.dumps(shown(each))}"
            )
    return spaces


def _draw(space: Search | dict[Any, Any], whole: bool, random: np.random.RandomState) -> Any:
    """A number with three significant digits, or the name of one of some values."""
    if isinstance(space, dict):
        return list(space)[random.randint(len(space))]
    low, high = space.low - 0.5 * whole, space.high + 0.5 * whole
    value = math.exp(random.uniform(math.log(low), math.log(high))) if space.log else random.uniform(low, high)
    return round(value) if whole else float(min(max(float(f"{value:.3g}"), low), high))
