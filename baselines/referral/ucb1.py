"""UCB1 (Auer, Cesa-Bianchi and Fischer 2002)."""

import numpy as np

from referral_envs import Arms, IndexRule
from referral_envs.toolkit import Values


class Ucb1(IndexRule):
    """UCB1: m + √(2 ln N / n)."""

    name = "ucb1"

    def index(self, arms: Arms) -> Values:
        return arms.mean + np.sqrt(2 * np.log(arms.total) / arms.count)
