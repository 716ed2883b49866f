"""SquareCB (Foster and Rakhlin 2020), with ridge regression as its oracle."""

from typing import Annotated

import numpy as np

from baselines.linear.base import LinearAgent, Penalty, Prior
from referral_envs import Spec, Turn
from referral_envs.core.settings import Search, Within


class SquareCb(LinearAgent):
    """Each of K options but the best is taken with chance 1 / (K + γ · its predicted gap), and the best with the rest.

    At a seat's t-th decision, γ is `gamma` × √t.
    """

    name = "squarecb"
    uses_variance = False
    gamma: Annotated[float, Within(0, 1e12), Search(3, 30_000, log=True)] = 10_000.0
    penalty: Penalty = 8.0
    prior: Prior = 1.0

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.decisions, self.chances = np.zeros(spec.n_seats), np.zeros(spec.n_actions)

    def act(self, turn: Turn) -> int:
        best, rest = self.best(turn), 1.0
        self.decisions[turn.seat] += 1
        gamma = self.gamma * np.sqrt(self.decisions[turn.seat])
        for action in range(self.n_actions):
            gap = np.float64(self.scores[best] - self.scores[action])
            self.chances[action] = 1 / (turn.n_options + gamma * gap) if turn.mask[action] and action != best else 0.0
            rest -= self.chances[action]
        self.chances[best] = rest
        return self.random.choice(self.chances)

    def chance_of(self, turn: Turn, action: int) -> float:
        return self.chances[action]
