"""KL-UCB (Garivier and Cappé 2011)."""

from typing import Annotated

import numpy as np

from referral_envs import Arms, IndexRule
from referral_envs.core.settings import Search, Within
from referral_envs.toolkit import Values


class KlUcb(IndexRule):
    """Each option once, then the highest q with n kl(x, q) ≤ ln t + c ln ln t, after t pulls in all.

    The paper proves its bound for c = 3, and advises c = 0.
    """

    name = "kl-ucb"
    imagined, first_tries = False, 1
    c: Annotated[float, Within(0, 1e6), Search(0, 3)] = 0.0

    def index(self, arms: Arms) -> Values:
        allowance = np.log(np.maximum(arms.total, 1))
        if self.c > 0:
            allowance += self.c * np.log(np.maximum(allowance, 1))
        if self.gaussian:  # kl(x, q) = (q − x)² / 2σ²
            return arms.mean + np.sqrt(2 * self.variance * allowance / arms.count)
        return np.where(arms.count > 0, kl_bound(arms.mean, allowance / np.maximum(arms.count, 1)), np.inf)


def kl_bound(mean: Values, delta: Values) -> Values:
    """The q above x for which the Bernoulli divergence kl(x, q) is δ.

    With z = ln((1 − x) / (1 − q)), kl = (1 − x) z − x ln(q / x), which is nearly straight. One Newton step from its
    series in √δ gives q − x to 0.1%. For a tiny δ the series alone is closer, since the step rounds in float32.
    """
    x, rest = np.maximum(mean, 1e-12), np.maximum(1 - mean, 1e-12)
    z = np.sqrt(2 * delta * x / rest) + delta * (2 - x) / (3 * rest)
    q = x + rest * (1 - _decay(z))
    step = (rest * z - x * np.log(q / x) - delta) * q / np.maximum(q - x, 1e-12)
    return x + rest * (1 - _decay(np.where(delta < 1e-2 * x * rest + 1e-7, z, z - step)))


def _decay(z: Values) -> Values:
    """e^−z, kept clear of the subnormal numbers, which are slow."""
    return np.exp(-np.minimum(z, 30))
