"""UCB2 (Auer, Cesa-Bianchi and Fischer 2002)."""

import math
from typing import Annotated

import numpy as np

from referral_envs import Arms, IndexRule, Spec, Turn
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


class Ucb2(IndexRule):
    """UCB2: m + √((1 + α) ln(eN / τ) / 2τ), played in epochs that take an option's count from τ(r) to τ(r + 1).

    τ(r) = ⌈(1 + α)^r⌉. Between epochs an option's count is its τ, so the count stands for it.
    """

    name = "ucb2"
    first_tries = 1
    alpha: Annotated[float, Within(1e-6, 100), Search(1e-3, 1, log=True)] = 0.00156

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.growth = math.log1p(self.alpha)
        self.scale = (1 + self.alpha) * (4 * spec.variance if spec.gaussian else 1)  # the paper has a variance of ¼
        self.playing = np.zeros((spec.n_seats, spec.n_contexts), np.int64)
        self.until = np.zeros(self.playing.shape)

    def index(self, arms: Arms) -> Values:
        tau = arms.count
        return arms.mean + np.sqrt(self.scale * np.log(np.e * arms.total / tau) / (2 * tau))

    def act(self, turn: Turn) -> int:
        seat, context = turn.seat, turn.context
        action = self.playing[seat, context]
        if not (turn.mask[action] and 0 < self.stats.count(seat, context, action) < self.until[seat, context]):
            action = self.playing[seat, context] = self.best(turn)
            count = self.stats.count(seat, context, action)
            self.until[seat, context] = self.next_tau(count + 2 * self.imagined) - 2 * self.imagined
        return action

    def next_tau(self, n: float) -> float:
        """The least τ(r) above n."""
        if n * self.alpha <= 1:  # up to here τ takes every whole value
            return n + 1
        return max(n + 1, math.ceil(math.exp(self.growth * (math.floor(math.log(n) / self.growth + 1e-9) + 1)) - 1e-9))
