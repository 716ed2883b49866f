"""What the two PettingZoo envs have in common."""

import functools
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from referral_envs.core.errors import InputError
from referral_envs.core.public import Info, shared
from referral_envs.core.settings import Setting, Within
from referral_envs.interfaces.rendering import METADATA, Renderer
from referral_envs.interfaces.session import Independent, Session
from referral_envs.interfaces.stepper import Show, Step, stepper


class Roster(Independent):
    """A fixed roster of agents, one for each seat: a newcomer takes over a seat and its name."""

    metadata = METADATA
    _in_rounds = False

    def __init__(
        self, env_id: str, render_mode: str | None = None, max_cycles: int | None = None, **keywords: Any
    ) -> None:
        self.render_mode, self._renderer = render_mode, Renderer(render_mode)
        self.max_cycles = Setting("max_cycles", Annotated[int, Within(1, 2**62)] | None).checked(max_cycles)
        """Truncate an episode after so many steps of the simulation."""
        self.session = Session(env_id, keywords, self._in_rounds)
        if self.session.seat is not None or (self._in_rounds and not self.session.game.simultaneous):
            raise InputError(f"{env_id} has no {type(self).__name__}: it is one seat, or its family has no rounds")
        in_turns = self.session.in_rounds or not self.session.game.simultaneous
        self.metadata = METADATA | {"name": env_id, "is_parallelizable": not in_turns}
        self.possible_agents = self.session.config.agent_names
        self._nobody = dict.fromkeys(self.possible_agents, False)
        self._public: Any = None
        self.agents: list[str] = []
        self._random: np.random.Generator | None = None
        self._steps = 0
        self._hot: tuple[Step, Show] | None = None

    @property
    def problem(self) -> Any:
        """The truth, which agents are not shown."""
        return self.session.problem

    @functools.cached_property
    def observation_spaces(self) -> dict[str, spaces.Box]:
        """Each agent's observation space."""
        return dict.fromkeys(self.possible_agents, self.session.game.spaces(False)[0])

    @functools.cached_property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:
        """Each agent's own action space."""
        return {agent: spaces.Discrete(self.session.config.n_actions) for agent in self.possible_agents}

    @functools.cached_property
    def state_space(self) -> spaces.Box:
        """The space of `state`."""
        return spaces.Box(*self.session.config.bounds, (self.session.config.state_size,), np.float32)

    def observation_space(self, agent: str) -> spaces.Box:
        """An agent's observation space."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """An agent's action space: the same object on every call."""
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        """Everything that the agents have observed between them, and nothing of the truth."""
        if self.session.simulation is None:
            raise ResetNeeded("call reset() before state()")
        return self.session.simulation.state()

    def render(self) -> Any:
        """A picture, text, or nothing, as `render_mode` says."""
        return self._renderer.render(self.session)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    def _reset(self, seed: int | None, options: dict[str, Any] | None) -> tuple[np.ndarray, Info]:
        """The first observation and info. There are no `agents` until the caller has finished the reset."""
        seed, instance = self.session.checked(seed, options)
        if seed is not None or self._random is None:
            self._random = np.random.default_rng(seed)
        self.agents, self._steps = [], 0
        self.session.reset(seed, instance, self._random)
        same = self._public is self.session.simulation.public
        observations, info = (self._hot if self._hot and same else self._bind())[1](False)
        if self.render_mode == "human":
            self.render()
        return observations, self._no_news | info

    def _bind(self) -> tuple[Step, Show]:
        simulation = self.session.simulation
        self._hot, self._public = stepper(simulation, self.session.game.simultaneous), simulation.public
        self._no_news = shared(self._public.no_news())
        return self._hot

    def _count_step(self) -> bool:
        """Count a step of the simulation, show it if a human is watching, and return whether that was the last allowed."""
        self._steps += 1
        if self.render_mode == "human":
            self.render()
        return self._steps == self.max_cycles

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_hot": None}
