"""Linear Thompson sampling (Agrawal and Goyal 2013), with a model for each option."""

import numpy as np

from baselines.linear.base import LinearAgent, Penalty, Prior, Width


class LinTs(LinearAgent):
    """The highest θ̃ᵀx, with θ̃ drawn from N(θ, v²A⁻¹). Only its product with x matters, so that is what is drawn."""

    name = "lin-ts"
    v: Width = 0.01
    penalty: Penalty = 8.0
    prior: Prior = 1.0

    def score(self, model: int) -> float:
        return self.random.normal(self.ridge.mean(model), self.v * np.sqrt(self.ridge.variance(model)))
