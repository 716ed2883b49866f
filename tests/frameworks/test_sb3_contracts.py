"""`SB3VecEnv` against Stable-Baselines3's own `DummyVecEnv` over `Monitor`."""

from unittest.mock import ANY

import numpy as np
import pytest
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv
from support import SMALL, make

from referral_envs.interfaces.sb3 import SB3VecEnv


def both(env_id, **keywords):
    envs = (
        SB3VecEnv(env_id, 3, **(SMALL[env_id] | keywords)),
        DummyVecEnv([lambda: Monitor(make(env_id, **keywords))] * 3),
    )
    for env in envs:
        env.seed(5)
    return envs


def test_attributes():
    ours, theirs = both("MultiplayerBandit-v0")
    for env in (ours, theirs):
        env.reset()
        env.set_attr("note", [1, 2, 3])
        env.set_attr("note", "last", -1)
        env.set_attr("note", "nobody's", [])
        env.set_attr("partial", 1, [0, 2])
    for name in ("note", "partial", "missing", "action_masks", "problem", "spec", "np_random", "num_envs"):
        assert ours.has_attr(name) == theirs.has_attr(name), name
    for name in ("note", "np_random_seed", "render_mode", "action_space", "observation_space"):
        for indices in (None, 1, [2, 0], []):
            assert ours.get_attr(name, indices) == theirs.get_attr(name, indices), name


@pytest.mark.parametrize("limit", [None, 3])
@pytest.mark.parametrize("env_id", ["ReferralNet-v0", "MultiplayerBandit-v0", "MultiplayerMDP-v0"])
def test_reset_infos_and_episode_records(env_id, limit):
    ours, theirs = both(env_id, max_episode_steps=limit)
    for options in ({}, [{"instance": 11}, {}, {"instance": 12}]):
        ours.set_options(options)
        theirs.set_options(options)
        np.testing.assert_array_equal(ours.reset(), theirs.reset())
        episodes = np.zeros(3)
        while episodes.min() < 2:
            np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
            actions = np.zeros((3, *ours.action_space.shape), int)
            (*found, infos), (*expected, their_infos) = ours.step(actions), theirs.step(actions)
            np.testing.assert_equal(found, expected)
            episodes += found[2]
            for row in np.flatnonzero(found[2]):
                assert infos[row]["episode"] == their_infos[row]["episode"] | {"t": ANY}
                for name in ("terminal_observation", "TimeLimit.truncated"):
                    np.testing.assert_equal(infos[row][name], their_infos[row][name])
