"""Distributed interval estimation learning."""

import numpy as np

from referral_envs import Arms, IndexRule
from referral_envs.toolkit import Values


class Diel(IndexRule):
    """DIEL: m + s / √n, the mean reward plus its standard error."""

    name = "diel"
    steady = True

    def index(self, arms: Arms) -> Values:
        return arms.mean + arms.sd / np.sqrt(arms.count)
