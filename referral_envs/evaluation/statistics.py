"""Intervals, tests and scores. Runs are the unit of evidence, and agents are paired on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

LEVEL = 0.05
MAX_SCORE = 10.0
"""Scores stop at ± this, a factor of 1024 in regret, so that an agent with no regret still has one."""


class Shared(NamedTuple):
    """Runs that each hold out part of one table are not independent evidence about new tasks."""

    overlap: float = 0.0
    """The ratio of held-out to other tasks. It keeps the error from shrinking with the runs (Nadeau and Bengio 2003)."""
    doubt: float = 0.0
    """The standard error of what all the runs have in common."""


NONE_SHARED = Shared()


def standard_error(values: np.ndarray, shared: Shared = NONE_SHARED) -> np.ndarray:
    """Of the mean over the first axis. One run has none: NaN."""
    n = len(values)
    return (
        np.hypot(values.std(axis=0, ddof=1) * np.sqrt(1 / n + shared.overlap), shared.doubt)
        if n > 1
        else np.nan * values[0]
    )


def interval(values: np.ndarray, shared: Shared = NONE_SHARED) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over the first axis, and the ends of its 95% Student interval. Runs that have NaN are left out."""
    if (missing := np.isnan(values)).any() and (missing.any(axis=0) & ~missing.all(axis=0)).any():
        columns = [
            each if np.isnan(each).all() else each[~np.isnan(each)] for each in values.reshape(len(values), -1).T
        ]
        mean, low, high = np.array([interval(each, shared) for each in columns]).T.reshape(3, *values.shape[1:])
        return mean, low, high
    mean, half = values.mean(axis=0), special.stdtrit(max(len(values) - 1, 1), 0.975) * standard_error(values, shared)
    return mean, mean - half, mean + half


def p_value(estimate: float, error: float, freedom: int) -> float:
    """Two-sided, for a Student statistic. With no spread at all, any difference is certain and none is a tie."""
    if freedom < 1 or estimate == 0 or np.isnan(error):
        return 1.0
    return float(2 * special.stdtr(freedom, -abs(estimate) / error)) if error > 0 else 0.0


def paired_t(difference: np.ndarray, shared: Shared = NONE_SHARED) -> float:
    """The p-value of the paired t-test."""
    return p_value(difference.mean(), float(standard_error(difference, shared)), len(difference) - 1)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's adjustment: rejecting where these are below α keeps the chance of any false rejection below α."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def wins(first: np.ndarray, second: np.ndarray) -> float:
    """The share of paired runs in which `first` is the higher, with ties counting half."""
    return float(np.mean((np.sign(first - second) + 1) / 2))


def improvement(first: np.ndarray, second: np.ndarray) -> float:
    """The chance that any run of `first` is higher than any of `second`, with ties counting half.

    This is the probability of improvement of Agarwal et al. (2021) and rliable: Mann and Whitney's U, as a share.
    """
    ordered = np.sort(second)
    return float(
        np.mean(np.searchsorted(ordered, first, "left") + np.searchsorted(ordered, first, "right")) / 2 / len(second)
    )


def score(regret: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """log₂(the reference's regret / this regret): 0 equals the reference, and +1 halves its regret."""
    tiny = np.finfo(float).tiny
    return np.clip(np.log2(reference + tiny) - np.log2(regret + tiny), -MAX_SCORE, MAX_SCORE)


class Estimate(NamedTuple):
    """A value, its 95% interval, and the p-value against 0. The interval leaves out 0 exactly when p is below 5%."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p: float = 1.0


def mean_score(tasks: Sequence[tuple[np.ndarray, np.ndarray]]) -> Estimate:
    """The mean over tasks of one agent's `score` against another, from their regrets on the runs that both have.

    The error is the jackknife's. Run r of every task has the same instance and luck, so those are left out together.
    """
    lengths = [min(map(len, task)) for task in tasks]
    value, shifts = 0.0, np.zeros(max(lengths))
    for (own, other), n in zip(tasks, lengths, strict=True):
        own, other = own[:n], other[:n]
        value += float(score(own.mean(), other.mean())) / len(tasks)
        without = score(*(np.maximum(each.sum() - each, 0) for each in (own, other)))
        shifts[:n] += (without - without.mean()) * np.sqrt((n - 1) / n) / len(tasks)
    n, error = min(lengths), float(np.sqrt((shifts**2).sum()))
    if error < 1e-12:  # with no spread to go by, there is only the chance that every run falls on one side
        p = 0.5 ** (n - 1)
        return Estimate(value, *(value if p < LEVEL else np.nan,) * 2, p if abs(value) > 1e-12 else 1.0)
    if n < 2:
        return Estimate(value)
    half = special.stdtrit(n - 1, 1 - LEVEL / 2) * error
    return Estimate(value, max(value - half, -MAX_SCORE), min(value + half, MAX_SCORE), p_value(value, error, n - 1))
