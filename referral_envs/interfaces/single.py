"""The Gymnasium env of every id."""

import copy
import dataclasses
from typing import Any

import gymnasium
import numpy as np

from referral_envs.interfaces.rendering import METADATA, Renderer
from referral_envs.interfaces.session import Independent, Session
from referral_envs.interfaces.stepper import Show, Step, needs_reset, stepper


class DeclaredSpec:
    """An env's `spec`, which says whether it is nondeterministic. Gymnasium's registry knows that by id alone."""

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        return None if env is None else vars(env).get("_spec")

    def __set__(self, env: Any, spec: Any) -> None:
        env._spec = dataclasses.replace(spec, nondeterministic=True) if spec and env.nondeterministic else spec


class Env(Independent, gymnasium.Env[np.ndarray, Any]):
    """All movers of a simulation as one agent, or one seat of it. `gym.make` passes the id and the keywords."""

    metadata = dict(METADATA)  # noqa: RUF012
    spec = DeclaredSpec()

    def __init__(self, env_id: str, render_mode: str | None = None, **keywords: Any) -> None:
        self._renderer = Renderer(render_mode)
        self.render_mode, self.metadata = render_mode, dict(METADATA)
        self.session = Session(env_id, keywords)
        self.nondeterministic = self.session.config.nondeterministic
        self._joint = self.session.game.simultaneous and self.session.seat is None
        self.observation_space, self.action_space = self.session.game.spaces(self._joint)
        self._step: Step = needs_reset
        self._continue: Show | None = None

    @property
    def problem(self) -> Any:
        """The truth, which agents are not shown."""
        return self.session.problem

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. `options={"instance": i}` pins another problem, or with None lets each reset draw one."""
        if seed is None and not options and self._continue is not None:
            if self.session.watches:
                self.session.leave_episode()
            return self._continue(True)
        self.start(*self.session.checked(seed, options))
        return self._bind()(False)

    def start(self, seed: int | None, instance: int | None) -> None:
        """A reset with checked arguments that shows nothing. Until the next whole one, `step` raises."""
        self._step, self._continue = needs_reset, None
        super().reset(seed=seed)
        self.session.reset(seed, instance, self.np_random)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Play an action. One outside the action space raises and changes nothing."""
        return self._step(action)

    def action_masks(self) -> np.ndarray:
        """The available actions as flat bools, as MaskablePPO wants them."""
        config, stepped = self.session.config, self.session.stepped
        if stepped is not None and "action_mask" in stepped.public.info:
            return stepped.public.action_mask.astype(bool)
        return np.ones(config.n_actions * (config.n_seats if self._joint else 1), bool)

    def render(self) -> Any:
        """A picture, text, or nothing, as `render_mode` says."""
        return self._renderer.render(self.session)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def consult(self, method: str, *args: Any) -> Any:
        """Call a method of the session. Wrappers use this, since it also works through a vector env's `call`."""
        return getattr(self.session, method)(*args)

    @property
    def vector_row(self) -> int:
        """Its place in a vector env, which a wrapper sets through `set_attr`."""
        return self.session.row

    @vector_row.setter
    def vector_row(self, row: int) -> None:
        self.session.row = row

    def sibling(self) -> "Env":
        """Before any reset: another env with the same keywords, which shares their data."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), session=copy.copy(self.session))
        return other

    def _bind(self) -> Show:
        step, show = (self._renderer.showing(each, self.session) for each in stepper(self.session.stepped, self._joint))
        self._step, self._continue = step, show if self.session.continues else None
        return show

    def _bind_and_step(self, action: Any) -> Any:
        self._bind()
        return self._step(action)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {
            "_step": needs_reset if self._step is needs_reset else self._bind_and_step,
            "_continue": None,
        }
