"""PettingZoo's own tests on every multi-agent id, and agreement with the Gymnasium envs."""

import copy
import functools
import pickle

import numpy as np
import pettingzoo
import pytest
from pettingzoo import test as zoo
from pettingzoo.test.state_test import state_test
from support import MULTI_AGENT_IDS, SMALL, make, play

from referral_envs import InputError
from referral_envs.catalog import find
from referral_envs.wrappers import CollectiveRegret, MaskInDict, TaskAccuracy

every_id = pytest.mark.parametrize("env_id", MULTI_AGENT_IDS)
PLAYER_IDS = [env_id for env_id in MULTI_AGENT_IDS if find(env_id).family != "referral"]
pytestmark = pytest.mark.filterwarnings(
    "ignore:Observation numpy array is all zeros",  # an expert with no task sees nothing
    "ignore:Observation (space for each agent probably|is not (a )?NumPy)",  # PettingZoo's advice against Dict spaces
    "ignore:We recommend agents to be named",  # the router has no number
)


def maker(kind, env_id, **keywords):
    return functools.partial(pettingzoo.make, kind, env_id, **(SMALL[env_id] | keywords))


def measured(env):
    return TaskAccuracy(CollectiveRegret(env))


@every_id
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: MaskInDict(measured(env))])
def test_api(env_id, wrap):
    aec, parallel = wrap(maker("aec", env_id)()), wrap(maker("parallel", env_id)())
    zoo.api_test(aec, num_cycles=30)
    zoo.parallel_api_test(parallel, num_cycles=30)
    assert aec.action_space(aec.possible_agents[0]) is not aec.action_space(aec.possible_agents[1])


@every_id
def test_seed_state_and_render(env_id):
    zoo.seed_test(maker("aec", env_id), num_cycles=20)
    zoo.parallel_seed_test(maker("parallel", env_id), num_cycles=20)
    state_test(maker("aec", env_id)(), maker("parallel", env_id)(), num_cycles=3)
    zoo.render_test(maker("aec", env_id))
    for kind in ("aec", "parallel"):
        env = maker(kind, env_id, render_mode="rgb_array")()
        env.reset(seed=0)
        assert env.render().ndim == 3 and env.state() in env.state_space


@every_id
def test_the_state_holds_nothing_of_the_truth(env_id):
    states = []
    for instance in (1, 2):
        same_start = {"referral": {"always_refer": True}, "bandit": {}, "mdp": {"layout": "riverswim"}}
        env = maker("parallel", env_id, instance=instance, **same_start[find(env_id).family])()
        env.reset(seed=0)
        states.append(env.state())
    np.testing.assert_array_equal(*states)


@pytest.mark.parametrize("env_id", PLAYER_IDS)
def test_max_cycles(env_id):
    class Module:
        env, parallel_env = maker("aec", env_id), maker("parallel", env_id)

    zoo.max_cycles_test(Module)
    assert Module.env(max_cycles=4).max_cycles == 4


@every_id
def test_the_aec_env_gives_the_gymnasium_envs_rewards_and_regret(env_id):
    actions, results = play(measured(make(env_id)), seed=3)
    env = measured(maker("aec", env_id)())
    env.reset(seed=3)
    for action, before, after in zip(actions, results, results[1:], strict=False):
        rows = before[0].reshape(np.size(action), -1)
        for own, row in zip(np.atleast_1d(action), rows, strict=True):
            np.testing.assert_array_equal(env.last()[0], row)
            assert "expert" not in before[-1] or env.agent_selection == env.possible_agents[before[-1]["expert"]]
            env.step(own)
        assert sum(env.rewards.values()) == pytest.approx(after[1])
    for _ in env.agent_iter():
        *_, terminated, _, info = env.last()
        assert terminated and all(info[key] == results[-1][-1][key] for key in ("collective_regret", "task_accuracy"))
        env.step(None)


@pytest.mark.parametrize("env_id", PLAYER_IDS)
def test_the_parallel_env_gives_the_gymnasium_envs_rewards_and_regret(env_id):
    actions, results = play(measured(make(env_id)), seed=3)
    env = measured(maker("parallel", env_id)())
    env.reset(seed=3)
    for action, expected in zip(actions, results[1:], strict=True):
        observations, rewards, _, _, infos = env.step(dict(zip(env.agents, action, strict=True)))
        np.testing.assert_array_equal(np.concatenate(list(observations.values())), expected[0])
        assert list(rewards.values()) == expected[-1]["rewards"].tolist()
        np.testing.assert_equal(infos["player_1"], expected[-1])
    assert not env.agents


def play_rounds(env, seed, choose):
    _, infos = env.reset(seed=seed)
    while env.agents:
        before, actions = infos, {agent: choose(info) for agent, info in infos.items() if info["acting"]}
        _, rewards, _, _, infos = env.step(actions)
        yield before, actions, rewards, infos


@pytest.mark.parametrize("keywords", [{}, {"budget": 4, "load_factor": 2, "churn_share": 0.1, "churn_every": 100}])
def test_the_parallel_referral_env_agrees_in_distribution(keywords):
    keywords |= {"horizon": 600, "instance": 1}
    single = measured(make("ReferralNet-v0", **keywords))
    expected = play(single)[1][-1][-1]
    random, env = np.random.default_rng(0), measured(maker("parallel", "ReferralNet-v0", **keywords)())
    team = paid = 0
    for _, actions, rewards, infos in play_rounds(
        env, 0, lambda info: random.choice(np.flatnonzero(info["action_mask"]))
    ):
        info = infos["expert_0"]
        team, paid = team + info["team_reward"], paid + sum(rewards.values())
        assert actions and not any(each["invalid"] for each in infos.values())
        assert sum(rewards.values()) == info["outcomes"].sum() and not info["outcomes"][info["credits"][:, 0] < 0].any()
    assert info["task_accuracy"] == pytest.approx(expected["task_accuracy"], abs=0.025)
    assert info["collective_regret"] == pytest.approx(expected["collective_regret"], rel=0.08)
    assert paid > team if "budget" in keywords else paid == team  # detours are rewarded, but each task counts once


@every_id
@pytest.mark.parametrize("kind", ["aec", "parallel"])
def test_the_first_info_has_every_key_in_its_shape(env_id, kind):
    env = maker(kind, env_id)()
    started = env.reset(seed=0)
    first = dict((started[1] if started else env.infos)[env.agents[0]])
    for _ in range(15 if kind == "aec" else 5 if "MDP" in env_id else 2):
        infos = env.step(dict.fromkeys(env.agents, 0))[-1] if kind == "parallel" else env.step(0) or env.infos
        assert all(np.shape(first[key]) == np.shape(value) for info in infos.values() for key, value in info.items())


def test_each_round_gives_every_expert_one_task():
    env = maker("parallel", "ReferralNet-v0", always_refer=True, horizon=7)()
    assert [len(actions) for _, actions, _, _ in play_rounds(env, 0, lambda info: 0)] == [12] * 7


@every_id
@pytest.mark.parametrize("kind", ["aec", "parallel"])
def test_bad_actions_change_nothing_and_copies_continue(env_id, kind):
    def step(env, action=0):
        if kind == "parallel":
            return env.step(dict.fromkeys(env.agents, action))
        env.step(action)
        return env.last()

    env = measured(maker(kind, env_id)())
    env.reset(seed=0)
    step(env)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    for bad in (-1, 1000, 0.5):
        with pytest.raises(InputError, match="action must be"):
            step(env, bad)
    if kind == "parallel":
        with pytest.raises(InputError, match="no action for"):
            env.step({})
    expected = step(env)
    for twin in twins:
        np.testing.assert_equal(step(twin), expected)
