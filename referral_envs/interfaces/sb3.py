"""Stable-Baselines3's own kind of vector env, and a callback that logs this suite's metrics."""

import functools
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.vector import AutoresetMode

from referral_envs.agents.attach import info_of
from referral_envs.core.errors import InputError, require
from referral_envs.interfaces.vector import VectorEnv

if TYPE_CHECKING:
    import stable_baselines3 as sb3
else:
    sb3 = require("stable_baselines3", "sb3")

METRICS = ("collective_regret", "task_accuracy")


class SB3VecEnv(sb3.common.vec_env.VecEnv):
    """`num_envs` copies of an id, batched natively. MaskablePPO finds its masks.

    With `shared`, each player of each copy is a row with its own reward, so that one policy learns to play every seat.
    An env in which one seat moves at a time is that already: its row is whichever seat moves. An episode's last info has
    `collective_regret`, `task_accuracy` and SB3's `episode` statistics; infos carry nothing else, for speed.
    """

    _batched_infos: dict[int, dict[str, Any]]

    def __init__(self, env_id: str, num_envs: int = 1, shared: bool = False, **keywords: Any) -> None:
        self.env = VectorEnv(env_id, num_envs, AutoresetMode.SAME_STEP, **keywords)
        session = self.env.copies[0].session
        self._split = shared and session.seat is None and session.game.simultaneous
        self._seats = session.game.n_movers if self._split else 1
        self.observation_space, self.action_space = session.game.spaces(session.seat is None and not shared)
        self.num_envs = self.env.num_envs * self._seats
        super().__init__(self.num_envs, self.observation_space, self.action_space)
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._actions, self._figures, self._began = np.zeros(0), np.zeros((self.env.num_envs, 3)), time.time()
        self.env.sums.append(self._figures)

    @property
    def reset_infos(self) -> list[dict[str, Any]]:
        """Each row's info at its last reset. They are taken out of the batch's only when asked for."""
        for row, info in self._batched_infos.items():
            own = info_of(info, row // self._seats)
            self._reset_infos[row] = {name: value for name, value in own.items() if not name.startswith("final_")}
        self._batched_infos = {}
        return self._reset_infos

    @reset_infos.setter
    def reset_infos(self, infos: list[dict[str, Any]]) -> None:
        self._reset_infos, self._batched_infos = infos, {}

    def reset(self) -> np.ndarray:
        """Reset every copy: copy i with the seed + i, if `seed` has been called."""
        observations, info = self.env.reset(seed=self._seeds[0], options=list(self._options[:: self._seats]))
        self._batched_infos = dict.fromkeys(range(self.num_envs), info)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return observations.reshape(self.num_envs, -1)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.asarray(actions).reshape(self.env.action_space.shape or ())

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.env.step(self._actions)
        if self._split:
            rewards = info.get("final_info", info)["rewards"].reshape(-1)
        self._returns += rewards
        self._lengths += 1
        dones = np.repeat(terminated | truncated, self._seats)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(dones).tolist():
            copy, seat = divmod(row, self._seats)
            (regret, hits, chances), self._batched_infos[row] = self._figures[copy].tolist(), info
            episode = {
                "r": round(float(self._returns[row]), 6),
                "l": int(self._lengths[row]),
                "t": round(time.time() - self._began, 6),
            }
            infos[row] = {
                METRICS[0]: regret,
                METRICS[1]: self.env.copies[copy].session.config.accuracy(hits, chances),
                "terminal_observation": info["final_obs"][copy].reshape(self._seats, -1)[seat],
                "TimeLimit.truncated": not terminated[copy],
                "episode": episode,
            }
        if "final_obs" in info:
            self._returns[dones] = self._lengths[dones] = self._figures[:] = 0
        return observations.reshape(self.num_envs, -1), rewards.astype(np.float32), dones, infos

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name == "action_masks":  # MaskablePPO asks at every step
            masks = self.env.action_masks().reshape(self.num_envs, -1)
            return list(masks if indices is None else masks[list(self._get_indices(indices))])
        if method_name in ("reset", "step"):
            raise InputError(f"the rows cannot {method_name} on their own: call {method_name}() on the SB3VecEnv")
        return [method(*method_args, **method_kwargs) for method in self.get_attr(method_name, indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        rows = self._get_indices(indices)
        if attr_name in ("observation_space", "action_space"):
            return [getattr(self, attr_name) for _ in rows]
        if attr_name == "action_masks" and self._split:
            return [functools.partial(np.ones, self.action_space.n, bool) for _ in rows]  # type: ignore[attr-defined]
        return [getattr(self.env.copies[row // self._seats], attr_name) for row in rows]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        copies = [row // self._seats for row in self._get_indices(indices)]
        self.env.set_attr(attr_name, [value] * len(copies), copies)

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """It does what `Monitor` does, and has no wrappers."""
        return [wrapper_class is sb3.common.monitor.Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


class MetricsCallback(sb3.common.callbacks.BaseCallback):
    """Sends finished episodes' mean `collective_regret` and `task_accuracy` to SB3's logger, and so to TensorBoard.

    They appear under `referral_envs/`. The env must be an `SB3VecEnv`, or be wrapped in the metric wrappers.
    """

    def _on_step(self) -> bool:
        for row in np.flatnonzero(self.locals["dones"]):
            for metric in METRICS:
                if metric in self.locals["infos"][row]:
                    self.logger.record_mean(f"referral_envs/{metric}", self.locals["infos"][row][metric])
        return True
