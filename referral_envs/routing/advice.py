"""Who should get what. The choice is the expert whose worth is surely highest, so that a lucky few rows do not win."""

from typing import NamedTuple

import numpy as np

from referral_envs.routing import shrinkage
from referral_envs.routing.failures import given_failure
from referral_envs.routing.means import Means, by_group
from referral_envs.routing.sample import Sample, ratio

CAUTION = 1.645
"""An expert is judged by its shrunk mean less so many standard errors: what it is 95% sure to reach."""


class Options(NamedTuple):
    """What is known of the experts that could be asked. Arrays are topics × experts, or referrers × topics × slots."""

    reward: np.ndarray
    """The corrected mean, not shrunk."""
    cost: np.ndarray
    rows: np.ndarray
    size: np.ndarray
    variance: np.ndarray
    """Of `reward`."""
    error: np.ndarray
    """The variance of the net mean, as it bears on a comparison with another expert."""
    score: np.ndarray
    """What the choice goes by; −inf for an expert who is not offered."""


class Advice:
    """From a sample's tasks, or after a split from those that are kept. A unit of cost is worth `cost_weight`."""

    def __init__(self, sample: Sample, cost_weight: float = 0.0) -> None:
        self.sample, self.cost_weight = sample, cost_weight
        self.means = means = Means(*(each[: len(sample.offered)] for each in by_group(sample)))
        self.size = means.size * sample.offered
        self.shrunk = shrinkage.shrink(means.reward, self.size, means.noise)
        self.cost_error = cost_weight**2 * means.cost_variance

    def by_topic(self) -> Options:
        """For a task that nobody has tried."""
        means = self.means
        score = self._score(self.shrunk.reward, self.shrunk.variance + self.cost_error, means.cost, self.size > 0)
        error = ratio(means.noise, self.size) + self.cost_error
        score = np.where(self.sample.offered, score, -np.inf)
        return Options(means.reward, means.cost, means.rows, self.size, means.variance, error, score)

    def single(self) -> np.ndarray:
        """Each expert's score as the one who gets every task.

        It fails the topics that it is not offered on, but for those so rare in a log that it may have missed them by chance.
        """
        sample, rows, weights = self.sample, self.means.rows, self.sample.topic_weights
        by_chance = (np.outer(rows.sum(axis=1), rows.sum(axis=0)) < 3 * rows.sum()) & (not sample.shared)
        able = sample.offered | (by_chance & sample.offered.any(axis=0))
        reward, cost = weights @ (self.shrunk.reward * able), weights @ self.means.cost
        variance = self.shrunk.level_variance + weights**2 @ self.cost_error
        return self._score(reward, variance, cost, self.size.any(axis=0))

    def among(self, links: np.ndarray) -> Options:
        """`by_topic` for each referrer's neighbours. `links` is referrers × slots, with an expert or −1 in each."""
        options = Options(*(_by_slot(each, links) for each in self.by_topic()))
        return options._replace(score=np.where(links[:, None] >= 0, options.score, -np.inf))

    def after_failure(self, links: np.ndarray) -> Options:
        """The same for a task that the referrer has failed, which is often hard for some others too."""
        plain = self.among(links)
        if not self.sample.shared:
            return plain
        found = [given_failure(self.sample, self.means, topic, links) for topic in range(len(self.size))]
        reward, squares, cost, size = np.stack(found, axis=2)
        reward = reward.round(12).clip(0, 1)
        size *= np.isfinite(plain.score)
        known, noise = size > 0, _by_slot(self.means.noise, links)
        error = np.where(known, ratio(noise, size), np.inf)
        prior, prior_variance = (_by_slot(each, links) for each in self.shrunk[:2])
        harder = ratio((size * (reward - prior)).sum(axis=2), size.sum(axis=2))[..., None]
        spread = shrinkage.true_variance(reward - prior - harder, error, known.sum() - known.any(axis=2).sum())
        shrunk, variance = shrinkage.pull(reward, error, prior + harder, prior_variance, spread)
        cost, cost_error = np.where(known, cost, plain.cost), _by_slot(self.cost_error, links)
        score = self._score(shrunk, variance + cost_error, cost, plain.size > 0)
        variance = ratio(np.maximum(squares - reward**2, 0), size - 1)
        reward, score = np.where(known, reward, plain.reward), np.where(np.isfinite(plain.score), score, -np.inf)
        return Options(reward, cost, np.ceil(size - 1e-9), size, variance, ratio(noise, size) + cost_error, score)

    def _score(self, reward: np.ndarray, variance: np.ndarray, cost: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """Of equals the cheaper comes first, and whoever has not been `tried` comes after all who have."""
        score = reward - CAUTION * np.sqrt(variance) - (self.cost_weight + 1e-9 / (cost.max(initial=0) or 1)) * cost
        return score - ~tried * (1 + np.ptp(score) if score.size else 0)


def _by_slot(values: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Topics × experts as referrers × topics × slots."""
    return values[:, links].transpose(1, 0, 2)
