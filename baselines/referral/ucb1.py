"""UCB1 (Auer, Cesa-Bianchi and Fischer 2002)."""

from typing import Annotated

import numpy as np

from referral_envs import Arms, IndexRule
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


class Ucb1(IndexRule):
    """UCB1: m + √(c ln N / n). The paper has c = 2. On Gaussian arms, c is scaled by their variance."""

    name = "ucb1"
    first_tries = 1
    c: Annotated[float, Within(0, 1e6), Search(0.003, 2, log=True)] = 2.0

    def index(self, arms: Arms) -> Values:
        return arms.mean + np.sqrt(self.c * self.variance * np.log(arms.total) / arms.count)
