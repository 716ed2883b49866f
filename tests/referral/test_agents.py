"""Each of the paper's rules against its formula, worked out in plain Python from the raw feedback."""

import math

import gymnasium as gym
import networkx as nx
import numpy as np
import pytest
from scipy import stats
from support import small_table

import baselines


def history(agent, steps=1500, **keywords):
    """Per decision: each neighbour's rewards so far, and the slot chosen. One router, so one learner."""
    env = gym.make(
        "ReferralTable-v0", table=small_table(3, experts=20, topics=1, tasks=40), router=True, holdout=0, **keywords
    )
    (observation, info), agent, seen = env.reset(seed=0), baselines.make(agent, env, seed=0), [[] for _ in range(20)]
    for _ in range(steps):
        action = agent.act(observation, info)
        yield seen, action
        observation, reward, _, _, info = env.step(action)
        agent.observe(observation, reward, info)
        seen[action].append(reward)


def moments(seen, imagined=(0, 1)):
    rewards = [[*imagined, *each] for each in seen]
    n = np.array([len(each) for each in rewards])
    return (
        np.array([np.mean(each or 0) for each in rewards]),
        np.array([np.std(each, ddof=1) if each[1:] else 0 for each in rewards]),
        n,
        n.sum(),
    )


def ucb_normal(m, s, n, total):
    forced = n < max(math.ceil(8 * math.log10(max(total, 1))), 2)
    return forced * 1.0 if forced.any() else m + np.sqrt(16 * s**2 * math.log(total - 1) / n)


FORMULAS = {
    "diel": lambda m, s, n, total: m + s / np.sqrt(n),
    "dmt": lambda m, s, n, total: m,
    "epsilon-greedy,c=0": lambda m, s, n, total: m,
    "epsilon-greedy1,alpha=0": lambda m, s, n, total: m,
    "ucb1": lambda m, s, n, total: m + np.sqrt(2 * math.log(total) / n),
    "ucbv": lambda m, s, n, total: m + s * np.sqrt(2.4 * math.log(total) / n) + 3.6 * math.log(total) / n,
    "ucb-normal": ucb_normal,
}


@pytest.mark.parametrize("agent", FORMULAS)
def test_each_choice_has_the_highest_index(agent):
    for seen, action in history(agent, 900):
        index = FORMULAS[agent](*moments(seen, () if agent == "ucb-normal" else (0, 1)))
        assert index[action] >= index.max() - 1e-5


def test_ucb2_plays_in_epochs():
    taus, playing, until, long_epochs = sorted({math.ceil(1.5**r) for r in range(30)}), None, 0, 0
    for seen, action in history("ucb2,alpha=0.5", 900):
        m, _, n, total = moments(seen, (0, 1))
        if playing is not None and n[playing] < until:
            assert action == playing
            long_epochs += 1
        else:
            index = m + np.sqrt(1.5 * np.log(math.e * total / n) / (2 * n))
            assert index[action] >= index.max() - 1e-5
            playing, until = action, next(tau for tau in taus if tau > n[action])
    assert long_epochs > 300


@pytest.mark.parametrize("agent", ["epsilon-greedy1,alpha=8", "epsilon-greedy,c=0.01"])
def test_exploration_has_its_formulas_rate(agent):
    expected = explored = 0
    for seen, action in history(agent):
        m, _, _, total = moments(seen)
        lead = np.ptp(np.sort(m)[-2:])
        chance = min(1, 8 * 20 / total) if "alpha" in agent else min(1, 0.01 * 20 / max(lead**2 * total, 1e-12))
        expected += chance * np.mean(m < m.max() - 1e-6)
        explored += m[action] < m.max() - 1e-6
    assert expected > 50 and explored == pytest.approx(expected, abs=3.5 * expected**0.5)


def test_q_learning_follows_its_update():
    q, counts, previous = np.full(20, 0.8 / (1 - 0.5)), np.zeros(20), None
    for seen, action in history("q-learning,learning_rate=0.1,gamma=0.5,alpha=0,initial=0.8", 600):
        if previous is not None:
            counts[previous] += 1
            q[previous] += max(0.1, 1 / (counts[previous] + 2)) * (seen[previous][-1] + 0.5 * q.max() - q[previous])
        assert q[action] >= q.max() - 1e-4
        previous = action


def test_double_q_learning_values_a_sure_success_at_its_discounted_sum():
    env = gym.make("ReferralNet-v0", expertise=[[0.0], [1.0], [0.0]], graph=nx.star_graph(2), horizon=2000)
    agent = baselines.make("double-q-learning,learning_rate=0.2,gamma=0.5,alpha=100,initial=0", env, seed=0)
    (observation, info), done = env.reset(seed=0), False
    while not done:
        observation, reward, done, _, info = env.step(agent.act(observation, info))
        agent.observe(observation, reward, info)
    np.testing.assert_allclose(
        agent.agent.tables[:, 0, 0, :2], [[2, 1]] * 2, atol=0.01
    )  # 1 / (1 − γ), and γ times that


@pytest.mark.parametrize("agent", ["diel", "ucb1", "ucb-normal", "q-learning", "random"])
@pytest.mark.parametrize("width", [5, 150])
def test_ties_are_uniform_over_seeds(agent, width):
    env = gym.make("ReferralNet-v0", n_experts=width, n_topics=1, router=True, graph=nx.empty_graph(width))
    start = env.reset(seed=0)
    counts = np.bincount([baselines.make(agent, env, seed=seed).act(*start) for seed in range(300)], minlength=width)
    assert len(counts) == width and stats.chisquare(counts.reshape(5, -1).sum(axis=1)).pvalue > 0.001
