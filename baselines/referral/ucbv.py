"""UCB-V (Audibert, Munos and Szepesvári 2007)."""

from typing import Annotated, Any

import numpy as np

from referral_envs import Arms, IndexRule, Spec
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


class Ucbv(IndexRule):
    """UCBV: m + s √(2θ ln N / n) + 3θ ln N / n. The default θ is the paper's, which guarantees logarithmic regret."""

    name = "ucbv"
    theta: Annotated[float, Within(0, 1e6), Search(1e-3, 2, log=True)] = 1.2

    @classmethod
    def check(cls, spec: Spec, settings: dict[str, Any]) -> None:
        spec.refuse_gaussian("its last term needs rewards in [0, 1]")

    def index(self, arms: Arms) -> Values:
        exploration = self.theta * np.log(arms.total) / arms.count
        return arms.mean + arms.sd * np.sqrt(2 * exploration) + 3 * exploration
