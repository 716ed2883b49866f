"""Gaussian arms and drifting ones."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import stats

import baselines
from referral_envs import InputError, evaluate
from referral_envs.agents.registry import names_for

BANDIT = "MultiplayerBandit-v0"
MEANS, SD = np.array([-50.0, -48.0, -47.0, -53.0]), 3.0
ARMS = {"means": [MEANS], "noise": "gaussian", "noise_sd": SD}
REFUSING = ["ucbv", "q-learning", "double-q-learning"]


def regrets(agent, runs, at, **keywords):
    results = evaluate(BANDIT, agent, runs, at, env_kwargs=ARMS | {"horizon": int(np.max(at))} | keywords, jobs=1)
    return results.entries[0].values("curve.regret")


def test_rewards_are_normal_and_observations_show_their_means():
    env = gym.make(BANDIT, **ARMS | {"means": [MEANS] * 2})
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=0)
    steps = [env.step([0, 2]) for _ in range(2000)]
    rewards = np.array([step[-1]["rewards"] for step in steps])
    assert stats.kstest(((rewards - MEANS[[0, 2]]) / SD).ravel(), "norm").pvalue > 0.01
    assert steps[-1][0][[0, 8 + 2]] == pytest.approx(rewards.mean(axis=0)) and steps[-1][1] == rewards[-1].sum()


def test_ucb_takes_the_actions_of_a_numpy_twin():
    env = gym.make(BANDIT, **ARMS, horizon=3000)
    (observation, info), agent, (n, total) = env.reset(seed=0), baselines.make("ucb1", env, seed=0), np.zeros((2, 4))
    for _ in range(3000):
        [arm] = agent.act(observation, info)
        index = total / n + SD * np.sqrt(2 * np.log(n.sum()) / n) if n.all() else 1.0 * (n == 0)
        assert index[arm] > index.max() - 1e-4
        observation, reward, _, _, info = env.step([arm])
        agent.observe(observation, reward, info)
        n[arm], total[arm] = n[arm] + 1, total[arm] + reward


def test_thompson_sampling_has_the_regrets_of_a_numpy_twin():
    random, runs = np.random.default_rng(0), np.arange(1500)
    n, total = np.ones((1500, 4)), random.normal(MEANS, SD, (1500, 4))
    for _ in range(496):
        arms = random.normal(total / n, SD / np.sqrt(n)).argmax(axis=1)
        n[runs, arms] += 1
        total[runs, arms] += random.normal(MEANS[arms], SD)
    assert stats.ks_2samp(regrets("thompson", 500, 500)[:, 0], n @ (MEANS.max() - MEANS)).pvalue > 0.01


@pytest.mark.parametrize("agent", ["ucb1", "thompson"])
def test_regret_grows_as_ln_t_at_the_rate_of_lai_and_robbins(agent):
    gaps = (MEANS.max() - MEANS)[MEANS.max() > MEANS]
    growth = np.diff(np.median(regrets(agent, 60, [1000, 10_000, 100_000]), axis=0)) / np.log(10)
    assert growth == pytest.approx([(2 * SD**2 / gaps).sum()] * 2, rel=0.45)


@pytest.mark.parametrize("agent", [name for name in names_for("bandit") if name not in (*REFUSING, "random", "oracle")])
def test_an_agent_learns_and_is_the_same_in_any_units(agent):
    means = MEANS + np.array([[0], [0.1], [0.2]])
    plain, scaled = (
        regrets(agent, 4, 3000, means=means * unit + shift, noise_sd=SD * unit, epsilon=0.2 * unit).mean() / unit
        for unit, shift in ((1, 0), (1 / 64, 2))
    )
    assert plain < 0.45 * 3 * 3000 * (MEANS.max() - MEANS).mean() and scaled == pytest.approx(plain, rel=0.15)


@pytest.mark.parametrize("agent", [*REFUSING, "hier-ts,sigma=0.2"])
def test_the_others_refuse_by_name(agent):
    with pytest.raises(InputError, match=f"{agent}.*gaussian"):
        regrets(agent, 1, 10)


@pytest.mark.parametrize("noise", ["bernoulli", "gaussian"])
def test_drift_keeps_epsilon_and_regret_follows_the_means_as_they_are(noise):
    keywords = {"n_players": 3, "horizon": 300, "drift": 0.3, "drift_every": 10, "noise": noise, "instance": 1}
    env, lost, seen = gym.make(BANDIT, **keywords), np.zeros(3), []
    env.reset(seed=0)
    for _ in range(300):
        seen.append(means := env.unwrapped.problem.means)
        lost += means.max(axis=1) - means[range(3), range(3)]
        env.step(np.arange(3))
    assert np.ptp(seen, axis=1).max() <= 0.15 + 1e-12 and (np.ptp(seen) <= 1) == (noise == "bernoulli")
    assert np.flatnonzero(np.diff(seen, axis=0).any(axis=(1, 2))).tolist() == list(range(9, 299, 10))
    assert noise == "bernoulli" or np.diff(seen[::10], axis=0).std() == pytest.approx(0.3, rel=0.15)
    results = evaluate(BANDIT, [lambda *_: np.arange(3), "oracle"], 1, 300, env_kwargs=keywords, jobs=1)
    assert results.details("players")["regret"].tolist() == pytest.approx([*lost, 0, 0, 0], abs=1e-9)
    assert results.summary()["regret"].tolist() == pytest.approx([lost.sum(), 0])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({"noise_sd": 2}, "noise_sd has no effect"), ({"means": [[2, 3]]}, "gaussian"), ({"epsilon": None}, "epsilon")],
)
def test_keywords_that_do_not_fit_are_refused(keywords, cause):
    with pytest.raises(InputError, match=cause):
        gym.make(BANDIT, **keywords)
