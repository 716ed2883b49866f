"""The greedy family. m is an option's mean reward, K the number of options and N their total count."""

from typing import Annotated

from referral_envs import Arms, IndexRule, Turn
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


class Dmt(IndexRule):
    """DMT, distributed mean-tracking: the highest m, always."""

    name = "dmt"
    steady = True

    def index(self, arms: Arms) -> Values:
        return arms.mean


class EpsilonGreedy(Dmt):
    """ε-Greedy: explore with chance min(1, cK / (d²N)), where d is the lead of the best m (Auer et al. 2002)."""

    name = "epsilon-greedy"
    c: Annotated[float, Within(0, 1e6), Search(1e-5, 1, log=True)] = 2.73e-05

    def act(self, turn: Turn) -> int:
        greedy = self.best(turn)
        d = min(self.ranking.lead(turn.seat, turn.context, turn.mask), 1.0)
        explores = self.random.uniform() * d * d * self.total(turn) < self.c * turn.n_options
        return self.any_option(turn) if explores else greedy


class EpsilonGreedy1(Dmt):
    """ε-Greedy1: explore with chance αK / N."""

    name = "epsilon-greedy1"
    alpha: Annotated[float, Within(0, 1e6), Search(1e-3, 10, log=True)] = 0.0342

    def act(self, turn: Turn) -> int:
        explores = self.random.uniform() * self.total(turn) < self.alpha * turn.n_options
        return self.any_option(turn) if explores else self.best(turn)
