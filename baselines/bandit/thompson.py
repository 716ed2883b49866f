"""Thompson sampling (Thompson 1933)."""

import numpy as np

from referral_envs import Arms, IndexRule
from referral_envs.toolkit import Values


class Thompson(IndexRule):
    """The highest draw from Beta(1 + successes, 1 + failures). A reward r is r successes and 1 − r failures.

    On Gaussian arms it is each arm once, and then the highest draw from N(x, σ² / n).
    """

    name = "thompson"
    first_tries = 1

    def index(self, arms: Arms) -> Values:
        if self.gaussian:
            return self.random.normal(arms.mean, np.sqrt(self.variance / arms.count))
        a = arms.mean * arms.count  # the two imaginary rewards are the prior
        return self.random.beta(np.maximum(a, 1), np.maximum(arms.count - a, 1))
