import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

import baselines
import referral_envs
from referral_envs import InputError
from referral_envs.mdp.layouts import LAYOUTS
from referral_envs.mdp.public import TRAJECTORIES

ID = "MultiplayerMDP-v0"


def episodes(env, policy, n):
    """The last info of each episode, under a policy of steps × states."""
    for episode in range(n):
        (_, info), done = env.reset(seed=None if episode else 0), False
        while not done:
            _, _, done, _, info = env.step(policy[info["step"], info["states"]])
        yield info


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gap_sums_average_to_the_exact_regret_of_a_policy(layout):
    env, n = gym.make(ID, layout=layout, n_players=3, epsilon=0.3), 3000
    mdp, random = env.unwrapped.problem, np.random.default_rng(1)
    _, horizon, n_states, n_actions = mdp.rewards.shape
    strays = random.random((horizon, n_states)) < 0.4
    policy = np.where(strays, random.integers(n_actions, size=strays.shape), mdp.gaps[0].argmin(axis=-1))
    values, states = np.zeros((3, n_states)), np.arange(n_states)
    for step in reversed(range(horizon)):
        chosen = np.s_[:, step, states, policy[step]]
        values = mdp.rewards[chosen] + np.einsum("pst,pt->ps", mdp.transitions[chosen], values)

    infos = list(episodes(env, policy, n))
    visited, actions, rewards = (np.array([info[name] for info in infos]) for name in TRAJECTORIES)
    pairs = np.arange(horizon), visited[..., :-1], actions
    gaps = mdp.gaps[np.arange(3)[:, None], *pairs]
    for samples, exact in ((gaps, mdp.optimal_returns - values @ mdp.start), (rewards, values @ mdp.start)):
        sums = samples.sum(axis=-1)
        assert (np.abs(sums.mean(axis=0) - exact) < 4 * sums.std(axis=0) / n**0.5 + 2e-3).all()

    simulation = env.unwrapped.session.simulation
    curves, players = simulation.curves(), simulation.details()["players"]
    assert (curves["at"][-1], curves["decisions"][-1]) == (n, gaps.size)
    assert curves["regret"][-1] == pytest.approx(gaps.sum())
    assert curves["regret_subpar"][-1] == pytest.approx(gaps[mdp.subpar[pairs]].sum())
    assert curves["optimal_share"][-1] == pytest.approx((gaps == 0).mean())
    np.testing.assert_allclose(players["regret"], gaps.sum(axis=(0, 2)))
    np.testing.assert_allclose(players["regret_subpar"], (gaps * mdp.subpar[pairs]).sum(axis=(0, 2)))


@pytest.mark.parametrize("n_states", [3, 17, 70])
def test_states_are_drawn_with_their_chances(n_states):
    random, n_players = np.random.default_rng(n_states), 20
    start, row = random.random((2, n_states)) * [np.arange(n_states) % 3 != 2, np.arange(n_states) != 0]
    start, row = start / start.sum(), row / row.sum()
    shape = n_players, 1, n_states, 1
    env = gym.make(ID, rewards=np.zeros(shape), transitions=np.broadcast_to(row, (*shape, n_states)), start=start)
    drawn = np.vstack([info["trajectory_states"] for info in episodes(env, np.zeros((1, n_states), int), 3000)])
    for states, chances in zip(drawn.T, (start, row), strict=True):
        expected = len(drawn) * chances
        assert (np.abs(np.bincount(states, minlength=n_states) - expected) <= 4 * np.sqrt(expected)).all()


def test_observations_and_infos_through_an_episode():
    env = gym.make(ID, n_players=2, horizon=3, n_states=4)
    observation, info = env.reset(seed=0)
    seen = [info]
    for step in range(4):
        expected = np.hstack([np.tile(np.eye(4)[step, :3], (2, 1)), np.eye(4)[info["states"]]])
        np.testing.assert_array_equal(observation, expected.ravel())
        assert (info["episodes_done"], info["step"], TRAJECTORIES[0] in info) == (step == 3, step, step == 3)
        if step < 3:
            observation, reward, done, _, info = env.step(np.array([step, 3]))
            assert (reward, done) == (info["rewards"].sum(), step == 2)
            seen.append(info)
    assert info["trajectory_actions"].tolist() == [[0, 1, 2], [3, 3, 3]]
    np.testing.assert_array_equal(info["trajectory_states"].T, [each["states"] for each in seen])
    np.testing.assert_array_equal(info["trajectory_rewards"].T, [each["rewards"] for each in seen[1:]])
    assert set(env.reset()[1]) == {"episodes_done", "step", "states", "rewards", "n_states", "n_actions"}


def test_pettingzoo_shares_actions_only_when_the_episode_ends():
    env = pettingzoo.make("parallel", ID, n_players=2, horizon=2)
    env.reset(seed=0)
    first, last = (env.step({"player_0": 1, "player_1": 2})[4]["player_0"] for _ in range(2))
    assert [name for name in first if "action" in name] == ["n_actions"]
    assert last["trajectory_actions"].tolist() == [[1, 1], [2, 2]]


def test_chained_episodes_show_the_last_action_reward_and_the_share_left():
    env = gym.make(ID, n_players=1, horizon=2, n_states=3, n_actions=2, episodes_per_reset=4)
    assert env.reset(seed=0)[0][5:].tolist() == [0, 0, 0, 1]
    for time in range(1, 9):
        observation, reward, done, _, info = env.step(np.array([time % 2]))
        assert observation[5:].tolist() == [1 - time % 2, time % 2, reward, 1 - time // 2 / 4]
        assert (done, TRAJECTORIES[0] in info, info["step"]) == (time == 8, time % 2 == 0, 2 if done else time % 2)
    assert env.reset()[0][5:].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("instance", "chained", "redraws"), [(0, 1, False), (None, 1, False), (0, 3, False), (None, 3, True)]
)
def test_only_unpinned_chains_redraw_at_an_unseeded_reset(instance, chained, redraws):
    env = gym.make(ID, instance=instance, episodes_per_reset=chained)
    rewards = [(env.reset(seed=seed), env.unwrapped.problem.rewards)[1] for seed in (0, None, 1)]
    assert np.array_equal(rewards[0], rewards[1]) != redraws
    assert np.array_equal(rewards[0], rewards[2]) == (instance is not None)


def test_a_players_luck_does_not_depend_on_the_others():
    few, many = (list(episodes(gym.make(ID, n_players=n), np.ones((5, 5), int), 5)) for n in (1, 4))
    for name in TRAJECTORIES:
        np.testing.assert_array_equal([info[name][0] for info in few], [info[name][0] for info in many])


def test_early_resets_count_each_step_once_for_the_env_and_for_an_agent():
    env, random = gym.make(ID, n_players=2), np.random.default_rng(0)
    agent, visits, lengths = (
        baselines.make("ucbvi", env, seed=0),
        np.zeros((5, 2, 32)),
        [*random.integers(6, size=60), 5],
    )
    for episode, length in enumerate(lengths):
        observation, info = env.reset(seed=None if episode else 0)
        if episode and 0 < lengths[episode - 1] < 5:
            assert (info["trajectory_actions"] >= 0).sum(axis=1).tolist() == [lengths[episode - 1]] * 2
        agent.act(observation, dict(info))  # asking twice is harmless
        for step in range(length):
            actions = agent.act(observation, dict(info))
            visits[step, [0, 1], 4 * info["states"] + actions] += 1
            observation, reward, _, _, info = env.step(actions)
            agent.observe(observation, reward, info)
    np.testing.assert_array_equal(agent.agent.model.visits, visits[..., :20].swapaxes(0, 1))
    assert info["episodes_done"] == np.count_nonzero(lengths)
    regret = np.sum(visits[..., :20].swapaxes(0, 1) * env.unwrapped.problem.gaps.reshape(2, 5, 20))
    assert env.unwrapped.session.simulation.details()["players"]["regret"].sum() == pytest.approx(regret)


@pytest.mark.parametrize(
    "wrong",
    [{"step": 6}, {"states": [0, 5]}, {"trajectory_actions": np.full((2, 5), 4)}, {"trajectory_states": [[0], [0]]}],
)
def test_an_agent_refuses_an_info_from_another_env(wrong):
    env = gym.make(ID, n_players=2)
    [info], agent = episodes(env, np.zeros((5, 5), int), 1), baselines.make("ucbvi", env, seed=0)
    with pytest.raises(InputError, match="not from the env"):
        agent.observe(None, 0.0, info | wrong)
    agent.observe(None, 0.0, info)
    assert agent.agent.model.visits.sum() == 10


def test_a_learner_that_shares_nothing_sees_only_its_own_rows():
    seen = []

    class Loner:
        sharing = "none"

        def __init__(self, spec, seed):
            self.seat = spec.seat

        def act(self, observation, info):
            return self.seat

        def observe(self, observation, reward, info):
            seen.append((self.seat, info))

    referral_envs.evaluate(ID, Loner, runs=1, episodes=1, env_kwargs={"n_players": 2}, jobs=1, progress=False)
    for seat, info in seen:
        assert (info["states"][1 - seat], info["rewards"][1 - seat]) == (-1, 0)
    for seat, info in seen[-2:]:
        assert [set(info[name][1 - seat]) for name in TRAJECTORIES] == [{-1}, {-1}, {0}]
        assert set(info["trajectory_actions"][seat]) == {seat}


@pytest.mark.parametrize(
    "keywords", [{"layout": "gridworld", "n_players": 40}, {"n_players": 1, "horizon": 1, "n_states": 1}]
)
def test_rendering_follows_the_players(keywords):
    text, picture = (gym.make(ID, render_mode=mode, **keywords) for mode in ("ansi", "rgb_array"))
    frames = []
    for env in (text, picture):
        env.reset(seed=0)
        frames.append(env.render())
        info = env.step(np.ones(keywords["n_players"], int))[4]
        frames.append(env.render())
    [line] = [line for line in frames[1].splitlines() if line.startswith("player  0")]
    assert "(1)" in line
    assert int(line.split()[-1]) == info["states"][0]
    assert not np.array_equal(frames[2], frames[3])
