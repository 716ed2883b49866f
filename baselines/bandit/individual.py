"""The papers' baselines that share nothing. An arm has had n pulls with mean x, and L = ln T.

On Gaussian arms, c is scaled by their variance.
"""

import math
from typing import Annotated

import numpy as np

from referral_envs import Arms, IndexRule, Spec
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


class IndividualUcb(IndexRule):
    """Individual-UCB: each arm once, then the highest x + √(cL / n)."""

    name = "individual-ucb"
    families = ("bandit",)
    imagined, steady, first_tries = False, True, 1
    c: Annotated[float, Within(0, 1e6), Search(0.01, 4, log=True)] = 2.0

    def setup(self, spec: Spec) -> None:
        super().setup(spec)
        self.c_log = self.c * spec.variance * math.log(spec.length)

    def index(self, arms: Arms) -> Values:
        return arms.mean + np.sqrt(self.c_log / arms.count)


class IndividualTs(IndexRule):
    """Individual-TS: the highest draw from N(x, c / n), with n at least 1."""

    name = "individual-ts"
    families = ("bandit",)
    imagined, first_tries = False, 1
    c: Annotated[float, Within(0, 1e6), Search(0.01, 2, log=True)] = 1.0

    def index(self, arms: Arms) -> Values:
        return self.random.normal(arms.mean, np.sqrt(self.c * self.variance / np.maximum(arms.count, 1)))
