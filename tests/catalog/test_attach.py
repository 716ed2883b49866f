"""Agents on vector envs, parallel envs and a bare Spec, against the same agents on single envs."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.wrappers.vector import DictInfoToList
from support import SMALL, drive, make

import baselines
from referral_envs import CompiledAgent, InputError, Spec

NET, BANDIT, MDP = "ReferralNet-v0", "MultiplayerBandit-v0", "MultiplayerMDP-v0"
AGENTS = {NET: "thompson", BANDIT: "thompson", MDP: "psrl"}
CHANGING = {"churn_share": 0.2, "churn_every": 5}


def vector(env_id, kind="native", mode="NextStep", **keywords):
    keywords = SMALL[env_id] | keywords
    if kind == "native":
        return gym.make_vec(env_id, 2, autoreset_mode=mode, **keywords)
    return gym.make_vec(env_id, 2, kind, {"autoreset_mode": mode}, **keywords)


def parallel(env_id, **keywords):
    return pettingzoo.make("parallel", env_id, **(SMALL[env_id] | keywords))


def alone(env_id, seed, episodes, **keywords):
    """An agent's actions on a single env."""
    env, actions = make(env_id, **keywords), []
    agent = baselines.make(AGENTS[env_id], env, seed=seed)
    for episode in range(episodes):
        (observation, info), ended = env.reset(seed=None if episode else seed), False
        while not ended:
            actions.append(agent.act(observation, info))
            observation, reward, terminated, truncated, info = env.step(actions[-1])
            agent.observe(observation, reward, info)
            ended = terminated or truncated
    return actions


def together(envs, agent, mode, seed, episodes):
    """Each copy's actions in its first episodes."""
    (observations, info), actions = envs.reset(seed=seed), [[], []]
    played, resetting = np.zeros(2), np.zeros(2, bool)
    while played.min() < episodes:
        chosen = agent.act(observations, info)
        for row in np.flatnonzero(~resetting & (played < episodes)):
            actions[row].append(chosen[row])
        observations, rewards, terminated, truncated, info = envs.step(chosen)
        agent.observe(observations, rewards, info)
        ended = terminated | truncated
        played, resetting = played + ended, ended & (mode == "NextStep")
        if mode == "Disabled" and ended.any():
            observations, info = envs.reset(options={"reset_mask": ended})
    envs.close()
    return actions


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("kind", ["native", "sync", "async"])
@pytest.mark.parametrize(("env_id", "limit", "episodes"), [(NET, None, 1), (BANDIT, 9, 1), (MDP, None, 5), (MDP, 3, 5)])
def test_each_copy_plays_as_a_single_env(env_id, limit, episodes, kind, mode):
    expected = [alone(env_id, seed, episodes, max_episode_steps=limit) for seed in (3, 4)]
    envs = vector(env_id, kind, mode, max_episode_steps=limit)
    envs = DictInfoToList(envs) if kind == "sync" else envs
    np.testing.assert_equal(together(envs, baselines.make(AGENTS[env_id], envs, seed=3), mode, 3, episodes), expected)


def by_name(env, agent, seed):
    """One episode of a parallel env: the actions, and the infos that they answered."""
    (observations, infos), steps = env.reset(seed=seed), []
    while env.agents:
        steps.append((agent.act(observations, infos), infos))
        observations, rewards, _, _, infos = env.step(steps[-1][0])
        agent.observe(observations, rewards, infos)
    return steps


@pytest.mark.parametrize("env_id", [BANDIT, MDP])
def test_the_parallel_env_plays_as_the_single_one(env_id):
    env = parallel(env_id)
    steps = by_name(env, baselines.make(AGENTS[env_id], env, seed=3), 3)
    np.testing.assert_equal([[*actions.values()] for actions, _ in steps], alone(env_id, 3, 1))


class Tally(CompiledAgent):
    """Takes the first available action, and counts what it is told."""

    def setup(self, spec):
        self.tries, self.relinks = np.zeros((spec.n_seats, spec.n_contexts), np.int64), 0

    def act(self, turn):
        for action in range(len(turn.mask)):
            if turn.mask[action]:
                return action
        return 0

    def learn(self, feedback):
        self.tries[feedback.seat, feedback.context] += 1

    def relink(self, links):
        self.relinks += 1


def test_in_rounds_each_referral_and_each_change_is_told_once():
    env = parallel(NET, **CHANGING)
    agent = baselines.make(Tally, env, seed=0)
    steps, tries = by_name(env, agent, 1), np.zeros((12, 3))
    for _, infos in steps:
        for seat, info in enumerate(infos.values()):
            tries[seat, info["topic"]] += info["acting"]
    np.testing.assert_array_equal(agent.agent.tries, tries)
    assert agent.agent.relinks == sum("links" in infos["expert_0"] for _, infos in steps) > 1


def test_a_copys_learner_is_told_of_each_change_once():
    envs, env = vector(NET, **CHANGING), make(NET, **CHANGING)
    copies, single = baselines.make(Tally, envs, seed=0), baselines.make(Tally, env, seed=0)
    observations, info = envs.reset(seed=1)
    for _ in drive(env, single, env.reset(seed=1))[0]:
        observations, rewards, _, _, info = envs.step(copies.act(observations, info))
        copies.observe(observations, rewards, info)
    assert copies.learners[0].agent.relinks == single.agent.relinks > 1


def test_a_bare_spec_plays_as_an_env_does():
    env = make(BANDIT, n_players=1)
    expected, _ = drive(env, baselines.make("thompson", env, seed=3), env.reset(seed=3))
    spec = Spec("bandit", int(env.action_space.nvec[0]), length=40)
    agent = baselines.make("thompson", spec, seed=3)
    env.reset(seed=3)
    for number, action in enumerate(expected):
        turn = spec.turn(number)
        assert agent.act(turn) == action[0]
        agent.learn(turn.feedback(action[0], env.step(action)[1]))


@pytest.mark.parametrize("build", [make, vector, parallel])
@pytest.mark.parametrize("change", [-1, 1])
@pytest.mark.parametrize(
    ("env_id", "name", "size"),
    [
        *[(NET, "n_experts", 12), (NET, "n_topics", 3), (NET, "max_neighbours", 48)],
        *[(BANDIT, "n_players", 2), (BANDIT, "n_arms", 11)],
        *[(MDP, "n_players", 2), (MDP, "n_actions", 4), (MDP, "n_states", 5), (MDP, "horizon", 5)],
    ],
)
def test_an_env_of_another_size_is_refused(env_id, name, size, change, build):
    agent = baselines.make(AGENTS[env_id], own := build(env_id, **{name: size}), seed=0)
    other = build(env_id, **{name: size + change})
    own.reset(seed=0)
    observation, info = other.reset(seed=0)
    with pytest.raises(InputError):
        for _ in range(size + change if name == "horizon" else 1):  # a horizon shows when an episode ends
            observation, reward, _, _, info = other.step(agent.act(observation, info))
            assert name == "horizon"
            agent.observe(observation, reward, info)


@pytest.mark.parametrize("name", ["thompson", "oracle"])
def test_an_edited_mask_is_obeyed(name):
    def only_last(mask):
        return np.arange(len(mask)) == np.flatnonzero(mask)[-1]

    for env in (make(NET), vector(NET), parallel(NET)):
        agent, (observation, info) = baselines.make(name, env, seed=0), env.reset(seed=0)
        for _ in range(15):
            if isinstance(env, pettingzoo.ParallelEnv):
                for own in info.values():
                    own["action_mask"][:] = only_last(own["action_mask"])
                actions = agent.act(observation, info)
                assert all(own["action_mask"][actions[seat]] for seat, own in info.items() if own["acting"])
            else:
                info["action_mask"] = np.apply_along_axis(only_last, -1, info["action_mask"])
                np.testing.assert_array_equal(actions := agent.act(observation, info), info["action_mask"].argmax(-1))
            observation, reward, _, _, info = env.step(actions)
            agent.observe(observation, reward, info)
