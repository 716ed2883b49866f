"""A seeded trajectory of every id. If one changes, so has the env's behaviour, and the id needs a new version.

For a new id, add its entry with `python tests/catalog/test_golden.py`, run with tests/ on PYTHONPATH.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from support import IDS, make

from referral_envs.wrappers import CollectiveRegret, TaskAccuracy

GOLDEN = Path(__file__).with_name("golden.json")
HARD = {
    "budget": 4,
    "load_factor": 2,
    "drift": 0.1,
    "drift_every": 3,
    "epsilon": 0.2,
    "new_links": 2,
    "new_links_every": 4,
}
VARIANTS = {env_id: [{}] for env_id in IDS} | {
    "ReferralNet-v0": [{}, HARD | {"churn_share": 0.2, "churn_every": 5}],
    "ReferralTable-v0": [{}, HARD | {"router": True}],
    "ReferralLLM-v0": [
        {},
        {"dataset": "mmlu-pro", "features": None, "budget": 3, "checker": [0.2, 0.1], "can_stop": True},
    ],
    "MultiplayerBandit-v0": [
        {"active_share": 0.6},
        *({"layout": name} for name in ("uniform", "lower-bound", "opposed")),
    ],
    "MultiplayerMDP-v0": [{"layout": name} for name in ("random", "riverswim", "deepsea", "gridworld", "opposed")],
}


def trajectory(env_id, keywords):
    """Sums in which every reward and every number observed has a weight of its own, and the final figures."""
    if "Table" in env_id:
        rows = [(expert, task, (expert * 7 + task * 3) % 5 / 4) for expert in range(6) for task in range(14)]
        keywords = keywords | {"table": [{"expert": e, "topic": t % 2, "task": t, "reward": r} for e, t, r in rows]}
    env = TaskAccuracy(CollectiveRegret(make(env_id, **keywords)))
    (observation, info), done, step, rewards, observed = env.reset(seed=2027), False, 0, 0.0, 0.0
    while not done:
        step += 1
        observed += np.sin(step + np.arange(len(observation))) @ observation
        options = np.flatnonzero(env.action_masks()[: env.unwrapped.session.config.n_actions])
        action = options[(5 * step + np.arange(np.prod(env.action_space.shape, dtype=int))) % len(options)]
        observation, reward, done, _, info = env.step(action.reshape(env.action_space.shape))
        rewards += reward * step
    return [step, rewards, observed, info["collective_regret"], info["task_accuracy"]]


@pytest.mark.parametrize("env_id", IDS)
def test_behaviour_is_that_of_this_version(env_id):
    found = [trajectory(env_id, keywords) for keywords in VARIANTS[env_id]]
    np.testing.assert_allclose(found, json.loads(GOLDEN.read_text())[env_id], rtol=1e-6, atol=1e-5)


if __name__ == "__main__":
    known = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    fresh = {env_id: [trajectory(env_id, keywords) for keywords in VARIANTS[env_id]] for env_id in IDS}
    GOLDEN.write_text(json.dumps(fresh | known, indent=1) + "\n")
