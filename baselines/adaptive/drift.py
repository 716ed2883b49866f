"""The past is one more source of evidence from elsewhere: ρ is then how far a mean moves in one period."""

import numpy as np

from baselines.adaptive.estimator import CANDIDATES, Trust, likelihood
from referral_envs.routing.evidence import kept
from referral_envs.toolkit import Struct, Values, fill

SCALE = 1 / 16
"""The candidates for drift are so much smaller than those for differences between players."""
CALM = 3.5
"""The prior odds that nothing drifts."""
USUAL_DRIFT = 0.004
"""Any other candidate's prior weight is 1 / (1 + ρ / this)."""


class Drift(Struct):
    """Follows one option for each seat and topic under all sixteen candidates, and scores them by its rewards.

    Each option starts with `prior_count` imaginary rewards. An item of `trust` is whoever has a rate of their own.
    """

    def __init__(self, shape: tuple[int, int], n_items: int, prior_count: float) -> None:
        prior = 1 / (1 + SCALE * CANDIDATES / USUAL_DRIFT)
        prior[0] = CALM * prior[1:].sum()
        self.trust, self.prior_count = Trust(n_items, prior, 1.0, SCALE), prior_count
        self.followed = np.zeros(shape, np.int64)
        self.sums = np.zeros((*shape, 2, len(CANDIDATES)), np.float32)
        """The count and the sum of its rewards, under each candidate."""

    def follow(self, seat: int, topic: int, action: int, n: float, s: float) -> None:
        """Turn to an option that has had n rewards with the sum s."""
        self.followed[seat, topic], self.sums[seat, topic, 0], self.sums[seat, topic, 1] = action, n, s

    def add(self, seat: int, topic: int, item: int, reward: float, prior_mean: float, weight: float) -> None:
        """Count a reward of the option that is followed. It is worth `weight` coin tosses."""
        state = self.trust.evidence[item], self.sums[seat, topic, 0], self.sums[seat, topic, 1]
        fill(state, self.with_reward, (*state, reward, prior_mean, weight))
        self.trust.scored += 1

    def with_reward(
        self, evidence: Values, n: Values, s: Values, reward: float, prior_mean: float, weight: float
    ) -> tuple[Values, Values, Values]:
        mean = (s + self.prior_count * prior_mean) / (n + self.prior_count)
        return evidence + weight * likelihood(mean, reward), n + 1, s + reward

    def age(self, seat: int, topic: int) -> None:
        """Let a period pass."""
        sums = self.sums[seat, topic, 0], self.sums[seat, topic, 1]
        fill(sums, self.aged, (*sums, self.trust.grid))

    def aged(self, n: Values, s: Values, rho: Values) -> tuple[Values, Values]:
        B = kept(n + self.prior_count, rho)
        return B * n, B * s
