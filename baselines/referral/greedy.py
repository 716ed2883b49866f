"""The greedy family. m is an option's mean reward, K the number of options and N their total count."""

from typing import Annotated

import numpy as np

from referral_envs import Arms, IndexRule, Turn
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


class Dmt(IndexRule):
    """DMT, distributed mean-tracking: the highest m, always."""

    name = "dmt"
    steady, first_tries = True, 1

    def index(self, arms: Arms) -> Values:
        return arms.mean


class _Explorer(Dmt):
    def exploring(self, turn: Turn) -> float:
        """The chance of a random option, which may pass 1."""
        raise NotImplementedError

    def chance_of(self, turn: Turn, action: int) -> float:
        share = min(self.exploring(turn), 1.0) if self.exploring(turn) >= 0 else 0.0
        return share / turn.n_options + (1 - share) * self.chance_of_best(turn, action)


class EpsilonGreedy(_Explorer):
    """ε-Greedy: explore with chance min(1, cK / (d²N)), where d is the lead of the best m (Auer et al. 2002)."""

    name = "epsilon-greedy"
    c: Annotated[float, Within(0, 1e6), Search(1e-5, 1, log=True)] = 2.73e-05

    def exploring(self, turn: Turn) -> float:
        d = min(self.ranking.lead(turn.seat, turn.context, turn.mask) / np.sqrt(self.variance), 1.0)
        return self.c * turn.n_options / (d * d * self.total(turn))

    def act(self, turn: Turn) -> int:
        greedy = self.best(turn)  # which also brings the lead up to date
        return self.any_option(turn) if self.random.uniform() < self.exploring(turn) else greedy


class EpsilonGreedy1(_Explorer):
    """ε-Greedy1: explore with chance αK / N."""

    name = "epsilon-greedy1"
    alpha: Annotated[float, Within(0, 1e6), Search(1e-3, 10, log=True)] = 0.0342

    def exploring(self, turn: Turn) -> float:
        return self.alpha * turn.n_options / self.total(turn)

    def act(self, turn: Turn) -> int:
        return self.any_option(turn) if self.random.uniform() < self.exploring(turn) else self.best(turn)
