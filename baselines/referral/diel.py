"""Distributed interval estimation learning."""

from typing import Annotated

import numpy as np

from referral_envs import Arms, IndexRule
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


class Diel(IndexRule):
    """DIEL: m + c s / √n, the mean reward plus c standard errors. The paper has c = 1."""

    name = "diel"
    steady = True
    c: Annotated[float, Within(0, 1e6), Search(0.3, 4, log=True)] = 1.0

    def index(self, arms: Arms) -> Values:
        return arms.mean + self.c * arms.sd / np.sqrt(arms.count)
