"""What a way of routing is worth on tasks that it was not fitted to. Each fold's tasks are routed by the other folds'."""

from typing import Any, NamedTuple

import numpy as np

from referral_envs.experts.table import ResultTable
from referral_envs.routing import difficulty, logs, means
from referral_envs.routing.advice import Advice
from referral_envs.routing.sample import COST, QUALITY, Sample, ratio
from referral_envs.serving import pacing
from referral_envs.serving.state import State
from referral_envs.toolkit import key, words

_STEPS = 64


def folds_of(sample: Sample, seed: int) -> np.ndarray:
    """Each task's fold: ten of them, or five for a large table, each with its share of every stratum."""
    strata = sample.strata
    order, folds = np.lexsort((words(key("folds", seed), len(strata)), strata)), np.empty(len(strata), np.int64)
    folds[order] = np.arange(len(strata)) % (10 if len(sample.answers.task) < 100_000 else 5)
    return folds


class Score(NamedTuple):
    """A policy's mean reward in [0, 1] and its mean cost, and each task's part in their errors."""

    reward: float
    cost: float
    reward_errors: np.ndarray
    cost_errors: np.ndarray
    doubts: np.ndarray
    """Each task's part in a standard error that no split of the table can show, since all of them share it."""

    def mixed(self, other: "Score", share: float) -> "Score":
        """That of following the other policy on a random share of the tasks."""
        pairs: Any = zip(self, other, strict=True)
        return Score._make((1 - share) * own + share * theirs for own, theirs in pairs)


class Scorer:
    """Scores choices by the rows of the chosen experts, weighted so that they stand for the tasks that have no such row."""

    def __init__(self, sample: Sample) -> None:
        answers, topic, self.shares = sample.answers, sample.task_group, sample.task_shares
        self.sample, found = sample, means.by_group(sample)
        rows = np.ones(len(answers.cell_task)) if sample.shared else answers.cell_sums(1.0)
        if sample.correction != "propensity":
            rows = rows * ratio(sample.group_totals(sample.arrivals), sample.totals(rows)).ravel()[sample.cell_pair]
        self.weights = rows * (self.shares / sample.arrivals)[answers.cell_task]
        self.costs, self.means, self.doubt = found.cost, found, found.doubt
        if answers.weight is not None:  # for tasks that had no chance of reaching an expert, its rows say little
            total, excess = (sample.totals(answers.cell_sums(each)) for each in (1.0, answers.weight - 1))
            self.doubt = logs.unseen(total, excess, sample.group_totals(sample.arrivals)) * np.sqrt(found.noise)
        # A task's baseline owes nothing to who is chosen, so a choice with no rows behind it gains nothing.
        self.baseline = ratio((found.reward * found.rows).sum(axis=1), found.rows.sum(axis=1))[topic]
        if sample.correction == "difficulty":
            ease = difficulty.fit(sample).ease
            self.baseline = self.baseline + ease - ratio(sample.group_totals(ease), sample.group_totals())[topic, 0]

    def __call__(self, chosen: np.ndarray, results: np.ndarray | None = None) -> Score:
        """From each task's expert. `results` replaces the cells' means."""
        answers = self.sample.answers
        cells = np.flatnonzero(chosen[answers.cell_task] == answers.cell_expert)
        results, tasks = (answers.cell_means if results is None else results)[cells], answers.cell_task[cells]
        weights, found = ratio(self.weights[cells], self.weights[cells].sum()), []
        for baseline, metric in ((self.baseline, QUALITY), (self.costs[self.sample.task_group, chosen], COST)):
            beyond, usual = results[:, metric] - baseline[tasks], self.shares @ baseline
            errors = self.shares * (baseline - usual)
            errors[tasks] += weights * (beyond - weights @ beyond)
            found.append((float(usual + weights @ beyond), errors))
        (reward, reward_errors), (cost, cost_errors) = found
        doubts = self.shares * self.doubt[self.sample.task_group, chosen]
        return Score(min(max(reward, 0.0), 1.0), max(cost, 0.0), reward_errors, cost_errors, doubts)

    def contested(self, weight: float) -> np.ndarray:
        """For each task, whether its topic's best expert is less than three standard errors ahead of another."""
        found, topics = self.means, np.arange(len(self.means.reward))
        net = np.where(self.sample.offered, found.reward - weight * found.cost, -np.inf)
        variance = np.maximum(found.variance, ratio(found.noise, found.size)) + weight**2 * found.cost_variance
        best = topics, net.argmax(axis=1)
        close = (net[best][:, None] - net) ** 2 <= 9 * (variance + variance[best][:, None])
        return (close.sum(axis=1) > 1)[self.sample.task_group]


class HeldOut:
    """For each task, the estimates of a router and of the best single expert that were fitted without its fold."""

    def __init__(
        self, table: ResultTable, folds: np.ndarray, seed: int, n_single: int, price: float, budget: float | None
    ) -> None:
        """The first `n_single` experts are no cascades. The best of them goes by the `price` of cost, within any `budget`."""
        self.where, self.single = np.zeros((2, len(folds)), np.int64)
        parts: list[list[np.ndarray]] = []
        for fold in np.unique(folds):
            held, tasks = folds == fold, np.flatnonzero(folds == fold)
            *found, where = State.fitted(table, seed, held).worths(table, tasks)
            self.where[tasks] = where + sum(len(worth) for worth, _ in parts)
            parts.append(found)
            by_topic = best_single(table.sample.split(held), n_single, price, budget)
            self.single[tasks] = by_topic[table.sample.task_group[tasks]]
        self.worth, self.cost = (np.vstack(each) for each in zip(*parts, strict=True))

    def routed(self, price: float, n_experts: int | None = None, paced: bool = False) -> np.ndarray:
        """Each task's expert at a price of cost, among the first so many."""
        return choose(self.worth[:, :n_experts], self.cost[:, :n_experts], self.where, price, paced)


def choose(worth: np.ndarray, cost: np.ndarray, where: np.ndarray, price: float, paced: bool) -> np.ndarray:
    """Each task's expert, from `State.worths`. If `paced`, the price wavers as a router's does, and so can split a topic."""
    if not paced:
        return pacing.best(worth, cost, price)[where]
    steps = words(key("wavering"), len(where)) % _STEPS
    pairs, place = np.unique(where * _STEPS + steps.astype(np.int64), return_inverse=True)
    prices = price * np.geomspace(0.75, 1 / 0.75, _STEPS)[pairs % _STEPS, None]
    return pacing.best(worth[pairs // _STEPS], cost[pairs // _STEPS], prices)[place]


def best_single(sample: Sample, n_single: int, price: float, budget: float | None) -> np.ndarray:
    """By topic: the expert who is best over all of them, or where it has no rows the next best."""
    advice = Advice(sample, price)
    score, cost = advice.single()[:n_single], (sample.topic_weights @ advice.means.cost)[:n_single]
    over = np.maximum(cost - (budget or np.inf) * (1 + 1e-9), 0)
    places = np.lexsort((-score, over)).argsort()
    return (places + n_single * ~sample.offered[:, :n_single]).argmin(axis=1)
