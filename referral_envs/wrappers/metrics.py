"""Collective regret and task accuracy.

The simulation keeps both whether or not anyone asks. These wrappers only fetch them, at an episode's end, so they work
through any other wrappers and add next to nothing to a step.
"""

import csv
import itertools
import os
import warnings
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from referral_envs.core.errors import InputError
from referral_envs.wrappers.kinds import Copyable, ForEveryKind

_LABELS = ("env", "run", "episode", "instance", "at")
_STEPS_PER_WRITE = 10_000


class _Metric(ForEveryKind):
    key: ClassVar[str]
    """The key in `info`, and the log's name."""
    columns: ClassVar[tuple[str, ...]]
    """A checkpoint's metric is kept if its name holds one of these."""
    env: Any

    def __init__(self, env: Any, log_dir: str | os.PathLike[str] | None = None) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self._inner = env.unwrapped
        try:
            self._watch = self._consult("watch", log_dir is not None)[0]
        except AttributeError as error:
            raise InputError(f"{self.key} is known only for the envs of referral-envs") from error
        self.log_path = None if log_dir is None else _new_file(Path(log_dir), self.key)
        """The CSV file. A name that is taken gets a number, so no earlier log is overwritten."""
        self._countdown = -1 if log_dir is None else _STEPS_PER_WRITE
        self._prepare()

    def _prepare(self) -> None:
        """Look at the env, once it is wrapped."""

    @property
    def history(self) -> list[dict[str, Any]]:
        """A row for each checkpoint since the last seeded reset; on a vector env, copy by copy."""
        return [row for copy, rows in enumerate(self._consult("history")) for row in self._own(copy, rows)]

    def reset(self, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        """Reset the env. With a seed, that starts a new learning run and a new `history`; the log keeps every run."""
        if seed is not None:
            self._write()
        rows = options.get("reset_mask") if isinstance(options, dict) else None  # a vector env may take it out
        result = self.env.reset(seed=seed, options=options)
        self._start_over(rows)
        return result

    def _start_over(self, rows: Any) -> None:
        self._inner.session.start_over(self._watch)

    def figure(self, regret: Any, hits: Any, chances: Any) -> Any:
        """The metric, from an episode's figures."""
        raise NotImplementedError

    def close(self, **kwargs: Any) -> None:
        """Write what is left of the log, and close the env."""
        if not getattr(self._inner, "closed", False):
            self._write()
        self.env.close(**kwargs)

    def _consult(self, method: str, *args: Any) -> Any:
        if isinstance(self._inner, gymnasium.vector.VectorEnv):
            return self._inner.call("consult", method, *args)  # type: ignore[attr-defined]
        return [getattr(self._inner.session, method)(*args)]

    def _own(self, copy: int, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        label = {"env": copy} if isinstance(self._inner, gymnasium.vector.VectorEnv) else {}
        kept = [
            name for name in (rows[0] if rows else ()) if name in _LABELS or any(part in name for part in self.columns)
        ]
        return [label | {name: row[name] for name in kept} for row in rows]

    def _ended(self) -> float:
        """The figure of the episode that has just ended."""
        if self.log_path is not None:
            self._write()
        return self.figure(*self._inner.session.report(self._watch))

    def _write(self) -> None:
        if self.log_path is None:
            return
        self._countdown = _STEPS_PER_WRITE
        fresh = [
            row for copy, rows in enumerate(self._consult("unlogged", self._watch)) for row in self._own(copy, rows)
        ]
        if fresh:
            with self.log_path.open("a", newline="") as file:
                writer = csv.DictWriter(file, fresh[0])
                if not file.tell():
                    writer.writeheader()
                writer.writerows(fresh)

    def _tick(self) -> None:
        self._countdown -= 1
        if not self._countdown:
            self._write()


def _new_file(folder: Path, stem: str) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = folder / (f"{stem}.csv" if number == 1 else f"{stem}.{number}.csv")
            try:
                path.touch(exist_ok=False)
                break
            except FileExistsError:
                continue
    except OSError as error:
        raise InputError(f"cannot write to log_dir {folder}: {error.strerror}") from error
    return path.resolve()


class _Single(_Metric, gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    def __init__(self, env: Any, log_dir: str | os.PathLike[str] | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, log_dir=log_dir and os.fspath(log_dir))
        super().__init__(env, log_dir)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if result[2] or result[3]:
            result[4][self.key] = self._ended()
        elif self.log_path is not None:
            self._tick()
        return result

    def action_masks(self) -> np.ndarray:
        """The env's masks, for MaskablePPO."""
        return self.env.get_wrapper_attr("action_masks")()


class _Vector(_Metric, gymnasium.vector.VectorWrapper):
    def __init__(self, env: Any, log_dir: str | os.PathLike[str] | None = None) -> None:
        super().__init__(env, log_dir)
        self._native, self._sums = hasattr(self._inner, "sums"), np.zeros((self.num_envs, 3))
        if self._native:
            self._inner.sums.append(self._sums)
        else:
            self._inner.set_attr("vector_row", list(range(self.num_envs)))

    def _start_over(self, rows: Any) -> None:
        rows = np.ones(self.num_envs, bool) if rows is None else np.asarray(rows)
        self._sums[rows] = 0
        self._consult("start_over", self._watch, rows)

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        ended, info = result[2] | result[3], result[4]
        if ended.any():
            figures = np.where(ended, self.figure(*self._figures(ended).T), 0.0)
            if isinstance(info, dict):
                for place in (info, info["final_info"]) if "final_info" in info else (info,):
                    place[self.key], place[f"_{self.key}"] = figures.copy(), ended.copy()
            else:  # a list, from DictInfoToList
                for row in np.flatnonzero(ended):
                    info[row][self.key] = info[row].get("final_info", {})[self.key] = figures[row]
            self._write()
        elif self.log_path is not None:
            self._tick()
        return result

    def _figures(self, ended: np.ndarray) -> np.ndarray:
        if not self._native:
            after_reset = self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
            return np.array(self._consult("report", self._watch, ended, after_reset))
        figures, self._sums[ended] = self._sums.copy(), 0
        for row in np.flatnonzero(ended & ~self._inner.has_ended):  # a wrapper beneath has cut the episode short
            figures[row] += self._inner.copies[row].session.figures()
        return figures


class _Parallel(_Metric, Copyable, BaseParallelWrapper):
    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        if not self.env.agents:
            figure = self._ended()
            for info in result[4].values():
                info[self.key] = figure
        elif self.log_path is not None:
            self._tick()
        return result


class _Turns(_Metric, Copyable, BaseWrapper):
    def __init__(self, env: Any, log_dir: str | os.PathLike[str] | None = None) -> None:
        super().__init__(env, log_dir)
        self._turns = env
        """The innermost AEC env: reading through each wrapper is slow."""
        while isinstance(self._turns, BaseWrapper):
            self._turns = self._turns.env

    def step(self, action: Any) -> None:
        self.env.step(action)
        turns = self._turns
        if action is not None and (
            turns.terminations[turns.agent_selection] or turns.truncations[turns.agent_selection]
        ):
            figure = self._ended()
            for info in turns.infos.values():
                info[self.key] = figure
        elif self.log_path is not None:
            self._tick()

    def last(self, observe: bool = True) -> Any:
        return self.env.last(observe)

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        return self.env.agent_iter(max_iter)


class CollectiveRegret(_Metric):
    """Puts the episode's pseudo-regret, summed over all experts or players, in its last `info["collective_regret"]`.

    `history` has the learning run's cumulative regret at checkpoints, and `log_dir` gets it as collective_regret.csv.
    """

    key, columns = "collective_regret", ("regret",)

    def figure(self, regret: Any, hits: Any, chances: Any) -> Any:
        return regret


class TaskAccuracy(_Metric):
    """Puts the share of the episode's tasks that were solved in its last `info["task_accuracy"]`.

    Bandits and MDPs have no tasks to solve: there it is the share of decisions that were optimal. `history` has the
    accuracy at checkpoints, and `log_dir` gets it as task_accuracy.csv. A table of graded rewards has an accuracy only
    with `solved_at`.
    """

    key, columns = "task_accuracy", ("accuracy", "reward", "cost", "net", "optimal_share")

    def _prepare(self) -> None:
        self._config = self._consult("seating")[0][0].config
        if not self._config.has_accuracy:
            warnings.warn(
                "graded rewards have no accuracy, so task_accuracy is NaN: set the env's keyword solved_at, or read "
                "the mean reward from this wrapper's history",
                stacklevel=4,
            )

    def figure(self, regret: Any, hits: Any, chances: Any) -> Any:
        return self._config.accuracy(hits, chances)


for _metric in (CollectiveRegret, TaskAccuracy):
    _metric.variants = tuple(
        type(
            f"{_metric.__name__}{kind.__name__[1:]}",
            (_metric, kind),
            {"__module__": __name__, "__doc__": _metric.__doc__},
        )
        for kind in (_Single, _Vector, _Parallel, _Turns)
    )
    globals().update(
        {variant.__name__: variant for variant in _metric.variants}
    )  # where pickle and specs look for them
