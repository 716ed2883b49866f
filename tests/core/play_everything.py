"""Run by test_debugging.py, with and without NUMBA_DISABLE_JIT: prints what every env and agent does in a short run."""

import hashlib

import gymnasium as gym
import numpy as np
import pettingzoo
from support import IDS, MULTI_AGENT_IDS, SMALL, drive, make

import baselines
from referral_envs import evaluate
from referral_envs.agents.registry import names_for

HARD = {"budget": 3, "load_factor": 1.5, "churn_share": 0.2, "churn_every": 3, "drift": 0.1, "drift_every": 2}
CHECKED = {"budget": 3, "checker": [0.1, 0.2], "can_stop": True, "horizon": 40}
SETTINGS = [
    ("ReferralNet-v0", {"n_experts": 6, "n_topics": 2, "horizon": 25}, names_for("referral")),
    ("ReferralNet-v0", {"n_experts": 6, "horizon": 12, **HARD}, ["diel", "adaptive-agg,sharing=linked"]),
    ("ReferralTable-v0", SMALL["ReferralTable-v0"] | {"horizon": 8}, ["diel"]),
    ("ReferralLLM-v0", SMALL["ReferralLLM-v0"] | CHECKED, ["linucb", "adaptive-agg", "oracle"]),
    ("MultiplayerBandit-v0", {"n_players": 3, "n_arms": 19, "horizon": 40}, names_for("bandit")),
    ("MultiplayerMDP-v0", {"n_players": 2, "horizon": 3}, names_for("mdp")),
]


def show(name, *results):
    print(name, hashlib.sha256(b"".join(np.asarray(each, np.float64).tobytes() for each in results)).hexdigest())


for env_id, keywords, agents in SETTINGS:
    env, episodes = gym.make(env_id, **keywords), 12 if "MDP" in env_id else None
    for name in agents:
        agent = baselines.make(name, env, seed=0, episodes=episodes)
        show(
            f"{env_id} {name}", *(drive(env, agent, env.reset(seed=None if n else 0))[0] for n in range(episodes or 1))
        )
    frame = evaluate(env_id, agents[:1], 1, at=2, env_kwargs=keywords, progress=False).to_frame()
    show(f"{env_id} evaluate", frame.regret.round(9), frame.decisions)

for env_id in IDS:
    env, envs = make(env_id), gym.make_vec(env_id, 2, **SMALL[env_id])
    env.reset(seed=0), envs.reset(seed=0), env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(3)]
    show(f"{env_id} single", *(part for action in actions for part in env.step(action)[:3]))
    show(f"{env_id} vector", *(part for action in actions for part in envs.step([action] * 2)[:3]))

for env_id in MULTI_AGENT_IDS:
    env = pettingzoo.make("parallel", env_id, **SMALL[env_id])
    env.reset(seed=0)
    show(f"{env_id} parallel", *(list(part.values()) for part in env.step(dict.fromkeys(env.agents, 0))[:3]))
