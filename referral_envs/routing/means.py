"""Each expert's mean on each topic, corrected for the tasks that it happened to get, and how sure that is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from referral_envs.routing import logs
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
    """On a task that it did not meet, an expert is taken to answer as those who did, but with this share of the answers
    turned into full successes (above 0) or failures (below). That makes `reward` its mean over all the group's tasks."""

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the 95% interval of `reward`."""
        return interval(self.reward, self.variance, self.size)


def interval(mean: np.ndarray, variance: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval for a mean in [0, 1], which stays sound near the ends. One task gives none: NaN."""
    bound = mean * (1 - mean)
    spread = Z95**2 * np.where(bound > 1e-12, ratio(variance, bound), ratio(np.ones(1), size))
    half = np.sqrt(spread * bound + spread**2 / 4)
    low, high = (np.where(size > 1, (mean + spread / 2 + side * half) / (1 + spread), np.nan) for side in (-1, 1))
    return np.minimum(low, mean), np.maximum(high, mean)


def by_group(sample: Sample) -> Means:
    """The corrected means."""
    answers, pair = sample.answers, sample.cell_pair
    weight = np.ones(len(pair)) if sample.shared else answers.cell_sums(1.0)
    total, squares = sample.totals(weight), sample.totals(weight**2)
    size = ratio(total**2, squares)

    def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weighted mean, the variance of one value, and that of the mean."""
        mean = ratio(sample.totals(weight * values), total)
        errors, unbiased = (values - mean.ravel()[pair]) ** 2, ratio(size, size - 1 - 1e-12)
        spread = unbiased * ratio(sample.totals(weight * errors), total)
        return mean, spread, unbiased * ratio(sample.totals(weight**2 * errors), total**2)

    (reward, spread, variance), (cost, _, cost_variance) = (moments(answers.cell_means[:, m]) for m in (QUALITY, COST))
    freedom = np.maximum(size - 1, 0)
    noise = _noise(sample, (spread * freedom).sum(axis=1), freedom.sum(axis=1))
    rows = sample.totals(np.diff(answers.cell_rows)).astype(np.int64)
    means = Means(reward, _usual_cost(sample, cost, total), rows, size, variance, cost_variance, noise, 0 * reward)
    if sample.shared:
        return _on_shared_tasks(sample, means, spread)
    if answers.weight is None:
        return means
    excess = sample.totals(answers.cell_sums(answers.weight - 1))
    blind = logs.unseen(total, excess, sample.group_totals(sample.arrivals)) ** 2  # as uncertain as one heavy row
    return means._replace(size=size / (1 + blind * size), variance=variance + blind * noise)


def overall(sample: Sample, means: Means) -> Means:
    """One row of means over the topics that each expert is offered on, by the topics' weights."""
    shares = sample.topic_weights[:, None] * sample.offered
    shares = ratio(shares, shares.sum(axis=0))
    reward, cost, noise = ((shares * each).sum(axis=0) for each in (means.reward, means.cost, means.noise))
    variance, cost_variance = ((shares**2 * each).sum(axis=0) for each in (means.variance, means.cost_variance))
    size = ratio(np.ones(1), ratio(shares**2, means.size).sum(axis=0))
    columns = reward, cost, (means.rows * sample.offered).sum(axis=0), size, variance, cost_variance, noise, 0 * size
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


def _usual_cost(sample: Sample, cost: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Nobody is free: where an expert has no rows, it costs what it does elsewhere."""
    return np.where(total > 0, cost, ratio((cost * total).sum(axis=0), total.sum(axis=0)))


def _on_shared_tasks(sample: Sample, plain: Means, spread: np.ndarray) -> Means:
    """Fit result = the expert's level + the task's ease by least squares, and average that over all of a group's tasks."""
    answers, pair, met, n_tasks = sample.answers, sample.cell_pair, plain.size, sample.group_totals()
    task, result, crowd = answers.cell_task, answers.cell_means[:, QUALITY], np.diff(answers.task_cells)
    missing, by_task = n_tasks - met, np.bincount(task, result) / crowd
    information = sample.totals(1 - 1 / crowd[task])
    level = _levels(sample, result - by_task[task], information) if missing[met > 0].any() else plain.reward
    ease = by_task - np.bincount(task, level.ravel()[pair]) / crowd
    squares = sample.totals((result - level.ravel()[pair] - ease[task]) ** 2).sum(axis=1)
    freedom = np.maximum(met.sum(axis=1) - n_tasks[:, 0] - (met > 0).sum(axis=1) + 1, 0)
    noise = _noise(sample, squares, freedom, plain.noise[:, 0])

    others = ratio(sample.group_totals(by_task) - sample.totals(by_task[task]), missing).clip(0, 1)
    fitted = level + ratio(sample.group_totals(ease), n_tasks) if sample.correction == "difficulty" else plain.reward
    wanted = np.where(met > 0, ratio(n_tasks * fitted - met * plain.reward, missing).clip(0, 1), others)
    tilt = ratio(wanted - others, np.where(wanted > others, 1 - others, others))
    reward = np.where(missing > 0, ratio(met * plain.reward + missing * wanted, n_tasks), plain.reward)
    if sample.correction != "difficulty":
        return plain._replace(reward=reward, noise=noise, tilt=tilt)
    # The errors of the expert's own results, and of the level that stands in for the others, go the same way.
    size = (met > 0) * ratio(n_tasks**2, (np.sqrt(met) + missing / np.sqrt(np.maximum(information, 0.5))) ** 2)
    variance = ratio(spread - noise, n_tasks) + ratio(noise, size)
    return plain._replace(reward=reward, size=size, variance=variance, noise=noise, tilt=tilt)


def _levels(sample: Sample, lead: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The experts' levels, from each cell's `lead` over its task's mean. Experts whom no task links come out level."""
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import LinearOperator, cg

    starts, n = sample.answers.task_cells, information.size
    met = csr_array((np.ones(len(lead)), sample.cell_pair, starts), shape=(len(starts) - 1, n))
    counts, crowd = sample.totals().ravel() + 1e-9, np.diff(starts)
    normal = LinearOperator((n, n), lambda level: counts * level - met.T @ (met @ level / crowd), dtype=float)
    scale = diags_array(1 / np.maximum(information.ravel(), 0.5))
    return cg(normal, sample.totals(lead).ravel(), rtol=1e-10, atol=1e-12, M=scale)[0].reshape(sample.shape)
