"""Thompson sampling (Thompson 1933)."""

import numpy as np

from referral_envs import Arms, IndexRule
from referral_envs.toolkit import Values


class Thompson(IndexRule):
    """The highest draw from Beta(1 + successes, 1 + failures). A reward r is r successes and 1 − r failures."""

    name = "thompson"

    def index(self, arms: Arms) -> Values:
        a = arms.mean * arms.count  # the two imaginary rewards are the prior
        return self.random.beta(np.maximum(a, 1), np.maximum(arms.count - a, 1))
