"""The estimator behind `adaptive-agg` and `Router`, against Gaussian posteriors worked out with dense matrices."""

import numpy as np
import pytest

from referral_envs.routing.forest import Forest
from referral_envs.routing.skills import LEVEL, PARTICULAR, Skills, belief
from referral_envs.routing.slopes import Slopes
from referral_envs.routing.trees import Trees


def gaussian(covariance, counts, excess):
    """The posterior mean and variance of each entry, from so many rewards of variance 1 with this sum."""
    after = covariance - covariance @ np.linalg.solve(
        counts[:, None] * covariance + np.eye(len(counts)), counts[:, None] * covariance
    )
    return after @ excess, np.diag(after)


def fitted(counts, sums, refits=20):
    skills = Skills((1, *counts.shape))
    for topic, expert in np.ndindex(counts.shape):
        skills.put(0, topic, expert, counts[topic, expert], sums[topic, expert])
    for _ in range(refits):
        skills.refit(0)
    return skills


@pytest.mark.parametrize("seed", range(5))
def test_beliefs_are_the_exact_posterior_under_the_learned_spreads(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 30, (4, 6)) * (random.random((4, 6)) < 0.7)
    sums = random.binomial(counts, random.uniform(0.35, 0.65, 6))
    skills = fitted(counts, sums, 3)
    covariance, ease = skills.rho[0, LEVEL] + skills.rho[0, PARTICULAR] * np.eye(4), skills.ease[0]
    found = np.array([belief(*skills.known(0, topic, 6)) for topic in range(4)])
    for expert in range(6):
        mean, v = gaussian(covariance, counts[:, expert], sums[:, expert] - counts[:, expert] * ease)
        assert pytest.approx(np.array([ease + mean, v]), abs=1e-4) == found[:, :, expert].T


@pytest.mark.parametrize(("level", "particular"), [(0.12, 0.02), (0.02, 0.12), (0.08, 0.08)])
def test_it_learns_how_much_one_topic_says_of_another(level, particular):
    random = np.random.default_rng(0)
    ease = random.uniform(0.4, 0.6, (12, 1))
    means = (ease + random.normal(0, level, 150) + random.normal(0, particular, (12, 150))).clip(0, 1)
    skills = fitted(np.full(means.shape, 200), random.binomial(200, means))
    spreads = np.sqrt(skills.rho[0, [LEVEL, PARTICULAR]] * (means * (1 - means)).mean())
    assert spreads == pytest.approx([level, particular], abs=0.025)
    assert skills.ease[0] == pytest.approx(ease.ravel(), abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_a_trees_beliefs_are_the_exact_posterior(seed):
    random = np.random.default_rng(seed)
    features = random.normal(size=(40, 3)).astype(np.float32)
    features[random.random((40, 3)) < 0.2] = np.nan
    counts = random.integers(0, 3, (40, 1)).astype(np.float32)
    sums = counts * random.normal(size=(40, 1)).astype(np.float32)
    trees = Trees.grown(features, sums, 2, 30, np.random.RandomState(seed))
    mean, v = trees.posterior(features, counts, sums)
    for root in range(2):
        passes = np.zeros((40, len(trees.rho)))
        for task, row in enumerate(features):
            node = root
            while not passes[task, node]:
                passes[task, node] = 1
                node = trees.first_child[node] + (row[trees.feature[node]] > trees.threshold[node])
            assert trees.leaves(row)[root] == node
        leaves, exact = (
            trees.leaves(features)[:, root],
            gaussian(passes * trees.rho @ passes.T, counts[:, 0], sums[:, 0]),
        )
        assert np.array([mean[leaves, 0], v[leaves, 0]]) == pytest.approx(np.array(exact), abs=1e-4)


@pytest.mark.parametrize("useful", [False, True])
def test_the_forest_has_a_say_only_if_its_predictions_earn_it(useful):
    random, forest = np.random.default_rng(0), Forest(2, 0)
    for _ in range(3000):
        features, expert = random.random(4, np.float32), random.integers(2)
        chance = 0.2 + 0.6 * ((features[0] > 0.5) == expert) if useful else 0.5
        forest.add(features, 0, expert, float(random.random() < chance), 0.5)
    means = forest.means(np.array([[0.2, 0.5, 0.5, 0.5], [0.8, 0.5, 0.5, 0.5]]), 0, np.full(2, 0.5))
    assert means == pytest.approx(0.5 + 0.3 * useful * np.array([[1, -1], [-1, 1]]), abs=0.1 if useful else 0.03)


def test_slopes_are_a_ridge_regression():
    random = np.random.default_rng(0)
    features, truth = random.normal(size=(4000, 6)).astype(np.float32), random.normal(0, 0.05, (6, 3))
    counts = (random.integers(3, size=(4000, 1)) == np.arange(3)).astype(np.float32)
    rewards = (0.5 + features @ truth + random.normal(0, 0.1, (4000, 3))).astype(np.float32)
    slopes, new = Slopes.fitted(1e9 * features, counts, counts * rewards, 0.6), features[:50] / 2
    assert slopes.means(1e9 * new) == pytest.approx(0.5 + new @ truth, abs=0.03)
