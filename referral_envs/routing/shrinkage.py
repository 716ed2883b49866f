"""Thin evidence is pulled toward what the rest of the table suggests, by as much as the table shows to be right.

An expert's mean on a topic = the topic's level + the expert's level + what is particular to the two. How much each of the
last two varies is estimated from the means themselves (Paule and Mandel 1982). No estimate is moved further than two
standard errors, so that one true specialist among many ordinary experts is not lost (Efron and Morris 1972).
"""

from typing import NamedTuple

import numpy as np

from referral_envs.routing.sample import ratio

_MOST_DOUBT = 20
"""However alike the experts look, the average expert never outweighs more than so many of an expert's own tasks."""
_TINY = 1e-14


class Shrunk(NamedTuple):
    """Topics × experts, but for `level_variance`."""

    reward: np.ndarray
    variance: np.ndarray
    level_variance: np.ndarray
    """For each expert, that of its level over all topics."""


def shrink(reward: np.ndarray, size: np.ndarray, noise: np.ndarray) -> Shrunk:
    """From means over `size` tasks, of which each has the variance `noise`. All are topics × experts."""
    known, noise = size > 0, np.maximum(noise, _TINY)
    error = np.where(known, ratio(noise, size), np.inf)
    freedom = known.sum() - known.any(axis=0).sum() - known.any(axis=1).sum() + 1
    particular, level = 0.0, np.zeros(reward.shape[1])
    for _ in range(3):
        weight = 1 / (error + particular)
        for _ in range(10):
            topic = ratio((weight * (reward - level)).sum(axis=1), weight.sum(axis=1))[:, None]
            level = ratio((weight * (reward - topic)).sum(axis=0), weight.sum(axis=0))
        particular = true_variance(reward - topic - level, error, freedom)

    precision = (1 / (error + particular)).sum(axis=0)
    level_error = np.where(precision > 0, ratio(np.ones(1), precision), np.inf)
    between = true_variance(
        level - np.average(level, weights=precision + _TINY), level_error, known.any(axis=0).sum() - 1
    )
    between = max(between, noise.mean() / _MOST_DOUBT)
    trust = between / (between + level_error)
    centre, level_variance = np.average(level, weights=trust + _TINY), between * (1 - trust)
    shrunk, variance = pull(reward, error, topic + centre + trust * (level - centre), level_variance, particular)
    return Shrunk(shrunk, variance, level_variance)


def pull(
    mean: np.ndarray, error: np.ndarray, prior: np.ndarray, prior_variance: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """Means whose errors have the variance `error`, pulled toward a `prior` from which the truth varies by `spread`.

    Returns the estimates and their variances.
    """
    trust, leeway = spread / (spread + error + _TINY), 2 * np.sqrt(error)
    estimate = np.clip(prior + trust * (mean - prior), mean - leeway, mean + leeway).clip(0, 1)
    return estimate, spread * (1 - trust) + (1 - trust) ** 2 * prior_variance


def true_variance(deviation: np.ndarray, error: np.ndarray, freedom: float) -> float:
    """The variance that deviations have beyond their `error`: that with which their χ² equals its degrees of freedom."""
    if freedom < 1:
        return 0.0
    known = np.isfinite(error)
    squares, error, variance = deviation[known] ** 2, error[known] + _TINY, 0.0
    for _ in range(50):  # Newton's method on 1 / χ², which is nearly linear
        weight = 1 / (error + variance)
        found = weight @ squares
        if found <= freedom * (1 + 1e-6):
            break
        variance += found * (found / freedom - 1) / (weight**2 @ squares)
    return float(variance)
