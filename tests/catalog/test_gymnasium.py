"""What Gymnasium and its users require of every id."""

import copy
import itertools
import json
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from support import IDS, SMALL, make, play

from referral_envs import InputError

every_id = pytest.mark.parametrize("env_id", IDS)


def same(first, second):
    return data_equivalence(tuple(first), tuple(second), exact=True)


@every_id
def test_gymnasium_checker(env_id):
    env = make(env_id)
    check_env(env.unwrapped, skip_render_check=True)
    assert env.observation_space.dtype == np.float32 and len(env.observation_space.shape) == 1


@every_id
def test_renders_in_every_mode(env_id, capsys):
    pictures = make(env_id, render_mode="rgb_array")
    pictures.reset(seed=0)
    before = pictures.render()
    play(pictures, limit=3)
    after = pictures.render()
    assert before.dtype == np.uint8 and before.shape == after.shape == (540, 960, 3) and (before != after).any()
    text = make(env_id, render_mode="ansi")
    play(text)
    assert len(text.render().splitlines()) > 1
    watched = make(env_id, render_mode="human")
    play(watched, limit=1)
    assert watched.render() is None and capsys.readouterr().out  # with no display, it prints
    watched.close()


@every_id
def test_results_are_in_their_spaces_share_no_memory_and_keep_their_types(env_id):
    env = make(env_id)
    _, results = play(env)
    assert results[-1][2:4] == (True, False)
    types = {}
    for observation, *scalars, info in results:
        assert observation in env.observation_space
        assert [type(each) for each in scalars] in ([], [float, bool, bool])
        assert "action_mask" not in info or (info["action_mask"].dtype == np.int8 and info["action_mask"].any())
        for name, value in info.items():
            kind = (value.dtype, value.shape) if isinstance(value, np.ndarray) else type(value)
            assert types.setdefault(name, kind) == kind and (isinstance(kind, tuple) or kind in (bool, int, float))
            assert "regret" not in name and "accuracy" not in name
    arrays = [
        each for result in results[:6] for each in (result[0], *result[-1].values()) if isinstance(each, np.ndarray)
    ]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


@every_id
def test_a_bad_action_raises_and_changes_nothing(env_id):
    actions, expected = play(make(env_id), limit=3)
    env = make(env_id)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(actions[0])
    env.reset(seed=0)
    n, shape = env.unwrapped.session.config.n_actions, env.action_space.shape
    for action, result in zip(actions, expected[1:], strict=True):
        for bad in (-1, n, 1.5, 2**63, np.nan):
            with pytest.raises(InputError, match="action must be"):
                env.step(np.full(shape, bad) if shape else bad)
        for bad in (None, "0", [[0]], np.zeros((*shape, 2), int)):
            with pytest.raises(InputError, match="action must be"):
                env.step(bad)
        assert same(env.step(action), result)


@every_id
@pytest.mark.parametrize("form", [np.int8, np.uint32, np.int64, np.array, lambda action: np.array(action).tolist()])
def test_any_integer_is_an_action(env_id, form):
    actions, expected = play(make(env_id), limit=3)
    env = make(env_id)
    env.reset(seed=np.int32(0))
    assert same([env.step(form(action)) for action in actions], expected[1:])


@every_id
def test_a_step_after_the_end_needs_a_reset(env_id):
    env = make(env_id)
    actions, _ = play(env)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(actions[0])


@every_id
def test_seeds(env_id):
    def episodes(seed):
        env = make(env_id)
        first = play(env, seed)[1]
        return [first, *(play(env, seed, reset=env.reset())[1] for _ in range(2))]

    zero, again, one = episodes(0), episodes(0), episodes(1)
    assert all(map(same, zero, again))
    assert not same(zero[0], one[0]) and not same(zero[0], zero[1]) and not same(zero[1], zero[2])


@every_id
def test_copies_made_before_the_first_reset_play_different_games(env_id):
    stored = pickle.dumps(make(env_id))
    envs = [pickle.loads(stored) for _ in range(2)]
    assert not all(same(*(play(env, reset=env.reset())[1] for env in envs)) for _ in range(5))


@every_id
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_episode_continues_identically(env_id, duplicate):
    env = make(env_id)
    latest = play(env, limit=2)[1][-1]
    twin = duplicate(duplicate(env))
    for _ in range(2):
        assert same(play(env, reset=latest)[1], play(twin, reset=latest)[1])
        latest = env.reset()
        assert same(latest, twin.reset())


@every_id
def test_instance_pins_the_problem(env_id):
    def truth(env, **arguments):
        env.reset(**arguments)
        return pickle.dumps([each for each in vars(env.unwrapped.problem).values() if isinstance(each, np.ndarray)])

    pinned, free = make(env_id, instance=3), make(env_id, instance=None)
    assert truth(pinned, seed=0) == truth(pinned, seed=1) == truth(pinned) == truth(free, options={"instance": 3})
    assert truth(free, seed=5) == truth(pinned)
    if env_id not in ("ReferralTable-v0", "ReferralLLM-v0"):  # there an instance picks only the tasks that are held out
        assert truth(pinned, options={"instance": 4}) != truth(free)
        assert truth(free, seed=0, options={"instance": None}) != truth(free, seed=1)


@every_id
def test_bad_keywords_are_refused_by_name(env_id):
    bad = {"horizn": 5, "horizon": 0, "instance": -1, "epsilon": float("nan")}
    for keyword, value in (*bad.items(), ("horizon", 2.5), ("horizon", "ten"), ("horizon", True), ("horizon", 1e30)):
        with pytest.raises(InputError, match=keyword):
            make(env_id, **{keyword: value})
    with pytest.raises(InputError, match="did you mean horizon"):
        make(env_id, horizn=5)
    env = make(env_id)
    actions, expected = play(make(env_id), limit=1)
    env.reset(seed=0)
    for arguments in ({"seed": -1}, {"seed": 1.5}, {"seed": 1, "options": {"instance": "x"}}):
        with pytest.raises(InputError):
            env.reset(**arguments)
    assert same(env.step(actions[0]), expected[1])


@every_id
def test_the_spec_round_trips_and_has_no_time_limit(env_id):
    env = make(env_id)
    assert env.spec.max_episode_steps is None
    assert json.loads(env.spec.to_json())["kwargs"]["horizon" if "horizon" in SMALL[env_id] else "n_players"]
    assert same(play(gym.make(EnvSpec.from_json(env.spec.to_json())))[1], play(env)[1])


def test_the_prefix_needs_no_import_and_importing_is_light():
    script = """
import sys, gymnasium
gymnasium.make("referral_envs:ReferralNet-v0", horizon=1).reset(seed=0)
assert not {"torch", "pandas", "matplotlib", "networkx", "baselines"} & set(sys.modules)
"""
    light = "import sys, referral_envs, referral_envs.wrappers; assert not {'numba', 'torch'} & set(sys.modules)"
    assert [subprocess.run([sys.executable, "-c", code]).returncode for code in (script, light)] == [0, 0]
