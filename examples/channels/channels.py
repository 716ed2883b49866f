"""A family of your own: radios that share channels. Two that choose the same one collide, and neither gets through.

pip install examples/channels
referral-envs evaluate Channels-v0 --agent take-turns --agent thompson --agent random
"""

from typing import Annotated

import numpy as np

from referral_envs import CompiledAgent, Config, Family, Feedback, InputError, RoundState, Run, Simulation, Spec, Turn
from referral_envs.core.settings import Period, Within
from referral_envs.toolkit import key, uniforms, unit, word


class ChannelsConfig(Config):
    """The keywords of `gym.make("Channels-v0", ...)`."""

    horizon: Period = 2000
    n_radios: Annotated[int, Within(1, 1000)] = 3
    n_channels: Annotated[int, Within(1, 1000)] = 8

    def prepare(self) -> None:
        if self.n_radios > self.n_channels:
            raise InputError(f"n_radios ({self.n_radios}) must be at most n_channels ({self.n_channels})")
        self.n_seats, self.n_actions, self.observation_size = self.n_radios, self.n_channels, self.n_channels


class Channels(Simulation):
    """The truth and the rules. A lone radio on a channel gets through with that channel's chance."""

    def __init__(self, config: ChannelsConfig, run: Run, public: RoundState) -> None:
        super().__init__(config, run, public)
        self.chances = uniforms(key("channels", run.instance), (config.n_channels,))
        self.best = np.argsort(-self.chances)[: config.n_radios]
        self.luck = key("luck", run.seed)
        self.users = np.zeros(config.n_channels, np.int64)
        self.wins, self.tries = np.zeros((2, config.n_radios, config.n_channels))

    def play_round(self, actions: np.ndarray, rewards: np.ndarray) -> tuple[float, int]:
        self.users[:] = 0
        for channel in actions:
            self.users[channel] += 1
        luck, regret, hits = word(self.luck, self.public.round), 0.0, 0
        for radio, channel in enumerate(actions):
            chance = self.chances[channel] if self.users[channel] == 1 else 0.0
            rewards[radio] = unit(word(luck, radio)) < chance
            regret += self.chances[self.best[radio]] - chance
            hits += chance >= self.chances[self.best[-1]]
        return regret, hits

    def remember(self) -> None:
        for radio, channel in enumerate(self.actions):
            self.tries[radio, channel] += 1
            self.wins[radio, channel] += self.public.rewards[radio]

    def observe(self, mover: int, out: np.ndarray) -> None:
        """How often this radio has got through on each channel."""
        for channel in range(len(out)):
            out[channel] = (self.wins[mover, channel] + 1) / (self.tries[mover, channel] + 2)

    def best_action(self, turn: Turn, criterion: int) -> int:
        return self.best[turn.seat]

    @property
    def problem(self) -> np.ndarray:
        return self.chances.copy()


class TakeTurns(CompiledAgent):
    """The radios pool what they learn, and radio i takes the channel that looks i-th best. So they never collide."""

    families = ("channels",)

    def setup(self, spec: Spec) -> None:
        self.wins, self.tries = np.ones(spec.n_actions), np.full(spec.n_actions, 2.0)
        self.order = np.arange(spec.n_actions)

    def act(self, turn: Turn) -> int:
        return self.order[turn.seat]

    def learn(self, feedback: Feedback) -> None:
        self.wins[feedback.action] += feedback.reward
        self.tries[feedback.action] += 1

    def sync(self) -> None:
        self.order[:] = np.argsort(-self.wins / self.tries - 1 / np.sqrt(self.tries), kind="mergesort")


FAMILY = Family(
    name="channels",
    title="Shared channels",
    envs={"Channels-v0": ChannelsConfig},
    one_seat={"Radio-v0": "Channels-v0"},
    simulation=Channels,
    reference="thompson",
    borrows=("thompson", "ucb1"),
)
