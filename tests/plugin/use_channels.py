"""Run by test_family.py, in a process that has examples/channels installed."""

import itertools

import gymnasium as gym
import numpy as np
import pettingzoo
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test

import baselines
import referral_envs
from referral_envs.interfaces.sb3 import SB3VecEnv
from referral_envs.wrappers import CollectiveRegret, TaskAccuracy

ID, SMALL = "Channels-v0", {"horizon": 30, "n_channels": 4}

for env_id in (ID, "Radio-v0"):
    check_env(gym.make(env_id, **SMALL).unwrapped, skip_render_check=True)
parallel_api_test(pettingzoo.make("parallel", ID, **SMALL))
api_test(pettingzoo.make("aec", ID, **SMALL))
assert SB3VecEnv(ID, 2, shared=True, **SMALL).reset().shape == (6, 4)

# Regret by enumeration, and a vector env's second copy against a single env.
env = TaskAccuracy(CollectiveRegret(gym.make(ID, render_mode="ansi", **SMALL)))
envs, regret = gym.make_vec(ID, 2, **SMALL), 0.0
env.reset(seed=1), envs.reset(seed=0)
chances = env.unwrapped.problem
best = max(map(sum, itertools.combinations(chances, 3)))
for actions in np.random.default_rng(0).integers(4, size=(30, 3)):
    observation, reward, done, _, info = env.step(actions)
    observations, rewards, *_ = envs.step([actions] * 2)
    assert (observations[1] == observation).all() and rewards[1] == reward
    regret += best - sum(chances[each] for each in actions if (actions == each).sum() == 1)
assert done and abs(info["collective_regret"] - regret) < 1e-9 and "regret" in env.render()

# An agent in a loop of one's own plays as it does in `evaluate`.
run = referral_envs.evaluate(ID, "take-turns", 1, at=30, env_kwargs=SMALL).to_frame().iloc[0]
(observation, info), done = env.reset(seed=int(run.seed), options={"instance": int(run.instance)}), False
agent = baselines.make("take-turns", env, seed=int(run.seed))
while not done:
    observation, reward, done, _, info = env.step(agent.act(observation, info))
    agent.observe(observation, reward, info)
assert abs(info["collective_regret"] - run.regret) < 1e-9


def stay(observation, info):
    return int(observation.argmax())


stay.sharing = "none"
results = referral_envs.leaderboard("quick", [stay], families=["channels"], jobs=1)
final = results.summary().groupby("agent").regret.last()
assert set(final.index) == {"oracle", "random", "stay", "take-turns", "thompson", "ucb1"}
assert 0 == final["oracle"] < final["take-turns"] < final["thompson"] < final["random"]
assert "Shared channels" in results.to_html()
