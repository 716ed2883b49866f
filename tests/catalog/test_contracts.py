"""What Gymnasium and PettingZoo users expect of any env, checked against those libraries' own classes."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import DictInfoToList
from pettingzoo.utils import parallel_to_aec
from pettingzoo.utils.wrappers import MultiEpisodeEnv, MultiEpisodeParallelEnv
from support import SMALL, make

from referral_envs import InputError
from referral_envs.wrappers import CollectiveRegret, TaskAccuracy

NET, BANDIT, MDP = FAMILIES = "ReferralNet-v0", "MultiplayerBandit-v0", "MultiplayerMDP-v0"
MODES = [mode.value for mode in AutoresetMode]


def native(env_id, mode="NextStep", **keywords):
    return gym.make_vec(env_id, 3, autoreset_mode=mode, **(SMALL[env_id] | keywords))


def sync(env_id, mode="NextStep", **keywords):
    return gym.vector.SyncVectorEnv([lambda: make(env_id, **keywords)] * 3, autoreset_mode=mode)


def zoo(kind, env_id, **keywords):
    return pettingzoo.make(kind, env_id, **(SMALL[env_id] | keywords))


def measured(env):
    return TaskAccuracy(CollectiveRegret(env))


def figures(info):
    return info["collective_regret"], info["task_accuracy"]


def trace(envs, mode, seed=4, steps=45):
    """All that a vector env with listed infos returns. One early reset puts its copies out of step."""
    results = [envs.reset(seed=seed)]
    for step in range(steps):
        results.append(envs.step(np.full(envs.action_space.shape, step % 2)))
        again = (results[-1][2] | results[-1][3]) & (mode == "Disabled") | [False, step == 1, False]
        if again.any():
            results.append(envs.reset(options={"reset_mask": again}))
    return results


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("env_id", "limit"), [(NET, 7), (BANDIT, 1), (BANDIT, 40), (MDP, 3), (MDP, 99)])
def test_a_time_limit_works_as_on_the_sync_env(env_id, limit, mode):
    ours, theirs = (DictInfoToList(build(env_id, mode, max_episode_steps=limit)) for build in (native, sync))
    np.testing.assert_equal(trace(ours, mode), trace(theirs, mode))


@pytest.mark.parametrize("generators", [lambda: np.random.default_rng(1), lambda: [*np.random.default_rng(1).spawn(3)]])
def test_an_assigned_generator_seeds_the_copies(generators):
    ours, theirs = native(BANDIT, max_episode_steps=9), sync(BANDIT, max_episode_steps=9)
    ours.np_random = generators()
    theirs.set_attr("np_random", generators())
    np.testing.assert_equal(*(trace(DictInfoToList(envs), "NextStep", None) for envs in (ours, theirs)))
    assert ours.np_random_seed == theirs.np_random_seed


@pytest.mark.parametrize("build", [native, sync])
def test_each_copy_has_its_own_seed_and_attributes(build):
    envs = build(BANDIT)
    envs.reset(seed=7)
    envs.reset(seed=[None, 20, 30], options={"reset_mask": np.array([True, True, False])})
    assert envs.np_random_seed == (7, 20, 9)
    envs.set_attr("note", ["a", "b", "c"])
    envs.set_attr("level", 2)
    assert (envs.get_attr("note"), envs.get_attr("level")) == (("a", "b", "c"), (2, 2, 2))
    with pytest.raises(ValueError, match="3"):
        envs.set_attr("note", [1, 2])
    with pytest.raises(AttributeError):
        envs.get_attr("missing")


def episodes(env, count, seed):
    """The figures of some episodes of a Gymnasium env, in which every action is 0."""
    found = []
    for number in range(count):
        env.reset(seed=None if number else seed)
        while not any((result := env.step(np.zeros(env.action_space.shape, int)))[2:4]):
            pass
        found.append(figures(result[4]))
    return found


def test_a_truncated_bandits_figures_by_hand():
    env = measured(make(BANDIT, max_episode_steps=7))
    [found], means = episodes(env, 1, 3), env.unwrapped.problem.means
    gaps = means.max(1) - means[:, 0]
    assert found == pytest.approx((7 * gaps.sum(), np.mean(gaps == 0)))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("build", [native, sync])
@pytest.mark.parametrize("env_id", FAMILIES)
def test_metrics_over_and_under_listed_infos(env_id, build, mode):
    expected = [episodes(measured(make(env_id, max_episode_steps=3)), 3, 5 + row) for row in range(3)]
    for inner, outer in ((measured, DictInfoToList), (DictInfoToList, measured)):
        envs, found = outer(inner(build(env_id, mode, max_episode_steps=3))), [[], [], []]
        envs.reset(seed=5)
        while len(found[0]) < 3:
            for row, info in enumerate(envs.step(np.zeros(envs.action_space.shape, int))[4]):
                if "collective_regret" in info:
                    assert figures(info.get("final_info", info)) == figures(info)
                    found[row].append(figures(info))
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("env_id", FAMILIES)
def test_metrics_over_autoreset(env_id):
    env, zeros = measured(gym.wrappers.Autoreset(make(env_id))), np.zeros(make(env_id).action_space.shape, int)
    env.reset(seed=2)
    found = []
    while len(found) < 3:
        *_, done, _, info = env.step(zeros)
        found += [figures(info)] if done else []
    assert found == episodes(measured(make(env_id)), 3, 2)


def in_parallel(env, seed):
    env.reset(seed=seed)
    while env.agents:
        infos = env.step(dict.fromkeys(env.agents, 0))[4]
    [found] = {figures(info) for info in infos.values()}
    return found


def in_turns(env, seed):
    """The figures that the agents are shown as they leave."""
    env.reset(seed=seed)
    found = []
    for _ in env.agent_iter():
        _, _, terminated, truncated, info = env.last()
        found += [figures(info)] if terminated or truncated else []
        env.step(None if terminated or truncated else 0)
    return found


@pytest.mark.parametrize("limit", [None, 3])
@pytest.mark.parametrize("env_id", FAMILIES)
def test_metrics_over_pettingzoos_converter_and_joined_episodes(env_id, limit):
    def parallel():
        return zoo("parallel", env_id, max_cycles=limit)

    seats = len(parallel().possible_agents)
    rounds = [in_parallel(measured(parallel()), seed) for seed in (5, 6)]
    turns = [episodes(measured(make(env_id, max_episode_steps=limit)), 1, seed)[0] for seed in (5, 6)]
    assert env_id == NET or rounds == turns
    assert in_turns(measured(parallel_to_aec(parallel())), 5) == rounds[:1] * seats
    for aec, expected in ((zoo("aec", env_id, max_cycles=limit), turns), (parallel_to_aec(parallel()), rounds)):
        assert in_turns(measured(MultiEpisodeEnv(aec, 2)), 5) == expected[:1] * seats + expected[1:] * seats
    joined = measured(MultiEpisodeParallelEnv(parallel(), 2))
    for _ in range(2):
        regret, accuracy = in_parallel(joined, 5)
        assert regret == pytest.approx(rounds[0][0] + rounds[1][0])
        assert accuracy == pytest.approx((rounds[0][1] + rounds[1][1]) / 2, abs=0.02 * bool(env_id == NET and limit))


def test_a_refused_reset_loses_no_figures():
    env = measured(MultiEpisodeParallelEnv(zoo("parallel", BANDIT), 2))
    expected = in_parallel(env, 5)
    env.reset(seed=5)
    with pytest.raises(InputError):
        env.reset(seed=-1)
    while env.agents:
        infos = env.step(dict.fromkeys(env.agents, 0))[4]
    assert figures(infos["player_0"]) == expected


ONES = [True, np.int8(1), np.uint8(1), np.uint64(1), np.array(1), np.array(1, np.uint16)]


@pytest.mark.filterwarnings("ignore:.*Casting input")
@pytest.mark.parametrize("build", [make, native])
@pytest.mark.parametrize("env_id", FAMILIES)
def test_whatever_the_space_contains_is_an_action(env_id, build):
    env = build(env_id)
    ones = np.ones(env.action_space.shape, int)
    forms = [ones.astype(kind) for kind in (bool, np.int8, np.uint8, np.uint32, np.uint64, ">i4")] + ONES
    forms += [ones.tolist(), ones.astype(bool).tolist(), ones.T.copy().T]
    for row in ([True, np.uint8(1), np.array(1)], (np.True_, np.uint64(1), np.int8(1))):
        forms += [row, [row] * 3]
    env.reset(seed=0)
    expected, contained = env.step(ones), [form for form in forms if env.action_space.contains(form)]
    assert len(contained) > 5
    for form in contained:
        env.reset(seed=0)
        assert data_equivalence(env.step(form), expected, exact=True), form


@pytest.mark.parametrize("env_id", FAMILIES)
def test_whatever_an_agents_space_contains_is_an_action(env_id):
    def played(forms):
        parallel, aec = zoo("parallel", env_id), zoo("aec", env_id)
        parallel.reset(seed=0)
        aec.reset(seed=0)
        for form in forms:
            aec.step(form)
        return parallel.step({agent: forms[seat % 6] for seat, agent in enumerate(parallel.agents)}), aec.last()

    space = zoo("aec", env_id).action_spaces.popitem()[1]
    contained = [form for form in ONES if space.contains(form)] + [np.uint64(1), np.int8(1)] * 3
    for first in range(len(contained) - 5):
        np.testing.assert_equal(played(contained[first : first + 6]), played([1] * 6))


@pytest.mark.parametrize(
    ("keywords", "declared"), [({"live": True}, True), ({"live": True, "unit": "work"}, False), ({}, False)]
)
def test_only_solvers_on_the_clock_are_nondeterministic(keywords, declared):
    sat = "ReferralSAT-v0"
    envs = make(sat, **keywords), measured(make(sat, max_episode_steps=5, **keywords)), native(sat, **keywords)
    assert [env.spec.nondeterministic for env in envs] == [declared] * 3
    assert not gym.spec(sat).nondeterministic


def assert_apart(infos):
    first, *others = infos.values()
    expected = copy.deepcopy(others)
    for value in first.values():
        if isinstance(value, np.ndarray) and value.flags.writeable:
            value[...] = 77
    first.clear()
    np.testing.assert_equal(others, expected)


@pytest.mark.parametrize("env_id", FAMILIES)
def test_no_agent_can_change_anothers_info(env_id):
    parallel, aec = measured(zoo("parallel", env_id, max_cycles=2)), zoo("aec", env_id, max_cycles=2)
    assert_apart(parallel.reset(seed=0)[1])
    while parallel.agents:
        assert_apart(parallel.step(dict.fromkeys(parallel.agents, 0))[4])
    aec.reset(seed=0)
    for twin in (copy.copy(aec), pickle.loads(pickle.dumps(aec))):
        assert_apart(twin.infos)
    while not any(aec.truncations.values()):
        assert_apart(aec.infos)
        aec.step(0)
    assert_apart(aec.infos)
