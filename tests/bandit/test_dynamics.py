"""The rules, against statistics kept by hand from `info`."""

import gymnasium as gym
import numpy as np
import pytest

import baselines
from referral_envs import InputError, evaluate

ID = "MultiplayerBandit-v0"


def play(env, seed, policy):
    steps = [env.reset(seed=seed)]
    for _ in range(env.unwrapped.session.config.horizon):
        observation, reward, done, truncated, info = env.step(policy(steps[-1][1]))
        assert reward == info["rewards"].sum() and not truncated
        assert done == (info["round"] == env.unwrapped.session.config.horizon)
        steps.append((observation, info))
    return steps


@pytest.mark.parametrize(
    ("players", "arms", "share"), [(1, 10, 1), (4, 3, 0.6), (3, 16, 1), (1, 17, 0.5), (3, 37, 0.8)]
)
def test_observations_and_metrics_follow_from_the_feedback(players, arms, share):
    env = gym.make(ID, n_players=players, n_arms=arms, active_share=share, horizon=200)
    random = np.random.default_rng(0)
    steps = play(env, 1, lambda info: random.integers(arms, size=players))
    pulls, wins = np.zeros((2, players, arms))
    for time, (observation, info) in enumerate(steps):
        assert info["round"] == time
        assert ((info["actions"] >= 0) == (steps[time - 1][1]["active"] if time else False)).all()
        assert not info["rewards"][info["actions"] < 0].any()
        pulled = info["actions"][:, None] == np.arange(arms)
        pulls, wins = pulls + pulled, wins + pulled * info["rewards"][:, None]
        m, y = pulls.sum(axis=0) - pulls, wins.sum(axis=0) - wins
        own, others = [wins / np.maximum(pulls, 1), (pulls + 1) ** -0.5], [y / np.maximum(m, 1), (m + 1) ** -0.5]
        expected = np.hstack([*own, *others, np.full((players, 1), 1 - time / 200)])
        np.testing.assert_allclose(observation, expected.ravel(), atol=1e-6)

    simulation, means = env.unwrapped.session.simulation, env.unwrapped.problem.means
    gaps = means.max(axis=1, keepdims=True) - means
    subpar = (gaps > 0.75).any(axis=0)
    parts = {"regret": True, "regret_subpar": subpar, "regret_near_optimal": ~subpar}
    for name, counted in parts.items():
        assert simulation.details()["players"][name] == pytest.approx((pulls * gaps * counted).sum(axis=1))
        assert simulation.curves()[name][-1] == pytest.approx((pulls * gaps * counted).sum())
    assert simulation.curves()["optimal_share"][-1] == pytest.approx(pulls[gaps == 0].sum() / pulls.sum())
    assert simulation.curves()["decisions"][-1] == pulls.sum()
    assert simulation.state() == pytest.approx(np.append(own, 0), abs=1e-6)


def test_rewards_and_attendance_are_independent_draws_at_the_right_rates():
    env = gym.make(ID, means=[[0, 0.3], [0, 0.7], [0, 1]], epsilon=1, active_share=0.4, horizon=20_000)
    infos = [info for _, info in play(env, 0, lambda info: [1, 1, 1])[1:]]
    played, rewards = np.array([info["actions"] >= 0 for info in infos]), np.array([info["rewards"] for info in infos])
    assert played.mean(axis=0) == pytest.approx([0.4] * 3, abs=0.012)
    assert rewards.sum(axis=0) / played.sum(axis=0) == pytest.approx([0.3, 0.7, 1], abs=0.016)
    columns = np.hstack([rewards[1:], rewards[:-1]])
    assert np.abs(np.corrcoef(columns.T) - np.eye(6)).max() < 0.025


def test_every_policy_meets_the_same_luck():
    env = gym.make(ID, means=[[0.4, 0.6]] * 3, active_share=0.7, horizon=300)
    worse, better = (play(env, 5, lambda info, arm=arm: [arm] * 3) for arm in (0, 1))
    assert all((a["active"] == b["active"]).all() for (_, a), (_, b) in zip(worse, better, strict=True))
    assert all((a["rewards"] <= b["rewards"]).all() for (_, a), (_, b) in zip(worse, better, strict=True))


def test_an_own_view_does_not_depend_on_what_the_others_did():
    env, views = gym.make(ID, n_players=3, horizon=30), []
    for other in (0, 7):
        observation, info = play(env, 2, lambda info, other=other: [other, info["round"] % 10, other])[-1]
        views.append(env.unwrapped.session.simulation.public.own_view(observation.reshape(3, -1)[1], info, 1))
    np.testing.assert_equal(*views)
    assert views[0][1]["actions"].tolist() == [-1, 9, -1]
    assert views[0][0][10:20] == pytest.approx([0.5] * 10)


@pytest.mark.parametrize("action", [[0, 10], [-1, 0], [0, 2**63 - 1], [-(2**63), 0]])
def test_an_action_out_of_range_changes_nothing(action):
    env = gym.make(ID, n_players=2)
    env.reset(seed=0)
    with pytest.raises(InputError, match="from 0 to 9"):
        env.step(action)
    assert env.step([0, 9])[4]["round"] == 1


@pytest.mark.parametrize("wrong", [{"actions": [0, 10]}, {"actions": [-2, 0]}, {"rewards": [np.nan, 0]}, {"round": -1}])
def test_an_agent_refuses_another_envs_info(wrong):
    env = gym.make(ID, n_players=2)
    observation, info = env.reset(seed=0)
    with pytest.raises(InputError, match="not from the env"):
        baselines.make("individual-ucb", env, seed=0).observe(observation, 0.0, info | wrong)


def test_the_oracle_has_no_regret_and_random_play_the_mean_gap():
    keywords = {"means": [[0.9, 0.1, 0.8], [0.8, 0.1, 0.9]], "horizon": 10_000}
    results = evaluate(ID, ["oracle", "random"], runs=4, at=10_000, env_kwargs=keywords, jobs=1, progress=False)
    oracle, random = results.summary().to_dict("records")
    assert (oracle["regret"], oracle["optimal_share"]) == (0, 1)
    assert random["regret_subpar"] == pytest.approx(20_000 * 0.8 / 3, rel=0.02)
    assert random["regret_near_optimal"] == pytest.approx(20_000 * 0.1 / 3, rel=0.02)


def test_the_text_shows_each_players_pulls():
    env = gym.make(ID, means=[[1, 0], [0, 1]], epsilon=1, horizon=3, render_mode="ansi")
    play(env, 0, lambda info: [0, int(info["round"] == 0)])
    lines = [" ".join(line.split()) for line in env.render().splitlines()]
    assert lines[1] == "Round 3 of 3: collective regret 2.0"
    assert lines[-2:] == ["player 0 3* 0 arm 0 paid 1 0.0", "player 1 2 1* arm 0 paid 0 2.0"]


def test_a_large_problem_is_drawn_in_part():
    env = gym.make(ID, n_players=500, n_arms=100, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(np.zeros(500, int))
    assert (env.render() != before).any()
    text = gym.make(ID, n_players=500, n_arms=100, render_mode="ansi")
    text.reset(seed=0)
    assert "the first 30 and 12 are shown" in text.render()
