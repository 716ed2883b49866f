"""RobustAgg-TS (Wang, Zhang and Chaudhuri 2022)."""

import math
from typing import Annotated, Literal

import numpy as np

from baselines.bandit.pooled_rule import Epsilon, PooledRule
from referral_envs import Feedback, Spec, Turn
from referral_envs.core.settings import Search, Within


class RobustAggTs(PooledRule):
    """The highest draw. Of M players, this one has pulled an arm n times with mean x, and all together N times.

    The draw is from N(pooled mean + ε, c₂ / max(N − M, 1)), and from N(x, c₂ / n) once n ≥ c₁ ln T / ε² + 2M. An arm
    starts at N(0, 1). A player refreshes its distribution only after a round in which it pulled the arm, or with
    `refresh="always"` after every round. `epsilon` defaults to the env's.
    """

    name = "robust-agg-ts"
    epsilon: Epsilon | None = None
    c1: Annotated[float, Within(0, 1e6), Search(0.01, 2, log=True)] = 0.5
    c2: Annotated[float, Within(0, 1e6), Search(0.01, 2, log=True)] = 1.0
    refresh: Literal["pulled", "always"] = "pulled"

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.bias = self.epsilon = spec.epsilon if self.epsilon is None else self.epsilon
        square, self.always = self.bias**2, self.refresh == "always"
        self.enough = (
            self.c1 * spec.variance * math.log(spec.length) / square + 2 * spec.n_seats if square else math.inf
        )
        self.centre, self.sd = np.zeros(self.pulls.shape, np.float32), np.ones(self.pulls.shape, np.float32)
        self.spread = self.c2 * spec.variance
        if spec.gaussian:  # whose means may lie anywhere, so each is pulled first
            self.centre[:] = np.inf
        self.pulled = np.full(spec.n_seats, -1, np.int64)

    def act(self, turn: Turn) -> int:
        return self.best_by(turn, self.random.normal, (self.centre[turn.seat], self.sd[turn.seat]))

    def learn(self, feedback: Feedback) -> None:
        self.count(feedback)
        self.pulled[feedback.seat] = feedback.action

    def sync(self) -> None:
        for player, pulled in enumerate(self.pulled):
            first = max(int(pulled), 0)
            for arm in range(len(self.all_pulls)) if self.always else range(first, pulled + 1):
                if self.all_pulls[arm] > 0:
                    self.centre[player, arm], self.sd[player, arm] = self.posterior(player, arm)
            self.pulled[player] = -1

    def posterior(self, player: int, arm: int) -> tuple[float, float]:
        """The mean and the sd of a player's draws for an arm."""
        n, pooled = self.pulls[player, arm], self.all_pulls[arm]
        if n >= self.enough:
            return self.wins[player, arm] / n, math.sqrt(self.spread / n)
        return self.all_wins[arm] / pooled + self.bias, math.sqrt(self.spread / max(pooled - len(self.pulled), 1))
