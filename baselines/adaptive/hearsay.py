"""A seat's rewards as `adaptive-agg` keeps them, and what it makes of those that it overhears from its neighbours."""

import numpy as np

from baselines.adaptive.estimator import FULL, likelihood
from referral_envs.routing.evidence import as_tosses, kept, posterior
from referral_envs.toolkit import Values

COUNT, SUM, SLACK, HEARD = range(4)
"""What is kept of each option: n, Σ r and Σ r(1 − r), then from `HEARD` on the same three for what was overheard."""


def sums_of(cells: np.ndarray, first: int, slot: int) -> tuple[float, float, float]:
    """The three sums from `first` on."""
    n, s, slack = cells[first + COUNT, slot], cells[first + SUM, slot], cells[first + SLACK, slot]
    return np.float64(n), np.float64(s), np.float64(slack)


def count(cells: np.ndarray, first: int, slot: int, reward: float) -> None:
    """Add a reward to them."""
    n, s, slack = sums_of(cells, first, slot)
    if n < FULL:
        cells[first + COUNT, slot], cells[first + SUM, slot] = n + 1, s + reward
        cells[first + SLACK, slot] = slack + reward * (1 - reward)


def with_hearsay(
    n: Values, s: Values, heard: Values, heard_sum: Values, slack: Values, usual: float, dispersion: float, rho: Values
) -> tuple[Values, Values]:
    """All that was overheard counts as one other source."""
    heard, heard_sum = as_tosses(heard, heard_sum, slack, usual, dispersion)
    B = kept(heard, rho)
    return n + B * heard, s + B * heard_sum


def judged(
    evidence: Values,
    rho: Values,
    n: float,
    s: float,
    heard: float,
    heard_sum: float,
    slack: float,
    usual: float,
    dispersion: float,
    ease: float,
    spread: float,
    reward: float,
) -> Values:
    """Each candidate's evidence, once it has predicted a reward. Options' means lie around `ease`, by the ρ `spread`."""
    counts, sums = with_hearsay(n, s, heard, heard_sum, slack, usual, dispersion, rho)
    return evidence + likelihood(posterior(counts, sums, spread, ease, 0.0)[0], reward)
