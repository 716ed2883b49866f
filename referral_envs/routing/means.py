"""Each expert's mean on each topic, corrected for the tasks that it happened to get, and how sure that is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from referral_envs.routing import difficulty, logs
from referral_envs.routing.sample import COST, QUALITY, Sample, ratio

Z95 = 1.959964
_BORROWED = 10
"""A topic's noise is estimated as if it had so many more tasks, as noisy as the whole table's."""


class Means(NamedTuple):
    """Arrays of groups × experts. Where an expert has no rows, its `size` is 0."""

    reward: np.ndarray
    cost: np.ndarray
    rows: np.ndarray
    size: np.ndarray
    """How many tasks, drawn at random, the rows are worth."""
    variance: np.ndarray
    """Of `reward`, as an estimate of the mean on new tasks."""
    cost_variance: np.ndarray
    noise: np.ndarray
    """The variance of one result, less what a task's difficulty explains. It is the same for all of a group's experts."""
    tilt: np.ndarray
    doubt: np.ndarray
    """See `difficulty.Fit` for these two."""
    stand_in_cost: np.ndarray
    """Of a task that the expert did not meet."""


def interval(mean: np.ndarray, variance: np.ndarray, size: np.ndarray, graded: bool) -> np.ndarray:
    """The ends of Wilson's 95% interval for a mean in [0, 1], which stays sound near 0 and 1. One task gives none: NaN.

    The variance of `graded` scores does not follow from their mean, so they take Student's quantile.
    """
    from scipy import special

    bound, quantile = mean * (1 - mean), special.stdtrit(np.maximum(size - 1, 1), 0.975) if graded else Z95
    spread = np.where(bound > 1e-12, quantile**2 * ratio(variance, bound), Z95**2 * ratio(np.ones(1), size))
    half = np.sqrt(spread * np.maximum(bound, 0) + spread**2 / 4)
    low, high = (np.where(size > 1, (mean + spread / 2 + side * half) / (1 + spread), np.nan) for side in (-1, 1))
    return np.array([np.minimum(low, mean), np.maximum(high, mean)])


def by_group(sample: Sample) -> Means:
    """The corrected means."""
    answers, pair = sample.answers, sample.cell_pair
    weight = _cell_weights(sample)
    total, squares = sample.totals(weight), sample.totals(weight**2)
    size = ratio(total**2, squares)

    def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weighted mean, the variance of one value, and that of the mean."""
        mean = ratio(sample.totals(weight * values), total)
        errors, unbiased = (values - mean.ravel()[pair]) ** 2, ratio(size, size - 1 - 1e-12)
        spread = unbiased * ratio(sample.totals(weight * errors), total)
        return mean, spread, unbiased * ratio(sample.totals(weight**2 * errors), total**2)

    reward, spread, variance = moments(answers.cell_means[:, QUALITY])
    cost_variance = 0 * size if answers.cost is None else moments(answers.cell_means[:, COST])[2]
    freedom = np.maximum(size - 1, 0)
    noise = _noise(sample, (spread * freedom).sum(axis=1), freedom.sum(axis=1))
    rows = sample.totals(np.diff(answers.cell_rows)).astype(np.int64)
    cost, stand_in = costs(sample)
    means = Means(reward, cost, rows, size, variance, cost_variance, noise, 0 * reward, 0 * reward, stand_in)
    if sample.shared:
        return _on_shared_tasks(sample, means, spread)
    if answers.weight is None:
        return means
    excess = sample.totals(answers.cell_sums(answers.weight - 1))
    blind = logs.unseen(total, excess, sample.group_totals(sample.arrivals)) ** 2  # as uncertain as one heavy row
    return means._replace(size=size / (1 + blind * size), variance=variance + blind * noise)


def rewards(sample: Sample) -> np.ndarray:
    """`by_group(sample).reward`, with none of its work and memory where there is nothing to correct."""
    if sample.correction != "none":
        return by_group(sample).reward
    return ratio(sample.totals(sample.answers.cell_means[:, QUALITY]), sample.totals())


def overall(sample: Sample, means: Means) -> Means:
    """One row of means over the topics that each expert is offered on, by the topics' weights."""
    shares = sample.topic_weights[:, None] * sample.offered
    shares = ratio(shares, shares.sum(axis=0))
    reward, cost, noise = ((shares * each).sum(axis=0) for each in (means.reward, means.cost, means.noise))
    variance, cost_variance = ((shares**2 * each).sum(axis=0) for each in (means.variance, means.cost_variance))
    size = ratio(np.ones(1), ratio(shares**2, means.size).sum(axis=0))
    rows, doubt = (means.rows * sample.offered).sum(axis=0), (shares * means.doubt).sum(axis=0)
    variance += doubt**2 - (shares**2 * means.doubt**2).sum(axis=0)  # it may lean the same way on every topic
    columns = reward, cost, rows, size, variance, cost_variance, noise, 0 * size, doubt, cost
    merged = Means(*(column[None] for column in columns))
    if sample.answers.weight is None or len(shares) == 1:
        return merged
    whole = replace(sample, answers=replace(sample.answers, weight=logs.across_topics(sample)))
    whole = replace(whole, offered=sample.offered[:1], task_group=0 * sample.task_group)
    return by_group(whole)._replace(rows=merged.rows)


def _noise(sample: Sample, squares: np.ndarray, freedom: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
    """Groups × experts. Right or wrong answers that happen to agree do not pass for having no noise."""
    if usual is None:
        reward = sample.answers.reward
        coin = float(((reward == 0) | (reward == 1)).all())
        kept = len(sample.offered)  # what is held out must not shape the advice
        usual = ratio(squares[:kept].sum() + coin / 4, freedom[:kept].sum() + coin)
    noise = (squares + _BORROWED * usual) / (freedom + _BORROWED)
    return np.broadcast_to(noise[:, None], sample.shape)


def costs(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Groups × experts: the mean cost over all tasks, and over those that an expert did not meet.

    Nobody is free: where an expert has no rows, it costs what it does elsewhere.
    """
    if sample.answers.cost is None:
        return np.zeros(sample.shape), np.zeros(sample.shape)
    weight = _cell_weights(sample)
    total, cost = sample.totals(weight), sample.totals(weight * sample.answers.cell_means[:, COST])
    usual = np.where(total > 0, ratio(cost, total), ratio(cost.sum(axis=0), total.sum(axis=0)))
    if sample.correction != "difficulty":
        return usual, usual
    n_tasks, stand_in = sample.group_totals(), np.where(total > 0, difficulty.stand_in_costs(sample), usual)
    return np.where(total > 0, ratio(cost + (n_tasks - total) * stand_in, n_tasks), usual), stand_in


def _cell_weights(sample: Sample) -> np.ndarray:
    """A shared task counts once, however often an expert repeated it."""
    return np.ones(len(sample.cell_pair)) if sample.shared else sample.answers.cell_sums(1.0)


def _on_shared_tasks(sample: Sample, plain: Means, spread: np.ndarray) -> Means:
    """The means with each task's ease taken out. `spread` is the variance of an expert's own results."""
    answers, met, n_tasks, fit = sample.answers, plain.size, sample.group_totals(), difficulty.fit(sample)
    errors = answers.cell_means[:, QUALITY] - fit.level.ravel()[sample.cell_pair] - fit.ease[answers.cell_task]
    freedom = np.maximum(met.sum(axis=1) - n_tasks[:, 0] - (met > 0).sum(axis=1) + 1, 0)
    noise = _noise(sample, sample.totals(errors**2).sum(axis=1), freedom, plain.noise[:, 0])
    means = plain._replace(reward=fit.reward, noise=noise, tilt=fit.tilt)
    if sample.correction != "difficulty":
        return means
    # The errors of the expert's own results, and of the level that stands in for the others, go the same way.
    guessed = (n_tasks - met) / np.sqrt(np.maximum(fit.information, 0.5))
    size = (met > 0) * ratio(n_tasks**2, (np.sqrt(met) + guessed) ** 2)
    size /= 1 + ratio(size * fit.doubt**2, noise)
    variance = np.maximum(ratio(spread - noise, n_tasks) + ratio(noise, size), fit.doubt**2)
    return means._replace(size=size, variance=variance, doubt=fit.doubt)
