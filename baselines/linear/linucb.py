"""LinUCB with disjoint models (Li, Chu, Langford and Schapire 2010)."""

import numpy as np

from baselines.linear.base import LinearAgent, Penalty, Prior, Width


class LinUcb(LinearAgent):
    """The highest θᵀx + α √(xᵀA⁻¹x)."""

    name = "linucb"
    alpha: Width = 0.1
    penalty: Penalty = 4.0
    prior: Prior = 0.9

    def score(self, model: int) -> float:
        return self.ridge.mean(model) + self.alpha * np.sqrt(self.ridge.variance(model))
