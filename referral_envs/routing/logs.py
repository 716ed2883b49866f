"""The weights of a log's rows.

A row that had the chance p of going to its expert stands for 1 / p tasks, and an expert's mean is the weighted mean of its
rows (Hájek's estimator). Over few rows that leans toward the log's own choices. On one topic the lean is small beside the
noise. In an average of many topics the noise shrinks and the lean does not, so such averages pool the rows first.
"""

from dataclasses import replace

import numpy as np

from referral_envs.routing.sample import Sample, ratio


def unseen(total: np.ndarray, excess: np.ndarray, arrived: np.ndarray) -> np.ndarray:
    """The share of a log's tasks that an expert's rows do not stand for, beyond what chance explains.

    Weights w add up to the number of tasks that could reach the expert, and `excess`, Σ w (w − 1), is that sum's variance.
    It is scaled up to all the tasks, so that an expert who got few rows by chance does not seem surely short of them.
    """
    deviation = np.sqrt(np.maximum(ratio(excess * arrived, total), 0))
    return np.maximum(ratio(arrived - total - 3 * deviation, arrived), 0)


def reach(log: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each expert: the sum of its rows' weights, that of their squares, and how many tasks its topics had."""
    assert log.answers.weight is not None
    total, squares = (log.totals(log.answers.cell_sums(values)).sum(axis=0) for values in (1.0, log.answers.weight))
    return total, squares, (log.group_totals(log.arrivals) * log.offered).sum(axis=0)


def out_of_reach(sample: Sample) -> np.ndarray:
    """For each expert, the share of its topics' tasks that had no chance of reaching it, where propensities show that."""
    if sample.correction != "propensity":
        return np.zeros(sample.shape[1])
    total, squares, arrived = reach(sample)
    return (1 - ratio(total, arrived)) * (unseen(total, squares - total, arrived) > 0)


def across_topics(log: Sample) -> np.ndarray:
    """The rows' weights in one mean for each expert and part, in which topics count by their weights."""
    answers, arrived = log.answers, log.group_totals(log.arrivals)
    scale = ratio(_shares(log), arrived) * arrived.sum() / log.n_parts
    return answers.weight * scale[log.task_group[answers.task], answers.expert] + 1e-100


def levelled(log: Sample) -> Sample:
    """The log reweighted so that, in each part, an expert's means on the topics average to its pooled mean.

    Weights are raked: multiplied by exp(λ · reward), with one λ for each expert and part.
    """
    answers, (n_groups, k) = log.answers, log.shape
    if answers.weight is None or len(log.offered) == 1:
        return log
    pair = log.task_group[answers.task].astype(np.int64) * k + answers.expert

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(pair, values, n_groups * k).reshape(log.n_parts, -1, k)

    def by_row(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, total.shape).ravel()[pair]

    def over_topics(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=1, keepdims=True)

    pooled, total, shares = across_topics(log), sums(answers.weight), _shares(log).reshape(log.n_parts, -1, k)
    target = ratio(over_topics(sums(pooled * answers.reward)), over_topics(sums(pooled)))
    weight, slope = answers.weight, np.zeros_like(target)
    for _ in range(6):  # Newton's method, in steps that are short enough to be safe
        mean, square = (ratio(sums(weight * answers.reward**power), total) for power in (1, 2))
        step = ratio(target - over_topics(shares * mean), over_topics(shares * (square - mean**2)) + 1e-12)
        slope += step.clip(-1, 1)
        weight = answers.weight * np.exp(by_row(slope) * answers.reward)
        weight *= by_row(ratio(total, sums(weight)))
    return replace(log, answers=replace(answers, weight=weight))


def _shares(log: Sample) -> np.ndarray:
    """Groups × experts: each topic's weight among those that the expert has rows on in that part."""
    weights = log.topic_weights[:, None] * log.offered * (log.totals() > 0).reshape(log.n_parts, *log.offered.shape)
    return ratio(weights, weights.sum(axis=1, keepdims=True)).reshape(log.shape)
