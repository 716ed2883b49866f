"""The estimator, against linear algebra and against data whose ρ is known."""

import numpy as np
import pytest
from scipy import optimize

from baselines.adaptive.base import trust_in_others
from baselines.adaptive.estimator import CANDIDATES, Crowd
from referral_envs.routing.evidence import as_tosses, posterior, squares, typical, upper
from referral_envs.toolkit import Struct, entry


class Replay(Struct):
    """Feeds a crowd each player's rewards, players × arms × rounds, where they are not NaN."""

    def __init__(self, rewards):
        self.rewards, self.crowd = rewards, Crowd(trust_in_others(rewards.shape[1]), 0.4, 2.0)
        self.n, self.s = np.zeros(rewards.shape[:2]), np.zeros(rewards.shape[:2])
        self.run()

    @entry
    def run(self) -> None:
        for time in range(self.rewards.shape[2]):
            for player in range(self.rewards.shape[0]):
                for arm in range(self.rewards.shape[1]):
                    reward = self.rewards[player, arm, time]
                    if not np.isnan(reward):
                        self.crowd.add(arm, self.n[player, arm], self.s[player, arm], reward)
                        self.n[player, arm] += 1
                        self.s[player, arm] += reward
        self.crowd.refit()

    @entry
    def belief(self, player: int, rho: float, centre: float, doubt: float) -> tuple[float, float]:
        return posterior(self.n[player, 0], self.s[player, 0], rho, centre, doubt)


def tosses(means, rounds, seed=0):
    return 1.0 * (np.random.default_rng(seed).random((*means.shape, rounds)) < means[..., None])


@pytest.mark.parametrize("lane", [1, 8, 15])
def test_the_posterior_is_that_of_the_two_level_normal_model(lane):
    random = np.random.default_rng(lane)
    rewards = random.random((6, 1, 40))
    rewards[np.arange(40) >= np.array([0, 1, 3, 10, 25, 40])[:, None, None]] = np.nan
    replay, rho = Replay(rewards), float(CANDIDATES[lane])
    n, s = replay.n[:, 0], replay.s[:, 0]
    count, total = replay.crowd.sums[0, :, lane] + (2.0, 0.8)
    mean, v = np.transpose([replay.belief(player, rho, total / count, 1 / count) for player in range(6)])
    prior = np.linalg.inv(1 / 2.0 + rho * np.eye(6))  # the players' means share one draw, and each adds its own
    covariance = np.linalg.inv(prior + np.diag(n))
    assert mean == pytest.approx(covariance @ (prior @ np.full(6, 0.4) + s), rel=1e-4)
    assert v == pytest.approx(np.diag(covariance), rel=1e-4)


@pytest.mark.parametrize("rho", [0.004, 0.03, 0.25])
def test_it_finds_how_far_the_players_differ(rho):
    means = np.random.default_rng(1).beta(0.6 / rho, 0.4 / rho, (40, 4))
    found = Replay(tosses(means, 1000)).crowd.trust.rho[:4]
    assert (rho / 1.6 < found).all() and (found < rho * 1.6).all()


def test_an_arm_with_few_rewards_follows_the_rest_and_one_with_many_stands_apart():
    means = np.full((30, 6), 0.5)
    means[:, 5] = np.linspace(0.1, 0.9, 30)
    rewards = tosses(means, 500)
    rewards[:, 0] = np.nan
    alike = Replay(rewards[:, :5].copy()).crowd
    assert alike.trust.rho[0] < 0.1 * trust_in_others(1).rho[0] and alike.trust.rho[1:5].max() < 0.001
    assert alike.centre[1:5] == pytest.approx(0.5, abs=0.02) and alike.centre[0] == pytest.approx(0.4)
    mixed = Replay(rewards).crowd.trust.rho
    assert mixed[1:5].max() < 0.002 and mixed[5] > 0.1


@pytest.mark.parametrize("skew", [0.0, 0.55, 1.0])
@pytest.mark.parametrize(("mean", "a"), [(0.05, 0.3), (0.5, 0.01), (0.9, 2.0)])
def test_the_index_solves_its_equation(mean, a, skew):
    root = optimize.brentq(lambda d: d * d - a * (mean + skew * d) * (1 - mean - skew * d), 0, 5)
    assert upper(mean, mean * (1 - mean), a, skew) == pytest.approx(mean + root)


def test_rewards_count_by_their_variance():
    assert as_tosses(10.0, 7.0, 0.0, 0.2, 1.0) == pytest.approx((10, 7)) and as_tosses(0.0, 0.0, 0.0, 0.5, 1.0) == (
        0,
        0,
    )
    rewards = np.random.default_rng(0).beta(6, 3, 5000)
    sums = 5000.0, rewards.sum(), rewards @ (1 - rewards)
    mean, dispersion = typical(*sums[:2], *squares(*sums))
    assert (mean, dispersion) == pytest.approx((rewards.mean(), 1 / (6 + 3 + 1)), rel=0.03)
    n, s = as_tosses(*sums, mean, dispersion)
    assert s / n == pytest.approx(rewards.mean())
    assert (s / n) * (1 - s / n) / n == pytest.approx(rewards.var() / 5000, rel=0.01)
    assert as_tosses(1.0, 0.0, 0.0, mean, dispersion)[0] < 1.2  # one failure may come from an expert who is like a coin
