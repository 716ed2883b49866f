"""How much is evidence from elsewhere worth? The formulas behind `adaptive-agg` and `Router`.

Let the means of two sources differ with a variance of ρ times that of one reward. Then n rewards from one tell as much
about the other as n / (1 + nρ) of its own: ρ = 0 is pooling, and ρ = ∞ is learning alone. A source may be a player, a
topic, a region of the features, or the past.
"""

import numpy as np

from referral_envs.toolkit import Values

UNSURE, GRADED = 0.6, 0.02
"""A cell's rewards are taken to vary as all cells' do, until its own sum of squares passes about the first. And all of them are
taken to be coin tosses, until theirs passes the second."""


def kept(n: Values, rho: Values) -> Values:
    """B = 1 / (1 + nρ): the share of n rewards that counts elsewhere."""
    return 1 / (1 + n * rho)


def posterior(n: Values, s: Values, rho: Values, centre: Values, doubt: Values) -> tuple[Values, Values]:
    """A source's mean, and 1 / its effective count, after n rewards that sum to s.

    `centre` estimates the sources' common mean, and `doubt` is 1 / the count behind it, this source's part included.
    """
    B = kept(n, rho)
    return B * (centre + rho * s), B * (rho + B * doubt)


def as_tosses(n: Values, s: Values, slack: Values, usual: float, dispersion: float) -> tuple[Values, Values]:
    """The count and sum of the coin tosses that say as much as n rewards with the sum s and Σ r(1 − r) = `slack`.

    Rewards between 0 and 1 vary less than tosses do, so each counts for more. That is in doubt where they lie far from the
    `usual` reward. Rewards of 0 and 1 count as they are.
    """
    mean = s / np.maximum(n, 1e-9)
    spread, stray = s * (1 - mean), (mean - usual) * (mean - usual)
    squares = np.maximum(spread - slack, 0) + UNSURE * np.maximum(dispersion, 2 * stray)
    weight = np.maximum((spread + UNSURE) / squares, 1)
    return weight * n, weight * s


def squares(n: Values, s: Values, slack: Values) -> tuple[Values, Values]:
    """Some rewards' sum of squares around their mean, and what it would be if each were tossed as a coin."""
    spread = s * (n - s) / np.maximum(n, 1e-9)
    return np.maximum(spread - slack, 0), np.maximum(spread - slack / np.maximum(n, 1), 0)


def typical(n: float, s: float, own: float, tossed: float) -> tuple[float, float]:
    """The usual reward, and the rewards' variance over that of coin tosses. The totals are over all cells; see `squares`."""
    return s / max(n, 1e-9), max((own + GRADED) / (tossed + GRADED), 1e-6)


def reach(v: Values, stake: Values, optimism: float) -> Values:
    """a = z²v, where v is 1 / the effective count, z² = `optimism` × ln(1 + stake), and the stake is decisions left × v."""
    return optimism * v * np.log(1 + stake)


def upper(mean: Values, variance: Values, a: Values, skew: float) -> Values:
    """The index mean + z × sd, for a = z²v.

    A reward's `variance` is moved to what it would be if the mean lay the share `skew` of the way to the index. So 1
    gives Wilson's bound, and ⅔ is close to KL-UCB's.
    """
    bend, scale = skew * a * (0.5 - mean), 1 + skew * skew * a
    return mean + (bend + np.sqrt(bend * bend + a * scale * np.maximum(variance, 0))) / scale
