"""A task: one env with its keywords, and the runs that every agent plays on it."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from referral_envs import catalog
from referral_envs._jit.fingerprint import fingerprint
from referral_envs.core.config import FIRST_TEST_INSTANCE, Config, Run
from referral_envs.core.errors import InputError
from referral_envs.core.metrics import spread
from referral_envs.core.settings import checked_int

MAX_RUNS, MAX_SEED, MAX_CHECKPOINTS = 10**6, 2**32 - 1, 10_000
_TRACE = 50
_code: Callable[[Any], str] = functools.cache(fingerprint)


@dataclasses.dataclass(frozen=True)
class TaskInfo:
    """What results keep of a task. It is plain JSON."""

    name: str
    env_id: str
    family: str
    time_unit: str
    keywords: dict[str, Any]
    at: list[int]
    seed: int
    episodes: int | None
    reference: str | None
    """The `Entry.identity` of the agent whose regret scores 0."""
    digest: str
    """The same for two tasks if their runs are the same problems with the same luck."""
    about: dict[str, Any] = dataclasses.field(default_factory=dict)
    """`Config.about`."""
    suite: str = ""
    """The name and version of the suite that it is from, if any."""
    edition: str = ""
    """A digest of its family's tasks in that suite, which tells apart copies that have been edited."""

    @property
    def board(self) -> tuple[str, str, str]:
        """The same for the tasks that are ranked together."""
        return self.family, self.suite, self.edition


class Task:
    """Run r has the seed `seed` × 10⁶ + r, and plays the test instance 10⁹ + that, unless `instance` is pinned.

    With `training` it plays the training instance with its seed's number instead.
    """

    def __init__(
        self,
        env_id: str,
        keywords: dict[str, Any] | None = None,
        runs: int = 100,
        at: int | Iterable[int] | None = None,
        seed: int = 0,
        episodes: int | None = None,
        name: str | None = None,
        training: bool = False,
    ) -> None:
        if not isinstance(keywords, Mapping | None) or not all(isinstance(name, str) for name in keywords or ()):
            raise InputError("env_kwargs must be a dict of the env's keywords")
        entry, keywords = catalog.resolved(env_id, dict(keywords or {}))
        if entry.one_seat:
            whole = entry.record.one_seat[entry.id]
            raise InputError(f"{entry.id} is one seat of {whole}: evaluate there, and the agent plays every seat")
        self.runs: int = checked_int("runs", runs, 1, MAX_RUNS)
        self.seed: int = checked_int("seed", seed, 0, MAX_SEED)
        episodes = None if episodes is None else checked_int("episodes", episodes, 1, 10**9)
        self.game, self._keywords = entry.game(keywords), keywords
        self.config = config = self.game.config
        self.length = config.length(episodes)
        self.at = _checkpoints(at, self.length, config)
        self.marks = tuple(sorted({*self.at, *(-(-self.at[-1] * part // _TRACE) for part in range(1, _TRACE))}))
        """The checkpoints, and further times that make plots smooth."""
        self.training, self.pinned = training, config.instance if "instance" in keywords else None

        self.leaves_default = config.instance is not None and "instance" not in keywords and not config.one_problem
        """Whether the runs play other problems than the one that `gym.make` gives with the same keywords."""
        data = {name for name in config.private if keywords.get(name) is not None}
        plain = {name: getattr(config, name) for name in sorted(keywords.keys() - data - {"instance"})}
        defaults = config.settings()
        changed = {name: value for name, value in plain.items() if value != defaults[name].default}
        content = [
            value for name, value in sorted(vars(config).items()) if data and name != "_public" and _is_data(value)
        ]
        numbers = {name: keywords[name] for name in sorted(data) if isinstance(keywords[name], int | float)}
        content += [[name, fingerprint(each.function)] for name, each in config.generators.items()]
        content += [[name, config.follows_problem(name)] for name in config.derived if config.generators]
        digest = fingerprint(
            [entry.id, changed, numbers, content, self.pinned, self.at, self.seed, self.length, training]
        )
        shown = {name: plain[name] if name in plain else _described(value) for name, value in keywords.items()}
        shown |= {"instance": self.pinned} if "instance" in keywords else {}
        parts = entry.id, entry.family, config.time_unit, shown, list(self.at), self.seed, episodes
        self.info = TaskInfo(
            name or env_id.removeprefix("referral_envs:"), *parts, entry.record.reference, digest[:16], config.about()
        )

    def on_default_problem(self, why: str) -> "Task":
        """This task with `instance` pinned to the env's default, and a note that says so."""
        info, number = self.info, self.config.instance
        task = Task(
            info.env_id, self._keywords | {"instance": number}, self.runs, self.at, self.seed, info.episodes, info.name
        )
        note = f"Every run plays instance {number}, the env's default: {why}. The keyword instance picks another."
        task.info = dataclasses.replace(task.info, about=info.about | {"notes": [*info.about.get("notes", ()), note]})
        return task

    def for_training(self, runs: int, seed: int) -> "Task":
        """This task on training instances."""
        return Task(
            self.info.env_id, self._keywords, runs, self.at, seed, self.info.episodes, self.info.name, training=True
        )

    def digest(self) -> str:
        """A digest of the env's code, as this process has it."""
        family = self.game.family
        return _code((family.simulation, family.public, family.team, type(self.config)))

    @functools.cached_property
    def code(self) -> str:
        """`digest` as it was in the process that made the task."""
        return self.digest()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"code": self.code, "_keywords": None}  # a worker needs the data only as the config has it

    def run(self, number: int) -> Run:
        """The run with this number."""
        seed = self.seed * MAX_RUNS + number
        instance = seed % FIRST_TEST_INSTANCE if self.training else FIRST_TEST_INSTANCE + seed
        return Run(instance if self.pinned is None else self.pinned, seed, self.marks, self.at[-1], self.length)


def _checkpoints(at: Any, length: int, config: Config) -> tuple[int, ...]:
    if at is None:
        return spread(length)
    points = {
        checked_int("at", point, 1, 10**12) for point in (at if np.iterable(at) and not isinstance(at, str) else [at])
    }
    if not 0 < len(points) <= MAX_CHECKPOINTS:
        raise InputError(f"at must have from 1 to {MAX_CHECKPOINTS:,} checkpoints")
    if max(points) > length:
        end = f"a run ends after {length:,} {config.time_unit}"
        raise InputError(f"at goes up to {max(points):,}, but {end}: {config.how_to_lengthen()}")
    return tuple(sorted(points))


def _is_data(value: Any) -> bool:
    """Arrays and names, as a config keeps them once it has read the user's data."""
    if isinstance(value, tuple | list):
        return all(isinstance(item, str | np.ndarray) for item in value)
    return isinstance(value, np.ndarray)


def _described(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    return json.loads(text) if len(text) < 2000 else f"<{type(value).__name__}>"
